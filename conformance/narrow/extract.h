// Probes and extracted layers as cases: with the inputs and outputs that the whole model has there.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "base/process.h"
#include "conformance/case/case.h"
#include "sim/inputs.h"
#include "sim/model_editor.h"

namespace bittrue {

// Some inputs, layer outputs and outputs of one run of a whole model. They lie in a temporary file,
// since all layers of many frames need not fit in memory.
class CapturedRun {
 public:
  CapturedRun(std::shared_ptr<const Program> program, const Inputs& inputs,
              const std::set<TensorId>& tensors);

  const Program& program() const { return *program_; }
  int64_t frames() const { return frames_; }
  // Its first frames, joined. Threads may call this at once.
  Bytes Read(TensorId id, int64_t frames) const;

 private:
  std::shared_ptr<const Program> program_;
  int64_t frames_;
  std::map<TensorId, size_t> offsets_;
  TemporaryFolder folder_;
  std::optional<InputFile> file_;
};

// All that the layers at these positions read and write.
std::set<TensorId> TensorsAround(const Program& program, std::span<const size_t> layers);

// The positions in Program::layers, rising, of the indices in "7", "3-9" or "1,4-6".
std::vector<size_t> FindLayers(const Program& program, std::string_view indices);
// The outputs of all layers or of those with such indices, then those with a tensor index or name.
std::vector<TensorId> ChooseTensors(const Program& program, bool all,
                                    const std::vector<std::string>& layers,
                                    const std::vector<std::string>& tensors);

// `program` is the one that the submodel was made from.
suite::Case CaseOf(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                   Submodel submodel);
suite::Case CaseOf(const CapturedRun& run, Submodel submodel);
suite::Case CaseWithoutValues(const Program& program, Submodel submodel);

struct SimulatedCase {
  std::vector<Bytes> outputs;
  std::vector<Hazard> hazards;
};

// From its files, as anyone who is given it would load it.
SimulatedCase SimulateCase(const suite::Case& test, InstructionSet kernels);

// Simulates the case, and refuses it unless it gives its expected values with no hazard that
// `original` is free of.
void RequireFaithful(const suite::Case& test, const Program& original,
                     std::string_view advice = "");

// The layers at these rising positions, as a case that has passed that trial. Its name is like
// "layer_7_CONV_2D". Refuses layers that cannot stand alone.
suite::Case ExtractLayers(const ModelEditor& editor, const Inputs& inputs,
                          std::span<const size_t> layers);
// The same, where one run around many layers serves all their cases.
suite::Case ExtractLayers(const ModelEditor& editor, const CapturedRun& run,
                          std::span<const size_t> layers);

// ModelEditor::Probe, tried on sample inputs where it needs a trial.
Submodel TriedProbe(const ModelEditor& editor, const std::vector<TensorId>& tensors, bool stop);

// A model of one file becomes `path`, and one of several goes into that folder. Returns the file to
// load.
Path WriteSubmodel(const Submodel& submodel, const Path& path, const OutputGuard& guard);
// Fails on a folder that holds an input, or something else than a case.
void WriteExtractedCase(const suite::Case& test, const Path& folder, const OutputGuard& guard);

}  // namespace bittrue
