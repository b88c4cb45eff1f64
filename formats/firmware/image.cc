#include "formats/firmware/image.h"

#include <algorithm>
#include <cmath>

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

Image ReadSource(std::string_view text) {
  std::string plain = WithoutComments(text);
  // What `xxd -i` writes from a pipe is meant to be included between braces.
  if (Trimmed(plain, " \t\n").starts_with("0x")) plain = "{" + plain + "}";
  std::vector<TextList> lists = FindTextLists(plain);
  std::ranges::move(FindStringLists(plain), std::back_inserter(lists));
  std::ranges::stable_sort(lists, {}, &TextList::line);
  Image image{Image::Form::kSource};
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
