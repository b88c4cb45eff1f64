#include "formats/dumps/raw_content.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue {
namespace {

using Confidence = ForeignContent::Confidence;

bool HasWideMark(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

// A tensor's values lie close together, or on a few levels. Those of a text lie far apart, with
// nothing between the line feed, the space, the digits and the letters.
Confidence ConfidenceOfText(ByteSpan sample) {
  if (!HasOnlyText(sample)) return Confidence::kNone;
  const std::string text = ConsoleText(AsText(sample));
  std::array<size_t, 256> counts{};
  for (const unsigned char c : text) ++counts[c];
  const auto count = [&](std::string_view characters) {
    size_t sum = 0;
    for (const unsigned char c : characters) sum += counts[c];
    return sum;
  };
  const auto levels = std::ranges::count_if(counts, [](size_t n) { return n > 0; });
  if (levels < 2) return Confidence::kNone;
  const size_t digits = count("0123456789"), blanks = count(" \t\r\n");
  const size_t letters = std::max(count("abcdef"), count("ABCDEF"));

  size_t numbers = 0;  // Those that a separator ends.
  for (size_t i = 1; i < text.size(); ++i) {
    numbers += IsDigit(text[i - 1]) && IsOneOf(text[i], " \t\r\n,;]") ? 1 : 0;
  }
  // Commas, signs and points are next to the digits in ASCII, so a tensor may have them all. It
  // then also has them in orders that no list of numbers has.
  const bool well_formed =
      std::ranges::none_of(std::array{"--", "-,", "..", ",,", "+,", "-.,", ",+", "++"},
                           [&](const char* pair) { return Contains(text, pair); });
  const bool decimal = digits + blanks + count(",;-+.eE[]") == text.size() && well_formed &&
                       numbers >= (counts['\n'] > 0 ? 4 : 16);
  const bool hexadecimal = digits + letters + blanks + count("x,") == text.size() &&
                           text.size() >= 16 && count("abcdef") >= 2 && digits >= 4 && levels >= 6;
  const bool capitals = digits + letters + blanks == text.size() && text.size() >= 64 &&
                        counts['0'] > 0 && counts['9'] > 0 && counts['A'] > 0 && levels >= 12;
  if (decimal || hexadecimal || capitals)
    return levels >= 6 && text.size() >= 32 ? Confidence::kCertain : Confidence::kLikely;
  // Lines of words, or of numbers under a heading.
  const bool lines = counts['\n'] >= 2 && counts['\n'] * 2 <= text.size() && text.size() >= 64 &&
                     levels >= 12 && (numbers >= 4 || counts[' '] >= 4);
  return lines ? Confidence::kLikely : Confidence::kPossible;
}

// Whether a program that saves the tensor's values as `numbers.type` might write this one.
bool IsUsualNumber(const NumberArray& numbers, size_t index, ElementType own) {
  if (numbers.type.is_float()) {
    const double magnitude = std::abs(numbers.Real(index));
    return magnitude == 0 || (magnitude >= 0x1p-40 && magnitude <= 0x1p17);
  }
  // Signed or unsigned: pixels may be meant for an int8 input.
  const int64_t limit = int64_t{1} << 8 * SizeOf(own), value = numbers.Integer(index).value_or(0);
  return value >= -limit / 2 && value < limit;
}

Confidence ConfidenceOfNumbers(const NumberArray& numbers, const TensorInfo& tensor) {
  const size_t own = SizeOf(tensor.type), width = numbers.type.bytes, ratio = width / own;
  const size_t elements = tensor.elements();
  const size_t channels = elements <= 2 * ratio ? elements : tensor.shape.back();
  // The same bytes, from the tensor's second element on. Its own values look the same from there.
  const NumberArray shifted{numbers.type, numbers.data.subspan(own)};
  size_t telling = 0, unusual_if_shifted = 0, negative = 0;
  std::set<size_t> places;
  std::set<double> levels;
  std::set<std::pair<size_t, double>> clues;  // A frame that comes again adds none.
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!IsUsualNumber(numbers, i, tensor.type)) return Confidence::kNone;
    const ByteSpan word = numbers.data.subspan(i * width, width);
    if (std::ranges::equal(word.first(width - own), word.subspan(own))) continue;
    ++telling;
    negative += numbers.Real(i) < 0 ? 1 : 0;
    const bool unusual = (i > 0 && !IsUsualNumber(shifted, i - 1, tensor.type)) ||
                         (i < shifted.size() && !IsUsualNumber(shifted, i, tensor.type));
    unusual_if_shifted += unusual ? 1 : 0;
    if (places.size() < 3) places.insert(i * ratio % channels);
    if (levels.size() < 8) levels.insert(numbers.Real(i));
    if (clues.size() < 16) clues.emplace(i * ratio % elements, numbers.Real(i));
  }
  if (telling == 0 || unusual_if_shifted * 2 < telling) return Confidence::kNone;

  // Elements that follow each other as a sign does its number, or as an exponent does.
  const bool coupled = numbers.type.is_float()
                           ? tensor.type != ElementType::kFloat32 &&
                                 (AsStored(numbers, tensor.type) || AsDequantized(numbers, tensor))
                           : std::min(negative, telling - negative) >= (ratio > 2 ? 2 : 6);
  if (coupled && levels.size() >= 8) return Confidence::kCertain;
  // One or two live channels among dead ones give the same pattern, as does a one-hot output.
  const bool by_channel =
      (channels % ratio == 0 || (elements > 1 && ratio % elements == 0)) && places.size() < 3;
  const bool enough = clues.size() >= (ratio > 2 ? 8 : 16) || (coupled && levels.size() >= 4);
  return enough && (coupled || !by_channel) ? Confidence::kLikely : Confidence::kPossible;
}

}  // namespace

bool HasOnlyText(ByteSpan sample) {
  const std::string_view bytes = AsText(sample);
  const std::string text(HasWideMark(bytes) ? ConsoleText(bytes) : bytes);
  // A title or a comment may have a few characters beyond ASCII.
  size_t others = 0;
  for (const unsigned char c : text) {
    if (c == 0x7F || (c < ' ' && c != '\t' && c != '\n' && c != '\r' && c != '\x1A')) return false;
    others += c >= 0x80 ? 1 : 0;
  }
  return !text.empty() && others <= (text.starts_with("\xEF\xBB\xBF") ? 3 : 0) + text.size() / 4;
}

ForeignContent FindForeignContent(ByteSpan sample, size_t file_bytes, const TensorInfo& tensor) {
  using enum NumberType::Kind;
  if (tensor.bytes() == 0) return {};
  const size_t mark = AsText(sample).starts_with("\xEF\xBB\xBF") ? 3 : 0;
  ForeignContent best{ConfidenceOfText(sample.subspan(mark))};
  // The widest first: int64 also passes for int32.
  for (const NumberType type :
       {NumberType{kFloat, 8}, {kSigned, 8}, {kFloat, 4}, {kSigned, 4}, {kSigned, 2}}) {
    if (type.bytes <= SizeOf(tensor.type) || sample.size() < type.bytes ||
        file_bytes % (type.bytes * tensor.elements()) != 0)
      continue;
    const Confidence confidence = ConfidenceOfNumbers({type, sample}, tensor);
    if (confidence > best.confidence) best = {confidence, type};
  }
  return best;
}

}  // namespace bittrue
