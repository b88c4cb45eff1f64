// What `inspect` shows of a TIDL network, and `timeline` of a timestamp log.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/targets/target.h"
#include "conformance/targets/tidl/timeline.h"

namespace bittrue::tidl {

// Null unless it is a TidlModel. It needs only the network file, and not its parameters.
std::optional<TargetInspection> Inspect(const std::shared_ptr<const Model>& model);

nlohmann::ordered_json ToJson(const Timeline& timeline);
// Unless it `is_drawn`, says how to get its chart.
report::Document ToDocument(const Timeline& timeline, bool is_drawn = false);

}  // namespace bittrue::tidl
