#include "base/lines.h"

#include <iconv.h>

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view WithoutPrefix(std::string_view text, std::string_view prefix) {
  return text.substr(text.starts_with(prefix) ? prefix.size() : 0);
}

// Null unless all of it is UTF-16. 8-bit text that a second program appended would pass for other
// characters, and a crash message in it would be lost. It shows in lost line ends, or at the end.
std::optional<std::string> FromUtf16(std::string_view wide) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(wide.size() / 2 * 3, '\0');
  char *from = const_cast<char*>(wide.data()), *to = text.data();
  size_t left = wide.size(), room = text.size();
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  const bool is_whole = left == 0 && !text.empty() && (text.back() & 0x80) == 0 &&
                        std::ranges::count(text, '\n') == std::ranges::count(wide, '\n');
  return is_whole ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

void ForEachLine(std::string_view text, const std::function<void(const TextLine&)>& visit) {
  for (int number = 1;; ++number) {
    text = WithoutPrefix(text, kByteOrderMark);
    const auto ends_line = [](char c) { return c == '\r' || c == '\n'; };
    size_t end = std::find_if(text.begin(), text.end(), ends_line) - text.begin();
    // A terminal driver makes CR CR LF of a program's CR LF.
    for (const std::string_view ending : {"\r\n", "\r\r\n"}) {
      if (text.substr(end).starts_with(ending)) end += ending.size() - 1;
    }
    visit({number, Trimmed(text.substr(0, end)), text.substr(0, end)});
    if (end == text.size()) return;
    text.remove_prefix(end + 1);
  }
}

std::string_view PlainText(ByteSpan file) {
  Require(AsText(file).find('\0') == std::string_view::npos,
          "expected ASCII or UTF-8 text, found zero bytes; if it is UTF-16, save it as UTF-8");
  return WithoutPrefix(AsText(file), kByteOrderMark);
}

std::vector<TextLine> ReadLines(ByteSpan file) {
  std::vector<TextLine> lines;
  ForEachLine(PlainText(file), [&](const TextLine& line) {
    if (!line.text.empty()) lines.push_back(line);
  });
  return lines;
}

std::string ConsoleText(std::string_view captured) {
  const std::string_view unmarked = WithoutPrefix(WithoutPrefix(captured, "\xFF\xFE"), "\xFE\xFF");
  std::optional<std::string> converted =
      unmarked.size() < captured.size() ? FromUtf16(captured) : std::nullopt;
  std::string text = converted ? std::move(*converted) : std::string(unmarked);
  std::erase(text, '\0');
  return text;
}

std::string_view Trimmed(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string Snippet(std::string_view text) {
  size_t length = 80;
  // The bytes of one character stay together.
  for (int spare = 3; spare > 0 && length < text.size() && (text[length] & 0xC0) == 0x80; --spare)
    ++length;
  std::string shown = Printable(text.substr(0, length));
  for (const auto& [hidden, name] :
       {std::pair<std::string_view, const char*>{"\xC2\xA0", "<no-break space>"},
        {"\xE2\x80\x8B", "<zero-width space>"},
        {kByteOrderMark, "<byte order mark>"}}) {
    for (size_t at = shown.find(hidden); at != std::string::npos; at = shown.find(hidden, at))
      shown.replace(at, hidden.size(), name);
  }
  return text.size() > length ? shown + "..." : shown;
}

}  // namespace bittrue
