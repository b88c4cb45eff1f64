#pragma once

#include "conformance/accuracy/report.h"
#include "conformance/report/table.h"

namespace bittrue {

std::string AccuracyText(const AccuracyReport& report, const TextStyle& style = {});

}  // namespace bittrue
