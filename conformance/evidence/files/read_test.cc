#include "conformance/evidence/files/read.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

class Matching : public ::testing::Test {
 protected:
  // The index of the tensor that a file of this name and size is taken for, or why it is not used.
  std::string Match(const std::string& name, size_t size, MatchBy match = MatchBy::kAuto) const {
    const testing::ScratchFolder folder;
    folder.Write(name, Bytes(size));
    const Evidence evidence = GatherEvidence(*program, {folder.path()}, 1, {match});
    return evidence.dumps.empty() ? evidence.account.items.at(0).reason
                                  : std::to_string(evidence.dumps.begin()->first);
  }

  // Layers 0 to 2 write tensors 1 to 3, of 8 bytes. Layer 3 writes tensors 4 and 5, of 4 bytes.
  std::shared_ptr<const Program> program = ParseModel(testing::TfliteFromText(R"(
      codes: [{builtin: NEG}, {builtin: ABS}, {builtin: UNPACK}],
      subgraphs: [{
        tensors: [{shape: [2], name: "image"}, {name: "net/layer_2/Relu:0"}, {name: "layer_0"},
                  {name: "a_very_long_name_of_the_kind_that_converters_make;and_then_some_more"},
                  {name: "twin"}, {name: "twin"}, {shape: [2], name: "unused"}],
        inputs: [0], outputs: [4, 5],
        operators: [{code: 0, inputs: [0], outputs: [1]}, {code: 1, inputs: [1], outputs: [2]},
                    {code: 0, inputs: [2], outputs: [3]}, {code: 2, inputs: [3], outputs: [4, 5]}]}])"),
                                                      "m")
                                               ->Compile({});
};

TEST_F(Matching, ByOperatorIndex) {
  for (const char* name : {"op1.bin", "OP_01_ABS.BIN", "dump layer-1.raw", "node1",
                           "001_abs_1x2.dat", "layer_1_output_0.bin"}) {
    EXPECT_EQ(Match(name, 8), "2") << name;
  }
  for (const char* name :
       {"op3_1.bin", "op3_out1.bin", "layer_003_UNPACK_tensor_5.bin", "output_1.bin"}) {
    EXPECT_EQ(Match(name, 4), "5") << name;
  }
}

TEST_F(Matching, ByTensorIndex) {
  for (const char* name : {"tensor_3.bin", "t3.bin", "sub/Tensor003_anything.bin"})
    EXPECT_EQ(Match(name, 8), "3") << name;
  EXPECT_EQ(Match("input.bin", 8), "0");
}

TEST_F(Matching, ByName) {
  for (const char* name :
       {"net_layer_2_Relu_0.bin", "net/layer_2/Relu:0.bin", "NET-layer-2-relu-0.bin"})
    EXPECT_EQ(Match(name, 8), "1") << name;
  EXPECT_EQ(Match("a_very_long_name_of_the_kind_that_converters_make_and_th.bin", 8), "3");
}

TEST_F(Matching, ReportsWhatMatchesNothing) {
  EXPECT_THAT(Match("op9.bin", 8), HasSubstr("no layer 9"));
  EXPECT_THAT(Match("tensor_9.bin", 8), HasSubstr("no tensor 9"));
  EXPECT_THAT(Match("result.bin", 7), HasSubstr("holds no layer index"));
  EXPECT_THAT(Match("op1.pdf", 8), HasSubstr("not a .npy"));
  EXPECT_THAT(Match("op1_NEG.bin", 8), HasSubstr("names another operator"));
  EXPECT_THAT(Match("op1_tensor_3.bin", 8), HasSubstr("tensor 3 is not an output of layer 1"));
  EXPECT_THAT(Match("unused.bin", 8), HasSubstr("never holds data"));
}

TEST_F(Matching, ReportsWhatMatchesTwoThings) {
  EXPECT_THAT(Match("twin.bin", 4), HasSubstr("could be layer 3 (UNPACK), tensor 4, or"));
  EXPECT_THAT(Match("op3.bin", 4), HasSubstr("could be"));
  EXPECT_THAT(Match("layer_0.bin", 8), HasSubstr("could be"));
  EXPECT_THAT(Match("2.bin", 8), HasSubstr("could be"));
  EXPECT_EQ(Match("2.bin", 8, MatchBy::kOperator), "3");
  EXPECT_EQ(Match("2.bin", 8, MatchBy::kTensor), "2");
  EXPECT_EQ(Match("layer_0.bin", 8, MatchBy::kName), "2");
}

TEST_F(Matching, TheFolderSettlesWhatBareNumbersCount) {
  const testing::ScratchFolder folder;
  const Path two = folder.Write("2.bin", Bytes(8));
  folder.Write("5.bin", Bytes(4));
  EXPECT_EQ(GatherEvidence(*program, {folder.path()}, 1).dumps.at(2).at(0).source, two);
}

TEST_F(Matching, AWrongSizeIsAnError) {
  EXPECT_THAT(testing::ErrorOf([&] { Match("op1.bin", 7); }),
              HasSubstr("op1.bin: dump of layer 1 (ABS), tensor 2: expected 8 bytes"));
  EXPECT_THAT(testing::ErrorOf([&] { Match("op1.bin", 24); }),
              HasSubstr("expected 1 frame of 8 bytes"));
}

}  // namespace
}  // namespace bittrue
