#include "conformance/evidence/tensor_finder.h"

#include <algorithm>

#include "base/error.h"

namespace bittrue {
namespace {

// Scripts cut long tensor names to fit a file name. One this long may be such a prefix.
constexpr size_t kShortestCutName = 48;

TensorFinder::Result Nth(const std::vector<TensorId>& ids, int64_t n, std::string_view what) {
  if (n < std::ssize(ids)) return {{ids[n]}};
  return {{}, fmt::format("there is no {} {}", what, n)};
}

void Merge(TensorFinder::Result& into, const std::vector<TensorId>& ids) {
  for (const TensorId id : ids) {
    if (std::ranges::count(into.candidates, id) == 0) into.candidates.push_back(id);
  }
}

}  // namespace

TensorFinder::TensorFinder(const Program& program) : program_(program) {
  for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
    const ProgramTensor& tensor = program.tensors[id];
    if (tensor.index >= 0) by_index_.emplace(tensor.index, id);
    const std::string plain = PlainForm(tensor.info.name);
    if (tensor.index >= 0 && !plain.empty()) by_plain_name_.emplace(plain, id);
  }
  for (const Layer& layer : program.layers) {
    layers_.emplace(layer.index, &layer);
    plain_ops_.insert(PlainForm(layer.op));
  }
}

std::vector<TensorId> TensorFinder::ByName(const DumpName& name, const Path& relative) const {
  // The slashes in a tensor's name may have become folders.
  for (const std::string& spelling : {(relative.parent_path() / name.stem).string(), name.stem}) {
    const std::string plain = PlainForm(spelling);
    std::vector<TensorId> exact, alike, longer;
    for (auto entry = by_plain_name_.lower_bound(plain);
         entry != by_plain_name_.end() && entry->first.starts_with(plain); ++entry) {
      if (program_.info(entry->second).name == spelling) exact.push_back(entry->second);
      if (entry->first == plain) alike.push_back(entry->second);
      if (plain.size() >= kShortestCutName) longer.push_back(entry->second);
    }
    for (const std::vector<TensorId>* ids : {&exact, &alike, &longer}) {
      if (!ids->empty()) return *ids;
    }
  }
  return {};
}

TensorFinder::Result TensorFinder::ByTensor(int64_t index) const {
  const auto found = by_index_.find(index);
  if (found == by_index_.end()) return {{}, fmt::format("there is no tensor {}", index)};
  return {{found->second}};
}

TensorFinder::Result TensorFinder::ByLayer(int64_t index, const DumpName& name) const {
  const auto [first, end] = layers_.equal_range(index);
  if (first == end) return {{}, fmt::format("there is no layer {}", index)};
  // An output that several operations write shares the index of the last.
  auto found = std::find_if(first, end, [&](const auto& entry) {
    return name.rest == PlainForm(entry.second->op) ||
           std::ranges::any_of(entry.second->outputs, [&](TensorId id) {
             return program_.tensors[id].index == name.tensor;
           });
  });
  if (found == end) found = first;
  const Layer& layer = *found->second;
  if (name.of_input) {
    Result input = Nth(layer.inputs, name.slot.value_or(0), Describe(layer) + " input");
    std::erase(input.candidates, kNoTensor);
    return input;
  }
  std::vector<TensorId> ids = layer.outputs;
  if (ids.empty()) return {{}, Describe(layer) + " has no output with data", true};
  if (name.tensor) {
    std::erase_if(ids, [&](TensorId id) { return program_.tensors[id].index != *name.tensor; });
    return {ids, fmt::format("tensor {} is not an output of {}", *name.tensor, Describe(layer))};
  }
  // Catches a dump that counts its layers from 1, or that comes from another model.
  if (plain_ops_.contains(name.rest) && name.rest != PlainForm(layer.op) &&
      name.rest != PlainForm(program_.info(ids[0]).name)) {
    return {{}, fmt::format("it names another operator than {}", Describe(layer))};
  }
  if (name.slot && ids.size() > 1) return Nth(ids, *name.slot, Describe(layer) + " output");
  return {ids};
}

TensorFinder::Result TensorFinder::ByIndex(const DumpName& name, MatchBy numbers) const {
  if (name.layer) return ByLayer(*name.layer, name);
  if (name.model_input) return Nth(program_.inputs, *name.model_input, "input");
  if (name.model_output) return Nth(program_.outputs, *name.model_output, "output");
  if (!name.number && name.tensor) return ByTensor(*name.tensor);
  if (!name.number)
    return {{},
            "its name holds no layer index, tensor index or tensor name; name it like layer_7, "
            "tensor_34 or output_0"};
  if (numbers == MatchBy::kTensor) return ByTensor(*name.number);
  Result result = ByLayer(*name.number, name);
  if (numbers == MatchBy::kOperator) return result;
  // The words after the number may settle it.
  const auto layer = layers_.find(*name.number);
  if (layer != layers_.end() && name.rest.starts_with(PlainForm(layer->second->op))) return result;
  Merge(result, ByTensor(*name.number).candidates);
  const auto is_named = [&](TensorId id) {
    return !name.rest.empty() && PlainForm(program_.info(id).name) == name.rest;
  };
  if (std::any_of(result.candidates.begin(), result.candidates.end(), is_named)) {
    std::erase_if(result.candidates, std::not_fn(is_named));
  }
  return result;
}

TensorFinder::Result TensorFinder::Find(const DumpName& name, const Path& relative, MatchBy match,
                                        MatchBy numbers) const {
  if (match == MatchBy::kOperator || match == MatchBy::kTensor) return ByIndex(name, numbers);
  Result result{ByName(name, relative), "no tensor has this name"};
  if (match == MatchBy::kName) return result;
  if (result.candidates.empty()) return ByIndex(name, numbers);
  // A tensor may itself be called "layer_3".
  if (name.only_index) Merge(result, ByIndex(name, numbers).candidates);
  return result;
}

}  // namespace bittrue
