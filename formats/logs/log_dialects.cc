#include "formats/logs/log_dialects.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

constexpr size_t kNone = std::string::npos;
constexpr size_t kLongestColumnName = 200;  // It is repeated in every row.

bool Has(std::string_view text, std::string_view part) { return text.find(part) != kNone; }

bool IsBase64(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) {
    return IsLetter(c) || IsDigit(c) || IsOneOf(c, "+/=");
  });
}

// Each line is a row of its own if it holds whole bytes, so that a lost one leaves a gap.
void AddBase64(std::vector<LogLine> parts, std::vector<LogLine>& out) {
  std::string carried;
  for (LogLine& part : parts) {
    carried += part.text;
    const size_t whole = &part == &parts.back() ? carried.size() : carried.size() / 4 * 4;
    part.text = Base64ToHex(carried.substr(0, whole));
    carried.erase(0, whole);
    out.push_back(std::move(part));
  }
}

// The list is not valid JSON: its strings hold raw newlines, and may break off.
class RunnerList {
 public:
  explicit RunnerList(std::vector<LogLine>& out) : out_(out) {}

  void Read(const LogLine& line) {
    std::string_view text = line.text;
    if (in_data_ && !Has(text, "\"dims\"")) text = TakeData(line, text);
    while (Has(text, "\"")) {
      text.remove_prefix(text.find('"') + 1);
      const std::string_view key = text.substr(0, text.find('"'));
      text = Trimmed(text.substr(std::min(key.size() + 1, text.size())), " \t:");
      if (key == "data") {
        text = TakeData(line, text.substr(text.starts_with('"') ? 1 : 0));
        continue;
      }
      const size_t end = text.starts_with('[') ? text.find(']') : text.find_first_of(",}");
      const std::string_view value = Trimmed(text.substr(0, end), "[\" ");
      text.remove_prefix(std::min(end, text.size()));
      if (key == "dims") {
        Flush();
        // The first entry is the rank.
        const size_t comma = std::min(value.find(','), value.size());
        out_.push_back(
            {line.number, fmt::format("{} shape=[1{}]", kListedTensor, value.substr(comma))});
      }
      if (key == "crc32") out_.push_back({line.number, fmt::format("crc32=0x{}", DigitsOf(value))});
    }
  }

  void Flush() {
    in_data_ = false;
    if (std::any_of(data_.begin(), data_.end(),
                    [](const LogLine& part) { return Has(part.text, ","); }) ||
        (data_.size() == 1 && data_[0].text.starts_with("0x") && data_[0].text.size() == 4)) {
      out_.insert(out_.end(), data_.begin(), data_.end());
    } else {
      std::erase_if(data_, [](const LogLine& part) { return !IsBase64(part.text); });
      AddBase64(data_, out_);
    }
    data_.clear();
  }

 private:
  std::string_view TakeData(const LogLine& line, std::string_view text) {
    const size_t quote = text.find('"');
    data_.push_back({line.number, std::string(Trimmed(text.substr(0, quote)))});
    in_data_ = quote == kNone;
    return in_data_ ? "" : text.substr(quote + 1);
  }

  std::vector<LogLine>& out_;
  std::vector<LogLine> data_;
  bool in_data_ = false;
};

std::vector<LogLine> RewriteEncodedData(std::vector<LogLine> lines) {
  std::vector<LogLine> out;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].text.ends_with("output_begin")) {
      RunnerList list(out);
      while (++i < lines.size() && !lines[i].text.ends_with("output_end")) list.Read(lines[i]);
      list.Flush();
      continue;
    }
    const bool announces = Has(Lowercase(lines[i].text), "base64");
    out.push_back(std::move(lines[i]));
    if (!announces) continue;
    std::vector<LogLine> parts;
    LogLine& heading = out.back();
    const size_t last = heading.text.find_last_of(" :") + 1;
    if (last > Lowercase(heading.text).find("base64") && IsBase64(heading.text.substr(last))) {
      parts.push_back({heading.number, heading.text.substr(last), heading.tag});
      heading.text.resize(last);
    }
    while (i + 1 < lines.size() && IsBase64(lines[i + 1].text) && lines[i + 1].text.size() % 4 == 0)
      parts.push_back(std::move(lines[++i]));
    AddBase64(std::move(parts), out);
  }
  return out;
}

// Empty cells keep their place, and quotes protect a separator.
std::vector<std::string> Cells(std::string_view text, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = std::string(Trimmed(cell));
  return cells;
}

// "0,5;1,25", as a spreadsheet saves it in much of Europe.
void RewriteDecimalCommas(std::string& text) {
  const char separator = Has(text, ";") ? ';' : '\t';
  if (!Has(text, ",")) return;
  const std::vector<std::string> cells = Cells(text, separator);
  const auto is_fraction = [](const std::string& cell) {
    return std::count(cell.begin(), cell.end(), ',') == 1 && IsDigit(cell.back()) &&
           ConsistsOf(cell, "0123456789,-+eE");
  };
  if (cells.size() > 1 && std::all_of(cells.begin(), cells.end(), [&](const std::string& cell) {
        return !Has(cell, ",") || is_fraction(cell);
      }))
    std::replace(text.begin(), text.end(), ',', '.');
}

// A table's header says which columns identify a row, and which hold its values.
class Table {
 public:
  // False unless the line is such a header. It becomes the heading that it gives, if any.
  bool ReadHeader(std::string& text) {
    const size_t at = text.find_first_of(",;\t|");
    if (at == kNone) return false;
    std::vector<std::string> names = Cells(Lowercase(text), text[at]);
    const std::string heading = TakeOutputColumn(names);
    const std::vector<size_t> order = KeysFirst(names);
    names = Reordered(names, order);
    const auto is_number = [](const std::string& name) { return ConsistsOf(name, kDecimalDigits); };
    size_t first = 0;
    while (first < names.size() && !IsValueColumn(names[first]) && names[first] != "0") ++first;
    const bool counts = first + 1 < names.size() && names[first] == "0" && names[first + 1] == "1";
    const bool has_values =
        first < names.size() &&
        (names[first] != "0" || counts || (first == 1 && names.size() == 2 && names[0].empty()));
    const auto end = names.begin() + static_cast<ptrdiff_t>(first);
    if (first == 0 ||
        !(has_values ||
          std::any_of(names.begin(), names.end(),
                      [](const std::string& name) { return name == "crc" || name == "crc32"; })) ||
        std::any_of(names.begin(), end,
                    [&](const std::string& name) {
                      return is_number(name) || name.size() > kLongestColumnName ||
                             name.find_first_of("=:") != kNone ||
                             (!name.empty() && IsDigit(name.back()) && !Has(name, "crc"));
                    }) ||
        (counts && !std::is_sorted(end, names.end(),
                                   [](const std::string& a, const std::string& b) {
                                     return std::pair(a.size(), a) <= std::pair(b.size(), b) &&
                                            a != b;
                                   })) ||
        (counts && !names[0].empty() && names.back() != std::to_string(names.size() - first - 1)))
      return false;
    separator_ = text[at];
    only_column_ = !counts && has_values && !IsValueColumn(names.back());
    names.resize(first);
    names_ = std::move(names);
    order_ = order;
    text = heading;
    return true;
  }

  void Rewrite(std::string& text) const {
    if (names_.empty()) return;
    const std::vector<std::string> cells = Reordered(Cells(text, separator_), order_);
    if (cells.size() < std::max<size_t>(2, names_.size())) return;
    std::string position;
    text.clear();
    for (size_t i = 0; i < names_.size(); ++i) {
      const bool single = cells.size() == names_.size() + 1 || only_column_ || names_.size() == 1;
      if (IsPosition(names_[i]) && (single || names_[i] == "offset") &&
          cells.size() > names_.size()) {
        if (ConsistsOf(cells[i], kDecimalDigits)) position = "[" + cells[i] + "]";
      } else if (ConsistsOf(cells[i], kHexDigits) || !HasLetter(cells[i]) ||
                 SpellingOf(cells[i]) != Spelling::kNone || Has(names_[i], "shape")) {
        text += fmt::format("{}={} ", IsPosition(names_[i]) ? "layer" : names_[i], cells[i]);
      } else {
        text += cells[i] + " ";
      }
    }
    if (cells.size() > names_.size()) text += (text.empty() ? "" : "data") + position + ":";
    for (size_t i = names_.size();
         i < (only_column_ ? std::min(names_.size() + 1, cells.size()) : cells.size()); ++i)
      text += " " + (IsValue(cells[i]) ? cells[i] : "nan");
  }

 private:
  // A cell such as "n/a" or "(1.5)" must not pass for a lost row, nor for a positive number.
  static bool IsValue(std::string_view cell) {
    const std::vector<std::string_view> parts = SplitAt(cell, kValueSeparators);
    return !(parts.size() == 1 && cell.starts_with('(')) &&
           std::all_of(parts.begin(), parts.end(),
                       [](std::string_view part) { return SpellingOf(part) != Spelling::kNone; });
  }

  static bool IsValueColumn(std::string_view name) {
    static const std::set<std::string_view> kNames = {"actual", "data",  "v",
                                                      "val",    "value", "values"};
    return kNames.contains(name.substr(0, name.find_first_of("0123456789_[ .")));
  }

  static bool IsPosition(std::string_view name) {
    static const std::set<std::string_view> kNames = {
        "", "element", "i", "idx", "index", "offset", "pos", "position", "row"};
    return kNames.contains(name);
  }

  // In "index,output", the values are headed by what they are. Returns that heading.
  static std::string TakeOutputColumn(std::vector<std::string>& names) {
    static const std::set<std::string_view> kNames = {"logit",   "logits", "out",   "output",
                                                      "outputs", "result", "score", "scores"};
    const auto named = std::find_if(names.begin(), names.end(),
                                    [](const std::string& name) { return kNames.contains(name); });
    const auto counts = [](const std::string& name) { return !name.empty() && IsPosition(name); };
    const auto is_checksum = [](const std::string& name) { return Has(name, "crc"); };
    if (named == names.end() || std::any_of(names.begin(), names.end(), IsValueColumn) ||
        std::any_of(names.begin(), names.end(), is_checksum) ||
        std::none_of(names.begin(), names.end(), counts))
      return "";
    *named = "value";
    return std::any_of(names.begin(), names.end(), NamesTensor) ? "" : "output:";
  }

  static bool NamesTensor(std::string_view name) {
    return name == "layer" || name == "node" || name == "op" || name == "tensor";
  }

  // The order of columns in which those that identify a row come before the values. Empty if they
  // do already.
  static std::vector<size_t> KeysFirst(const std::vector<std::string>& names) {
    std::vector<size_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    const auto values = std::find_if(names.begin(), names.end(), IsValueColumn) - names.begin();
    const auto keys_end = std::stable_partition(order.begin() + values, order.end(), [&](size_t k) {
      return !names[k].empty() && (IsPosition(names[k]) || NamesTensor(names[k]));
    });
    return keys_end == order.begin() + values ? std::vector<size_t>() : order;
  }

  static std::vector<std::string> Reordered(std::vector<std::string> cells,
                                            const std::vector<size_t>& order) {
    if (order.empty() || cells.size() < order.size()) return cells;
    std::vector<std::string> sorted = cells;
    for (size_t k = 0; k < order.size(); ++k) sorted[k] = cells[order[k]];
    return sorted;
  }

  char separator_ = ',';
  std::vector<size_t> order_;
  std::vector<std::string> names_;  // Of the columns before the values.
  bool only_column_ = false;        // Other columns follow the one with the values.
};

// A spreadsheet's "(24)" and "24-" would pass for 24, or for a lost value.
void RequirePlainNegatives(const std::vector<LogLine>& lines) {
  int64_t cells = 0, odd = 0;
  std::string first;
  for (const LogLine& line : lines) {
    for (std::string_view cell : SplitAt(line.text, ",;\t")) {
      ++cells;
      cell = Trimmed(cell, " \"");
      const bool bracketed = cell.starts_with('(') && cell.ends_with(')');
      if (!bracketed && !cell.ends_with('-')) continue;
      const std::string_view digits =
          cell.substr(bracketed ? 1 : 0, cell.size() - (bracketed ? 2 : 1));
      if (!ConsistsOf(digits, "0123456789.")) continue;
      if (odd++ == 0)
        first = fmt::format("line {}: expected a number with its minus in front, found '{}'",
                            line.number, Snippet(cell));
    }
  }
  // A few may be sizes, or the ends of wrapped lines.
  Require(odd < 2 || odd * 8 < cells, "{}; save the table with a plain number format", first);
}

void RemoveDecoration(std::string& text) {
  for (const std::string_view call :
       {"np.array(", "array(", "tf.Tensor(", "tensor(", "np.int8(", "np.uint8(", "np.int16(",
        "np.int32(", "np.float32(", "(int8_t)"}) {
    for (size_t at = text.find(call); at != kNone; at = text.find(call, at + 1)) {
      const size_t end = at + call.size();
      const bool is_index = call == "tensor(" && end < text.size() && text[end] != '[';
      if (!is_index) text.replace(at, call.size(), call.size(), ' ');
    }
  }
  for (const std::string_view trailer : {"], shape=", "], dtype=", "], device="}) {
    const size_t at = text.find(trailer);
    if (at != kNone && text.ends_with(')') && !Has(text.substr(at), ":")) text.resize(at + 1);
  }
  if (text.starts_with("dtype=") && text.ends_with(')')) text.clear();
  // "... 100 more" and "... (truncated)".
  if (const size_t at = text.rfind(kEllipsis); at != kNone && !Has(text, "|")) {
    const std::vector<std::string_view> after =
        SplitAt(std::string_view(text).substr(at + 3), kValueSeparators);
    if (!after.empty() && after.size() < 6 && HasLetter(after.back()) &&
        SpellingOf(after.back()) == Spelling::kNone)
      text.resize(at + 3);
  }
  for (const std::string_view comment : {"//", "/*", " #"}) {
    const size_t at = text.rfind(comment);
    if (at == kNone || at == 0) continue;
    const std::string_view code = Trimmed(std::string_view(text).substr(0, at));
    const std::vector<std::string_view> tokens = SplitAt(code, kValueSeparators);
    if (code.ends_with('{') || code.ends_with("};") ||
        (tokens.size() > 1 && std::all_of(tokens.end() - 2, tokens.end(),
                                          [](std::string_view token) {
                                            return SpellingOf(token) != Spelling::kNone;
                                          })) ||
        (tokens.size() == 1 && code.ends_with(',')))
      text.resize(code.size());
  }
  if (text.ends_with('\\')) text.pop_back();
}

class Repeats {
 public:
  // gdb's "-128 <repeats 15 times>".
  void ExpandValues(std::string& text) {
    constexpr std::string_view kOpening = " <repeats ";
    std::string expanded;
    size_t done = 0;
    for (size_t at = text.find(kOpening); at != kNone && at > 0; at = text.find(kOpening, done)) {
      const size_t start = text.find_last_of(" ,{", at - 1) + 1, end = text.find(" times>", at);
      if (end == kNone) break;
      const int64_t count =
          ParseInteger(text.substr(at + kOpening.size(), end - at - kOpening.size())).value_or(1);
      Spend(count, at - start + 1);
      expanded += text.substr(done, at - done);
      for (int64_t i = 1; i < count; ++i) expanded += " " + text.substr(start, at - start);
      done = end + 7;
    }
    if (done > 0) text = expanded + text.substr(done);
  }

  // The "*" of hexdump and od, which stands for lines of 16 bytes like the one before.
  std::vector<LogLine> ExpandLines(std::vector<LogLine> lines) {
    const auto offset_of = [](const LogLine& line) {
      const std::string start = line.text.substr(0, 32);
      return start.substr(0, start.find_first_of(" :"));
    };
    // od counts in seven octal digits, whose last but one is then always even.
    const bool octal = std::none_of(lines.begin(), lines.end(), [&](const LogLine& line) {
      const std::string offset = offset_of(line);
      return offset.size() >= 6 && ConsistsOf(offset, kHexDigits) &&
             offset.size() < line.text.size() &&
             (offset.size() != 7 || !ConsistsOf(offset, "01234567") || IsOneOf(offset[5], "1357"));
    });
    std::vector<LogLine> out;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].text != "*" || out.empty() || i + 1 == lines.size()) {
        out.push_back(std::move(lines[i]));
        continue;
      }
      const std::string first = offset_of(out.back());
      const std::optional<int64_t> from = ReadInteger(first, octal ? 8 : 16);
      const std::optional<int64_t> to = ReadInteger(offset_of(lines[i + 1]), octal ? 8 : 16);
      if (first.size() < 6 || first.size() > 12 || !from || !to || *from < 0 || *to < *from)
        continue;
      Spend(std::max<int64_t>((*to - *from) / 16, 1), out.back().text.size());
      LogLine copy = out.back();
      const std::string values = copy.text.substr(first.size());
      for (int64_t at = *from + 16; at < *to; at += 16) {
        copy.text = octal ? fmt::format("{:07o}{}", at, values)
                          : fmt::format("{:0{}x}{}", at, first.size(), values);
        out.push_back(copy);
      }
    }
    return out;
  }

 private:
  void Spend(int64_t count, size_t bytes) {
    spent_ += static_cast<double>(std::max<int64_t>(count, 0)) * static_cast<double>(bytes);
    limits::kRepeatedBytes.Check(spent_, "the text that its repeats stand for");
  }

  double spent_ = 0;
};

}  // namespace

std::vector<LogLine> RewriteDialects(std::vector<LogLine> lines) {
  RequirePlainNegatives(lines);
  Repeats repeats;
  Table table;
  lines = repeats.ExpandLines(RewriteEncodedData(std::move(lines)));
  for (LogLine& line : lines) {
    RewriteDecimalCommas(line.text);
    if (table.ReadHeader(line.text)) continue;
    table.Rewrite(line.text);
    repeats.ExpandValues(line.text);
    RemoveDecoration(line.text);
  }
  return lines;
}

}  // namespace bittrue
