// Traces against the simulation of the model that was compiled.
#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "conformance/compare/real_units.h"
#include "conformance/evidence/expectation.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/requantized.h"
#include "conformance/targets/c7x/trace_set.h"

namespace bittrue::c7x {
namespace {

using enum ElementType;
using Reals = std::vector<float>;

Reals ChannelsLast(const Reals& values, int64_t channels, int64_t plane) {
  return accuracy::Decode({},
                          accuracy::Layout{channels, plane}.ToPartner(AsBytes(values), kFloat32));
}

double Distance(const Reals& a, const Reals& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
  return sum;
}

// One layer's trace, in real units.
struct Traced {
  enum class Order { kChannelsFirst, kChannelsLast, kEither };

  std::string source;
  Shape shape;
  Reals values;
  bool on_grid = false;  // They are the source tensor's own integers.
  Order order = Order::kChannelsFirst;
};

class SourceMatcher {
 public:
  SourceMatcher(const Program& source, const std::vector<Subgraph>& subgraphs, TraceSet& traces)
      : source_(source), subgraphs_(subgraphs), traces_(traces), names_(source) {
    for (const Subgraph& subgraph : subgraphs) {
      for (const ListedLayer& layer : subgraph.layers) Match(subgraph, layer);
    }
  }

  std::map<TensorId, std::vector<Traced>> traced;
  std::set<std::string> notes;

 private:
  static Traced::Order OrderOf(const Subgraph& subgraph, const ListedLayer& layer) {
    using enum Traced::Order;
    if (const std::optional<Descriptor>& descriptor = subgraph.descriptor) {
      for (const std::vector<Buffer>* side : {&descriptor->inputs, &descriptor->outputs}) {
        for (const Buffer& buffer : *side) {
          if (buffer.tensor.id == layer.id)
            return buffer.channels_last ? kChannelsLast : kChannelsFirst;
        }
      }
    }
    const bool converted =
        std::ranges::count(subgraph.layers, layer.name + std::string(SourceNames::kInternalFormat),
                           &ListedLayer::name) > 0;
    return layer.is_input || converted || layer.op == Name(LayerType::kReshape) ? kEither
                                                                                : kChannelsFirst;
  }

  // Whether the floats are (q - zero point) / scale for the source's scale, or that with the scale
  // the right way round: both show that the integers are the source's.
  static bool Reflect(const Trace& floats, const Trace& integers, const TensorInfo& tensor) {
    const Affine affine = RealUnitsOf(tensor);
    const Reals found = ToRealUnits(floats.data, kFloat32, {});
    const auto fits = [&](float scale) {
      const Reals expected = ToRealUnits(integers.data, tensor.type, {scale, affine.zero_point});
      return std::equal(found.begin(), found.end(), expected.begin(), expected.end(),
                        [](float a, float b) { return std::abs(a - b) <= 1e-5 * std::abs(b); });
    };
    return fits(affine.scale) || fits(1 / affine.scale);
  }

  // Null if nothing gives the integers' scale.
  std::optional<Traced> Read(const Subgraph& subgraph, const ListedLayer& layer,
                             const TensorInfo& tensor, const TraceFiles* integers,
                             const TraceFiles* floats) {
    const auto result = [](const TraceFiles& files, const Trace& trace, ElementType type,
                           Affine affine, bool on_grid) {
      return Traced{files.source(), trace.shape, ToRealUnits(trace.data, type, affine), on_grid};
    };
    if (layer.tensor && subgraph.net) {
      const Tensor& stored = *layer.tensor;
      const Affine affine = c7x::AffineOf(*subgraph.net, stored);
      const bool on_grid = IsNarrow(tensor.type) && stored.type != kFloat32 &&
                           affine.scale == RealUnitsOf(tensor).scale;
      if (integers != nullptr)
        return result(*integers, ReadAs(*integers, stored), stored.type,
                      stored.type == kFloat32 ? Affine() : affine, on_grid);
      // The writer divides by the stored scale even where that is TFLite's.
      const float repair =
          stored.type != kFloat32 && affine.scale == stored.scale ? stored.scale * stored.scale : 1;
      return result(*floats, ReadAs(*floats, stored), kFloat32, {repair, 0}, false);
    }
    const Trace real =
        floats == nullptr ? Trace() : ReadAs(*floats, {.id = layer.id, .shape = layer.shape});
    if (integers != nullptr && IsNarrow(tensor.type) && tensor.quantized()) {
      const Trace trace = ReadTrace(integers->bands, layer.shape);
      if (trace.element_bytes == SizeOf(tensor.type) &&
          (floats == nullptr || Reflect(real, trace, tensor))) {
        if (floats == nullptr)
          notes.insert(
              "With no net and no float traces, the integers are taken for the source's own, as in "
              "a pre-quantised import.");
        return result(*integers, trace, tensor.type, RealUnitsOf(tensor), true);
      }
    }
    if (floats == nullptr) return std::nullopt;
    return result(*floats, real, kFloat32, {}, false);
  }

  void Match(const Subgraph& subgraph, const ListedLayer& layer) {
    const TensorId id = names_.Find(layer.name);
    // A tensor's integer and float files, by the folder that holds them.
    std::map<Path, std::array<const TraceFiles*, 2>> pairs;
    for (const TraceFiles* files : traces_.Find(subgraphs_, subgraph, layer)) {
      const Shape shape = JoinedShape(files->bands, layer.shape).value_or(Shape());
      if (id == kNoTensor) {
        traces_.Leave(*files,
                      fmt::format("unmapped: the source model has no unique tensor named '{}'",
                                  bittrue::Shorten(layer.name)),
                      Account::Use::kNoise);
      } else if (ElementCount(CheckedShape({shape.begin(), shape.end()})) !=
                 source_.info(id).elements()) {
        traces_.Leave(*files,
                      fmt::format("it is {}, but the source's '{}' is {}", ToString(shape),
                                  bittrue::Shorten(layer.name), ToString(source_.info(id).shape)));
      } else {
        pairs[files->bands[0].path.parent_path() / ToString(shape)][files->floats ? 1 : 0] = files;
      }
    }
    for (const auto& [place, pair] : pairs) {
      std::optional<Traced> found = Read(subgraph, layer, source_.info(id), pair[0], pair[1]);
      if (!found) {
        traces_.Leave(*pair[0],
                      "its scale is unknown: give the net with --artifacts, or trace floats with "
                      "debug_level 4");
        continue;
      }
      for (const TraceFiles* files : pair) {
        if (files != nullptr) traces_.Use(*files);
      }
      found->order = OrderOf(subgraph, layer);
      traced[id].push_back(std::move(*found));
    }
  }

  const Program& source_;
  const std::vector<Subgraph>& subgraphs_;
  TraceSet& traces_;
  SourceNames names_;
};

// Puts a trace in the order of `tensor`. Where shapes leave that open, the closest reading wins.
void Arrange(Traced& trace, const TensorInfo& tensor, bool channels_first, const Reals& expected,
             std::set<std::string>& notes) {
  const Shape& shape = tensor.shape;
  const int64_t channels = trace.shape[3], plane = int64_t{trace.shape[4]} * trace.shape[5];
  if (trace.order == Traced::Order::kChannelsLast) return;
  if (channels_first && shape.size() <= trace.shape.size() && SixAxes(shape) == trace.shape) return;
  std::vector<Reals> readings = {ChannelsLast(trace.values, channels, plane)};
  const bool is_picture = shape.size() == 4 && !channels_first;
  if (is_picture && trace.order == Traced::Order::kChannelsFirst &&
      SixAxes({shape[0], shape[3], shape[1], shape[2]}) == trace.shape) {
    trace.values = std::move(readings[0]);
    return;
  }
  if (is_picture)
    readings.push_back(ChannelsLast(trace.values, shape[3], int64_t{shape[1]} * shape[2]));
  if (std::count(readings.begin(), readings.end(), trace.values) == std::ssize(readings)) return;
  readings.push_back(trace.values);
  const auto best = std::ranges::min_element(
      readings, {}, [&](const Reals& one) { return Distance(one, expected); });
  notes.insert(fmt::format("Of the two channel orders, {} fits {}.",
                           *best == trace.values ? "the source's own" : "channels first",
                           trace.source));
  trace.values = std::move(*best);
}

// Whether the source's types hold every trace without loss.
bool AllOnGrid(const Program& source, const std::map<TensorId, std::vector<Traced>>& traced) {
  bool any = false;
  for (const auto& [id, traces] : traced) {
    const TensorInfo& tensor = source.info(id);
    for (const Traced& trace : traces) {
      any |= trace.on_grid;
      if (tensor.type != kFloat32 &&
          ToRealUnits(ToStored(AsBytes(trace.values), tensor), tensor) != trace.values)
        return false;
    }
  }
  return any;
}

}  // namespace

ObservedRun MatchToSource(const std::shared_ptr<const Program>& source, const Inputs& inputs,
                          const std::vector<Subgraph>& subgraphs, TraceSet& traces, bool exactly) {
  Require(!subgraphs.empty(),
          "C7x traces are numbered by data id, which layer_info.txt maps to the source's tensors: "
          "give that file or the artifacts folder with --artifacts");
  SourceMatcher matcher(*source, subgraphs, traces);
  ObservedRun run{source, inputs, {.account = traces.Rest()}};
  const bool on_grid = exactly && AllOnGrid(*source, matcher.traced);
  const int64_t frame = inputs.frames() - 1;
  Expectation expectation(source, inputs);
  for (auto& [id, all] : matcher.traced) {
    const TensorInfo& tensor = source->info(id);
    for (Traced& trace : all) {
      Arrange(trace, tensor, source->channels_first, ToRealUnits(expectation.Of(id, frame), tensor),
              matcher.notes);
      const Bytes values =
          on_grid ? ToStored(AsBytes(trace.values), tensor) : ToBytes(AsBytes(trace.values));
      run.evidence.dumps[id].push_back({.source = trace.source,
                                        .frames = Frames::InMemory(values, values.size()),
                                        .first_frame = frame,
                                        .in_real_units = !on_grid});
    }
  }
  std::vector<std::string>& notes = run.evidence.notes;
  notes.assign(matcher.notes.begin(), matcher.notes.end());
  for (const Subgraph& subgraph : subgraphs) Append(notes, subgraph.warnings);
  if (inputs.frames() > 1)
    notes.emplace_back(
        "Each inference overwrites the traces, so they are compared with the last frame.");
  if (on_grid) {
    notes.push_back(fmt::format(
        "The traces hold the source's own integers, and are compared as such.{}",
        source->arithmetic == kTarget ? ""
        : source->channels_first ? " TIDL rounds differently from ONNX Runtime: give a --tolerance."
                                 : " TIDL rounds differently from TFLite: try --arithmetic "
                                   "tidl-c7x, or a --tolerance."));
  } else {
    notes.push_back(fmt::format(
        "Values and tolerances are in real units.{}",
        exactly ? " Quantised traces never equal the source: give a --tolerance, such as 0.1 or 5%."
                : ""));
  }
  return run;
}

}  // namespace bittrue::c7x
