// A part of a model as one formula: copies, then a window, then functions of each result.
#pragma once

#include "conformance/verify/groups.h"
#include "conformance/verify/staircase.h"
#include "conformance/verify/tracing.h"

namespace bittrue::verify {

// One output's sum, over the stored values of the cells that the window covers.
struct Sum {
  struct Term {
    int64_t cell = 0, weight = 0;
    int64_t position = 0;  // Among the weights of its channel.
  };

  std::vector<Term> terms;  // By cell. No weight is 0.
  int64_t offset = 0;       // What the zero point and constant cells add.
  int64_t cells = 0;
};

struct WindowForm {
  size_t layer = 0, last_function = 0;  // Positions. They are the same if nothing follows.
  WindowFormula formula;
  // Of the window's input, if that is copied from the tensor whose cells are counted.
  std::optional<Origins> origins;
  // For each place in the period, the result for each value of the stage. Empty if that is itself.
  std::vector<int32_t> results;
  int64_t period = 1;

  const ConvolutionGeometry& geometry() const { return formula.core.geometry; }
  // As its rounding uses it.
  double Multiplier(int channel) const;
  // Appends which cells an output pixel reads, counted from `base`. The first sets that.
  void Sign(int64_t pixel, std::optional<int64_t>& base, std::vector<int64_t>& signature) const;
  void Unpack(int64_t pixel, int channel, Sum& sum) const;
  // From the sum of the terms, or their largest value, to the output.
  Staircase StaircaseOf(int channel, int64_t offset, int64_t cells) const;
};

// The first layer that does more than copy, if it has a window.
std::optional<size_t> FindWindowLayer(const Part& part, const Side& side);

// With the window's input laid out as `input` is, and results of that type. Null if the part is
// more than such a form.
std::optional<WindowForm> FormOf(const Part& part, Side& side, const TensorInfo& input,
                                 ElementType type);

inline Range Shifted(Range range, int64_t by) { return {range.min + by, range.max + by}; }

double EffectiveMultiplier(Multiplier multiplier, Rounding rounding);

}  // namespace bittrue::verify
