#include "formats/logs/words.h"

#include <algorithm>
#include <map>

#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

constexpr std::string_view kWordEnds = " \t,;[]{}()\"'|:=<>";

constexpr std::pair<Key, std::string_view> kKeywords[] = {
    {Key::kLayer, "layer lyr op operator operation node"},
    {Key::kTensor, "tensor"},
    {Key::kCounter, "l t"},
    {Key::kOutput, "output outputs out ofm scores logits logit probabilities probs"},
    {Key::kResult, "result results score prediction predictions pred preds prob probability"},
    {Key::kInput, "input inputs in ifm"},
    {Key::kExpected,
     "expected expect exp golden gold reference ref truth want wanted target desired should "
     "simulated"},
    {Key::kActual, "actual got device observed obtained"},
    {Key::kConstant, "weights weight filter filters bias biases scratch"},
    {Key::kSummary,
     "min max mean avg average sum std stddev stats histogram hist top argmax best range scale "
     "scales zero zp multiplier shift quant quantization params class label rank diff delta error "
     "errors addr address ptr at note notes remark remarks comment"},
    {Key::kMeasure,
     "ms us ns sec seconds ticks cycles took time timing latency duration macs kb kib hz mhz"},
    {Key::kFiller, "index idx id no nr num number"},
    {Key::kFrame, "frame run inference invocation iteration iter sample image"},
    {Key::kSize, "size len length count n numel nbytes"},
    {Key::kUnit, "bytes b values elements elems items"},
    {Key::kData, "data raw dump buffer buf value val vals v array np tf be"},
    {Key::kShape, "shape dims dim dimensions"},
    {Key::kFirst, "first head"},
    {Key::kLast, "last tail"},
    {Key::kOffset, "offset off"},
    {Key::kCrc, "crc"},
    {Key::kChecksum, "checksum cksum hash"},
    {Key::kHex, "hex hexdump"},
    {Key::kReal, "float dequantized dequantised dequant real"},
    {Key::kType, "int uint i u s char type dtype const static unsigned signed"},
    {Key::kOf, "of"}};

// Runs of letters and runs of digits, also apart within "layerOutput_3".
void SplitWord(std::string_view word, std::vector<Token>& tokens) {
  for (size_t at = 0, end = 0; at < word.size() && tokens.size() < kMostTokens; at = end) {
    end = at + 1;
    if (IsDigit(word[at])) {
      const bool hex = word.substr(at).starts_with("0x") && (at == 0 || !IsLetter(word[at - 1]));
      end = word.find_first_not_of(hex ? kHexDigits : kDecimalDigits, at + (hex ? 2 : 0));
      tokens.push_back({Key::kDigits, word.substr(at, end - at), 1});
    } else if (IsLetter(word[at])) {
      while (end < word.size() && IsLetter(word[end]) && (word[end - 1] < 'a' || word[end] > 'Z'))
        ++end;
      const std::string_view text = word.substr(at, end - at);
      tokens.push_back({KeyOf(Lowercase(text)), text});
    }
  }
}

class Lexer {
 public:
  Lexer(std::string_view line, const NameTest& is_name) : line_(line), is_name_(is_name) {}

  std::vector<Token> Read() {
    // A tensor's name may itself hold spaces.
    const std::string_view lead =
        Trimmed(line_.substr(0, std::min(line_.find(": "), line_.find(" ="))), " \t#/*-=:\"'");
    size_t at = Contains(lead, " ") && lead.size() < 256 && AddName(lead) ? EndOf(lead) : 0;
    for (std::string_view word; !(word = WordAt(at)).empty() && tokens_.size() < kMostTokens;) {
      at = EndOf(word);
      if (IsNumber(word)) {
        AddNumber(word);

        continue;
      }
      const std::string_view rest = line_.substr(EndOf(word) - word.size(), 1 << 14);
      const std::string_view name =
          Trimmed(rest.substr(0, rest.find_first_of(" \t,\"'()[]{}=<>|")), ":;*#");
      if (name.size() > word.size() && AddName(name)) {
        at = EndOf(name);
      } else if (!AddName(Trimmed(word, "*#")) &&
                 (word.size() <= 12 || std::ranges::count(word, '/') < 2)) {
        SplitWord(word, tokens_);  // Unless it is a path.
      }
    }
    return std::move(tokens_);
  }

 private:
  size_t EndOf(std::string_view part) const { return part.data() + part.size() - line_.data(); }

  std::string_view WordAt(size_t at) const {
    const std::string_view rest =
        line_.substr(std::min(line_.find_first_not_of(kWordEnds, at), line_.size()));
    const std::string_view word = rest.substr(0, rest.find_first_of(kWordEnds));
    const size_t dots = word.find(kEllipsis);
    return word.substr(0, dots == 0 ? kEllipsis.size() : dots);
  }

  bool InRun(std::string_view word) const {
    if (tokens_.empty() || tokens_.back().key != Key::kNumbers) return false;
    const std::string_view gap(tokens_.back().text.end(), word.begin());
    if (gap.size() == 1 && IsOneOf(gap[0], " ,")) return true;
    if (gap.find_first_not_of(kValueSeparators) != std::string_view::npos) return false;
    // In "[16] 1 2 3" the brackets hold an offset, and in "5 (0.25)" a remark.
    const size_t close = gap.find_last_of("])");
    if (close != std::string_view::npos)
      return word == kEllipsis || gap.find_first_of("[{,", close) != std::string_view::npos;
    const bool bar = Contains(gap, "|") && tokens_.back().count == 1 &&
                     !Contains(line_.substr(EndOf(word)), "|");
    return !bar && (!Contains(gap, "(") || Contains(gap, ","));
  }

  // "ff" is a number among others of its kind, but "FC", "ADD" and "a" may be words.
  bool IsNumber(std::string_view word) const {
    const NumberSyntax syntax = SyntaxOf(word);
    if (syntax != NumberSyntax::kBareHex) return syntax != NumberSyntax::kNone;
    if (IsDigit(word[0]) || word.size() >= 8 ||
        (word.size() > 2 && std::ranges::any_of(word, IsDigit) && !(is_name_ && is_name_(word)) &&
         word.size() != 3))
      return true;
    const auto is_peer = [&](std::string_view other) {
      return ConsistsOf(other, kHexDigits) && (other.size() == word.size() || other.size() == 8 ||
                                               std::max(other.size(), word.size()) <= 2);
    };
    const std::string_view next = WordAt(EndOf(word));
    const bool in_run = InRun(word);
    const std::string_view before =
        in_run ? tokens_.back().text.substr(tokens_.back().text.find_last_of(kWordEnds) + 1) : "";
    const auto is_mixed = [](std::string_view other) {
      return SyntaxOf(other) == NumberSyntax::kBareHex && std::ranges::any_of(other, IsDigit);
    };
    if (is_mixed(before) ||
        (is_mixed(next) && SyntaxOf(WordAt(EndOf(next))) != NumberSyntax::kNone &&
         !(is_name_ && is_name_(word))))
      return true;
    if (in_run && tokens_.back().count > 2)
      return is_peer(before) || word.size() % 2 == 0 || is_mixed(word);
    const std::string_view lead = Trimmed(line_.substr(0, EndOf(word) - word.size()), " \t[{,");
    const bool opens = lead.empty() || IsOneOf(lead.back(), ":=");
    if (next.empty())
      return word.size() % 2 == 0 && (opens || (is_peer(before) && before.size() > 1));
    const std::string_view third = WordAt(EndOf(next));
    return is_peer(next) && (word.size() == next.size() || third.empty() || is_peer(third)) &&
           (opens || is_peer(before) || !is_name_ || !is_name_(word));
  }

  void AddNumber(std::string_view word) {
    if (!InRun(word)) tokens_.push_back({Key::kNumbers, word});
    tokens_.back().text = {tokens_.back().text.begin(), word.end()};
    tokens_.back().count += word == kEllipsis ? 0 : 1;
  }

  bool AddName(std::string_view word) {
    if (!is_name_ || !HasLetter(word)) return false;
    // MEAN, SUM and EXP are operators too.
    const Key key = KeyOf(Lowercase(word));
    const bool is_keyword = key != Key::kUnknown && key != Key::kSummary && word != "EXP";
    if (is_keyword || !is_name_(word)) return false;
    tokens_.push_back({Key::kName, word});
    return true;
  }

  std::string_view line_;
  const NameTest& is_name_;
  std::vector<Token> tokens_;
};

}  // namespace

Key KeyOf(std::string_view word) {
  static const auto kKeys = [] {
    std::map<std::string_view, Key> keys;
    for (const auto& [key, list] : kKeywords) {
      for (const std::string_view each : SplitAt(list, " ")) keys[each] = key;
    }
    return keys;
  }();
  const auto found = kKeys.find(word);
  return found == kKeys.end() ? Key::kUnknown : found->second;
}

std::vector<Token> Tokenize(std::string_view line, const NameTest& is_name) {
  return Lexer(line, is_name).Read();
}

}  // namespace bittrue
