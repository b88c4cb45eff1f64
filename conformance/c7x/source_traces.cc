// Traces against the simulation of the model that was compiled.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "conformance/c7x/traces.h"
#include "conformance/compare/tolerance.h"
#include "conformance/report/table.h"
#include "quant/multiplier.h"

namespace bittrue::c7x {
namespace {

using enum ElementType;
using Reals = std::vector<float>;

constexpr std::string_view kInternalFormat = "_netFormat";

Affine AffineOf(const TensorInfo& tensor) {
  return tensor.quantized() && tensor.type != kFloat32 ? tensor.quantization.channels[0] : Affine();
}

Reals ToReals(ByteSpan data, ElementType type, Affine affine) {
  Reals reals(data.size() / SizeOf(type));
  for (size_t i = 0; i < reals.size(); ++i)
    reals[i] =
        static_cast<float>((LoadReal(type, data.data(), i) - affine.zero_point) * affine.scale);
  return reals;
}

Reals ToReals(ByteSpan data, const TensorInfo& tensor) {
  return ToReals(data, tensor.type, AffineOf(tensor));
}

Bytes ToStored(const Reals& reals, const TensorInfo& tensor) {
  if (tensor.type == kFloat32) return ToBytes(AsBytes(reals));
  const Affine affine = AffineOf(tensor);
  Bytes data(tensor.bytes());
  for (size_t i = 0; i < reals.size(); ++i) {
    const double value = std::round(double{reals[i]} / affine.scale) + affine.zero_point;
    StoreInteger(tensor.type, data.data(), i, TruncateSaturating(value, RangeOf(tensor.type)));
  }
  return data;
}

// Each batch item from [channels][plane] to [plane][channels].
Reals ChannelsLast(const Reals& values, int64_t channels, int64_t plane) {
  Reals turned(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t cell = i % (channels * plane);
    turned[i - cell + cell % plane * channels + cell / plane] = values[i];
  }
  return turned;
}

double Distance(const Reals& a, const Reals& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
  return sum;
}

Differences Between(const TensorInfo& tensor, const Reals& expected, const Reals& actual,
                    double tolerance, int64_t frame) {
  return FindDifferences({tensor.name, kFloat32, tensor.shape}, AsBytes(expected), AsBytes(actual),
                         tolerance, frame);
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
      : source_(source), subgraphs_(subgraphs), traces_(traces) {
    std::vector<TensorId> ids = source.inputs;
    for (const bittrue::Layer& layer : source.layers)
      ids.insert(ids.end(), layer.outputs.begin(), layer.outputs.end());
    for (const TensorId id : ids) {
      const auto [entry, is_new] = by_name_.emplace(source.info(id).name, id);
      if (!is_new) entry->second = kNoTensor;
    }
    by_name_.erase("");
    for (const Subgraph& subgraph : subgraphs) {
      for (const ListedLayer& layer : subgraph.layers) Match(subgraph, layer);
    }
  }

  std::map<TensorId, std::vector<Traced>> traced;
  std::set<std::string> notes;

 private:
  TensorId FindTensor(std::string name) const {
    if (!by_name_.contains(name) && name.ends_with(kInternalFormat))
      name.resize(name.size() - kInternalFormat.size());
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? kNoTensor : found->second;
  }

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
        std::any_of(subgraph.layers.begin(), subgraph.layers.end(), [&](const ListedLayer& other) {
          return other.name == layer.name + std::string(kInternalFormat);
        });
    return layer.is_input || converted || layer.op == Name(LayerType::kReshape) ? kEither
                                                                                : kChannelsFirst;
  }

  // Whether the floats are (q - zero point) / scale for the source's scale, or that with the scale
  // the right way round: both show that the integers are the source's.
  static bool Reflect(const Trace& floats, const Trace& integers, const TensorInfo& tensor) {
    const Affine affine = AffineOf(tensor);
    const Reals found = ToReals(floats.data, kFloat32, {});
    const auto fits = [&](float scale) {
      const Reals expected = ToReals(integers.data, tensor.type, {scale, affine.zero_point});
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
      return Traced{files.source(), trace.shape, ToReals(trace.data, type, affine), on_grid};
    };
    if (layer.tensor && subgraph.net) {
      const Tensor& stored = *layer.tensor;
      const Affine affine = c7x::AffineOf(*subgraph.net, stored);
      const bool on_grid = IsNarrow(tensor.type) && stored.type != kFloat32 &&
                           affine.scale == AffineOf(tensor).scale;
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
        return result(*integers, trace, tensor.type, AffineOf(tensor), true);
      }
    }
    if (floats == nullptr) return std::nullopt;
    return result(*floats, real, kFloat32, {}, false);
  }

  void Match(const Subgraph& subgraph, const ListedLayer& layer) {
    const TensorId id = FindTensor(layer.name);
    // A tensor's integer and float files, by the folder that holds them.
    std::map<Path, std::array<const TraceFiles*, 2>> pairs;
    for (const TraceFiles* files : traces_.Find(subgraphs_, subgraph, layer)) {
      const Shape shape = JoinedShape(files->bands, layer.shape).value_or(Shape());
      if (id == kNoTensor) {
        traces_.Leave(*files, fmt::format("unmapped: the source model has no one tensor named '{}'",
                                          Shorten(layer.name)));
      } else if (ElementCount(CheckedShape({shape.begin(), shape.end()})) !=
                 source_.info(id).elements()) {
        traces_.Leave(*files, fmt::format("it is {}, but the source's '{}' is {}", ToString(shape),
                                          Shorten(layer.name), ToString(source_.info(id).shape)));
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
  std::map<std::string, TensorId> by_name_;  // kNoTensor for a name that several tensors have.
};

// Puts a trace in the order of `tensor`. Where shapes leave that open, the closest reading wins.
void Arrange(Traced& trace, const TensorInfo& tensor, const Reals& expected,
             std::set<std::string>& notes) {
  const Shape& shape = tensor.shape;
  const int64_t channels = trace.shape[3], plane = int64_t{trace.shape[4]} * trace.shape[5];
  if (trace.order == Traced::Order::kChannelsLast) return;
  std::vector<Reals> readings = {ChannelsLast(trace.values, channels, plane)};
  const bool is_picture = shape.size() == 4;
  if (is_picture && trace.order == Traced::Order::kChannelsFirst &&
      SixAxes({shape[0], shape[3], shape[1], shape[2]}) == trace.shape) {
    trace.values = std::move(readings[0]);
    return;
  }
  if (is_picture)
    readings.push_back(ChannelsLast(trace.values, shape[3], int64_t{shape[1]} * shape[2]));
  if (std::count(readings.begin(), readings.end(), trace.values) == std::ssize(readings)) return;
  readings.push_back(trace.values);
  const auto best =
      std::min_element(readings.begin(), readings.end(), [&](const Reals& a, const Reals& b) {
        return Distance(a, expected) < Distance(b, expected);
      });
  notes.insert(fmt::format("Of both layouts, {} fits {}.",
                           *best == trace.values ? "the source's own" : "channels first",
                           trace.source));
  trace.values = std::move(*best);
}

struct Tolerances {
  std::vector<double> layers;
  double inputs = 0;
  bool relative = false;
};

Tolerances ReadTolerances(const Program& source, std::vector<std::string> rules) {
  Tolerances result{.relative = !rules.empty() && rules[0].ends_with('%')};
  std::vector<std::string> general;
  for (std::string& rule : rules) {
    Require(rule.ends_with('%') == result.relative,
            "expected all tolerances in percent or none, found '{}'", rule);
    if (result.relative) rule.pop_back();
    if (rule.find('=') == std::string::npos) general.push_back(rule);
  }
  result.layers = LayerTolerances(source, rules);
  if (!source.layers.empty()) result.inputs = LayerTolerances(source, general)[0];
  return result;
}

class RealComparer {
 public:
  RealComparer(const std::shared_ptr<const Program>& source, SourceMatcher& matcher,
               ComparisonReport& report)
      : source_(*source),
        matcher_(matcher),
        report_(report),
        reference_(source),
        shadow_(source),
        frame_(report.frames - 1) {}

  void Compare(const Inputs& inputs, const Tolerances& tolerances) {
    relative_ = tolerances.relative;
    for (int64_t earlier = 0; source_.state_bytes > 0 && earlier < frame_; ++earlier) {
      inputs.Feed(earlier, reference_);
      reference_.Run();
    }
    inputs.Feed(frame_, reference_);
    for (const TensorId id : source_.inputs) {
      device_[id] = ToBytes(reference_.Read(id));
      if (matcher_.traced.contains(id))
        report_.operands.push_back(Row(id, nullptr, tolerances.inputs));
    }
    reference_.Run([&](size_t index) {
      const bittrue::Layer& layer = source_.layers[index];
      for (const TensorId id : layer.outputs) {
        TensorComparison& row =
            report_.layers.emplace_back(Row(id, &layer, tolerances.layers[index]));
        if (row.dumped()) Isolate(index, row);
      }
    });
  }

 private:
  // Of several traces, the worst counts.
  TensorComparison Row(TensorId id, const bittrue::Layer* layer, double tolerance) {
    const TensorInfo& tensor = source_.info(id);
    TensorComparison row{id, layer, tensor.elements() * report_.frames, tolerance};
    const auto traces = matcher_.traced.find(id);
    if (traces == matcher_.traced.end()) return row;
    const Reals expected = ToReals(reference_.Read(id), tensor);
    if (relative_) {
      row.tolerance = 0;
      for (const float value : expected) {
        if (std::isfinite(value))
          row.tolerance = std::max(row.tolerance, tolerance / 100 * std::abs(value));
      }
    }
    for (Traced& trace : traces->second) {
      Arrange(trace, tensor, expected, matcher_.notes);
      const Differences found = Between(tensor, expected, trace.values, row.tolerance, frame_);
      if (!row.dumped() || std::pair(found.errors, found.max_abs) >
                               std::pair(row.cumulative.errors, row.cumulative.max_abs)) {
        row.cumulative = found;
        worst_ = &trace.values;
        device_[id] = ToStored(trace.values, tensor);
      }
      row.sources.push_back(trace.source);
    }
    return row;
  }

  void Isolate(size_t index, TensorComparison& row) {
    const bittrue::Layer& layer = source_.layers[index];
    const auto is_known = [&](TensorId id) {
      return source_.tensors[id].storage != Storage::kArena || device_.contains(id);
    };
    if (!layer.isolable || layer.stateful ||
        !std::all_of(layer.inputs.begin(), layer.inputs.end(), is_known))
      return;
    try {
      shadow_.RunLayer(index, [&](TensorId id) { return ByteSpan(device_.at(id)); });
    } catch (const Error&) {
      return;  // The device's values are impossible for this layer.
    }
    const TensorInfo& tensor = source_.info(row.tensor);
    row.isolated =
        Between(tensor, ToReals(shadow_.Read(row.tensor), tensor), *worst_, row.tolerance, frame_);
  }

  const Program& source_;
  SourceMatcher& matcher_;
  ComparisonReport& report_;
  Session reference_, shadow_;
  int64_t frame_;
  bool relative_ = false;
  std::map<TensorId, Bytes> device_;
  const Reals* worst_ = nullptr;  // Of the latest row.
};

// Whether the source's types hold every trace without loss.
bool AllOnGrid(const Program& source, const std::map<TensorId, std::vector<Traced>>& traced) {
  bool any = false;
  for (const auto& [id, traces] : traced) {
    const TensorInfo& tensor = source.info(id);
    for (const Traced& trace : traces) {
      any |= trace.on_grid;
      if (tensor.type != kFloat32 &&
          ToReals(ToStored(trace.values, tensor), tensor) != trace.values)
        return false;
    }
  }
  return any;
}

}  // namespace

std::variant<TracedRun, ComparisonReport> MatchToSource(
    const std::shared_ptr<const Program>& source, const Inputs& inputs,
    const std::vector<Subgraph>& subgraphs, TraceSet& traces, const CompareOptions& options) {
  Require(!subgraphs.empty(),
          "C7x traces are numbered by data id, which layer_info.txt maps to the source's tensors: "
          "give that file or the artifacts folder with --artifacts");
  inputs.RequireFit(*source);
  SourceMatcher matcher(*source, subgraphs, traces);
  ComparisonReport report{source, inputs.frames(), options.require_all, {}, {}, traces.Unused()};
  RealComparer(source, matcher, report)
      .Compare(inputs, ReadTolerances(*source, options.tolerances));
  std::vector<std::string> notes(matcher.notes.begin(), matcher.notes.end());
  for (const Subgraph& subgraph : subgraphs)
    notes.insert(notes.end(), subgraph.warnings.begin(), subgraph.warnings.end());
  if (inputs.frames() > 1)
    notes.emplace_back(
        "Each inference overwrites the traces, so they are held against the last frame.");

  if (options.tolerances.empty() && AllOnGrid(*source, matcher.traced)) {
    TracedRun run{source, inputs, {.unused = report.unused}, notes};
    run.notes.push_back(fmt::format(
        "The traces hold the source's own integers, and are compared as such.{}",
        source->arithmetic == kTarget
            ? ""
            : " TIDL rounds otherwise than TFLite: try --arithmetic tidl-c7x, or a --tolerance."));
    for (const auto& [id, all] : matcher.traced) {
      for (const Traced& trace : all) {
        const TensorInfo& tensor = source->info(id);
        run.evidence.dumps[id].push_back(
            {trace.source, Frames::InMemory(ToStored(trace.values, tensor), tensor.bytes()),
             inputs.frames() - 1});
      }
    }
    return run;
  }
  report.notes = notes;
  report.notes.push_back(fmt::format(
      "Values and tolerances are in real units.{}",
      options.tolerances.empty()
          ? " Quantised traces never equal the source: give a --tolerance, such as 0.1 or 5%."
          : ""));
  return report;
}

}  // namespace bittrue::c7x
