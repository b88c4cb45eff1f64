#include "conformance/diagnose/diagnose.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "base/testing/tflite_text.h"
#include "conformance/diagnose/diagnose_testing.h"
#include "conformance/diagnose/overwritten_dumps.h"
#include "conformance/diagnose/search.h"
#include "conformance/evidence/files/read.h"

namespace bittrue::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Diagnose, NamesTheRuntimeOfARealDump) {
  const Subject demo = Demo();
  const DiagnosedComparison report = demo.Diagnosed(
      GatherEvidence(*demo.program, {SourcePath("examples/xnnpack_divergence/device")}, 1));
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

TEST(Diagnose, ChecksACauseAgainstEveryFrame) {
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

TEST(Diagnose, AChecksumIsWorthTheValuesBehindIt) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  for (const Fault& fault : Faults()) {
    if (fault.rarity != Fault::Rarity::kUsual || !fault.needs_description()) continue;
    const size_t last = replay.nodes().size() - 2;
    Theory theory(replay.nodes().size());
    theory[last].lasting = &fault;
    const auto confirmed = [&](Form form) {
      const Evidence evidence = DeviceEvidence(replay, demo.inputs, {theory}, form);
      return std::ranges::count(demo.Diagnosed(evidence, false).diagnosis.causes, true,
                                &Cause::confirmed);
    };
    EXPECT_LE(confirmed(Form::kChecksum), confirmed(Form::kWhole)) << fault.summary;
  }
}

TEST(Diagnose, MakesUpNoFaultForALayerWhoseInputWasDumpedWrongly) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  Evidence evidence =
      DeviceEvidence(replay, demo.inputs, {Theory(replay.nodes().size())}, Form::kWhole);
  const TensorId id = demo.program->layers[0].outputs[0];
  Observation seen = evidence.dumps[id][0].Observe(0);
  const TensorInfo& tensor = demo.program->info(id);
  for (size_t i = 0; i < seen.values.size(); i += tensor.shape.back()) seen.values[i] = 0x80;
  evidence.dumps[id][0].observations = SeriesOf(seen, tensor);
  const Diagnosis diagnosis = demo.Diagnosed(evidence).diagnosis;
  EXPECT_THAT(DiagnosisText(diagnosis), HasSubstr("the dump of that input is not what it read"));
  EXPECT_EQ(diagnosis.causes.back().id, "unknown");
}

TEST(Diagnose, ConfirmsNothingInTheLayerAfterAFaultThatWasNotDumped) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  for (size_t layer = 0; layer < 4; ++layer) {
    const TensorId id = demo.program->layers[layer].outputs[0];
    const TensorInfo& tensor = demo.program->info(id);
    const Fault last_row = OutputFault("unknown", [&](Bytes& bytes) {
      std::fill_n(bytes.rbegin(), bytes.size() / tensor.shape[1],
                  tensor.quantization.channels[0].zero_point);
    });
    Theory theory(replay.nodes().size());
    theory[layer + 1].lasting = &last_row;
    Evidence evidence = DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole);
    evidence.dumps.erase(id);
    const Diagnosis diagnosis = demo.Diagnosed(evidence).diagnosis;
    ASSERT_FALSE(diagnosis.causes.empty()) << layer;
    for (const Cause& cause : diagnosis.causes)
      EXPECT_FALSE(cause.confirmed) << DiagnosisText(diagnosis);
  }
}

TEST(Diagnose, BesideOverwrittenDumpsAnUnexplainedOneLeavesNoFaultConfirmed) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  const Fault noise = OutputFault("unknown", [](Bytes& bytes) {
    for (size_t i = 1; i < bytes.size(); i += 97) bytes[i] += 1 + i * i % 23;
  });
  const auto standing = [&](const Fault* before) {
    Theory theory(replay.nodes().size());
    theory[3].lasting = before;
    theory[4].lasting = &FindFault("bias-dropped");
    ObservedRun run{demo.program, demo.inputs,
                    DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole)};
    const TensorId first = demo.program->layers[0].outputs[0];
    Observation later = run.evidence.dumps[demo.program->layers[1].outputs[0]][0].Observe(0);
    later.values.resize(demo.program->info(first).bytes());
    run.evidence.dumps[first][0].observations = SeriesOf(later, demo.program->info(first));
    const std::vector<Cause> causes =
        DiagnosePastOverwrittenDumps(Compare(run.program, run.inputs, run.evidence), run, {},
                                     [&](const std::string& name) { return demo.Compile(name); })
            .causes;
    EXPECT_EQ(causes.at(0).id, "dump-overwritten");
    const auto cause = std::ranges::find(causes, "bias-dropped", &Cause::id);
    return cause == causes.end() ? "missing" : Standing(*cause);
  };
  EXPECT_EQ(standing(nullptr), "confirmed");
  EXPECT_EQ(standing(&noise), "possible");
}

TEST(Diagnose, OneWrongLineMayBeAKernelsVector) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  const auto cause_of = [&](const std::vector<size_t>& lines) {
    const Fault other_data = OutputFault("unknown", [&](Bytes& bytes) {
      for (const size_t line : lines) {
        for (size_t i = 32 * line; i < 32 * (line + 1); ++i) bytes[i] = i * i * 37 % 251;
      }
    });
    Theory theory(replay.nodes().size());
    theory[1].passing = &other_data;
    const Cause cause = demo.Diagnosed(DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole))
                            .diagnosis.causes.at(0);
    return fmt::format("{} {}", cause.id, Standing(cause));
  };
  EXPECT_EQ(cause_of({21}), "stale-cache-lines possible");
  EXPECT_EQ(cause_of({21, 42}), "stale-cache-lines confirmed");
}

TEST(Diagnose, TakesNoRepeatedFaultForAStaleOutput) {
  Subject demo = Demo();
  demo.inputs.Repeat(3);
  Replay replay(demo.program);
  const Fault noise = OutputFault("unknown", [](Bytes& bytes) {
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] += i * i % 23;
  });
  Theory theory(replay.nodes().size());
  theory[1].lasting = &noise;
  const Evidence evidence =
      DeviceEvidence(replay, demo.inputs, {theory, theory, theory}, Form::kWhole);
  const std::vector<Cause> causes = demo.Diagnosed(evidence).diagnosis.causes;
  ASSERT_EQ(causes.size(), 1);
  EXPECT_EQ(causes[0].id, "unknown");
}

TEST(Diagnose, TheManualHasEveryId) {
  const std::string manual = ReadText(SourcePath("docs/diagnosis.md"));
  for (std::string_view id : FaultIds()) {
    if (id.starts_with("rounding-")) id.remove_prefix(std::string_view("rounding").size());
    EXPECT_THAT(manual, HasSubstr(std::string(id) + "`"));
  }
  for (const Fault& fault : Faults()) EXPECT_TRUE(PartOf(fault.id)) << fault.id;
}

TEST(Diagnose, TellsAFlipOfBitZeroFromARounding) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  replay.StartFrame(demo.inputs, 0, {}, nullptr);
  const Trace healthy = replay.Run(Theory(replay.nodes().size()));
  const TensorInfo& tensor = demo.program->info(demo.program->layers[0].outputs[0]);
  std::set<bool> tried;
  for (size_t byte = 1; tried.size() < 2; ++byte) {
    const auto flipped = static_cast<int8_t>(healthy.nodes[1]->computed[0]->at(byte) ^ 1);
    const double distance = std::abs(
        replay.Unrounded(1, *healthy.nodes[1], static_cast<int64_t>(byte)).value() - flipped);
    const bool near_tie = distance > 0.52 && distance < 0.58;
    if (IsCommon(tensor, flipped)) continue;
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
        bytes[i] += where(Coordinates(shape, i)) && i % 7 != 0 ? (bytes[i] == 127 ? -1 : 1) : 0;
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
              HasSubstr("lie in channel 2"));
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
  return ParseModel(TfliteFromText(text), "chain.tflite")->Compile({});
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
    layer.alter_output = [](const LayerFrame&, Bytes& bytes) { std::swap(bytes[3], bytes[40]); };
    return true;
  };
  for (const Fault& fault : {noise, BitFault(9, 5)})
    EXPECT_LT(work(200, fault), 11 * work(20, fault)) << fault.id;
}

nlohmann::json Truth(const Path& folder) {
  return nlohmann::json::parse(ReadText(folder / "truth.json"));
}

Diagnosis DiagnosisOfFault(const Path& folder, const Subject& subject) {
  const Path dump = folder / Truth(folder)["dump"].get<std::string>();
  return subject.Diagnosed(ReadEvidence(subject.program, subject.inputs, {dump})).diagnosis;
}

TEST_F(RealDiagnosis, NamesTheCausesOfAnIndependentModelsFaults) {
  const std::vector<Path> cases = Subfolders(DataPath("faults"));
  ASSERT_FALSE(cases.empty());
  for (const Path& folder : cases) {
    const nlohmann::json truth = Truth(folder);
    const Diagnosis diagnosis = DiagnosisOfFault(folder, Corpus(truth["model"]));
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

// The ids that are true of each kind of fault. One that is missing has too little evidence for any.
const std::map<std::string, std::string> kTrueIds = {
    {"average-counts-padding", "pooling-differs"},
    {"bias-int16", "bias-differs"},
    {"bias-next-channel", "bias-differs"},
    {"bias-twice", "bias-differs"},
    {"input-zero-point-sign", "zero-point-differs"},
    {"kernel-flipped", "weights-reordered"},
    {"kernel-transposed", "weights-reordered"},
    {"last-column-0x00", "outputs-skipped"},
    {"last-row-repeats", "output-moved"},
    {"last-row-zero-point", "outputs-skipped"},
    {"max-unsigned", "pooling-differs"},
    {"multiplier-16bit", "multiplier-short"},
    {"operands-swapped", "operands-differ"},
    {"output-chw", "output-transposed"},
    {"output-zero-point-sign", "zero-point-differs"},
    {"padding-replicate", "padding-differs"},
    {"pair-sums-saturate", "accumulator-overflow"},
    {"relu-added", "clamp-differs"},
    {"relu-at-stored-zero", "clamp-differs"},
    {"row-wraps", "padding-differs"},
    {"scale-next-channel", "multiplier-differs"},
    {"shift-one-less", "multiplier-differs"},
    {"shift-one-more", "multiplier-differs"},
    {"stale-input", "input-differs"},
    {"stride-one", "window-differs"},
    {"table-index-unsigned", "table-differs"},
    {"table-one-entry-late", "table-differs"},
    {"weight-bit-flip", "weight-differs"},
    {"weights-hwio", "weights-reordered"},
    {"weights-unsigned", "weights-misread"},
    {"window-one-right", "window-differs"}};

TEST_F(RealDiagnosis, ConfirmsMostOfItsFurtherFaultsAndNoWrongCause) {
  int whole = 0, confirmed = 0;
  for (const Path& folder : Subfolders(DataPath("faults-unknown"))) {
    const nlohmann::json truth = Truth(folder);
    const Diagnosis diagnosis = DiagnosisOfFault(folder, Corpus(truth["model"]));
    SCOPED_TRACE(folder.string() + "\n" + DiagnosisText(diagnosis));
    const auto id = kTrueIds.find(truth["injected"][0]["fault"]);
    for (const Cause& cause : diagnosis.causes) {
      if (!cause.confirmed) continue;
      EXPECT_EQ(cause.id, id == kTrueIds.end() ? "" : id->second);
      EXPECT_THAT(cause.layers,
                  ::testing::IsSubsetOf(truth["injected"][0]["ops"].get<std::vector<int>>()));
    }
    if (truth["form"] != "npy-folder") continue;
    ++whole;
    confirmed += diagnosis.causes.size() == 1 && diagnosis.causes[0].confirmed ? 1 : 0;
  }
  fmt::print("{} of {} with whole dumps are confirmed\n", confirmed, whole);
  EXPECT_GT(whole, 0);
  EXPECT_GE(4 * confirmed, 3 * whole);
}

// Many faults drive a 16-bit softmax to one class, with the same ten scores.
TEST_F(RealDiagnosis, ConfirmsNothingFromSaturatedScores) {
  const Subject subject = Corpus("derived_resnet8_16x8");
  const TensorId output = subject.program->outputs[0];
  std::vector<int16_t> scores(10, 2);
  scores[3] = 32749;
  Evidence evidence;
  evidence.dumps[output].push_back(
      {.observations = SeriesOf({ToBytes(AsBytes(scores))}, subject.program->info(output))});
  const std::vector<Cause> causes = subject.Diagnosed(evidence).diagnosis.causes;
  ASSERT_EQ(causes.size(), 1);
  EXPECT_EQ(Standing(causes[0]), "possible");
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

}  // namespace
}  // namespace bittrue::testing
