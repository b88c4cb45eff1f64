// A document in each format. docs/reports.md describes them.
#pragma once

#include <string>

#include "conformance/report/document.h"

namespace bittrue::report {

std::string Terminal(const Document& document, const TextStyle& style = {});
std::string Junit(const Document& document);
std::string Markdown(const Document& document);
std::string Csv(const Document& document);
std::string Html(const Document& document);
std::string ModelExplorerOverlay(const Document& document);
std::string NetronOverlay(const Document& document);

// What page.js draws, as JSON that may stand inside a script element.
std::string PageData(const Document& document);

}  // namespace bittrue::report
