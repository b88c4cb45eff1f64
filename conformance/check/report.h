// The findings of `check`, as programs and people read them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/check/finding.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const CheckReport& check);
// With `layers`, a terminal shows the tables of placement and accumulators too.
report::Document ToDocument(const CheckReport& check, bool layers = false);

}  // namespace bittrue
