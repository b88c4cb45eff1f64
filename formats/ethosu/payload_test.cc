// Payloads as the Ethos-U core driver walks them.
#include "formats/ethosu/payload.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"

namespace bittrue::ethosu {
namespace {

using ::testing::HasSubstr;

constexpr uint32_t kPaddingAction = 5, kStreamOfOneWord = 0x00010002, kStopWord = 0xFFFF0000;

// For U55-128, with the stream at byte 32.
std::vector<uint32_t> PayloadWords() {
  return {LoadAt<uint32_t>("COP1"),
          1,
          0x1807,
          0x10060000,
          kPaddingAction,
          kPaddingAction,
          kPaddingAction,
          kStreamOfOneWord,
          kStopWord};
}

std::string ErrorInPayload(const std::vector<uint32_t>& words) {
  return testing::ErrorOf([&] { ReadPayload(AsBytes(words)); });
}

TEST(Payload, WhatFollowsTheStreamCounts) {
  std::vector<uint32_t> words = PayloadWords();
  words.push_back(kPaddingAction);
  EXPECT_EQ(ReadPayload(AsBytes(words)).stream.size(), 4U);
  words.back() = 0;
  EXPECT_THAT(ErrorInPayload(words), HasSubstr("driver action 1, 2 or 5 at byte 36, found 0"));
  words.back() = kStreamOfOneWord;
  words.push_back(kStopWord);
  EXPECT_THAT(ErrorInPayload(words), HasSubstr("second command stream"));
}

TEST(Payload, TheStreamMustBeAligned) {
  std::vector<uint32_t> words = PayloadWords();
  words.erase(words.begin() + 4);
  EXPECT_THAT(ErrorInPayload(words), HasSubstr("starts at byte 28"));
}

TEST(Payload, RefusesOtherStreamVersionsAndACustomDma) {
  for (const auto& [bit, cause] : {std::pair{4, "version 1"}, std::pair{27, "custom DMA"}}) {
    std::vector<uint32_t> words = PayloadWords();
    words[2] |= 1U << bit;
    EXPECT_THAT(ErrorInPayload(words), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace bittrue::ethosu
