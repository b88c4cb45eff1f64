#include "conformance/diagnose/diagnose.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/diagnose/explain.h"
#include "conformance/diagnose/replay.h"
#include "conformance/diagnose/report.h"
#include "conformance/diagnose/search.h"
#include "conformance/evidence/files/read.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

std::shared_ptr<ObservationSeries> SeriesOf(const Observation& seen, const TensorInfo& tensor) {
  auto series = std::make_shared<ObservationSeries>(tensor);
  series->Append(seen);
  return series;
}

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Kind = Fault::Kind;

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
      : Subject(folder / name, testing::NumberedFiles(folder, "input"), options) {}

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

std::string DiagnosisText(const Diagnosis& diagnosis) {
  std::string text;
  for (const Cause& cause : diagnosis.causes)
    text += fmt::format("{}\n  {}\n", CauseTitle(cause), fmt::join(CauseLines(cause), "\n  "));
  for (const OutputEffect& effect : diagnosis.effects) text += Describe(effect) + "\n";
  return text;
}

Subject Demo() { return Subject(testing::SourcePath("examples/xnnpack_divergence")); }

Subject Tidl() {
  const Path folder = testing::SourcePath("vectors/tidl/every_layer");
  return {folder / "config.txt", std::vector<Path>(), {.tidl = {.root = folder.string()}}};
}

enum class Form { kWhole, kPrefix, kChecksum, kFinal, kSomeLayers };

// What a device with these faults reports, for each frame.
Evidence DeviceEvidence(Replay& replay, const Inputs& inputs, const std::vector<Theory>& frames,
                        Form form) {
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

Fault OutputFault(const std::string& id, const std::function<void(Bytes&)>& alter) {
  return {id, "", "", {}, Kind::kMemory, [alter](AlteredLayer& layer) {
            layer.alter_output = alter;
            return layer.output.bytes() >= 1024;
          }};
}

// Faults that diagnosis has no list of: it must read their signatures, or not explain them.
Fault DrawOutputFault(uint32_t seed) {
  const auto noise = [seed](size_t first, size_t count, size_t every, uint32_t size) {
    return [=](Bytes& bytes) {
      std::mt19937 random(seed);
      for (size_t i = first; i < std::min(first + count, bytes.size()); ++i) {
        if (random() % every == 0) bytes[i] += 1 + random() % size;
      }
    };
  };
  const auto stale = [seed](Bytes& bytes) {
    const size_t lines = bytes.size() / 32;
    Bytes other(bytes.rbegin(), bytes.rend());
    std::rotate(other.begin(), other.begin() + 101, other.end());
    for (const size_t line : {seed % lines, seed / 7 % lines, seed / 61 % lines})
      std::copy_n(other.data() + 32 * line, 32, bytes.data() + 32 * line);
  };
  const auto fill = [seed](Bytes& bytes) {
    const size_t first = seed % (bytes.size() / 2);
    std::fill_n(bytes.data() + first, bytes.size() / 3,
                std::array<uint8_t, 3>{0x55, 0xA5, 0}[seed / 8 % 3]);
  };
  switch (seed % 7) {
    case 0:
      return OutputFault("bit-flip",
                         [seed](Bytes& bytes) { bytes[seed / 8 % bytes.size()] ^= 1 << seed % 8; });
    case 1:
      return OutputFault("stale-cache-lines", stale);
    case 2:
      return OutputFault("buffer-unwritten", fill);
    case 3:
      return OutputFault("unknown", noise(0, 1 << 30, 5, 3));
    case 4:
      return OutputFault("unknown", noise(64, 96, 5, 40));  // Sparse, inside three lines.
    case 5:
      return OutputFault("unknown", noise(76, 200, 1, 200));  // Dense, but not aligned.
    default:
      return OutputFault("unknown", noise(0, 1 << 30, 100, 1));
  }
}

struct Score {
  int trials = 0, right = 0, wrongly_confirmed = 0;
};

bool Names(const Cause& cause, const std::string& id) {
  return cause.id == id ||
         std::any_of(cause.alternatives.begin(), cause.alternatives.end(),
                     [&](const std::string& other) { return other.starts_with(id); });
}

// Puts a fault where it has a meaning: rounding in a kind of operator, any other in one node.
bool Place(const Fault& fault, Replay& replay, std::mt19937& random, Theory& theory) {
  std::vector<size_t> nodes;
  for (size_t node = 0; node < theory.size(); ++node) {
    if (theory[node].lasting == nullptr && replay.Applies(fault, node)) nodes.push_back(node);
  }
  if (nodes.empty()) return false;
  const size_t chosen = nodes[random() % nodes.size()];
  if (fault.kind != Kind::kRounding) theory[chosen].lasting = &fault;
  const bool all = random() % 2 == 0;
  for (const size_t node : nodes) {
    if (fault.kind == Kind::kRounding &&
        (all || replay.nodes()[node].layer->op == replay.nodes()[chosen].layer->op))
      theory[node].rounding = &fault;
  }
  return true;
}

// A trial counts if each of its faults changes the evidence. With whole dumps, every other one has
// two faults. Checksums, prefixes and final outputs get only the faults that they can show.
void Trial(const Subject& subject, Replay& replay, Form form, uint32_t seed, Score& score) {
  std::mt19937 random(seed);
  std::deque<Fault> faults;
  Theory theory(replay.nodes().size());
  const auto fingerprint = [&](const Theory& faulty) {
    std::vector<Bytes> all;
    for (const auto& [id, dumps] : DeviceEvidence(replay, subject.inputs, {faulty}, form).dumps) {
      Observation seen = dumps[0].Observe(0);
      if (!seen.known.empty()) seen.values.resize(64 * SizeOf(subject.program->info(id).type));
      all.push_back(seen.crc32 ? ToBytes(AsBytes(std::vector{*seen.crc32})) : seen.values);
    }
    return all;
  };
  for (uint32_t count = form == Form::kWhole ? 1 + seed % 2 : 1; count > 0; --count) {
    const std::vector<Bytes> before = fingerprint(theory);
    faults.push_back(random() % 4 == 0 ? DrawOutputFault(random())
                                       : Faults()[random() % Faults().size()]);
    if (faults.size() == 2 && faults[0].kind == Kind::kRounding &&
        faults[1].kind == Kind::kRounding)
      return;
    if (!Place(faults.back(), replay, random, theory) || fingerprint(theory) == before) return;
  }
  const DiagnosedComparison report =
      subject.Diagnosed(DeviceEvidence(replay, subject.inputs, {theory}, form), false);
  const std::vector<Cause>& causes = report.diagnosis.causes;
  const bool found = std::all_of(faults.begin(), faults.end(), [&](const Fault& fault) {
    return std::any_of(causes.begin(), causes.end(), [&](const Cause& cause) {
      return Names(cause, fault.id) && (cause.confirmed || fault.id == "unknown");
    });
  });
  const bool wrong = std::any_of(causes.begin(), causes.end(), [&](const Cause& cause) {
    return cause.confirmed && std::none_of(faults.begin(), faults.end(), [&](const Fault& fault) {
             return Names(cause, fault.id);
           });
  });
  const Fault& first = faults[0];
  const bool model_wide = first.kind == Kind::kRounding || first.kind == Kind::kInput;
  const bool shows =
      form == Form::kWhole || model_wide ||
      (form != Form::kFinal && (first.kind == Kind::kLayer || first.id == "unknown"));
  score.trials += shows ? 1 : 0;
  score.right += shows && found && !wrong ? 1 : 0;
  score.wrongly_confirmed += wrong ? 1 : 0;
  std::string injected;
  for (size_t node = 0; node < theory.size(); ++node) {
    if (theory[node].lasting != nullptr) injected += fmt::format(" node {}", node);
  }
  for (const Fault& fault : faults) injected += fmt::format(" {} ({})", fault.id, fault.summary);
  const std::string story =
      fmt::format("{}, form {}, seed {}:{}\n{}", subject.program->file, static_cast<int>(form),
                  seed, injected, DiagnosisText(report.diagnosis));
  EXPECT_FALSE(wrong) << story;
}

// BITTRUE_TRIALS multiplies the number of trials.
void Trials(const Subject& subject, Form form, uint32_t count, Score& score) {
  const char* factor = std::getenv("BITTRUE_TRIALS");
  count *= factor == nullptr ? 1 : std::stoi(factor);
  Replay replay(subject.program);
  const auto first = static_cast<uint32_t>(subject.program->macs() % 100000);
  for (uint32_t seed = first; seed < first + count; ++seed)
    Trial(subject, replay, form, seed, score);
}

void ExpectNineInTen(const Score& score, const std::string& what) {
  fmt::print("{}: {} of {} right, {} wrongly confirmed\n", what, score.right, score.trials,
             score.wrongly_confirmed);
  EXPECT_GT(score.trials, 0);
  EXPECT_GE(10 * score.right, 9 * score.trials) << what;
}

TEST(Diagnose, FindsInjectedFaultsOnEveryTarget) {
  const auto check = [](const Subject& subject) {
    Score score;
    for (const Form form : {Form::kWhole, Form::kChecksum}) Trials(subject, form, 60, score);
    ExpectNineInTen(score, subject.program->target);
  };
  check(Demo());
  check(Tidl());
  for (const char* name : {"network_u55-128_size", "network_u85-256_size"})
    check(Subject(testing::SourcePath("vectors/ethosu") / name));
}

TEST(Diagnose, NamesTheRuntimeOfARealDump) {
  const Subject demo = Demo();
  const DiagnosedComparison report = demo.Diagnosed(GatherEvidence(
      *demo.program, {testing::SourcePath("examples/xnnpack_divergence/device")}, 1));
  ASSERT_EQ(report.diagnosis.causes.size(), 1);
  EXPECT_TRUE(report.diagnosis.causes[0].confirmed);
  EXPECT_THAT(report.diagnosis.causes[0].runtimes, Contains("xnnpack"));
  EXPECT_THAT(DiagnosisText(report.diagnosis), HasSubstr("Nothing is broken"));
}

TEST(Diagnose, FindsAFaultOnTopOfAnotherRuntime) {
  const Subject demo = Demo();
  Replay device(demo.Compile("xnnpack"));
  Theory theory(device.nodes().size());
  theory[1].lasting = &FindFault("bias-dropped");
  const DiagnosedComparison report =
      demo.Diagnosed(DeviceEvidence(device, demo.inputs, {theory}, Form::kWhole));
  std::vector<std::string> ids;
  for (const Cause& cause : report.diagnosis.causes) {
    EXPECT_TRUE(cause.confirmed) << DiagnosisText(report.diagnosis);
    ids.push_back(cause.id);
  }
  EXPECT_THAT(ids, Contains("bias-dropped"));
  EXPECT_EQ(ids.size(), 2) << DiagnosisText(report.diagnosis);
}

TEST(Diagnose, HoldsACauseAgainstEveryFrame) {
  Subject demo = Demo();
  demo.inputs.Repeat(3);
  Replay replay(demo.program);
  const Theory healthy(replay.nodes().size());
  Theory faulty = healthy, flipped = healthy;
  faulty[1].lasting = &FindFault("bias-dropped");
  const Fault flip = BitFault(100, 6);
  flipped[2].passing = &flip;
  const auto causes = [&](const std::vector<Theory>& frames) {
    std::vector<std::string> found;
    for (const Cause& cause :
         demo.Diagnosed(DeviceEvidence(replay, demo.inputs, frames, Form::kWhole), false)
             .diagnosis.causes)
      found.push_back(
          fmt::format("{} {} {}", cause.id, Standing(cause), fmt::join(cause.layers, ",")));
    return found;
  };
  EXPECT_THAT(causes({faulty, faulty, faulty}), ElementsAre("bias-dropped confirmed 0"));
  EXPECT_THAT(causes({healthy, healthy, flipped}), ElementsAre("bit-flip confirmed 1"));
  for (const auto& frames :
       {std::vector{healthy, faulty, faulty}, std::vector{faulty, faulty, healthy}})
    EXPECT_THAT(causes(frames), ElementsAre("bias-dropped possible 0", "unknown unexplained 0"));
}

TEST(Diagnose, TellsAFlipOfBitZeroFromARounding) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  replay.StartFrame(demo.inputs, 0, {}, nullptr);
  const Trace healthy = replay.Run(Theory(replay.nodes().size()));
  std::set<bool> tried;
  for (size_t byte = 0; tried.size() < 2; ++byte) {
    const auto flipped = static_cast<int8_t>(healthy.nodes[1]->computed[0]->at(byte) ^ 1);
    const double distance = std::abs(
        replay.Unrounded(1, *healthy.nodes[1], static_cast<int64_t>(byte)).value() - flipped);
    const bool near_tie = distance > 0.52 && distance < 0.58;
    if ((!near_tie && distance < 0.8) || !tried.insert(near_tie).second) continue;
    const Fault flip = BitFault(byte, 0);
    Theory theory = healthy.theory;
    theory[1].passing = &flip;
    const Diagnosis diagnosis =
        demo.Diagnosed(DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole)).diagnosis;
    ASSERT_EQ(diagnosis.causes.size(), 1);
    EXPECT_EQ(diagnosis.causes[0].id, "bit-flip");
    EXPECT_EQ(diagnosis.causes[0].confirmed, !near_tie) << distance;
  }
}

TEST(Diagnose, DescribesWhatItCannotExplain) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  const Shape shape = demo.program->info(demo.program->layers[0].outputs[0]).shape;
  const auto report_of = [&](const std::function<bool(const std::vector<int>&)>& where) {
    const Fault fault = OutputFault("unknown", [&](Bytes& bytes) {
      for (int64_t i = 0; i < std::ssize(bytes); ++i)
        bytes[i] += where(Coordinates(shape, i)) ? (bytes[i] == 127 ? -1 : 1) : 0;
    });
    Theory theory(replay.nodes().size());
    theory[1].passing = &fault;
    return DiagnosisText(
        demo.Diagnosed(DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole)).diagnosis);
  };
  const std::string border =
      report_of([](const std::vector<int>& at) { return at[1] == 0 || at[2] == 0; });
  for (const char* words :
       {"unexplained in layer 0", "off by one", "within 1 pixel of the border", "Output 0"})
    EXPECT_THAT(border, HasSubstr(words));
  EXPECT_THAT(report_of([](const std::vector<int>& at) { return at[3] == 2; }),
              HasSubstr("in channel 2"));
  EXPECT_THAT(report_of([](const std::vector<int>& at) { return at[1] == 3; }),
              HasSubstr("in bytes"));
}

TEST(Diagnose, DoubtsAWrongInputBesideARightOutput) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  const TensorId input = demo.program->inputs[0];
  const auto standing = [&](Evidence evidence, size_t known) {
    Observation seen{demo.inputs.Read(0, 1)[0]};
    for (size_t i = 0; i < 4; ++i) seen.values[i] += 3;
    if (known < seen.values.size()) {
      seen.known.assign(known, true);
      seen.known.resize(seen.values.size());
    }
    evidence.dumps[input].push_back({.observations = SeriesOf(seen, demo.program->info(input))});
    const std::vector<Cause> causes = demo.Diagnosed(evidence).diagnosis.causes;
    const auto cause = std::ranges::find(causes, "input-differs", &Cause::id);
    return cause == causes.end() ? "missing" : Standing(*cause);
  };
  const Evidence output =
      DeviceEvidence(replay, demo.inputs, {Theory(replay.nodes().size())}, Form::kFinal);
  EXPECT_EQ(standing(output, 4), "possible");
  EXPECT_EQ(standing(output, SIZE_MAX), "possible");
  EXPECT_EQ(standing({}, SIZE_MAX), "confirmed");
}

// A chain of convolutions, each of which passes its 64 values on.
std::shared_ptr<const Program> Chain(int layers) {
  const std::string scaled = "quantization: {scales: [1], zero_points: [0]}";
  const std::string data = fmt::format("{{type: INT8, shape: [1, 8, 8, 1], {}}}", scaled);
  std::vector<std::string> operators;
  operators.reserve(layers);
  for (int k = 0; k < layers; ++k) {
    operators.push_back(fmt::format(
        "{{inputs: [{}, 0, 1], outputs: [{}], options_type: Conv, options: {{stride_x: 1, "
        "stride_y: 1}}}}",
        k + 2, k + 3));
  }
  const std::string text = fmt::format(
      "codes: [{{builtin: CONV_2D}}], buffers: [{{}}, {{data: [1]}}, {{data: [0, 0, 0, 0]}}], "
      "subgraphs: [{{tensors: [{{type: INT8, shape: [1, 1, 1, 1], buffer: 1, {0}}}, "
      "{{type: INT32, shape: [1], buffer: 2, {0}}}, {1}], inputs: [2], outputs: [{2}], "
      "operators: [{3}]}}]",
      scaled, fmt::join(std::vector(layers + 1, data), ", "), layers + 2,
      fmt::join(operators, ", "));
  return ParseModel(testing::TfliteFromText(text), "chain.tflite")->Compile({});
}

TEST(Search, WorksInProportionToTheLayers) {
  const auto work = [](int layers, const Fault& fault) {
    Replay replay(Chain(layers));
    Bytes values(64);
    std::iota(values.begin(), values.end(), 1);
    const Inputs inputs({Frames::InMemory(values, values.size())});
    Theory theory(replay.nodes().size(), {.lasting = &fault});
    theory[0] = {};
    Replay::Observations seen;
    for (const auto& [id, dumps] : DeviceEvidence(replay, inputs, {theory}, Form::kWhole).dumps)
      seen[id] = {dumps[0].Observe(0)};
    replay.StartFrame(inputs, 0, seen, nullptr);
    Search search(replay, {});
    search.ExplainFrame(Search::Scope::kAll);
    EXPECT_EQ(search.unexplained().size() + search.hypotheses().size(), layers) << fault.id;
    return replay.work();
  };
  Fault noise = BitFault(0, 0);
  noise.alter = [](AlteredLayer& layer) {
    layer.alter_output = [](Bytes& bytes) { std::swap(bytes[3], bytes[40]); };
    return true;
  };
  for (const Fault& fault : {noise, BitFault(9, 5)})
    EXPECT_LT(work(200, fault), 11 * work(20, fault)) << fault.id;
}

TEST(Explain, EndsInTheSimulatedValueOnEveryTarget) {
  const auto check = [](const Subject& subject) {
    int shown = 0;
    for (const Layer& layer : subject.program->layers) {
      EXPECT_TRUE(layer.macs == 0 || layer.describe || subject.program->target == "tidl")
          << Describe(layer);
      if (!layer.describe) continue;
      const auto elements = static_cast<int>(subject.program->info(layer.outputs[0]).elements());
      for (const int element : {0, elements / 3, elements - 1}) {
        const ExplainedValue value =
            Explain(subject.program, subject.inputs, 0, layer.index, {element});
        if (value.post_op.empty()) {
          EXPECT_EQ(value.workings.at(0).lines.back().value, value.value) << Describe(layer);
        }
        ++shown;
      }
    }
    EXPECT_GE(shown, 6);
  };
  check(Demo());
  check(Tidl());
  check(Subject(testing::SourcePath("vectors/tflite/network_int16")));
  for (const char* name : {"network_u55-32_size", "network_u65-512_size", "network_u85-256_size"})
    check(Subject(testing::SourcePath("vectors/ethosu") / name));
}

class RealDiagnosis : public testing::DataTest {
 protected:
  static Subject Corpus(const std::string& name) {
    return Subject(DataPath("tflite/corpus") / name);
  }
  static nlohmann::json Truth(const Path& folder) {
    return nlohmann::json::parse(testing::ReadText(folder / "truth.json"));
  }
};

TEST_F(RealDiagnosis, NamesTheCausesOfAnIndependentModelsFaults) {
  const std::vector<Path> cases = testing::Subfolders(DataPath("faults"));
  ASSERT_FALSE(cases.empty());
  for (const Path& folder : cases) {
    const nlohmann::json truth = Truth(folder);
    const Subject subject = Corpus(truth["model"]);
    const Diagnosis diagnosis =
        subject
            .Diagnosed(ReadEvidence(subject.program, subject.inputs,
                                    {folder / truth["dump"].get<std::string>()}))
            .diagnosis;
    SCOPED_TRACE(folder.string() + "\n" + DiagnosisText(diagnosis));
    std::vector<std::string> ids;
    for (const Cause& cause : diagnosis.causes) {
      EXPECT_EQ(cause.confirmed, cause.id != "unknown");
      ids.push_back(cause.id);
    }
    if (ids.empty()) ids = {"none"};
    if (ids.size() == 1 && truth.contains("causes_accepted")) {
      EXPECT_THAT(truth["causes_accepted"].get<std::vector<std::string>>(), Contains(ids[0]));
    } else {
      EXPECT_EQ(ids, truth["causes"].get<std::vector<std::string>>());
    }
  }
}

TEST_F(RealDiagnosis, NamesDivergentRuntimes) {
  for (const auto& [set, runtime] : {std::pair{"dtln_lstm_i8_tflm", "tflm"},
                                     {"mlperf_resnet8_i8_optimised", "tflite-optimized"},
                                     {"mlperf_vww_i8_xnnpack", "xnnpack"}}) {
    const Path folder = DataPath("tflite/divergent") / set;
    const Subject subject = Corpus(Truth(folder)["corpus_case"]);
    const Diagnosis diagnosis =
        subject.Diagnosed(GatherEvidence(*subject.program, {folder / "device"}, 1)).diagnosis;
    ASSERT_EQ(diagnosis.causes.size(), 1) << set;
    EXPECT_TRUE(diagnosis.causes[0].confirmed) << set;
    EXPECT_THAT(diagnosis.causes[0].runtimes, Contains(runtime));
  }
}

// Its one visible effect is an error of 1, nine layers on, which another rounding would give too.
TEST_F(RealDiagnosis, ConfirmsNothingFromOneValueOfAPrefix) {
  const Subject subject = Corpus("mlperf_vww_i8");
  Replay replay(subject.program);
  Score score;
  Trial(subject, replay, Form::kPrefix, 89741, score);
  EXPECT_EQ(score.trials, 1);
  EXPECT_EQ(score.wrongly_confirmed, 0);
}

TEST_F(RealDiagnosis, FindsInjectedFaultsFromEveryFormOfEvidence) {
  Score all;
  for (const Form form :
       {Form::kWhole, Form::kPrefix, Form::kChecksum, Form::kFinal, Form::kSomeLayers}) {
    Score score;
    for (const char* name :
         {"mlperf_kws_i8", "mlperf_resnet8_i8", "mlperf_vww_i8", "mlperf_anomaly_i8",
          "mobilenet_v1_025_128_u8", "derived_resnet8_16x8"})
      Trials(Corpus(name), form, form == Form::kFinal ? 2 : 8, score);
    fmt::print("Form {}: {} of {} right\n", static_cast<int>(form), score.right, score.trials);
    all = {all.trials + score.trials, all.right + score.right,
           all.wrongly_confirmed + score.wrongly_confirmed};
  }
  ExpectNineInTen(all, "Real models");
}

}  // namespace
}  // namespace bittrue
