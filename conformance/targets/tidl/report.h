// What `inspect` shows of a TIDL network, and `timeline` of a timestamp log.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "conformance/report/dot.h"
#include "conformance/targets/tidl/timeline.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue::tidl {

// These need only the network file, and not its parameters.
nlohmann::ordered_json ToJson(const TidlModel& model);
report::Document ToDocument(const TidlModel& model);
Diagram NetworkDiagram(const Network& network);

nlohmann::ordered_json ToJson(const Timeline& timeline);
// Unless it `is_drawn`, says how to get its chart.
report::Document ToDocument(const Timeline& timeline, bool is_drawn = false);

}  // namespace bittrue::tidl
