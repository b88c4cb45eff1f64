// probe, extract and bisect, which all cut a model.
#include "base/error.h"
#include "conformance/narrow/extract.h"
#include "conformance/narrow/reports.h"
#include "conformance/suite/c_arrays.h"
#include "tools/cli/commands.h"
#include "tools/cli/device_options.h"
#include "tools/cli/judging.h"
#include "tools/cli/loading.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

struct ProbeArguments : Arguments {
  std::string output;
  std::vector<std::string> layers, tensors;
  bool all = false, stop = false, to_end = false;
};

struct ExtractArguments : Arguments {
  std::string output, layers;
};

struct BisectArguments : JudgingArguments {
  DeviceArguments device;
  bool no_check = false;
};

struct CuttingJob {
  std::unique_ptr<Model> model;
  Inputs inputs;
  std::unique_ptr<Cutter> cutter;
};

CuttingJob LoadCuttingJob(const Arguments& arguments) {
  std::unique_ptr<Model> model = LoadModel(arguments);
  Inputs inputs =
      model->OpenInputs({arguments.inputs.begin(), arguments.inputs.end()}, arguments.image);
  std::unique_ptr<Cutter> cutter = Cutter::Open(*model, OptionsOf(arguments, inputs));
  return {std::move(model), std::move(inputs), std::move(cutter)};
}

std::vector<Path> InputFiles(const Arguments& arguments, const Program& program) {
  std::vector<Path> files = program.files;
  for (const std::string& name : FilesOf(arguments)) files.emplace_back(name);
  return files;
}

ExitStatus WriteProbe(const ProbeArguments& arguments) {
  Require(!arguments.stop || !arguments.to_end, "--stop and --to-end exclude each other");
  Require(arguments.all || !arguments.layers.empty() || !arguments.tensors.empty(),
          "expected --layer, --tensor or --all, to say what the model should expose");
  std::unique_ptr<Model> model;
  std::unique_ptr<Cutter> cutter = Cutter::OpenOutline(arguments.model);
  if (!cutter || !arguments.source.empty() || !arguments.debug_database.empty()) {
    model = LoadModel(arguments);
    cutter = Cutter::Open(*model, OptionsOf(arguments));
  }
  const Program& program = *cutter->program();
  return InFile(arguments.model, [&] {
    const std::vector<TensorId> tensors =
        ChooseTensors(program, arguments.all, arguments.layers, arguments.tensors);
    const bool stop = arguments.stop || (cutter->stops_by_default() && !arguments.to_end);
    const Excerpt probe = TriedProbe(*cutter, tensors, stop);
    const Path path = WriteExcerpt(probe, arguments.output, InputFiles(arguments, program));
    Print(arguments.json ? ProbeJson(program, probe, path) : ProbeText(program, probe, path));
    return kDone;
  });
}

ExitStatus WriteExtraction(const ExtractArguments& arguments) {
  const CuttingJob job = LoadCuttingJob(arguments);
  const Program& program = *job.cutter->program();
  suite::Case test = InFile(arguments.model, [&] {
    return ExtractLayers(*job.cutter, job.inputs, FindLayers(program, arguments.layers));
  });
  test.files["case.h"] = ToBytes(AsBytes(suite::CaseAsCArrays(test, test.name)));
  WriteCaseSparing(test, arguments.output, InputFiles(arguments, program));
  test.files.erase("case.h");
  Print(arguments.json ? ExtractionJson(test, arguments.output)
                       : ExtractionText(test, arguments.output));
  return kDone;
}

ExitStatus RunBisection(const BisectArguments& arguments, const Reports& reports) {
  if (!arguments.input_shapes.empty()) {
    Refuse(
        "a device cannot be told --input-shape. `extract` over all layers writes a model of fixed "
        "shapes to bisect");
  }
  const CuttingJob job = LoadCuttingJob(arguments);
  reports.Spare(job.cutter->program()->files);
  const Device device(arguments.device.command, arguments.device.seconds);
  ProgressBar bar;
  BisectReport report = Bisect(*job.cutter, job.inputs, device,
                               {{.tolerances = arguments.tolerances,
                                 .require_all = arguments.require_all,
                                 .map_differences = reports.wants_maps()},
                                !arguments.no_check,
                                GivenPath(arguments.device.keep),
                                InputFiles(arguments, *job.cutter->program()),
                                bar.callback()});
  bar.Clear();
  if (!arguments.no_diagnosis) {
    report.comparison.diagnosis =
        Diagnose(report.comparison, job.inputs, report.evidence, Recompiler(arguments, job.inputs));
  }
  reports.Write(report.comparison);
  Print(arguments.json ? BisectJson(report) : BisectText(report, OutputStyle()));
  return StatusOf(report.comparison);
}

}  // namespace

Command ProbeCommand() {
  const auto arguments = std::make_shared<ProbeArguments>();
  const Options own = {
      {"-o,--output", &arguments->output, "The new model; for TIDL, a folder", true},
      {"--layer,--layers", &arguments->layers, "Expose these layers' outputs: 7, 3-9 or 1,4-6"},
      {"--tensor", &arguments->tensors, "Expose the layer output with this index or name"},
      {"--all", &arguments->all, "Expose every layer's outputs"},
      {"--stop", &arguments->stop,
       "End after the last of them, and have no other outputs (the default for Ethos-U)"},
      {"--to-end", &arguments->to_end,
       "Run the whole model, and keep its outputs (the default otherwise)"}};
  return {"probe",
          "Write a model whose outputs are inner tensors",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments)},
          [arguments] { return WriteProbe(*arguments); }};
}

Command ExtractCommand() {
  const auto arguments = std::make_shared<ExtractArguments>();
  const Options own = {
      {"--layer,--layers", &arguments->layers, "A layer or a range: 7 or 3-9", true},
      {"-o,--output", &arguments->output, "The folder for the case", true}};
  return {"extract",
          "Write some layers as a small model, with their real inputs and expected outputs",
          {ModelOptions(*arguments), own, SimulationOptions(*arguments), InputOptions(*arguments)},
          [arguments] { return WriteExtraction(*arguments); }};
}

Command BisectCommand() {
  const auto arguments = std::make_shared<BisectArguments>();
  Options own = DeviceOptions(arguments->device);
  own[0].required = true;
  own.push_back({"--no-check", &arguments->no_check,
                 "Only search: do not look at the layers that the search passed over"});
  return {"bisect",
          "Find the first layer that a device gets wrong, by running probes on it",
          {ModelOptions(*arguments), own, JudgingOptions(*arguments), SimulationOptions(*arguments),
           InputOptions(*arguments), ReportOptions(arguments->reports)},
          [arguments] {
            const Reports reports(arguments->reports, "bisect", arguments->model,
                                  FilesOf(*arguments));
            return reports.During([&] { return RunBisection(*arguments, reports); });
          }};
}

}  // namespace bittrue::cli
