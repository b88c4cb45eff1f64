#include "conformance/targets/tflite/memory_plan.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/check/node.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/layout.h"

namespace bittrue::checks {
namespace {

constexpr size_t kPlanHeaderWords = 3;  // A version, a subgraph, and the count of offsets.
constexpr int64_t kUnplanned = -1;      // The runtime chooses the place.
constexpr int64_t kArenaAlignment = 16;
constexpr const char* kPlanAgain =
    "Make the plan again for this model, or remove the metadata OfflineMemoryAllocation.";

// A tensor in the arena, and the steps from its being written to its last use.
struct Tenant {
  int graph = 0, index = 0;
  int64_t bytes = 0, offset = kUnplanned;
  int64_t first = -1, last = -1;
  bool is_variable = false;
  std::optional<int> writer;
  // For a loop's output: the step at which it takes the input's value, and that at which the body
  // ends.
  int64_t first_turn = -1, turn_end = -1;
};

int64_t TensorCount(const graph::Model& model) {
  int64_t count = 0;
  for (const graph::Subgraph& graph : model.subgraphs) count += std::ssize(graph.tensors);
  return count;
}

// Each subgraph runs once, at its first call. More calls would only lengthen lives.
class Tenancy {
 public:
  explicit Tenancy(const graph::Model& model) : model_(model), seen_(model.subgraphs.size()) {
    const bool planned = HasMemoryPlan(model) && !PlanCountFinding(model, "");
    const ByteSpan plan = planned ? model.metadata.at(ethosu::kArenaOffsets) : ByteSpan();
    for (int graph = 0; graph < std::ssize(model.subgraphs); ++graph) {
      starts_.push_back(all_.size());
      for (const graph::Tensor& tensor : model.subgraphs[graph].tensors) {
        const bool in_arena = !IsConstant(tensor) && tensor.unsupported.empty();
        all_.push_back({.graph = graph,
                        .index = static_cast<int>(all_.size() - starts_.back()),
                        .bytes = in_arena ? static_cast<int64_t>(tensor.info.bytes()) : 0,
                        .offset = planned
                                      ? LoadAt<int32_t>(plan.data(), kPlanHeaderWords + all_.size())
                                      : kUnplanned,
                        .is_variable = tensor.is_variable});
      }
    }
    Walk(0, 0);
  }

  // In the order in which their lives start. A variable lives through all frames.
  std::vector<Tenant> Take() {
    std::erase_if(all_, [](const Tenant& one) { return one.bytes == 0 || one.first < 0; });
    for (Tenant& tenant : all_) {
      if (tenant.is_variable) std::tie(tenant.first, tenant.last) = std::pair(0, step_ + 1);
    }
    std::ranges::stable_sort(all_, {}, &Tenant::first);
    return std::move(all_);
  }

  // Of an operator of the first subgraph.
  int64_t StepOf(int op) const { return steps_[op]; }

 private:
  void Use(int graph, const std::vector<int>& tensors, std::optional<int> writer = {}) {
    for (const int tensor : tensors) {
      if (tensor < 0) continue;
      Tenant& tenant = all_[starts_[graph] + tensor];
      if (tenant.first < 0) std::tie(tenant.first, tenant.writer) = std::pair(step_, writer);
      tenant.last = step_;
    }
  }

  void Walk(int graph, int depth) {
    if (seen_[graph] || depth > limits::kSubgraphDepth.value()) return;
    seen_[graph] = true;
    const graph::Subgraph& subgraph = model_.subgraphs[graph];
    Use(graph, subgraph.inputs);
    for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
      const graph::Operator& op = subgraph.operators[index];
      ++step_;
      if (graph == 0) steps_.push_back(step_);
      Use(graph, op.inputs);
      // A loop keeps its state in its outputs, and copies its inputs there after the first test.
      bool is_first_test = op.name == "WHILE";
      if (is_first_test) Use(graph, op.outputs, index);
      for (const int callee : graph::Callees(op)) {
        Walk(callee, depth + 1);
        if (std::exchange(is_first_test, false)) {
          Use(graph, op.inputs);
          for (const int output : op.outputs) all_[starts_[graph] + output].first_turn = step_;
        } else if (op.name == "WHILE") {
          for (const int output : op.outputs) all_[starts_[graph] + output].turn_end = step_;
        }
        ++step_;
      }
      Use(graph, op.outputs, index);
    }
    ++step_;
    Use(graph, subgraph.outputs);
  }

  const graph::Model& model_;
  std::vector<bool> seen_;
  std::vector<size_t> starts_;
  std::vector<Tenant> all_;
  std::vector<int64_t> steps_;
  int64_t step_ = 0;
};

// A windowed kernel writes row by row, so its output may trail the rows that it has done with.
bool TrailsItsInput(const Node& node, const Tenant& input, const Tenant& output) {
  const graph::Options& options = node.options();
  const int64_t rows = SizeAt(node.Out(), 1), input_rows = SizeAt(node.In(0), 1);
  const int64_t taps = node.HasWeights() ? SizeAt(node.In(1), 1) : options.taps[0];
  const int64_t reach = (rows - 1) * options.stride[0] + (taps - 1) * options.dilation[0] + 1;
  const int64_t margin = options.valid_padding ? 0 : std::max<int64_t>(reach - input_rows, 0) / 2;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first_read = std::clamp<int64_t>(row * options.stride[0] - margin, 0, input_rows);
    if (output.offset + (row + 1) * (output.bytes / rows) >
        input.offset + first_read * (input.bytes / input_rows))
      return false;
  }
  return SizeAt(node.Out(), 0) == 1;
}

// Whether the operator that reads `input` last has done with each byte before it writes there.
bool WorksInPlace(const Node& node, const Tenant& input, const Tenant& output) {
  if (node.Is("CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D"))
    return node.Has(0) && node.op().inputs[0] == input.index && TrailsItsInput(node, input, output);
  const bool one_to_one = node.Is(
      "ABS ADD CAST CEIL COS DEQUANTIZE DIV ELU EXP EXPAND_DIMS FLOOR HARD_SWISH LEAKY_RELU LOG "
      "LOGISTIC MAXIMUM MINIMUM MUL NEG PRELU QUANTIZE RELU RELU6 RESHAPE ROUND RSQRT SIN SOFTMAX "
      "SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE SUB TANH");
  return one_to_one && output.offset <= input.offset && output.bytes <= input.bytes &&
         node.subgraph().tensors[input.index].info.elements() == node.Out().info.elements();
}

// `later` starts its life while `earlier` lives.
bool Overwrites(const graph::Model& model, const Tenant& later, const Tenant& earlier) {
  if (later.offset >= earlier.offset + earlier.bytes ||
      earlier.offset >= later.offset + later.bytes)
    return false;
  if (later.writer && earlier.last == later.first_turn && earlier.graph == later.graph &&
      earlier.offset == later.offset) {
    // A loop's variable may stay where it is.
    const graph::Operator& op = model.subgraphs[later.graph].operators[*later.writer];
    const auto slot = std::ranges::find(op.outputs, later.index) - op.outputs.begin();
    return slot >= std::ssize(op.inputs) || op.inputs[slot] != earlier.index;
  }
  // While the body runs, it has a copy of the loop's state.
  if (later.first > earlier.first_turn + 1 && later.last < earlier.turn_end) return false;
  if (!later.writer || earlier.last != later.first || earlier.first == later.first) return true;
  const Node node(model, later.graph, *later.writer);
  return earlier.graph != later.graph || !WorksInPlace(node, earlier, later);
}

// The lowest offset at which it meets none of `placed` that lives at the same time.
int64_t FirstGap(const std::multimap<int64_t, const Tenant*>& placed, const Tenant& tenant) {
  int64_t gap = 0;
  for (const auto& [offset, other] : placed) {
    if (other->last < tenant.first || tenant.last < other->first) continue;
    if (offset - gap >= tenant.bytes) break;
    gap = std::max(gap, offset + other->bytes);
  }
  return gap;
}

std::string Placed(const Tenant& tenant) {
  return fmt::format("tensor {} at bytes {} to {}", tenant.index, tenant.offset,
                     tenant.offset + tenant.bytes - 1);
}

}  // namespace

bool HasMemoryPlan(const graph::Model& model) {
  return model.metadata.contains(ethosu::kArenaOffsets);
}

std::optional<Finding> PlanCountFinding(const graph::Model& model, const std::string& advice) {
  if (!HasMemoryPlan(model)) return {};
  const ByteSpan plan = model.metadata.at(ethosu::kArenaOffsets);
  const int64_t tensors = TensorCount(model);
  const int64_t held = std::max<int64_t>(std::ssize(plan) / 4 - int64_t{kPlanHeaderWords}, 0);
  const int64_t stated = held == 0 ? 0 : LoadAt<uint32_t>(plan.data(), kPlanHeaderWords - 1);
  if (stated == tensors && held >= tensors) return {};
  const int64_t count = stated != tensors ? stated : held;
  return Finding{"memory-plan-count",
                 Severity::kError,
                 fmt::format("the offline memory plan has {} for {}, so TFLite Micro {}",
                             Counted(count, "offset"), Counted(tensors, "tensor"),
                             stated != tensors ? "refuses the model" : "reads past its end"),
                 advice,
                 std::to_string(count),
                 std::to_string(tensors)};
}

std::vector<Finding> PlanFindings(const graph::Model& model) {
  if (std::optional<Finding> count = PlanCountFinding(model, kPlanAgain)) return {*count};
  if (!HasMemoryPlan(model) || ethosu::HasCalls(model)) return {};
  std::vector<Finding> findings;
  std::vector<Tenant> living;
  for (const Tenant& tenant : Tenancy(model).Take()) {
    if (tenant.offset == kUnplanned) continue;
    const auto report = [&](const char* id, const std::string& what) {
      Finding finding{id, Severity::kError, "the offline memory plan puts " + what, kPlanAgain};
      finding.graph = tenant.graph;
      findings.push_back(tenant.writer ? Node(model, tenant.graph, *tenant.writer).Locate(finding)
                                       : finding);
    };
    if (tenant.offset < 0) {
      report("memory-plan-offset", Placed(tenant) + ", before the arena");
      continue;
    }
    std::erase_if(living, [&](const Tenant& other) { return other.last < tenant.first; });
    const auto victim = std::ranges::find_if(
        living, [&](const Tenant& other) { return Overwrites(model, tenant, other); });
    if (victim != living.end()) {
      report("memory-plan-overlap",
             fmt::format("{}, over {}, which is still needed. TFLite Micro obeys the plan, and "
                         "gives wrong values without an error",
                         Placed(tenant), Placed(*victim)));
    }
    living.push_back(tenant);
  }
  return findings;
}

ArenaOffsets PlanArena(const graph::Model& model, const std::vector<ScratchRequest>& scratch) {
  const int of_scratch = static_cast<int>(model.subgraphs.size());  // In place of a graph.
  Tenancy tenancy(model);
  std::vector<Tenant> tenants = tenancy.Take();
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.is_variable; });
  for (int k = 0; k < std::ssize(scratch); ++k) {
    const int64_t step = tenancy.StepOf(scratch[k].op);
    tenants.push_back({of_scratch, k, scratch[k].bytes, kUnplanned, step, step});
  }
  for (Tenant& tenant : tenants) tenant.bytes = RoundUp(tenant.bytes, kArenaAlignment);
  // Those that the model places, and then the largest. Of equals, the last in the file goes first.
  std::ranges::sort(tenants, std::greater(), [](const Tenant& tenant) {
    return std::tuple(tenant.offset != kUnplanned, tenant.bytes, tenant.graph, tenant.index);
  });
  ArenaOffsets offsets{{}, std::vector<int64_t>(scratch.size())};
  std::multimap<int64_t, const Tenant*> placed;
  for (Tenant& tenant : tenants) {
    if (tenant.offset == kUnplanned) tenant.offset = FirstGap(placed, tenant);
    placed.emplace(tenant.offset, &tenant);
    if (tenant.graph == 0) offsets.tensors[tenant.index] = tenant.offset;
    if (tenant.graph == of_scratch) offsets.scratch[tenant.index] = tenant.offset;
  }
  return offsets;
}

int64_t ArenaLowerBound(const graph::Model& model) {
  int64_t variables = 0, peak = 0;
  std::map<int64_t, int64_t> changes;  // In the bytes that the runtime places, by step.
  for (const Tenant& tenant : Tenancy(model).Take()) {
    const int64_t bytes = DivideUp(tenant.bytes, kArenaAlignment) * kArenaAlignment;
    if (tenant.offset >= 0) {
      peak = std::max(peak, tenant.offset + tenant.bytes);
    } else if (tenant.is_variable) {
      variables += tenant.bytes;
    } else {
      changes[tenant.first] += bytes;
      changes[tenant.last + 1] -= bytes;
    }
  }
  int64_t live = 0;
  for (const auto& [step, change] : changes) peak = std::max(peak, live += change);
  return peak + variables;
}

int64_t UnsharedTensorBytes(const graph::Model& model) {
  int64_t planned = 0, others = 0;
  for (const Tenant& tenant : Tenancy(model).Take()) {
    const int64_t bytes = RoundUp(tenant.bytes, kArenaAlignment);
    if (tenant.offset >= 0) planned = std::max(planned, tenant.offset + bytes);
    if (tenant.offset < 0) others += bytes;
  }
  return planned + others;
}

}  // namespace bittrue::checks
