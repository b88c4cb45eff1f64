// Forms with a grammar of their own, rewritten as the headings and rows that any log has.
#pragma once

#include "formats/logs/log_lines.h"

namespace bittrue {

// The heading that stands for an entry of the Ethos-U runner's list, which names no tensor.
inline constexpr std::string_view kListedTensor = "<listed>";

// Rewrites the Ethos-U runner's blocks, base64, tables with a header, decimal commas, the repeats
// of gdb and hexdump, and NumPy's and C's decoration.
std::vector<LogLine> RewriteDialects(std::vector<LogLine> lines);

}  // namespace bittrue
