#include "conformance/targets/table/table.h"

#include <gmock/gmock.h>

#include <set>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/text.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using testing::ErrorOf;
using ::testing::HasSubstr;
using testing::SourcePath;

CheckRequest RequestFor(const Path& file, const std::string& target = "") {
  CheckRequest request;
  request.model = file;
  request.target = target;
  return request;
}

Path SourceModel() { return SourcePath("vectors/ethosu/leaky_relu_int8_u55-64/source.tflite"); }
Path CompiledModel() { return SourceModel().parent_path() / "model.tflite"; }
Path Am57Network() { return testing::Subfolders(SourcePath("vectors/tidl")).at(0) / "net.bin"; }

TEST(Targets, EachNameHasOneFamily) {
  std::set<std::string> seen;
  for (const Target& target : Targets()) {
    EXPECT_NE(target.check, nullptr);
    for (const std::string& name : target.names) {
      EXPECT_TRUE(seen.insert(name).second) << name;
      EXPECT_EQ(name, Lowercase(name));
      EXPECT_EQ(&TargetOf(Program{.target = name}), &target);
    }
  }
  EXPECT_EQ(seen.size(), TargetNames().size());
  EXPECT_TRUE(TargetOf(Program()).names.empty());
}

TEST(Targets, AProgramFindsItsFamily) {
  const auto family = [](const Path& file) { return TargetOf(*LoadModel(file)->Compile({})); };
  EXPECT_TRUE(family(SourceModel()).runs_source_models);
  EXPECT_EQ(family(CompiledModel()).names.at(0), "ethos-u");
  EXPECT_FALSE(family(CompiledModel()).runs_source_models);
}

TEST(Targets, TheFileImpliesTheDefault) {
  const testing::ScratchFolder folder;
  const auto target = [](const Path& file) { return CheckOnTarget(RequestFor(file)).target; };
  EXPECT_EQ(target(folder.path()), "tidl-c7x");
  EXPECT_EQ(target(SourceModel()), "tflite");
  EXPECT_EQ(target(CompiledModel()), "ethos-u55-64");
  EXPECT_EQ(target(Am57Network()), "tidl");
  EXPECT_THAT(ErrorOf([&] { target(folder.Write("notes", AsBytes("no model"))); }),
              HasSubstr("found something else"));
}

TEST(Targets, ANameMayHaveAnyCase) {
  EXPECT_EQ(CheckOnTarget(RequestFor(SourceModel(), "TFLM")).target, "tflm");
  EXPECT_THAT(ErrorOf([] { CheckOnTarget(RequestFor(SourceModel(), "tpu")); }),
              HasSubstr("one of the targets tidl-c7x, "));
}

TEST(Targets, AnOptionIsTakenByItsFamilyAlone) {
  const auto takers = [](void (*give)(CheckRequest&)) {
    CheckRequest request;
    give(request);
    std::vector<std::string> names;
    for (const Target& target : Targets()) {
      if (ErrorOf([&] { RefuseOptionsOfOthers(&target, request); }) == "no error")
        names.push_back(target.names[0]);
    }
    return Join(names, " ");
  };
  EXPECT_EQ(takers([](CheckRequest& r) { r.layers = true; }),
            "tidl-c7x ethos-u executorch onnx tflite tidl");
  EXPECT_EQ(takers([](CheckRequest& r) { r.arena = 0; }), "ethos-u tflite");
  EXPECT_EQ(takers([](CheckRequest& r) { r.custom_ops = {"a"}; }), "ethos-u tflite");
  EXPECT_EQ(takers([](CheckRequest& r) { r.host_runtime = "tflm"; }), "ethos-u");
  EXPECT_EQ(takers([](CheckRequest& r) { r.sram = 1; }), "ethos-u");
  EXPECT_EQ(takers([](CheckRequest& r) { r.param_heap = 1; }), "tidl");
  EXPECT_EQ(takers([](CheckRequest& r) { r.network_heap = 1; }), "tidl");
  EXPECT_EQ(takers([](CheckRequest& r) { r.tidl.group = 1; }), "tidl");
  EXPECT_EQ(takers([](CheckRequest& r) { r.log = "a"; }), "tidl-c7x");
  EXPECT_EQ(takers([](CheckRequest& r) { r.known_good = "a"; }), "tidl-c7x");
  EXPECT_EQ(takers([](CheckRequest& r) { r.source = "a"; }), "tidl-c7x");
  EXPECT_EQ(takers([](CheckRequest& r) { r.deny = {"ADD"}; }), "tidl-c7x");
  EXPECT_EQ(takers([](CheckRequest& r) { r.max_subgraphs = 1; }), "tidl-c7x");
  EXPECT_THAT(ErrorOf([] { RefuseOptionsOfOthers(nullptr, InspectOptions{"new.bin"}); }),
              HasSubstr("--convert"));
  api::CompareRequest compare;
  compare.artifacts = "a";
  EXPECT_THAT(ErrorOf([&] { RefuseOptionsOfOthers(nullptr, compare); }), HasSubstr("--artifacts"));
}

TEST(Targets, CheckRefusesWhatItWouldIgnore) {
  const auto refusal = [](CheckRequest request, void (*give)(CheckRequest&)) {
    give(request);
    return ErrorOf([&] { CheckOnTarget(request); });
  };
  EXPECT_THAT(refusal(RequestFor(SourceModel(), "tflm"), [](CheckRequest& r) { r.param_heap = 1; }),
              HasSubstr("do not apply to the target tflm"));
  EXPECT_THAT(refusal(RequestFor(SourceModel(), "am69a"), [](CheckRequest& r) { r.log = "a"; }),
              HasSubstr("for a folder"));
  EXPECT_THAT(refusal(RequestFor(Am57Network()), [](CheckRequest& r) { r.runtime = "2.4"; }),
              HasSubstr("for a TFLite model"));
  EXPECT_THAT(refusal(RequestFor(CompiledModel()), [](CheckRequest& r) { r.runtime = "2.4"; }),
              HasSubstr("--runtime is for a source model"));
}

TEST(Targets, ASuiteHasItsTargetsArithmetic) {
  EXPECT_EQ(FindSuiteTarget("tflite").arithmetic, "tflite");
  EXPECT_EQ(FindSuiteTarget("Ethos-U85-2048").arithmetic, "tflm");
  EXPECT_EQ(FindSuiteTarget("tidl-eve").arithmetic, "tidl");
  for (const char* name : {"ethos-u", "am69a", ""})
    EXPECT_THAT(ErrorOf([&] { FindSuiteTarget(name); }), HasSubstr("one of the targets ethos-u55"));
}

}  // namespace
}  // namespace bittrue
