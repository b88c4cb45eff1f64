// Saying which parameter makes two windows differ.
#pragma once

#include "conformance/verify/window_form.h"

namespace bittrue::verify {

// One output of one side, on an input that shows the difference.
struct Outcome {
  const WindowForm& form;
  const Sum& sum;
  int64_t step = 0, value = 0;  // After the stage, and at the end.
};

struct WrongParameter {
  std::string text;  // "the bias of channel 7 is 1203 and should be 1075"
  size_t layer = 0;  // The source's.
};

WrongParameter NameParameter(const Outcome& source, const Outcome& compiled, int channel);

}  // namespace bittrue::verify
