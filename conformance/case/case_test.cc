#include "conformance/case/case.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"

namespace bittrue::suite {
namespace {

using ::testing::HasSubstr;

TEST(Writer, RewrittenVectorsGiveTheSameOutputs) {
  const testing::ScratchFolder scratch;
  int rewritten = 0;
  for (const Path& folder : FindCases(testing::SourcePath("vectors"))) {
    SCOPED_TRACE(folder);
    Case test = ReadCase(folder);
    if (!test.info.model.ends_with(".tflite")) continue;
    test.info.source.clear();
    Bytes& file = test.files.at(test.info.model);
    file = tflite::WriteModel(*tflite::ReadModel(file));
    EXPECT_EQ(tflite::WriteModel(*tflite::ReadModel(file)), file);
    WriteCase(test, scratch.path());

    const LoadedCase before = LoadCase(folder, test.info);
    const LoadedCase after = LoadCase(scratch.path(), ReadCaseInfo(scratch.path()));
    EXPECT_EQ(Simulate(after.program, after.inputs), Simulate(before.program, before.inputs));
    ++rewritten;
  }
  EXPECT_GT(rewritten, 500);
}

TEST(Writer, AlignsConstantsAndRefusesWhatItWouldLose) {
  const auto model =
      tflite::ReadModel(ReadFile(testing::SourcePath("examples/xnnpack_divergence/model.tflite")));
  const auto copy = tflite::ReadModel(tflite::WriteModel(*model));
  for (const graph::Tensor& tensor : copy->subgraphs[0].tensors) {
    if (tensor.data.empty()) continue;
    EXPECT_EQ((tensor.data.data() - copy->storage[0].data()) % 16, 0);
  }
  graph::Model edited = *model;
  edited.subgraphs[0].operators[1].name = "ONE_HOT";
  EXPECT_THAT(testing::ErrorOf([&] { tflite::WriteModel(edited); }),
              HasSubstr("unsupported: operator 1: ONE_HOT cannot be written"));
}

TEST(Case, TidlCasesLoadFromAnyFolder) {
  const testing::ScratchFolder scratch;
  const Case test = ReadCase(testing::SourcePath("vectors/tidl/early_layout/"));
  EXPECT_EQ(test.name, "early_layout");
  WriteCase(test, scratch.path());
  const LoadedCase loaded = LoadCase(scratch.path(), ReadCaseInfo(scratch.path()));
  EXPECT_EQ(Simulate(loaded.program, loaded.inputs), test.expected);
}

TEST(Case, NamesWhatIsWrongWithADescription) {
  const testing::ScratchFolder scratch;
  const auto error = [&](std::string_view text) {
    scratch.Write(kCaseFile, AsBytes(text));
    return testing::ErrorOf([&] { ReadCaseInfo(scratch.path()); });
  };
  EXPECT_EQ(error("\xEF\xBB\xBF{\"schema\": 1,\r\n\"dumps\": \"a.log\"}"), "no error");
  EXPECT_THAT(error("{\"schema\": 1,"), HasSubstr("case.json: expected JSON in UTF-8"));
  EXPECT_THAT(error("{}"), HasSubstr("expected \"schema\": 1"));
  EXPECT_THAT(error(R"({"schema": 2})"), HasSubstr("schema 2 is not supported"));
  EXPECT_THAT(error(R"({"schema": 1, "model": 3})"), HasSubstr("text for \"model\""));
  EXPECT_THAT(error(R"({"schema": 1, "frames": -1})"), HasSubstr("\"frames\""));
  EXPECT_THAT(error(std::string(100000, '[')), HasSubstr("levels of nesting"));
  for (const char* key : {"dump", "dupms", "Expect", "input", "tolerence", "modle", "arithmetic"}) {
    EXPECT_THAT(error(fmt::format(R"({{"schema": 1, "{}": ["a"]}})", key)),
                HasSubstr("meant to be"));
  }
  scratch.Write("uart.log", AsBytes("boot"));
  EXPECT_THAT(error(R"({"schema": 1, "logs": ["uart.log"]})"), HasSubstr("would not be used"));
  EXPECT_THAT(error(R"({"schema": 1, "dumps": "a", "dumps": []})"), HasSubstr("given twice"));
  EXPECT_EQ(error(R"({"schema": 1, "origin": {"dump": 1}, "notes": "", "x-log": "uart.log"})"),
            "no error");
}

TEST(Case, AFolderThatLostItsDescriptionIsFound) {
  const testing::ScratchFolder scratch;
  scratch.Write("a/case.json", AsBytes(R"({"schema": 1, "model": "../models/kws.tflite"})"));
  for (const char* name : {"models/kws.tflite", "b/model.tflite", "c/d/expected_0.bin",
                           "c/e/model.tflite", "notes/a.txt"})
    scratch.Write(name, AsBytes("data"));
  const Path& root = scratch.path();
  EXPECT_THAT(FindCases(root), ::testing::ElementsAre(root / "a", root / "b", root / "c/d"));
  EXPECT_THAT(testing::ErrorOf([&] { ReadCaseInfo(root / "b"); }), HasSubstr("but no case.json"));
}

}  // namespace
}  // namespace bittrue::suite
