// Compiled models against Arm's vectors and the reference kernels' values for their sources.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "sim/ethosu/modes.h"
#include "sim/ethosu/plan.h"
#include "sim/load/load.h"
#include "sim/runner.h"

namespace bittrue {
namespace {

using testing::NumberedFiles;

Path ModelIn(const Path& folder) {
  for (const char* name : {"model.npz", "model.pte"}) {
    if (exists(folder / name)) return folder / name;
  }
  return folder / "model.tflite";
}

std::vector<Path> CasesIn(const Path& root) {
  std::vector<Path> folders = testing::Subfolders(root);
  std::erase_if(folders, [](const Path& folder) { return !exists(ModelIn(folder)); });
  return folders;
}

// Where a case says that it differs, its outputs are int16.
void CheckOutputs(const Path& folder, const Path& model, InstructionSet kernels) {
  SCOPED_TRACE(folder.filename().string() + " on " + std::string(Name(kernels)));
  const auto description = nlohmann::json::parse(testing::ReadText(folder / "case.json"));
  const auto loaded = LoadModel(model);
  const Inputs inputs = Inputs::Open(NumberedFiles(folder, "input"), loaded->inputs());
  Session session(loaded->Compile({.kernels = kernels, .first_frame = inputs.Read(0, 1)}));
  const std::vector<Path> expected = NumberedFiles(folder, "expected");
  ASSERT_EQ(expected.size(), session.program().outputs.size());
  std::vector<Bytes> outputs(expected.size());
  for (int64_t frame = 0; frame < inputs.frames(); ++frame) {
    inputs.Feed(frame, session);
    session.Run();
    for (size_t k = 0; k < outputs.size(); ++k)
      outputs[k].insert(outputs[k].end(), session.Output(k).begin(), session.Output(k).end());
  }
  for (const Hazard& hazard : session.Hazards()) ADD_FAILURE() << hazard.message;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Bytes want = ReadFile(expected[k]);
    ASSERT_EQ(outputs[k].size(), want.size());
    if (description.value("expect", "exact") == "exact") {
      EXPECT_TRUE(outputs[k] == want) << "output " << k;
      continue;
    }
    int differing = 0, largest = 0;
    for (size_t i = 0; i < want.size() / 2; ++i) {
      const int error = LoadAt<int16_t>(want.data(), i) - LoadAt<int16_t>(outputs[k].data(), i);
      differing += error != 0 ? 1 : 0;
      largest = std::max(largest, std::abs(error));
    }
    EXPECT_EQ(differing, description["differing_elements"]);
    EXPECT_EQ(largest, description["max_abs_difference"]);
  }
}

void CheckAll(const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    for (const InstructionSet kernels : AvailableInstructionSets())
      EXPECT_NO_THROW(CheckOutputs(folder, ModelIn(folder), kernels)) << folder;
  }
}

// How many of the layer_<index>.bin files have a layer, each of which must match.
int MatchLayers(const Path& folder, const api::ModelOptions& options) {
  const auto model = LoadModel(folder / "model.tflite", options);
  Session session(model->Compile({}));
  Inputs::Open(NumberedFiles(folder, "input"), model->inputs()).Feed(0, session);
  int matched = 0;
  session.Run([&](size_t position) {
    const Layer& layer = session.program().layers[position];
    const Path file = folder / fmt::format("layer_{}.bin", layer.index);
    if (layer.outputs.empty() || !exists(file)) return;
    EXPECT_TRUE(ToBytes(session.Read(layer.outputs[0])) == ReadFile(file)) << file;
    ++matched;
  });
  return matched;
}

std::vector<Path> OwnCases() {
  std::vector<Path> folders = CasesIn(testing::SourcePath("vectors/ethosu"));
  for (const char* set : {"vectors/ethosu_releases", "vectors/ethosu_tosa"})
    std::ranges::copy(CasesIn(testing::SourcePath(set)), std::back_inserter(folders));
  return folders;
}

std::set<std::string> ModesIn(const std::vector<Path>& folders) {
  std::set<std::string> modes;
  for (const Path& folder : folders) {
    const auto description = nlohmann::json::parse(testing::ReadText(folder / "case.json"));
    const auto graph = LoadModel(ModelIn(folder))->stored_graph();
    if (description.value("expect", "exact") != "exact" || !ethosu::HasCalls(*graph)) continue;
    const auto plan = ethosu::MakePlan(graph);
    for (const auto& [id, stream] : plan->streams) {
      for (const ethosu::Operation& op : stream.operations) {
        for (const std::string& mode : ModesOf(op, stream.call->payload.npu)) modes.insert(mode);
      }
    }
  }
  return modes;
}

// Returns how many models there were.
int CheckOrderOfLayers(const Path& root) {
  int models = 0;
  for (const Path& file : FilesUnder(root)) {
    const std::string name = file.filename().string();
    const bool is_compiled =
        name.starts_with("model.") || name == "before.tflite" || name == "after.tflite";
    std::vector<std::shared_ptr<const Program>> programs;
    const Path source = file.parent_path() / "source.tflite";
    // Some are there to be refused.
    testing::ErrorOf([&] {
      if (!is_compiled) return;
      const auto model = LoadModel(file);
      programs = {model->Compile({}), model->Compile({.all_intermediates = true})};
      ++models;
      if (exists(source)) programs.push_back(LoadModel(file, {.source = source})->Compile({}));
    });
    for (const auto& program : programs) {
      std::set<TensorId> written(program->inputs.begin(), program->inputs.end());
      for (const Layer& layer : program->layers) {
        for (const TensorId id : layer.inputs) {
          EXPECT_TRUE(program->tensors[id].storage != Storage::kArena || written.contains(id))
              << file << ": " << Describe(layer) << " reads " << program->info(id).name;
        }
        written.insert(layer.outputs.begin(), layer.outputs.end());
      }
    }
  }
  return models;
}

// The whole memory after a plain frame and an observed one, each layer in that, and each alone.
std::vector<Bytes> TraceOf(const Path& folder, const CompileOptions& options) {
  const auto model = LoadModel(ModelIn(folder));
  const auto program = model->Compile(options);
  const Inputs inputs = Inputs::Open(NumberedFiles(folder, "input"), model->inputs());
  Session session(program), alone(program);
  std::vector<Bytes> trace;
  const auto keep_memory = [&] {
    const auto& map = program->memory_map;
    if (map) trace.push_back(ToBytes(session.Read(map->tensor).first(map->bytes)));
  };
  inputs.Feed(0, session);
  session.Run();
  keep_memory();
  inputs.Feed(inputs.frames() - 1, session);
  session.Run([&](size_t position) {
    const Layer& layer = program->layers[position];
    if (layer.isolable) alone.RunLayer(position, [&](TensorId id) { return session.Read(id); });
    for (const TensorId id : layer.outputs) {
      trace.push_back(ToBytes(session.Read(id)));
      if (layer.isolable) trace.push_back(ToBytes(alone.Read(id)));
    }
  });
  keep_memory();
  return trace;
}

void CheckShortcuts(const std::vector<Path>& folders) {
  for (const Path& folder : folders) {
    for (const bool all : {false, true}) {
      EXPECT_TRUE(
          TraceOf(folder, {.kernels = FindInstructionSet("auto"), .all_intermediates = all}) ==
          TraceOf(folder, {.kernels = InstructionSet::kReference, .all_intermediates = all}))
          << folder;
    }
  }
}

TEST(EthosuVectors, ShortcutsChangeNoLayerAndNoMemory) { CheckShortcuts(OwnCases()); }

TEST(EthosuVectors, AllMatch) {
  const std::vector<Path> folders = OwnCases();
  ASSERT_GT(folders.size(), 70);
  CheckAll(folders);
}

TEST(EthosuVectors, EachLayerFollowsWhatItReads) {
  for (const char* set :
       {"vectors/ethosu", "vectors/ethosu_releases", "vectors/ethosu_differences"})
    EXPECT_GT(CheckOrderOfLayers(testing::SourcePath(set)), 10);
}

TEST(EthosuVectors, AScatterAloneKeepsTheRowsThatItDoesNotWrite) {
  const Path folder = testing::SourcePath("vectors/ethosu_tosa/rescale_table_scatter_u85-256");
  const auto program = LoadModel(folder / "model.npz")->Compile({});
  const auto scatters = [&](const Layer& layer) {
    return layer.outputs == std::vector{program->outputs.at(3)};
  };
  const auto layer = std::ranges::find_if(program->layers, scatters);
  ASSERT_NE(layer, program->layers.end());
  EXPECT_THAT(layer->inputs,
              ::testing::UnorderedElementsAre(program->inputs.at(3), program->inputs.at(4)));
}

TEST(EthosuModes, OneThatNoModelExercisesIsNotConfirmed) {
  EXPECT_EQ(ethosu::BasisOf("U55 CONV on 8 bits"), Basis::kConfirmed);
  EXPECT_EQ(ethosu::BasisOf("U55 sub-kernels of 4x4"), Basis::kDocumented);
  EXPECT_EQ(ethosu::BasisOf("U55 convolution with stride 4"), Basis::kAssumed);
  const auto program =
      LoadModel(testing::SourcePath("vectors/ethosu_releases/max_pool_5.0_u55-128/model.tflite"))
          ->Compile({});
  EXPECT_EQ(program->layers.at(0).basis, Basis::kAssumed);
  EXPECT_THAT(program->warnings,
              ::testing::ElementsAre(::testing::EndsWith("POOL_MAX ignoring OFM_SCALE")));
}

using EthosuData = testing::DataTest;

TEST_F(EthosuData, EveryCaseBehavesAsDescribed) {
  const std::vector<Path> folders = CasesIn(DataPath("ethosu"));
  ASSERT_GE(folders.size(), 323);
  CheckAll(folders);
}

TEST_F(EthosuData, ShortcutsChangeNoLayerAndNoMemory) {
  CheckShortcuts(CasesIn(DataPath("ethosu")));
}

TEST_F(EthosuData, EachLayerFollowsWhatItReads) {
  for (const char* set : {"ethosu", "ethosu-wild", "miscompiles"})
    EXPECT_GT(CheckOrderOfLayers(DataPath(set)), 20);
}

// The tests of all cases show that these models equal their oracles.
TEST_F(EthosuData, ConfirmedModesAreThoseOfTheCases) {
  std::set<std::string> modes = ModesIn(OwnCases());
  for (const Path& root :
       {DataPath("ethosu"), DataPath("executorch"), testing::SourcePath("vectors/executorch")})
    modes.merge(ModesIn(CasesIn(root)));
  for (const std::string& mode : ethosu::ExercisedModes())
    EXPECT_EQ(modes.erase(mode), 1) << "no case has " << mode;
  for (const std::string& mode : modes) ADD_FAILURE() << "the list lacks " << mode;
}

TEST_F(EthosuData, LayersMatchUnderBothWaysOfNaming) {
  int files = 0, by_source = 0, by_database = 0;
  for (const Path& folder : CasesIn(DataPath("ethosu"))) {
    if (!exists(folder / "layer_0.bin")) continue;
    for (const auto& entry : std::filesystem::directory_iterator(folder))
      files += entry.path().filename().string().starts_with("layer_") ? 1 : 0;
    by_source += MatchLayers(folder, {.source = folder / "source.tflite"});
    by_database += MatchLayers(folder, {.debug_db = folder / "debug.xml"});
  }
  EXPECT_GE(files, 121);
  EXPECT_EQ(by_source, files);
  EXPECT_EQ(by_database, files - 5);  // Each model has a RESHAPE, which has no command.
}

}  // namespace
}  // namespace bittrue
