// What every report file is written from. It knows no command, target or file format: an adapter
// per command fills it with plain text, and each writer escapes that text in its own way.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conformance/differences/difference_map.h"
#include "conformance/differences/differences.h"

namespace bittrue::report {

// From least to most in need of attention. Only the first two may read as a pass.
enum class Status {
  kPass,
  kNote,       // Measured or remarked on, with nothing to judge.
  kSkipped,    // Not compared, or not run.
  kWarning,    // Neither passed nor failed: compared in part, or a known failure.
  kInherited,  // Wrong, but only because something before it is.
  kNoVerdict,
  kFail,
};

std::string_view Name(Status status);

// Empty where the value is unknown.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;

// Doubles in four significant digits.
std::string Spell(const Cell& cell);
std::optional<double> NumberIn(const Cell& cell);

struct Column {
  std::string key;      // For programs. Empty if CSV leaves it out.
  std::string heading;  // For people. Empty if their tables leave it out.
};

// One way to look at a row's differences, such as "Isolated".
struct View {
  std::string title;
  std::shared_ptr<const DifferenceMap> map;  // May be null.
  std::vector<Difference> first;
};

// A layer, a case or a finding: one test case, and one line of a table.
struct Row {
  std::string kind;  // "layer", "hazard", "case"
  std::string name;  // The same from run to run, whatever the result.
  Status status = Status::kSkipped;
  std::string result;  // The status in the command's own words: "faulty", "known failure".
  std::string message;
  std::vector<std::string> details;  // Lines.
  std::vector<Cell> cells;           // One per column; missing ones are empty.
  std::optional<int> layer;          // The operator that an overlay marks.
  std::vector<View> views;
  double seconds = 0;
  int urgency = 0;  // Of rows with one status, a summary lists the most urgent.

  const Cell& cell(size_t column) const;
};

// A cause, or something else to read before the table.
struct Highlight {
  Status status = Status::kFail;
  std::string title;
  std::vector<std::string> lines;
  std::optional<size_t> row;
};

// A metric by layer. The series are keys of columns; `isolated` may be empty.
struct Chart {
  std::string title;
  std::string cumulative, isolated;
  bool logarithmic = false;
  bool higher_is_better = false;
};

struct Document {
  std::string command;
  std::string subject;  // What was examined. It tells this report from others of one CI job.
  Status status = Status::kNoVerdict;
  std::string verdict;
  std::string summary;
  std::vector<Highlight> highlights;
  std::vector<std::pair<std::string, std::string>> facts;
  std::vector<std::string> notes;

  std::string table_title;
  std::string table_legend;
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::vector<Chart> charts;
  bool several_frames = false;
  std::string overlay_column;  // The key of the number that a node shows.
  bool overlay_higher_is_better = false;

  std::optional<size_t> FindColumn(std::string_view key) const;
};

struct Tally {
  Status status;
  std::string result;
  int64_t rows = 0;
};

// How many rows have each result, the worst first.
std::vector<Tally> Tallies(const Document& document);

// "frame 2 [0, 3, 1]"
std::string SpellPlace(const Document& document, const Difference& difference);

// Valid UTF-8 that XML allows and that shows as it is: the bytes of broken sequences, control
// characters and marks of direction become \xNN.
std::string Legible(std::string_view text);

}  // namespace bittrue::report
