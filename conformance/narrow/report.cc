#include "conformance/narrow/report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/report/json_text.h"
#include "conformance/report/writers.h"

namespace bittrue {
namespace {

using Json = nlohmann::ordered_json;

// Null for a model input that is also an output.
const Layer* WriterOf(const Program& program, TensorId id) {
  const auto writer = std::ranges::find_if(program.layers, [&](const Layer& layer) {
    return std::ranges::count(layer.outputs, id) > 0;
  });
  return writer == program.layers.end() ? nullptr : &*writer;
}

std::string Outcome(const BisectRun& run) {
  if (run.failure) return run.failure->message;
  return run.wrong_layers.empty() ? "match" : "wrong: " + SpellRanges(run.wrong_layers);
}

}  // namespace

std::string ProbeText(const Program& program, const Excerpt& probe, const Path& path) {
  Table table({">Output", ">Layer", "Operator", ">Tensor", "Type and shape", "Name"});
  for (size_t k = 0; k < probe.outputs.size(); ++k) {
    const ProgramTensor& tensor = program.tensors[probe.outputs[k]];
    const Layer* layer = WriterOf(program, probe.outputs[k]);
    table.Add({std::to_string(k), layer != nullptr ? std::to_string(layer->index) : "",
               layer != nullptr ? layer->op : "", std::to_string(tensor.index),
               Describe(tensor.info), Shorten(tensor.info.name)});
  }
  return fmt::format("Wrote {}, with {}:\n\n{}", Printable(path.string()),
                     Counted(std::ssize(probe.outputs), "output"), table.Render({}));
}

std::string ProbeJson(const Program& program, const Excerpt& probe, const Path& path) {
  Json outputs = Json::array();
  for (const TensorId id : probe.outputs) {
    const ProgramTensor& tensor = program.tensors[id];
    const Layer* layer = WriterOf(program, id);
    outputs.push_back({{"index", layer != nullptr ? Json(layer->index) : Json()},
                       {"op", layer != nullptr ? Json(layer->op) : Json()},
                       {"tensor", tensor.index},
                       {"name", tensor.info.name},
                       {"dtype", Name(tensor.info.type)},
                       {"shape", tensor.info.shape}});
  }
  return JsonText(
      {{"schema", 1}, {"model", program.file}, {"file", path.string()}, {"outputs", outputs}});
}

std::string ExtractionText(const suite::Case& test, const Path& folder) {
  size_t bytes = 0;
  for (const auto& [name, content] : test.files) bytes += content.size();
  return fmt::format("{}\nWrote {}: a model of {} bytes, and {} of {} and {}.\n",
                     Printable(test.info.note), Printable(folder.string()), bytes,
                     Counted(test.info.frames, "frame"), Counted(std::ssize(test.inputs), "input"),
                     Counted(std::ssize(test.expected), "expected output"));
}

std::string ExtractionJson(const suite::Case& test, const Path& folder) {
  return JsonText({{"schema", 1},
                   {"folder", folder.string()},
                   {"model", test.info.model},
                   {"target", test.info.target},
                   {"arithmetic", test.info.profile},
                   {"frames", test.info.frames},
                   {"inputs", test.inputs.size()},
                   {"outputs", test.expected.size()},
                   {"note", test.info.note}});
}

std::string BisectText(const BisectReport& report, const TextStyle& style) {
  Table table({">Run", "Purpose", "Layers shown", "Result"});
  const BisectRun* failed = nullptr;
  for (const BisectRun& run : report.runs) {
    if (run.failure && failed == nullptr) failed = &run;
    table.Add({std::to_string(&run - report.runs.data() + 1), std::string(Name(run.purpose)),
               SpellRanges(run.layers), Outcome(run)},
              run.failure                ? Tone::kWarning
              : run.wrong_layers.empty() ? Tone::kPlain
                                         : Tone::kBad);
  }
  std::string text =
      Terminal(ToDocument(DiagnosedComparison{report.comparison, report.diagnosis}), style) + "\n" +
      table.Render(style);
  if (failed != nullptr && !failed->log.empty()) {
    text += fmt::format("\nRun {} printed:\n", failed - report.runs.data() + 1);
    for (const std::string& line : LastLines(failed->log)) text += "  " + line + "\n";
  }
  return text;
}

std::string BisectJson(const BisectReport& report) {
  Json json = ToJson(DiagnosedComparison{report.comparison, report.diagnosis});
  json["runs"] = Json::array();
  for (const BisectRun& run : report.runs) {
    json["runs"].push_back(
        {{"purpose", Name(run.purpose)},
         {"layers", run.layers},
         {"wrong_layers", run.wrong_layers},
         {"failure", run.failure ? Json(run.failure->kind) : Json()},
         {"message", Outcome(run)},
         {"log", run.failure ? LastLines(run.log) : std::vector<std::string>()}});
  }
  return JsonText(json);
}

}  // namespace bittrue
