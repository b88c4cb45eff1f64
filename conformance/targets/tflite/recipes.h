// The families of TFLite cases. A family is one operator on one type.
#pragma once

#include "conformance/targets/tflite/model_builder.h"

namespace bittrue::suite {

struct Recipe {
  // Where it has cases. 8 is int8, and 16 is int16.
  enum : unsigned { kLite8 = 1, kLiteU8 = 2, kLite16 = 4, kMicro8 = 8, kMicro16 = 16, kNpu = 32 };
  static constexpr unsigned kInt8 = kLite8 | kMicro8;
  static constexpr unsigned kBytes = kInt8 | kLiteU8;
  static constexpr unsigned kCpu = kBytes | kLite16 | kMicro16;
  static constexpr unsigned kAll = kCpu | kNpu;

  std::string op;
  void (*draw)(ModelBuilder& builder, const std::string& op);
  int count = 0;  // On int8. The other types get half as many.
  unsigned places = kAll;
};

std::vector<Recipe> WeightedRecipes();
std::vector<Recipe> ElementwiseRecipes();
std::vector<Recipe> LayoutRecipes();

}  // namespace bittrue::suite
