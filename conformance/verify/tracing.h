// Following bytes through layers that only copy them, by giving each byte a number.
#pragma once

#include "conformance/verify/groups.h"

namespace bittrue::verify {

bool OnlyCopies(const Part& part, const Side& side);

// Inputs in which each byte in turn spells out its own number. No byte is the same in all.
std::vector<Values> NumberedInputs(const Part& part, const Side& side);

// Where the elements of a part's output come from, if it only copies.
class Origins {
 public:
  static constexpr int64_t kConstant = -1;

  Origins(const Part& part, Side& side);

  // Whether the output is one input, as it is.
  bool is_whole() const { return places_.empty(); }
  // Its number among the elements of all inputs in turn, or kConstant.
  int64_t Of(int64_t element) const { return is_whole() ? first_ + element : places_[element]; }
  int64_t ConstantAt(int64_t element) const;
  // Sets the inputs so that the output is `wanted`, but for constants and repeated elements.
  void Place(ByteSpan wanted, Values& inputs) const;

 private:
  ElementType type_;
  int64_t first_ = 0;
  std::vector<int32_t> places_;
  Bytes constants_;
};

}  // namespace bittrue::verify
