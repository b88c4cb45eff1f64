#include "formats/logs/log_heading.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

using Role = Heading::Role;

constexpr size_t kLongestHeading = 4096;

enum class Key {
  kUnknown,
  kName,
  kNumber,
  kLayer,
  kTensor,
  kOutput,
  kInput,
  kForeign,
  kStatistic,
  kFiller,
  kFrame,
  kSize,
  kUnit,
  kShape,
  kFirst,
  kLast,
  kOffset,
  kCrc,
  kChecksum,
  kHex,
  kReal,
  kType,
  kOf,
};

Key KeyOf(const std::string& word) {
  static const std::map<std::string_view, Key> kKeys = [] {
    const std::pair<Key, std::string_view> words[] = {
        {Key::kLayer, "layer lyr op operator operation node"},
        {Key::kTensor, "tensor"},
        {Key::kOutput,
         "output outputs out ofm result results scores logits probabilities predictions"},
        {Key::kInput, "input inputs in ifm"},
        {Key::kForeign, "weights weight filter bias biases expected golden reference scratch"},
        {Key::kStatistic,
         "min max mean sum stats histogram top argmax scale scales multiplier shift"},
        {Key::kFiller, "index idx id no nr num number"},
        {Key::kFrame, "frame run inference iteration iter"},
        {Key::kSize, "size len length count n numel nbytes"},
        {Key::kUnit, "bytes b values elements elems items data raw dump buffer"},
        {Key::kShape, "shape dims dim dimensions"},
        {Key::kFirst, "first head"},
        {Key::kLast, "last tail"},
        {Key::kOffset, "offset off"},
        {Key::kCrc, "crc"},
        {Key::kChecksum, "checksum cksum hash"},
        {Key::kHex, "hex hexdump"},
        {Key::kReal, "float dequantized dequantised dequant real"},
        {Key::kType, "int uint i u s t"},
        {Key::kOf, "of"}};
    std::map<std::string_view, Key> keys;
    for (const auto& [key, list] : words) {
      for (const std::string_view each : SplitAt(list, " ")) keys[each] = key;
    }
    return keys;
  }();
  const auto found = kKeys.find(word);
  return found == kKeys.end() ? Key::kUnknown : found->second;
}

struct Token {
  Key key = Key::kUnknown;
  size_t start = 0, end = 0;
  std::string text;
  int64_t value = 0;
};

// Runs of letters and runs of digits, also apart within "layerOutput_3".
void SplitWord(std::string_view line, size_t start, size_t end, std::vector<Token>& tokens) {
  for (size_t at = start, stop = 0; at < end; at = stop) {
    stop = at + 1;
    if (IsDigit(line[at])) {
      const bool hex =
          line.substr(at).starts_with("0x") && (at == start || !IsLetter(line[at - 1]));
      stop = std::min(line.find_first_not_of(hex ? kHexDigits : kDecimalDigits, at + (hex ? 2 : 0)),
                      end);
      const std::string text(line.substr(at, stop - at));
      tokens.push_back({Key::kNumber, at, stop, text, ReadIndex(text).value_or(INT32_MAX)});
    } else if (IsLetter(line[at])) {
      while (stop < end && IsLetter(line[stop]) && !(line[stop - 1] >= 'a' && line[stop] <= 'Z'))
        ++stop;
      const std::string text = Lowercase(line.substr(at, stop - at));
      tokens.push_back({KeyOf(text), at, stop, text});
    }
  }
}

std::vector<Token> Tokenize(std::string_view line, size_t tail, const Vocabulary& vocabulary) {
  std::vector<Token> tokens;
  const auto add = [&](std::string_view word) {
    const size_t start = word.data() - line.data(), end = start + word.size();
    const bool plain = KeyOf(Lowercase(word)) != Key::kUnknown;
    if (start >= tail || plain || !HasLetter(word) || !vocabulary.is_name ||
        !vocabulary.is_name(word))
      return false;
    tokens.push_back({Key::kName, start, end, std::string(word)});
    return true;
  };
  // A tensor's name may itself hold spaces, colons and semicolons.
  const std::string_view words = Trimmed(line.substr(0, tail), " \t#/*-=:\"'[{(,");
  if (add(words)) {
    SplitWord(line, std::min(tail, line.size()), line.size(), tokens);
    return tokens;
  }
  for (const std::string_view word : SplitAt(line, " \t,\"'()[]{}=<>|#")) {
    if (add(Trimmed(word, ":;*").empty() ? word : Trimmed(word, ":;*"))) continue;
    const bool is_path = word.size() > 12 && std::count(word.begin(), word.end(), '/') > 1;
    if (is_path) continue;
    for (const std::string_view part : SplitAt(word, ":;/")) {
      const size_t start = part.data() - line.data();
      if (part.size() == word.size() || !add(part))
        SplitWord(line, start, start + part.size(), tokens);
    }
  }
  return tokens;
}

class Parser {
 public:
  Parser(std::string_view text, size_t tail, const Vocabulary& vocabulary)
      : text_(text),
        tail_(tail),
        counter_(vocabulary.counter),
        tokens_(Tokenize(text.substr(0, std::min(kLongestHeading, tail + 160)), tail, vocabulary)) {
    several_values_ = SplitAt(text.substr(tail, 160), kValueSeparators).size() > 1;
  }

  ParsedLine Parse() {
    line_.values_from = tail_;
    for (at_ = 0; at_ < tokens_.size() && tokens_[at_].start < tail_; ++at_) {
      const Key key = tokens_[at_].key;
      const size_t before = at_;
      ReadToken(tokens_[at_]);
      line_.values_from = std::max(line_.values_from, tokens_[at_].end);
      if (key == Key::kNumber) continue;
      statistic_ =
          key == Key::kStatistic || (statistic_ && key != Key::kOutput && key != Key::kUnit);
      line_.introduces_values = at_ > before || (key != Key::kUnknown && key != Key::kStatistic);
      if (key == Key::kStatistic && IsNumber(at_ + 1) && tokens_[at_ + 1].start < tail_)
        statistic_ = false;
    }
    if (statistic_ && !line_.introduces_values && several_values_) line_.values_from = text_.size();
    return std::move(line_);
  }

 private:
  bool Is(size_t i, Key key) const { return i < tokens_.size() && tokens_[i].key == key; }
  bool IsNumber(size_t i) const { return Is(i, Key::kNumber); }
  // What lies between a token and the one before it.
  std::string_view Before(size_t i) const {
    const size_t from = i == 0 ? 0 : tokens_[i - 1].end;
    return text_.substr(from, tokens_[i].start - from);
  }
  bool IsWhole(size_t i) const {
    const bool negative = Before(i).size() > 1 && Before(i).ends_with('-');
    return !negative && !(IsNumber(i + 1) && Before(i + 1) == ".");
  }

  // The number after a key. Unless `greedy`, the first of a line's values is not taken for it.
  std::optional<int64_t> Take(bool greedy) {
    size_t i = at_ + 1;
    while (Is(i, Key::kFiller)) ++i;
    if (!IsNumber(i) || !IsWhole(i) || Before(i).size() > 8) return std::nullopt;
    const std::string_view gap = Before(i);
    const bool attached = gap.empty() || gap == "_" || gap == "=";
    if (tokens_[i].start >= tail_ && several_values_ && !attached &&
        (!greedy || gap.find_first_of(":=[{") != std::string_view::npos))
      return std::nullopt;
    if (!greedy && Is(i + 1, Key::kUnit) && gap.find_first_of("(,") != std::string_view::npos)
      return std::nullopt;
    at_ = i;
    return tokens_[i].value;
  }

  void TakeShape() {
    std::vector<int64_t> shape;
    while (IsNumber(at_ + 1) && (shape.empty() || ConsistsOf(Before(at_ + 1), ", "))) {
      shape.push_back(tokens_[++at_].value);
      if (at_ + 1 < tokens_.size() && tokens_[at_ + 1].text == "x" && IsNumber(at_ + 2)) {
        while (at_ + 1 < tokens_.size() && tokens_[at_ + 1].text == "x" && IsNumber(at_ + 2))
          shape.push_back(tokens_[at_ += 2].value);
        break;
      }
    }
    // "dims=4" gives the rank.
    if (shape.size() > 1 && line_.heading.role != Role::kInput)
      line_.heading.shape = std::move(shape);
  }

  void TakeChecksum(bool named) {
    if (IsNumber(at_ + 1) && tokens_[at_ + 1].text == "32" && Before(at_ + 1).size() <= 1) {
      ++at_;
    } else if (IsNumber(at_ + 1) && Before(at_ + 1).empty()) {
      return;  // Of another width.
    }
    const size_t from = tokens_[at_].end;
    // "crc32=1a2b", or "CRC32 of layer 3: 1a2b".
    const std::vector<std::string_view> words =
        SplitAt(text_.substr(from, kLongestHeading), " \t=:,;\"'()[]{}|");
    if (words.empty()) return;
    const auto is_sum = [](std::string_view word) {
      return word.size() <= 11 &&
             (ConsistsOf(DigitsOf(word), kHexDigits) || SpellingOf(word) == Spelling::kSigned);
    };
    const std::string_view sum = is_sum(words[0]) ? words[0] : words.back();
    if (!is_sum(sum) || (sum.data() != words[0].data() && sum.size() < 6)) return;
    line_.heading.crc = sum;
    line_.heading.crc_is_named = named;
    const size_t start = sum.data() - text_.data(), end = start + sum.size();
    std::erase_if(tokens_,
                  [&](const Token& token) { return token.start >= start && token.start < end; });
    line_.values_from = std::max(line_.values_from, end);
  }

  void TakeRole(const Token& token, Role role) {
    Heading& heading = line_.heading;
    const size_t next = at_ + 1;
    const bool ends = next == tokens_.size() || tokens_[next].start >= tail_;
    // "input_shape", "in=22" and "done in 3 ms" give no role.
    if (Is(next, Key::kShape) && role != Role::kOutput) {
      const std::vector<int64_t> own = heading.shape;
      ++at_;
      TakeShape();
      heading.shape = own;
      if (heading.layer) return;
    }
    if (!ends && IsNumber(next) && Before(next).starts_with('=')) return;
    if (at_ > 0 && token.text.ends_with("puts") &&
        (Is(at_ - 1, Key::kOf) || Is(at_ - 1, Key::kFiller)))
      return;
    if (token.text.size() <= 3 && token.text != "ofm" && token.text != "ifm" && !ends &&
        IsNumber(next) && Before(next) == " " && role == Role::kInput)
      return;
    if (token.text == "in" && !ends && !IsNumber(next)) return;
    if (heading.role == Role::kForeign && !heading.indexed()) return;  // "expected output"
    heading.role = role;
    // A C array's length.
    if (IsNumber(next) && Before(next) == "[" &&
        text_.find('{', token.end) != std::string_view::npos)
      return;
    if (next < tokens_.size() && Before(next).find_first_of(":=") == std::string_view::npos)
      heading.slot = Take(false);
  }

  void ReadNumber(const Token& token) {
    Heading& heading = line_.heading;
    const std::string_view gap = Before(at_);
    if (Is(at_ + 1, Key::kUnit) && tokens_[at_ + 1].text != "data" && !gap.empty() && gap != "_") {
      heading.size = token.value;
    } else if (Is(at_ + 1, Key::kOf) && IsNumber(at_ + 2)) {
      heading.first = token.value;
      heading.size = tokens_[at_ += 2].value;
    } else if (gap.ends_with("[:")) {
      heading.first = token.value;
    } else if (!heading.number) {
      const bool leads =
          IsWhole(at_) && (at_ == 0 || gap.ends_with('#')) && Is(at_ + 1, Key::kName);
      const bool follows = at_ > 0 && Is(at_ - 1, Key::kName) && gap.ends_with('#');
      if (leads || follows) heading.number = token.value;
    }
  }

  void ReadToken(const Token& token) {
    Heading& heading = line_.heading;
    const auto set = [&](std::optional<int64_t>& field, bool greedy) {
      if (const std::optional<int64_t> value = Take(greedy); value && !field) field = value;
    };
    if (token.key != Key::kName && token.text == counter_) return set(heading.number, true);
    switch (token.key) {
      case Key::kName:
        return heading.names.push_back(token.text);
      case Key::kNumber:
        return ReadNumber(token);
      case Key::kLayer:
        return set(heading.layer, true);
      case Key::kTensor:
        return set(heading.tensor, true);
      case Key::kOutput:
        return TakeRole(token, Role::kOutput);
      case Key::kInput:
        return TakeRole(token, Role::kInput);
      case Key::kForeign:
        return TakeRole(token, Role::kForeign);
      case Key::kFrame:
        return set(heading.frame, false);
      case Key::kSize:
        return set(heading.size, true);
      case Key::kShape:
        return TakeShape();
      case Key::kFirst:
        set(heading.first, false);
        heading.first_in_bytes = Is(at_ + 1, Key::kUnit) && tokens_[at_ + 1].text == "bytes";
        return;
      case Key::kLast:
        return set(heading.last, false);
      case Key::kCrc:
        return TakeChecksum(true);
      case Key::kChecksum:
        return TakeChecksum(false);
      case Key::kUnit:
        if (token.text == "bytes" || token.text == "elements") {
          if (IsNumber(at_ + 1) && Before(at_ + 1).find_first_of("=:") != std::string_view::npos &&
              (Before(at_ + 1) == "=" || !several_values_ || tokens_[at_ + 1].start < tail_))
            set(heading.size, false);
        }
        return;
      case Key::kOffset:
        if (Take(false)) heading.offset = tokens_[at_].text;
        return;
      case Key::kOf:
        if (heading.first || heading.last) set(heading.size, false);
        return;
      case Key::kHex:
        heading.hex = true;
        return;
      case Key::kReal:
        heading.real = true;
        [[fallthrough]];
      case Key::kType:
        if (token.text != "t" && IsNumber(at_ + 1) && Before(at_ + 1).empty()) {
          ++at_;
          return;
        }
        [[fallthrough]];
      case Key::kUnknown:
      case Key::kFiller:
        if (IsNumber(at_ + 1) && IsWhole(at_ + 1) &&
            (!several_values_ || tokens_[at_ + 1].start < tail_))
          line_.counters.emplace_back(token.text, tokens_[at_ + 1].value);
        return;
      case Key::kStatistic:
        return;
    }
  }

  std::string_view text_;
  size_t tail_;
  std::string_view counter_;
  std::vector<Token> tokens_;
  bool several_values_ = false;
  bool statistic_ = false;
  size_t at_ = 0;
  ParsedLine line_;
};

}  // namespace

bool Heading::SameSubject(const Heading& other) const {
  const auto subject = [](const Heading& h) {
    return std::tie(h.layer, h.tensor, h.number, h.names, h.role, h.slot, h.frame);
  };
  return subject(*this) == subject(other);
}

void Heading::Complete(const Heading& more) {
  for (const auto field : {&Heading::layer, &Heading::tensor, &Heading::number, &Heading::slot,
                           &Heading::frame, &Heading::size, &Heading::first, &Heading::last}) {
    if (!(this->*field)) this->*field = more.*field;
  }
  names.insert(names.end(), more.names.begin(), more.names.end());
  if (more.role != Role::kUnstated) role = more.role;
  if (shape.empty()) shape = more.shape;
  if (crc.empty()) std::tie(crc, crc_is_named) = std::tie(more.crc, more.crc_is_named);
  first_in_bytes |= more.first_in_bytes;
  hex |= more.hex;
  real |= more.real;
}

ParsedLine ParseHeading(std::string_view text, size_t tail, const Vocabulary& vocabulary) {
  return Parser(text, tail, vocabulary).Parse();
}

}  // namespace bittrue
