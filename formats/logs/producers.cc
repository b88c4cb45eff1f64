#include "formats/logs/producers.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

using Role = Heading::Role;

// Whether `line` has the form of `format`, where each % stands for a word. Gives those words.
std::optional<std::vector<std::string_view>> Scan(std::string_view line, std::string_view format) {
  std::vector<std::string_view> words;
  for (size_t i = 0; i < format.size(); ++i) {
    if (format[i] == '*') return words;  // Anything may follow.
    const size_t length =
        format[i] == '%' ? std::min(line.find_first_of(" )]:"), line.size()) : size_t{1};
    if (line.empty() || length == 0 || (format[i] != '%' && format[i] != line[0]))
      return std::nullopt;
    if (format[i] == '%') words.push_back(line.substr(0, length));
    line.remove_prefix(length);
    if (format[i] == ' ') line = Trimmed(line);
  }
  return line.empty() ? std::optional(words) : std::nullopt;
}

Statement Heads(Heading heading) { return {.heading = std::move(heading), .heads = true}; }

Statement Element(int64_t slot, std::string_view index, std::string_view value) {
  Statement said = Heads({.role = Role::kOutput, .slot = slot, .indices = true});
  said.label = index.substr(0, 24);
  said.values = value;
  said.count = 1;
  return said;
}

// The headers in tools/capture/. Their rows are a memory dump.
class CaptureHeader : public Producer {
  // From the words before the size.
  static std::optional<Heading> SubjectOf(std::string_view text) {
    // Any prefix will do, since the general rule would take these numbers for other ones.
    const std::string_view own = text.substr(std::min(text.find("file tensor "), text.size()));
    Heading heading;
    if (const auto written = Scan(own, "file tensor % from operator %")) {
      heading.tensor = ReadIndex((*written)[0]);
      heading.file_operator = ReadIndex((*written)[1]);
      if (!heading.tensor || !heading.file_operator) return std::nullopt;
    } else if (const auto input = Scan(own, "file tensor %")) {
      heading.tensor = ReadIndex((*input)[0]);
      heading.file_operator = -1;
    } else if (const auto layer = Scan(text, "layer % output %")) {
      heading.layer = ReadIndex((*layer)[0]);
      heading.slot = ReadIndex((*layer)[1]);
      if (!heading.layer) return std::nullopt;
    } else if (const auto tensor = Scan(text, "tensor %")) {
      heading.tensor = ReadIndex((*tensor)[0]);
    } else if (const auto end = Scan(text, "% %");
               end && ((*end)[0] == "input" || (*end)[0] == "output")) {
      heading.slot = ReadIndex((*end)[1]);
    }
    if (heading.slot) heading.role = text.starts_with("input") ? Role::kInput : Role::kOutput;
    return heading.identifies() ? std::optional(heading) : std::nullopt;
  }

  bool Read(const LogLine& line, LogSink& sink) override {
    const size_t sized = line.text.find(" bytes=");
    if (sized == std::string_view::npos) return false;
    const auto words = Scan(line.text.substr(sized + 1), "bytes=% crc32=%*");
    if (!words || (*words)[1].size() != 10) return false;
    const std::string_view crc = (*words)[1], rest(crc.end(), line.text.end());
    const auto first = Scan(rest, " first % bytes hex");
    std::optional<Heading> heading = SubjectOf(Trimmed(line.text.substr(0, sized)));
    if (!heading || !(first || rest.empty() || rest == " hex")) return false;
    heading->size = ReadIndex((*words)[0]);
    heading->crc_is_named = true;
    heading->hex = !rest.empty();
    if (first) heading->first = ReadIndex((*first)[0]);
    heading->first_in_bytes = first.has_value();
    Statement said = Heads(std::move(*heading));
    said.crc = crc;
    sink.blocks().Add(line, std::move(said));
    return true;
  }
};

bool IsBase64(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return IsLetter(c) || IsDigit(c) || IsOneOf(c, "+/=");
  });
}

// Lines need not end between bytes.
class Base64Rows {
 public:
  void Add(const LogLine& line, std::string_view text, LogSink& sink) {
    constexpr std::string_view kAlphabet =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string hex;
    for (const char c : text.substr(0, text.find_first_not_of(kAlphabet))) {
      bits_ = bits_ << 6 | static_cast<uint32_t>(kAlphabet.find(c));
      if ((held_ += 6) < 8) continue;
      held_ -= 8;
      hex += {kHexDigits[bits_ >> (held_ + 4) & 15], kHexDigits[bits_ >> held_ & 15], ' '};
    }
    if (hex.empty()) return;
    sink.blocks().Add(
        line, {.heading = {.hex = true}, .values = hex, .count = static_cast<int>(hex.size() / 3)});
  }

 private:
  uint32_t bits_ = 0;
  int held_ = 0;
};

// Arm's Ethos-U core software, between output_begin and output_end. The list is not valid JSON:
// its strings hold raw newlines, and may break off.
class CoreSoftware : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    std::string_view text = line.text;
    if (text.ends_with("output_begin") || text.ends_with("output_end")) {
      sink.blocks().Close();
      in_list_ = text.ends_with("begin");
      in_data_ = false;
      return true;
    }
    in_list_ |= text.starts_with("\"dims\"") && line.next.starts_with("\"data_address\"");
    if (!in_list_ || !(in_data_ || Contains(text, "\""))) return false;
    if (in_data_ && !Contains(text, "\"dims\"")) {
      if (!IsData(text.substr(0, text.find('"')))) return false;
      text = TakeData(line, text, sink);
    }
    while (Contains(text, "\"")) {
      text.remove_prefix(text.find('"') + 1);
      const std::string_view key = text.substr(0, text.find('"'));
      text = Trimmed(text.substr(std::min(key.size() + 1, text.size())), " \t:");
      if (key == "data") {
        base64_ = {};
        is_hex_ = text.starts_with("\"0x") && (text.size() < 6 || IsOneOf(text[5], ",\""));
        text = TakeData(line, text.substr(text.starts_with('"') ? 1 : 0), sink);
        continue;
      }
      const size_t end = text.starts_with('[') ? text.find(']') : text.find_first_of(",}");
      const std::string_view value = Trimmed(text.substr(0, end), "[\" ");
      text.remove_prefix(std::min(end, text.size()));
      if (key == "dims") Open(line, value, sink);
      if (key == "crc32" && value.size() <= 10)
        sink.blocks().Add(
            line, {.heading = {.crc_is_named = true}, .crc = fmt::format("0x{}", DigitsOf(value))});
    }
    return true;
  }

  void Finish(LogSink& sink) override {
    if (in_list_) sink.blocks().Close(true);
  }

  bool IsData(std::string_view text) const {
    return text.empty() ||
           (is_hex_ ? ConsistsOf(text, "0123456789abcdefABCDEFx, ") : IsBase64(text));
  }

  void Open(const LogLine& line, std::string_view dims, LogSink& sink) {
    in_data_ = false;
    Statement said = Heads({.role = Role::kOutput, .limited = true, .hex = true});
    for (const std::string_view size : SplitAt(dims.substr(0, 128), ", "))
      said.heading.shape.push_back(ReadIndex(size).value_or(0));
    // The first entry is the rank.
    if (!said.heading.shape.empty()) said.heading.shape[0] = 1;
    sink.blocks().Add(line, std::move(said));
  }

  std::string_view TakeData(const LogLine& line, std::string_view text, LogSink& sink) {
    const size_t quote = text.find('"');
    if (is_hex_) {
      sink.ReadAs(line, text.substr(0, quote));
    } else {
      base64_.Add(line, text.substr(0, quote), sink);
    }
    in_data_ = quote == std::string_view::npos;
    return in_data_ ? "" : text.substr(quote + 1);
  }

  Base64Rows base64_;
  bool in_list_ = false, in_data_ = false, is_hex_ = false;
};

// Arm's ML evaluation kit: the banner of each model that it loads, inference_runner's dumps, which
// join all inputs or outputs, and the top classes of its classifiers.
class EvaluationKit : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    if (IsBanner(line.text)) {
      sink.blocks().AddText(line);
      return true;
    }
    for (const auto& [title, role] : {std::pair{"Initial input tensors values", Role::kInput},
                                      {"Initial output tensors values", Role::kOutput},
                                      {"input tensors populated", Role::kInput},
                                      {"output tensors post inference", Role::kOutput}}) {
      if (line.text != title) continue;
      const bool stale = title[0] == 'I';
      sink.blocks().Add(
          line, Heads({.role = role,
                       .caveat = stale ? Heading::Caveat::kStale : Heading::Caveat::kNone}));
      return true;
    }
    const auto words = Scan(line.text, "%) % (%) ->*");
    const std::optional<int64_t> rank = words ? ReadIndex((*words)[0]) : std::nullopt;
    if (!rank || !ReadIndex((*words)[1]) || SyntaxOf((*words)[2]) != NumberSyntax::kReal)
      return false;
    if (*rank <= std::exchange(rank_, *rank)) sink.blocks().Close();
    Statement said = Element(0, (*words)[1], (*words)[2]);
    said.heading.limited = said.heading.real = true;
    sink.blocks().Add(line, std::move(said));
    return true;
  }

  bool IsBanner(std::string_view text) {
    if (in_dimensions_ && Scan(text, "%: %") && ConsistsOf(text, "0123456789: ")) return true;
    if (operators_ > 0 && Scan(text, "Operator %: %*")) return --operators_ >= 0;
    if (!IsLetter(text[0])) return false;
    if (const auto count = Scan(text, "Number of operators: %"))
      operators_ = ReadIndex((*count)[0]).value_or(0);
    const bool known = std::ranges::any_of(
        std::initializer_list<std::string_view>{
            "Model INPUT tensors:", "Model OUTPUT tensors:", "tensor type is %",
            "tensor occupies % bytes with*", "Quant dimension: %", "Scale[%] = %",
            "ZeroPoint[%] = %"},
        [&](std::string_view format) { return Scan(text, format).has_value(); });
    if (known) in_dimensions_ = text.ends_with("dimensions");
    in_dimensions_ &= operators_ == 0;
    return known;
  }

  bool in_dimensions_ = false;
  int64_t operators_ = 0, rank_ = 0;
};

// ExecuTorch's runners. A bool is followed by its byte.
class ExecuTorchRunner : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    auto words = Scan(line.text, "Output[%][%]: (%) %");
    if (!words) words = Scan(line.text, "Output[%][%]: (%) % (%)");
    const std::optional<int64_t> slot = words ? ReadIndex((*words)[0]) : std::nullopt;
    if (!slot || SyntaxOf((*words)[3]) == NumberSyntax::kNone) return false;
    sink.blocks().Add(line, Element(*slot, (*words)[1], (*words)[3]));
    return true;
  }
};

// TFLite Micro's generic benchmark: a checksum for each tensor, among tables of its memory.
class MicroBenchmark : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    in_table_ = line.text.starts_with("[[ Table ]]") || (in_table_ && !Contains(line.text, ":"));
    // Its profile, as comma-separated values.
    in_profile_ = line.text.starts_with(R"("Event","Tag")") ||
                  line.text.starts_with(R"("Unique Tag",)") ||
                  (in_profile_ && Contains(line.text, ",") && HasLetter(line.text) &&
                   !Contains(line.text, ":"));
    if (in_profile_ || (in_table_ && Contains(line.text, "|"))) return true;
    const auto words = Scan(line.text, "% CRC32: %");
    if (!words || ((*words)[0] != "Input" && (*words)[0] != "Output") || (*words)[1].size() > 10)
      return false;
    Statement said = Heads(
        {.role = (*words)[0] == "Input" ? Role::kInput : Role::kOutput, .crc_is_named = true});
    said.crc = (*words)[1];
    sink.blocks().Add(line, std::move(said));
    return true;
  }

  bool in_table_ = false, in_profile_ = false;
};

// Edge Impulse and TFLite Micro's examples: "predictions", and then each class's label and score.
class LabelledScores : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    if (const std::string_view score = in_list_ ? ScoreOn(line.text) : ""; !score.empty()) {
      sink.blocks().Add(line, {.values = score, .count = 1});
      return true;
    }
    if (in_list_) sink.blocks().Close();
    in_list_ = Contains(line.text, "redictions") && !ScoreOn(line.next).empty();
    // Nothing says that the classes are in their order.
    if (in_list_)
      sink.blocks().Add(line, Heads({.role = Role::kOutput,
                                     .caveat = Heading::Caveat::kRemark,
                                     .words = "labels ",
                                     .loose = true,
                                     .real = true}));
    return in_list_;
  }

  static std::string_view ScoreOn(std::string_view text) {
    const std::vector<std::string_view> words = SplitAt(text.substr(0, 128), " \t:");
    for (size_t k = 0; k < 2 && words.size() == 2; ++k) {
      if (Contains(words[k], ".") && SyntaxOf(words[k]) == NumberSyntax::kReal &&
          !Contains(words[1 - k], "[") && (IsLetter(words[1 - k][0]) || words[1 - k][0] == '_'))
        return words[k];
    }
    return "";
  }

  bool in_list_ = false;
};

// A heading with the word "base64", and the data after it or on the next lines.
class Base64Text : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    // A short word such as "done" is data only where that has just gone on.
    const bool word_alone =
        line.text.size() <= 8 && !line.text.ends_with('=') && patience_ < kPatience;
    if (patience_ > 0 && IsBase64(line.text) && !word_alone &&
        (line.text.size() % 4 == 0 || line.next.empty())) {
      rows_.Add(line, line.text, sink);
      patience_ = line.text.size() < 32 || line.text.ends_with('=') ? 0 : kPatience;
      return true;
    }
    const size_t word = Contains(line.text, "64") && HasLetter(line.text)
                            ? Lowercase(line.text).find("base64")
                            : std::string::npos;
    patience_ = word != std::string::npos ? kPatience : std::max(patience_ - 1, 0);
    if (word == std::string::npos) return false;
    rows_ = {};
    const size_t last = line.text.find_last_of(" :") + 1;
    const bool has_data = last > word && IsBase64(line.text.substr(last));
    std::string heading(line.text.substr(0, has_data ? last : line.text.size()));
    sink.ReadAs(line, heading.replace(word, 6, "hex"));
    if (has_data) rows_.Add(line, line.text.substr(last), sink);
    return true;
  }

  Base64Rows rows_;
  static constexpr int kPatience = 8;
  int patience_ = 0;  // Other messages that may still come before more data.
};

// What C, Python and gdb put between values: comments, casts, and "5 <repeats 20 times>".
class Printouts : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    if (line.text.find_first_of("/(<\\") == std::string_view::npos) return false;
    std::string text;
    for (std::string_view rest = line.text; !rest.empty();) {
      const auto repeats =
          rest.starts_with(" <repeats ") ? Scan(rest, " <repeats % times>*") : std::nullopt;
      const size_t comment_end =
          rest.starts_with("/*") ? rest.substr(0, 256).find("*/") : std::string_view::npos;
      const size_t cast_end = rest.starts_with("np.") ? rest.substr(0, 12).find('(')
                              : rest.starts_with("(int") || rest.starts_with("(uint")
                                  ? rest.substr(0, 12).find("_t)") + 2
                                  : 0;
      if (repeats) {
        const std::string value = " " + text.substr(text.find_last_of(" ,{") + 1);
        const int64_t count = ReadIndex((*repeats)[0]).value_or(1);
        sink.CountRepeated(static_cast<double>(count) * static_cast<double>(value.size()));
        for (int64_t i = 1; i < count; ++i) text += value;
        rest.remove_prefix(rest.find('>') + 1);
      } else if (comment_end != std::string_view::npos && comment_end + 2 < line.text.size()) {
        rest.remove_prefix(comment_end + 2);
      } else if (rest.starts_with("(ind)") || rest.starts_with("(snan)")) {
        rest.remove_prefix(rest.find(')') + 1);  // After Microsoft's "nan".
      } else if (cast_end > 1 && cast_end < rest.size()) {
        rest.remove_prefix(cast_end + 1);
      } else if ((rest.starts_with("//") && !Trimmed(text).empty()) || rest == "\\") {
        break;
      } else {
        text += rest[0];
        rest.remove_prefix(1);
      }
    }
    if (text.size() == line.text.size()) return false;
    sink.ReadAs(line, Trimmed(text));
    return true;
  }
};

template <class Reader>
std::unique_ptr<Producer> Make() {
  return std::make_unique<Reader>();
}

}  // namespace

std::vector<std::unique_ptr<Producer>> MakeProducers() {
  std::vector<std::unique_ptr<Producer>> producers;
  for (const auto make : {Make<CaptureHeader>, Make<CoreSoftware>, Make<EvaluationKit>,
                          Make<ExecuTorchRunner>, Make<MicroBenchmark>, Make<LabelledScores>,
                          Make<Base64Text>, MakeMemoryDumpReader, MakeTableReader, Make<Printouts>})
    producers.push_back(make());
  return producers;
}

}  // namespace bittrue
