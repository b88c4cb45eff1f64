#pragma once

#include <string>
#include <string_view>

namespace bittrue {

// One spelling for names that read alike: in either letter case, with accents composed or apart as
// macOS stores them, with plain or no-break spaces. Text that is not UTF-8 has only its ASCII
// folded.
std::string Folded(std::string_view name);

}  // namespace bittrue
