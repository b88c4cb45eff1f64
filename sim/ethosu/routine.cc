#include "sim/ethosu/routine.h"

#include <algorithm>

#include "layers/movement.h"

namespace bittrue::ethosu {
namespace {

bool RunTransfer(const Transfer& transfer, const Memory& memory, uint8_t* scratch) {
  if (transfer.indices) Gather(*transfer.indices, memory, scratch);
  bool valid = true;
  for (int64_t i = 0; i < int64_t{transfer.rows} * transfer.columns; ++i) {
    const int64_t index = transfer.indices ? LoadAt<int32_t>(scratch, i) : 0;
    if (index < 0 || index > transfer.largest_index) {
      valid = false;
      continue;
    }
    const auto find = [&](const Transfer::End& end) {
      const int64_t offset = end.offset + i / transfer.columns * end.row_stride +
                             (end.indexed ? index : i % transfer.columns) * end.column_stride;
      return end.region.Holds(offset, transfer.bytes) ? memory.At(end.region.start + offset)
                                                      : nullptr;
    };
    const uint8_t* from = find(transfer.source);
    uint8_t* to = find(transfer.target);
    if (from != nullptr && to != nullptr) std::memmove(to, from, transfer.bytes);
  }
  return valid;
}

void Upscale(const Operation& op, const uint8_t* from, uint8_t* to) {
  const FeatureMap& map = *op.operands[0].map;
  const int64_t pixel_bytes = map.depth * map.element_size();
  for (int64_t y = 0; y < op.window.y.input; ++y) {
    for (int64_t x = 0; x < op.window.x.input; ++x, to += pixel_bytes) {
      if (op.upscale == 1 || (y % 2 == 0 && x % 2 == 0)) {
        std::copy_n(from + (y / 2 * map.width + x / 2) * pixel_bytes, pixel_bytes, to);
      } else {
        for (int c = 0; c < map.depth; ++c) StoreInteger(map.type, to, c, map.zero_point);
      }
    }
  }
}

// Reverses and transposes.
void Rearrange(const Operation& op, const void* result, void* to) {
  const Shape shape = {op.height, op.width, op.depth};
  std::vector<int64_t> strides = Strides(shape);
  View from;
  if (op.reversed_axis >= 0) {
    from.offset = (shape[op.reversed_axis] - 1) * strides[op.reversed_axis];
    strides[op.reversed_axis] *= -1;
  }
  for (const int axis : op.axis_order) from.strides.push_back(strides[axis]);
  const Shape stored = {op.output.height, op.output.width, op.output.depth};
  RunOnce(ReferenceKernel(DenseCopy(SizeOf(op.output.type), stored, from)), {result}, {to});
}

// The file need not align the constants.
bool ReadsInPlace(const FeatureMap& map) {
  return map.IsDense() && (SpaceOf(map.region.start) != kConstants || map.element_size() == 1);
}

}  // namespace

Places PlacesOf(const Operation& op) {
  if (!op.is_kernel()) return {};
  const auto of = [](const std::optional<FeatureMap>& map) { return map ? &*map : nullptr; };
  return {{of(op.operands[0].map), of(op.operands[1].map), of(op.initial)}, &op.output};
}

bool WritesInPlace(const Operation& op, const Places& places) {
  const auto is_in_the_way = [&](const FeatureMap* input) {
    return input != nullptr && ReadsInPlace(*input) && input->Hull().Meets(places.output->Hull());
  };
  return places.output->IsDense() && !op.rearranges() &&
         std::ranges::none_of(places.inputs, is_in_the_way);
}

Routine::Routine(const Operation& op, const Computation& computation, const Places& places)
    : op_(op), computation_(computation) {
  ScratchPlan plan;
  plan.Take(op.transfer.indices ? op.transfer.indices->bytes()
                                : static_cast<int64_t>(computation.scratch_bytes));
  const auto port = [&](const FeatureMap& map, bool in_place) {
    return Port{&map, map.start(), in_place ? std::nullopt : std::optional(plan.Take(map.bytes())),
                map.IsDense() ? static_cast<size_t>(map.bytes()) : 0};
  };
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (const FeatureMap* map = places.inputs[k]) inputs_[k] = port(*map, ReadsInPlace(*map));
  }
  if (places.output != nullptr) output_ = port(*places.output, WritesInPlace(op, places));
  if (places.inputs[0] != nullptr && op.upscale != 0)
    upscaled_ = plan.Take(4 * places.inputs[0]->bytes());
  if (op.rearranges()) rearranged_ = plan.Take(op.output.bytes());
  scratch_bytes_ = plan.bytes();
}

bool Routine::Run(const Memory& memory, uint8_t* scratch, Workers* workers) const {
  if (output_.map == nullptr) return RunTransfer(op_.transfer, memory, scratch);
  const auto data = [&](const Port& port) {
    return port.copy ? scratch + *port.copy : memory.At(port.start);
  };
  std::array<const void*, 3> inputs{};
  for (size_t k = 0; k < inputs.size(); ++k) {
    const Port& port = inputs_[k];
    if (port.map == nullptr) continue;
    inputs[k] = data(port);
    if (!port.copy) continue;
    if (port.dense_bytes > 0) {
      std::memcpy(data(port), memory.At(port.start), port.dense_bytes);
    } else {
      Gather(*port.map, memory, data(port));
    }
  }
  if (upscaled_) {
    Upscale(op_, data(inputs_[0]), scratch + *upscaled_);
    inputs[0] = scratch + *upscaled_;
  }
  void* result = data(output_);
  const bool sound = computation_.run({inputs, {&result, 1}, scratch, workers});
  if (rearranged_) {
    Rearrange(op_, result, scratch + *rearranged_);
    result = scratch + *rearranged_;
  }
  if (!output_.copy) return sound;
  if (output_.dense_bytes > 0) {
    std::memcpy(memory.At(output_.start), result, output_.dense_bytes);
  } else {
    Scatter(*output_.map, memory, result);
  }
  return sound;
}

}  // namespace bittrue::ethosu
