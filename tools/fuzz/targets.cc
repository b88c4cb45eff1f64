#include "tools/fuzz/targets.h"

#include <random>
#include <stdexcept>

#include "base/manifest.h"
#include "conformance/accuracy/baseline.h"
#include "conformance/accuracy/labels.h"
#include "conformance/case/case.h"
#include "conformance/check/report.h"
#include "conformance/compare/against.h"
#include "conformance/diagnose/report.h"
#include "conformance/evidence/files/array_file.h"
#include "conformance/evidence/files/read.h"
#include "conformance/report/json_text.h"
#include "conformance/report/program_report.h"
#include "conformance/report/writers.h"
#include "conformance/suite/baseline.h"
#include "conformance/suite/report.h"
#include "conformance/suite/run.h"
#include "conformance/suite/stored.h"
#include "conformance/targets/c7x/target.h"
#include "conformance/targets/c7x/trace_set.h"
#include "conformance/targets/table/table.h"
#include "conformance/targets/tidl/report.h"
#include "conformance/targets/tidl/timeline.h"
#include "formats/ethosu/weight_order.h"
#include "sim/arithmetics/arithmetics.h"
#include "sim/description.h"
#include "sim/load/load.h"
#include "sim/load/model_file.h"
#include "sim/model_editor.h"
#include "sim/session.h"

namespace bittrue::fuzz {
namespace {

using ProgramPointer = std::shared_ptr<const Program>;

template <class Action>
void Attempt(Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.cause().empty()) throw std::logic_error("a refusal has no message");
  }
}

// Independent choices take different primes.
bool Chosen(const Trial& trial, uint32_t one_in) { return trial.choice % one_in == 0; }

template <class Items>
const auto& Pick(const Trial& trial, const Items& items) {
  return items[(trial.choice >> 16) % items.size()];
}

void TryCheck(const Trial& trial, const Path& path, CheckRequest request,
              const std::string& target = "") {
  request.model = path;
  request.target = target;
  Attempt([&] {
    const CheckReport report = CheckOnTarget(request);
    if (Chosen(trial, 7)) JsonText(ToJson(report));
    if (Chosen(trial, 7)) Terminal(ToDocument(report, true));
  });
}

// Two frames: noise, then small values that can serve as indices.
std::vector<Bytes> RunOnNoise(const ProgramPointer& program, const Trial& trial) {
  Session session(program);
  std::minstd_rand random(trial.choice);
  std::vector<Bytes> results;
  for (const bool small : {Chosen(trial, 2), !Chosen(trial, 2)}) {
    for (size_t k = 0; k < program->inputs.size(); ++k) {
      const TensorInfo& info = program->info(program->inputs[k]);
      const std::span<uint8_t> input = session.Input(k);
      for (size_t i = 0; i < input.size(); ++i) {
        const bool bit = small || info.type == ElementType::kBool;
        input[i] = !bit ? random() >> 8 : i % SizeOf(info.type) == 0 ? random() % 2 : 0;
      }
    }
    session.Run([&](size_t position) {
      const Layer& layer = program->layers[position];
      if (layer.describe && Chosen(trial, 11)) Attempt([&] { layer.describe(session); });
      for (const TensorId id : layer.outputs) {
        if (program->info(id).type != ElementType::kFloat32)
          results.push_back(ToBytes(session.Read(id)));
      }
    });
  }
  session.Hazards();
  return results;
}

// Whatever a model is, the fast kernels must give what the plain ones give.
void TryRun(const Trial& trial, const Model& model, CompileOptions options = {}) {
  const ProgramPointer program = model.Compile(options);
  if (Chosen(trial, 13)) Terminal(ToDocument(ProgramInspection{program, model.Disassemble()}));
  if (Chosen(trial, 13)) JsonText(ToJson(ProgramInspection{program}));
  const std::vector<Bytes> results = RunOnNoise(program, trial);
  if (!Chosen(trial, 3)) return;
  options.kernels = InstructionSet::kReference;
  if (RunOnNoise(model.Compile(options), trial) != results)
    throw std::logic_error("the kernels disagree");
}

void FuzzTflite(const Trial& trial) {
  static const std::vector<std::string> kTargets = {"tflite",        "tflm",  "ethos-u55-128",
                                                    "ethos-u85-256", "am68a", "am62a"};
  static const std::vector<std::string> kArithmetics = graph::ArithmeticNames();
  const Path path = trial.folder / trial.files.begin()->first;
  if (trial.choice % 5 < 2) TryCheck(trial, path, {}, Pick(trial, kTargets));
  TryRun(trial, *LoadModel(path), {Pick(trial, kArithmetics)});
}

void FuzzEthosu(const Trial& trial) {
  // Any bytes are a weight stream.
  const ByteSpan last = trial.files.rbegin()->second;
  const ByteSpan stream = last.last(std::min<size_t>(last.size(), trial.choice % 512));
  Attempt([&] { ethosu::DecodeWeights(stream, 4096); });
  Attempt([&] { ethosu::DecodeFastWeights(stream); });

  const Path path = trial.folder / *Path(trial.files.rbegin()->first).begin();
  CheckRequest memory;
  memory.arena = memory.sram = 1024;
  if (Chosen(trial, 5)) TryCheck(trial, path, memory);
  api::ModelOptions options;
  if (trial.files.contains("debug.xml")) options.debug_db = trial.folder / "debug.xml";
  TryRun(trial, *LoadModel(path, options), {.all_intermediates = Chosen(trial, 17)});
}

void FuzzTosa(const Trial& trial) {
  api::ModelOptions options;
  if (trial.files.contains("debug.json")) options.modules = trial.folder / "debug.json";
  const std::unique_ptr<Model> model = LoadModel(trial.folder / "model.tosa", options);
  if (Chosen(trial, 5)) Terminal(ToDocument(ProgramInspection{model->Outline()}));
  TryRun(trial, *model, {.unfolded = Chosen(trial, 2)});
}

void FuzzOnnx(const Trial& trial) {
  static const std::vector<std::string> kArithmetics =
      graph::ArithmeticNames(graph::OnnxRuntimes());
  const Path path = trial.folder / "model.onnx";
  if (Chosen(trial, 5)) TryCheck(trial, path, {}, Chosen(trial, 2) ? "onnx" : "am69a");
  const std::unique_ptr<Model> model = LoadModel(path);
  TryRun(trial, *model, {.arithmetic = Pick(trial, kArithmetics), .unfolded = Chosen(trial, 7)});
  if (!Chosen(trial, 2)) return;
  const std::unique_ptr<ModelEditor> editor = model->MakeEditor({});
  const std::vector<Layer>& layers = editor->program()->layers;
  if (layers.empty()) return;
  const size_t position = trial.choice / 2 % layers.size();
  editor->Probe(layers[position].outputs, Chosen(trial, 3));
  editor->Extract({&position, 1}, {});
}

void FuzzExecuTorch(const Trial& trial) {
  static const std::vector<std::string> kArithmetics =
      graph::ArithmeticNames(graph::ExecuTorchRuntimes());
  const Path path = trial.folder / trial.files.begin()->first;
  if (Chosen(trial, 5)) TryCheck(trial, path, {});
  api::ModelOptions options;
  if (Chosen(trial, 7) && trial.files.contains("source.tosa"))
    options.source = trial.folder / "source.tosa";
  const std::unique_ptr<Model> model = LoadModel(path, options);
  TryRun(trial, *model, {Pick(trial, kArithmetics)});
  if (!Chosen(trial, 2)) return;
  const std::unique_ptr<ModelEditor> editor = model->MakeEditor({});
  const std::vector<Layer>& layers = editor->program()->layers;
  if (layers.empty()) return;
  const Submodel probe = editor->Probe(Pick(trial, layers).outputs, Chosen(trial, 11));
  ParseModel(probe.files.at(probe.model), probe.model)->Compile({});
}

// Files of weights and of options make it a bare stream.
void FuzzFirmware(const Trial& trial) {
  constexpr std::array kChoices = {"0", "1", "model", "0x40"};
  const std::string& name = trial.files.begin()->first;
  Attempt([&] {
    const ProgramInspection listing{.file = name, .embedded = EmbeddedModels(trial.files.at(name))};
    JsonText(ToJson(listing));
    Terminal(ToDocument(listing));
  });
  api::ModelOptions options{.embedded = Chosen(trial, 2) ? "" : Pick(trial, kChoices)};
  if (trial.files.contains("weights")) options.stream.weights = (trial.folder / "weights").string();
  for (const auto& [file, list] : {std::pair{"stream-input", &options.stream.inputs},
                                   std::pair{"stream-output", &options.stream.outputs},
                                   std::pair{"region", &options.stream.regions}}) {
    if (trial.files.contains(file)) list->emplace_back(AsText(trial.files.at(file)));
  }
  if (Chosen(trial, 5)) options.stream.embedded_weights = "weights";
  if (Chosen(trial, 7)) options.stream.npu = "u55-64";
  if (Chosen(trial, 11))
    TryCheck(trial, trial.folder / name,
             {{.embedded = options.embedded, .stream = options.stream}});
  TryRun(trial, *LoadModel(trial.folder / name, options), {});
}

void FuzzTidl(const Trial& trial) {
  if (const auto log = trial.files.find("timestamps.log"); log != trial.files.end()) {
    const tidl::Timeline timeline = tidl::MakeTimeline(tidl::ReadTimestampLog(log->second));
    Terminal(ToDocument(timeline));
    JsonText(ToJson(timeline));
    TimelineSvg(timeline);
    return;
  }
  api::ModelOptions options{.tidl = {.root = trial.folder, .pipeline = Chosen(trial, 17)}};
  if (Chosen(trial, 19)) options.tidl.group = 2;
  const Path path = trial.folder / "config.txt";
  if (Chosen(trial, 5)) TryCheck(trial, path, {{.tidl = options.tidl}});
  const std::shared_ptr<const Model> model = LoadModel(path, options);
  if (const auto inspection = Chosen(trial, 13) ? tidl::Inspect(model) : std::nullopt) {
    Terminal(inspection->document());
    inspection->json();
    inspection->converted();
  }
  Attempt([&] { model->OpenInputs({}, {}).Read(0, 1); });
  TryRun(trial, *model);
}

void Judge(const Trial& trial, const ProgramPointer& program, const Inputs& inputs,
           const Evidence& evidence) {
  DiagnosedComparison report{
      Compare(program, inputs, evidence, {.map_differences = Chosen(trial, 5)})};
  if (Chosen(trial, 31)) report.diagnosis = Diagnose(report.comparison, inputs, evidence);
  if (Chosen(trial, 7)) Terminal(ToDocument(report));
  if (Chosen(trial, 11)) JsonText(ToJson(report));
}

void FuzzC7x(const Trial& trial) {
  const Path artifacts = trial.folder / "artifacts";
  if (Chosen(trial, 2)) {
    CheckRequest options;
    if (Chosen(trial, 5)) options.log = trial.folder / "board.log";
    TryCheck(trial, artifacts, options, Chosen(trial, 3) ? "am62a" : "");
    if (const auto inspection = c7x::InspectPath(artifacts)) {
      Terminal(inspection->document());
      if (Chosen(trial, 7)) inspection->json();
    }
    return;
  }
  const std::unique_ptr<c7x::C7xModel> model = c7x::C7xModel::Load({artifacts});
  Attempt([&] { TryRun(trial, *model); });
  c7x::TraceSet traces({trial.folder / "traces"});
  const ObservedRun run = c7x::MatchToNet(*model, {}, std::nullopt, traces);
  Judge(trial, run.program, run.inputs, run.evidence);
}

void FuzzDumps(const Trial& trial) {
  static std::map<std::string, suite::LoadedCase> cases;
  const auto entry = trial.files.find(kCaseEntry);
  if (entry == trial.files.end()) return;
  const Path folder = Path(BITTRUE_SOURCE_DIR) / AsText(entry->second);
  if (!cases.contains(folder))
    cases.emplace(folder, suite::LoadCase(folder, suite::ReadCaseInfo(folder)));
  const suite::LoadedCase& test = cases.at(folder);

  std::vector<Path> dumps = {trial.folder / "dump"};
  if (trial.files.size() == 2 && !Chosen(trial, 3)) {
    const Path file = trial.folder / trial.files.rbegin()->first;
    dumps = {exists(file) ? file : file.parent_path()};
  }
  if (Chosen(trial, 13)) Attempt([&] { FindRuntimeFile(dumps); });
  if (Chosen(trial, 17)) {
    Attempt([&] {
      TwoSets sets =
          ReadTwoSets(*test.program, dumps, dumps, std::nullopt, {.target_files = ReadTargetFile});
      Compare(sets.reference, sets.device);
    });
  }
  Judge(trial, test.program, test.inputs,
        ReadEvidence(test.program, test.inputs, dumps,
                     {.show_log = Chosen(trial, 19), .target_files = ReadTargetFile}));
}

void FuzzInputs(const Trial& trial) {
  static const std::vector<ElementType> kTypes = {
      ElementType::kInt8,  ElementType::kInt8, ElementType::kUint8,  ElementType::kInt16,
      ElementType::kInt64, ElementType::kBool, ElementType::kFloat32};
  // The shape of input_seeds.py.
  TensorInfo tensor{"", Pick(trial, kTypes), {1, 2, 4, 3}};
  if (IsNarrow(tensor.type)) tensor.quantization.channels = {{0.25F, 3}};
  const Path path = trial.folder / trial.files.begin()->first;
  Attempt([&] {
    const OpenedArray opened =
        OpenArray({path}, tensor, Shape{1, 3, 2, 4}, Chosen(trial, 2) ? 1 : 4);
    if (opened.doubt.empty()) opened.frames.Read(0, opened.frames.count());
  });
  const Inputs inputs = Inputs::Open({path}, {tensor});
  inputs.Read(0, inputs.frames());
}

void FuzzSuite(const Trial& trial) {
  const auto given = [&](const char* name) {
    return exists(trial.folder / name) ? std::optional(trial.folder / name) : std::nullopt;
  };
  if (const auto path = given("accuracy.json")) Baseline::Read(*path);
  if (given("labels")) {
    const accuracy::LabelOptions options{trial.folder / trial.files.rbegin()->first, false,
                                         Chosen(trial, 3) ? std::nullopt : given("classes.txt"),
                                         Chosen(trial, 5) ? 1 : 0};
    ReadLabels(options, {{"a.png", 0, 1}, {"b.png", 1, 1}, {"c.png", 2, 1}}, 1, 8);
  }
  if (given(Manifest::kName)) {
    const Manifest manifest(trial.folder);
    for (const Path& name : manifest.Names("run")) manifest.IsUnchanged(name, "run");
  }
  suite::SuiteReport report;
  if (const auto path = given("report.json")) {
    report = suite::MergeShards({suite::ReadSuiteReport(*path)});
  } else if (const auto root = given("suite")) {
    report = suite::RunSuite(*root,
                             {.results = given("board.log") ? given("board.log") : given("results"),
                              .journal = given("journal"),
                              .skip_diagnosis = !Chosen(trial, 31),
                              .target_files = ReadTargetFile});
  }
  if (const auto path = given("baseline")) suite::Baseline::Read(*path).Apply(report);
  bittrue::report::Terminal(ToDocument(report), {});
  JsonText(ToJson(report));
}

}  // namespace

const std::map<std::string, Target>& Targets() {
  static const std::map<std::string, Target> kAll = {
      {"tflite", FuzzTflite}, {"ethosu", FuzzEthosu},         {"tidl", FuzzTidl},
      {"c7x", FuzzC7x},       {"dumps", FuzzDumps},           {"logs", FuzzDumps},
      {"suite", FuzzSuite},   {"inputs", FuzzInputs},         {"firmware", FuzzFirmware},
      {"tosa", FuzzTosa},     {"executorch", FuzzExecuTorch}, {"onnx", FuzzOnnx}};
  return kAll;
}

}  // namespace bittrue::fuzz
