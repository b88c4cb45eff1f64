#include "sim/unsupported.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/tflite_text.h"
#include "formats/tflite/reader.h"
#include "sim/load/load.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// NEG, an unknown operator and NEG in a row, with `middle` as the unknown one's output.
Bytes WithUnknownMiddle(const std::string& middle = "type: INT32, shape: [2]") {
  return testing::TfliteFromText(fmt::format(
      R"(codes: [{{builtin: NEG}}, {{builtin: CUSTOM, custom: "Mystery"}}], subgraphs: [{{
      tensors: [{{{0}}}, {{{0}}}, {{{1}}}, {{{0}}}], inputs: [0], outputs: [3],
      operators: [{{code: 0, inputs: [0], outputs: [1]}}, {{code: 1, inputs: [1], outputs: [2]}},
                  {{code: 0, inputs: [2], outputs: [3]}}]}}])",
      "type: INT32, shape: [2]", middle));
}

std::shared_ptr<const Program> Marked(const Bytes& file) {
  return ParseModel(file, "m")->Compile({.marks_unsupported = true});
}

std::vector<bool> LayersThatRun(const Program& program) {
  std::vector<bool> runs;
  runs.reserve(program.layers.size());
  for (const Layer& layer : program.layers) runs.push_back(layer.not_simulated.empty());
  return runs;
}

TEST(Unsupported, IsRefusedUnlessItIsMarked) {
  EXPECT_THAT(testing::ErrorOf([] { ParseModel(WithUnknownMiddle(), "m")->Compile({}); }),
              HasSubstr("unsupported: CUSTOM:Mystery (operator 1)"));
  const auto program = Marked(WithUnknownMiddle());
  EXPECT_EQ(program->stops_at, 1U);
  EXPECT_EQ(program->layers[1].basis, Basis::kUnsupported);
  EXPECT_THAT(testing::ErrorOf([&] { Session session(program); }),
              HasSubstr("unsupported: m: layer 1 (CUSTOM:Mystery)"));
}

TEST(Unsupported, TheLayersBeforeItRun) {
  const auto start = BeforeStop(Marked(WithUnknownMiddle()), 1);
  EXPECT_THAT(LayersThatRun(*start), ElementsAre(true));
  EXPECT_TRUE(start->outputs.empty());
}

TEST(Unsupported, LaterLayersRunOnlyOnGivenValues) {
  const auto marked = Marked(WithUnknownMiddle());
  EXPECT_THAT(LayersThatRun(*SkipUnknownLayers(marked, {}, 1)), ElementsAre(true, false, false));
  const auto resumed = SkipUnknownLayers(marked, {2}, 1);
  EXPECT_THAT(LayersThatRun(*resumed), ElementsAre(true, false, true));
  Inputs inputs({Frames::InMemory(ToBytes(AsBytes(std::vector{1, 2})), 8)});
  inputs.Supply(2, [](int64_t) { return ToBytes(AsBytes(std::vector{5, -7})); });
  Session session(resumed);
  inputs.Feed(0, session);
  session.Run();
  EXPECT_EQ(ToBytes(session.Output(0)), ToBytes(AsBytes(std::vector{-5, 7})));
}

TEST(Unsupported, AShapeOrTypeThatIsNotKnownIsNotMadeUp) {
  for (const char* middle :
       {"type: INT32", "type: INT32, shape: [1, 1], signature: [1, -1]",
        "type: INT32, shape: [1], signature: [-1]", "type: COMPLEX64, shape: [2]"}) {
    const auto program = Marked(WithUnknownMiddle(middle));
    EXPECT_EQ(program->tensors[2].storage, Storage::kOpaque) << middle;
    EXPECT_EQ(program->layers[2].basis, Basis::kUnsupported) << middle;
  }
}

TEST(Unsupported, ItReachesEarlierLayersThroughState) {
  const auto marked = Marked(testing::TfliteFromText(R"(
      codes: [{builtin: VAR_HANDLE}, {builtin: READ_VARIABLE}, {builtin: CUSTOM, custom: "Mystery"},
              {builtin: ASSIGN_VARIABLE}, {builtin: CALL_ONCE}],
      buffers: [{}, {data: [0, 0, 0, 0]}],
      subgraphs: [{
        tensors: [{type: INT32, shape: [1]}, {type: RESOURCE}, {type: INT32, shape: [1]},
                  {type: INT32, shape: [1]}], inputs: [0], outputs: [3],
        operators: [{code: 4, options_type: CallOnce, options: {value: 1}}, {code: 0, outputs: [1]},
                    {code: 1, inputs: [1], outputs: [2]}, {code: 2, inputs: [0, 2], outputs: [3]},
                    {code: 3, inputs: [1, 3]}]}, {
        tensors: [{type: RESOURCE}, {type: INT32, shape: [1], buffer: 1}],
        operators: [{code: 0, outputs: [0]}, {code: 3, inputs: [0, 1]}]}])"));
  const auto reads = [&](const std::set<TensorId>& given, int64_t frames) {
    return SkipUnknownLayers(marked, given, frames)->layers[2].not_simulated.empty();
  };
  EXPECT_TRUE(reads({}, 1));
  EXPECT_FALSE(reads({}, 2));
  EXPECT_TRUE(reads({3}, 2));
}

TEST(Origin, NamesTheLayer) {
  const auto model = graph::EditableCopy(tflite::ReadModel(WithUnknownMiddle()));
  model->subgraphs[0].operators[0].origin = {7, "Neg"};
  const auto program = tflite::MakeModel(model)->Compile({.marks_unsupported = true});
  EXPECT_EQ(Describe(program->layers[0]), "layer 7 (Neg)");
}

}  // namespace
}  // namespace bittrue
