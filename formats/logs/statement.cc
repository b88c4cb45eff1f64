#include "formats/logs/statement.h"

#include <algorithm>
#include <utility>

#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"
#include "formats/logs/token_line.h"

namespace bittrue {
namespace {

constexpr size_t kMostStatements = 1 << 14;

class StatementReader : TokenLine {
  using Role = Heading::Role;
  using Caveat = Heading::Caveat;
  using enum Key;

 public:
  StatementReader(std::string_view line, const Vocabulary& vocabulary)
      : TokenLine(line, vocabulary.is_name), vocabulary_(vocabulary) {}

  bool done() const { return at_ >= tokens_.size(); }

  Statement Read() {
    said_ = {.further = at_ > 0};
    // A long line is taken a part at a time.
    if (tokens_.size() >= kMostTokens && at_ > 0 && at_ + kMostTokens / 2 > tokens_.size()) {
      line_ = {tokens_[at_ - 1].text.end(), line_.end()};
      tokens_ = Tokenize(line_, vocabulary_.is_name);
      at_ = 0;
    }
    start_ = at_;
    last_ = kData;
    expecting_ = false;
    unknown_words_ = 0;
    for (; !done() && said_.values.empty() && !StartsAnotherChecksum(); ++at_) {
      if (Is(at_, kNumbers) && AreValues(at_)) {
        TakeValues();
      } else if (IsNumeric(at_)) {
        ReadNumber();
      } else {
        ReadWord();
      }
    }
    Heading& heading = said_.heading;
    const std::string_view end = Trimmed(line_, " \t[");
    said_.opens = said_.values.empty() && !end.empty() && IsOneOf(end.back(), ":={");
    said_.remark = !done();
    heading.declared =
        Contains(line_.substr(0, 256), "] = {") || Contains(line_.substr(0, 256), "]={");
    if (heading.declared) said_.label.clear();
    if (said_.count > 0 && said_.count < 5 && !heading.indices && !IsOwned() &&
        heading.identifies())
      heading.caveat = std::max(heading.caveat, Caveat::kSummary);
    const bool summarises = last_ == kSummary || last_ == kMeasure;
    if (said_.count > 0 ? summarises
                        : said_.opens && done() && (last_ == kSummary || last_ == kShape) &&
                              !IsNumeric(at_ - 1))
      heading.caveat = std::max(heading.caveat, Caveat::kSummary);
    // "output" alone, in a sentence, heads nothing.
    const bool strong = heading.indexed() || heading.slot ||
                        (!heading.names.empty() && heading.names[0].size() >= 8);
    const bool describes =
        heading.size || heading.first || !heading.shape.empty() || !said_.crc.empty();
    said_.heads = heading.identifies() && (strong || describes || said_.opens || said_.count > 0 ||
                                           (unknown_words_ <= 2 && IsOwned()));
    return std::move(said_);
  }

 private:
  // Whether the last word was one that values may follow.
  bool IsOwned() const { return last_ != kUnknown && last_ != kSummary && last_ != kMeasure; }
  // "input crc=1a2b output crc=3c4d"
  bool StartsAnotherChecksum() const {
    return !said_.crc.empty() && said_.heading.identifies() &&
           (Is(at_, kInput) || Is(at_, kOutput) || Is(at_, kLayer) || Is(at_, kTensor)) &&
           std::any_of(tokens_.begin() + static_cast<ptrdiff_t>(at_), tokens_.end(),
                       [](const Token& t) { return t.key == kCrc || t.key == kChecksum; });
  }

  bool AreValues(size_t i) const {
    const Token& run = tokens_[i];
    const std::string_view after = Trimmed(Before(i + 1), " \t])\"'");
    const bool labels = after.starts_with(':') || after.starts_with('=');
    if (run.count > 8 || said_.heading.indices) return true;
    if (labels || run.count == 0) return !labels && i == start_;
    // A bracket that other numbers follow holds an offset or a shape.
    if (IsBracketed(i) && ConsistsOf(run.text, "0123456789abcdefx, ") &&
        ((Is(i + 1, kNumbers) && !HasAny(Before(i + 1), "(")) ||
         (!HasAny(Before(i), ":=") &&
          (HasLater(i, run.count + 1) ||
           (said_.heading.indexed() && run.text.starts_with("1,") && !Contains(run.text, " 0"))))))
      return false;
    if (run.count > 1) return true;
    if (i > 0 && Lowercase(tokens_[i - 1].text).ends_with("type")) return false;
    const bool worded = i + 1 < tokens_.size() && Trimmed(Before(i + 1), " ]").empty();
    if (worded || after.starts_with('|') || after.starts_with('>')) return false;
    if (!said_.heading.identifies()) return IsOwned() || said_.further || i + 1 == tokens_.size();
    return IsOwned() && said_.crc.empty() && HasAny(Before(i), ":=,;");
  }

  void TakeValues() {
    const std::string_view before = Before(at_), after = Before(at_ + 1);
    const size_t open = before.find_first_of("[{", before.find_last_of(":=)]") + 1);
    const size_t close = after.substr(0, after.find_first_of("(<:=")).find_last_of("]},") + 1;
    said_.values = {before.begin() + std::min(open, before.size()), after.begin() + close};
    said_.count = tokens_[at_].count;
    if (LooksBack(at_ + 1)) {
      expecting_ |= !HasLater(at_ + 1, 1);
      tokens_[at_ + 1].key = kUnknown;  // Then both numbers must agree.
    }
    if (expecting_) said_.heading.caveat = Caveat::kExpected;
    // "12 13 12 us"
    if (Is(at_ + 1, kMeasure) && at_ + 2 == tokens_.size() && after == " ") last_ = kMeasure;
    // "... 100 more" belongs to the ellipsis.
    const size_t dots = said_.values.rfind(kEllipsis);
    if (dots != std::string_view::npos && Is(at_ + 1, kUnknown) &&
        CountNumbers(said_.values.substr(dots)) == 1) {
      said_.values = said_.values.substr(0, dots + kEllipsis.size());
      --said_.count;
    }
  }

  // The number after a keyword. Unless `greedy`, the first of several values is not taken for it.
  std::optional<int64_t> Take(bool greedy) {
    size_t i = at_ + 1;
    while (Is(i, kFiller)) ++i;
    if (!IsNumeric(i) || Before(i).size() > 8) return std::nullopt;
    Token& run = tokens_[i];
    std::string_view rest = run.text;
    const std::string_view gap = Before(i), number = TakeNumber(rest);
    const bool attached = gap.empty() || gap == "=" || (gap == "[" && rest.starts_with(']'));
    if (!ConsistsOf(DigitsOf(number), number.starts_with("0x") ? kHexDigits : kDecimalDigits) ||
        (run.count > 1 && !attached && (!greedy || HasAny(gap, ":=[{"))) ||
        (!greedy && Is(i + 1, kUnit) && HasAny(gap, "(,")) ||
        (Is(i + 1, kMeasure) && HasAny(gap, ":(")))
      return std::nullopt;
    taken_ = number;
    at_ = i;
    if (run.count > 1) {
      // The rest of the run is read next.
      run.text = rest.substr(rest.find_first_not_of(kValueSeparators));
      --run.count;
      tokens_[--at_].text = number;
    }
    return ReadIndex(number);
  }

  void Set(std::optional<int64_t>& field, bool greedy) {
    if (const std::optional<int64_t> value = Take(greedy); value && !field) field = value;
  }

  // From token at_ on: "1, 8, 8, 4" or "1x8x8x4".
  std::vector<int64_t> TakeShape() {
    std::vector<int64_t> shape;
    for (const std::string_view size : SplitAt(tokens_[at_].text.substr(0, 128), kValueSeparators))
      shape.push_back(ReadIndex(size).value_or(0));
    for (; IsNumeric(at_ + 2) && Lowercase(tokens_[at_ + 1].text) == "x"; at_ += 2)
      shape.push_back(ReadIndex(tokens_[at_ + 2].text).value_or(0));
    return shape;
  }

  // "[7] =", "[0][7]:" or "[1, 2, 3] =" before one value. They are indices of an element.
  bool TakeIndices(bool may_have_slot) {
    size_t end = at_ + 1;
    std::string label;
    for (; Is(end, kNumbers) && Before(end).ends_with('[') && Before(end + 1).starts_with(']');
         ++end) {
      for (const std::string_view index :
           SplitAt(tokens_[end].text.substr(0, 128), kValueSeparators))
        label.append(label.empty() ? "" : ",").append(index);
    }
    size_t value = end;
    while (value < tokens_.size() && value < end + 2 && !Is(value, kNumbers)) ++value;
    if (label.empty() || !HasAny(Before(end), ":=") || Contains(Before(end), "{") ||
        (Is(value, kNumbers) ? tokens_[value].count != 1 : Before(end).ends_with(':')) ||
        Is(value + 1, kUnit) || Is(value + 1, kMeasure) || Is(end, kCrc) || Is(end, kSize))
      return false;
    if (may_have_slot && std::ranges::count(label, ',') == 1 &&
        Contains(tokens_[at_ + 1].text, "][")) {
      said_.heading.slot = ReadIndex(label.substr(0, label.find(',')));
      label.erase(0, label.find(',') + 1);
    }
    said_.label = label;
    said_.heading.indices = true;
    at_ = end - 1;
    return true;
  }

  // "[4:8]"
  bool TakeSlice() {
    if (!IsNumeric(at_ + 1) || !IsNumeric(at_ + 2) || Before(at_ + 1) != "[" ||
        Before(at_ + 2) != ":" || !Before(at_ + 3).starts_with(']'))
      return false;
    said_.label = tokens_[at_ + 1].text.substr(0, 24);
    if (said_.label == "0") said_.heading.first = ReadIndex(tokens_[at_ + 2].text);
    at_ += 2;
    return true;
  }

  // "crc32=1a2b", "CRC32 of layer 3: 1a2b", or "crc expected 1a2b got 3c4d".
  void TakeChecksum(bool named) {
    if (Is(at_ + 1, kDigits) && Before(at_ + 1).size() <= 1) {
      named &=
          tokens_[++at_].text == "32" && (at_ + 1 == tokens_.size() || !Before(at_ + 1).empty());
    } else if (Is(at_ + 1, kNumbers) && tokens_[at_ + 1].text == "32" && HasLater(at_ + 1, 1)) {
      ++at_;
    }
    bool expected = std::exchange(expecting_, false);
    for (size_t i = at_ + 1; i < tokens_.size(); ++i) {
      expected = Is(i, kExpected) || (expected && !Is(i, kActual));
      std::string_view rest = tokens_[i].text;
      const std::string_view sum = TakeNumber(rest);
      if (!Is(i, kNumbers) || (i > at_ + 1 && sum.size() < 6)) continue;
      if (said_.crc.empty() || (crc_is_expected_ && !expected)) {
        said_.crc = sum.substr(0, 64);
        said_.heading.crc_is_named = named;
        crc_is_expected_ = expected;
        Caveat& caveat = said_.heading.caveat;
        caveat = expected                      ? Caveat::kExpected
                 : caveat == Caveat::kExpected ? Caveat::kNone
                                               : caveat;
      }
      if (--tokens_[i].count > 0) {
        tokens_[i].text = Trimmed(rest, kValueSeparators);
      } else {
        tokens_[i].key = kType;
      }
      if (!std::exchange(expected, false)) return FindRivalChecksum(i);
    }
  }

  // "cpu=1a2b npu=3c4d". An address, or a sum that is called expected, is none.
  void FindRivalChecksum(size_t from) {
    const bool disowned = LooksBack(from + 1);
    if (disowned && !HasLater(from + 1, 1)) said_.heading.caveat = Caveat::kExpected;
    for (size_t i = from; i < tokens_.size() && !Is(i, kCrc) && !Is(i, kInput) && !Is(i, kOutput);
         ++i) {
      std::string_view rest = tokens_[i].text;
      const std::string_view sum = TakeNumber(rest);
      const bool explained = Is(i - 1, kSummary) || Is(i - 1, kMeasure) || Is(i - 1, kOffset) ||
                             Contains(Before(i), "@") || (Is(i - 1, kExpected) && !disowned) ||
                             (LooksBack(i + 1) && !disowned);
      if (!Is(i, kNumbers) || sum.size() != said_.crc.size() || sum.size() < 8 || explained)
        continue;
      said_.heading.rival_crc |= Lowercase(sum) != Lowercase(said_.crc);
    }
    if (disowned) tokens_[from + 1].key = kUnknown;
  }

  void ReadRole(const Token& token) {
    Heading& heading = said_.heading;
    const bool input = token.key == kInput;
    const size_t next = at_ + 1;
    // "input_shape", "in=22", "number of inputs" and "done in 3 ms" give no role.
    if (Is(next, kShape) && input && IsNumeric(next + 1)) {
      at_ += 2;
      TakeShape();
      return;
    }
    const bool one_next = IsNumeric(next) && tokens_[next].count == 1;
    if (one_next && Before(next) == "=" && heading.indexed() && next + 1 < tokens_.size()) {
      ++at_;
      return;
    }
    const bool counted = at_ > start_ && token.text.back() == 's' &&
                         (Is(at_ - 1, kOf) || Is(at_ - 1, kFiller) || Is(at_ - 1, kSize));
    if (counted && (one_next || !IsNumeric(next))) heading.words += "count ";
    if (counted || (token.text.size() == 2 && next < tokens_.size() && Before(next) == " ") ||
        Is(next, kOf)) {
      last_ = kUnknown;
      return;
    }
    if (heading.role == Role::kInput && !input) heading.slot.reset();
    said_.label.clear();
    heading.loose = token.key == kResult && heading.role == Role::kUnstated;
    heading.role = input ? Role::kInput : Role::kOutput;
    if (TakeIndices(true) || TakeSlice()) return;
    // A C array's length is no slot.
    if (!HasAny(Before(next), ":=") && !(Before(next) == "[" && Contains(Before(next + 1), "{")))
      Set(heading.slot, false);
  }

  // "expected output" and "layer 3 bias:" say what the values are. "conv_bias_relu" and
  // "(expected class 8)" do not.
  void ReadCaveat(Caveat caveat) {
    Heading& heading = said_.heading;
    if (!said_.crc.empty()) {
      expecting_ = caveat == Caveat::kExpected;
      return;
    }
    size_t next = at_ + 1;
    while (Is(next, kType) || Is(next, kReal) || Is(next, kDigits)) ++next;
    const bool aside = Is(next, kUnknown) || Is(next, kName) || Is(next, kInput) ||
                       (Is(next, kSummary) && heading.identifies());
    const bool in_a_name = Before(at_) == "_" && at_ > start_ + 1 && Is(at_ - 1, kUnknown) &&
                           (caveat != Caveat::kExpected || heading.indexed());
    if ((aside && heading.identifies()) || in_a_name) caveat = Caveat::kRemark;
    heading.caveat = std::max(heading.caveat, caveat);
    expecting_ = caveat == Caveat::kExpected;
    TakeIndices(false);
  }

  void ReadNumber() {
    Heading& heading = said_.heading;
    const Token& token = tokens_[at_];
    const std::string_view gap = Before(at_);
    const std::optional<int64_t> value = token.count == 1 ? ReadIndex(token.text) : std::nullopt;
    if (IsNumeric(at_ + 2) && Lowercase(tokens_[at_ + 1].text) == "x") {
      heading.shape = TakeShape();
    } else if (token.count > 1) {
      if (heading.identifies() && IsBracketed(at_)) heading.shape = TakeShape();
    } else if (Is(at_ + 1, kUnit) && !gap.empty() && gap != "_") {
      heading.size = value;
    } else if (Is(at_ + 1, kOf) && IsNumeric(at_ + 2)) {
      heading.first = value;
      heading.size = ReadIndex(tokens_[at_ += 2].text);
    } else if (gap.ends_with("[:")) {
      heading.first = value;
    } else if (!heading.indexed() && value &&
               (((at_ == start_ || gap.ends_with('#')) && Is(at_ + 1, kName) &&
                 token.text[0] != '-') ||
                (at_ > 0 && Is(at_ - 1, kName) && gap.ends_with('#')))) {
      heading.number = value;
    } else if (!Is(at_ + 1, kMeasure) && gap != ".." && gap != "-" && gap != "/" &&
               (HasAny(Before(at_ + 1), ":=])|") || Before(at_ + 1) == ".." ||
                Before(at_ + 1) == "-")) {
      said_.label = token.text.substr(token.text.starts_with('+') ? 1 : 0, 24);
      if (last_ == kUnknown || last_ == kSummary) last_ = kData;
    }
    expecting_ &= said_.crc.empty();
  }

  void ReadWord() {
    Heading& heading = said_.heading;
    const Token token = tokens_[at_];
    const std::string word = Lowercase(token.text.substr(0, 32));
    // "int8_t" is a type, and the "l" of "l2" no counter unless it stands alone.
    const bool inner = token.key == kCounter && (Before(at_) == "_" || !IsNumeric(at_ + 1));
    const Key key = word == vocabulary_.counter && token.key != kName ? kCounter
                    : inner                                           ? kType
                                                                      : token.key;
    const Key before = std::exchange(last_, key);
    if (said_.wording.size() < 128) said_.wording += word;
    switch (key) {
      case kName:
        heading.names.emplace_back(token.text);
        TakeIndices(false);
        return;
      case kLayer:
      case kTensor:
        Set(key == kLayer ? heading.layer : heading.tensor, true);
        if (heading.indexed() && !TakeIndices(false)) TakeSlice();
        return;
      case kCounter:
        heading.counted = true;
        return Set(heading.number, true);
      case kOutput:
      case kResult:
      case kInput:
        return ReadRole(token);
      case kExpected:
        return ReadCaveat(Caveat::kExpected);
      case kConstant:
        return ReadCaveat(Caveat::kConstant);
      case kActual:
        said_.actual = true;
        expecting_ = false;
        break;
      case kFrame:
        if (!HasAny(Before(at_ + 1), ":") || HasLater(at_ + 1, 0) || at_ + 2 >= tokens_.size())
          Set(said_.frame, false);
        if (said_.frame && Is(at_ + 1, kOf)) at_ += IsNumeric(at_ + 2) ? 2 : 1;
        if (!said_.frame) last_ = kUnknown;
        break;
      case kSize:
        return Set(heading.size, true);
      case kShape:
        // "dims->data[1] = 4" is part of a shape, and "dims=4" gives the rank.
        if (Is(at_ + 1, kData) && !HasAny(Before(at_ + 1), " ,"))
          heading.caveat = std::max(heading.caveat, Caveat::kSummary);
        if (!IsNumeric(at_ + 1) || tokens_[at_ + 1].count > 8) return;
        ++at_;
        if (std::vector<int64_t> shape = TakeShape(); shape.size() > 1) heading.shape = shape;
        return;
      case kFirst:
        Set(heading.first, false);
        heading.first_in_bytes = Is(at_ + 1, kUnit) && Lowercase(tokens_[at_ + 1].text) == "bytes";
        return;
      case kLast:
        return Set(heading.last, false);
      case kCrc:
      case kChecksum:
        return TakeChecksum(key == kCrc);
      case kUnit:
        if (word != "values" &&
            (Before(at_ + 1) == "=" ||
             (HasAny(Before(at_ + 1), ":=") && IsNumeric(at_ + 1) && tokens_[at_ + 1].count == 1)))
          Set(heading.size, false);
        break;
      case kOffset:
        if (Take(false)) said_.label = taken_;
        return;
      case kOf:
        if (heading.first || heading.last) Set(heading.size, false);
        last_ = before;
        return;
      case kHex:
        heading.hex = true;
        return;
      case kReal:
        heading.real = true;
        [[fallthrough]];
      case kType:
        if (Is(at_ + 1, kDigits) && Before(at_ + 1).empty()) ++at_;
        last_ = before;
        return;
      case kSummary:
        if (word == "top") {
          heading.caveat = std::max(heading.caveat, Caveat::kSummary);
          if (!heading.identifies()) heading.role = Role::kOutput;
          Take(false);
        }
        [[fallthrough]];
      case kMeasure:
      case kUnknown:
        ++unknown_words_;
        if (said_.crc.empty() && heading.words.size() < 64) heading.words += word + " ";
        if (key == kUnknown && said_.counter.empty() && IsNumeric(at_ + 1) &&
            tokens_[at_ + 1].count == 1) {
          said_.counter = word;
          said_.counter_value = ReadIndex(tokens_[at_ + 1].text).value_or(0);
        }
        break;
      default:
        break;
    }
    if (!heading.indices && TakeIndices(false)) last_ = kData;
  }

  const Vocabulary& vocabulary_;
  size_t at_ = 0, start_ = 0;
  Statement said_;
  Key last_ = kData;  // Of the last word.
  std::string_view taken_;
  int unknown_words_ = 0;
  bool expecting_ = false, crc_is_expected_ = false;
};

}  // namespace

std::vector<Statement> ReadStatements(std::string_view line, const Vocabulary& vocabulary) {
  StatementReader reader(line, vocabulary);
  std::vector<Statement> statements = {reader.Read()};
  while (!reader.done()) {
    if (statements.size() == kMostStatements) {
      statements.back().values = kUnreadableValues;
      break;
    }
    Statement next = reader.Read();
    statements.back().split = next.count > 0 && !next.heads && !statements.back().heading.indices &&
                              next.heading.caveat == Heading::Caveat::kNone &&
                              (next.heading.words.empty() || next.count > 1);
    statements.push_back(std::move(next));
  }
  return statements;
}

}  // namespace bittrue
