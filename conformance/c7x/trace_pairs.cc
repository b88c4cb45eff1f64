// Traces against other traces: a board against host emulation.
#include <algorithm>

#include "conformance/c7x/traces.h"
#include "conformance/compare/against.h"

namespace bittrue::c7x {
namespace {

using enum ElementType;

// A set of traces, with the layers that number it.
struct Side {
  TraceSet& traces;
  std::vector<Subgraph> subgraphs;
};

int64_t Elements(const std::vector<Band>& bands) {
  int64_t count = 0;
  for (const Band& band : bands) {
    count += InFile(band.path.string(), [&] {
      return ElementCount(CheckedShape({band.shape.begin(), band.shape.end()}));
    });
  }
  return count;
}

// The files of both sides that hold the same elements: those of the cores that both have, if their
// bands are alike, or else all, if they join to one shape. Empty if neither is so.
std::array<std::vector<Band>, 2> Overlap(const TraceFiles& a, const TraceFiles& b,
                                         const Shape& whole) {
  std::array<std::vector<Band>, 2> common;
  bool alike = true;
  for (const Band& left : a.bands) {
    for (const Band& right : b.bands) {
      if (left.core != right.core) continue;
      alike &= left.shape == right.shape;
      common[0].push_back(left);
      common[1].push_back(right);
    }
  }
  if (alike && !common[0].empty()) return common;
  if (JoinedShape(a.bands, whole) == JoinedShape(b.bands, whole)) return {a.bands, b.bands};
  return {};
}

class PairComparer {
 public:
  PairComparer(Side device, Side reference, Program& program)
      : device_(std::move(device)), reference_(std::move(reference)), program_(program) {
    for (const Subgraph& subgraph : device_.subgraphs) {
      std::map<int, TensorId> tensors;
      for (const ListedLayer& layer : subgraph.layers)
        tensors[layer.id] = Add(subgraph, layer, tensors);
    }
  }

  // With no layer yet, since those may still move.
  std::vector<TensorComparison> rows, inputs;
  bool types_are_guessed = false;

 private:
  // The same layer on the reference's side: by name, unless its data id there has that name too.
  std::vector<const TraceFiles*> FindReference(const Subgraph& own, const ListedLayer& layer) {
    std::pair<const Subgraph*, const ListedLayer*> best;
    int best_score = 0;
    for (const Subgraph& subgraph : reference_.subgraphs) {
      for (const ListedLayer& other : subgraph.layers) {
        const bool unnamed = layer.name.empty() || other.name.empty();
        if (unnamed ? other.id != layer.id : other.name != layer.name) continue;
        const int score =
            1 + (other.id == layer.id ? 1 : 0) + (subgraph.files.name == own.files.name ? 2 : 0);
        if (score <= best_score) continue;
        best = {&subgraph, &other};
        best_score = score;
      }
    }
    if (best_score == 0) return {};
    return reference_.traces.Find(reference_.subgraphs, *best.first, *best.second, true);
  }

  ElementType TypeOf(const ListedLayer& layer, const TraceFiles& files, size_t bytes) {
    if (files.floats && bytes == sizeof(float)) return kFloat32;
    if (layer.tensor && SizeOf(layer.tensor->type) == bytes) return layer.tensor->type;
    types_are_guessed = true;
    return bytes == 1 ? kUint8 : bytes == 2 ? kUint16 : bytes == 4 ? kUint32 : kInt64;
  }

  // Of several pairs, the row keeps the one that differs, and integers before floats.
  void ComparePair(const ListedLayer& layer, const TraceFiles& actual, const TraceFiles& expected,
                   TensorInfo& info, TensorComparison& row) {
    const auto [own, other] = Overlap(actual, expected, layer.shape);
    if (own.empty()) {
      device_.traces.Leave(actual, "the other set has this layer in another shape");
      return reference_.traces.Leave(expected, "the other set has this layer in another shape");
    }
    const Trace found = ReadTrace(own, layer.shape), wanted = ReadTrace(other, layer.shape);
    Require(found.element_bytes == wanted.element_bytes,
            "{} has {}-byte elements, and {} {}-byte ones", actual.source(), found.element_bytes,
            expected.source(), wanted.element_bytes);
    device_.traces.Use(actual);
    reference_.traces.Use(expected);
    Shape shape = found.shape;
    if (shape[1] == 1 && shape[2] == 1 && layer.shape.size() != 6)
      shape.erase(shape.begin() + 1, shape.begin() + 3);
    const TensorInfo compared{layer.name, TypeOf(layer, actual, found.element_bytes), shape};
    const Differences differences = FindDifferences(compared, wanted.data, found.data);
    if (row.dumped() && std::pair(differences.differ(), !actual.floats) <=
                            std::pair(row.cumulative.differ(), info.type != kFloat32))
      return;
    row.elements =
        std::max({ElementCount(layer.shape), Elements(actual.bands), Elements(expected.bands)});
    row.sources = {actual.source(), expected.source()};
    row.cumulative = differences;
    info = compared;
  }

  TensorId Add(const Subgraph& subgraph, const ListedLayer& layer,
               const std::map<int, TensorId>& tensors) {
    TensorInfo info{layer.name, layer.tensor ? layer.tensor->type : kUint8, layer.shape};
    TensorComparison row{static_cast<TensorId>(program_.tensors.size()), nullptr, info.elements()};
    const std::vector<const TraceFiles*> references = FindReference(subgraph, layer);
    const std::vector<const TraceFiles*> own =
        device_.traces.Find(device_.subgraphs, subgraph, layer, true);
    for (const TraceFiles* files : references)
      reference_.traces.Leave(*files, "the other set has no such trace");
    for (const TraceFiles* actual : own) {
      device_.traces.Leave(*actual, "the other set has no such trace");
      for (const TraceFiles* expected : references) {
        if (actual->floats == expected->floats) ComparePair(layer, *actual, *expected, info, row);
      }
    }
    program_.AddTensor(
        {.info = info, .index = layer.id, .storage = Storage::kArena, .channel_axis = -3});
    if (layer.is_input) {
      if (row.dumped()) inputs.push_back(row);
      return row.tensor;
    }
    bittrue::Layer listed{.index = layer.index,
                          .op = layer.op,
                          .outputs = {row.tensor},
                          .isolable = !layer.inputs.empty(),
                          .traits = TraitsOf(layer.op)};
    for (const int id : layer.inputs) {
      if (tensors.contains(id)) listed.inputs.push_back(tensors.at(id));
    }
    program_.layers.push_back(std::move(listed));
    rows.push_back(row);
    return row.tensor;
  }

  Side device_, reference_;
  Program& program_;
};

bool ListsLayers(const std::vector<Subgraph>& subgraphs) {
  return !subgraphs.empty() && std::none_of(subgraphs.begin(), subgraphs.end(),
                                            [](const Subgraph& s) { return s.layers.empty(); });
}

}  // namespace

ComparisonReport CompareTraceSets(const std::string& model, std::vector<Subgraph> subgraphs,
                                  TraceSet& traces, TraceSet& reference) {
  auto program = std::make_shared<Program>();
  program->file = model;
  program->target = kTarget;
  ComparisonReport report{program, 1};
  std::vector<Subgraph> own = traces.ReadListings(), other = reference.ReadListings();
  if (!ListsLayers(subgraphs)) subgraphs = ListsLayers(own) ? own : other;
  if (!ListsLayers(subgraphs)) {
    subgraphs = traces.GuessListings();
    report.notes.emplace_back(
        "With no layer table and no layer_info.txt, layers go by their data ids, which may not be "
        "the order of execution.");
  }
  if (!ListsLayers(other)) other = subgraphs;
  // A layer_info.txt among the traces says less than their net, unless it is of another build.
  const auto same_ids = [](const Subgraph& a, const Subgraph& b) {
    return std::equal(a.layers.begin(), a.layers.end(), b.layers.begin(), b.layers.end(),
                      [](const ListedLayer& x, const ListedLayer& y) {
                        return x.id == y.id && (x.name == y.name || x.name.empty());
                      });
  };
  if (!ListsLayers(own) ||
      std::equal(subgraphs.begin(), subgraphs.end(), own.begin(), own.end(), same_ids))
    own = subgraphs;
  for (const Subgraph& subgraph : own) {
    program->files.insert(program->files.end(), subgraph.read.begin(), subgraph.read.end());
    program->warnings.insert(program->warnings.end(), subgraph.warnings.begin(),
                             subgraph.warnings.end());
  }

  PairComparer comparer({traces, std::move(own)}, {reference, std::move(other)}, *program);
  report.layers = std::move(comparer.rows);
  report.operands = std::move(comparer.inputs);
  for (size_t i = 0; i < report.layers.size(); ++i) report.layers[i].layer = &program->layers[i];
  if (comparer.types_are_guessed)
    report.notes.emplace_back("No net gives the integers' signs, so they are shown as unsigned.");
  report.unused = traces.Unused();
  for (UnusedFile& file : reference.Unused()) report.unused.push_back(std::move(file));
  ConcludeAgainst(*program, report);
  return report;
}

}  // namespace bittrue::c7x
