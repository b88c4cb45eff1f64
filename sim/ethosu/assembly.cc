#include "sim/ethosu/assembly.h"

#include "base/limits.h"
#include "layers/convolution.h"
#include "sim/ethosu/accesses.h"
#include "sim/ethosu/formula.h"

namespace bittrue::ethosu {
namespace {

using Signature = std::vector<int64_t>;

// The operations that run as one: a chain, or just one. Only the last writes to memory.
using Unit = std::vector<int>;

// Units whose outputs lie side by side, filling channels first, then columns, then rows.
struct Group {
  std::vector<Unit> units;
  std::vector<Piece> pieces;
  size_t row_start = 0, column_start = 0;  // The first pieces of the current row and column.
  std::set<int> parents;                   // Groups, and input tensors as -1 - index.
  std::set<int> children;
};

// What all pieces of one layer have in common.
void Sign(const Operation& op, Signature& signature) {
  const FeatureMap& out = op.output;
  const Activation& activation = op.activation;
  const bool internal = op.continues();
  signature.insert(
      signature.end(),
      {op.code, op.mode, op.upscale, op.window.y.taps, op.window.x.taps, op.window.y.stride,
       op.window.x.stride, static_cast<int>(out.type), out.bricks, out.region.start,
       internal ? 0 : out.stride_y, internal ? 0 : out.stride_x, activation.zero_point,
       activation.range.min, activation.range.max, std::ssize(activation.table)});
  for (const Operand& operand : op.operands)
    signature.insert(signature.end(),
                     {operand.scalar, operand.scale.multiplier, operand.scale.shift});
  if (op.bias.empty())
    signature.insert(signature.end(), {op.scales[0].multiplier, op.scales[0].shift});
}

// A transpose copies its input to columns. As a tensor, the result has the order of memory.
void TurnIfTransposed(const std::vector<Operation>& operations, Assembly& assembly) {
  const auto is_turned = [&](const Piece& piece) {
    const FeatureMap& map = piece.map;
    return map.is_transposed() && map.width0 >= map.width && map.height0 >= map.height &&
           !operations[piece.operation].rearranges();
  };
  const Operation& first = operations[assembly.pieces[0].operation];
  if (!std::ranges::all_of(assembly.pieces, is_turned) ||
      first.window.y.taps * first.window.x.taps != 1 || !IsCopy(first))
    return;
  std::swap(assembly.height, assembly.width);
  for (Piece& piece : assembly.pieces) {
    FeatureMap& map = piece.map;
    std::swap(piece.y, piece.x);
    std::swap(map.height, map.width);
    std::swap(map.stride_y, map.stride_x);
    map.width0 = map.width;
    map.height0 = map.height1 = map.height;
  }
}

class Assembler {
 public:
  explicit Assembler(const Stream& stream)
      : stream_(stream), operations_(stream.operations), group_of_(operations_.size(), -1) {}

  std::vector<Assembly> Run() {
    std::vector<Assembly> all;
    Unit unit;
    for (int index = 0; index < std::ssize(operations_); ++index) {
      const Operation& op = operations_[index];
      if (op.is_transfer() && !stream_.constant[index]) AddTransfer(index, all);
      if (!op.is_kernel()) continue;
      AddJoins(index, all);
      unit.push_back(index);
      if (!op.continues()) Place(std::exchange(unit, {}));
    }
    for (const Group& group : groups_) {
      for (size_t stage = 0; !group.units.empty() && stage < group.units[0].size(); ++stage)
        AddStage(group, stage, all);
    }
    const auto moment = [](const Assembly& a) {
      return std::pair(a.pieces.back().operation, a.kind != Assembly::Kind::kJoined);
    };
    std::ranges::stable_sort(all, {}, moment);
    return all;
  }

 private:
  std::set<int> ParentsOf(const Unit& unit) const {
    std::set<int> parents;
    for (const int index : unit) {
      for (const int tensor : stream_.sources[index].tensors) parents.insert(-1 - tensor);
      for (const int source : stream_.sources[index].operations) {
        if (group_of_[source] >= 0) parents.insert(group_of_[source]);
      }
    }
    return parents;
  }

  void AddTransfer(int index, std::vector<Assembly>& all) {
    group_of_[index] = static_cast<int>(groups_.size());
    groups_.emplace_back();
    Adopt(group_of_[index], ParentsOf({index}));
    const Transfer& t = operations_[index].transfer;
    if (t.target.indexed || t.bytes * t.rows * t.columns == 0) return;
    FeatureMap map = FeatureMap::Dense(t.target.region, t.target.offset, ElementType::kUint8,
                                       t.rows, t.columns, static_cast<int>(t.bytes));
    map.stride_x = t.target.column_stride;
    map.stride_y = t.target.row_stride;
    all.push_back({Assembly::Kind::kCopied, {{index, map}}, map.height, map.width, map.depth});
  }

  void AddJoins(int index, std::vector<Assembly>& all) {
    const std::set<int> parents = ParentsOf({index});
    const std::vector<const FeatureMap*> maps = InputMaps(operations_[index]);
    if (parents.size() <= maps.size() && stream_.sources[index].earlier.empty()) return;
    for (const FeatureMap* map : maps) {
      // Depth slices read the same input again.
      if (map->elements() == 0 || !joins_.emplace(parents, map->bases[0], map->elements()).second)
        continue;
      all.push_back(
          {Assembly::Kind::kJoined, {{index, *map}}, map->height, map->width, map->depth});
    }
  }

  bool SameParameters(const Unit& a, const Unit& b) const {
    return std::equal(a.begin(), a.end(), b.begin(), [&](int i, int j) {
      const Operation &x = operations_[i], &y = operations_[j];
      return x.bias == y.bias &&
             (x.weights == y.weights ||
              (x.weights && y.weights && x.weights->values == y.weights->values));
    });
  }

  // Two tables of one whole input. A stripe with a wrong table still belongs to its layer.
  bool AreSiblings(const Unit& unit, const Group& group) const {
    const Operation &x = operations_[unit.back()], &y = operations_[group.units[0].back()];
    const auto &a = x.operands[0].map, &b = y.operands[0].map;
    return group.units.size() == 1 && a && b && a->start() == b->start() &&
           x.activation.table != y.activation.table;
  }

  // Whether any of `others` is this group, or is computed from it.
  bool Feeds(int group, const std::set<int>& others) const {
    std::set<int> reached = {group};
    for (std::vector<int> open = {group}; !open.empty();) {
      const int next = open.back();
      open.pop_back();
      if (others.contains(next)) return true;
      for (const int child : groups_[next].children) {
        if (reached.insert(child).second) open.push_back(child);
      }
    }
    return false;
  }

  void Adopt(int group, const std::set<int>& parents) {
    groups_[group].parents.insert(parents.begin(), parents.end());
    for (const int parent : parents) {
      if (parent >= 0) groups_[parent].children.insert(group);
    }
  }

  // Sets the piece's corner, if it lies where the group's next one would.
  bool Continues(Group& group, const Unit& unit, Piece& piece) const {
    const FeatureMap& map = piece.map;
    const int64_t start = map.OffsetOf(0, 0, 0);
    const Piece& last = group.pieces.back();
    // Where the strides leave no room for more channels, that address is the next row or pixel.
    const int64_t channels = last.c + last.map.depth + map.depth;
    const bool room = map.bricks ? DivideUp<int64_t>(channels, 16) * map.stride_c <= map.stride_y
                                 : channels * map.element_size() <= map.stride_x;
    if (room && map.height == last.map.height && map.width == last.map.width &&
        start == last.map.OffsetOf(0, 0, last.map.depth)) {
      std::tie(piece.y, piece.x, piece.c) = std::tuple(last.y, last.x, last.c + last.map.depth);
      return true;
    }
    if (map.depth != group.pieces[0].map.depth || !SameParameters(unit, group.units[0]) ||
        AreSiblings(unit, group))
      return false;
    const Piece& column = group.pieces[group.column_start];
    const int64_t pixel = map.bricks ? 16 * map.element_size() : map.stride_x;
    const bool beside = map.height == column.map.height &&
                        start == column.map.OffsetOf(0, column.map.width - 1, 0) + pixel;
    const Piece& row = group.pieces[group.row_start];
    // A rolling buffer starts again at its first row.
    const bool below = start == row.map.OffsetOf(row.map.height - 1, 0, 0) + map.stride_y ||
                       start == group.pieces[0].map.OffsetOf(0, 0, 0);
    if (below && map.width == row.map.width) {
      piece.y = row.y + row.map.height;
      group.row_start = group.pieces.size();
    } else if (beside) {
      std::tie(piece.y, piece.x) = std::pair(column.y, column.x + column.map.width);
    } else {
      return false;
    }
    group.column_start = group.pieces.size();
    return true;
  }

  void Place(const Unit& unit) {
    Signature signature;
    for (const int index : unit) Sign(operations_[index], signature);
    const std::set<int> parents = ParentsOf(unit);
    Piece piece{unit.back(), operations_[unit.back()].output};
    std::vector<int>& alike = by_signature_[signature];
    // Only so many layers are ever under way at once.
    const auto oldest = alike.rbegin() + std::min<ptrdiff_t>(std::ssize(alike), 64);
    const auto found = std::find_if(alike.rbegin(), oldest, [&](int id) {
      Group& group = groups_[id];
      const auto shared = [&](int parent) { return group.parents.contains(parent); };
      const bool related = parents.empty() || group.parents.empty() ||
                           std::any_of(parents.begin(), parents.end(), shared);
      return related && !Feeds(id, parents) && Continues(group, unit, piece);
    });
    const int id = found == oldest ? static_cast<int>(groups_.size()) : *found;
    if (found == oldest) {
      alike.push_back(id);
      groups_.emplace_back();
    }
    groups_[id].units.push_back(unit);
    groups_[id].pieces.push_back(piece);
    Adopt(id, parents);
    for (const int index : unit) group_of_[index] = id;
  }

  // What one operation of each unit gives. Inside a chain it is cut up as the chain's output is.
  void AddStage(const Group& group, size_t stage, std::vector<Assembly>& all) const {
    Assembly assembly;
    int64_t elements = 0;
    for (size_t i = 0; i < group.pieces.size(); ++i) {
      Piece piece = group.pieces[i];
      const Operation& op = operations_[piece.operation = group.units[i][stage]];
      const auto size = [](const FeatureMap& map) {
        return std::tuple(map.height, map.width, map.depth);
      };
      const bool follows =
          group.pieces.size() == 1 || &op == &operations_[group.units[i].back()] ||
          (size(op.output) == size(piece.map) && !operations_[group.units[i].back()].rearranges());
      if (SpaceOf(op.output.region.start) == kAccumulators || !follows) return;
      piece.map = op.output;
      assembly.height = std::max(assembly.height, piece.y + piece.map.height);
      assembly.width = std::max(assembly.width, piece.x + piece.map.width);
      assembly.depth = std::max(assembly.depth, piece.c + piece.map.depth);
      if (op.weights && piece.y == 0 && piece.x == 0)
        assembly.weight_digest += WeightDigest(op.weights->values);
      elements += piece.map.elements();
      assembly.pieces.push_back(piece);
    }
    if (elements != assembly.elements() || elements > limits::kTensorElements.value()) return;
    TurnIfTransposed(operations_, assembly);
    all.push_back(std::move(assembly));
  }

  const Stream& stream_;
  const std::vector<Operation>& operations_;
  std::vector<int> group_of_;
  std::vector<Group> groups_;
  std::map<Signature, std::vector<int>> by_signature_;
  std::set<std::tuple<std::set<int>, int64_t, int64_t>> joins_;
};

bool IsWholeOutput(const Assembly& assembly, const Stream& stream, const Sources& sources,
                   const TensorInfo& tensor) {
  std::set<int> operations;
  for (const Piece& piece : assembly.pieces) operations.insert(piece.operation);
  const auto reads_it = [&](const Sources& other) {
    return std::any_of(other.operations.begin(), other.operations.end(),
                       [&](int index) { return operations.contains(index); });
  };
  return assembly.kind != Assembly::Kind::kJoined && !assembly.output &&
         sources.operations == operations &&
         assembly.elements() * SizeOf(assembly.type()) == tensor.bytes() &&
         std::none_of(stream.sources.begin(), stream.sources.end(), reads_it);
}

}  // namespace

std::vector<Assembly> Assemble(const Plan& plan, const Stream& stream) {
  std::vector<Assembly> all = Assembler(stream).Run();
  for (const auto& [tensor, sources] : stream.output_sources) {
    const TensorInfo& info = plan.model->subgraphs[stream.id.first].tensors[tensor].info;
    for (Assembly& assembly : all) {
      if (sources.operations.contains(assembly.pieces[0].operation) &&
          IsWholeOutput(assembly, stream, sources, info))
        assembly.output = tensor;
    }
  }
  return all;
}

}  // namespace bittrue::ethosu
