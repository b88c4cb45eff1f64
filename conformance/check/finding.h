// What `check` reports: the same for every target.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/program.h"

namespace bittrue {

enum class Severity {
  kError,    // It fails, or gives wrong values, on the target.
  kWarning,  // It may, or it costs speed or accuracy.
  kNote,
};

std::string_view Name(Severity severity);

struct Finding {
  std::string id;  // Stable, such as "concatenation-axis". docs/findings.md lists them.
  Severity severity = Severity::kError;
  std::string message;       // A whole statement of what is wrong, without the layer.
  std::string advice;        // What to do.
  std::string value, limit;  // What was found and what is allowed; empty where nothing is measured.
  std::optional<int> layer;  // Unset if it concerns the whole model.
  std::string op;            // Of that layer.
  int graph = 0;             // The TFLite subgraph in which `layer` counts; 0 is the main one.
  std::optional<Severity> raised_from;  // Where --fail-on has made it an error.
};

// Where one operator will run.
struct Placement {
  int layer = 0;
  std::string op;
  std::string unit;             // "NPU", "CPU", "EVE", ...
  std::optional<int> subgraph;  // The accelerator's subgraph that holds it, if one does.
  std::string reason;           // Why it is not in one.
  int graph = 0;
  bool is_stream = false;  // It is a command stream, which stands for any number of layers.
};

// The largest magnitude that any input can give a layer's integer sums, and the largest that fits.
struct AccumulatorBound {
  int layer = 0;
  std::string op;
  int64_t bound = 0, limit = 0;
  int graph = 0;
};

struct CheckReport {
  std::string file;
  std::string target;
  std::vector<Finding> findings;     // Errors first, then by layer.
  int subgraphs = 0;                 // Handed to an accelerator; 0 where the target has none.
  std::vector<Placement> placement;  // Empty where the target does not divide the model.
  std::vector<Fact> facts;
  // What could not be checked, and why. Unless there is an error, the report is then no verdict.
  std::vector<std::string> unchecked;
  std::vector<AccumulatorBound> accumulators;
  std::vector<Path> files;  // Others that the subject names.

  void Add(Finding finding) { findings.push_back(std::move(finding)); }
  int Count(Severity severity) const;
  void Sort();
};

}  // namespace bittrue
