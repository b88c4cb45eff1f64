// Where a suite's models come from.
#pragma once

#include "conformance/case/case.h"
#include "conformance/targets/tflite/model_builder.h"
#include "sim/model_editor.h"

namespace bittrue::suite {

// A case that is yet to be made. `draw` gives its model, and any inputs that the user's own model
// gives it. Threads may draw several at once.
struct Draft {
  std::string name;
  std::function<Case()> draw;
};

// Another seed gives other cases of the same families.
std::vector<Draft> TfliteDrafts(Runtime runtime, uint32_t seed);
std::vector<Draft> TidlDrafts(uint32_t seed);
// One for each layer whose case has a name that is `wanted`. The editor must outlive them.
std::vector<Draft> LayerDrafts(const ModelEditor& editor, const Inputs& inputs,
                               const std::function<bool(const std::string&)>& wanted);

}  // namespace bittrue::suite
