// TI's networks against TI's references, stored ranges, board logs and viewer tables.
#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "sim/load/load.h"
#include "sim/runner.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue::tidl {
namespace {

using ::testing::HasSubstr;

class TidlData : public testing::DataTest {
 protected:
  struct Outcome {
    std::shared_ptr<const Program> program;
    RunResult result;
  };

  static Path Data(const Path& relative) { return DataPath("tidl-am57" / relative); }
  static Path Vectors(const Path& relative) { return Data("examples/test/testvecs" / relative); }
  static Path ConfigOf(const std::string& name) {
    return Vectors("config/infer/tidl_config_" + name + ".txt");
  }

  static Outcome Simulate(const Path& path, const std::vector<Path>& files = {},
                          api::TidlOptions options = {}, CompileOptions compile = {}) {
    options.root = Data("examples/test");
    const auto model = LoadModel(path, {.tidl = options});
    const Inputs inputs = model->OpenInputs(files, {});
    compile.frames = inputs.frames();
    const auto program = model->Compile(compile);
    return {program, RunFrames(program, inputs, {.layers = true})};
  }

  static Outcome OldSqueezeNet() {
    return Simulate(Data("v1.0/tidl_models/tidl_net_squeezeNet1.1.bin"),
                    {Vectors("input/preproc_1_227x227.y")},
                    {.params = Data("v1.0/tidl_models/tidl_param_squeezeNet1.1.bin")});
  }

  static int EqualStoredRanges(const Outcome& outcome) {
    int equal = 0;
    for (const auto& [id, scale] : outcome.program->scales.tensors) {
      const Range measured = outcome.result.scales.at(id).measured;
      if (scale.stored && scale.stored->min == measured.min && scale.stored->max == measured.max) {
        ++equal;
      }
    }
    return equal;
  }

  static void ExpectLayers(const Outcome& outcome, const std::string& name) {
    std::map<std::string, TensorId> ids;
    for (const auto& [id, hash] : outcome.result.layer_hashes) {
      ids[std::to_string(outcome.program->tensors[id].index)] = id;
    }
    int rows = 0;
    for (const auto& row : testing::ReadTable(Data("derived/layers/" + name + ".tsv"))) {
      if (row.size() < 15 || row[0] == "layer" || row[2] == "Data") continue;
      const TensorId id = ids.at(row[1]);
      const int64_t q = outcome.result.scales.at(id).q;
      EXPECT_EQ(outcome.result.layer_hashes.at(id), row[14]) << name << ", layer " << row[0];
      EXPECT_EQ(q == 0 ? "-" : std::to_string(q), row[7]) << name << ", layer " << row[0];
      ++rows;
    }
    EXPECT_GE(rows + 1, std::ssize(ids)) << name;
  }
};

TEST_F(TidlData, ReferencesMatchOnEveryInstructionSet) {
  for (const std::string name :
       {"j11_cifar", "j11_controlLayers", "j11_v2", "j11_bn", "j11_prelu", "squeeze1_1"}) {
    for (const InstructionSet set : AvailableInstructionSets()) {
      EXPECT_EQ(Simulate(ConfigOf(name), {}, {}, {.kernels = set}).result.outputs[0],
                ReadFile(Vectors("reference/" + name + "_ref.bin")))
          << name << ", " << Name(set);
    }
    if (name == "squeeze1_1") continue;
    EXPECT_EQ(Simulate(ConfigOf(name), {}, {}, {"tidl-1.0"}).result.outputs[0],
              ReadFile(Data("v1.0/reference/" + name + "_ref.bin")))
        << name;
  }
}

TEST_F(TidlData, StoredRangesAndLayerHashesMatch) {
  int ranges = 0;
  const auto check = [&](const Outcome& outcome, const std::string& table) {
    ExpectLayers(outcome, table);
    ranges += EqualStoredRanges(outcome);
  };
  for (const std::string name :
       {"j11_cifar", "j11_controlLayers", "j11_v2", "j11_bn", "j11_prelu", "j11_v2_dense"}) {
    check(Simulate(ConfigOf(name)), name);
  }
  check(Simulate(ConfigOf("squeeze1_1"), {Data("derived/input/squeeze_calibration_227x227.y")}),
        "squeeze1_1_calibration");
  check(OldSqueezeNet(), "squeeze1_1_v1.0");
  EXPECT_EQ(ranges, 174);
  check(Simulate(ConfigOf("jdetnet")), "jdetnet");
  EXPECT_EQ(ranges, 174 + 28);
  for (const std::string name : {"squeeze1_1", "mnist_lenet"}) {
    ExpectLayers(Simulate(ConfigOf(name)), name);
  }
}

TEST_F(TidlData, PublishedBoardValuesMatch) {
  const auto expect = [](const std::string& picture, const std::string& profile,
                         const std::map<int, int>& values) {
    const Outcome outcome = Simulate(
        ConfigOf("j11_v2"), {Data("derived/input/" + picture + "_224x224.y")}, {}, {profile});
    for (const auto& [index, value] : values) EXPECT_EQ(outcome.result.outputs[0][index], value);
    if (profile == "tidl") ExpectLayers(outcome, "j11_v2_" + picture);
  };
  expect("cat_crop", "tidl", {{281, 134}, {285, 54}, {282, 45}});
  expect("cat_crop", "tidl-1.0", {{281, 255}, {285, 250}, {282, 249}, {287, 241}, {283, 236}});
  expect("cat_full", "tidl", {{281, 87}, {285, 87}, {332, 24}, {282, 20}});
}

// JPEG decoders round differently, so a few pixels are a step or two away.
TEST_F(TidlData, PreprocessingIsCloseToOpenCv) {
  for (const auto& [type, name] : {std::pair{0, "cat_crop"}, std::pair{4, "cat_full"}}) {
    const Bytes actual =
        LoadModel(ConfigOf("j11_v2"), {.tidl = {.root = Data("examples/test"), .preprocess = type}})
            ->OpenInputs({Vectors("input/objects/cat-pet-animal-domestic-104827.jpeg")}, {})
            .Read(0, 1)[0];
    const Bytes expected = ReadFile(Data(fmt::format("derived/input/{}_224x224.y", name)));
    EXPECT_TRUE(std::ranges::equal(actual, expected, [](int a, int b) {
      return std::abs(a - b) <= 2;
    })) << name;
  }
}

TEST_F(TidlData, SplittingIntoGroupsChangesNothing) {
  const Path config = ConfigOf("j11_v2_lg2");
  const Bytes reference = ReadFile(Vectors("reference/j11_v2_ref.bin"));
  EXPECT_EQ(Simulate(config, {}, {.pipeline = true}).result.outputs[0], reference);
  const testing::ScratchFolder scratch;
  const Path between =
      scratch.Write("between.bin", Simulate(config, {}, {.group = 1}).result.outputs[0]);
  EXPECT_EQ(Simulate(config, {between}, {.group = 2}).result.outputs[0], reference);
}

TEST_F(TidlData, TheOldLayoutGivesTheSameOutput) {
  const Path old = Data("v1.0/tidl_models/tidl_net_cifar_jacintonet11v2.bin");
  const api::TidlOptions options{
      .params = Vectors("config/tidl_models/tidl_param_cifar_jacintonet11v2.bin")};
  EXPECT_EQ(Simulate(old, {Vectors("input/preproc_3_32x32.y")}, options).result.layer_hashes,
            Simulate(ConfigOf("j11_cifar")).result.layer_hashes);
}

TEST_F(TidlData, TheImportersRuleGivesRangesOfSeveralFrames) {
  const auto model =
      LoadModel(ConfigOf("mnist_lenet"),
                {.tidl = {.root = Data("examples/test"), .frames = 5, .stored_ranges = true}});
  const Inputs inputs = model->OpenInputs({}, {});
  Session session(model->Compile({.frames = inputs.frames()}));
  for (int frame = 0; frame < inputs.frames(); ++frame) {
    inputs.Feed(frame, session);
    session.Run();
  }
  for (const auto& [id, record] : ReadScales(session)) {
    const std::optional<Range> stored = session.program().scales.tensors.at(id).stored;
    if (!stored) continue;
    EXPECT_EQ(std::pair(record.average.min, record.average.max),
              std::pair(stored->min, stored->max));
  }
}

// The viewer's row without its blanks. It prints zeros for a record that is not in use.
std::string ViewerRow(const Layer& layer) {
  std::string row = fmt::format("{},{},{},{},{},", layer.index, Name(layer.type), layer.group,
                                layer.stored_inputs, layer.stored_outputs);
  for (size_t k = 0; k < std::max<size_t>(layer.inputs.size(), 8); ++k) {
    row += k < layer.inputs.size() ? fmt::format("{},", layer.inputs[k].id) : "x,";
  }
  const Tensor input = layer.inputs.empty() ? Tensor() : layer.inputs[0];
  const Tensor output = layer.outputs.empty() ? Tensor() : layer.outputs[0];
  row += fmt::format("{},", output.id);
  for (const Tensor& tensor : {input, output}) {
    for (const int size : tensor.shape()) row += fmt::format("{},", size);
  }
  return row;
}

TEST_F(TidlData, AllNetworksLoadAndAgreeWithTheViewer) {
  int loaded = 0;
  int compared = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(Data(""))) {
    const std::string stem = entry.path().stem();
    if (!stem.starts_with("tidl_net_")) continue;
    const auto model = LoadModel(entry.path());
    ++loaded;
    // The tables are of the current networks; the others are earlier imports under the same names.
    if (entry.path().parent_path() != Vectors("config/tidl_models")) continue;
    std::string table = testing::ReadText(Data("derived/viewer/" + stem.substr(9) + ".txt"));
    std::erase(table, ' ');
    std::string rows;
    for (const Layer& layer : dynamic_cast<const TidlModel&>(*model).network().layers) {
      rows += ViewerRow(layer) + "\n";
    }
    EXPECT_EQ(rows, table.substr(table.find("0,Data"))) << stem;
    ++compared;
  }
  EXPECT_EQ(std::pair(loaded, compared), std::pair(22, 18));
}

TEST_F(TidlData, TheParameterHeapIsWhatABoardReports) {
  const Bytes file = ReadFile(Vectors("config/tidl_models/tidl_net_imagenet_jacintonet11v2.bin"));
  EXPECT_EQ(ParameterHeapBytes(ReadNetwork(file)), 2881004);
}

TEST_F(TidlData, EveryConfigurationParsesAndShortParametersAreRefused) {
  for (const auto& entry : std::filesystem::directory_iterator(Vectors("config/infer"))) {
    EXPECT_EQ(testing::ErrorOf([&] { ReadConfig(ReadFile(entry.path())); }), "no error");
  }
  EXPECT_EQ(ReadConfig(ReadFile(Data("examples/mobilenet_subgraph/subgraph0.cfg")))
                .subgraph_outputs.scale,
            std::vector{255.0F});
  EXPECT_THAT(
      testing::ErrorOf([] { Simulate(ConfigOf("dense_1x1")); }),
      HasSubstr("layer 13 (InnerProduct): the parameter file ends in this layer, 24 bytes short"));
}

}  // namespace
}  // namespace bittrue::tidl
