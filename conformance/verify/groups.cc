#include "conformance/verify/groups.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/lists.h"
#include "sim/overflow.h"

namespace bittrue::verify {
namespace {

// Past so many, a group is most of the model, and whole frames test it as well.
constexpr int kMostOpened = 16;

// One side may read past a paired tensor, as where a padding is both stored and fused. Returns the
// latest that only one reads, which then has to be computed inside the group.
std::optional<TensorId> LatestUnshared(const std::set<TensorId>& ours,
                                       const std::set<TensorId>& theirs, const Side& source) {
  std::vector<TensorId> unshared;
  std::ranges::set_symmetric_difference(ours, theirs, std::back_inserter(unshared));
  const auto is_input = [&](TensorId id) { return !source.Producer(id); };
  // A model input cannot be opened, but what is computed from it can.
  if (!unshared.empty() && std::ranges::all_of(unshared, is_input)) {
    const std::vector<TensorId> inputs = std::exchange(unshared, {});
    std::ranges::copy_if(ours, std::back_inserter(unshared), [&](TensorId id) {
      const std::vector<TensorId> needed = source.Before(id, is_input).inputs;
      return std::ranges::find_first_of(needed, inputs) != needed.end();
    });
  }
  std::erase_if(unshared, is_input);
  if (unshared.empty()) return std::nullopt;
  return std::ranges::max(unshared, {}, [&](TensorId id) { return source.Producer(id); });
}

// Two tensors that are always equal, as from two identical operators, may be paired crosswise or be
// computed once. Returns an input that varies as another does, or as a tensor that was opened.
std::optional<TensorId> InputWithEqual(const std::set<TensorId>& inputs, std::set<TensorId> others,
                                       const Side& source) {
  others.insert(inputs.begin(), inputs.end());
  for (const TensorId a : inputs) {
    for (const TensorId b : others) {
      if (a != b && source.Producer(a) && source.Producer(b) && source.VaryAlike(a, b)) return a;
    }
  }
  return std::nullopt;
}

bool CanRunAlone(const Part& part, const Side& side) {
  return std::ranges::all_of(part.layers, [&](size_t position) {
    const Layer& layer = side.layer(position);
    return layer.isolable && !layer.stateful && !layer.unmodelled && !Loops(side.program(), layer);
  });
}

// A side runs no second frame, so it need not keep the state.
std::shared_ptr<const Program> WithoutSparingState(const std::shared_ptr<const Program>& program) {
  if (std::ranges::none_of(program->layers, &Layer::spoils_state)) return program;
  const auto copy = std::make_shared<Program>(*program);
  copy->owners.push_back(program);
  for (Layer& layer : copy->layers) layer.isolable |= layer.spoils_state;
  return copy;
}

}  // namespace

Side::Side(const std::shared_ptr<const Program>& program, const Inputs& frames)
    : program_(program),
      frames_(frames),
      session_(WithoutSparingState(program)),
      current_(program->tensors.size()) {
  const auto keep = [&](TensorId id) { frame_[id] = ToBytes(session_.Read(id)); };
  frames.Feed(0, session_);
  std::ranges::for_each(program->inputs, keep);
  session_.Run([&](size_t position) {
    for (const TensorId id : program->layers[position].outputs) {
      keep(id);
      producers_[id] = position;
    }
  });
  // An output may be a constant or a variable.
  for (const TensorId id : program->outputs) frame_.try_emplace(id, ToBytes(session_.Read(id)));
}

Side::Side(const std::shared_ptr<const Program>& program, Side&& earlier)
    : program_(program),
      frames_(std::move(earlier.frames_)),
      session_(WithoutSparingState(program)),
      producers_(std::move(earlier.producers_)),
      frame_(std::move(earlier.frame_)),
      current_(program->tensors.size()) {}

std::optional<size_t> Side::Producer(TensorId id) const {
  const auto found = producers_.find(id);
  return found == producers_.end() ? std::nullopt : std::optional(found->second);
}

bool Side::VaryAlike(TensorId a, TensorId b) const {
  if (InFrame(a) != InFrame(b)) return false;
  if (!traces_) traces_ = TraceValues(program_, frames_);
  return traces_->at(a).varies && traces_->at(a).hash == traces_->at(b).hash;
}

std::vector<TensorId> Side::InputsOf(size_t position) const {
  std::vector<TensorId> inputs;
  for (const TensorId id : layer(position).inputs) {
    if (program().tensors[id].storage == Storage::kArena && std::ranges::count(inputs, id) == 0)
      inputs.push_back(id);
  }
  return inputs;
}

Part Side::Before(TensorId output, const std::function<bool(TensorId)>& ends) const {
  std::set<size_t> layers;
  std::set<TensorId> inputs;
  for (std::vector<TensorId> open = {output}; !open.empty();) {
    const TensorId id = open.back();
    open.pop_back();
    const std::optional<size_t> producer = Producer(id);
    if (!producer || ends(id)) {
      inputs.insert(id);
    } else if (layers.insert(*producer).second) {
      Append(open, InputsOf(*producer));
    }
  }
  return {{layers.begin(), layers.end()}, {inputs.begin(), inputs.end()}, output};
}

Part Side::Within(const Part& whole, TensorId output) const {
  Part part = Before(output, [&](TensorId id) { return std::ranges::count(whole.inputs, id) > 0; });
  part.inputs = whole.inputs;
  return part;
}

int64_t Side::Cost(const Part& part) const {
  constexpr int64_t kPerLayer = 400, kPerElement = 3, kProductsPerUnit = 16;
  int64_t cost = kPerLayer;
  for (const size_t position : part.layers) {
    const Layer& each = layer(position);
    const StepRange steps = each.alone.value_or(StepRange{each.first_step, each.end_step});
    cost +=
        kPerLayer * static_cast<int64_t>(steps.end - steps.first) + each.macs / kProductsPerUnit;
    for (const TensorId id : InputsOf(position)) cost += info(id).elements();
    for (const TensorId id : each.outputs) cost += kPerElement * info(id).elements();
  }
  return cost;
}

ByteSpan Side::Run(const Part& part, const Values& inputs) {
  constexpr size_t kMostKept = 64;
  if (written_.size() > kMostKept + 4 * part.layers.size()) written_.clear();
  for (size_t k = 0; k < inputs.size(); ++k) current_[part.inputs[k]] = inputs[k];
  for (const size_t position : part.layers) {
    session_.RunLayer(position, [&](TensorId id) { return current_[id]; });
    for (const TensorId id : layer(position).outputs) {
      // Another output of the layer may be given.
      if (std::ranges::count(part.inputs, id) > 0) continue;
      const ByteSpan value = session_.Read(id);
      Bytes& kept = written_[id];
      kept.assign(value.begin(), value.end());
      current_[id] = kept;
    }
  }
  return current_[part.output];
}

ByteSpan Side::Read(TensorId id) const {
  return program().tensors[id].storage == Storage::kArena ? current_[id] : session_.Read(id);
}

Group GroupOf(TensorId output, const Partners& partners, const Sides& sides) {
  const auto& [source, compiled] = sides;
  // Of the tensors that share a partner, the first stands for it.
  std::map<TensorId, TensorId> firsts;
  for (const auto& [ours, theirs] : partners) {
    const auto [at, is_new] = firsts.emplace(theirs, ours);
    if (!is_new && source.Producer(ours) < source.Producer(at->second)) at->second = ours;
  }
  std::set<TensorId> opened;
  const auto is_given = [&](TensorId ours) {
    return partners.contains(ours) && firsts.at(partners.at(ours)) == ours && ours != output &&
           !opened.contains(ours);
  };
  Group group;
  for (int tries = 0; tries < kMostOpened; ++tries) {
    group.source = source.Before(output, is_given);
    group.compiled = compiled.Before(partners.at(output), [&](TensorId theirs) {
      return firsts.contains(theirs) && is_given(firsts.at(theirs));
    });
    if (tries == 0) group.own_layers = group.source.layers;
    std::set<TensorId> ours(group.source.inputs.begin(), group.source.inputs.end()), theirs;
    for (const TensorId id : group.compiled.inputs) {
      if (!firsts.contains(id)) return group;
      theirs.insert(firsts.at(id));
    }
    std::optional<TensorId> inner = LatestUnshared(ours, theirs, source);
    if (!inner) inner = InputWithEqual(ours, opened, source);
    if (inner) {
      opened.insert(*inner);
      continue;
    }
    ours.merge(theirs);
    if (!std::ranges::all_of(ours, is_given)) return group;
    group.source.inputs.assign(ours.begin(), ours.end());
    group.compiled.inputs = Mapped(ours, [&](TensorId id) { return partners.at(id); });
    group.runs_alone = CanRunAlone(group.source, source) && CanRunAlone(group.compiled, compiled) &&
                       source.program().scales.tensors.empty() &&
                       compiled.program().scales.tensors.empty();
    break;
  }
  return group;
}

Values InputsInFrame(const Part& part, const Side& side) {
  return Mapped(part.inputs, [&](TensorId id) { return side.InFrame(id); });
}

}  // namespace bittrue::verify
