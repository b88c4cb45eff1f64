#include "conformance/narrow/extract.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/manifest.h"
#include "base/output_folder.h"
#include "base/text.h"
#include "conformance/report/table.h"
#include "sim/sample_inputs.h"
#include "sim/session.h"

namespace bittrue {
namespace {

std::vector<int> Indices(const Program& program) {
  std::set<int> indices;
  for (const Layer& layer : program.layers) indices.insert(layer.index);
  return {indices.begin(), indices.end()};
}

TensorId FindLayerOutput(const Program& program, const std::string& index_or_name) {
  const std::optional<int64_t> index = ParseInteger(index_or_name);
  std::vector<TensorId> found;
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      if (index ? program.tensors[id].index == *index : program.info(id).name == index_or_name)
        found.push_back(id);
    }
  }
  Require(found.size() == 1, "expected one layer output with the {} '{}', found {}",
          index ? "tensor index" : "name", Printable(index_or_name), found.size());
  return found[0];
}

}  // namespace

CapturedRun::CapturedRun(std::shared_ptr<const Program> program, const Inputs& inputs,
                         const std::set<TensorId>& tensors)
    : program_(std::move(program)), frames_(inputs.frames()) {
  inputs.RequireFit(*program_);
  Session session(program_);
  const Path path = folder_.path() / "values";
  OutputFile file(path);
  size_t end = 0;
  for (int64_t frame = 0; frame < frames_; ++frame) {
    std::set<TensorId> open = tensors;
    const auto take = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (open.erase(id) == 0) continue;
        const ByteSpan value = session.Read(id);
        if (offsets_.emplace(id, end).second) end += value.size() * frames_;
        file.Write(offsets_[id] + frame * value.size(), value);
      }
    };
    inputs.Feed(frame, session);
    take(program_->inputs);
    session.Run([&](size_t layer) { take(program_->layers[layer].outputs); });
    take(program_->outputs);
  }
  file.Commit();
  file_.emplace(path);
}

std::set<TensorId> TensorsAround(const Program& program, std::span<const size_t> layers) {
  std::set<TensorId> tensors;
  for (const size_t position : layers) {
    const Layer& layer = program.layers.at(position);
    tensors.insert(layer.inputs.begin(), layer.inputs.end());
    tensors.insert(layer.outputs.begin(), layer.outputs.end());
  }
  return tensors;
}

Bytes CapturedRun::Read(TensorId id, int64_t frames) const {
  Bytes values(program_->info(id).bytes() * frames);
  file_->Read(offsets_.at(id), values);
  return values;
}

std::vector<size_t> FindLayers(const Program& program, std::string_view indices) {
  const std::vector<int> known = Indices(program);
  std::set<size_t> positions;
  for (size_t start = 0, end = 0; start <= indices.size(); start = end + 1) {
    end = std::min(indices.find(',', start), indices.size());
    const std::string_view range = indices.substr(start, end - start);
    const size_t dash = range.find('-');
    const std::optional<int64_t> first = ParseInteger(range.substr(0, dash));
    const std::optional<int64_t> last =
        dash == std::string_view::npos ? first : ParseInteger(range.substr(dash + 1));
    Require(first && last && *first <= *last, "expected layers like 7, 3-9 or 1,4-6, found '{}'",
            Printable(indices));
    for (const int64_t index : {*first, *last}) {
      Require(std::binary_search(known.begin(), known.end(), index),
              "there is no layer {}: the layers are {}", index, FormatRanges(known));
    }
    for (size_t position = 0; position < program.layers.size(); ++position) {
      const int index = program.layers[position].index;
      if (*first <= index && index <= *last) positions.insert(position);
    }
  }
  return {positions.begin(), positions.end()};
}

std::vector<TensorId> ChooseTensors(const Program& program, bool all,
                                    const std::vector<std::string>& layers,
                                    const std::vector<std::string>& tensors) {
  std::vector<size_t> positions(all ? program.layers.size() : 0);
  std::iota(positions.begin(), positions.end(), 0);
  if (!all && !layers.empty()) positions = FindLayers(program, Join(layers, ","));
  std::vector<TensorId> chosen;
  for (const size_t position : positions) Append(chosen, program.layers[position].outputs);
  for (const std::string& name : tensors) chosen.push_back(FindLayerOutput(program, name));
  Require(!chosen.empty(), "the chosen layers have no output");
  return chosen;
}

suite::Case CaseOf(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                   Submodel submodel) {
  std::set<TensorId> ends(submodel.inputs.begin(), submodel.inputs.end());
  ends.insert(submodel.outputs.begin(), submodel.outputs.end());
  return CaseOf(CapturedRun(program, inputs, ends), std::move(submodel));
}

suite::Case CaseWithoutValues(const Program& program, Submodel submodel) {
  return {.info = {.target = submodel.target,
                   .profile = program.arithmetic,
                   .model = submodel.model,
                   .network = submodel.network,
                   .params = submodel.params},
          .files = std::move(submodel.files)};
}

suite::Case CaseOf(const CapturedRun& run, Submodel submodel) {
  const std::vector<TensorId> inputs = submodel.inputs, outputs = submodel.outputs;
  const int64_t frames = submodel.first_frame_only ? 1 : run.frames();
  suite::Case test = CaseWithoutValues(run.program(), std::move(submodel));
  test.info.frames = frames;
  test.info.oracle = fmt::format("{} of the whole model", suite::kOwnOracle);
  for (const TensorId id : inputs) test.inputs.push_back(run.Read(id, frames));
  for (const TensorId id : outputs) test.expected.push_back(run.Read(id, frames));
  return test;
}

SimulatedCase SimulateCase(const suite::Case& test, InstructionSet kernels) {
  const TemporaryFolder folder;
  suite::WriteCase(test, folder.path());
  const suite::LoadedCase loaded =
      suite::LoadCase(folder.path(), suite::ReadCaseInfo(folder.path()), {.kernels = kernels});
  return {Simulate(loaded.program, loaded.inputs), loaded.program->hazards};
}

void RequireFaithful(const suite::Case& test, const Program& original, std::string_view advice) {
  std::string fault;
  try {
    const SimulatedCase simulated = SimulateCase(test, original.kernels);
    if (original.hazards.empty() && !simulated.hazards.empty()) {
      fault = simulated.hazards[0].message;
    } else if (simulated.outputs != test.expected) {
      fault = "its values differ";
    }
  } catch (const Error& error) {
    fault = error.cause();
  }
  if (!fault.empty())
    Refuse("the new model would not compute what the original does: {}{}", fault, advice);
}

suite::Case ExtractLayers(const ModelEditor& editor, const Inputs& inputs,
                          std::span<const size_t> layers) {
  return ExtractLayers(
      editor, CapturedRun(editor.program(), inputs, TensorsAround(*editor.program(), layers)),
      layers);
}

suite::Case ExtractLayers(const ModelEditor& editor, const CapturedRun& run,
                          std::span<const size_t> layers) {
  const std::shared_ptr<const Program>& program = editor.program();
  const Layer& first = program->layers.at(layers.front());
  const Layer& last = program->layers.at(layers.back());
  const std::string what =
      layers.size() == 1 ? Describe(first) : fmt::format("layers {}-{}", first.index, last.index);
  return AtPlace(what, [&] {
    const auto first_frame = [&](TensorId id) { return run.Read(id, 1); };
    suite::Case test = CaseOf(run, editor.Extract(layers, first_frame));
    RequireFaithful(test, *program, ". Try a range that includes the layers before");
    test.name = layers.size() == 1 ? fmt::format("layer_{}_{}", first.index, first.op)
                                   : fmt::format("layers_{}_{}", first.index, last.index);
    std::ranges::replace_if(
        test.name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    test.info.note = fmt::format("From {}: {}.", Path(program->file).filename().string(), what);
    const auto assumed = [&](size_t at) { return program->layers[at].basis == Basis::kAssumed; };
    if (std::any_of(layers.begin(), layers.end(), assumed))
      test.info.note += " The expected values rest on an assumed rule.";
    return test;
  });
}

Submodel TriedProbe(const ModelEditor& editor, const std::vector<TensorId>& tensors, bool stop) {
  Submodel submodel = editor.Probe(tensors, stop);
  if (editor.probes_need_trial()) {
    constexpr int kFrames = 2;  // The second shows whether state is kept.
    const std::shared_ptr<const Program>& program = editor.program();
    RequireFaithful(
        CaseOf(program, SampleInputs(program, kFrames), submodel), *program,
        stop ? ". Try fewer layers at once, or --to-end" : ". Try one layer, with --stop");
  }
  return submodel;
}

Path WriteSubmodel(const Submodel& submodel, const Path& path, const OutputGuard& guard) {
  if (submodel.files.size() == 1) {
    WriteGuardedFiles({{path, submodel.files.begin()->second}}, guard);
    return path;
  }
  OutputFolder folder(path, guard);
  for (const auto& [name, content] : submodel.files) folder.Write(name, content);
  folder.Commit();
  return path / submodel.model;
}

void WriteExtractedCase(const suite::Case& test, const Path& folder, const OutputGuard& guard) {
  // "new/.." exists only once it has been written to.
  std::error_code absent;
  const Path place = weakly_canonical(folder, absent);
  for (const auto& entry : std::filesystem::directory_iterator(place, absent)) {
    guard.RequireNotAnInput(entry.path());
    InFile(folder.string(), [&] {
      Require(guard.force() || exists(place / suite::kCaseFile) ||
                  entry.path().filename() == Manifest::kName,
              "expected a new or empty folder, or an earlier case to replace, found other files; "
              "--force writes the case among them");
    });
  }
  suite::WriteCase(test, folder, guard);
}

}  // namespace bittrue
