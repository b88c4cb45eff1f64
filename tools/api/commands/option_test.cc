#include <gmock/gmock.h>

#include <set>

#include "base/testing/errors.h"
#include "tools/api/commands/option_table.h"

namespace bittrue::commands {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class Request>
void Give(Request& request, const std::string& name, const std::string& word) {
  for (const Option& option : OptionsOf(request)) {
    if (option.name() == name) return option.Store(word);
  }
  FAIL() << name;
}

template <class Request>
std::string Refusal(const Request& request) {
  return testing::ErrorOf([&] { Validated(request); });
}

TEST(Option, StoresAWordByTheTypeOfItsField) {
  api::CheckRequest check;
  Give(check, "--arena", "128K");
  Give(check, "--max-subgraphs", "0x10");
  Give(check, "--input-shape", "1x2");
  Give(check, "--input-shape", "3");
  Give(check, "--junit", "a.xml");
  ExplainRequest explain;
  Give(explain, "--layer", "010");
  EXPECT_EQ(explain.layer, 10);
  EXPECT_EQ(check.arena, 128 << 10);
  EXPECT_EQ(check.max_subgraphs, 16);
  EXPECT_THAT(check.input_shapes, ElementsAre(ElementsAre(1, 2), ElementsAre(3)));
  EXPECT_THAT(check.reports, ElementsAre(::testing::Pair("junit", "a.xml")));
}

TEST(Option, RefusesAWordThatDoesNotFit) {
  const auto error = [](const char* name, const char* word) {
    api::VerifyRequest request;
    return testing::ErrorOf([&] { Give(request, name, word); });
  };
  EXPECT_THAT(error("--threads", "2.5"),
              HasSubstr("expected a whole number for --threads, found '2.5'"));
  EXPECT_THAT(error("--threads", "4294967297"),
              HasSubstr("4294967297 is out of range for --threads"));
  EXPECT_THAT(error("--seed", "-1"), HasSubstr("-1 is out of range for --seed"));
  EXPECT_THAT(error("--mean", "1x"), HasSubstr("expected a number for --mean, found '1x'"));
}

TEST(Validated, ChecksRangesAndChoices) {
  api::CompareRequest request;
  request.match = "Tensor";
  EXPECT_NO_THROW(Validated(request));
  request.threads = 0;
  EXPECT_THAT(Refusal(request), HasSubstr("expected 1 to 1024 for --threads, found 0"));
  request.match = "index";
  EXPECT_THAT(Refusal(request),
              HasSubstr("expected one of auto, op, tensor, name for --match, found 'index'"));
}

TEST(Validated, RefusesAnOptionThatNeedsAnother) {
  api::AccuracyRequest request;
  request.tolerance = 1;
  EXPECT_THAT(Refusal(request), HasSubstr("--tolerance needs --baseline"));
  request.baseline = "old.json";
  EXPECT_NO_THROW(Validated(request));
}

TEST(Validated, TakesADefaultForAnOptionThatWasLeftOut) {
  api::CompareRequest request;
  request.against = {"other"};
  for (const char* kernels : {"", "Auto"}) {
    request.kernels = kernels;
    EXPECT_NO_THROW(Validated(request));
  }
  request.kernels = "reference";
  EXPECT_THAT(Refusal(request), HasSubstr("--kernels has no effect with --against"));
}

TEST(Validated, RefusesAFieldThatTheCommandDoesNotUse) {
  api::CheckRequest check;
  check.arithmetic = "tflm";
  EXPECT_THAT(Refusal(check), HasSubstr("--arithmetic has no effect on this command"));
  api::AccuracyRequest accuracy;
  accuracy.tidl.frames = 0;
  EXPECT_THAT(Refusal(accuracy), HasSubstr("--frames has no effect on this command"));
}

// A second row of one name would never be filled.
template <class Request>
void ExpectSoundRows(bool is_public) {
  Request request;
  EXPECT_NO_THROW(Validated(request));
  std::set<std::string> seen;
  for (const Option& option : OptionsOf(request)) {
    SCOPED_TRACE(option.name());
    for (const std::string& flag : option.flags()) EXPECT_TRUE(seen.insert(flag).second);
    if (!option.keyword.empty()) {
      EXPECT_TRUE(seen.emplace(option.keyword).second);
    } else if (is_public) {
      EXPECT_TRUE(option.names == kJsonFlag || option.type() == ValueType::kFileByFormat);
    }
  }
}

TEST(OptionTable, NamesAreUniqueAndPythonHasEveryOptionOfItsCommands) {
  ExpectSoundRows<api::AccuracyRequest>(true);
  ExpectSoundRows<api::CheckRequest>(true);
  ExpectSoundRows<api::CompareRequest>(true);
  ExpectSoundRows<api::ModelOptions>(true);
  ExpectSoundRows<api::SuiteRequest>(true);
  ExpectSoundRows<api::VerifyRequest>(true);
  ExpectSoundRows<BisectRequest>(false);
  ExpectSoundRows<MakeRequest>(false);
}

}  // namespace
}  // namespace bittrue::commands
