#include "sim/ends.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "sim/sample_inputs.h"

namespace bittrue {
namespace {

// For each of `wanted`, a position in `found`: first those with its values, then any of its size.
// Returns how many have their values.
int MatchOutputs(const std::vector<Bytes>& wanted, const std::vector<Bytes>& found,
                 std::vector<size_t>& order) {
  std::vector<size_t> left(found.size());
  std::iota(left.begin(), left.end(), 0);
  order.assign(wanted.size(), SIZE_MAX);
  int equal = 0;
  for (const int pass : {0, 1, 2}) {
    for (size_t k = 0; k < wanted.size(); ++k) {
      const auto fits = std::ranges::find_if(left, [&](size_t other) {
        return pass == 0 ? found[other] == wanted[k]
                         : pass == 2 || found[other].size() == wanted[k].size();
      });
      if (order[k] != SIZE_MAX || fits == left.end()) continue;
      order[k] = *fits;
      left.erase(fits);
      equal += pass == 0 ? 1 : 0;
    }
  }
  return equal;
}

std::vector<TensorId> Reordered(const std::vector<TensorId>& ids,
                                const std::vector<size_t>& order) {
  return Mapped(order, [&](size_t k) { return ids[k]; });
}

std::string TypeAndScale(const TensorInfo& info) {
  if (!info.quantized()) return std::string(Name(info.type));
  const Affine& affine = info.quantization.channels[0];
  return fmt::format("{} with scale {} and zero point {}", Name(info.type), affine.scale,
                     affine.zero_point);
}

bool HaveSameSize(const TensorInfo& a, const TensorInfo& b) {
  return a.elements() == b.elements() && a.bytes() == b.bytes();
}

bool MeanTheSame(const TensorInfo& a, const TensorInfo& b, bool are_stated) {
  // A file that states no types has signed integers without scales.
  const auto is_unstated = [&](const TensorInfo& info) {
    return !are_stated && !info.quantized() && info.type != ElementType::kFloat32 &&
           RangeOf(info.type).min < 0;
  };
  if (is_unstated(a) || is_unstated(b)) return true;
  const bool has_scales = IsNarrow(a.type) && (are_stated || (a.quantized() && b.quantized()));
  return a.type == b.type && (!has_scales || a.quantization.channels == b.quantization.channels);
}

}  // namespace

void RequireSameEnds(const Program& source, const Program& other) {
  const auto describe = [](const Program& program, const std::vector<TensorId>& ids) {
    return Join(Mapped(ids, [&](TensorId id) { return Describe(program.info(id)); }), "; ");
  };
  const auto same = [&](TensorId a, TensorId b) {
    return HaveSameSize(source.info(a), other.info(b));
  };
  for (const auto& [what, ends] :
       {std::pair{"inputs", &Program::inputs}, std::pair{"outputs", &Program::outputs}}) {
    const std::vector<TensorId>& a = source.*ends;
    const std::vector<TensorId>& b = other.*ends;
    if (std::equal(a.begin(), a.end(), b.begin(), b.end(), same)) continue;
    InFile(other.file, [&, role = what] {
      Fail("expected the {} of {} ({}), found ({})", role, source.file, describe(source, a),
           describe(other, b));
    });
  }
}

bool TakeSameInputs(const Program& source, const Program& other) {
  return std::ranges::equal(source.inputs, other.inputs, [&](TensorId a, TensorId b) {
    return HaveSameSize(source.info(a), other.info(b));
  });
}

std::vector<TensorId> PairOutputs(const Program& source, const Program& other) {
  if (source.outputs.size() == other.outputs.size()) return other.outputs;
  std::vector<TensorId> pairs(source.outputs.size(), kNoTensor), left = other.outputs;
  for (const bool by_name : {true, false}) {
    for (size_t k = 0; k < pairs.size(); ++k) {
      const TensorInfo& ours = source.info(source.outputs[k]);
      const auto found = std::ranges::find_if(left, [&](TensorId id) {
        return HaveSameSize(ours, other.info(id)) &&
               (!by_name || (!ours.name.empty() && ours.name == other.info(id).name));
      });
      if (pairs[k] != kNoTensor || found == left.end()) continue;
      pairs[k] = *found;
      left.erase(found);
    }
  }
  return pairs;
}

std::vector<Hazard> EndHazards(const Program& source, const Program& other) {
  std::vector<Hazard> hazards;
  const auto add = [&](std::string message) {
    hazards.push_back(
        {.kind = "different_ends",
         .message = std::move(message),
         .advice = "An application relies on the type, shape and quantisation of inputs and "
                   "outputs, so it would get other numbers. Check that this is the right source."});
  };
  const bool are_stated = source.states_ends && other.states_ends;
  const auto compare = [&](const char* role, size_t k, TensorId a, TensorId b) {
    const TensorInfo &ours = source.info(a), &theirs = other.info(b);
    if (!HaveSameSize(ours, theirs) ||
        (are_stated && Squeezed(ours.shape) != Squeezed(theirs.shape))) {
      add(fmt::format("{} {} has the type and shape {}, but in the source {}", role, k,
                      Describe(theirs), Describe(ours)));
    } else if (source.scales.tensors.empty() && other.scales.tensors.empty() &&
               !MeanTheSame(ours, theirs, are_stated)) {
      add(fmt::format("{} {} is {}, but in the source it is {}", role, k, TypeAndScale(theirs),
                      TypeAndScale(ours)));
    }
  };
  if (source.inputs.size() != other.inputs.size()) {
    add(fmt::format("it has {}, but the source has {}", Counted(std::ssize(other.inputs), "input"),
                    source.inputs.size()));
  }
  for (size_t k = 0; k < source.inputs.size() && source.inputs.size() == other.inputs.size(); ++k)
    compare("input", k, source.inputs[k], other.inputs[k]);
  const std::vector<TensorId> outputs = PairOutputs(source, other);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const TensorInfo& ours = source.info(source.outputs[k]);
    if (outputs[k] != kNoTensor) {
      compare("output", k, source.outputs[k], outputs[k]);
      continue;
    }
    hazards.push_back(
        {.kind = "lost_output",
         .message =
             fmt::format("the source's output {}, '{}' ({}), is missing, or nothing writes it", k,
                         Printable(ours.name), Describe(ours)),
         .advice = "Check that this is the right source. A compiler may drop an output that "
                   "later layers also read, and then a copy of it as the output helps."});
  }
  if (other.outputs.size() > source.outputs.size()) {
    add(fmt::format("it has {}, but the source has {}",
                    Counted(std::ssize(other.outputs), "output"), source.outputs.size()));
  }
  return hazards;
}

std::shared_ptr<const Program> InSourceOrder(const std::shared_ptr<const Program>& source,
                                             const std::shared_ptr<const Program>& other) {
  constexpr size_t kMostInputs = 5;
  const size_t count = source->inputs.size();
  if (count != other->inputs.size() || source->outputs.size() != other->outputs.size() ||
      count > kMostInputs || count + source->outputs.size() <= 2)
    return other;
  const Inputs probes = SampleInputs(source, 2);
  const std::vector<Bytes> wanted = Simulate(source, probes);
  std::shared_ptr<const Program> best = other;
  int most_equal = -1;
  std::vector<size_t> inputs(count), outputs;
  std::iota(inputs.begin(), inputs.end(), 0);
  do {
    const auto trial = std::make_shared<Program>(*other);
    trial->owners.push_back(other);
    trial->inputs = Reordered(other->inputs, inputs);
    if (!std::ranges::equal(source->inputs, trial->inputs, [&](TensorId a, TensorId b) {
          return source->info(a).bytes() == other->info(b).bytes();
        }))
      continue;
    const int equal = MatchOutputs(wanted, Simulate(trial, probes), outputs);
    if (equal <= most_equal) continue;
    most_equal = equal;
    trial->outputs = Reordered(other->outputs, outputs);
    if (trial->inputs != other->inputs || trial->outputs != other->outputs) {
      trial->warnings.push_back(
          fmt::format("the file orders its inputs or outputs differently: the source's inputs are "
                      "its inputs {}, and the source's outputs are its outputs {}",
                      fmt::join(inputs, ", "), fmt::join(outputs, ", ")));
    }
    best = trial;
  } while (most_equal < std::ssize(wanted) && std::next_permutation(inputs.begin(), inputs.end()));
  return best;
}

}  // namespace bittrue
