// TOSA graphs, and the names that they give compiled layers, against the reference model's values.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/lists.h"
#include "base/testing/files.h"
#include "base/text.h"
#include "formats/dumps/npy.h"
#include "formats/dumps/zip.h"
#include "sim/load/load.h"
#include "sim/session.h"

namespace bittrue::tosa {
namespace {

Inputs InputsIn(const Path& folder, const Model& model) {
  return Inputs::Open(testing::NumberedFiles(folder, "input"), model.inputs());
}

void ExpectOutputs(const Path& folder) {
  const std::unique_ptr<Model> model = LoadModel(folder / "model.tosa");
  const std::vector<Bytes> expected = Mapped(testing::NumberedFiles(folder, "expected"),
                                             [](const Path& path) { return ReadFile(path); });
  for (const InstructionSet kernels : AvailableInstructionSets()) {
    for (const bool unfolded : {false, true}) {
      const auto program = model->Compile({.kernels = kernels, .unfolded = unfolded});
      EXPECT_TRUE(Simulate(program, InputsIn(folder, *model)) == expected)
          << folder << " on " << Name(kernels) << (unfolded ? ", unfolded" : "");
    }
  }
}

TEST(TosaVectors, AllMatch) {
  const std::vector<Path> folders = testing::Subfolders(testing::SourcePath("vectors/tosa"));
  ASSERT_GE(folders.size(), 12);
  std::ranges::for_each(folders, ExpectOutputs);
}

class TosaData : public testing::DataTest {
 protected:
  static std::vector<Path> Delegates() {
    std::vector<Path> folders;
    for (const Path& program : testing::Subfolders(DataPath("executorch")))
      Append(folders, testing::Subfolders(program));
    std::erase_if(folders, [](const Path& folder) { return !exists(folder / "model.tosa"); });
    EXPECT_GE(folders.size(), 20);
    return folders;
  }

  // Compares each layer's output with the tensor of its name, in the first frame. Returns how many.
  static int MatchByName(const Path& folder, const Model& model, const CompileOptions& options) {
    const Bytes archive = ReadFile(folder / "tosa_layers.npz");
    if (archive.size() < 100) return 0;  // It has no members.
    const std::map<std::string, Bytes> tensors = ReadZip(archive);
    Session session(model.Compile(options));
    InputsIn(folder, model).Feed(0, session);
    int matched = 0;
    session.Run([&](size_t position) {
      const Layer& layer = session.program().layers[position];
      for (const TensorId id : layer.outputs) {
        const auto file = tensors.find(session.program().info(id).name + ".npy");
        if (file == tensors.end()) continue;
        Bytes frames = npy::ReadValues(npy::ReadHeader(file->second), file->second);
        frames.resize(frames.size() / 2);
        EXPECT_TRUE(frames == ToBytes(session.Read(id))) << folder << ", " << Describe(layer);
        ++matched;
      }
    });
    return matched;
  }
};

TEST_F(TosaData, EveryOutputAndTensorMatches) {
  int tensors = 0;
  for (const Path& folder : Delegates()) {
    ExpectOutputs(folder);
    tensors += MatchByName(folder, *LoadModel(folder / "model.tosa"), {.unfolded = true});
  }
  EXPECT_GE(tensors, 550);
}

TEST_F(TosaData, CompiledLayersHaveTheValuesOfTheirNames) {
  int by_source = 0, by_database = 0;
  for (const Path& folder : Delegates()) {
    std::vector<api::ModelOptions> namings = {{}, {.debug_db = folder / "out_debug.xml"}};
    if (!Contains(folder.string(), "miscompiled"))
      namings.push_back({.source = folder / "model.tosa"});
    for (const api::ModelOptions& naming : namings) {
      const std::unique_ptr<Model> model = LoadModel(folder / "out_vela.npz", naming);
      (naming.source.empty() ? by_database : by_source) += MatchByName(folder, *model, {});
      const std::shared_ptr<const Program> program = model->Compile({});
      for (const Layer& layer : program->layers) {
        if (layer.macs == 0) continue;
        EXPECT_THAT(layer.op, ::testing::Not(::testing::AnyOf("TABLE", "CLAMP", "POOL_AVERAGE")))
            << folder;
      }
    }
  }
  EXPECT_GE(by_source, 200);
  EXPECT_GE(by_database, 170);
}

TEST_F(TosaData, ATransposeIsNoAverage) {
  const auto program =
      LoadModel(DataPath("executorch/mbv2_u55_int8_io/delegate_0/out_vela.npz"))->Compile({});
  EXPECT_EQ(program->layers.at(0).op, "COPY");
  EXPECT_EQ(std::ranges::count(program->layers, "POOL_AVERAGE", &Layer::op), 1);
}

TEST_F(TosaData, ModulesAreThoseOfTheExport) {
  const Path named = DataPath("executorch/mbv2_u55_int8_io/delegate_0");

  const Path debug = named / "debug.json";
  const auto expect = [](const Path& folder, const char* file, const api::ModelOptions& options) {
    const auto modules = nlohmann::json::parse(testing::ReadText(folder / "modules.json"));
    const auto program = LoadModel(folder / file, options)->Compile({.unfolded = true});
    EXPECT_GE(program->layers.size(), 15);
    for (const Layer& layer : program->layers) {
      EXPECT_EQ(layer.module, modules.value(program->info(layer.outputs.at(0)).name, ""))
          << Describe(layer);
    }
  };

  expect(named, "model.tosa", {.modules = debug});
  expect(named, "out_vela.npz", {.source = named / "model.tosa", .modules = debug});
  expect(named, "out_vela.npz", {.debug_db = named / "out_debug.xml", .modules = debug});

  // Its last module is a Linear called fc.
  const Path located = DataPath("executorch/mbv3_u85_locations/delegate_0/model.tosa");
  EXPECT_EQ(LoadModel(located)->Compile({})->layers.back().module, "fc");
}

}  // namespace
}  // namespace bittrue::tosa
