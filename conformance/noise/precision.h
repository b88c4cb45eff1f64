// What a target says of a model that its compiler quantised anew: how coarse each layer's numbers
// are, and which mistakes the compiler is known for.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace bittrue::noise {

// Which inputs a weighted sum reads. Both tensors are [batch][channel][y][x], and pairs are (y, x).
struct Reach {
  using Pair = std::array<int, 2>;

  int inputs = 1, outputs = 1, groups = 1;
  Pair input_size{1, 1}, output_size{1, 1};
  Pair taps{1, 1}, stride{1, 1}, dilation{1, 1}, pad_before{};
  bool is_placed = true;  // Otherwise a window may lie anywhere.

  int64_t terms() const { return int64_t{inputs} / groups * taps[0] * taps[1]; }
};

// Errors are in steps of the layer's output. With all of them 0, it only moves values.
struct Precision {
  struct Channel {
    double weight = 0;  // Twice the error of a weight, times one step of an input.
    double bias = 0;    // The most by which rounding the bias moves the output, either way.
    double offset = 0;  // What the layer is known to add, since it cannot hold its stored bias.
    double moved = 0;   // How far calibration may have moved the bias on purpose.
  };

  double rounding = 0;   // Of the result.
  double gain = 0;       // As a share of the result.
  double per_input = 0;  // For each step in the magnitude of an input, from its coarse multiplier.
  bool is_elementwise = false;  // An output reads only the inputs at its own place.
  std::optional<Reach> reach;
  std::vector<Channel> channels;  // None, one for all, or one for each output of `reach`.
  // The real magnitude at which calibration may have cut off the largest weights, or 0.
  double weight_limit = 0;
  std::vector<int64_t> at_limit;  // How many weights of each channel have it, if that is known.

  // The real limits of its own activation. A source that goes past them has another one.
  double floor = -INFINITY, cap = INFINITY;

  bool is_exact() const { return rounding == 0; }
};

// The compiler may take an operator of two variables for another.
struct Misreading {
  std::string op, taken_for;
  std::string id, summary, advice;  // Of the cause.
};

struct CompilerFacts {
  // By the layer's position. One that has none is the source's own operator, on the CPU.
  std::map<size_t, Precision> precisions;
  std::vector<Misreading> misreadings;
};

}  // namespace bittrue::noise
