// Tables with a header. Each row is put in the words of the general rule, so that
// "9;3;-24;17" under "layer;index;value;other" reads as "layer=9 data[3] = -24 second=17".
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"
#include "formats/logs/producers.h"

namespace bittrue {
namespace {

std::vector<std::string> Cells(std::string_view text, char separator) {
  std::vector<std::string> cells =
      SplitCsv(separator == '|' ? Trimmed(text, "|") : text, separator);
  for (std::string& cell : cells) {
    std::erase(cell, '"');
    // "0,5", as a spreadsheet saves it in much of Europe.
    if (std::ranges::count(cell, ',') == 1 && IsDigit(cell.back()) &&
        ConsistsOf(cell, "0123456789,-+eE"))
      std::ranges::replace(cell, ',', '.');
  }
  return cells;
}

enum class Column { kKey, kIndex, kAddress, kValue, kUnknown, kIgnored };

struct Field {
  Column column = Column::kUnknown;
  std::string word;   // That the general rule knows it by.
  int64_t place = 0;  // Among numbered columns.
};

Field FieldNamed(const std::string& name) {
  static const std::set<std::string_view> kIndices = {
      "",         "element", "i",     "idx", "index",      "offset", "pos",
      "position", "row",     "class", "#",   "unnamed: 0", "id"};
  static const std::set<std::string_view> kAxes = {"h",   "w",      "c",       "y", "x",
                                                   "col", "column", "channel", "ch"};
  if (kIndices.contains(name)) return {Column::kIndex};
  if (name == "address" || name == "addr") return {Column::kAddress};
  if (kAxes.contains(name)) return {Column::kIndex, "axis"};
  Field field;
  for (const Token& token : Tokenize(name, nullptr)) {
    const std::string word(token.text);
    switch (token.key) {
      case Key::kExpected:
      case Key::kSummary:
      case Key::kMeasure:
        return {Column::kIgnored};
      case Key::kLayer:
      case Key::kTensor:
      case Key::kFrame:
      case Key::kSize:
      case Key::kShape:
      case Key::kChecksum:
        field = {Column::kKey, word};
        break;
      case Key::kCrc:
        return {Column::kKey, Contains(name, "crc16") ? "checksum" : "crc32"};
      case Key::kUnit:
        field = word == "values" ? Field{Column::kValue} : Field{Column::kKey, "size"};
        break;
      case Key::kOutput:
      case Key::kResult:
        field = {Column::kValue, "output"};
        break;
      case Key::kFiller:
        if (word == "index" || word == "idx")
          return field.column == Column::kKey ? field : Field{Column::kIndex};
        break;
      case Key::kData:
      case Key::kActual:
        field.column = Column::kValue;
        break;
      default:
        break;
    }
  }
  return field;
}

bool IsNumberCell(std::string_view cell) { return SyntaxOf(cell) != NumberSyntax::kNone; }

class TableReader : public Producer {
  bool Read(const LogLine& line, LogSink& sink) override {
    CountOddNegatives(line);
    if (!fields_.empty() &&
        (ConsistsOf(line.text, std::string("-|:+ ") + separator_) || ReadRow(line, sink)))
      return true;
    if (ReadHeader(line)) {
      sink.blocks().AddText(line);
      return true;
    }
    // Decimal commas need no header.
    const char separator = Contains(line.text, ";") ? ';' : '\t';
    if (!Contains(line.text, ",") || !IsOneOf(separator, line.text)) return false;
    const std::vector<std::string> cells = Cells(line.text, separator);
    if (std::ranges::any_of(cells, [](const std::string& cell) { return Contains(cell, ","); }))
      return false;
    sink.ReadAs(line, Join(cells, "; "));
    return true;
  }

  // A spreadsheet's "(24)" and "24-" would pass for 24, or for a lost value.
  void CountOddNegatives(const LogLine& line) {
    if (line.text.find_first_of("(-") == std::string_view::npos ||
        !ConsistsOf(line.text, "0123456789.,;\t \"()-"))
      return;
    for (std::string_view cell : SplitAt(line.text.substr(0, 1024), ",;\t")) {
      ++cells_;
      cell = Trimmed(cell, " \"");
      const bool odd = (cell.starts_with('(') && cell.ends_with(')')) || cell.ends_with('-');
      if (odd && ConsistsOf(Trimmed(cell, "()-"), "0123456789.") && cell[0] != '-' &&
          odd_cells_++ == 0)
        first_odd_ = fmt::format("line {}: expected a number with its minus in front, found '{}'",
                                 line.number, Snippet(cell));
    }
  }

  void Finish(LogSink& /*sink*/) override {
    // A few may be sizes, or the ends of wrapped lines.
    Require(odd_cells_ < 2 || odd_cells_ * 8 < cells_,
            "{}; save the table with a plain number format", first_odd_);
  }

  bool ReadHeader(const LogLine& line) {
    const bool numbers_columns =
        line.text.size() > 1 && IsOneOf(line.text[0], ",;") && line.text[1] == '0';
    if (!numbers_columns && (!HasLetter(line.text) || line.text.size() > 1 << 20)) return false;
    if (line.text.find_first_of("={") != std::string_view::npos) return false;
    const size_t at = line.text.find_first_of(",;\t|");
    const char separator = at == std::string_view::npos ? ' ' : line.text[at];
    const std::vector<std::string> names = Cells(Lowercase(line.text), separator);
    const std::vector<std::string> next = Cells(line.next, separator);
    const auto is_name = [](const std::string& name) {
      return name == "unnamed: 0" || name.size() == 1
                 ? !IsDigit(name[0])
                 : !Contains(name, ":") &&
                       std::ranges::none_of(SplitAt(name, " "), [](std::string_view word) {
                         return std::ranges::any_of(word, IsDigit) && IsNumberCell(word) &&
                                !IsLetter(word[0]);
                       });
    };
    if (names.size() < 2 || (!numbers_columns && !std::ranges::all_of(names, is_name)))
      return false;
    // Another message may come between a header and its first row.
    const bool ruled = next.size() < names.size() || std::ranges::none_of(next, IsNumberCell);
    std::vector<Field> fields(names.size());
    std::ranges::transform(names, fields.begin(), FieldNamed);
    const auto count = [&](Column column) {
      return std::ranges::count(fields, column, &Field::column);
    };
    const auto axes = std::ranges::count(fields, "axis", &Field::word);
    const bool lone_axis = axes == 1 && count(Column::kValue) == 0;  // R's "x".
    const bool has_values = std::ranges::any_of(
        fields, [](const Field& f) { return f.column == Column::kValue && f.word.empty(); });
    for (size_t k = 0; k < fields.size(); ++k) {
      Field& field = fields[k];
      if (lone_axis && field.word == "axis") field = {};
      if (has_values && (names[k] == "output" || names[k] == "out") && count(Column::kIndex) > 0 &&
          !ruled && next[k].size() == 1 && k + 1 < fields.size() &&
          fields[k + 1].column == Column::kIndex)
        field = {Column::kKey, "output"};
    }
    const auto stem = [&](size_t k) { return std::string(Trimmed(names[k], "0123456789[]_ ")); };
    const size_t last = names.size() - 1;
    const bool numbered = stem(last) == stem(last - 1) && stem(last) != names[last];
    const auto known = std::ssize(names) - count(Column::kUnknown) - std::ranges::count(names, "");
    if (!numbered && (ruled ? known < 2 || separator == ' ' : known == 0 && line.number > 3))
      return false;
    // A sentence is no header, unless each word is a known one.
    if (separator == ' ' &&
        (count(Column::kUnknown) > 0 || count(Column::kIndex) + count(Column::kKey) == 0 ||
         next.size() != names.size() || count(Column::kValue) + count(Column::kIgnored) == 0))
      return false;
    if (!ruled && next.size() > names.size() && fields.back().column != Column::kValue)
      return false;
    // Many columns of one kind, such as ch0 to ch23, are a row of the tensor.
    is_wide_ = (!ruled && next.size() > names.size()) || numbered ||
               (count(Column::kValue) == 0 && count(Column::kUnknown) > 2) ||
               (names[last] == "values" && count(Column::kIndex) == 0);
    for (size_t k = 0; k < fields.size() && is_wide_; ++k) {
      if (!names[k].empty() && stem(k) == stem(last) && stem(k) != names[k])
        fields[k] = {Column::kValue, fields[k].column == Column::kValue ? fields[k].word : "",
                     ReadIndex(Trimmed(std::string_view(names[k]).substr(names[k].find(stem(k)) +
                                                                         stem(k).size()),
                                       "[]_ "))
                         .value_or(0)};
    }
    names_values_ =
        count(Column::kValue) > 0 || count(Column::kKey) == 0 || count(Column::kIndex) > 0;
    order_.resize(fields.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t k) { return fields[k].place; });
    address_ = first_address_ = -1;
    fields_ = std::move(fields);
    separator_ = separator;
    return true;
  }

  bool ReadRow(const LogLine& line, LogSink& sink) {
    const std::vector<std::string> cells = Cells(line.text, separator_);
    const bool fits = cells.size() == fields_.size() || (is_wide_ && cells.size() > 1) ||
                      (line.next.empty() && cells.size() < fields_.size());
    if (!fits || std::ranges::none_of(cells, IsNumberCell)) return false;
    std::string key, index, role;
    std::vector<std::string> values;
    bool misplaced = false;
    for (size_t n = 0; n < cells.size(); ++n) {
      const size_t k = cells.size() == order_.size() ? order_[n] : n;
      const Field& field = fields_[std::min(k, fields_.size() - 1)];
      std::string cell = cells[k];
      // pandas saves whole numbers as 3.0 once a column has held a float.
      if ((field.column == Column::kIndex || field.column == Column::kKey) && cell.ends_with(".0"))
        cell.resize(cell.size() - 2);
      const bool number = IsNumberCell(cell) &&
                          (HasLetter(cell) ? field.column != Column::kKey ||
                                                 field.word == "crc32" || field.word == "checksum"
                                           : true);
      if (field.column == Column::kIndex && ConsistsOf(cell, kDecimalDigits)) {
        index += (index.empty() ? "" : ", ") + cell;
      } else if (field.column == Column::kIndex && IsNumberCell(cell)) {
        return false;
      } else if (field.column == Column::kAddress) {
        const int64_t address = ReadInteger(cell, 16).value_or(address_ + 1);
        misplaced = address < std::exchange(address_, address) && address != first_address_;
        if (first_address_ < 0) first_address_ = address;
      } else if (field.column == Column::kKey) {
        key +=
            number || field.word == "shape" ? fmt::format("{}={} ", field.word, cell) : cell + " ";
      } else if (field.column == Column::kValue || (field.column == Column::kUnknown && number)) {
        // A cell such as "ERR" or "(1.5)" must not pass for a lost row, nor for a positive number.
        if (cell.empty() && is_wide_) continue;
        const bool readable = number || std::ranges::all_of(SplitAt(cell, " []"), IsNumberCell);
        const bool first = field.column == Column::kValue && !is_wide_ && role.empty();
        values.insert(first ? values.begin() : values.end(),
                      readable && !cell.empty() ? cell : "n/a");
        if (field.column == Column::kValue && role.empty())
          role = field.word.empty() ? "data" : field.word;
      } else if (field.column == Column::kUnknown && index.empty() && values.empty()) {
        key += cell + " ";
      }
    }
    if (values.empty() || (!names_values_ && !is_wide_)) {
      sink.ReadAs(line, Contains(key, "crc32=") || Contains(key, "checksum=") ? key : "table");
      return true;
    }
    if (misplaced) values[0] = "n/a";
    key += role.empty() ? "data" : role;
    if (is_wide_) {
      const bool numbers_layers = !index.empty() && Contains(key, " ") && !Contains(key, "=");
      sink.ReadAs(line, fmt::format("{}{}{}: {}", numbers_layers ? "layer " + index + " " : "", key,
                                    index.empty() || numbers_layers ? "" : " offset=" + index,
                                    Join(values, " ")));
      return true;
    }
    key += fmt::format("{} = {}", index.empty() ? "" : "[" + index + "]", values[0]);
    for (size_t k = 1; k < std::min<size_t>(values.size(), 16); ++k)
      key += fmt::format("; column{}={}", std::string(k, 'z'), values[k]);
    sink.ReadAs(line, key);
    return true;
  }

  char separator_ = ',';
  std::vector<Field> fields_;
  std::vector<size_t> order_;  // Of the columns, by their numbers.
  int64_t address_ = -1, first_address_ = -1;
  bool is_wide_ = false;       // Each row holds several values of one tensor.
  bool names_values_ = false;  // Otherwise it only has facts about each layer.
  int64_t cells_ = 0, odd_cells_ = 0;
  std::string first_odd_;
};

}  // namespace

std::unique_ptr<Producer> MakeTableReader() { return std::make_unique<TableReader>(); }

}  // namespace bittrue
