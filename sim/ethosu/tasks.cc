#include "sim/ethosu/tasks.h"

#include "base/limits.h"
#include "base/lists.h"
#include "sim/ethosu/execute.h"
#include "sim/ethosu/formula.h"

namespace bittrue::ethosu {
namespace {

auto Tied(const WindowAxis& axis) {
  return std::tie(axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.padding);
}

// The map that has all of `map`, and all of `next` from row y or else channel c on, each at its own
// addresses. Null if there is none.
std::optional<FeatureMap> Extended(FeatureMap map, const FeatureMap& next, int64_t y, int c) {
  const auto form = [](const FeatureMap& of) {
    return std::tie(of.region, of.type, of.bricks, of.width, of.stride_x, of.stride_y, of.stride_c);
  };
  const bool continues =
      c == 0 ? map.depth == next.depth && y >= 0 && y <= map.height && y + next.height >= map.height
             : map.height == next.height && (!map.bricks || c % 16 == 0);
  if (!continues || form(map) != form(next) || !map.is_one_tile() || !next.is_one_tile() ||
      map.elements() + next.elements() > limits::kNpuElements.value())
    return std::nullopt;
  map.height0 = map.height = static_cast<int>(y + next.height);
  map.depth = c + next.depth;
  return map.OffsetOf(static_cast<int>(y), 0, c) == next.bases[0] ? std::optional(map)
                                                                  : std::nullopt;
}

// These make `op` do the work of `next` too, or else return false.
bool AddSlice(Operation& op, const Operation& next) {
  if (!op.convolves() || Tied(op.window.y) != Tied(next.window.y)) return false;
  const FeatureMap &ours = *op.operands[0].map, &theirs = *next.operands[0].map;
  const std::optional<FeatureMap> input = op.layout.depthwise ? Extended(ours, theirs, 0, op.depth)
                                          : ours == theirs    ? std::optional(ours)
                                                              : std::nullopt;
  const std::optional<FeatureMap> output = Extended(op.output, next.output, 0, op.depth);
  if (!input || !output) return false;
  op.operands[0].map = input;
  op.output = *output;
  op.layout.outputs = op.depth = output->depth;
  Append(op.bias, next.bias);
  Append(op.scales, next.scales);
  return true;
}

bool AddStripe(Operation& op, const Operation& next) {
  WindowAxis& y = op.window.y;
  const WindowAxis& lower = next.window.y;
  if (y.taps != lower.taps || y.stride != lower.stride || PaddingAfter(y) != 0 ||
      lower.padding != 0 || op.weights != next.weights || op.bias != next.bias ||
      op.scales != next.scales)
    return false;
  const std::optional<FeatureMap> input = Extended(*op.operands[0].map, *next.operands[0].map,
                                                   int64_t{y.output} * y.stride - y.padding, 0);
  const std::optional<FeatureMap> output = Extended(op.output, next.output, op.height, 0);
  if (!input || !output) return false;
  op.operands[0].map = input;
  op.output = *output;
  y.input = input->height;
  y.output = op.height = output->height;
  return true;
}

bool MayMerge(const Operation& op) {
  const bool picks = op.code == code::kPool && (op.mode == kPoolMax || op.mode >= kArgMaxX);
  return (op.convolves() || picks) && !op.initial && op.upscale == 0 && !op.rearranges() &&
         !op.continues() && op.operands[0].map->elements() > 0;
}

class Merger {
 public:
  Merger(const Stream& stream, std::span<const Assembly> assemblies)
      : stream_(stream), operations_(stream.operations), next_piece_(operations_.size()) {
    for (const Assembly& assembly : assemblies) {
      for (size_t i = 1; i < assembly.pieces.size(); ++i)
        next_piece_[assembly.pieces[i - 1].operation] = &assembly.pieces[i];
    }
  }

  std::vector<Task> Run() {
    std::vector<Task> tasks;
    std::vector<bool> is_merged(operations_.size());
    for (int index = 0; index < std::ssize(operations_); ++index) {
      const Operation& op = operations_[index];
      if (is_merged[index] || !(op.is_kernel() || op.is_transfer())) continue;
      Task task = LongestRun(index);
      for (const int member : task.members) is_merged[member] = true;
      if (!task.merged || IsSafe(task)) {
        tasks.push_back(std::move(task));
        continue;
      }
      for (const int member : task.members) tasks.push_back(Single(member));
    }
    std::ranges::sort(tasks, {}, [](const Task& task) { return task.members.back(); });
    return tasks;
  }

 private:
  Task Single(int index) const { return {&operations_[index], {index}, {&operations_[index]}}; }

  // The next piece of this one's assembly, if no other kernel or data comes first.
  const Piece* Neighbour(int index) const {
    const Piece* next = next_piece_[index];
    if (next == nullptr) return nullptr;
    for (int i = index + 1; i < next->operation; ++i) {
      if (operations_[i].is_kernel() || (operations_[i].is_transfer() && !stream_.constant[i]))
        return nullptr;
    }
    const Operation &a = operations_[index], &b = operations_[next->operation];
    const bool alike =
        MayMerge(a) && MayMerge(b) && ComputeAlike(a, b) && Tied(a.window.x) == Tied(b.window.x);
    return alike ? next : nullptr;
  }

  // Of slices or of stripes. One row of bricks also looks like more channels of the row before, so
  // the assembly says which is meant.
  Task LongestRun(int first) const {
    Task task = Single(first);
    const Piece* next = Neighbour(first);
    if (next == nullptr) return task;
    const bool slices = next->c > 0;
    Operation op = *task.op;
    for (; next != nullptr && (next->c > 0) == slices; next = Neighbour(next->operation)) {
      const Operation& member = operations_[next->operation];
      if (!(slices ? AddSlice : AddStripe)(op, member)) break;
      task.members.push_back(next->operation);
      if (slices) task.slices.push_back(&member);
    }
    if (task.members.size() == 1) return task;
    task.merged = std::make_unique<const Operation>(std::move(op));
    task.op = task.merged.get();
    return task;
  }

  // Whether the order of its members, and of the transfers between them, cannot matter.
  bool IsSafe(const Task& task) const {
    const Interval input = task.op->operands[0].map->Hull(), output = task.op->output.Hull();
    if (input.Meets(output) || !task.op->output.HasDistinctElements()) return false;
    for (int i = task.members.front(); i < task.members.back(); ++i) {
      if (!operations_[i].is_transfer()) continue;
      const Transfer& transfer = operations_[i].transfer;
      for (const Transfer::End& end : {transfer.source, transfer.target}) {
        const Address start = end.region.start + end.offset;
        const Interval bytes{start, start + transfer.bytes};
        if (bytes.Meets(input) || bytes.Meets(output)) return false;
      }
    }
    return !task.op->convolves() || std::ranges::all_of(task.slices, [](const Operation* op) {
      return IsFinishedByCore(*op);
    });
  }

  const Stream& stream_;
  const std::vector<Operation>& operations_;
  std::vector<const Piece*> next_piece_;  // By operation.
};

}  // namespace

std::vector<Task> TasksOf(const Stream& stream, std::span<const Assembly> assemblies) {
  return Merger(stream, assemblies).Run();
}

}  // namespace bittrue::ethosu
