// Which of a compiled model's tensors are reported as layers, and under what names.
#pragma once

#include "formats/ethosu/debug_database.h"
#include "sim/ethosu/assembly.h"

namespace bittrue::ethosu {

// An assembly: its operator's index, and its position there. Or kGraphTensor and a tensor's index.
using Key = std::pair<int, int>;
inline constexpr int kGraphTensor = -1;

struct Label {
  int index = 0;
  std::string op;
  // Of the source's tensor, if the source model is at hand.
  std::optional<TensorInfo> info;
  int tensor_index = -1;
  std::string name;  // Of the source's tensor, where nothing else is known of that.
  std::string module;
};

struct Naming {
  enum class Choice {
    kAll,
    kComputed,  // Numbered by their first operation.
    kLabelled,
  };

  Choice choice = Choice::kComputed;
  // Further labels are reshapes of the first.
  std::map<Key, std::vector<Label>> labels;
  int first_free_index = 0;     // Where the numbers of layers without a label start.
  bool source_tensors = false;  // Tensor indices are the source's.
  std::vector<Hazard> hazards;  // Where the model's ends are not the source's.
  int first_free_tensor = 0;    // With `source_tensors`: past the indices of those.
};

// For a layer without a label. Vela uses a pooling of one cell to do other things.
std::string NameByEffect(const Operation& op);

// Fails if the database belongs to another build. `modules` is a debug.json, or empty.
Naming NameByDatabase(const DebugDatabase& database, const Plan& plan, const Assemblies& assemblies,
                      const std::string& modules);

// `compiled` has all assemblies as layers, and `keys` says which is which.
Naming NameBySource(const std::shared_ptr<const Program>& source,
                    const std::shared_ptr<const Program>& compiled,
                    const std::map<TensorId, Key>& keys);

}  // namespace bittrue::ethosu
