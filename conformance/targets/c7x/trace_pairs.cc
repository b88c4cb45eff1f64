// Traces against other traces: a board against host emulation.
#include <algorithm>

#include "base/lists.h"
#include "conformance/targets/c7x/trace_set.h"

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

class Pairing {
 public:
  Pairing(Side device, Side reference, Program& program)
      : device_(std::move(device)), reference_(std::move(reference)), program_(program) {
    for (const Subgraph& subgraph : device_.subgraphs) {
      std::map<int, TensorId> tensors;
      for (const ListedLayer& layer : subgraph.layers)
        tensors[layer.id] = Add(subgraph, layer, tensors);
    }
  }

  Evidence actual, expected;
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

  struct Pair {
    TensorInfo info;
    const TraceFiles *actual = nullptr, *expected = nullptr;
    Bytes found, wanted;
    bool whole = true;
  };

  std::optional<Pair> ReadPair(const ListedLayer& layer, const TraceFiles& own,
                               const TraceFiles& other) {
    const auto [own_bands, other_bands] = Overlap(own, other, layer.shape);
    if (own_bands.empty()) {
      device_.traces.Leave(own, "the other set has this layer in another shape");
      reference_.traces.Leave(other, "the other set has this layer in another shape");
      return std::nullopt;
    }
    Trace found = ReadTrace(own_bands, layer.shape), wanted = ReadTrace(other_bands, layer.shape);
    Require(found.element_bytes == wanted.element_bytes,
            "{} has {}-byte elements, and {} {}-byte ones", own.source(), found.element_bytes,
            other.source(), wanted.element_bytes);
    device_.traces.Use(own);
    reference_.traces.Use(other);
    Shape shape = found.shape;
    if (shape[1] == 1 && shape[2] == 1 && layer.shape.size() != 6)
      shape.erase(shape.begin() + 1, shape.begin() + 3);
    const bool whole =
        ElementCount(shape) >=
        std::max({ElementCount(layer.shape), Elements(own.bands), Elements(other.bands)});
    return Pair{{layer.name, TypeOf(layer, own, found.element_bytes), shape},
                &own,
                &other,
                std::move(found.data),
                std::move(wanted.data),
                whole};
  }

  TensorId Add(const Subgraph& subgraph, const ListedLayer& layer,
               const std::map<int, TensorId>& tensors) {
    const std::vector<const TraceFiles*> references = FindReference(subgraph, layer);
    for (const TraceFiles* files : references)
      reference_.traces.Leave(*files, "the other set has no such trace", Account::Use::kNoise);
    // A tensor has one type. Of several pairs it takes one that differs, and integers before
    // floats.
    const auto rank = [](const Pair& pair) {
      return std::pair(pair.found != pair.wanted, !pair.actual->floats);
    };
    std::optional<Pair> kept;
    for (const TraceFiles* own : device_.traces.Find(device_.subgraphs, subgraph, layer, true)) {
      // One set may have floats beside its integers.
      device_.traces.Leave(
          *own, "the other set has no such trace",
          references.empty() || !own->floats ? Account::Use::kUnread : Account::Use::kNoise);
      for (const TraceFiles* other : references) {
        std::optional<Pair> pair =
            own->floats == other->floats ? ReadPair(layer, *own, *other) : std::nullopt;
        if (pair && (!kept || rank(*pair) > rank(*kept))) kept = std::move(pair);
      }
    }
    const TensorInfo info =
        kept ? kept->info
             : TensorInfo{layer.name, layer.tensor ? layer.tensor->type : kUint8, layer.shape};
    const TensorId id = program_.AddTensor(
        {.info = info, .index = layer.id, .storage = Storage::kArena, .channel_axis = -3});
    if (kept) {
      actual.dumps[id].push_back(
          {kept->actual->source(), Frames::InMemory(std::move(kept->found), info.bytes())});
      expected.dumps[id].push_back(
          {kept->expected->source(), Frames::InMemory(std::move(kept->wanted), info.bytes())});
      if (!kept->whole)
        actual.incomplete =
            fmt::format("{} lacks a core's file, in one set or both", kept->actual->source());
    }
    if (layer.is_input) return id;
    bittrue::Layer listed{
        .index = layer.index, .op = layer.op, .outputs = {id}, .isolable = !layer.inputs.empty()};
    for (const int input : layer.inputs) {
      if (!tensors.contains(input)) continue;
      listed.inputs.push_back(tensors.at(input));
      if (!references.empty()) std::erase(program_.outputs, tensors.at(input));
    }
    // The outputs are the last that the reference has on each path.
    if (!references.empty()) program_.outputs.push_back(id);
    program_.layers.push_back(std::move(listed));
    return id;
  }

  Side device_, reference_;
  Program& program_;
};

bool ListsLayers(const std::vector<Subgraph>& subgraphs) {
  return !subgraphs.empty() && std::none_of(subgraphs.begin(), subgraphs.end(),
                                            [](const Subgraph& s) { return s.layers.empty(); });
}

}  // namespace

TwoSets PairTraceSets(const std::string& model, std::vector<Subgraph> subgraphs, TraceSet& traces,
                      TraceSet& reference) {
  Program program{.file = model, .target = std::string(kTarget)};
  std::vector<std::string> notes;
  std::vector<Subgraph> own = traces.ReadListings(), other = reference.ReadListings();
  if (!ListsLayers(subgraphs)) subgraphs = ListsLayers(own) ? own : other;
  if (!ListsLayers(subgraphs)) {
    subgraphs = traces.GuessListings();
    notes.emplace_back(
        "With no layer table and no layer_info.txt, layers go by their data ids, which may not be "
        "the order of execution.");
  }
  if (!ListsLayers(other)) other = subgraphs;
  // A layer_info.txt among the traces says less than their net, unless it is of another build.
  const auto same_ids = [](const Subgraph& a, const Subgraph& b) {
    return std::ranges::equal(a.layers, b.layers, [](const ListedLayer& x, const ListedLayer& y) {
      return x.id == y.id && (x.name == y.name || x.name.empty());
    });
  };
  if (!ListsLayers(own) || std::ranges::equal(subgraphs, own, same_ids)) own = subgraphs;
  for (const Subgraph& subgraph : own) {
    Append(program.files, subgraph.read);
    Append(program.warnings, subgraph.warnings);
  }

  Pairing pairing({traces, std::move(own)}, {reference, std::move(other)}, program);
  if (pairing.types_are_guessed)
    notes.emplace_back("No net gives the integers' signs, so they are shown as unsigned.");
  pairing.actual.notes = std::move(notes);
  pairing.actual.account = traces.Rest();
  pairing.expected.account = reference.Rest();
  return MakeTwoSets(std::move(program), 1, std::move(pairing.actual), std::move(pairing.expected));
}

}  // namespace bittrue::c7x
