// Where a suite's models come from.
#pragma once

#include <functional>

#include "conformance/case/case.h"
#include "sim/model_editor.h"

namespace bittrue::suite {

// A case that is yet to be made. `draw` gives its model, and any inputs that the user's own model
// gives it. Threads may draw several at once.
struct Draft {
  std::string name;
  std::function<Case()> draw;
};

// One for each layer whose case has a name that is `wanted`. The editor must outlive them.
std::vector<Draft> LayerDrafts(const ModelEditor& editor, const Inputs& inputs,
                               const std::function<bool(const std::string&)>& wanted);

}  // namespace bittrue::suite
