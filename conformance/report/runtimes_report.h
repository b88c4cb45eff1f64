// The report of `arithmetics`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "sim/runtime_facts.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const std::vector<RuntimesOfModels>& families);
report::Document ToDocument(const std::vector<RuntimesOfModels>& families);

}  // namespace bittrue
