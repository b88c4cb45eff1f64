// The rows of a block, packed as text: one with a single digit takes two bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace bittrue {

struct LogRow {
  int line = 0;
  std::string_view values;  // Numbers, separators, brackets and "...", as printed.
  std::string_view label;   // An offset, an address, an index, or coordinates with commas.
  bool after_text = false;  // Another line came between it and the row before.
  bool remark = false;      // Its line goes on with something else.
  bool split = false;       // That is more values, after something that is none.
};

// A view, from which rows are taken in order.
struct LogRows {
  std::string_view packed;
  int line = 0;  // Of the row that was taken last.

  std::optional<LogRow> Take();
  template <class Visit>
  void ForEach(const Visit& visit) const {
    LogRows rest = *this;
    while (const std::optional<LogRow> row = rest.Take()) visit(*row);
  }
};

struct RowWriter {
  std::string packed;
  int line = 0;  // Of the last row.
  int numbers = 0, count = 0;

  void Add(const LogRow& row);
  // Adds to the last row.
  void Extend(std::string_view values);
  LogRows rows() const { return {packed}; }
};

}  // namespace bittrue
