// The attributes of an ONNX node, as the file has them. The lowering checks them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace bittrue::onnx {

// What the name of each of its operators starts with in a graph::Model. A domain other than the
// standard one follows, as in "onnx::com.microsoft.QGemm".
inline constexpr std::string_view kPrefix = "onnx::";

// Before this operator set, a softmax takes all axes from its own on, which is 1 by default.
inline constexpr int kFirstSoftmaxAlongAxis = 13;

// One value is a list of one. A graph or a type leaves all three empty.
struct Attribute {
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::vector<std::string> texts;

  bool operator==(const Attribute&) const = default;
};

struct Attributes {
  int opset = 0;  // The model's version of the standard operators.
  std::map<std::string, Attribute, std::less<>> values;

  // The rest is what a runtime's optimiser has made of the node.
  bool as_unsigned = false;  // Its int8 activations are uint8, with 128 added.
  // Each run of so many values in a row of input 0 is first rounded to 8 bits.
  int rounded_run = 0;
  bool is_unmodelled = false;  // It has been rewritten in a way that is not known.
};

}  // namespace bittrue::onnx
