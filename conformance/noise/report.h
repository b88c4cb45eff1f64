// A verification within quantisation noise, as programs and people read it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/noise/noise.h"
#include "conformance/report/document.h"

namespace bittrue {

// That of any `verify`, with `within_noise`, and `noise` in each row.
nlohmann::ordered_json ToJson(const NoiseVerification& verification);
report::Document ToDocument(const NoiseVerification& verification);

}  // namespace bittrue
