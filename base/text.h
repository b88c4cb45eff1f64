#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bittrue {

// Control characters become \xNN, so that a name from a file cannot steer a terminal.
std::string Printable(std::string_view text);

std::string Lowercase(std::string_view text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
// The cells of a line, without the blanks and double quotes around them. Those quotes protect a
// separator. Empty cells keep their place, but spaces that separate count once.
std::vector<std::string> SplitCsv(std::string_view line, char separator = ',');

// "1 error", "2 errors".
std::string Counted(int64_t count, std::string_view noun);

// Null unless the whole text is a decimal integer.
std::optional<int64_t> ParseInteger(std::string_view text);

// "131072", "0x20000", "128K" or "8GiB", with K = 1024 and units up to T. Null for other text.
std::optional<int64_t> ParseAmount(std::string_view text);
// The same for a device's bytes, but it fails. Messages call it `what`.
int64_t ParseSize(std::string_view text, std::string_view what);

}  // namespace bittrue
