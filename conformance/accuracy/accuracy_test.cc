// Against pairs from TensorFlow's converter, with figures from its kernels, LiteRT and NumPy.
#include "conformance/accuracy/accuracy.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <malloc.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/accuracy/flow.h"
#include "formats/tflite/reader.h"
#include "layers/float_layers.h"
#include "sim/load/load.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Edit = std::function<void(graph::Subgraph&)>;
using SharedProgram = std::shared_ptr<const Program>;

Path FileOf(const std::string& network, const std::string& name) {
  return testing::SourcePath("vectors/accuracy") / network / name;
}

SharedProgram Load(const std::string& network, const std::string& form, const Edit& edit = {},
                   InstructionSet kernels = AvailableInstructionSets().back()) {
  const auto stored = tflite::ReadModel(ReadFile(FileOf(network, form + ".tflite")));
  // The copy's constants still point into the original.
  const std::shared_ptr<graph::Model> model(new graph::Model{stored->subgraphs},
                                            [stored](graph::Model* copy) { delete copy; });
  if (edit) edit(model->subgraphs[0]);
  return tflite::MakeModel(model, {form})->Compile({.kernels = kernels});
}

AccuracyOptions OptionsFor(const std::string& network) {
  AccuracyOptions options;
  options.data.paths = {FileOf(network, "input_0.npy")};
  if (network == "transformer") options.data.paths.push_back(FileOf(network, "input_1.npy"));
  return options;
}

AccuracyReport Measure(const std::string& network, const std::string& form, const Edit& edit = {},
                       const Edit& float_edit = {}) {
  return MeasureAccuracy(Load(network, "float", float_edit), Load(network, form, edit),
                         OptionsFor(network));
}

const LayerAccuracy& RowOf(const AccuracyReport& report, int index) {
  return *std::find_if(report.rows.begin(), report.rows.end(),
                       [&](const LayerAccuracy& row) { return row.index() == index; });
}

// Gives the ReLU of the vision network's layer 1 a layer of its own.
Edit Unfuse(bool with_negative_range) {
  return [=](graph::Subgraph& graph) {
    graph::Operator& conv = graph.operators[1];
    const int inner = static_cast<int>(graph.tensors.size()), output = conv.outputs[0];
    graph.tensors.push_back(graph.tensors[output]);
    for (Affine& affine : graph.tensors.back().info.quantization.channels)
      affine = with_negative_range ? Affine{2 * affine.scale, 0} : affine;
    conv.outputs[0] = inner;
    conv.options.activation = graph::Activation::kNone;
    graph.operators.insert(graph.operators.begin() + 2, {"RELU", 1, {inner}, {output}});
  };
}

// The isolated SQNR by the float model's tensor.
std::map<TensorId, double> Figures(const AccuracyReport& report) {
  std::map<TensorId, double> figures;
  for (const LayerAccuracy& row : report.layers()) {
    if (row.isolated) figures.emplace(row.float_tensor, row.isolated->sqnr_db);
  }
  return figures;
}

TEST(FloatLayers, AgreeWithLiteRtAndHaveTheSameBitsOnEveryInstructionSet) {
  for (const auto& [network, form] : {std::pair{"vision", "float"},
                                      {"vision", "float16"},
                                      {"audio", "float"},
                                      {"transformer", "float"}}) {
    const accuracy::Reals expected =
        accuracy::Decode({}, ReadFile(FileOf(network, form + std::string(".layers.bin"))));
    SCOPED_TRACE(network);
    std::set<accuracy::Reals> results;
    for (const InstructionSet kernels : AvailableInstructionSets()) {
      const accuracy::Flow flow(Load(network, form, {}, kernels));
      Session session(flow.shared());
      std::vector<TensorInfo> inputs;
      for (const TensorId id : flow.program().inputs) inputs.push_back(flow.info(id));
      Inputs::Open(OptionsFor(network).data.paths, inputs).Feed(0, session);
      accuracy::Reals all;
      session.Run([&](size_t layer) {
        const TensorId id = flow.layer(layer).outputs[0];
        if (!flow.varies(id)) return;
        const accuracy::Reals values = accuracy::Decode({}, session.Read(id));
        ASSERT_LE(all.size() + values.size(), expected.size());
        const std::span want(&expected[all.size()], values.size());
        const auto [low, high] = std::minmax_element(want.begin(), want.end());
        for (size_t i = 0; i < values.size(); ++i)
          ASSERT_NEAR(values[i], want[i], 1e-4 * (*high - *low)) << "layer " << layer;
        all.insert(all.end(), values.begin(), values.end());
      });
      EXPECT_EQ(all.size(), expected.size());
      results.insert(all);
    }
    EXPECT_EQ(results.size(), 1) << network;
  }
}

void ExpectLoss(const std::optional<Loss>& loss, const nlohmann::json& expected) {
  ASSERT_TRUE(loss);
  // Past 100 dB, both are float32's own rounding.
  EXPECT_NEAR(std::min(loss->sqnr_db, 100.0), std::min(expected["sqnr_db"].get<double>(), 100.0),
              0.02);
  EXPECT_NEAR(loss->cosine, expected["cosine"], 1e-6);
  EXPECT_NEAR(loss->max_error, expected["max_error"], 2e-5);
}

TEST(Accuracy, FiguresAreTensorFlows) {
  for (const auto& [network, form] : {std::pair{"vision", "int8"},
                                      {"audio", "int8_float_ends"},
                                      {"audio", "16x8"},
                                      {"transformer", "int8_float_ends"}}) {
    const AccuracyReport report = Measure(network, form);
    const auto expected =
        nlohmann::json::parse(ReadFile(FileOf(network, form + std::string(".json"))));
    ASSERT_EQ(report.measured_layers(), expected["layers"].size());
    int isolated = 0;
    for (const nlohmann::json& layer : expected["layers"]) {
      SCOPED_TRACE(std::string(network) + " " + layer.dump());
      const LayerAccuracy& row = RowOf(report, layer["index"]);
      ExpectLoss(row.cumulative, layer["cumulative"]);
      if (layer.contains("isolated")) ++isolated, ExpectLoss(row.isolated, layer["isolated"]);
    }
    EXPECT_GT(isolated, report.measured_layers() / 3);
    for (const OutputAccuracy& output : report.outputs) {
      EXPECT_DOUBLE_EQ(output.agreement->top1, expected["outputs"][output.output]["top1"]);
      EXPECT_DOUBLE_EQ(*output.agreement->top5, expected["outputs"][output.output]["top5"]);
    }
  }
}

TEST(Accuracy, SaturationIsClippingAndNotAReluFloor) {
  const accuracy::Coding coding{ElementType::kInt8, Affine{0.5F, -128}};
  const accuracy::Reals expected = {0, 0.4F, 127.5F, 200, -3, 10, INFINITY, 20};
  accuracy::LossSums sums;
  sums.Add(expected, {0, 0, 127.5F, 127.5F, 0, 10, 0, 20}, coding);
  EXPECT_DOUBLE_EQ(*sums.Result(coding)->saturated, 2.0 / 7);
  EXPECT_DOUBLE_EQ(*sums.Result(coding)->range_used, 1);
  accuracy::LossSums narrow;
  narrow.Add({0, 25.5F}, {0, 25.5F}, coding);
  EXPECT_DOUBLE_EQ(*narrow.Result(coding)->range_used, 0.2);
}

// Only the one scale changes, so the layers that read the tensor go wrong too.
TEST(Accuracy, ASpoiledScaleRanksItsLayerFirst) {
  int trials = 0;
  for (const auto& [network, form] : {std::pair{"vision", "int8"},
                                      {"audio", "int8_float_ends"},
                                      {"transformer", "int8_float_ends"}}) {
    const SharedProgram original = Load(network, "float"), clean = Load(network, form);
    for (const Layer& layer : clean->layers) {
      if (layer.macs == 0 && layer.op != "ADD" && layer.op != "MUL" && layer.op != "MEAN") continue;
      std::vector<std::pair<TensorId, float>> spoils = {{layer.outputs[0], 64},
                                                        {layer.outputs[0], 0.05F}};
      if (layer.inputs.size() > 2) spoils.emplace_back(layer.inputs[1], 3);
      for (const auto& spoil : spoils) {
        SharedProgram spoiled;
        // Some operators refuse tensors of different scales, as runtimes do.
        const std::string error = testing::ErrorOf([&, network = network, form = form] {
          spoiled = Load(network, form, [&](graph::Subgraph& graph) {
            for (Affine& affine : graph.tensors[spoil.first].info.quantization.channels)
              affine.scale *= spoil.second;
          });
        });
        if (error.starts_with("unsupported")) continue;
        const AccuracyReport report = MeasureAccuracy(original, spoiled, OptionsFor(network));
        EXPECT_EQ(report.rows[report.ranking[0]].index(), layer.index)
            << network << ", tensor " << spoil.first << " times " << spoil.second << ": "
            << Headline(report);
        EXPECT_EQ(report.measured_layers(), report.layers().size());
        ++trials;
      }
    }
  }
  EXPECT_GT(trials, 100);
}

std::vector<std::string> Causes(const AccuracyReport& report) {
  std::vector<std::string> causes;
  for (const LayerAccuracy& row : report.rows) {
    if (row.cause) causes.push_back(fmt::format("{} {}", row.index(), Name(row.cause->kind)));
  }
  return causes;
}

TEST(Causes, SoundModelsHaveNone) {
  for (const auto& [network, form] : {std::pair{"vision", "int8"},
                                      {"vision", "float16"},
                                      {"audio", "int8_float_ends"},
                                      {"audio", "16x8"},
                                      {"transformer", "int8_float_ends"}}) {
    const AccuracyReport report = Measure(network, form);
    EXPECT_THAT(Causes(report), IsEmpty()) << network << " " << form;
    EXPECT_FALSE(report.rows[report.ranking[0]].if_exact.empty());
  }
}

// A scale per channel would cure neither fault, though weights quantised anew would hide the first.
TEST(Causes, OtherFaultsOfALayerAreNotTakenForItsOneScale) {
  const auto causes = [](const Edit& edit) {
    return Causes(MeasureAccuracy(Load("faults", "spread"),
                                  Load("faults", "spread_per_tensor", edit), OptionsFor("faults")));
  };
  EXPECT_THAT(causes({}), ElementsAre("1 per-tensor-weights"));
  for (const int operand : {1, 2}) {
    Bytes spoiled;
    const auto rotate = [&](graph::Subgraph& graph) {
      graph::Tensor& tensor = graph.tensors[graph.operators[1].inputs[operand]];
      spoiled = ToBytes(tensor.data);
      std::rotate(spoiled.begin(), spoiled.begin() + 4, spoiled.end());
      tensor.data = spoiled;
    };
    EXPECT_THAT(causes(rotate), IsEmpty()) << "operand " << operand;
  }
}

// The first layer has a ReLU, which hides a part of either offset.
TEST(Causes, ASpoiledBiasIsAnOffsetAndASpoiledScaleAGain) {
  const auto measure = [](const Edit& edit) {
    return MeasureAccuracy(Load("faults", "plain"), Load("faults", "plain_sound", edit),
                           OptionsFor("faults"));
  };
  // TensorFlow's figure for the sound layer.
  const double sound = nlohmann::json::parse(
      ReadFile(FileOf("faults", "expected.json")))["plain_sound"]["isolated"][0];
  for (const double offset : {0.3, -0.3}) {
    std::vector<int32_t> spoiled;
    const AccuracyReport report = measure([&](graph::Subgraph& graph) {
      graph::Tensor& bias = graph.tensors[graph.operators[0].inputs[2]];
      for (const Affine& affine : bias.info.quantization.channels) {
        spoiled.push_back(LoadAt<int32_t>(bias.data.data(), spoiled.size()) +
                          static_cast<int32_t>(offset / affine.scale));
      }
      bias.data = AsBytes(spoiled);
    });
    ASSERT_THAT(Causes(report), ElementsAre("0 wrong-offset"));
    EXPECT_THAT(Headline(report),
                ::testing::ContainsRegex(offset > 0 ? "by 0.(29|3).* to 0.(29|3)"
                                                    : "by -0.(29|3).* to -0.(29|3)"));
    EXPECT_NEAR(RowOf(report, 0).cause->cured_sqnr_db, sound, 2);
  }
  const AccuracyReport report = measure([](graph::Subgraph& graph) {
    for (const int operand : {1, 2}) {
      for (Affine& affine :
           graph.tensors[graph.operators[0].inputs[operand]].info.quantization.channels)
        affine.scale *= 3;
    }
  });
  ASSERT_THAT(Causes(report), ElementsAre("0 wrong-gain"));
  EXPECT_THAT(Headline(report), HasSubstr("are 3 times"));
  // The promise is low here, since it keeps the weights' rounding at three times its size.
  EXPECT_NEAR(RowOf(report, 0).cause->cured_sqnr_db, sound - 2, 2);
}

TEST(Causes, CalibrationIsNotBlamedForValuesThatTheNextLayerDrops) {
  const Edit unfuse = Unfuse(false);
  const AccuracyReport report = Measure("vision", "int8", unfuse, unfuse);
  const LayerAccuracy& conv = RowOf(report, 1);
  ASSERT_TRUE(conv.examined);
  EXPECT_LT(conv.isolated->sqnr_db, 10);
  EXPECT_THAT(Causes(report), IsEmpty());
}

TEST(Accuracy, NamesAndOrderPlayNoPartInPairing) {
  const auto shuffle = [](graph::Subgraph& graph) {
    for (graph::Tensor& tensor : graph.tensors) tensor.info.name = "x";
    std::reverse(graph.inputs.begin(), graph.inputs.end());
    std::reverse(graph.outputs.begin(), graph.outputs.end());
    // Neighbours that do not depend on each other change places.
    for (size_t k = 1; k < graph.operators.size(); ++k) {
      const std::vector<int>& inputs = graph.operators[k].inputs;
      if (std::count(inputs.begin(), inputs.end(), graph.operators[k - 1].outputs[0]) == 0)
        std::swap(graph.operators[k - 1], graph.operators[k]);
    }
  };
  for (const auto& [network, form] :
       {std::pair{"vision", "int8"}, {"transformer", "int8_float_ends"}}) {
    const AccuracyReport plain = Measure(network, form), shuffled = Measure(network, form, shuffle);
    EXPECT_EQ(Figures(shuffled), Figures(plain));
    // The program that reads the outputs does mind their order.
    EXPECT_THAT(plain.notes, IsEmpty());
    EXPECT_EQ(shuffled.notes.size(), plain.outputs.size() > 1 ? 1 : 0);
    for (const std::string& note : shuffled.notes)
      EXPECT_THAT(note, HasSubstr("output 0 is its output 1"));
    EXPECT_EQ(shuffled.outputs[0].agreement->top1, plain.outputs[0].agreement->top1);
    EXPECT_EQ(shuffled.rows[*shuffled.outputs[0].row].tensor,
              plain.rows[*plain.outputs[0].row].tensor);
  }
}

TEST(Accuracy, AnActivationMayBeFusedInOneModelOnly) {
  const Edit unfuse = Unfuse(true);
  const AccuracyReport in_float = Measure("vision", "int8", {}, unfuse);
  EXPECT_THAT(RowOf(in_float, 1).float_layers, ElementsAre(1, 2));
  EXPECT_EQ(Figures(in_float), Figures(Measure("vision", "int8")));

  const AccuracyReport in_quantized = Measure("vision", "int8", unfuse);
  EXPECT_FALSE(RowOf(in_quantized, 1).cumulative);
  EXPECT_THAT(RowOf(in_quantized, 2).float_layers, ElementsAre(1));
  EXPECT_GT(RowOf(in_quantized, 2).isolated->sqnr_db, 30);
  EXPECT_EQ(in_quantized.measured_layers(), 23);
}

TEST(Accuracy, ACompiledModelLosesWhatItsSourceDoes) {
  const AccuracyReport plain = Measure("vision", "int8");
  const Path source = FileOf("vision", "int8.tflite"),
             compiled = FileOf("vision", "int8_vela.tflite");
  for (const bool named : {true, false}) {
    AccuracyOptions options = OptionsFor("vision");
    if (named) options.source = plain.program;
    const auto model = LoadModel(compiled, {.source = named ? source : Path()});
    const AccuracyReport report = MeasureAccuracy(plain.float_program, model->Compile({}), options);
    EXPECT_GE(report.measured_layers(), 18);
    for (const LayerAccuracy& row : report.layers()) {
      if (!row.cumulative) continue;
      // The two graphs have the same order.
      const LayerAccuracy& twin = RowOf(plain, row.float_layer->index);
      SCOPED_TRACE(Describe(*row.layer));
      EXPECT_NEAR(row.cumulative->sqnr_db, twin.cumulative->sqnr_db, named ? 1e-9 : 1);
      EXPECT_NEAR(row.coding.affine->scale / twin.coding.affine->scale, 1, named ? 0 : 0.01);
      if (row.isolated && row.float_layers.size() == 1) {
        EXPECT_NEAR(row.isolated->sqnr_db, twin.isolated->sqnr_db, named ? 1e-9 : 1);
      }
    }
  }
}

TEST(Accuracy, AModelLosesNothingAgainstItselfAndHalvesLoseLittle) {
  const AccuracyReport same = Measure("transformer", "float");
  EXPECT_EQ(same.measured_layers(), same.float_program->layers.size());
  EXPECT_TRUE(same.ranking.empty());
  const AccuracyReport halves = Measure("vision", "float16");
  EXPECT_EQ(halves.measured_layers(), halves.float_program->layers.size());
  // Eleven significant bits.
  EXPECT_NEAR(halves.rows[halves.ranking[0]].isolated->sqnr_db, 70, 6);
}

// A layer with state runs once a frame in each pass, and starts afresh with each file.
TEST(Accuracy, StateLastsForAFile) {
  for (const char* name : {"svdf_float32", "unidirectional_sequence_lstm_float32"}) {
    const Path folder = testing::SourcePath("vectors/tflite") / name;
    const SharedProgram program = LoadModel(folder / "model.tflite")->Compile({});
    const auto sqnr = [&](int files, bool reset) {
      AccuracyOptions options{.reset_every_frame = reset, .threads = 2};
      options.data.paths.assign(files, folder / "input_0.bin");
      const auto primed = [&] {
        auto model = std::make_shared<Program>(*program);
        // A state that starts elsewhere shows for as long as it lasts.
        for (ProgramTensor& tensor : model->tensors) {
          if (tensor.storage == Storage::kState)
            tensor.data = model->Keep(ToBytes(AsBytes(Floats(tensor.info.elements(), 1))));
        }
        return model;
      };
      const LayerAccuracy row = MeasureAccuracy(program, primed(), options).layers()[0];
      // It is the only layer, so the sample sees the same loss, and nothing is left without it.
      EXPECT_NEAR(row.if_exact.at(0).sqnr_db, row.cumulative->sqnr_db, 1e-6);
      EXPECT_EQ(row.if_exact.at(0).sqnr_db_if_exact, kAsGoodAsExact);
      EXPECT_DOUBLE_EQ(row.isolated->sqnr_db, row.cumulative->sqnr_db);
      return row.cumulative->sqnr_db;
    };
    EXPECT_NEAR(sqnr(3, false), sqnr(1, false), 1e-9);
    EXPECT_LT(sqnr(1, true), sqnr(1, false) - 1);
  }
}

TEST(Accuracy, MemoryDoesNotGrowWithTheData) {
  const SharedProgram original = Load("audio", "float"), quantized = Load("audio", "16x8");
  const testing::ScratchFolder scratch;
  const auto peak_heap = [&](int frames) {
    AccuracyOptions options;
    options.data.paths = {scratch.Write("data.bin", AsBytes(Floats(frames * 240, 0.5F)))};
    const auto heap = [] {
      return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
    };
    int64_t peak = 0;
    options.progress = [&, before = heap()](int64_t, int64_t) {
      peak = std::max(peak, heap() - before);
    };
    EXPECT_EQ(MeasureAccuracy(original, quantized, options).frames, frames);
    return peak;
  };
  // The allocator's caches count as in use. The 900 further frames are 864,000 bytes.
  EXPECT_LT(peak_heap(1000), peak_heap(100) + 32'000);
}

TEST(Accuracy, RefusesModelsThatDoNotBelongTogether) {
  const auto error = [](const SharedProgram& first, const SharedProgram& second) {
    return testing::ErrorOf([&] { MeasureAccuracy(first, second, OptionsFor("vision")); });
  };
  EXPECT_THAT(error(Load("vision", "int8"), Load("vision", "float")),
              HasSubstr("the float model comes first"));
  EXPECT_THAT(error(Load("vision", "float"), Load("audio", "16x8")),
              HasSubstr("16x8: expected the inputs of float (float32 1x16x16x3)"));
}

}  // namespace
}  // namespace bittrue
