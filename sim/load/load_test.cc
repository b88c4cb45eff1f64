#include "sim/load/load.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

std::string ErrorLoading(const std::string& start, const api::ModelOptions& options = {}) {
  const std::string file = start + std::string(300, '\xfe');
  return testing::ErrorOf([&] { ParseModel(AsBytes(file), "m.tflite", options); });
}

TEST(Formats, AFileOfAnotherKindIsNamed) {
  EXPECT_THAT(ErrorLoading("\x08\x07\x12\x07pytorch"),
              HasSubstr("m.tflite: it starts like an ONNX model, but is damaged"));
  EXPECT_THAT(ErrorLoading("PK\3\4"), HasSubstr("a zip archive"));
  EXPECT_THAT(ErrorLoading("version https://git-lfs.github.com/spec/v1\n"),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(ErrorLoading("\n\n<!DOCTYPE html>"), HasSubstr("a web page"));
  EXPECT_THAT(ErrorLoading("\x08\x07\x01"), HasSubstr("expected a TFLite model"));
}

TEST(Formats, AModelForAClosedAcceleratorIsNamed) {
  const Bytes file = testing::TfliteFromText(R"(
      codes: [{builtin: CUSTOM, custom: "edgetpu-custom-op"}], subgraphs: [{
      tensors: [{type: UINT8, shape: [2]}, {type: UINT8, shape: [2]}], inputs: [0], outputs: [1],
      operators: [{inputs: [0], outputs: [1]}]}])");
  EXPECT_THAT(testing::ErrorOf([&] { ParseModel(file, "m")->Compile({}); }), HasSubstr("Edge TPU"));
}

TEST(Formats, EachKeepsTheFileThatADeviceLoads) {
  for (const char* name : {"tflite/abs_float32/model.tflite", "ethosu_raw/lstm/model.npz"}) {
    const Path path = testing::SourcePath("vectors") / name;
    const auto graph = LoadModel(path)->stored_graph();
    EXPECT_EQ(graph->extension, path.extension());
    EXPECT_EQ(ToBytes(graph->file), ReadFile(path));
  }
}

TEST(Formats, TheOptionsOfAnotherFormatAreRefused) {
  const auto error = [](const api::ModelOptions& options) {
    return testing::ErrorOf([&] {
      LoadModel(testing::SourcePath("vectors/tflite/abs_float32/model.tflite"), options);
    });
  };
  EXPECT_THAT(error({.stream = {.npu = "ethos-u55-128"}}), HasSubstr("--npu is for"));
  EXPECT_THAT(error({.stream = {.weights = "w.bin"}}), HasSubstr("describes itself"));
  EXPECT_THAT(error({.tidl = {.pipeline = true}}), HasSubstr("a TIDL option was given"));
  EXPECT_THAT(error({.debug_db = "db.xml"}), HasSubstr("has no NPU operator"));
}

}  // namespace
}  // namespace bittrue
