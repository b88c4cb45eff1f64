#include "conformance/targets/tflite/target.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"

namespace bittrue {
namespace {

TEST(TfliteTarget, EachRuntimeHasItsOwnRules) {
  const CheckSubject subject{
      .tflite = tflite::ReadModel(testing::OneOperatorModel(
          "POW", {"type: FLOAT32, shape: [2]", "type: FLOAT32, shape: [2], is_variable: true",
                  "type: FLOAT32, shape: [2]"}))};
  const auto errors = [&](const char* name) {
    return Check(subject, {}, name, {TfliteTarget().check}).Count(Severity::kError);
  };
  EXPECT_EQ(errors("tflite"), 0);
  EXPECT_EQ(errors("tflm"), 1);
  EXPECT_THAT(testing::ErrorOf([] { Check({}, {}, "tflm", {TfliteTarget().check}); }),
              ::testing::HasSubstr("expected a TFLite model for the target tflm"));
}

TEST(TfliteTarget, ClearsTheCompilerOnlyIfMicroExplainsAll) {
  const auto notes = [](std::vector<Cause> causes) {
    DiagnosedComparison result{.diagnosis = {.causes = std::move(causes)}};
    NoteMicroArithmetic(result);
    return result.comparison.notes.size();
  };
  const Cause micro{.runtimes = {"tflm"}}, other{.runtimes = {"xnnpack"}};
  EXPECT_EQ(notes({micro}), 1);
  EXPECT_EQ(notes({other}), 0);
  EXPECT_EQ(notes({micro, other}), 0);
}

}  // namespace
}  // namespace bittrue
