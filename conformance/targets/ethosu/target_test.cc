#include "conformance/targets/ethosu/target.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

CheckReport CheckLeakyRelu(const char* file, const char* target,
                           std::optional<int64_t> arena = {}) {
  CheckRequest request;
  request.model = testing::SourcePath("vectors/ethosu/leaky_relu_int8_u55-64") / file;
  request.arena = arena;
  return Check(OpenSubject(request), request, target, {EthosuTarget().check});
}

TEST(EthosuTarget, ChecksAStreamAgainstTheNpuAndItsMemory) {
  EXPECT_EQ(CheckLeakyRelu("model.tflite", "ethos-u55-64").Count(Severity::kError), 0);
  EXPECT_EQ(CheckLeakyRelu("model.tflite", "ethos-u55-32").findings.at(0).id, "npu-configuration");
  EXPECT_EQ(CheckLeakyRelu("model.tflite", "ethos-u", 1).findings.at(0).id, "arena-too-small");
}

TEST(EthosuTarget, ASourceNeedsAnNpuAndHasNoArena) {
  EXPECT_EQ(CheckLeakyRelu("source.tflite", "ethos-u55-64").placement.at(0).unit, "NPU");
  EXPECT_THAT(testing::ErrorOf([] { CheckLeakyRelu("source.tflite", "ethos-u"); }),
              ::testing::HasSubstr("name one such as"));
  EXPECT_THAT(testing::ErrorOf([] { CheckLeakyRelu("source.tflite", "ethos-u55-64", 1); }),
              ::testing::HasSubstr("need a compiled model"));
}

}  // namespace
}  // namespace bittrue
