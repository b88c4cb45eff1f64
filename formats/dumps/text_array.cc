#include "formats/dumps/text_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/text_numbers.h"

namespace bittrue {
namespace {

using ListElement = TextList::Element;

bool FillsFrames(size_t count, const TensorInfo& tensor) {
  return count > 0 && tensor.elements() > 0 && count % tensor.elements() == 0;
}

[[noreturn]] void FailToFill(const TensorInfo& tensor, const std::string& found) {
  Fail("expected {} ({}), or a multiple of that, found {}", Counted(tensor.elements(), "value"),
       Describe(tensor), found);
}

template <class T, class Value>
Bytes Packed(const std::vector<TextNumber>& numbers, Value value) {
  Bytes data(numbers.size() * sizeof(T));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto packed = static_cast<T>(value(numbers[i]));
    std::memcpy(&data[i * sizeof(T)], &packed, sizeof(T));
  }
  return data;
}

// Hexadecimal gives bits, and decimal gives values.
TextArray Interpret(const std::vector<TextNumber>& numbers, ListElement element,
                    const TensorInfo& tensor) {
  const auto all = [&](auto holds) { return std::ranges::all_of(numbers, holds); };
  const bool to_float = tensor.type == ElementType::kFloat32;
  const auto real = [](const TextNumber& n) { return n.real; };
  const auto whole = [](const TextNumber& n) { return n.whole.value_or(0); };
  // printf's %g gives -0 no point.
  const auto is_integer = [&](const TextNumber& n) {
    return n.whole && !(to_float && n.real == 0 && std::signbit(n.real));
  };
  if (element == ListElement::kFloat || !all(is_integer))
    return {NumberType{NumberType::Kind::kFloat, 8}, Packed<double>(numbers, real)};

  const int digits = std::ranges::max(numbers, {}, &TextNumber::hex_digits).hex_digits;
  // printf's %#x gives zero no prefix.
  const bool hex = digits > 0 && all([](auto& n) { return n.hex_digits > 0 || n.real == 0; });
  const bool of_bytes = (element != ListElement::kUnstated || (hex && digits <= 2)) &&
                        all([](const TextNumber& n) { return n.real >= -128 && n.real < 256; });
  const size_t width = SizeOf(tensor.type);
  if (of_bytes && (hex || (width > 1 && numbers.size() % tensor.bytes() == 0))) {
    const bool resigned = element == ListElement::kByte && tensor.type == ElementType::kInt8;
    return {std::nullopt, Packed<uint8_t>(numbers, whole),
            resigned ? "its unsigned bytes are taken as int8, with no offset of 128"
            : hex    ? ""
                     : fmt::format("its bytes are taken as raw {}", Name(tensor.type))};
  }
  if (to_float && hex && digits == 8) return {std::nullopt, Packed<uint32_t>(numbers, whole)};
  const bool is_signed = !to_float && RangeOf(tensor.type).min < 0;
  const auto value = [&](const TextNumber& n) {
    const auto with_sign = [bits = whole(n)](size_t bytes) {
      return bytes < 8 && bits >> (8 * bytes - 1) == 1 ? bits - (int64_t{1} << 8 * bytes) : bits;
    };
    if (element == ListElement::kSignedByte) return with_sign(1);
    if (n.hex_digits == 0 || !is_signed) return whole(n);
    // printf widens a negative value to an int.
    return with_sign(n.hex_digits == 8 && width < 4 && n.real >= 0x1p31 ? 4 : width);
  };
  return {NumberType{NumberType::Kind::kSigned, 8}, Packed<int64_t>(numbers, value)};
}

std::string DescribeList(const TextList& list) {
  return fmt::format("{} on line {} ({} values)",
                     list.name.empty() ? "the list" : "'" + Snippet(list.name) + "'", list.line,
                     fmt::join(list.shape, "x"));
}

std::string DescribeLists(const std::vector<TextList>& lists) {
  std::vector<std::string> names;
  for (size_t k = 0; k < std::min<size_t>(lists.size(), 10); ++k)
    names.push_back(DescribeList(lists[k]));
  return Join(names, ", ") + (lists.size() > 10 ? ", and more" : "");
}

TextArray ChooseList(std::vector<TextList> lists, const TensorInfo& tensor) {
  // A short one may be a struct that starts with a number.
  for (const TextList& list : lists) {
    const bool matters = list.name.empty() || list.numbers.size() > 4 || lists.size() == 1;
    Require(list.fault.empty() || !matters, "{}", list.fault);
  }
  std::erase_if(lists, [](const TextList& list) { return !list.fault.empty(); });
  // Printouts of one frame each.
  if (lists.size() > 1 && std::ranges::all_of(lists, [&](const TextList& list) {
        return list.name.empty() && list.shape == lists[0].shape;
      })) {
    for (size_t k = 1; k < lists.size(); ++k)
      std::ranges::copy(lists[k].numbers, std::back_inserter(lists[0].numbers));
    lists[0].shape.insert(lists[0].shape.begin(), std::ssize(lists));
    lists.resize(1);
  }
  const std::string found = DescribeLists(lists);
  const size_t others = std::erase_if(lists, [&](const TextList& list) {
    return !FillsFrames(list.numbers.size(), tensor) || !npy::HasAxesOf(list.shape, tensor.shape);
  });
  if (lists.empty()) FailToFill(tensor, found.empty() ? "no list of numbers" : found);
  Require(lists.size() == 1, "several arrays fit {}: {}; keep one of them", Describe(tensor),
          DescribeLists(lists));
  TextArray array = Interpret(lists[0].numbers, lists[0].element, tensor);
  if (others > 0) {
    array.note = fmt::format("of its arrays, only {} fits{}{}", DescribeList(lists[0]),
                             array.note.empty() ? "" : "; ", array.note);
  }
  return array;
}

struct TextRow {
  int line = 0;
  std::vector<std::string_view> cells;
};

template <class Visit>
void ForEachTextRow(std::string_view text, Visit visit) {
  ForEachLine(text, [&](const TextLine& line) {
    try {
      const TextRow row{line.number, SplitCells(line.text)};
      if (!row.cells.empty()) visit(row);
    } catch (Error& error) {
      error.AddPlace(fmt::format("line {}", line.number));
      throw;
    }
  });
}

// Hexadecimal without 0x. Null if the text is anything else.
std::optional<TextArray> ReadBareHex(std::string_view text, const TensorInfo& tensor, bool known) {
  if (text.find_first_not_of("0123456789abcdefABCDEF,;|\" \t\n") != std::string_view::npos)
    return std::nullopt;
  std::set<size_t> lengths;
  size_t words = 0;
  bool padded = false;
  ForEachTextRow(text, [&](const TextRow& row) {
    for (const std::string_view cell : row.cells) {
      known |= cell.size() > 20 || !ParseTextNumber(cell);
      padded |= cell.size() > 1 && cell[0] == '0';
      lengths.insert(cell.size());
      ++words;
    }
  });
  if (words == 0) return std::nullopt;
  const size_t longest = *lengths.rbegin();
  Require(
      known || !padded || lengths.size() > 1 || longest % 2 == 1,
      "its numbers could be decimal or hexadecimal; name the file .hex, or drop the leading zeros");
  if (!known) return std::nullopt;
  // Rows of a string keep their bytes in order, but a word starts with its high byte.
  const bool of_words = words > 1 && longest > 2 && longest <= 16;
  Require(
      !of_words || longest == 2 * SizeOf(tensor.type),
      "its words of {} digits leave the order of their bytes open; write a byte or an element of "
      "{} in each",
      longest, Name(tensor.type));
  TextArray array;
  ForEachTextRow(text, [&](const TextRow& row) {
    for (const std::string_view cell : row.cells) {
      const bool one_number = of_words || longest <= 2;
      const size_t step = one_number ? cell.size() : 2;
      Require(step > 0 && cell.size() % step == 0, "expected pairs of hexadecimal digits, found {}",
              Counted(std::ssize(cell), "digit"));
      for (size_t at = 0; at < cell.size(); at += step) {
        const std::optional<uint64_t> bits = ParseWhole<uint64_t>(cell.substr(at, step), 16);
        Require(bits.has_value(), "expected hexadecimal digits, found '{}'", Snippet(cell));
        for (size_t byte = 0; byte < (of_words ? longest / 2 : 1); ++byte)
          array.data.push_back(static_cast<uint8_t>(*bits >> 8 * byte));
      }
    }
  });
  return array;
}

class TextTable {
 public:
  explicit TextTable(std::string_view text) {
    ForEachTextRow(text, [&](const TextRow& row) { Add(row); });
  }

  std::vector<TextNumber> Values(const TensorInfo& tensor) {
    const auto fits = [&](size_t rows, size_t columns) {
      return FillsFrames(rows * columns, tensor);
    };
    // pandas heads its columns 0, 1, 2.
    if (width_ > 0 && rows_ > 1 && CountsColumns(numbers_, width_) && fits(rows_ - 1, width_)) {
      Require(width_ == 1 || !fits(rows_, width_),
              "its first row, which counts from 0, could be a heading or values; remove a heading, "
              "or put words above the values");
      if (!fits(rows_, width_)) {
        numbers_.erase(numbers_.begin(), numbers_.begin() + static_cast<ptrdiff_t>(width_));
        --rows_;
      }
    }
    if (width_ > 1) TakeIndex(tensor, fits(rows_, width_), fits(rows_, width_ - 1));
    if (!FillsFrames(numbers_.size(), tensor))
      FailToFill(tensor, Counted(std::ssize(numbers_), "value"));
    const bool rows_are_frames = static_cast<int64_t>(width_) == tensor.elements();
    Require(width_ <= 1 || rows_ == 1 || rows_are_frames || !fits(rows_, 1) ||
                (!headed_ && IsInnerSize(tensor.shape)),
            "any one of its {} columns could be the input; keep only that, or a frame on each row",
            width_);
    return std::move(numbers_);
  }

 private:
  bool CountsColumns(const std::vector<TextNumber>& numbers, size_t columns) const {
    for (size_t k = 0; k < columns; ++k) {
      if (numbers[k].whole != static_cast<int64_t>(k) || numbers[k].hex_digits > 0) return false;
    }
    return !headed_;
  }

  bool IsInnerSize(const Shape& shape) const {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (ElementCount(shape, axis, shape.size()) == static_cast<int64_t>(width_)) return true;
    }
    return false;
  }

  void Add(const TextRow& row) {
    std::vector<TextNumber> numbers;
    std::optional<std::string_view> stray;
    size_t words = 0;
    for (const std::string_view cell : row.cells) {
      const std::optional<TextNumber> number = ParseTextNumber(cell);
      if (number) numbers.push_back(*number);
      if (!number && !stray) stray = cell;
      words += !number && (cell.empty() || !IsOneOf(cell[0], "0123456789+-.("));
    }
    // Titles are mostly words. A heading may also be a word, and then 0, 1, 2.
    const bool counts = numbers.size() + 1 == row.cells.size() && stray == row.cells[0] &&
                        CountsColumns(numbers, numbers.size());
    if (rows_ == 0 && words > 0 && stray == row.cells[0] && (words >= numbers.size() || counts)) {
      static const std::set<std::string> kIndexNames = {"", "element", "i", "idx", "index"};
      const auto index = std::ranges::find_if(
          row.cells, [](std::string_view cell) { return kIndexNames.contains(Lowercase(cell)); });
      names_index_ = row.cells.size() > 1 && index != row.cells.end();
      index_column_ = names_index_ ? index - row.cells.begin() : 0;
      headed_ = true;
      return;
    }
    if (stray) {
      const bool hex = stray->find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
      Fail("expected a number, found '{}'{}", Snippet(*stray),
           hex ? "; hexadecimal without 0x is read only if the file has no other words" : "");
    }
    Require(!names_index_ || rows_ == 0 || numbers.size() == width_,
            "expected {} cells, as in the rows above, found {}", width_, numbers.size());
    if (index_column_ < std::ssize(numbers))
      std::rotate(numbers.begin(), numbers.begin() + index_column_,
                  numbers.begin() + index_column_ + 1);
    width_ = rows_++ == 0 || width_ == numbers.size() ? numbers.size() : 0;
    numbers_.insert(numbers_.end(), numbers.begin(), numbers.end());
  }

  // If the first column is an index, puts each row in its place, without it.
  void TakeIndex(const TensorInfo& tensor, bool fits_with, bool fits_without) {
    // For each place, its row. R counts from 1.
    std::vector<size_t> order(rows_ + 1, rows_);
    bool is_index = rows_ > 1 || names_index_;
    for (size_t row = 0; row < rows_ && is_index; ++row) {
      const double place = numbers_[row * width_].real;
      is_index = place >= 0 && place <= static_cast<double>(rows_) && place == std::trunc(place) &&
                 std::exchange(order[static_cast<size_t>(place)], row) == rows_;
    }
    is_index &= order.front() == rows_ || order.back() == rows_;
    Require(is_index || !names_index_, "expected each index from 0 to {} once", rows_ - 1);
    if (!is_index || (!names_index_ && fits_with && !fits_without)) return;
    Require(names_index_ || !fits_with || (rows_ >= 8 && !IsInnerSize(tensor.shape)),
            "its first column could be an index or values; give it the heading 'index' if it is "
            "one, or else put each value on a line of its own");
    std::erase(order, rows_);
    std::vector<TextNumber> placed;
    for (const size_t row : order) {
      const auto first = numbers_.begin() + static_cast<ptrdiff_t>(row * width_);
      placed.insert(placed.end(), first + 1, first + static_cast<ptrdiff_t>(width_));
    }
    numbers_ = std::move(placed);
    --width_;
  }

  std::vector<TextNumber> numbers_;
  size_t rows_ = 0, width_ = 0;  // The width is 0 where the rows differ.
  ptrdiff_t index_column_ = 0;   // Each row is kept with that cell first.
  bool headed_ = false, names_index_ = false;
};

// Spreadsheets that write decimal commas part their cells by semicolons or tabs.
void ReplaceDecimalCommas(std::string& text) {
  if (text.find_first_of(";\t") == std::string::npos) return;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == ',' && IsDigit(text[at - 1]) && IsDigit(text[at + 1])) text[at] = '.';
  }
}

// A line that starts with a separator has an empty first cell, as the heading of an index does.
void QuoteLeadingCell(std::string& text) {
  const size_t start = text.find_first_not_of(" \t\n");
  if (start != std::string::npos && text.find_first_of(",;", start) == start &&
      text.compare(start + 1, 1, "0") == 0)
    text.insert(start, "\"\"");
}

}  // namespace

TextArray ReadTextArray(std::string_view text, const TensorInfo& tensor, bool hexadecimal) {
  if (HasHexRecords(AsBytes(text))) return {std::nullopt, ReadHexRecords(text)};
  std::string plain = WithoutComments(text);
  std::vector<TextList> lists = FindTextLists(plain);
  // A title may give a shape in brackets.
  const bool only_a_title = lists.size() == 1 && !lists[0].name.empty() &&
                            lists[0].numbers.size() <= 8 && lists[0].fault.empty() &&
                            !FillsFrames(lists[0].numbers.size(), tensor) &&
                            plain.find('{') == std::string::npos;
  if (!lists.empty() && !only_a_title) return ChooseList(std::move(lists), tensor);
  if (std::optional<TextArray> array = ReadBareHex(plain, tensor, hexadecimal))
    return std::move(*array);
  ReplaceDecimalCommas(plain);
  QuoteLeadingCell(plain);
  return Interpret(TextTable(plain).Values(tensor), ListElement::kUnstated, tensor);
}

}  // namespace bittrue
