#include "formats/graph/model.h"

#include <gtest/gtest.h>

namespace bittrue::graph {
namespace {

// A bundled test states its own order, which nothing else checks.
TEST(LiesAs, IgnoresAxesOfOneAndRefusesThoseThatDoNotExist) {
  Tensor tensor;
  tensor.info.shape = {1, 2, 3};
  EXPECT_TRUE(LiesAs(tensor, {1, 0, 2}));
  EXPECT_FALSE(LiesAs(tensor, {0, 2, 1}));
  EXPECT_FALSE(LiesAs(tensor, {200, 1, 2}));
}

}  // namespace
}  // namespace bittrue::graph
