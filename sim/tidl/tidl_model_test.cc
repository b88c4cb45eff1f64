#include "sim/tidl/tidl_model.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "sim/load/load.h"
#include "sim/runner.h"

namespace bittrue::tidl {
namespace {

using ::testing::HasSubstr;

Path Case(const Path& name) { return testing::SourcePath("vectors/tidl" / name); }

std::unique_ptr<Model> Load(const Path& folder, api::TidlOptions options = {}) {
  options.root = folder;
  return LoadModel(folder / "config.txt", {.tidl = options});
}

// Every output of the given frames, run in this order.
std::vector<Bytes> Outputs(Session& session, const Inputs& inputs, const std::vector<int>& frames) {
  std::vector<Bytes> outputs;
  for (const int frame : frames) {
    inputs.Feed(frame, session);
    session.Run();
    outputs.push_back(ToBytes(session.Output(1)));
  }
  return outputs;
}

TEST(TidlVectors, AllMatchOnEveryInstructionSet) {
  const std::vector<Path> folders = testing::Subfolders(Case(""));
  ASSERT_FALSE(folders.empty());
  for (const Path& folder : folders) {
    const auto description = nlohmann::json::parse(testing::ReadText(folder / "case.json"));
    const auto model = Load(folder);
    for (const InstructionSet set : AvailableInstructionSets()) {
      const testing::ScratchFolder scratch;
      const auto program = model->Compile({description["profile"], set});
      RunFrames(program, model->OpenInputs({}, {}), {.folder = scratch.path()});
      for (size_t k = 0; k < program->outputs.size(); ++k) {
        EXPECT_EQ(ReadFile(scratch.path() / fmt::format("output_{}.bin", k)),
                  ReadFile(folder / fmt::format("expected_{}.bin", k)))
            << folder << ", output " << k << ", " << Name(set);
      }
    }
  }
}

TEST(TidlModel, EachExecutionObjectHasItsOwnHistory) {
  const auto single = Load(Case("every_layer"));
  const Inputs inputs = single->OpenInputs({}, {});
  Session pair(Load(Case("every_layer"), {.execution_objects = {2}})->Compile({}));
  const std::vector<Bytes> spread = Outputs(pair, inputs, {0, 1, 2, 3, 4, 5});
  Session one(single->Compile({}));
  EXPECT_EQ(Outputs(one, inputs, {1, 3, 5}), (std::vector{spread[1], spread[3], spread[5]}));
  one.ResetState();
  EXPECT_EQ(Outputs(one, inputs, {0, 2, 4}), (std::vector{spread[0], spread[2], spread[4]}));
  EXPECT_NE(Outputs(one, inputs, {1})[0], spread[1]);
}

TEST(TidlModel, FramesAfterEachObjectsFirstAreAssumed) {
  const auto model = Load(Case("every_layer"), {.execution_objects = {2}});
  EXPECT_EQ(model->Compile({.frames = 2})->layers[0].basis, Basis::kConfirmed);
  EXPECT_EQ(model->Compile({.frames = 3})->layers[0].basis, Basis::kAssumed);
}

TEST(TidlModel, AnInputRecordThatContradictsItsProducerIsAssumed) {
  Bytes file = ReadFile(Case("every_layer/net.bin"));
  ++file[32 + 1892 + 212 + 48];  // The width in layer 1's inData[0].
  const api::TidlOptions options{.params = Case("every_layer/params.bin")};
  const auto program = ParseModel(file, "net.bin", {.tidl = options})->Compile({});
  EXPECT_EQ(program->layers[0].basis, Basis::kAssumed);
}

TEST(TidlModel, RefusesGroupsThatABoardCannotChain) {
  const testing::ScratchFolder scratch;
  const std::string config =
      testing::ReadText(Case("every_layer/config.txt")) + "layerIndex2LayerGroupId = {{1, 2}}";
  const api::ModelOptions options{.tidl = {.root = Case("every_layer"), .pipeline = true}};
  EXPECT_THAT(
      testing::ErrorOf([&] { LoadModel(scratch.Write("c.txt", AsBytes(config)), options); }),
      HasSubstr("cannot form a pipeline: group 1 reads dataIds 1, but the network's input"));
}

TEST(TidlModel, ConvertingTheLayoutKeepsTheStrideOffset) {
  const Bytes converted = ToCurrentLayout(ReadFile(Case("early_layout/net.bin")));
  const Network network = ReadNetwork(converted);
  EXPECT_EQ(network.layout, "1.3");
  EXPECT_TRUE(network.layers[1].centre_offset);
  EXPECT_EQ(ToCurrentLayout(converted), converted);
}

// Each either runs or fails with an Error. The sanitizers make this test bite.
TEST(TidlModel, SurvivesDamagedFiles) {
  constexpr std::array kValues = {0, 1, 2, 3, -1, 4, 16, 19, 255, 32768, INT32_MAX, INT32_MIN};
  int ran = 0;
  for (const Path& folder : testing::Subfolders(Case(""))) {
    const Bytes original = ReadFile(folder / "net.bin");
    std::vector<size_t> in_use;
    for (size_t at = 0; at < original.size(); at += 4) {
      if (LoadAt<int32_t>(&original[at]) != 0) in_use.push_back(at);
    }
    for (int seed = 0; seed < 1500; ++seed) {
      std::mt19937 random(seed);
      Bytes file = original;
      for (int damage = seed % 2; damage >= 0; --damage) {
        const size_t at = in_use[random() % in_use.size()] + (random() % 4 == 0 ? 4 : 0);
        std::memcpy(&file[at], &kValues[random() % kValues.size()], 4);
      }
      if (seed % 50 == 0) file.resize(random() % file.size());
      const std::string error = testing::ErrorOf([&] {
        const auto model = ParseModel(file, "net.bin", {.tidl = {.params = folder / "params.bin"}});
        Session session(model->Compile({}));
        std::ranges::generate(session.Input(0), [&] { return random(); });
        session.Run();
        session.Run();
        ++ran;
      });
      EXPECT_THAT(error, ::testing::ContainsRegex("no error|(net|params).bin: "))
          << "seed " << seed;
    }
  }
  EXPECT_GT(ran, 300);
}

}  // namespace
}  // namespace bittrue::tidl
