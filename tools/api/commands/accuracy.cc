#include "conformance/accuracy/accuracy.h"

#include "base/manifest.h"
#include "base/process.h"
#include "conformance/targets/table/table.h"
#include "formats/dumps/npy.h"
#include "tools/api/commands/arrays.h"
#include "tools/api/commands/loading.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {
namespace {

// The same settings for another of the models, which keeps its own arithmetic.
std::shared_ptr<const Program> LoadUncompiled(api::ModelOptions options, const std::string& model) {
  options.model = model;
  options.content = options.source = options.debug_db = options.arithmetic = options.embedded = "";
  options.modules.clear();
  options.method.clear();
  options.stream = {};
  return LoadProgram(options);
}

// A compiled model's shapes are fixed, so the input shapes are for a model that needs them.
std::shared_ptr<const Program> LoadQuantized(api::ModelOptions options, const Requantizer* compiler,
                                             const std::string& float_model) {
  const std::vector<api::Shape> shapes = std::exchange(options.input_shapes, {});
  if (compiler != nullptr)
    return compiler->load(options, float_model)->Compile(CompileOptionsOf(options));
  std::shared_ptr<const Program> program = LoadProgram(options);
  if (shapes.empty() || !TargetOf(*program).runs_source_models) return program;
  options.input_shapes = shapes;
  return LoadProgram(options);
}

struct Measurement {
  explicit Measurement(const api::AccuracyRequest& request)
      : compiler(request.content.empty() ? RequantizerOf(request.model) : nullptr),
        float_program(LoadUncompiled(request, request.float_model)),
        program(LoadQuantized(request, compiler, request.float_model)),
        options{.data = {.paths = Paths(request.inputs),
                         .image = request.image,
                         .raw_is_quantized = request.raw_is_quantised,
                         .not_data = {request.baseline, request.output}},
                .labels = {.file = GivenPath(request.labels),
                           .from_folders = request.folder_labels,
                           .classes = GivenPath(request.classes),
                           .offset = request.label_offset},
                .labelled_output = request.label_output,
                .reset_every_frame = request.reset_state,
                .threads = request.threads} {
    if (compiler != nullptr) {
      options.namesakes = compiler->namesakes(*float_program, *program);
    } else if (!request.source.empty()) {
      options.source = LoadUncompiled(request, request.source);
    }
    if (!request.input_arrays.empty()) UseArrays(request);
    if (!request.label_values.empty()) UseLabels(request.label_values);
  }

  void UseArrays(const api::AccuracyRequest& request) {
    Require(request.inputs.empty(), "expected the data as files or as arrays, found both");
    std::vector<TensorInfo> inputs;
    for (const TensorId id : float_program->inputs) {
      options.data.paths.emplace_back(fmt::format("array {}", inputs.size()));
      inputs.push_back(float_program->info(id));
    }
    options.data.arrays = InputFrames(request.input_arrays, inputs);
  }

  // Through a file, so that they meet the checks that any labels do.
  void UseLabels(const std::vector<int64_t>& values) {
    Require(!options.labels.file, "expected the labels as a file or as values, found both");
    Bytes file = npy::WriteHeader(ElementType::kInt64, {std::ssize(values)});
    const ByteSpan data = AsBytes(values);
    file.insert(file.end(), data.begin(), data.end());
    options.labels.file = folder.emplace().path() / "labels.npy";
    WriteFile(*options.labels.file, file);
  }

  const Requantizer* compiler;
  std::shared_ptr<const Program> float_program, program;
  AccuracyOptions options;
  std::optional<TemporaryFolder> folder;
};

std::vector<std::string> AccuracyInputs(const api::AccuracyRequest& request) {
  return FilesOf(request, request.inputs,
                 {request.float_model, request.labels, request.classes, request.baseline});
}

void RequireFreeOutput(const api::AccuracyRequest& request) {
  RequireNotAnInput(request.output, Paths(AccuracyInputs(request)));
  for (const std::string& folder : request.inputs) {
    std::vector<Path> data = FilesUnder(folder);
    std::erase_if(data, std::not_fn(accuracy::IsDataPath));
    RequireNotAnInput(request.output, data);
  }
  const OutputFile trial(request.output);
  Require(!accuracy::IsDataPath(request.output),
          "{}: expected a name for a JSON report, found that of a data file", request.output);
  RequireReplaceable(request.output, R"({"schema": 1, "report": "accuracy")", request.force);
}

Result Measure(const api::AccuracyRequest& request, const Reports& reports,
               const Progress& progress) {
  if (!request.output.empty()) RequireFreeOutput(request);
  std::optional<Baseline> baseline;
  if (!request.baseline.empty()) baseline = Baseline::Read(request.baseline);
  Measurement job(request);
  job.options.maps = reports.wants_maps();
  job.options.progress = progress;
  job.options.parts = request.parts;
  job.options.baseline = std::move(baseline);
  job.options.tolerances = {request.tolerance, request.top1_tolerance, request.require_all};

  const auto report = Shared(MeasureAccuracy(job.float_program, job.program, job.options));
  Result result = ResultOf(report);
  if (!request.output.empty()) {
    RequireFreeOutput(request);  // A file may have appeared during the work.
    WriteFile(request.output, AsBytes(result.json()));
  }
  reports.Write(result.document, result);
  if (report->verdict() == AccuracyReport::Verdict::kWorse || !report->hazards.empty()) {
    result.status = Status::kFound;
  } else if (report->verdict() == AccuracyReport::Verdict::kInconclusive) {
    result.status = Status::kNoVerdict;
    result.messages.push_back(Headline(*report));
  }
  return result;
}

}  // namespace

Result Execute(const api::AccuracyRequest& request, const Progress& progress) {
  const Reports reports(request, "accuracy", Against(request.model, {request.float_model}),
                        AccuracyInputs(request));
  reports.ProtectInputs({request.output});
  return reports.During([&] { return Measure(request, reports, progress); });
}

std::string ExecutePart(const api::AccuracyRequest& request, int index, int count) {
  const Measurement job(request);
  return MeasureAccuracyPart(job.float_program, job.program, job.options, index, count);
}

}  // namespace bittrue::commands
