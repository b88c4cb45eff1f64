#include "formats/graph/traits.h"

#include <gtest/gtest.h>

namespace bittrue {
namespace {

TEST(Traits, AreKnownInEachTargetsWords) {
  for (const char* op : {"CONV_2D", "TRANSPOSE_CONV", "DEPTHWISE", "Deconv2D"})
    EXPECT_TRUE(TraitsOf(op).convolves) << op;
  for (const char* op : {"MAX_POOL_2D", "POOL_AVERAGE", "Pooling"})
    EXPECT_TRUE(TraitsOf(op).pools) << op;
  EXPECT_FALSE(TraitsOf("DataConvert").convolves);
}

TEST(Traits, OweNothingToACustomOperatorsName) {
  EXPECT_TRUE(TraitsOf("CUSTOM:MY_QUANTIZE").custom);
  EXPECT_FALSE(TraitsOf("CUSTOM:MY_QUANTIZE").converts);
  EXPECT_FALSE(TraitsOf("CUSTOM:CONV_2D").convolves);
}

}  // namespace
}  // namespace bittrue
