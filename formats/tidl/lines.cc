#include "formats/tidl/lines.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace bittrue::tidl {

std::string_view Trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLength = 80;
  return Printable(text.substr(0, kLength)) + (text.size() > kLength ? "..." : "");
}

std::vector<Line> ReadLines(ByteSpan file) {
  std::string_view text = AsText(file);
  Require(text.find('\0') == std::string_view::npos,
          "expected ASCII or UTF-8 text, found zero bytes; if it is UTF-16, save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = Trim(text.substr(0, end));
    const bool crlf = text.substr(end).starts_with("\r\n");
    if (!line.empty()) lines.push_back({number, line, crlf || text[end - 1] != line.back()});
    text.remove_prefix(std::min(end + (crlf ? 2 : 1), text.size()));
  }
  return lines;
}

}  // namespace bittrue::tidl
