#include "conformance/targets/tflite/board_port.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "conformance/targets/tflite/sufficient_arena.h"
#include "formats/tflite/reader.h"

namespace bittrue::suite {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Bytes UnaryModel(const std::string& op, int size = 2) {
  const std::string tensor = fmt::format("type: INT8, shape: [{}]", size);
  return testing::OneOperatorModel(op, {tensor, tensor});
}

Bytes VectorModel(const std::string& name) {
  return ReadFile(testing::SourcePath("vectors") / name / "model.tflite");
}

std::string NeedsOf(const std::vector<Bytes>& models) {
  const std::unique_ptr<BoardPort> port = MicroBoardPort();
  for (const Bytes& model : models) port->Add({.files = {{CaseInfo().model, model}}});
  return port->Files().at("bittrue_tflm_needs.h");
}

int64_t DefinedAs(const std::string& header, const std::string& macro) {
  const std::string start = "#define " + macro;
  return std::stoll(header.substr(header.find(start) + start.size()));
}

TEST(MicroBoardPort, RegistersEachOperatorOnceForTheCasesThatUseIt) {
  const Bytes abs = UnaryModel("ABS");
  const std::string needs = NeedsOf({abs, abs, UnaryModel("MAX_POOL_2D"), abs});
  EXPECT_THAT(needs, HasSubstr("#if BITTRUE_HAS_ANY(0, 1) || \\\n    BITTRUE_HAS_ANY(3, 3)\n"
                               "  resolver.AddAbs();\n#endif\n"
                               "#if BITTRUE_HAS_ANY(2, 2)\n  resolver.AddMaxPool2D();\n#endif\n}"));
  EXPECT_EQ(DefinedAs(needs, "BITTRUE_OPERATOR_KINDS"), 2);
  EXPECT_EQ(DefinedAs(needs, "BITTRUE_VARIABLES"), 0);
}

TEST(MicroBoardPort, FindsSubgraphsVariablesAndTheNpu) {
  const std::string needs = NeedsOf({VectorModel("ethosu/while_int8_u55-32_size_legacy"),
                                     VectorModel("tflite/resource_variables_int8")});
  EXPECT_THAT(needs, HasSubstr("AddEthosU()"));  // It is only in the loop's body.
  EXPECT_GE(DefinedAs(needs, "BITTRUE_VARIABLES"), 3);
}

TEST(MicroBoardPort, NoNameFromAFileBecomesCode) {
  for (const std::string name : {"Signal();intruder(", "ethos-u intruder", "*/ intruder\\n#"}) {
    const std::string needs = NeedsOf({UnaryModel("CUSTOM, custom: \"" + name + "\"")});
    EXPECT_THAT(needs, Not(HasSubstr("ntruder")));
    EXPECT_EQ(DefinedAs(needs, "BITTRUE_OPERATOR_KINDS"), 1);  // C++ has no empty array.
  }
}

TEST(MicroBoardPort, TheLargestCaseSetsTheArena) {
  const Bytes small = UnaryModel("ABS");
  const int64_t arena =
      DefinedAs(NeedsOf({small, UnaryModel("ABS", 50000), small}), "BITTRUE_ARENA_BYTES");
  EXPECT_GT(arena, 100000);
  EXPECT_LT(arena, 110000);
}

// The largest arena_used_bytes() on a Cortex-M4 in QEMU: with the reference kernels, with
// CMSIS-NN's, and with those asking for Helium's buffers.
TEST(SufficientArena, CoversWhatFirmwareUsed) {
  constexpr std::pair<const char*, int64_t> kUsed[] = {
      {"conv_2d_int16_bias64_ties", 5348},
      {"depthwise_conv_2d_int8_int4", 6084},
      {"transpose_conv_int8_relu6", 4228},
      {"transpose_conv_int16_bias32", 5156},
      {"batch_matmul_float32", 5040},
      {"softmax_int16", 2852},
      {"detection_postprocess_float32_regular", 9872},
      {"resource_variables_float32", 1200},
      {"while_int32", 1216},
      {"fully_connected_int16_bias64_ties", 1172}};
  for (const auto& [name, used] : kUsed) {
    const auto model = tflite::ReadModel(VectorModel(std::string("tflite/") + name));
    EXPECT_GE(checks::SufficientArena(*model), used) << name;
  }
}

}  // namespace
}  // namespace bittrue::suite
