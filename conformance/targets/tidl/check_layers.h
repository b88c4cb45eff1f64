// TIDL on AM57x, one layer at a time: TI's documented limits, and scales that break down.
#pragma once

#include "conformance/check/finding.h"
#include "formats/tidl/parameters.h"

namespace bittrue::checks {

inline constexpr const char* kImportAgain = "Import the network again.";

enum class TidlCore { kEither, kEve, kDsp };

void ReportTidlLayer(CheckReport& report, const tidl::Layer& layer, Finding finding);

// These take a valid layer that computes. `scales` are those of the first frame, by dataId.
void CheckTidlLimits(const tidl::Layer& layer, TidlCore core, CheckReport& report);
void CheckTidlScales(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                     CheckReport& report);
void CheckTidlBias(const tidl::Layer& layer, const std::map<int, int64_t>& scales,
                   const tidl::LayerParameters& parameters, CheckReport& report);
void CheckTidlCrop(const tidl::Network& network, const tidl::Layer& crop, CheckReport& report);

}  // namespace bittrue::checks
