// A line of a log as words and runs of numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace bittrue {

enum class Key : uint8_t {
  kUnknown,
  kNumbers,  // A run of them, with only separators between.
  kDigits,   // Within a word, as in "conv3" or "1x8x8".
  kName,     // Of one of the model's tensors or operators.
  kLayer,
  kTensor,
  kCounter,
  kOutput,
  kResult,  // An output, or anything else that came out.
  kInput,
  kExpected,
  kActual,
  kConstant,
  kSummary,
  kMeasure,  // A unit or a quantity, which makes a number no tensor's value.
  kFiller,
  kFrame,
  kSize,
  kUnit,
  kData,
  kShape,
  kFirst,
  kLast,
  kOffset,
  kCrc,
  kChecksum,
  kHex,
  kReal,
  kType,
  kOf,
};

// `word` is in lower case.
Key KeyOf(std::string_view word);

struct Token {
  Key key = Key::kUnknown;
  std::string_view text;  // It points into the line.
  int count = 0;          // Of the numbers in a run.
};

using NameTest = std::function<bool(std::string_view word)>;

inline constexpr size_t kMostTokens = 256;

// The first kMostTokens of the line.
std::vector<Token> Tokenize(std::string_view line, const NameTest& is_name);

}  // namespace bittrue
