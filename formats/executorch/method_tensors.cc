#include "formats/executorch/method_tensors.h"

#include <algorithm>
#include <numeric>

#include "base/limits.h"
#include "base/lists.h"
#include "formats/executorch/reader.h"

namespace bittrue::executorch {

const pte::Value& MethodTensors::ValueAt(int64_t value) const {
  return Item(method_.values(), value, "a value");
}

const pte::Tensor& MethodTensors::TensorAt(int value) const {
  const pte::Tensor* tensor = ValueAt(value).content_as_Tensor();
  Require(tensor != nullptr, "expected value {} to be a tensor", value);
  return *tensor;
}

graph::Tensor MethodTensors::Describe(int value) const {
  const pte::Tensor& stored = TensorAt(value);
  return AtPlace(fmt::format("value {}", value), [&] {
    const uint32_t rank = Length(stored.sizes());
    limits::kRank.Check(rank, "a tensor of rank {}", rank);
    Require(stored.storage_offset() == 0, "it has a storage offset, which the runtime refuses");
    graph::Tensor tensor{{fmt::format("value_{}", value)}, std::vector<bool>(rank)};
    SetType(stored.type(), tensor);
    std::vector<int>& order = tensor.axis_order;
    order.resize(rank);
    std::iota(order.begin(), order.end(), 0);
    if (const ByteSpan listed = SpanOf(stored.axis_order()); !listed.empty()) {
      Require(listed.size() == rank && std::ranges::is_permutation(listed, order),
              "its order of axes is invalid");
      order.assign(listed.begin(), listed.end());
    }
    tensor.info.shape =
        CheckedShape(Mapped(order, [&](int axis) -> int64_t { return stored.sizes()->Get(axis); }));
    tensor.is_planar = rank == 4 && std::ranges::is_sorted(order);
    return tensor;
  });
}

int MethodTensors::Add(graph::Tensor tensor) {
  limits::kOperators.Check(graph_.tensors.size(), "the number of tensors");
  tensor.dynamic.resize(tensor.info.shape.size());
  graph_.tensors.push_back(std::move(tensor));
  return static_cast<int>(graph_.tensors.size() - 1);
}

std::optional<MethodTensors::Address> MethodTensors::AddressOf(int value) const {
  const pte::Planned* planned = TensorAt(value).planned();
  if (planned == nullptr) return std::nullopt;
  return Address{planned->buffer(), uint64_t{planned->offset_high()} << 32 | planned->offset()};
}

bool MethodTensors::IsDefined(int value) const {
  const pte::Tensor& stored = TensorAt(value);
  return tensors_.contains(value) || stored.data() != 0 ||
         (stored.extra() != nullptr && stored.extra()->is_external());
}

int MethodTensors::AddWithData(int value) {
  graph::Tensor tensor = Describe(value);
  AtPlace(fmt::format("value {}", value), [&] {
    tensor.data = file_.DataOf(TensorAt(value), tensor.info.bytes()).value_or(ByteSpan());
  });
  Require(reinterpret_cast<uintptr_t>(tensor.data.data()) % SizeOf(tensor.info.type) == 0,
          "the data of value {} is not aligned", value);
  return tensors_[value] = Add(std::move(tensor));
}

void MethodTensors::Occupy(int value, size_t bytes) {
  const std::optional<Address> start = AddressOf(value);
  if (!start || bytes == 0) return;
  const auto [buffer, offset] = *start;
  // Some writers leave the sizes out, and an application may then choose them.
  if (buffer < Length(method_.buffer_sizes())) {
    const auto size = LoadAt<uint64_t>(method_.buffer_sizes()->Data(), buffer);
    Require(offset <= size && bytes <= size - offset,
            "value {} lies outside planned buffer {}, which has {} bytes", value, buffer, size);
  }
  auto other = occupants_.lower_bound(*start);
  if (other != occupants_.begin() && std::prev(other)->first.first == buffer &&
      std::prev(other)->second.end > offset)
    --other;
  while (other != occupants_.end() && other->first < Address{buffer, offset + bytes}) {
    const Occupant& old = other->second;
    if (IsState(old.value))
      Refuse("value {} shares the memory of the state in value {}, which is not supported", value,
             old.value);
    overwritten_.insert(old.value);
    overwritten_.insert(old.views.begin(), old.views.end());
    other = occupants_.erase(other);
  }
  occupants_[*start] = {offset + bytes, value};
}

void MethodTensors::StartState(int value) {
  if (IsState(value)) return;
  graph::Tensor& tensor = graph_.tensors[AddWithData(value)];
  tensor.is_variable = true;
  Occupy(value, tensor.info.bytes());
  states_.insert(value);
}

int MethodTensors::Read(int value) {
  Require(!overwritten_.contains(value),
          "it reads value {} after another has taken its planned memory", value);
  if (const auto known = tensors_.find(value); known != tensors_.end()) return known->second;
  const graph::Tensor tensor = Describe(value);
  if (IsDefined(value) || tensor.info.elements() == 0) return AddWithData(value);
  const std::optional<Address> start = AddressOf(value);
  const auto base = start ? occupants_.find(*start) : occupants_.end();
  Require(base != occupants_.end() && base->second.end - base->first.second == tensor.info.bytes(),
          "it reads value {}, which has no data and which nothing has written", value);
  base->second.views.push_back(value);
  const int view = tensors_[value] = Add(tensor);
  graph_.operators.push_back(
      {.name = std::string(kView), .inputs = {tensors_.at(base->second.value)}, .outputs = {view}});
  return view;
}

int MethodTensors::Write(int value) {
  graph::Tensor tensor = Describe(value);
  Occupy(value, tensor.info.bytes());
  overwritten_.erase(value);
  return tensors_[value] = Add(std::move(tensor));
}

}  // namespace bittrue::executorch
