// Extraction and probing simulate what they make and refuse it if it is wrong, so these tests ask
// that nothing is refused, and compare the results with outside values where there are some.
#include "conformance/narrow/extract.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <numeric>

#include "base/error.h"
#include "base/testing/files.h"
#include "formats/tflite/reader.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using testing::SourcePath;

struct Opened {
  explicit Opened(const Path& folder, const api::ModelOptions& options = {},
                  const char* name = "model.tflite")
      : model(LoadModel(folder / name, options)),
        inputs(model->OpenInputs(testing::NumberedFiles(folder, "input"), {})),
        editor(model->MakeEditor({.first_frame = inputs.Read(0, 1), .frames = inputs.frames()})),
        program(*editor->program()) {}

  // The probe's outputs, from a simulation of the probe itself.
  std::vector<Bytes> Probed(const std::vector<TensorId>& tensors, bool stop) const {
    const Submodel probe = editor->Probe(tensors, stop);
    const auto compiled = ParseModel(probe.files.at(probe.model), "probe")->Compile({});
    EXPECT_THAT(compiled->hazards, ::testing::IsEmpty());
    return Simulate(compiled, inputs);
  }

  void CutEveryLayer() const {
    for (size_t position = 0; position < program.layers.size(); ++position) {
      SCOPED_TRACE(Describe(program.layers[position]));
      EXPECT_NO_THROW(TriedProbe(*editor, program.layers[position].outputs, true));
      EXPECT_NO_THROW(ExtractLayers(*editor, inputs, std::array{position}));
    }
  }

  std::unique_ptr<Model> model;
  Inputs inputs;
  std::unique_ptr<ModelEditor> editor;
  const Program& program;
};

TEST(Extract, AllLayersTogetherGiveTheOraclesOutputs) {
  for (const char* target : {"vectors/tflite", "vectors/ethosu"}) {
    for (const Path& folder : testing::Subfolders(SourcePath(target))) {
      SCOPED_TRACE(folder);
      const suite::Case original = suite::ReadCase(folder);
      const Opened opened(folder);
      std::vector<size_t> all(opened.program.layers.size());
      std::iota(all.begin(), all.end(), 0);
      try {
        const suite::Case test = ExtractLayers(*opened.editor, opened.inputs, all);
        if (original.info.tolerance > 0) continue;
        EXPECT_THAT(original.expected, ::testing::IsSubsetOf(test.expected));
      } catch (const Error& error) {
        EXPECT_THAT(error.what(),
                    ::testing::ContainsRegex("one command stream|keeps state|calls subgraphs"));
      }
    }
  }
}

TEST(Extract, ALayerKeepsOnlyItsOwnConstants) {
  const Opened opened(SourcePath("examples/xnnpack_divergence"));
  const suite::Case test =
      ExtractLayers(*opened.editor, opened.inputs, FindLayers(opened.program, "1"));
  EXPECT_EQ(test.name, "layer_1_CONV_2D");
  EXPECT_EQ(tflite::ReadModel(test.files.at("model.tflite"))->subgraphs[0].tensors.size(), 4);
}

TEST(Extract, WeightsThatAnEarlierLayerWidensBecomeConstants) {
  const Opened opened(SourcePath("vectors/tflite/dequantize_float16"));
  const suite::Case test =
      ExtractLayers(*opened.editor, opened.inputs, FindLayers(opened.program, "1"));
  EXPECT_EQ(test.inputs.size(), 1);
}

TEST(Extract, EveryTidlLayerStandsAlone) {
  for (const Path& folder : testing::Subfolders(SourcePath("vectors/tidl")))
    Opened(folder, {.tidl = {.root = folder, .frames = 2}}, "config.txt").CutEveryLayer();
}

TEST(Probe, ATfliteFileKeepsItsBytes) {
  const Path path = SourcePath("examples/xnnpack_divergence/model.tflite");
  const Bytes before = ReadFile(path);
  const Bytes after = LoadModel(path)
                          ->MakeEditor({.marks_unsupported = true})
                          ->Probe({6}, false)
                          .files.at("model.tflite");
  ASSERT_GT(after.size(), before.size());
  // Only the offset of the list of outputs changes.
  EXPECT_LE(std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus(),
                               std::not_equal_to()),
            4);
  EXPECT_THAT(tflite::ReadModel(after)->subgraphs[0].outputs, ::testing::ElementsAre(23, 6));
}

TEST(Probe, AWrongCaseIsRefused) {
  const Opened opened(SourcePath("examples/xnnpack_divergence"));
  suite::Case test =
      CaseOf(opened.editor->program(), opened.inputs, opened.editor->Probe({6}, true));
  EXPECT_NO_THROW(RequireFaithful(test, opened.program));
  test.expected[0][5] ^= 1;
  EXPECT_THROW(RequireFaithful(test, opened.program), Error);
}

using NarrowData = testing::DataTest;

// These builds have cascades, bricks, chains, two cores and dedicated SRAM.
TEST_F(NarrowData, EthosuLayersGiveTheReferenceKernelsValues) {
  int layers = 0;
  for (const Path& folder : testing::Subfolders(DataPath("ethosu"))) {
    if (!exists(folder / "layer_0.bin")) continue;
    const Opened opened(folder, {.source = folder / "source.tflite"});
    for (size_t position = 0; position < opened.program.layers.size(); position += 3) {
      const Layer& layer = opened.program.layers[position];
      const Path file = folder / fmt::format("layer_{}.bin", layer.index);
      if (layer.reshapes || !exists(file)) continue;
      SCOPED_TRACE(file);
      const std::vector<Bytes> expected = {ReadFile(file)};
      EXPECT_TRUE(opened.Probed(layer.outputs, true) == expected);
      EXPECT_TRUE(ExtractLayers(*opened.editor, opened.inputs, std::array{position}).expected ==
                  expected);
      ++layers;
    }
  }
  EXPECT_GE(layers, 35);
}

}  // namespace
}  // namespace bittrue
