#include "conformance/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/hash.h"
#include "conformance/compare/one_function.h"
#include "conformance/compare/real_units.h"
#include "conformance/compare/tolerance.h"
#include "conformance/compare/uninitialised.h"
#include "conformance/compare/unseen_errors.h"
#include "conformance/differences/difference_map.h"
#include "conformance/report/table.h"

namespace bittrue {
namespace {

// Of two dumps, neither of which need be whole.
Differences BetweenParts(const TensorInfo& tensor, const Observation& expected,
                         const Observation& actual, double tolerance, int64_t frame) {
  Differences found;
  if (actual.whole()) {
    found = expected.Against(tensor, actual.values, tolerance, frame);
    for (Difference& difference : found.first) std::swap(difference.expected, difference.actual);
    if (found.wrong_checksum)
      std::swap(found.wrong_checksum->expected, found.wrong_checksum->actual);
    return found;
  }
  if (!expected.values.empty() && !actual.values.empty()) {
    Observation common{actual.values, actual.known};
    for (size_t i = 0; i < common.known.size(); ++i)
      common.known[i] = common.known[i] && expected.known[i];
    // Floats with few digits are compared as they were printed.
    std::ranges::copy_if(actual.bounds, std::back_inserter(common.bounds),
                         [&](const Observation::Bounds& bounds) {
                           return expected.known[bounds.element] ||
                                  std::ranges::binary_search(expected.bounds, bounds.element, {},
                                                             &Observation::Bounds::element);
                         });
    found = common.Against(tensor, expected.values, tolerance, frame);
  }
  if (expected.crc32 && actual.crc32) {
    found.checksummed = tensor.elements() - found.compared;
    found.compared = tensor.elements();
    if (*expected.crc32 != *actual.crc32 && found.errors == 0)
      found.wrong_checksum = {frame, *expected.crc32, *actual.crc32};
  }
  return found;
}

// Goes through the frames. In a simulation a second session, the shadow, reruns single layers on
// the device's values, and so carries the state that the device should have.
class Comparer {
 public:
  Comparer(Expected& expected, const Evidence& evidence, const Tolerances& tolerances,
           ComparisonReport& report)
      : program_(*expected.program()),
        expected_(expected),
        evidence_(evidence),
        tolerances_(tolerances),
        report_(report),
        reference_(expected.session()) {
    for (const Layer& layer : program_.layers) {
      for (const TensorId id : layer.inputs) last_reader_[id] = &layer;
    }
    for (const auto& [id, dumps] : evidence.dumps) cursors_.emplace(id, dumps);
  }

  void CompareFrame(int64_t frame, const Session::Observer& layer_done) {
    frame_ = frame;
    frame_differs_ = false;
    device_.clear();
    unseen_errors_.StartFrame();
    history_is_known_ = state_is_known_ || frame < program_.scales.first_frames;
    expected_.StartFrame(frame);
    for (const TensorId id : program_.inputs) {
      if (reference_ != nullptr) device_[id] = std::nullopt;
    }
    for (TensorComparison& row : report_.operands) CompareCumulative(row, std::nullopt);
    auto rows = report_.layers.begin();
    expected_.Run([&](size_t index) {
      const auto outputs = std::ssize(program_.layers[index].outputs);
      CompareLayer(index, {rows, rows + outputs});
      rows += outputs;
      layer_done(index);
    });
    expected_.EndFrame(evidence_, frame, report_);
  }

  // The account of the dumps. One that nothing was compared with is unread.
  void Finish() {
    for (const bool holds : {true, false}) {
      std::vector<int> layers;
      for (const auto& [index, is_function] : is_function_) {
        if (is_function == holds) layers.push_back(index);
      }
      if (layers.empty()) continue;
      report_.notes.push_back(fmt::format(
          holds ? fmt::runtime("In {}, equal inputs give equal outputs, as any activation must")
                : fmt::runtime(
                      "In {}, equal inputs give different outputs, which no activation does. "
                      "The value that most of them give counts as expected"),
          FormatRanges("layer", layers)));
    }
    for (const auto& [id, dumps] : evidence_.dumps) {
      for (const Dump& dump : dumps) {
        if (not_simulated_.contains(id)) {
          report_.account.AddUnread(dump.location(),
                                    "its layer is not simulated, so nothing judges its values");
        } else if (unmatched_.contains(&dump)) {
          report_.account.AddUnread(dump.location(), "the other set does not hold these values");
        } else {
          report_.account.items.push_back({Account::Use::kUsed, dump.location(), "", id,
                                           dump.first_frame, dump.end_frame() - dump.first_frame});
        }
      }
    }
  }

 private:
  struct Seen {
    Observation observation;  // Without the cells that have no expected value.
    bool in_real_units = false;
    bool whole = false;             // With those, the dump has every value.
    std::optional<uint32_t> crc32;  // If it covers such cells.
  };

  Seen See(const Dump& dump, TensorId id) const {
    const ProgramTensor& tensor = program_.tensors[id];
    Observation all = dump.Observe(frame_);
    const bool whole = all.whole();
    const std::optional<uint32_t> crc32 = tensor.uninitialised ? all.crc32 : std::nullopt;
    return {WithoutUninitialised(tensor, std::move(all)), dump.in_real_units, whole, crc32};
  }

  // Of several dumps, the worst counts. Returns null if there is none for this frame.
  std::optional<Differences> CompareCumulative(TensorComparison& row,
                                               const std::optional<ErrorBound>& bound) {
    const auto cursor = cursors_.find(row.tensor);
    if (cursor == cursors_.end()) return std::nullopt;
    const auto rank = [](const Differences& d) {
      return std::tuple(d.errors, d.differ(), d.unmodelled, d.tolerated, d.max_abs, d.compared,
                        -d.checksummed);
    };
    std::optional<Differences> worst;
    Expected::Values worst_against;
    const std::vector<const Dump*>& dumps = cursor->second.At(frame_);
    const std::vector<Expected::Values> wanted =
        dumps.empty() ? std::vector<Expected::Values>() : expected_.Of(row.tensor);
    for (const Dump* dump : dumps) {
      Seen seen = See(*dump, row.tensor);
      bool is_worst = false, matched = false;
      for (const Expected::Values& values : wanted) {
        Differences found = Against(values, row, seen, bound);
        if (values.dump != nullptr && found.compared + found.unmodelled == 0 && row.elements > 0)
          continue;
        matched = true;
        for (const Dump* source : {dump, values.dump}) {
          if (source != nullptr && listed_.insert(source).second)
            row.sources.push_back(source->location().ToString());
        }
        if (worst && rank(found) <= rank(*worst)) continue;
        worst = std::move(found);
        worst_against = values;
        is_worst = true;
      }
      // The frames that only one set has are missing, and not unread.
      if (matched) unmatched_.erase(dump);
      if (!matched && !listed_.contains(dump)) unmatched_.insert(dump);
      if (is_worst) seen_[row.tensor] = std::move(seen);
    }
    if (!worst) return std::nullopt;
    const Seen& seen = seen_.at(row.tensor);
    const bool equal = !worst->differ() && worst->tolerated == 0 && worst->unmodelled == 0;
    frame_differs_ |= worst->differ() || (worst->tolerated > 0 && !bound);
    device_.erase(row.tensor);
    const bool complete = worst->compared == program_.info(row.tensor).elements() ||
                          EvenUninitialisedAgree(row.tensor, worst_against, seen);
    if (equal && complete && worst->rounded == 0) {
      device_[row.tensor] = std::nullopt;
    } else if (seen.whole) {
      device_[row.tensor] = seen.in_real_units
                                ? ToStored(seen.observation.values, program_.info(row.tensor))
                                : seen.observation.values;
    }
    row.cumulative.Add(*worst);
    row.frames_seen += worst->compared > 0 ? 1 : 0;
    Map(worst_against, row, row.cumulative_map.get());
    report_.log.Add(row.layer, *worst);
    return worst;
  }

  bool EvenUninitialisedAgree(TensorId id, const Expected::Values& values, const Seen& seen) const {
    if (!program_.tensors[id].uninitialised || values.part != nullptr) return false;
    return seen.whole ? std::ranges::equal(values.whole, seen.observation.values)
                      : seen.crc32 == Crc32(values.whole);
  }

  // Null unless one dump, and no other, surely has all of the tensor's integers in this frame.
  const Dump* OnlyDumpOf(TensorId id) {
    const auto cursor = cursors_.find(id);
    if (cursor == cursors_.end()) return nullptr;
    const std::vector<const Dump*>& dumps = cursor->second.At(frame_);
    const bool serves = dumps.size() == 1 && dumps[0]->guess.empty() && !dumps[0]->in_real_units &&
                        dumps[0]->Observe(frame_).whole();
    return serves ? dumps[0] : nullptr;
  }

  // Null unless the dumps show that an activation is not one function of its input.
  std::optional<Differences> AgainstOneFunction(const TensorComparison& row) {
    if (row.layer == nullptr || !row.layer->maps_values) return std::nullopt;
    const TensorId from = row.layer->inputs[0];
    const Dump* input = OnlyDumpOf(from);
    const Dump* output = OnlyDumpOf(row.tensor);
    // The simulation stands in for the input while nothing says that the device has another.
    const bool is_simulated = reference_ != nullptr && !frame_differs_ &&
                              !not_simulated_.contains(from) && !unseen_errors_.contains(from);
    if ((input == nullptr && !is_simulated) || output == nullptr) return std::nullopt;
    const TensorInfo& tensor = program_.info(row.tensor);
    const Observation seen = output->Observe(frame_);
    const Bytes agreed = AsOneFunction(
        program_.info(from).type,
        input != nullptr ? input->Observe(frame_).values : ToBytes(reference_->Read(from)),
        tensor.type, seen.values);
    // A tolerance is for the rule, and no rule gives two results for one input.
    Differences found = seen.Against(tensor, agreed, 0, frame_);
    is_function_.try_emplace(row.layer->index, true).first->second &= !found.differ();
    return found.differ() ? std::optional(std::move(found)) : std::nullopt;
  }

  // Any layer that reads its outputs and still runs has the device's values of them.
  void PassOver(TensorComparison& row) {
    device_[row.tensor] = std::nullopt;
    const std::optional<Differences> found = AgainstOneFunction(row);
    if (!found) {
      not_simulated_.insert(row.tensor);
      return;
    }
    row.sources = {OnlyDumpOf(row.tensor)->location().ToString()};
    row.cumulative.Add(*found);
    if (!device_.contains(row.layer->inputs[0])) row.isolated.reset();
    if (row.isolated) row.isolated->Add(*found);
    ++row.frames_seen;
    report_.log.Add(row.layer, *found);
  }

  Differences Against(const Expected::Values& values, TensorComparison& row, const Seen& seen,
                      const std::optional<ErrorBound>& bound) {
    TensorInfo reals;
    const TensorInfo& stored = program_.info(row.tensor);
    if (values.part != nullptr)
      return BetweenParts(stored, *values.part, seen.observation, row.tolerance, frame_);
    std::vector<float> converted;
    if (seen.in_real_units) {
      reals = {stored.name, ElementType::kFloat32, stored.shape};
      converted = ToRealUnits(values.whole, stored);
    }
    const TensorInfo& tensor = seen.in_real_units ? reals : stored;
    const ByteSpan wanted = seen.in_real_units ? AsBytes(converted) : values.whole;
    if (tolerances_.relative)
      row.tolerance = tolerances_.Of(program_, row.layer) * LargestMagnitude(wanted, tensor);
    Differences found = seen.observation.Against(tensor, wanted, row.tolerance, frame_);
    if (seen.crc32) AddChecksum(program_.tensors[row.tensor], seen.crc32 == Crc32(wanted), found);
    if (!bound) return found;
    const double limit =
        bound->absolute +
        (bound->relative == 0 ? 0 : bound->relative * LargestMagnitude(wanted, tensor));
    if (found.errors > 0 && !std::isinf(bound->relative) && !(found.max_abs <= limit)) return found;
    if (std::optional<Differences> broken = AgainstOneFunction(row)) return std::move(*broken);
    if (!found.differ()) return found;
    // A checksum does not show how far its values are off.
    found.unmodelled = found.errors > 0 ? found.errors : found.checksummed;
    found.errors = 0;
    found.first.clear();
    found.wrong_checksum.reset();
    return found;
  }

  void Map(const Expected::Values& values, const TensorComparison& row, DifferenceMap* map) const {
    const Seen& seen = seen_.at(row.tensor);
    if (map != nullptr && values.part == nullptr && !seen.in_real_units)
      map->Add(values.whole, seen.observation.values, seen.observation.known);
  }

  // False if the device's values are impossible for this layer, such as an index out of range.
  bool RunShadow(size_t index) {
    if (reference_ == nullptr) return false;
    if (!shadow_) shadow_.emplace(expected_.program());
    try {
      // The reference stands in for a tensor that the device did not report.
      shadow_->RunLayer(index, [&](TensorId id) {
        const auto found = device_.find(id);
        return found != device_.end() && found->second ? ByteSpan(*found->second)
                                                       : reference_->Read(id);
      });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // Goes on from the device's values, or else remembers that they may differ.
  void FollowDevice(const Layer& layer, TensorId id, const ErrorBound& bound,
                    const std::optional<Differences>& found) {
    const bool unlimited =
        bound.spreads || std::isinf(bound.absolute) || std::isinf(bound.relative);
    const auto value = device_.find(id);
    // A recording cannot go on from other values than its own.
    if (value == device_.end() || (reference_ == nullptr && value->second)) {
      unseen_errors_.Add(id, unlimited);
    } else if (value->second && found && !found->differ()) {
      std::ranges::copy(*value->second, reference_->Writable(id).begin());
      value->second.reset();
    }
    if (layer.stateful) unseen_errors_.AddToState(unlimited);
  }

  void CompareLayer(size_t index, std::span<TensorComparison> rows) {
    const Layer& layer = program_.layers[index];
    if (reference_ != nullptr && !layer.not_simulated.empty()) {
      for (TensorComparison& row : rows) PassOver(row);
      return;
    }
    std::vector<std::optional<Differences>> cumulative;
    seen_.clear();
    bool isolable = layer.isolable, inputs_differ = false, dumped = false;
    for (TensorComparison& row : rows) {
      std::optional<ErrorBound> bound = unseen_errors_.Widened(
          reference_ != nullptr ? OwnBound(layer, *reference_) : std::nullopt, layer, row.tensor);
      dumped |= cumulative.emplace_back(CompareCumulative(row, bound)).has_value();
      if (program_.tensors[row.tensor].uninitialised) bound = {INFINITY, INFINITY};
      if (bound) FollowDevice(layer, row.tensor, *bound, cumulative.back());
    }
    for (const TensorId id : layer.inputs) {
      if (program_.tensors[id].storage != Storage::kArena) continue;
      const auto value = device_.find(id);
      isolable &= value != device_.end();
      inputs_differ |= value != device_.end() && value->second.has_value();
      // Such as the assignment of a variable, which has no output.
      if (layer.stateful) unseen_errors_.CarryIntoState(id);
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
      TensorComparison& row = rows[i];
      const std::optional<Differences>& found = cumulative[i];
      if (!found || !row.isolated) continue;
      if (!isolable) {
        row.isolated.reset();
      } else if (rerun && shadow_) {
        const Expected::Values alone{shadow_->Read(row.tensor)};
        row.isolated->Add(Against(alone, row, seen_.at(row.tensor), OwnBound(layer, *shadow_)));
        Map(alone, row, row.isolated_map.get());
      } else {
        row.isolated->Add(*found);
        if (row.isolated_map) Map(expected_.Of(row.tensor)[0], row, row.isolated_map.get());
      }
    }
    for (const TensorId id : layer.inputs) {
      if (last_reader_[id] == &layer) device_.erase(id);
    }
  }

  const Program& program_;
  Expected& expected_;
  const Evidence& evidence_;
  const Tolerances& tolerances_;
  ComparisonReport& report_;
  Session* reference_;
  std::optional<Session> shadow_;  // Made when a layer is first rerun.
  std::map<TensorId, const Layer*> last_reader_;
  std::map<TensorId, DumpCursor> cursors_;
  std::set<const Dump*> listed_, unmatched_;
  std::set<TensorId> not_simulated_;
  std::map<int, bool> is_function_;  // By index, of the activations whose rule is not exact.
  int64_t frame_ = 0;
  bool frame_differs_ = false;  // So far.
  // The tensors that the device reported in this frame; null where they equal the expected ones.
  std::map<TensorId, std::optional<Bytes>> device_;
  std::map<TensorId, Seen> seen_;  // Of the current layer's outputs.
  UnseenErrors unseen_errors_{program_};
  bool state_is_known_ = true;
  bool history_is_known_ = true;  // The part of the state that this frame starts from.
};

}  // namespace

ComparisonReport Compare(Expected& expected, const Evidence& evidence,
                         const CompareOptions& options) {
  const Program& program = *expected.program();
  ComparisonReport report{.program = expected.program(),
                          .frames = expected.frames(),
                          .require_all = options.require_all,
                          .partial = options.partial || evidence.stored_ranges,
                          .account = evidence.account,
                          .notes = evidence.notes,
                          .dumps_transposed = evidence.transposed,
                          .incomplete = evidence.incomplete};
  if (evidence.transposed)
    report.notes.emplace_back(
        "The dumps have their channels on another axis than the model, and were transposed");
  std::set<TensorId> unlisted;
  bool in_real_units = false;
  int64_t frames = evidence.arenas.empty()
                       ? FrameLog::FramesNeeded(program, evidence, report.frames)
                       : report.frames;
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      Require(dump.end_frame() <= report.frames, "{} has more frames than the input", dump.source);
      unlisted.insert(id);
      frames = std::max(frames, dump.end_frame());
      in_real_units |= dump.in_real_units;
    }
  }
  const Tolerances tolerances = ReadTolerances(program, options.tolerances, in_real_units);
  const auto make_row = [&](TensorId id, const Layer* layer) {
    TensorComparison row{id, layer, InitialisedElements(program.tensors[id]) * report.frames,
                         tolerances.relative ? 0 : tolerances.Of(program, layer)};
    if (program.info(id).type == ElementType::kFloat32)
      row.tolerance = std::max(row.tolerance, options.float_tolerance);
    if (unlisted.erase(id) == 0) return row;
    if (layer != nullptr) row.isolated.emplace();
    if (options.map_differences && !in_real_units) {
      const DifferenceMap empty(program.info(id), program.tensors[id].channel_axis,
                                2 * evidence.dumps.size());
      row.cumulative_map = std::make_shared<DifferenceMap>(empty);
      row.isolated_map = std::make_shared<DifferenceMap>(empty);
    }
    return row;
  };
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) report.layers.push_back(make_row(id, &layer));
  }
  while (!unlisted.empty()) report.operands.push_back(make_row(*unlisted.begin(), nullptr));

  Comparer comparer(expected, evidence, tolerances, report);
  int64_t done = 0;
  for (int64_t frame = 0; frame < frames; ++frame) {
    comparer.CompareFrame(frame, [&](size_t) {
      if (options.progress) options.progress(++done, frames * std::ssize(program.layers));
    });
  }
  comparer.Finish();
  for (TensorComparison& row : report.layers) {
    if (!row.dumped()) row.isolated.reset();
  }
  std::erase_if(report.operands, std::not_fn(&TensorComparison::dumped));
  for (const ReportedScale& scale : evidence.scales)
    report.account.items.push_back(
        {Account::Use::kUsed, {scale.source}, "", scale.tensor, scale.frame, 1});
  expected.Finish(evidence, report);
  return report;
}

ComparisonReport Compare(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         const Evidence& evidence, const CompareOptions& options) {
  Simulation simulation(program, inputs, options.threads);
  return Compare(simulation, evidence, options);
}

}  // namespace bittrue
