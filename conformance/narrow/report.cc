#include "conformance/narrow/report.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/report.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

// By TensorId. Null for a model input, which may be an output too.
std::vector<const Layer*> Writers(const Program& program) {
  std::vector<const Layer*> writers(program.tensors.size());
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) writers[id] = &layer;
  }
  return writers;
}

// As a POSIX shell reads it back.
std::string ShellWord(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

std::string CompareCall(const ProbeReport& probe) {
  const Program& program = *probe.program;
  std::vector<std::string> words = {"bittrue", "compare",
                                    (program.file.starts_with('-') ? "./" : "") + program.file};
  std::set<TensorId> shown;
  for (const TensorId id : probe.outputs) {
    if (shown.insert(id).second)
      words.push_back(fmt::format("tensor_{}.bin", program.tensors[id].index));
  }
  if (!program.inputs.empty()) words.emplace_back("-i");
  for (size_t k = 0; k < program.inputs.size(); ++k)
    words.push_back(fmt::format("input_{}.bin", k));
  words.insert(words.end(), probe.options.begin(), probe.options.end());
  if (!std::ranges::all_of(program.outputs, [&](TensorId id) { return shown.contains(id); }))
    words.emplace_back("--partial");
  std::ranges::transform(words, words.begin(), ShellWord);
  return Join(words, " ");
}

std::string Outcome(const BisectRun& run) {
  if (run.failure) return run.failure->message;
  if (!run.wrong_layers.empty()) return "wrong: " + FormatRanges(run.wrong_layers);
  return run.is_excused ? "differs, in layers not simulated exactly" : "match";
}

}  // namespace

report::Document ToDocument(const ProbeReport& probe) {
  const Program& program = *probe.program;
  const std::vector<const Layer*> writers = Writers(program);
  Table table({">Output", ">Layer", "Operator", ">Tensor", "Type and shape", "Name"});
  for (size_t k = 0; k < probe.outputs.size(); ++k) {
    const ProgramTensor& tensor = program.tensors[probe.outputs[k]];
    const Layer* layer = writers[probe.outputs[k]];
    table.Add({k, layer != nullptr ? std::to_string(layer->index) : "",
               layer != nullptr ? layer->op : "", tensor.index, Describe(tensor.info),
               Shorten(tensor.info.name)});
  }
  report::Document document;
  document.AddDigest({fmt::format("Wrote {}, with {}:", probe.file.string(),
                                  Counted(std::ssize(probe.outputs), "output")),
                      "", std::move(table), ""});
  document.AddNotes({"Run it on the device, save each output under its tensor's number, and call:",
                     "  " + CompareCall(probe)});
  return document;
}

Json ToJson(const ProbeReport& probe) {
  const Program& program = *probe.program;
  const std::vector<const Layer*> writers = Writers(program);
  Json outputs = Json::array();
  for (const TensorId id : probe.outputs) {
    const ProgramTensor& tensor = program.tensors[id];
    const Layer* layer = writers[id];
    outputs.push_back({{"index", layer != nullptr ? Json(layer->index) : Json()},
                       {"op", layer != nullptr ? Json(layer->op) : Json()},
                       {"tensor", tensor.index},
                       {"name", tensor.info.name},
                       {"dtype", Name(tensor.info.type)},
                       {"shape", tensor.info.shape}});
  }
  return {{"schema", 1},
          {"model", program.file},
          {"file", probe.file.string()},
          {"outputs", outputs},
          {"compare_call", CompareCall(probe)}};
}

report::Document ToDocument(const ExtractionReport& extraction) {
  const suite::Case& test = extraction.test;
  size_t bytes = 0;
  for (const auto& [name, content] : test.files) bytes += content.size();
  report::Document document;
  document.AddNotes(
      {test.info.note,
       fmt::format("Wrote {}: a model of {} bytes, and {} of {} and {}.",
                   extraction.folder.string(), bytes, Counted(test.info.frames, "frame"),
                   Counted(std::ssize(test.inputs), "input"),
                   Counted(std::ssize(test.expected), "expected output"))});
  return document;
}

Json ToJson(const ExtractionReport& extraction) {
  const suite::Case& test = extraction.test;
  return {{"schema", 1},
          {"folder", extraction.folder.string()},
          {"model", test.info.model},
          {"target", test.info.target},
          {"arithmetic", test.info.profile},
          {"frames", test.info.frames},
          {"inputs", test.inputs.size()},
          {"outputs", test.expected.size()},
          {"note", test.info.note}};
}

report::Document ToDocument(const BisectReport& bisection) {
  Table table({">Run", "Purpose", "Layers shown", "Result"});
  std::vector<std::string> in_words;
  const BisectRun* failed = nullptr;
  for (const BisectRun& run : bisection.runs) {
    if (run.failure && failed == nullptr) failed = &run;
    const int64_t number = &run - bisection.runs.data() + 1;
    in_words.push_back(fmt::format("Run {} ({}) showed layers {}: {}", number, Name(run.purpose),
                                   FormatRanges(run.layers), Outcome(run)));
    table.Add({number, Name(run.purpose), FormatRanges(run.layers), Outcome(run)},
              run.failure                ? Tone::kWarning
              : run.wrong_layers.empty() ? Tone::kPlain
                                         : Tone::kBad);
  }
  report::Document document =
      ToDocument(DiagnosedComparison{bisection.comparison, bisection.diagnosis});
  document.AddDigest({""});
  document.sections.push_back(
      {.parts = {{std::move(table), std::move(in_words)}}, .role = report::Role::kNote});
  if (failed == nullptr || failed->log.empty()) return document;
  const std::vector<std::string> log = LastLines(failed->log);
  document.AddDigest({""});
  document.sections.push_back(
      {.title = fmt::format("Run {} printed:", failed - bisection.runs.data() + 1),
       .parts = {log.begin(), log.end()},
       .role = report::Role::kNote});
  return document;
}

Json ToJson(const BisectReport& bisection) {
  Json json = ToJson(DiagnosedComparison{bisection.comparison, bisection.diagnosis});
  json["runs"] = Json::array();
  for (const BisectRun& run : bisection.runs) {
    json["runs"].push_back(
        {{"purpose", Name(run.purpose)},
         {"layers", run.layers},
         {"wrong_layers", run.wrong_layers},
         {"failure", run.failure ? Json(run.failure->kind) : Json()},
         {"message", Outcome(run)},
         {"log", run.failure ? LastLines(run.log) : std::vector<std::string>()}});
  }
  return json;
}

}  // namespace bittrue
