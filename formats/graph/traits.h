// What an operator does, for code that must not know operators by name.
#pragma once

namespace bittrue {

struct Traits {
  bool converts = false;      // It changes only the type or the quantisation of its values.
  bool moves_values = false;  // Each output value is one of its input's.
  bool convolves = false;
  bool pools = false;
  bool classifies = false;  // It turns scores into probabilities, or picks among them.
};

}  // namespace bittrue
