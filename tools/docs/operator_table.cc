// Prints docs/operators.md. Usage: operator_table vectors/tflite
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "conformance/targets/table/table.h"
#include "formats/tflite/reader.h"
#include "sim/graph/operators.h"

namespace bittrue {
namespace {

constexpr std::string_view kPreface = R"(# Operators

`make docs` writes this page. Its rows are the TFLite operators that bittrue simulates, and its cells come from
the cases in `vectors/tflite/`. A type is that of the operator's data. TIDL's layers are on the pages for
[AM57x](tidl-am57.md#arithmetic) and [C7x](tidl-c7x-arithmetic.md).

- **Simulated** has the types on which a test compares bittrue with TensorFlow. Operators that only move values
  take other types too. Convolutions and FULLY_CONNECTED also take int4 weights. On float32, all of those but
  TRANSPOSE_CONV take integer weights too, as [dynamic-range layers](tflite.md#dynamic-range-layers).
- TensorFlow 2.19 lacks three more forms, so the table leaves them out. int16 GELU is simulated as LiteRT runs it.
  int16 UNIDIRECTIONAL_SEQUENCE_LSTM and SVDF with an int8 state need an arithmetic of TFLite Micro.
- **TFLite Micro** lists the simulated types for which `check` finds no error in at least one case. The **Ethos-U** columns
  list those that it places on the NPU in at least one case. Shapes and options matter too, so check your own model.
- "The same" means all the types under **Simulated**, and an empty cell none of them.

| Operator | Simulated | TFLite Micro | Ethos-U55, U65 | Ethos-U85 |
|---|---|---|---|---|
)";
constexpr std::array kTargets = {"tflm", "ethos-u55-128", "ethos-u85-256"};

using Types = std::set<ElementType>;
struct Row {
  Types simulated;
  std::array<Types, kTargets.size()> targets;
};

ElementType DataType(const graph::Subgraph& graph, const graph::Operator& op) {
  static const std::map<std::string, size_t> kDataInput = {
      {"ASSIGN_VARIABLE", 1}, {"EMBEDDING_LOOKUP", 1}, {"FILL", 1},  {"IF", 1},
      {"SCATTER_ND", 1},      {"SELECT", 1},           {"SPLIT", 1}, {"SELECT_V2", 1},
      {"TRANSPOSE_CONV", 2}};
  if (op.name == "READ_VARIABLE" || op.name == "WHILE")
    return graph.tensors[op.outputs.back()].info.type;
  const auto input = kDataInput.find(op.name);
  return graph.tensors[op.inputs[input == kDataInput.end() ? 0 : input->second]].info.type;
}

bool RunsThere(const CheckReport& report, int layer) {
  const auto is_here = [&](const auto& entry) { return entry.layer == layer && entry.graph == 0; };
  const auto stops_it = [&](const Finding& finding) {
    return finding.severity == Severity::kError && (!finding.layer || is_here(finding));
  };
  if (std::any_of(report.findings.begin(), report.findings.end(), stops_it)) return false;
  const auto placed = std::find_if(report.placement.begin(), report.placement.end(), is_here);
  return placed == report.placement.end() || placed->unit == "NPU";
}

void AddCase(const Path& file, std::map<std::string, Row>& rows) {
  const auto model = tflite::ReadModel(ReadFile(file));
  const graph::Subgraph& graph = model->subgraphs[0];
  std::vector<CheckReport> reports;
  reports.reserve(kTargets.size());
  for (const char* target : kTargets)
    reports.push_back(CheckOnTarget({{.model = file}, {}, target}));
  for (int layer = 0; layer < std::ssize(graph.operators); ++layer) {
    const graph::Operator& op = graph.operators[layer];
    if (op.inputs.empty() || !graph.tensors[op.inputs[0]].unsupported.empty()) continue;
    Row& row = rows[op.name];
    row.simulated.insert(DataType(graph, op));
    for (size_t k = 0; k < kTargets.size(); ++k) {
      if (RunsThere(reports[k], layer)) row.targets[k].insert(DataType(graph, op));
    }
  }
}

std::string Cell(const Types& types) {
  std::vector<std::string> names;
  for (const ElementType type : types) names.emplace_back(Name(type));
  return Join(names, ", ");
}

void PrintTable(const Path& cases) {
  std::map<std::string, Row> rows;
  for (const auto& entry : std::filesystem::directory_iterator(cases))
    AddCase(entry.path() / "model.tflite", rows);
  fmt::print("{}", kPreface);
  for (const auto& [name, lower] : graph::Operators()) {
    if (name.find("::") != std::string::npos) continue;  // Of another format.
    const Row& row = rows[name];
    fmt::print("| {} | {} |", name, row.simulated.empty() ? "It has no data" : Cell(row.simulated));
    for (const Types& types : row.targets)
      fmt::print(" {} |", !types.empty() && types == row.simulated ? "The same" : Cell(types));
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace bittrue

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  bittrue::PrintTable(argv[1]);
}
