#include "formats/tflite/reader.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"

namespace bittrue::tflite {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TfliteFromText;

Bytes WithTensor(const std::string& tensor, const std::string& buffer = "") {
  return TfliteFromText("buffers: [{}, {" + buffer + "}], subgraphs: [{tensors: [{" + tensor +
                        "}]}]");
}

std::string ErrorReading(const Bytes& file) {
  return testing::ErrorOf([&] { ReadModel(file); });
}

TEST(TfliteReader, TakesTheLargerOfTheTwoOperatorCodes) {
  const auto model = ReadModel(TfliteFromText(R"(
      codes: [{old_builtin: 3}, {old_builtin: 127, builtin: GELU}, {builtin: 9000}, {old_builtin: 32, custom: "x"}],
      subgraphs: [{operators: [{code: 0}, {code: 1}, {code: 2}, {code: 3}]}])"));
  std::vector<std::string> names;
  for (const graph::Operator& op : model->subgraphs[0].operators) names.push_back(op.name);
  EXPECT_THAT(names, ElementsAre("CONV_2D", "GELU", "BUILTIN_9000", "CUSTOM:x"));
}

TEST(TfliteReader, AbsentFieldsAndForeignTablesGiveDefaults) {
  const auto model = ReadModel(TfliteFromText(R"(
      codes: [{builtin: CONV_2D}, {builtin: ADD}],
      subgraphs: [{operators: [{code: 0, options_type: Conv, options: {stride_x: 2, stride_y: 3}},
                               {code: 1, options_type: Conv, options: {activation: 1}},
                               {code: 1, options_type: Add, options: {}}]}])"));
  const std::vector<graph::Operator>& operators = model->subgraphs[0].operators;
  EXPECT_THAT(operators[0].options.stride, ElementsAre(3, 2));
  EXPECT_THAT(operators[0].options.dilation, ElementsAre(1, 1));
  EXPECT_FALSE(operators[0].options.valid_padding);
  EXPECT_EQ(operators[1].options.activation, graph::Activation::kNone);
  EXPECT_TRUE(operators[2].options.power_of_two);
}

TEST(TfliteReader, MarksCompressedConstants) {
  const auto model = ReadModel(TfliteFromText(R"(
      buffers: [{}, {data: [1, 2, 3, 4, 5, 6, 7, 8]}], metadata: [{name: "COMPRESSION_METADATA"}],
      subgraphs: [{tensors: [{type: INT8, shape: [16], buffer: 1},
                             {type: INT8, shape: [8], buffer: 1}]}])"));
  EXPECT_THAT(model->subgraphs[0].tensors[0].unsupported, HasSubstr("compression"));
  EXPECT_EQ(model->subgraphs[0].tensors[1].unsupported, "");
}

TEST(TfliteReader, UnpacksInt4LowNibbleFirst) {
  const auto model =
      ReadModel(WithTensor("type: INT4, shape: [3], buffer: 1", "data: [0x8F, 0x07]"));
  EXPECT_THAT(model->subgraphs[0].tensors[0].data, ElementsAre(0xFF, 0xF8, 7));
}

TEST(TfliteReader, FindsAndAlignsDataBehindTheFlatBuffer) {
  Bytes file = WithTensor("type: INT32, shape: [1], buffer: 1", "offset: 1001, size: 4");
  EXPECT_THAT(ErrorReading(file),
              HasSubstr("tensor 0: expected 4 bytes at offset 1001, but the file ends"));
  file.resize(1005);
  file[1001] = 42;
  const auto model = ReadModel(file);
  const ByteSpan data = model->subgraphs[0].tensors[0].data;
  EXPECT_THAT(data, ElementsAre(42, 0, 0, 0));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(data.data()) % 4, 0);
}

TEST(TfliteReader, IgnoresTheQuantisedAxisOfAVector) {
  const auto model =
      ReadModel(WithTensor("type: INT32, shape: [2], quantization: {scales: [1, 2], axis: 3}"));
  EXPECT_EQ(model->subgraphs[0].tensors[0].info.quantization.axis, 0);
}

TEST(TfliteReader, NamesWhatItCannotRun) {
  for (const auto& [tensor, name] : std::map<std::string, std::string>{
           {"type: FLOAT16", "type float16"},
           {"type: INT2", "type int2"},
           {"type: UINT4", "type uint4"},
           {"type: FLOAT8_E5M2", "type float8_e5m2"},
           {"type: 99", "type 99"},
           {"sparsity: {}", "sparse storage"},
           {"external_buffer: 1", "an external buffer"},
           {"quantization: {scheme: 2}", "blockwise quantisation"},
           {"quantization: {scheme: 3}", "multi-axis quantisation"}}) {
    EXPECT_EQ(ReadModel(WithTensor(tensor))->subgraphs[0].tensors[0].unsupported, name);
  }
}

TEST(TfliteReader, ChecksSizesAndIndices) {
  EXPECT_THAT(ErrorReading(WithTensor("type: INT8, shape: [3], buffer: 1", "data: [1]")),
              HasSubstr("tensor 0: expected 3 bytes of data for int8 3, found 1"));
  EXPECT_THAT(ErrorReading(WithTensor("buffer: 2")),
              HasSubstr("expected a buffer index below 2, found 2"));
  EXPECT_THAT(ErrorReading(WithTensor("shape: [65536, 0, 65536, 65536, 65536]")),
              HasSubstr("exceeds the limit"));
  EXPECT_THAT(ErrorReading(WithTensor("shape: [-2]")), HasSubstr("found -2"));
  EXPECT_THAT(ErrorReading(TfliteFromText("subgraphs: [{outputs: [0]}]")),
              HasSubstr("outputs: expected a tensor index"));
  EXPECT_THAT(ErrorReading(TfliteFromText("subgraphs: [{operators: [{}]}]")),
              HasSubstr("operator 0: expected an operator code"));
  EXPECT_THAT(ErrorReading(TfliteFromText("subgraphs: []")), HasSubstr("at least one subgraph"));
}

TEST(TfliteReader, RefusesEveryTruncation) {
  const Bytes file = ReadFile(testing::SourcePath("vectors/tflite/conv_2d_int8/model.tflite"));
  // Up to three bytes at the end may be padding.
  for (size_t size = 0; size + 4 <= file.size(); ++size) {
    ASSERT_THAT(ErrorReading(ToBytes(ByteSpan(file).first(size))),
                HasSubstr("bad input: expected a"))
        << size;
  }
}

}  // namespace
}  // namespace bittrue::tflite
