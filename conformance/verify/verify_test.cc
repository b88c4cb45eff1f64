#include "conformance/verify/verify.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/targets/ethosu/vela_faults.h"
#include "formats/tflite/reader.h"
#include "sim/ethosu/advice.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using testing::SourcePath;
using testing::Subfolders;

ComparisonReport VerifyFiles(const Path& source, const Path& compiled) {
  return Verify(LoadModel(source)->Compile({}),
                LoadModel(compiled)->Compile({.all_intermediates = true}), {.seed = 0})
      .comparison;
}

std::vector<Path> RightBuilds() {
  std::vector<Path> folders = Subfolders(SourcePath("vectors/ethosu"));
  std::ranges::copy(Subfolders(SourcePath("vectors/ethosu_releases")), std::back_inserter(folders));
  return folders;
}

std::vector<vela::SignedFault> SignedFaults() {
  std::vector<vela::SignedFault> all;
  for (const auto family :
       {vela::ArithmeticFaults, vela::RewritingFaults, vela::LayoutFaults, vela::MemoryFaults})
    std::ranges::copy(family(), std::back_inserter(all));
  return all;
}

// All that the report says of known faults, or the error.
std::string NamedFaults(const Path& folder, const Bytes& compiled) {
  std::string named;
  const std::string error = testing::ErrorOf([&] {
    const auto source = LoadModel(folder / "source.tflite");
    const auto model = ParseModel(compiled, "model.tflite");
    Verification result = Verify(
        source->Compile({}),
        model->Compile({.all_intermediates = true, .drops_lost_outputs = true}),
        {.diagnose = [&](const std::string& arithmetic) { return source->Compile({arithmetic}); }});
    if (result.comparison.verdict() == Verdict::kMatch) return;
    vela::NameKnownFault(*tflite::ReadModel(ReadFile(folder / "source.tflite")),
                         *ethosu::MakePlan(model->stored_graph()), result);
    for (const Cause& cause : result.diagnosis.causes) named += cause.id + ": ";
    for (const Hazard& hazard : result.comparison.hazards)
      named += hazard.kind + ": " + hazard.advice;
  });
  return error == "no error" ? named : error;
}

std::set<std::string> KnownFaults() {
  std::set<std::string> ids;
  for (const vela::SignedFault& known : SignedFaults()) ids.insert(known.fault.id);
  for (const ethosu::HazardFault& known : ethosu::HazardFaults()) ids.insert(known.fault.id);
  return ids;
}

TEST(Verify, NamesEachKnownFaultInItsReproducer) {
  std::set<std::string> left = KnownFaults();
  for (const Path& folder : Subfolders(SourcePath("vectors/ethosu_differences"))) {
    const std::string id = folder.filename().string();
    const std::string named = NamedFaults(folder, ReadFile(folder / "model.tflite"));
    const std::string finding =
        nlohmann::json::parse(testing::ReadText(folder / "finding.json"))["finding"];
    if (finding.starts_with("lost_output: ")) {
      EXPECT_THAT(named, ::testing::HasSubstr("lost_output: ")) << id;
    } else if (finding.starts_with("refused: ")) {
      EXPECT_THAT(named, ::testing::EndsWith(finding.substr(finding.find(": ")))) << id;
    } else if (left.erase(id) > 0) {
      EXPECT_THAT(named, ::testing::ContainsRegex("(vela:|known fault )" + id + ":"));
    } else {
      EXPECT_THAT(named, ::testing::HasSubstr("vela:")) << id;
    }
  }
  EXPECT_THAT(left, ::testing::IsEmpty());
}

// A signature that only named an operator would show in these too.
TEST(Verify, PassesEveryRightBuildAndFindsNoSignature) {
  for (const Path& folder : RightBuilds()) {
    const auto source = tflite::ReadModel(ReadFile(folder / "source.tflite"));
    const auto plan = ethosu::MakePlan(LoadModel(folder / "model.tflite")->stored_graph());
    const ComparisonReport report = VerifyFiles(folder / "source.tflite", folder / "model.tflite");
    EXPECT_EQ(report.verdict(), Verdict::kMatch) << folder;
    const graph::Subgraph& graph = source->subgraphs[0];
    for (const graph::Operator& op : graph.operators) {
      for (const vela::SignedFault& known : SignedFaults())
        EXPECT_FALSE(known.shows({graph, op, *plan, report, {}}))
            << known.fault.id << " in " << folder;
    }
  }
}

// The signatures read streams that may hold anything.
TEST(Verify, SurvivesDamagedReproducers) {
  std::mt19937 random(1);
  int named = 0;
  for (const Path& folder : Subfolders(SourcePath("vectors/ethosu_differences"))) {
    Bytes file = ReadFile(folder / "model.tflite");
    const size_t start = AsText(file).find("COP1");
    if (start == std::string::npos) continue;
    const size_t words = ethosu::PayloadSize(ByteSpan(file).subspan(start)) / 4;
    file[start + 4 * (random() % words) + 2] ^= 1U << random() % 3;
    named += NamedFaults(folder, file).find("vela:") == std::string::npos ? 0 : 1;
  }
  EXPECT_GT(named, 10);
}

TEST(Verify, FailsAModelWithOtherInputs) {
  const std::vector<Path> folders = Subfolders(SourcePath("vectors/ethosu"));
  const ComparisonReport report =
      VerifyFiles(folders.front() / "source.tflite", folders.back() / "model.tflite");
  EXPECT_EQ(report.verdict(), Verdict::kMismatch);
  EXPECT_EQ(report.hazards.at(0).kind, "different_ends");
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
