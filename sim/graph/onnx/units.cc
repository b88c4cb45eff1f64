#include "sim/graph/onnx/units.h"

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/onnx/attributes.h"

namespace bittrue::onnx {
namespace {

using graph::Operator;
using graph::Subgraph;

bool Quantizes(const Operator& op) { return Is(op, "QuantizeLinear"); }
bool Dequantizes(const Operator& op) { return Is(op, "DequantizeLinear"); }

// It is lowered whole, and cannot be a part of a layer.
bool IsDelegated(const Operator* op) { return op != nullptr && !op->name.starts_with(kPrefix); }

// Visits what `roots` need and then them, each once. It does not recurse, since chains are long.
void VisitNeeded(const std::vector<int>& roots, const std::function<std::vector<int>(int)>& needs,
                 const std::function<void(int)>& visit) {
  std::set<int> seen;
  std::vector<std::pair<int, bool>> stack;
  const auto push = [&](const std::vector<int>& items) {
    for (auto item = items.rbegin(); item != items.rend(); ++item) stack.emplace_back(*item, false);
  };
  for (push(roots); !stack.empty();) {
    const auto [item, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) {
      visit(item);
    } else if (item >= 0 && seen.insert(item).second) {
      stack.emplace_back(item, true);
      push(needs(item));
    }
  }
}

struct Unit {
  const Operator* head;  // It names the layer.
  std::vector<int> outputs;
};

class UnitFinder {
 public:
  explicit UnitFinder(const Subgraph& graph)
      : graph_(graph), fixed_(FixedTensors(graph, true)), readers_(graph.tensors.size()) {
    for (const int tensor : graph.outputs) readers_[tensor].push_back(nullptr);
    for (const Operator& op : graph.operators) {
      for (const int tensor : op.inputs) {
        if (tensor >= 0) readers_[tensor].push_back(&op);
      }
    }
  }

  std::vector<Unit> Find() const {
    std::vector<Unit> units;
    std::set<const Operator*> absorbed;
    for (const Operator& op : graph_.operators) {
      const auto is_output = [&](int tensor) {
        return std::ranges::count(readers_[tensor], nullptr) > 0;
      };
      const auto is_shown = [&](int tensor) {
        return is_output(tensor) || std::ranges::any_of(readers_[tensor], IsDelegated) ||
               (!fixed_[tensor] && (!Dequantizes(op) || readers_[tensor].empty()));
      };
      if (absorbed.contains(&op) || std::ranges::none_of(op.outputs, is_shown)) continue;
      Unit& unit = units.emplace_back(Unit{&op});
      for (const int tensor : op.outputs) {
        const std::vector<const Operator*> way = WayToQuantize(op, tensor);
        absorbed.insert(way.begin(), way.end());
        if (way.empty()) unit.outputs.push_back(tensor);
        for (const Operator* node : way) {
          if (Quantizes(*node)) unit.outputs.push_back(node->outputs[0]);
        }
      }
    }
    return units;
  }

 private:
  // Empty if there is none. A runtime may fuse these nodes away, or quantise before them.
  std::vector<const Operator*> WayToQuantize(const Operator& head, int tensor) const {
    constexpr size_t kLongest = 16;
    if (IsDelegated(&head)) return {};
    std::vector<const Operator*> way;
    for (const Operator* last = &head; way.size() < kLongest; tensor = last->outputs[0]) {
      const auto is_given = [&](int input) {
        return input < 0 || input == tensor || fixed_[input];
      };
      const auto follows = [&](const Operator* op) {
        return op != nullptr && op->outputs.size() == 1 &&
               std::ranges::all_of(op->inputs, is_given);
      };
      const auto ends = [&](const Operator* op) {
        return Quantizes(*op) && op->inputs[0] == tensor;
      };
      const std::vector<const Operator*>& readers = readers_[tensor];
      if (readers.empty() || !std::ranges::all_of(readers, follows)) break;
      Append(way, readers);
      if (std::ranges::all_of(readers, ends)) return way;
      const Operator& next = *readers[0];
      const bool passes =
          Is(next,
             "Clip Dropout Identity MaxPool Relu Reshape Slice Squeeze Transpose Unsqueeze") ||
          (Is(*last, "MatMul") && Is(next, "Add"));
      if (!passes || readers.size() > 1 || head.outputs.size() > 1) break;
      last = &next;
    }
    return {};
  }

  const Subgraph& graph_;
  std::vector<bool> fixed_;
  std::vector<std::vector<const Operator*>> readers_;  // Null for the graph's outputs.
};

class Folder {
 public:
  explicit Folder(Subgraph rewritten)
      : graph_(std::move(rewritten)),
        nodes_(std::exchange(graph_.operators, {})),
        writers_(graph_.tensors.size(), -1) {
    for (int k = 0; k < std::ssize(nodes_); ++k) {
      for (const int tensor : nodes_[k].outputs) writers_[tensor] = k;
    }
    Subgraph sorted{graph_.tensors, {}, graph_.inputs};
    VisitNeeded(
        writers_, [&](int node) { return WritersOf(nodes_[node].inputs); },
        [&](int node) { sorted.operators.push_back(nodes_[node]); });
    fixed_ = FixedTensors(sorted, true);
  }

  // Leaves out those whose results lie within a fused operator.
  std::vector<Unit> SingleNodes(const Subgraph& stored, const std::vector<Unit>& folded) const {
    std::set<int> needed;
    std::map<int, const Operator*> heads;
    for (const Unit& unit : folded) {
      for (const int tensor : unit.outputs) heads[tensor] = unit.head;
    }
    std::vector<int> ends;
    ends.reserve(heads.size());
    for (const auto& [tensor, head] : heads) ends.push_back(tensor);
    VisitNeeded(
        WritersOf(ends), [&](int node) { return WritersOf(nodes_[node].inputs); },
        [&](int node) { needed.insert(nodes_[node].outputs.begin(), nodes_[node].outputs.end()); });
    std::vector<Unit> units;
    for (const Operator& op : stored.operators) {
      if (op.outputs.empty()) continue;
      const int tensor = op.outputs[0];
      if (!needed.contains(tensor) && !fixed_[tensor] && !Dequantizes(op)) continue;
      const bool is_fused = nodes_[writers_[tensor]].name != op.name && heads.contains(tensor);
      units.push_back({is_fused ? heads.at(tensor) : &op, op.outputs});
    }
    return units;
  }

  Subgraph Fold(std::vector<Unit> units) {
    std::vector<int> roots;
    for (const Unit& unit : units) {
      for (const int tensor : unit.outputs) unit_of_[tensor] = static_cast<int>(roots.size());
      roots.push_back(static_cast<int>(roots.size()));
    }
    std::map<int, Operator> folded;
    const auto needs = [&](int number) {
      Operator& op = folded[number] = Slice(units[number]);
      op.is_constant = std::ranges::all_of(op.outputs, [&](int tensor) { return fixed_[tensor]; });
      std::vector<int> needed;
      for (const int tensor : op.inputs) {
        if (tensor < 0 || writers_[tensor] < 0) continue;
        if (!unit_of_.contains(tensor)) {
          const Operator& constant = nodes_[writers_[tensor]];
          for (const int output : constant.outputs)
            unit_of_[output] = static_cast<int>(units.size());
          units.push_back({&constant, constant.outputs});
        }
        needed.push_back(unit_of_.at(tensor));
      }
      return needed;
    };
    VisitNeeded(roots, needs,
                [&](int number) { graph_.operators.push_back(std::move(folded.at(number))); });
    return std::move(graph_);
  }

 private:
  std::vector<int> WritersOf(std::vector<int> tensors) const {
    for (int& tensor : tensors) tensor = tensor < 0 ? -1 : writers_[tensor];
    return tensors;
  }

  bool IsInside(int tensor) const {
    return tensor >= 0 && writers_[tensor] >= 0 && !fixed_[tensor] && !unit_of_.contains(tensor);
  }

  // The nodes from other units' outputs to its own.
  Operator Slice(const Unit& unit) {
    Operator whole{.name = unit.head->name,
                   .outputs = unit.outputs,
                   .options = unit.head->options,
                   .origin = unit.head->origin,
                   .unsupported = unit.head->unsupported};
    std::map<int, int> copies;
    for (const int tensor : unit.outputs) copies[tensor] = tensor;
    const auto is_own = [&](int tensor) { return IsInside(tensor) || copies.contains(tensor); };
    const auto needs = [&](int node) {
      std::vector<int> inner = nodes_[node].inputs;
      std::erase_if(inner, std::not_fn(is_own));
      return WritersOf(inner);
    };
    VisitNeeded(WritersOf(unit.outputs), needs, [&](int node) {
      Operator& part = whole.parts.emplace_back(nodes_[node]);
      for (int& tensor : part.inputs) {
        if (tensor >= 0 && !is_own(tensor)) whole.inputs.push_back(tensor);
        if (copies.contains(tensor)) tensor = copies.at(tensor);
      }
      for (int& tensor : part.outputs) {
        if (copies.try_emplace(tensor, graph_.tensors.size()).second) graph_.tensors.emplace_back();
        tensor = copies.at(tensor);
      }
    });
    limits::kOperators.Check(graph_.tensors.size(), "the model, with its shared nodes copied,");
    if (whole.parts.size() > 1) return whole;
    whole.parts[0].origin = whole.origin;
    return whole.parts[0];
  }

  Subgraph graph_;
  std::vector<Operator> nodes_;
  std::vector<int> writers_;
  std::vector<bool> fixed_;
  std::map<int, int> unit_of_;  // By tensor.
};

}  // namespace

bool Is(const Operator& op, std::string_view names) {
  return op.name.starts_with(kPrefix) &&
         IsOneOf(std::string_view(op.name).substr(kPrefix.size()), names);
}

std::vector<bool> FixedTensors(const Subgraph& graph, bool past_dequantize) {
  std::vector<bool> fixed(graph.tensors.size(), true);
  for (const int tensor : graph.inputs) fixed[tensor] = false;
  for (const Operator& op : graph.operators) {
    // One without inputs draws its values, or reads them within a subgraph.
    const bool follows =
        !op.inputs.empty() && (past_dequantize || !Dequantizes(op)) &&
        std::ranges::all_of(op.inputs, [&](int tensor) { return tensor < 0 || fixed[tensor]; });
    for (const int tensor : op.outputs) fixed[tensor] = follows || Is(op, "Shape Size");
  }
  return fixed;
}

Subgraph FoldUnits(const Subgraph& stored, Subgraph rewritten, bool unfolded) {
  const std::vector<Unit> units = UnitFinder(stored).Find();
  Folder folder(std::move(rewritten));
  return folder.Fold(unfolded ? folder.SingleNodes(stored, units) : units);
}

}  // namespace bittrue::onnx
