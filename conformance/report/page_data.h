#pragma once

#include "conformance/report/document.h"

namespace bittrue::report {

// What page.js draws, as JSON that may stand inside a script element.
std::string PageData(const Document& document);

}  // namespace bittrue::report
