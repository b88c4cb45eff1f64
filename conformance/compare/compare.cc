#include "conformance/compare/compare.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "conformance/compare/arena_dump.h"
#include "conformance/compare/tolerance.h"
#include "conformance/differences/difference_map.h"

namespace bittrue {
namespace {

// Runs the reference frame by frame. A second session, the shadow, reruns single layers on the
// device's values, and so carries the state that the device should have.
class Comparer {
 public:
  Comparer(const std::shared_ptr<const Program>& program, const Evidence& evidence, int threads,
           ComparisonReport& report)
      : program_(*program),
        evidence_(evidence),
        report_(report),
        reference_(program, threads),
        shadow_(program) {
    for (const Layer& layer : program_.layers) {
      for (const TensorId id : layer.inputs) last_reader_[id] = &layer;
    }
  }

  const Session& reference() const { return reference_; }

  void CompareFrame(const Inputs& inputs, int64_t frame, const Session::Observer& layer_done) {
    frame_ = frame;
    device_.clear();
    history_is_known_ = state_is_known_ || frame < program_.scales.first_frames;
    inputs.Feed(frame, reference_);
    for (const TensorId id : program_.inputs) device_[id] = std::nullopt;
    for (TensorComparison& row : report_.operands) CompareCumulative(row);
    auto rows = report_.layers.begin();
    reference_.Run([&](size_t index) {
      const auto outputs = std::ssize(program_.layers[index].outputs);
      CompareLayer(index, {rows, rows + outputs});
      rows += outputs;
      layer_done(index);
    });
    report_.log.EndFrame(reference_, evidence_, frame, report_.frames);
  }

 private:
  // Of several dumps, the worst counts. Returns null if there is none for this frame.
  std::optional<Differences> CompareCumulative(TensorComparison& row) {
    const auto dumps = evidence_.dumps.find(row.tensor);
    if (dumps == evidence_.dumps.end()) return std::nullopt;
    const auto rank = [](const Differences& d) {
      return std::tuple(d.errors, d.differ(), d.tolerated, d.compared, -d.checksummed);
    };
    std::optional<Differences> worst;
    for (const Dump& dump : dumps->second) {
      if (!dump.Holds(frame_)) continue;
      Observation seen = dump.Observe(frame_);
      Differences found = Against(reference_, row, seen);
      if (worst && rank(found) <= rank(*worst)) continue;
      const bool equal = !found.differ() && found.tolerated == 0;
      device_.erase(row.tensor);
      if (seen.whole() || (equal && seen.crc32))
        device_[row.tensor] = equal ? std::nullopt : std::optional(seen.values);
      seen_[row.tensor] = std::move(seen);
      worst = std::move(found);
    }
    if (worst) row.cumulative.Add(*worst);
    if (worst) Map(reference_, row, row.cumulative_map.get());
    if (worst) report_.log.Add(row.layer, *worst);
    return worst;
  }

  Differences Against(const Session& session, const TensorComparison& row,
                      const Observation& seen) const {
    return seen.Against(program_.info(row.tensor), session.Read(row.tensor), row.tolerance, frame_);
  }

  void Map(const Session& session, const TensorComparison& row, DifferenceMap* map) const {
    if (map == nullptr) return;
    const Observation& seen = seen_.at(row.tensor);
    map->Add(session.Read(row.tensor), seen.values, seen.known);
  }

  // The reference stands in for a tensor that the device did not report.
  ByteSpan DeviceValue(TensorId id) const {
    const auto found = device_.find(id);
    if (found == device_.end()) return reference_.Read(id);
    const std::optional<Bytes>& value = found->second;
    return value ? *value : reference_.Read(id);
  }

  // False if the device's values are impossible for this layer, such as an index out of range.
  bool RunShadow(size_t index) {
    try {
      shadow_.RunLayer(index, [&](TensorId id) { return DeviceValue(id); });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void CompareLayer(size_t index, std::span<TensorComparison> rows) {
    const Layer& layer = program_.layers[index];
    std::vector<std::optional<Differences>> cumulative;
    seen_.clear();
    for (TensorComparison& row : rows) cumulative.push_back(CompareCumulative(row));
    const bool dumped = std::any_of(cumulative.begin(), cumulative.end(),
                                    [](const auto& c) { return c.has_value(); });

    bool isolable = layer.isolable;
    bool inputs_differ = false;
    for (const TensorId id : layer.inputs) {
      if (program_.tensors[id].storage != Storage::kArena) continue;
      const auto value = device_.find(id);
      isolable &= value != device_.end();
      inputs_differ |= value != device_.end() && value->second.has_value();
    }
    const bool rerun = layer.stateful || (dumped && isolable && inputs_differ);
    if (rerun) isolable &= RunShadow(index);
    if (layer.stateful) {
      state_is_known_ &= isolable;
      // A frame's values reach dynamic scales only in later frames.
      const bool lags = !program_.scales.tensors.empty() && !program_.scales.calibrates;
      isolable &= lags ? history_is_known_ : state_is_known_;
    }

    for (size_t i = 0; i < rows.size(); ++i) {
      const std::optional<Differences>& found = cumulative[i];
      std::optional<Differences>& isolated = rows[i].isolated;
      if (!found || !isolated) continue;
      if (isolable) {
        isolated->Add(rerun ? Against(shadow_, rows[i], seen_.at(rows[i].tensor)) : *found);
        Map(rerun ? shadow_ : reference_, rows[i], rows[i].isolated_map.get());
      } else {
        isolated.reset();
      }
    }
    for (const TensorId id : layer.inputs) {
      if (last_reader_[id] == &layer) device_.erase(id);
    }
  }

  const Program& program_;
  const Evidence& evidence_;
  ComparisonReport& report_;
  Session reference_, shadow_;
  std::map<TensorId, const Layer*> last_reader_;
  int64_t frame_ = 0;
  // The tensors that the device reported in this frame; null where they equal the reference.
  std::map<TensorId, std::optional<Bytes>> device_;
  std::map<TensorId, Observation> seen_;  // Of the current layer's outputs.
  bool state_is_known_ = true;
  bool history_is_known_ = true;  // The part of the state that this frame starts from.
};

void TakeRemarks(const Evidence& evidence, ComparisonReport& report) {
  constexpr size_t kListedGaps = 10;
  report.dumps_transposed = evidence.transposed;
  report.gaps = evidence.gaps;
  report.doubts = evidence.doubts;
  report.notes = evidence.notes;
  if (evidence.transposed)
    report.notes.emplace_back(
        "The dumps have their channels on another axis than the model, and were transposed");
  for (size_t i = 0; i < std::min(report.gaps.size(), kListedGaps); ++i) {
    const Gap& gap = report.gaps[i];
    report.notes.push_back(fmt::format(
        "Gap at {}:{}: elements {} to {} of tensor {} are missing, and were not compared", gap.file,
        gap.line, gap.first_element, gap.first_element + gap.elements - 1,
        report.program->tensors[gap.tensor].index));
  }
  if (report.gaps.size() > kListedGaps)
    report.notes.push_back(fmt::format("There are {} gaps in all", report.gaps.size()));
}

}  // namespace

ComparisonReport Compare(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         const Evidence& evidence, const CompareOptions& options) {
  inputs.RequireFit(*program);
  ComparisonReport report{program, inputs.frames(), options.require_all, {}, {}, evidence.unused};
  TakeRemarks(evidence, report);
  std::map<TensorId, std::vector<std::string>> sources;
  int64_t dumped_frames = FrameLog::FramesNeeded(*program, evidence, report.frames);
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      Require(dump.end_frame() <= report.frames, "{} has more frames than the input", dump.source);
      sources[id].push_back(dump.source);
      dumped_frames = std::max(dumped_frames, dump.end_frame());
    }
  }
  const auto make_row = [&](TensorId id, const Layer* layer, double tolerance) {
    TensorComparison row{id, layer, program->info(id).elements() * report.frames, tolerance};
    if (auto node = sources.extract(id)) row.sources = std::move(node.mapped());
    if (layer != nullptr && !row.sources.empty()) row.isolated.emplace();
    if (options.map_differences && row.dumped()) {
      const DifferenceMap empty(program->info(id), program->tensors[id].channel_axis,
                                2 * evidence.dumps.size());
      row.cumulative_map = std::make_shared<DifferenceMap>(empty);
      row.isolated_map = std::make_shared<DifferenceMap>(empty);
    }
    return row;
  };
  const std::vector<double> tolerances = LayerTolerances(*program, options.tolerances);
  for (size_t i = 0; i < program->layers.size(); ++i) {
    const Layer& layer = program->layers[i];
    for (const TensorId id : layer.outputs)
      report.layers.push_back(make_row(id, &layer, tolerances[i]));
  }
  while (!sources.empty()) report.operands.push_back(make_row(sources.begin()->first, nullptr, 0));

  std::vector<Path> arenas = TakeArenaDumps(*program, report.unused);
  arenas.insert(arenas.end(), options.arena_dumps.begin(), options.arena_dumps.end());
  if (!arenas.empty()) dumped_frames = report.frames;

  Comparer comparer(program, evidence, options.threads, report);
  int64_t done = 0;
  for (int64_t frame = 0; frame < dumped_frames; ++frame) {
    comparer.CompareFrame(inputs, frame, [&](size_t) {
      if (options.progress) options.progress(++done, dumped_frames * std::ssize(program->layers));
    });
  }
  for (const Path& arena : arenas) CompareArena(arena, comparer.reference(), report);
  report.hazards = comparer.reference().Hazards();
  return report;
}

}  // namespace bittrue
