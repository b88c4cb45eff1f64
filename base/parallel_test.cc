#include "base/parallel.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/testing/errors.h"

namespace bittrue {
namespace {

TEST(InParallel, ThreadsDoEachIndexOnce) {
  std::vector<int> calls(100);
  int64_t told = 0;
  InParallel(
      calls.size(), 4, [&](size_t index) { ++calls[index]; },
      [&](int64_t done, int64_t /*total*/) { EXPECT_EQ(done, ++told); });
  EXPECT_THAT(calls, ::testing::Each(1));
  EXPECT_EQ(told, 100);
}

TEST(InParallel, ThreadsStopAndGiveTheErrorOfTheLowestIndex) {
  std::atomic<int> calls = 0;
  const auto work = [&](size_t index) {
    ++calls;
    while (index == 0 && calls < 2) std::this_thread::yield();
    Fail("index {}", index);
  };
  EXPECT_EQ(testing::ErrorOf([&] { InParallel(100, 2, work); }), "bad input: index 0");
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace bittrue
