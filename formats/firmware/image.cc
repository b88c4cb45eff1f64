#include "formats/firmware/image.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/lines.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/text_numbers.h"

namespace bittrue::firmware {
namespace {

// The targets are all little-endian.
Bytes BytesOf(TextList& list) {
  // A type of the user's own, or `long`, shows its width in the digits.
  const bool is_unknown = list.element == TextList::Element::kUnstated && list.word_bytes == 1;
  const auto has_word = [](const TextNumber& number) { return number.hex_digits == 8; };
  if (is_unknown && std::ranges::any_of(list.numbers, has_word)) list.word_bytes = 4;
  const double limit = std::ldexp(1, 8 * static_cast<int>(list.word_bytes));
  Bytes bytes;
  bytes.reserve(list.numbers.size() * list.word_bytes);
  for (const TextNumber& number : list.numbers) {
    if (!number.whole || number.real > limit - 1 || number.real < -limit / 2) {
      list.fault =
          fmt::format("element {} of the array on line {} is {}, which is not of {} bits",
                      bytes.size() / list.word_bytes, list.line, number.real, 8 * list.word_bytes);
      break;
    }
    for (size_t byte = 0; byte < list.word_bytes; ++byte)
      bytes.push_back(static_cast<uint8_t>(*number.whole >> 8 * byte));
  }
  return bytes;
}

// Stands for what a line includes in the middle of an initialiser.
constexpr std::string_view kIncluded = "@include";

// Empties the lines that `#if 0` or `#if 1` leaves out. Other conditions are not known.
std::string WithoutDeadLines(std::string_view text) {
  enum Branch { kUnknown, kTaken, kSkipped, kAfterTaken };
  std::vector<Branch> open;
  ptrdiff_t dead = 0;
  std::string live;
  ForEachLine(text, [&](const TextLine& line) {
    std::string directive(line.text.starts_with('#') ? line.text.substr(0, line.text.find('/'))
                                                     : "");
    std::erase_if(directive, [](char c) { return c == ' ' || c == '\t' || c == '(' || c == ')'; });
    const bool turns = directive.starts_with("#el"), ends = directive.starts_with("#endif");
    bool is_settled = false;
    if ((turns || ends) && !open.empty()) {
      const Branch before = open.back();
      open.pop_back();
      dead -= before >= kSkipped ? 1 : 0;
      is_settled = before != kUnknown;
      const Branch after = before == kSkipped ? (directive == "#else" ? kTaken : kUnknown)
                           : is_settled       ? kAfterTaken
                                              : kUnknown;
      if (turns) dead += open.emplace_back(after) >= kSkipped ? 1 : 0;
    } else if (directive.starts_with("#if")) {
      open.push_back(directive == "#if0" ? kSkipped : directive == "#if1" ? kTaken : kUnknown);
      dead += open.back() == kSkipped ? 1 : 0;
    }
    if (dead == 0 && !is_settled) live += directive.starts_with("#include") ? kIncluded : line.text;
    live += '\n';
  });
  return live;
}

// Where `text` includes a file into an initialiser, or has a long run of values that no list took.
std::optional<size_t> FindUnread(std::string_view text) {
  constexpr int kLongRun = 64;
  int run = 0;
  char last = 0, before_include = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ' ' || c == '\t' || c == '\n') continue;
    if (text.substr(at).starts_with(kIncluded)) {
      if (last == '{' || last == ',' || last == '=') before_include = last;
      at += kIncluded.size() - 1;
      continue;
    }
    // A namespace may start with an include too, but does not end there.
    if (before_include != 0 &&
        (c == ',' || text.substr(at).starts_with("};") || (c == ';' && before_include == '=')))
      return at;
    before_include = 0;
    if (c == ',' && (std::isxdigit(static_cast<unsigned char>(last)) != 0 || last == '\'')) ++run;
    if (c == ';' || c == '}') run = 0;
    if (run == kLongRun) return at;
    last = c;
  }
  return std::nullopt;
}

// Adds a part for each stretch between the lists that may be an array.
void AddUnread(std::string_view text, const std::vector<TextList>& lists, Image& image) {
  size_t start = 0, counted = 0;
  int line = 1;
  for (size_t k = 0; k <= lists.size(); ++k) {
    const size_t end = k < lists.size() ? lists[k].start : text.size();
    // The rest of a list that breaks off is not another array, if its start tells what it is.
    const bool follows_fault =
        k > 0 && !lists[k - 1].fault.empty() && lists[k - 1].numbers.size() >= 8;
    if (follows_fault) start = std::min(text.find(';', start), end);
    if (const std::optional<size_t> at = FindUnread(text.substr(start, end - start))) {
      line += static_cast<int>(std::count(&text[counted], &text[start + *at], '\n'));
      counted = start + *at;
      image.parts.push_back({{},
                             0,
                             line,
                             "it cannot be read, and may be a model. Give the file that it "
                             "includes, or compile this one and give the object file",
                             true});
    }
    if (k < lists.size()) start = lists[k].end;
  }
}

Image ReadSource(std::string_view text) {
  std::string plain = WithoutComments(WithoutDeadLines(text));
  // What `xxd -i` writes from a pipe is meant to be included between braces.
  if (Trimmed(plain, " \t\n").starts_with("0x")) plain = "{" + plain + "}";
  std::vector<TextList> lists = FindTextLists(plain);
  Image image{Image::Form::kSource};
  AddUnread(plain, lists, image);
  std::ranges::move(FindStringLists(plain), std::back_inserter(lists));
  for (TextList& list : lists) {
    const ByteSpan data = image.storage.emplace_back(BytesOf(list));
    image.symbols.push_back({list.name, image.parts.size(), 0, data.size()});
    image.parts.push_back({data, 0, list.line, list.fault});
  }
  return image;
}

// Comments may be in any encoding, and Windows shells redirect output as UTF-16.
bool IsText(ByteSpan file) {
  const std::string_view head = AsText(file).substr(0, 1 << 16);
  const bool is_wide = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  return std::ranges::none_of(head, [&](uint8_t c) { return c < '\t' && (c != 0 || !is_wide); });
}

}  // namespace

Image ReadImage(ByteSpan file) {
  if (IsElf(file)) return ReadElf(file);
  if (AsText(file).starts_with("UF2\n"))
    Refuse("a UF2 file is not read; give the .elf, .hex or .bin that it was made from");
  if (!IsText(file)) return {.parts = {{file}}};
  limits::kTextBytes.Check(file.size(), "the text");
  const std::string text = ConsoleText(AsText(file));
  if (!HasHexRecords(AsBytes(text))) {
    Image source = ReadSource(text);
    return source.parts.empty() ? Image{.parts = {{file}}} : std::move(source);
  }
  Image image{Image::Form::kHexRecords};
  for (HexSegment& segment : ReadHexSegments(text))
    image.parts.push_back({image.storage.emplace_back(std::move(segment.data)), segment.address});
  return image;
}

}  // namespace bittrue::firmware
