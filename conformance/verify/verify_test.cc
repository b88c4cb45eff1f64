#include "conformance/verify/verify.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "sim/model.h"
#include "testing/errors.h"
#include "testing/files.h"

namespace bittrue {
namespace {

using testing::SourcePath;
using testing::Subfolders;

ComparisonReport VerifyFiles(const Path& source, const Path& compiled) {
  return Verify(Model::Load(source)->Compile({}),
                Model::Load(compiled)->Compile({.all_intermediates = true}), std::nullopt, 0, {})
      .comparison;
}

TEST(Verify, PassesEveryCommittedCase) {
  for (const Path& folder : Subfolders(SourcePath("vectors/ethosu"))) {
    EXPECT_EQ(VerifyFiles(folder / "source.tflite", folder / "model.tflite").verdict(),
              Verdict::kMatch)
        << folder;
  }
}

TEST(Verify, FailsEveryKnownDifference) {
  const std::vector<Path> folders = Subfolders(SourcePath("vectors/ethosu_differences"));
  ASSERT_GT(folders.size(), 5);
  for (const Path& folder : folders) {
    const std::string finding =
        nlohmann::json::parse(testing::ReadText(folder / "finding.json"))["finding"];
    const std::string error = testing::ErrorOf([&] {
      EXPECT_NE(VerifyFiles(folder / "source.tflite", folder / "model.tflite").verdict(),
                Verdict::kMatch)
          << folder;
    });
    if (error == "no error") continue;
    EXPECT_THAT(error, ::testing::EndsWith(finding.substr(finding.find(": ")))) << folder;
  }
}

TEST(Verify, RefusesAnotherModel) {
  const std::vector<Path> folders = Subfolders(SourcePath("vectors/ethosu"));
  const auto verify = [&] {
    VerifyFiles(folders.front() / "source.tflite", folders.back() / "model.tflite");
  };
  EXPECT_THAT(testing::ErrorOf(verify), ::testing::StartsWith("bad input"));
}

using VerifyData = testing::DataTest;

TEST_F(VerifyData, FindsEveryMiscompileAndPassesItsFix) {
  const std::vector<Path> folders = Subfolders(DataPath("miscompiles"));
  ASSERT_GE(folders.size(), 22);
  for (const Path& folder : folders) {
    SCOPED_TRACE(folder);
    const ComparisonReport report = VerifyFiles(folder / "source.tflite", folder / "before.tflite");
    EXPECT_NE(report.verdict(), Verdict::kMatch);
    if (!exists(folder / "case.json")) {
      EXPECT_EQ(report.hazards.at(0).kind, "weight_stream_length");
      continue;
    }
    if (exists(folder / "after.tflite")) {
      EXPECT_EQ(VerifyFiles(folder / "source.tflite", folder / "after.tflite").verdict(),
                Verdict::kMatch);
    }
    const auto truth = nlohmann::json::parse(testing::ReadText(folder / "case.json"));
    if (truth["detect_by"] == "hazard") {
      EXPECT_EQ(report.hazards.at(0).kind, truth["first_hazard"]["rule"]);
      EXPECT_EQ(report.hazards.at(0).offset, truth["first_hazard"]["offset"].get<int>());
      EXPECT_EQ(report.hazards.at(0).earlier_offset,
                truth["first_hazard"]["earlier_offset"].get<int>());
      continue;
    }
    ASSERT_NE(report.first_mismatch(), nullptr);
    std::vector<int> fused = report.unseen_layers();
    fused.push_back(report.first_mismatch()->layer->index);
    EXPECT_THAT(fused, ::testing::Contains(truth["source_operator"].get<int>()));
    EXPECT_LE(fused.size(), 3);
  }
}

TEST_F(VerifyData, ComparesTwoBuildsLayerByLayer) {
  const ComparisonReport report =
      VerifyFiles(DataPath("ethosu/net_person_detect_u55-128_size/model.tflite"),
                  DataPath("ethosu/net_person_detect_u85-1024/model.tflite"));
  EXPECT_EQ(report.verdict(), Verdict::kMatch);
  EXPECT_GE(std::ranges::count_if(report.layers, &TensorComparison::dumped), 28);
}

}  // namespace
}  // namespace bittrue
