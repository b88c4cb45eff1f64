#include "conformance/accuracy/labels.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "base/unicode.h"
#include "conformance/report/json_reading.h"
#include "formats/dumps/npy.h"

namespace bittrue::accuracy {
namespace {

constexpr size_t kTextBytes = 64 << 20;
constexpr size_t kAmbiguous = SIZE_MAX;

// A JSON list as a line for each entry, or an object as lines of key, tab and value. Null for other
// text.
std::optional<std::string> JsonAsLines(std::string_view text) {
  const size_t start = text.find_first_of("[{");
  if (start == std::string_view::npos || start != text.find_first_not_of(" \t\r\n"))
    return std::nullopt;
  nlohmann::ordered_json json;
  try {
    json = ParseShallowJson<nlohmann::ordered_json>(text);
  } catch (const nlohmann::json::exception& error) {
    Fail("expected JSON, as it starts with '{}': {}", text[start], CauseOf(error));
  }
  std::string lines;
  for (const auto& [key, value] : json.items()) {
    if (json.is_object()) lines += key + "\t";
    lines += (value.is_string() ? value.get<std::string>() : value.dump()) + "\n";
  }
  return lines;
}

using Cells = std::vector<std::string>;
struct Line {
  int number = 0;
  std::string text;
  Cells cells;
};

std::string Key(std::string_view name) {
  std::string key(Trimmed(Folded(name), " \t\r\"'"));
  std::replace(key.begin(), key.end(), '\\', '/');
  return key;
}

// Without empty rows and comments. A JSON list or object gives a line for each entry.
std::vector<Line> ReadRows(const Path& path) {
  Require(InputFile(path).size() <= kTextBytes, "it exceeds the limit of {} bytes", kTextBytes);
  const Bytes file = ReadFile(path);
  const std::optional<std::string> listed = JsonAsLines(PlainText(file));
  std::vector<Line> rows;
  for (const TextLine& line : ReadLines(listed ? AsBytes(*listed) : file)) {
    Require(listed || !line.text.starts_with('{'),
            "line {}: expected JSON to start the file; remove what stands before it", line.number);
    // A tab at the start stands for an empty cell.
    const std::string_view cells =
        line.untrimmed.substr(0, line.untrimmed.find_last_not_of(" \t\r") + 1);
    if (!Trimmed(line.text, " \t,;|\"").empty() && !line.text.starts_with('#'))
      rows.push_back({line.number, std::string(Trimmed(cells, " "))});
  }
  return rows;
}

// Single quotes, and empty cells at the end, count for nothing.
Cells Split(std::string_view line, char separator) {
  Cells cells = SplitCsv(line, separator);
  for (std::string& cell : cells) cell = std::string(Trimmed(cell, " \t\"'"));
  while (cells.size() > 1 && cells.back().empty()) cells.pop_back();
  return cells;
}

// The first separator that most lines have.
char FindSeparator(const std::vector<Line>& lines) {
  for (const char separator : {'\t', ';', ',', '|'}) {
    const auto has = [&](const Line& line) {
      return line.text.find(separator) != std::string::npos;
    };
    if (2 * std::count_if(lines.begin(), lines.end(), has) > std::ssize(lines)) return separator;
  }
  return ' ';
}

// "3", and "3.0", "3,0" or "3.000e+00" as NumPy and spreadsheets write it.
std::optional<int64_t> WholeNumber(std::string text) {
  std::replace(text.begin(), text.end(), ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(std::abs(value) < 1e9) ||
      value != std::floor(value)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(value);
}

bool IsLabelHeading(const std::string& cell) {
  static const std::set<std::string> kHeadings = {
      "category", "class",  "class_id", "class_index", "classid", "ground_truth", "label",
      "label_id", "labels", "target",   "truth",       "y",       "y_true"};
  std::string heading = Key(cell);
  std::replace(heading.begin(), heading.end(), ' ', '_');
  return kHeadings.contains(heading);
}

// Keys that two things share lead to neither.
class Index {
 public:
  void Add(const std::string& key, size_t position) {
    const auto [entry, is_new] = positions_.emplace(key, position);
    if (!is_new && entry->second != position) entry->second = kAmbiguous;
  }
  std::optional<size_t> Find(const std::string& key) const {
    const auto found = positions_.find(key);
    if (found == positions_.end() || found->second == kAmbiguous) return std::nullopt;
    return found->second;
  }

 private:
  std::map<std::string, size_t> positions_;
};

class LabelReader {
 public:
  LabelReader(const LabelOptions& options, const std::vector<DataFile>& files, int64_t per_frame,
              int class_count)
      : options_(options),
        files_(files),
        per_frame_(per_frame),
        predictions_((files.back().first_frame + files.back().frames) * per_frame),
        class_count_(class_count) {
    if (options.classes) InFile(options.classes->string(), [&] { ReadClasses(*options.classes); });
  }

  // Folders that are neither numbered nor listed count up in the order of their names.
  Labels FromFolders() const {
    const auto folder_of = [](const DataFile& file) {
      return std::filesystem::absolute(file.path).parent_path().filename().string();
    };
    std::map<std::string, int64_t> numbers;
    for (const DataFile& file : files_) numbers[folder_of(file)];
    bool counted = false;
    int64_t next = 0;
    for (auto& [name, number] : numbers) {
      number = next++;
      counted |= !options_.classes && !WholeNumber(name);
    }
    Require(!counted || next + options_.offset == class_count_,
            "expected a folder for each of {} classes, found {}; --classes would name them",
            class_count_ - options_.offset, next);
    Labels labels;
    for (const DataFile& file : files_) {
      const std::string name = folder_of(file);
      const int32_t label =
          InFile(file.path, [&] { return counted ? Checked(numbers[name]) : Parse(name); });
      labels.classes.insert(labels.classes.end(), file.frames * per_frame_, label);
    }
    return labels;
  }

  // Classes, or a row of scores for each prediction.
  Labels FromArray(const Bytes& file) const {
    const npy::Header header = npy::ReadHeader(file);
    const bool doubles = header.type_name == "float64";
    Require(header.type || doubles, "expected numbers, found {}", header.type_name);
    const ElementType type = header.type.value_or(ElementType::kInt64);
    const int64_t count = ElementCount(CheckedShape(header.shape));
    const Bytes values = npy::ReadValues(header, file);
    const int64_t width =
        count == predictions_ || header.shape.size() < 2 ? 1 : header.shape.back();
    RequireCount(width == 0 ? 0 : count / width);
    const auto at = [&](int64_t i) {
      return doubles ? LoadAt<double>(values.data(), i) : LoadReal(type, values.data(), i);
    };
    Labels labels{.by_order = true};
    for (int64_t row = 0; row < predictions_; ++row) {
      int64_t best = 0;
      for (int64_t i = 1; i < width; ++i)
        best = at(row * width + i) > at(row * width + best) ? i : best;
      labels.classes.push_back(AtPlace(fmt::format("row {}", row), [&] {
        return width == 1 ? Parse(fmt::format("{}", at(row))) : Checked(best);
      }));
    }
    return labels;
  }

  Labels FromText(std::vector<Line> lines) {
    Require(!lines.empty(), "expected labels, found an empty file");
    IndexFiles();
    const char separator = FindSeparator(lines);
    for (Line& line : lines) line.cells = CellsOf(line.text, separator);
    const Cells last = lines.back().cells;
    if (lines.size() == 1 && std::all_of(last.begin(), last.end(), WholeNumber)) {
      const int number = lines[0].number;
      lines.clear();
      for (const std::string& cell : last) lines.push_back({number, cell, {cell}});
    }
    const std::optional<size_t> names = FindNameColumn(lines);
    // A title and a header end where the labels begin.
    const size_t width = lines.back().cells.size();
    const auto first = std::find_if(lines.begin(), lines.end(), [&](const Line& line) {
      if (names) return FileOf(line, *names).has_value();
      return line.cells.size() == width &&
             std::any_of(line.cells.begin(), line.cells.end(),
                         [&](const std::string& cell) { return ClassOf(cell).has_value(); });
    });
    Require(first != lines.end(),
            "line {}: expected a class's number, with or without the name of an input file, found "
            "'{}'. A list of the classes' names goes to --classes",
            lines.back().number, Snippet(lines.back().text));
    const std::span<const Line> rows(first, lines.end());
    const size_t column = FindLabelColumn({lines.begin(), first}, rows, names);
    return names ? ByName(rows, *names, column) : ByOrder(rows, column);
  }

 private:
  // A class goes by its whole line, and by the line's first word or all but that.
  void ReadClasses(const Path& path) {
    const std::vector<Line> lines = ReadRows(path);
    Require(class_count_ == INT32_MAX || std::ssize(lines) + options_.offset == class_count_,
            "expected the names of {} classes, one a line, found {}; see --label-offset",
            class_count_ - options_.offset, lines.size());
    for (size_t k = 0; k < lines.size(); ++k) {
      const std::string name = Key(lines[k].text);
      const size_t gap = std::min(name.find_first_of(" \t,;"), name.size());
      class_names_.Add(name, k);
      class_parts_.Add(name.substr(0, gap), k);
      class_parts_.Add(std::string(Trimmed(name.substr(gap), " \t,;")), k);
    }
  }

  // Under each tail of its path, with and without the extension.
  void IndexFiles() {
    for (size_t k = 0; k < files_.size(); ++k) {
      const std::string path =
          Key(std::filesystem::absolute(files_[k].path).lexically_normal().string());
      const size_t extension = Path(path).extension().string().size();
      size_t start = path.size();
      for (int depth = 0; depth < 3 && start > 0; ++depth) {
        start = path.rfind('/', start - 1);
        file_names_.Add(path.substr(start + 1), k);
        const std::string stem = path.substr(start + 1, path.size() - start - 1 - extension);
        if (files_[k].frames == 1 || !WholeNumber(stem)) file_names_.Add(stem, k);
      }
    }
  }

  std::optional<size_t> FileNamed(std::string_view name) const {
    for (std::string key = Key(name);; key.erase(0, key.find('/') + 1)) {
      if (const std::optional<size_t> found = file_names_.Find(key)) return found;
      if (key.find('/') == std::string::npos) return std::nullopt;
    }
  }

  std::optional<size_t> FileOf(const Line& line, size_t column) const {
    return column < line.cells.size() ? FileNamed(line.cells[column]) : std::nullopt;
  }

  std::optional<int64_t> ClassOf(const std::string& cell) const {
    if (const auto named = class_names_.Find(Key(cell))) return *named;
    if (const auto number = WholeNumber(cell)) return number;
    if (const auto named = class_parts_.Find(Key(cell)); named && !cell.empty()) return *named;
    return std::nullopt;
  }

  // The names of files and classes may hold the separator.
  Cells CellsOf(const std::string& line, char separator) const {
    if (class_names_.Find(Key(line))) return {line};
    Cells cells = Split(line, separator);
    if (cells.size() <= 2) return cells;
    for (const size_t gap : {line.rfind(separator), line.find(separator)}) {
      const std::string left(Trimmed(line.substr(0, gap))), right(Trimmed(line.substr(gap + 1)));
      const bool two_numbers = right.find(separator) != std::string::npos && WholeNumber(right);
      if (FileNamed(left) && ClassOf(right) && !two_numbers) return {left, right};
    }
    return cells;
  }

  // The one that names the most inputs. Where files are numbered, a column of labels names some
  // too, so text and headings decide first, and then the left one wins.
  std::optional<size_t> FindNameColumn(const std::vector<Line>& lines) const {
    struct Column {
      bool has_text = false, headed_as_labels = false;
      std::set<size_t> files;

      auto merit() const { return std::tuple(has_text, !headed_as_labels, files.size()); }
    };
    std::vector<Column> columns;
    for (const Line& line : lines) {
      if (line.cells.size() == 1) continue;
      columns.resize(std::max(columns.size(), line.cells.size()));
      for (size_t k = 0; k < line.cells.size(); ++k) {
        const std::optional<size_t> file = FileOf(line, k);
        if (file) columns[k].files.insert(*file);
        columns[k].has_text |= file && !WholeNumber(line.cells[k]);
        columns[k].headed_as_labels |= IsLabelHeading(line.cells[k]);
      }
    }
    const auto best = std::ranges::max_element(columns, {}, &Column::merit);
    if (best == columns.end() || (!best->has_text && 2 * best->files.size() <= files_.size()))
      return std::nullopt;
    return best - columns.begin();
  }

  // By its heading, or as the only one with classes that does not merely count the rows.
  size_t FindLabelColumn(std::span<const Line> above, std::span<const Line> rows,
                         std::optional<size_t> names) const {
    const Cells& first = rows[0].cells;
    std::vector<size_t> columns;
    for (size_t column = 0; column < first.size(); ++column) {
      if (column == names || !ClassOf(first[column])) continue;
      if (!above.empty() && above.back().cells.size() == first.size() &&
          IsLabelHeading(above.back().cells[column]))
        return column;
      columns.push_back(column);
    }
    const auto counts_rows = [&](size_t column) {
      std::optional<int64_t> next = WholeNumber(first[column]);
      return next && std::all_of(rows.begin(), rows.end(), [&](const Line& row) {
               return column < row.cells.size() && WholeNumber(row.cells[column]) == (*next)++;
             });
    };
    if (columns.size() > 1 && counts_rows(columns[0])) columns.erase(columns.begin());
    Require(!columns.empty(), "line {}: expected a class's number, found '{}'; {}", rows[0].number,
            Snippet(rows[0].text),
            options_.classes ? "it has no name from --classes either" : "names need --classes");
    Require(columns.size() == 1,
            "line {}: {} columns could be the class; give the right one the heading 'label'",
            rows[0].number, columns.size());
    // Rows that name other files must not pass for ours, unless ours are one array with no names.
    for (size_t column = 0; !names && files_.size() > 1 && column < first.size(); ++column) {
      Require(!IsDataPath(first[column]) && (column >= columns[0] || ClassOf(first[column])),
              "line {}: expected the name of an input file, such as {}, found '{}'", rows[0].number,
              files_[0].path, Snippet(first[column]));
    }
    return columns[0];
  }

  int32_t Checked(int64_t label) const {
    const int64_t shifted = label + options_.offset;
    Require(shifted >= 0 && shifted < class_count_,
            "expected a class from {} to {}, found {}; see --label-offset",
            -int64_t{options_.offset}, int64_t{class_count_} - 1 - options_.offset, label);
    return static_cast<int32_t>(shifted);
  }

  int32_t Parse(const std::string& cell) const {
    const std::optional<int64_t> label = ClassOf(cell);
    Require(label.has_value(), "expected a class's number{}, found '{}'",
            options_.classes ? " or name" : "", Snippet(cell));
    return Checked(*label);
  }

  int32_t LabelIn(const Line& row, size_t column) const {
    return AtPlace(fmt::format("line {}", row.number),
                   [&] { return Parse(column < row.cells.size() ? row.cells[column] : ""); });
  }

  void RequireCount(int64_t count) const {
    Require(count == predictions_, "expected {}, one for each prediction, found {}",
            Counted(predictions_, "label"), count);
  }

  Labels ByOrder(std::span<const Line> rows, size_t column) const {
    Labels labels{.by_order = true};
    for (const Line& row : rows) labels.classes.push_back(LabelIn(row, column));
    RequireCount(std::ssize(rows));
    return labels;
  }

  // Rows for files that are not among the data are passed over.
  Labels ByName(std::span<const Line> rows, size_t names, size_t column) const {
    std::vector<const Line*> row_of(files_.size());
    for (const Line& row : rows) {
      const std::optional<size_t> file = FileOf(row, names);
      if (!file) continue;
      const Line* earlier = std::exchange(row_of[*file], &row);
      Require(earlier == nullptr || LabelIn(*earlier, column) == LabelIn(row, column),
              "lines {} and {} give different classes for {}", earlier ? earlier->number : 0,
              row.number, files_[*file].path);
    }
    Labels labels;
    for (size_t k = 0; k < files_.size(); ++k) {
      Require(row_of[k] != nullptr, "no line names the input {}", files_[k].path);
      labels.classes.insert(labels.classes.end(), files_[k].frames * per_frame_,
                            LabelIn(*row_of[k], column));
    }
    return labels;
  }

  const LabelOptions& options_;
  const std::vector<DataFile>& files_;
  int64_t per_frame_, predictions_;
  int class_count_;
  Index class_names_, class_parts_, file_names_;
};

}  // namespace

Labels ReadLabels(const LabelOptions& options, const std::vector<DataFile>& files,
                  int64_t per_frame, int class_count) {
  Require(!(options.file && options.from_folders), "give --labels or --folder-labels, not both");
  LabelReader reader(options, files, per_frame, class_count);
  if (options.from_folders) return reader.FromFolders();
  return InFile(options.file->string(), [&] {
    return npy::HasMagic(InputFile(*options.file).Head(8))
               ? reader.FromArray(ReadFile(*options.file))
               : reader.FromText(ReadRows(*options.file));
  });
}

}  // namespace bittrue::accuracy
