// All that people read of a report, in a terminal or in a file. It knows no command, target or
// format: each judge's ToDocument fills a Document with plain text. The commands hand that to a
// function of writers.h, which gives one format and escapes the text in its own way.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conformance/differences/difference_map.h"
#include "conformance/differences/differences.h"
#include "conformance/report/table.h"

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
Tone ToneOf(Status status);

// How many entries of one kind people are shown. The rest are counted.
inline constexpr size_t kMostListed = 10;

// Empty where the value is unknown.
using Cell = std::variant<std::monostate, int64_t, double, std::string>;

// Doubles in four significant digits.
std::string Format(const Cell& cell);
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

// A line, which may be empty, or a table. Only a terminal shows tables and empty lines; for a
// table, files show `in_words`, which may be left out where the rows say the same.
struct Part {
  Part(std::string line, Tone its_tone = Tone::kPlain, std::string its_stress = {})
      : text(std::move(line)), tone(its_tone), stress(std::move(its_stress)) {}
  Part(const char* line) : text(line) {}
  Part(Table its_table, std::vector<std::string> words = {})
      : table(std::move(its_table)), in_words(std::move(words)) {}

  std::string text;
  Tone tone = Tone::kPlain;
  std::string stress;  // The words of `text` that have the tone. If empty, all have it.
  std::optional<Table> table;
  std::vector<std::string> in_words;
};

// Where a file puts a section. A terminal shows all sections, in their order.
enum class Role {
  kFinding,  // A cause, or something else to read before the rows.
  kNote,     // After the rows.
  kListing,  // Long, and asked for. Before the findings.
  kDigest,   // Nowhere: it restates the verdict, the facts or the rows, which files show in full.
};

struct Section {
  Status status = Status::kNote;
  std::string title;  // A finding and a listing must have one.
  std::vector<Part> parts;
  std::optional<size_t> row;  // The one that it is about.
  Role role = Role::kFinding;
  int urgency = 0;      // Files put the most urgent first.
  bool run_in = false;  // A terminal shows "title: first line".
  bool bare = false;    // A terminal shows no title, since the lines say what they are.

  // As files show them.
  std::vector<std::string> Lines() const;
};

// A metric by layer. The series are keys of columns; `isolated` may be empty.
struct Chart {
  std::string title;
  std::string cumulative, isolated;
  bool logarithmic = false;
  bool higher_is_better = false;
  std::string baseline_cumulative, baseline_isolated;  // Empty without a baseline.
};

struct Document {
  std::string command;
  std::string subject;  // What was examined. It tells this report from others of one CI job.
  Status status = Status::kNoVerdict;
  std::string verdict;
  std::string summary;
  std::string reason;  // Why there is no verdict, for the formats that show no sections.
  std::vector<Section> sections;
  std::vector<std::pair<std::string, std::string>> facts;

  std::string table_title;
  std::string table_legend;
  std::vector<Column> columns;
  std::vector<Row> rows;
  std::vector<Chart> charts;
  bool charts_inputs = false;  // The charts have the rows of the kind "input" before the layers.
  bool several_frames = false;
  std::string overlay_column;  // The key of the number that a node shows.
  bool overlay_higher_is_better = false;

  // Each adds a section without a title.
  void AddDigest(std::vector<Part> parts);
  // A section that says why there is no verdict, if there is a reason.
  void AddReason();
  void AddNote(Part line);
  void AddNotes(const std::vector<std::string>& lines);

  // The most urgent first.
  std::vector<const Section*> With(Role role) const;
  std::vector<std::string> Notes() const;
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
std::string FormatPlace(const Document& document, const Difference& difference);

// Valid UTF-8 that XML allows and that shows as it is: the bytes of broken sequences, control
// characters and marks of direction become \xNN.
std::string Legible(std::string_view text);

}  // namespace bittrue::report
