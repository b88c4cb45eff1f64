// Faults of where values are: a part that was never computed, values that moved, and a listed fault
// that only a part of the layer has.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/text.h"
#include "conformance/faults/signatures.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

// Some slices of one axis.
struct Region {
  Axis axis;
  std::vector<bool> holds;
  int64_t parameters = 0;
  bool regular = false;  // It reaches an end of the axis, or repeats.

  bool Has(int64_t element) const { return holds[axis.SliceOf(element)]; }
  std::string Name() const {
    std::vector<int> slices;
    for (int slice = 0; slice < axis.count; ++slice) {
      if (holds[slice]) slices.push_back(slice);
    }
    return NameSlices(axis, slices);
  }
};

// The simplest with all of `needed`, and no slice that is not `allowed`: a range, every n-th slice,
// or a few ranges.
std::optional<Region> RegionWith(const Axis& axis, const std::vector<int>& needed,
                                 const std::vector<bool>& allowed) {
  constexpr int kLongestPeriod = 32, kMostRanges = 8;
  if (needed.empty() || !std::ranges::all_of(needed, [&](int slice) { return allowed[slice]; }))
    return std::nullopt;
  Region region{axis, std::vector<bool>(axis.count)};
  int64_t covered = -1;
  for (const int slice : needed) {
    const auto gap = allowed.begin() + covered + 1;
    const bool joins =
        covered >= 0 && std::find(gap, allowed.begin() + slice, false) == allowed.begin() + slice;
    std::fill(region.holds.begin() + (joins ? covered : slice), region.holds.begin() + slice + 1,
              true);
    region.parameters += joins ? 0 : 1;
    covered = slice;
  }
  const auto after = std::find(allowed.begin() + needed.back(), allowed.end(), false);
  const auto before = std::find(allowed.begin(), allowed.begin() + needed.front(), false);
  if (after == allowed.end()) {
    std::fill(region.holds.begin() + needed.back(), region.holds.end(), true);
  } else if (before == allowed.begin() + needed.front()) {
    std::fill_n(region.holds.begin(), needed.front(), true);
  }
  region.regular = region.parameters == (region.holds.front() && region.holds.back() ? 2 : 1) &&
                   (region.holds.front() || region.holds.back());
  for (int period = 2;
       region.parameters > 2 && period <= kLongestPeriod && 2 * period <= axis.count; ++period) {
    std::vector<bool> phases(period), holds(axis.count);
    for (const int slice : needed) phases[slice % period] = true;
    bool fits = true;
    for (int64_t slice = 0; fits && slice < axis.count; ++slice) {
      holds[slice] = phases[slice % period];
      fits = !holds[slice] || allowed[slice];
    }
    if (fits) return Region{axis, holds, 2, true};
  }
  return region.parameters <= kMostRanges ? std::optional(region) : std::nullopt;
}

// For each slice, whether the device has values(frame, element) wherever it is known.
template <class Values>
std::vector<bool> SlicesWith(const Symptom& symptom, const Axis& axis, Values values) {
  std::vector<bool> with(axis.count, true);
  for (size_t frame = 0; frame < symptom.sightings.size(); ++frame) {
    const Sighting& sighting = symptom.sightings[frame];
    for (int64_t i = 0; i < std::ssize(sighting.known); ++i) {
      if (sighting.actual[i] != values(frame, i) && sighting.known[i])
        with[axis.SliceOf(i)] = false;
    }
  }
  return with;
}

Fault SkippedFault(const std::string& where, const std::string& what, int32_t value,
                   const std::function<bool(int64_t)>& skipped, int64_t parameters) {
  return Solved(
      {"outputs-skipped", fmt::format("{} is all that is in {}, as if never computed", what, where),
       Fault::Kind::kOutput,
       [=](AlteredLayer& layer) {
         // A float has its bits in `value`.
         const ElementType type =
             SizeOf(layer.output.type) == 4 ? ElementType::kInt32 : layer.output.type;
         layer.alter_output = [=](const LayerFrame&, Bytes& bytes) {
           for (size_t i = 0; i < bytes.size() / SizeOf(type); ++i) {
             if (skipped(static_cast<int64_t>(i))) StoreInteger(type, bytes.data(), i, value);
           }
         };
         return true;
       }},
      parameters);
}

// Slice s of the output gets slice sources[s]. With -1, it has whatever the device left there.
Fault MovedFault(std::string summary, const Axis& axis, std::function<int64_t(int64_t)> source_of,
                 int64_t parameters) {
  const auto alter = [axis, source_of = std::move(source_of)](AlteredLayer& layer) {
    layer.alter_output = [=, size = SizeOf(layer.output.type)](const LayerFrame& frame,
                                                               Bytes& bytes) {
      const Bytes right = bytes;
      for (int64_t i = 0; i < static_cast<int64_t>(bytes.size() / size); ++i) {
        const int64_t source = source_of(axis.SliceOf(i));
        if (source >= 0) {
          std::copy_n(&right[axis.Moved(i, source) * size], size, &bytes[i * size]);
        } else if (!frame.dumped.empty()) {
          std::copy_n(&frame.dumped[i * size], size, &bytes[i * size]);
        }
      }
    };
    return true;
  };
  return Solved({"output-moved", std::move(summary), Fault::Kind::kOutput, alter}, parameters);
}

// Those of a fault that says "all" or "none" would claim too much of a part.
std::string IdForPart(const Fault& fault) {
  static const std::map<std::string, std::string> kIds = {
      {"bias-dropped", "bias-differs"},
      {"per-channel-as-per-tensor", "multiplier-differs"},
      {"zero-point-ignored", "zero-point-differs"},
      {"activation-dropped", "clamp-differs"},
      {"weights-erased", "weight-differs"}};
  const auto found = kIds.find(fault.id);
  return found == kIds.end() ? fault.id : found->second;
}

Fault Confined(const Fault& fault, const Region& region) {
  const auto alter = [&fault, region](AlteredLayer& layer) {
    AlteredLayer faulty = layer;
    if (!fault.alter(faulty)) return false;
    layer.alter_output = [=](const LayerFrame& frame, Bytes& bytes) {
      const Bytes wrong = faulty.Run(frame);
      const size_t size = SizeOf(faulty.output.type);
      for (size_t byte = 0; byte < bytes.size(); ++byte) {
        if (region.Has(static_cast<int64_t>(byte / size))) bytes[byte] = wrong[byte];
      }
    };
    return true;
  };
  return Solved(OnLayer(IdForPart(fault),
                        fmt::format("in {} alone, {}", region.Name(), fault.summary), alter),
                region.parameters + 1);
}

}  // namespace

Proposals SolveRegion(const Symptom& symptom) {
  const TensorInfo& tensor = symptom.layer.output;
  const int32_t value = symptom.last().actual[symptom.last().wrong[0]];
  for (const Sighting& sighting : symptom.sightings) {
    if (std::ranges::any_of(sighting.wrong, [&](int64_t i) { return sighting.actual[i] != value; }))
      return {};
  }
  const auto byte = static_cast<uint8_t>(value);
  const bool is_zero_point = value == tensor.zero_point() && tensor.quantized();
  const bool is_paint = !is_zero_point && !IsCommon(tensor, value) && IsPaint(byte) &&
                        (SizeOf(tensor.type) == 1 || static_cast<uint8_t>(value >> 8) == byte);
  if (!is_zero_point && !is_paint && value != 0) return {};
  const std::string what = is_zero_point ? "the zero point" : fmt::format("0x{:02X}", byte);
  const Axes axes(tensor, symptom.layer.channel_axis);
  const auto flat = [&](const Axis& axis) {
    return SlicesWith(symptom, axis, [=](size_t, int64_t) { return value; });
  };
  for (const Axis& axis :
       {symptom.layer.channels(), axes.row, axes.column, axes.pixel, axes.value}) {
    const std::optional<Region> region = RegionWith(axis, WrongSlices(symptom, axis), flat(axis));
    if (!region) continue;
    // One range of bytes is a buffer's fault, unless zeros fill just some rows or channels.
    const bool whole =
        std::find(region->holds.begin(), region->holds.end(), false) == region->holds.end();
    const bool one_range = region->parameters == 1 && axis.count * axis.stride == axes.value.count;
    const bool of_picture = axis.noun != axes.pixel.noun && axis.noun != axes.value.noun &&
                            axis.count < axes.value.count;
    if ((whole || one_range) && (is_paint || (value == 0 && (whole || !of_picture)))) return {};
    Fault fault = SkippedFault(
        whole ? "the output" : region->Name(), what, value,
        [kept = *region](int64_t i) { return kept.Has(i); }, region->parameters);
    if (is_zero_point && axis.noun == axes.channel.noun && symptom.layer.convolution() != nullptr)
      fault.kindred = {"weight-differs", "bias-differs"};
    if (is_zero_point && axis.noun == axes.channel.noun && !region->regular)
      fault.doubt = "a wrong bias, multiplier or weights can silence a channel too";
    return {fault};
  }
  const Region rows{axes.row, flat(axes.row)}, columns{axes.column, flat(axes.column)};
  return {SkippedFault(
      rows.Name() + " and " + columns.Name(), what, value,
      [=](int64_t i) { return rows.Has(i) || columns.Has(i); }, 4)};
}

Proposals SolveShift(const Symptom& symptom) {
  constexpr int64_t kFurthest = 4096, kAnchors = 16;
  const TensorInfo& tensor = symptom.layer.output;
  const Sighting& last = symptom.last();
  std::vector<int64_t> anchors = last.Sample(16 * kAnchors, 0);
  std::erase_if(anchors, [&](int64_t i) { return IsCommon(tensor, last.actual[i]); });
  anchors.resize(std::min<size_t>(anchors.size(), kAnchors));
  const Axes axes(tensor, symptom.layer.channel_axis);
  Proposals proposals;
  std::multimap<double, Fault> with_gaps;
  for (const Axis& axis : {axes.row, axes.column, axes.channel, axes.pixel, axes.value}) {
    const int64_t count = axis.count;
    for (int64_t step = 2; step <= 2 * std::min(count / 2, kFurthest) + 1; ++step) {
      const int64_t late = step % 2 == 0 ? step / 2 : -step / 2;
      const auto inside = [=](int64_t slice) { return slice >= late && slice - late < count; };
      int agreeing = 0;
      const bool fits = std::ranges::all_of(anchors, [&](int64_t i) {
        if (!inside(axis.SliceOf(i))) return true;
        ++agreeing;
        return last.actual[i] == last.expected[i - late * axis.stride];
      });
      if (!fits || agreeing < 4) continue;
      const std::string summary =
          fmt::format("the right values lie {} too {}", Counted(step / 2, axis.noun),
                      late > 0 ? "late" : "early");
      proposals.push_back(MovedFault(
          summary + ", and wrap round", axis,
          [=](int64_t slice) { return (slice - late + count) % count; }, 1));
      // What is left over is not predicted, so the less of it the better.
      if (4 * std::abs(late) <= count)
        with_gaps.emplace(static_cast<double>(std::abs(late)) / static_cast<double>(count),
                          MovedFault(
                              summary, axis,
                              [=](int64_t slice) { return inside(slice) ? slice - late : -1; }, 1));
      break;
    }
  }
  for (auto& [share, fault] : with_gaps) proposals.push_back(std::move(fault));
  return proposals;
}

Proposals SolveSliceOrder(const Symptom& symptom) {
  constexpr size_t kListed = 4;
  const Axes axes(symptom.layer.output, symptom.layer.channel_axis);
  Proposals proposals;
  for (const Axis& axis : {axes.row, axes.column, axes.channel}) {
    const int64_t length = axes.value.count / axis.count;
    const auto holds = [&](int64_t slice, int64_t source) {
      return std::ranges::all_of(symptom.sightings, [&](const Sighting& sighting) {
        for (int64_t k = 0; k < length; ++k) {
          const int64_t i = axis.ElementOf(slice, k);
          if (sighting.actual[i] != sighting.expected[i + (source - slice) * axis.stride] &&
              sighting.known[i])
            return false;
        }
        return true;
      });
    };
    const auto source_of = [&](int64_t slice) -> int64_t {
      for (int64_t step = 2; step < 2 * axis.count; ++step) {
        const int64_t source = slice + (step % 2 == 0 ? -step / 2 : step / 2);
        if (source >= 0 && source < axis.count && holds(slice, source)) return source;
      }
      return -1;
    };
    // A slice of one clamped value equals any other such.
    const Sighting& last = symptom.last();
    const auto telling = std::ranges::find_if(
        last.wrong, [&](int64_t i) { return !IsCommon(symptom.layer.output, last.actual[i]); });
    if (length * std::ssize(symptom.sightings) < 4 || telling == last.wrong.end() ||
        source_of(axis.SliceOf(*telling)) < 0)
      continue;
    std::vector<int64_t> sources(axis.count);
    std::iota(sources.begin(), sources.end(), 0);
    std::vector<std::string> moves;
    const std::vector<int> wrong = WrongSlices(symptom, axis);
    const bool solved = std::ranges::all_of(wrong, [&](int slice) {
      sources[slice] = source_of(slice);
      if (moves.size() < kListed)
        moves.push_back(
            fmt::format("{0} {1} holds the values of {0} {2}", axis.noun, slice, sources[slice]));
      return sources[slice] >= 0;
    });
    if (!solved) continue;
    if (wrong.size() > kListed) moves.push_back("and so on in " + NameSlices(axis, wrong));
    proposals.push_back(MovedFault(
        Join(moves, "; "), axis, [sources](int64_t slice) { return sources[slice]; },
        std::ssize(wrong)));
    const int64_t slice = axis.SliceOf(*telling);
    for (int64_t other = 0; other < axis.count; ++other) {
      if (other != sources[slice] && holds(slice, other))
        proposals.back().doubt = fmt::format(
            "several {}s should have those same values, so a wrong input can give them too",
            axis.noun);
    }
  }
  return proposals;
}

Proposals SolvePartOfLayer(const Symptom& symptom) {
  constexpr int kMostRuns = 6;
  const Sighting& last = symptom.last();
  const AlteredLayer& layer = symptom.layer;
  const std::vector<int64_t> sample = last.Sample(24, 0);
  // One value throughout is a fill, which many faults would give in a part.
  std::set<int32_t> values;
  for (const int64_t i : sample) values.insert(last.actual[i]);
  if (!layer.works_by_value() || values.size() < 4) return {};
  const Axes axes(layer.output, layer.channel_axis);
  int runs = 0;
  // Many faults leave only the bias, which is then the simplest account.
  std::vector<const Fault*> faults = {&FindFault("products-missing")};
  for (const Fault& fault : Faults()) faults.push_back(&fault);
  for (const Fault* each : faults) {
    const Fault& fault = *each;
    AlteredLayer altered = layer;
    if (!fault.needs_description() || !fault.alter(altered) || !altered.works_by_value() ||
        Contradicts(altered, last.frame.inputs[0], sample,
                    [&](int64_t i) { return last.actual[i]; }))
      continue;
    if (++runs > kMostRuns) break;
    std::vector<Bytes> outputs;
    for (const Sighting& sighting : symptom.sightings)
      outputs.push_back(altered.Run(sighting.frame));
    const auto faulty = [&](size_t frame, int64_t i) {
      return LoadInteger(layer.output.type, outputs[frame].data(), i);
    };
    for (const Axis& axis : {layer.channels(), axes.row, axes.column, axes.pixel}) {
      // All pixels share their weights.
      if (fault.part() == FaultPart::kWeights && axis.noun != axes.channel.noun) break;
      const std::optional<Region> region =
          RegionWith(axis, WrongSlices(symptom, axis), SlicesWith(symptom, axis, faulty));
      if (!region) continue;
      Fault confined = Confined(fault, *region);
      if (each == faults[0] && axis.noun == axes.channel.noun)
        confined.kindred = {"weight-differs"};
      return {confined};
    }
  }
  return {};
}

}  // namespace bittrue
