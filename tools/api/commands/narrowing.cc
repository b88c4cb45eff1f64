// probe, extract and bisect, which all cut a model.
#include "conformance/narrow/extract.h"
#include "conformance/narrow/report.h"
#include "conformance/suite/make/c_arrays.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/judging.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {
namespace {

struct CuttingJob {
  CuttingJob(const api::ModelOptions& options, const api::InputOptions& given)
      : model(LoadModel(options)),
        inputs(OpenInputs(*model, given)),
        editor(model->MakeEditor(CompileOptionsOf(options, inputs))) {}

  std::unique_ptr<Model> model;
  Inputs inputs;
  std::unique_ptr<ModelEditor> editor;
};

Result RunBisection(const BisectRequest& request, const Reports& reports,
                    const Progress& progress) {
  if (!request.input_shapes.empty()) {
    Refuse(
        "bisect cannot pass --input-shape to a device. `extract` over all layers writes a model of "
        "fixed shapes to bisect");
  }
  const CuttingJob job(request, request);
  const Program& program = *job.editor->program();
  reports.ProtectInputs(program.files);
  const Device device(request.device.value_or(""), request.timeout);
  reports.ProtectInputs(device.files());
  const OutputGuard guard =
      GuardOf(kKeepCommand, request.force, FilesOf(request, request.inputs), program);
  guard.Protect(device.files());
  BisectReport found = Bisect(*job.editor, job.inputs, device,
                              {CompareOptionsOf(request, reports), !request.no_check,
                               GivenPath(request.keep), guard, progress, ReadTargetFile});
  if (!request.no_diagnosis) {
    found.diagnosis =
        Diagnose(found.comparison, job.inputs, found.evidence, Recompiler(request, job.inputs));
  }
  const auto report = Shared(std::move(found));
  return WithRemovals(Conclude(ResultOf(report), report->comparison, request, reports), guard);
}

}  // namespace

Result Execute(const ProbeRequest& request, const Progress& /*progress*/) {
  Require(request.all || !request.layers.empty() || !request.tensors.empty(),
          "expected --layer, --tensor or --all, to say what the model should expose");
  const std::unique_ptr<Model> model = LoadModel(request);
  const std::unique_ptr<ModelEditor> editor = model->MakeEditor(CompileOptionsOf(request, true));
  const Program& program = *editor->program();
  return InFile(request.model, [&] {
    const std::vector<TensorId> tensors =
        ChooseTensors(program, request.all, request.layers, request.tensors);
    const bool stop = request.stop || (editor->stops_by_default() && !request.to_end);
    const Submodel probe = TriedProbe(*editor, tensors, stop);
    const OutputGuard guard = GuardOf("probe", request.force, FilesOf(request, {}), program);
    const Path path = WriteSubmodel(probe, request.output, guard);
    const ProbeReport report{editor->program(), probe.outputs, path, WordsToLoad(request)};
    return WithRemovals(ResultOf(Shared(report)), guard);
  });
}

Result Execute(const ExtractRequest& request, const Progress& /*progress*/) {
  const CuttingJob job(request, request);
  const Program& program = *job.editor->program();
  suite::Case test = InFile(request.model, [&] {
    return ExtractLayers(*job.editor, job.inputs, FindLayers(program, request.layers));
  });
  test.files[suite::kCaseHeader] = ToBytes(AsBytes(suite::CaseAsCArrays(test, test.name)));
  const OutputGuard guard =
      GuardOf("extract", request.force, FilesOf(request, request.inputs), program);
  WriteExtractedCase(test, request.output, guard);
  test.files.erase(suite::kCaseHeader);
  return WithRemovals(ResultOf(Shared(ExtractionReport{std::move(test), request.output})), guard);
}

Result Execute(const BisectRequest& request, const Progress& progress) {
  const Reports reports(request, "bisect", request.model, FilesOf(request, request.inputs));
  return reports.During([&] { return RunBisection(request, reports, progress); });
}

}  // namespace bittrue::commands
