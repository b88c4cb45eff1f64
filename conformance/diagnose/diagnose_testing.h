// Simulated devices, for the tests of this folder.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/hash.h"
#include "base/testing/files.h"
#include "conformance/diagnose/replay.h"
#include "conformance/diagnose/report.h"
#include "sim/load/load.h"

namespace bittrue::testing {

inline std::shared_ptr<ObservationSeries> SeriesOf(const Observation& seen,
                                                   const TensorInfo& tensor) {
  auto series = std::make_shared<ObservationSeries>(tensor);
  series->Append(seen);
  return series;
}

struct Subject {
  std::unique_ptr<Model> model;
  Inputs inputs;
  std::shared_ptr<const Program> program;

  Subject(const Path& file, const std::vector<Path>& input_files,
          const api::ModelOptions& options = {})
      : model(LoadModel(file, options)),
        inputs(model->OpenInputs(input_files, {})),
        program(Compile("")) {}
  explicit Subject(const Path& folder, const std::string& name = "model.tflite",
                   const api::ModelOptions& options = {})
      : Subject(folder / name, NumberedFiles(folder, "input"), options) {}

  std::shared_ptr<const Program> Compile(const std::string& arithmetic) const {
    return model->Compile(
        {.arithmetic = arithmetic, .first_frame = inputs.Read(0, 1), .frames = inputs.frames()});
  }
  DiagnosedComparison Diagnosed(const Evidence& evidence, bool with_runtimes = true) const {
    DiagnosedComparison report{Compare(program, inputs, evidence)};
    const Recompile recompile = [&](const std::string& name) { return Compile(name); };
    report.diagnosis =
        Diagnose(report.comparison, inputs, evidence, with_runtimes ? recompile : nullptr);
    return report;
  }
};

inline std::string DiagnosisText(const Diagnosis& diagnosis) {
  std::string text;
  for (const Cause& cause : diagnosis.causes)
    text += fmt::format("{}\n  {}\n", CauseTitle(cause), fmt::join(CauseLines(cause), "\n  "));
  for (const OutputEffect& effect : diagnosis.effects) text += Describe(effect) + "\n";
  return text;
}

inline Subject Demo() { return Subject(SourcePath("examples/xnnpack_divergence")); }

inline Subject Tidl() {
  const Path folder = SourcePath("vectors/tidl/every_layer");
  return {folder / "config.txt", std::vector<Path>(), {.tidl = {.root = folder.string()}}};
}

enum class Form { kWhole, kPrefix, kChecksum, kFinal, kSomeLayers };

// What a device with these faults reports, for each frame.
inline Evidence DeviceEvidence(Replay& replay, const Inputs& inputs,
                               const std::vector<Theory>& frames, Form form) {
  Evidence evidence;
  Trace trace;
  const std::vector<TensorId>& outputs = replay.program().outputs;
  for (int64_t frame = 0; frame < std::ssize(frames); ++frame) {
    replay.StartFrame(inputs, frame, {}, frame == 0 ? nullptr : &trace);
    trace = replay.Run(frames[frame]);
    for (const Layer& layer : replay.program().layers) {
      for (const TensorId id : layer.outputs) {
        const bool hidden =
            form == Form::kFinal || (form == Form::kSomeLayers && layer.index % 3 != 2);
        const Value value = replay.Read(trace, id);
        if (!value || (hidden && std::count(outputs.begin(), outputs.end(), id) == 0)) continue;
        Observation seen{*value};
        const int64_t elements = replay.program().info(id).elements();
        if (form == Form::kChecksum) seen = {.crc32 = Crc32(*value)};
        if (form == Form::kPrefix && elements > 64) {
          seen.known.assign(64, true);
          seen.known.resize(elements);
        }
        evidence.dumps[id].push_back({.source = "device",
                                      .first_frame = frame,
                                      .observations = SeriesOf(seen, replay.program().info(id))});
      }
    }
  }
  return evidence;
}

inline Fault OutputFault(const std::string& id, const std::function<void(Bytes&)>& alter) {
  return {id, "", Fault::Kind::kOutput, [alter](AlteredLayer& layer) {
            layer.alter_output = [alter](const LayerFrame&, Bytes& bytes) { alter(bytes); };
            return layer.output.bytes() >= 1024;
          }};
}

class RealDiagnosis : public DataTest {
 protected:
  static Subject Corpus(const std::string& name) {
    return Subject(DataPath("tflite/corpus") / name);
  }
};

}  // namespace bittrue::testing
