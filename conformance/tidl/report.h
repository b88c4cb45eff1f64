// What a TIDL network file says by itself, with no need of its parameters.
#pragma once

#include "conformance/report/dot.h"
#include "conformance/report/table.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue::tidl {

std::string NetworkText(const TidlModel& model, const TextStyle& style = {});
std::string NetworkJson(const TidlModel& model);
Diagram NetworkDiagram(const Network& network);

}  // namespace bittrue::tidl
