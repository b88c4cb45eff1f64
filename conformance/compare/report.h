// A comparison as programs and people read it. diagnose/report.h adds the causes.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "conformance/compare/compare.h"
#include "conformance/report/document.h"

namespace bittrue {

nlohmann::ordered_json ToJson(const ComparisonReport& comparison);
// `add_causes` is called once the layers have their rows, and before the verdict is added.
report::Document ToDocument(const ComparisonReport& comparison,
                            const std::function<void(report::Document&)>& add_causes = {});

}  // namespace bittrue
