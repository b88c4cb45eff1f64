// Faults that show in the values alone: a clamp, an offset, a stuck bit, another table.
#include <algorithm>
#include <bit>
#include <map>

#include "base/text.h"
#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

bool HoldsNumbers(const TensorInfo& tensor) {
  return SizeOf(tensor.type) <= 2 && tensor.type != ElementType::kBool;
}

template <class Holds>
bool HoldsForEveryError(const Symptom& symptom, Holds holds) {
  return std::ranges::all_of(symptom.sightings, [&](const Sighting& sighting) {
    return std::ranges::all_of(
        sighting.wrong, [&](int64_t i) { return holds(sighting.expected[i], sighting.actual[i]); });
  });
}

// For each stored value of the argument.
using ValueTable = std::map<int32_t, int32_t>;

// The layer's own, for every value of an 8-bit argument, or for those of `seen`.
ValueTable RightTable(const Symptom& symptom, const ValueTable& seen) {
  const ElementType type = symptom.argument_type;
  std::vector<int32_t> arguments;
  for (int64_t x = RangeOf(type).min; x <= RangeOf(type).max; ++x) {
    if (SizeOf(type) == 1 || seen.contains(static_cast<int32_t>(x)))
      arguments.push_back(static_cast<int32_t>(x));
  }
  const size_t count = symptom.last().expected.size();
  ValueTable table;
  for (size_t first = 0; first < arguments.size(); first += count) {
    const size_t part = std::min(count, arguments.size() - first);
    Bytes input(count * SizeOf(type));
    for (size_t k = 0; k < part; ++k) StoreInteger(type, input.data(), k, arguments[first + k]);
    const Bytes output = symptom.function(input);
    for (size_t k = 0; k < part; ++k) {
      table[arguments[first + k]] =
          static_cast<int32_t>(LoadInteger(symptom.layer.output.type, output.data(), k));
    }
  }
  return table;
}

Fault TableFault(const Symptom& symptom, std::string summary, ValueTable table,
                 int64_t parameters) {
  const auto look_up = [table = std::move(table), from = symptom.argument_type,
                        to = symptom.layer.output.type](const LayerFrame& frame, Bytes& bytes) {
    for (size_t i = 0; i < bytes.size() / SizeOf(to); ++i) {
      const auto entry =
          table.find(static_cast<int32_t>(LoadInteger(from, frame.inputs[0].data(), i)));
      if (entry != table.end()) StoreInteger(to, bytes.data(), i, entry->second);
    }
  };
  return Solved({"table-differs", std::move(summary), Fault::Kind::kOutput,
                 [look_up](AlteredLayer& layer) {
                   layer.alter_output = look_up;
                   return true;
                 }},
                parameters);
}

// The right table under another index, where that gives all that was seen. What lies past the
// table's ends is the device's own.
std::optional<ValueTable> Reindexed(const ValueTable& right, const ValueTable& seen,
                                    const std::function<int32_t(int32_t)>& index) {
  ValueTable table = seen;
  size_t telling = 0;
  for (const auto& [x, value] : right) {
    const auto entry = right.find(index(x));
    if (entry == right.end()) continue;
    if (table.try_emplace(x, entry->second).first->second != entry->second) return std::nullopt;
    telling += seen.contains(x) && entry->second != value ? 1 : 0;
  }
  return telling >= 4 ? std::optional(table) : std::nullopt;
}

std::string DescribeEntries(const ValueTable& right, const ValueTable& changed) {
  constexpr size_t kListed = 6;
  std::vector<std::string> entries;
  int largest = 0;
  for (const auto& [x, value] : changed) {
    largest = std::max(largest, std::abs(value - right.at(x)));
    if (entries.size() < kListed)
      entries.push_back(fmt::format("{} gives {}, not {}", x, value, right.at(x)));
  }
  return fmt::format("the layer is another function of its input, in {} and by up to {}: {}{}",
                     Counted(std::ssize(changed), "value"), largest, Join(entries, "; "),
                     changed.size() > kListed ? "; and so on" : "");
}

}  // namespace

Proposals SolveClamp(const Symptom& symptom) {
  const TensorInfo& tensor = symptom.layer.output;
  if (!HoldsNumbers(tensor)) return {};
  AlteredLayer layer = symptom.layer;
  const bool described = layer.description && !layer.description->post_op;
  const Range type = RangeOf(tensor.type), own = described ? layer.clamp() : type;
  Range seen{type.max, type.min}, right = seen;
  std::array<int64_t, 2> at_ends{};
  for (const bool counts : {false, true}) {
    for (const Sighting& sighting : symptom.sightings) {
      for (size_t i = 0; i < sighting.known.size(); ++i) {
        const int64_t actual = sighting.actual[i], expected = sighting.expected[i];
        if (!sighting.known[i]) continue;
        seen = {std::min(seen.min, actual), std::max(seen.max, actual)};
        right = {std::min(right.min, expected), std::max(right.max, expected)};
        at_ends[0] += counts && actual == seen.min ? 1 : 0;
        at_ends[1] += counts && actual == seen.max ? 1 : 0;
      }
    }
  }
  // Values beyond the layer's limit show another one only if they gather at it.
  const Range used{seen.min < own.min     ? (at_ends[0] >= 4 ? seen.min : type.min)
                   : right.min < seen.min ? seen.min
                                          : own.min,
                   seen.max > own.max     ? (at_ends[1] >= 4 ? seen.max : type.max)
                   : right.max > seen.max ? seen.max
                                          : own.max};
  const auto clamped = [&](int64_t expected, int64_t actual) {
    return actual == used.min || actual == used.max || expected == own.min || expected == own.max;
  };
  if (seen.min == seen.max || !HoldsForEveryError(symptom, clamped)) return {};
  std::vector<std::string> changes;
  if (used.min != own.min) {
    changes.push_back(fmt::format("the lower clamp is {}, not {}{}", used.min, own.min,
                                  used.min == tensor.zero_point() ? ", as in a ReLU" : ""));
  }
  if (used.max != own.max)
    changes.push_back(fmt::format("the upper clamp is {}, not {}", used.max, own.max));
  const std::string summary = Join(changes, ", and ");
  const auto set_clamp = [used](AlteredLayer& altered) {
    altered.clamp() = used;
    return true;
  };
  return {Solved(described ? OnLayer("clamp-differs", summary, set_clamp)
                           : OnValues("clamp-differs", summary,
                                      [used](int64_t value) { return used.Clamp(value); }),
                 std::ssize(changes))};
}

Proposals SolveOutputOffset(const Symptom& symptom) {
  const TensorInfo& tensor = symptom.layer.output;
  if (!HoldsNumbers(tensor)) return {};
  const Sighting& last = symptom.last();
  std::map<int32_t, int> offsets;
  for (const int64_t i : last.Sample(256, 0)) {
    if (!IsCommon(tensor, last.actual[i]) && !IsCommon(tensor, last.expected[i]))
      ++offsets[last.actual[i] - last.expected[i]];
  }
  if (offsets.empty() || offsets.size() > 32) return {};
  const int32_t more =
      std::ranges::max_element(offsets, {}, [](const auto& entry) { return entry.second; })->first;
  const std::string summary = fmt::format("the output's zero point is {}, not {}",
                                          tensor.zero_point() + more, tensor.zero_point());
  const auto moved = [more](int32_t zero_point) { return zero_point + more; };
  const Range type = RangeOf(tensor.type);
  return {Solved(OutputZeroPointFault(summary, moved, false), 1),
          Solved(OutputZeroPointFault(summary, moved, true), 1),
          Solved(OnValues("zero-point-differs", summary,
                          [=](int64_t value) { return type.Clamp(value + more); }),
                 1),
          Solved(OnValues("zero-point-differs", summary + ", and values wrap past the type's end",
                          [=](int64_t value) { return value + more; }),
                 1)};
}

Proposals SolveStuckBits(const Symptom& symptom) {
  const TensorInfo& tensor = symptom.layer.output;
  if (!HoldsNumbers(tensor)) return {};
  const uint32_t all = (1U << 8 * SizeOf(tensor.type)) - 1;
  uint32_t cleared = 0, set = 0;
  const bool few = HoldsForEveryError(symptom, [&](uint32_t expected, uint32_t actual) {
    cleared |= expected & ~actual & all;
    set |= actual & ~expected & all;
    return std::popcount(cleared | set) <= 4 * std::popcount(all) / 8;
  });
  const bool inverted = set == cleared && std::has_single_bit(set);
  if (!few || ((set & cleared) != 0 && !inverted)) return {};
  std::vector<std::string> changes;
  for (int bit = 0; bit < std::popcount(all); ++bit) {
    if (((set | cleared) >> bit & 1) != 0)
      changes.push_back(fmt::format("bit {} is always {}", bit,
                                    inverted                ? "inverted"
                                    : (set >> bit & 1) != 0 ? "1"
                                                            : "0"));
  }
  return {Solved(OnValues("output-bits", Join(changes, ", "),
                          [=](int64_t value) {
                            return inverted ? value ^ set : (value | set) & ~int64_t{cleared};
                          }),
                 std::ssize(changes))};
}

Proposals SolveTable(const Symptom& symptom) {
  if (!symptom.function || !HoldsNumbers(symptom.layer.output)) return {};
  ValueTable seen;
  for (const Sighting& sighting : symptom.sightings) {
    for (size_t i = 0; i < sighting.known.size(); ++i) {
      const auto x = static_cast<int32_t>(
          LoadInteger(symptom.argument_type, sighting.frame.inputs[0].data(), i));
      if (sighting.known[i] &&
          seen.try_emplace(x, sighting.actual[i]).first->second != sighting.actual[i])
        return {};
    }
  }
  const ValueTable right = RightTable(symptom, seen);
  Proposals proposals;
  const auto propose = [&](std::string summary, const std::function<int32_t(int32_t)>& index) {
    if (std::optional<ValueTable> table = Reindexed(right, seen, index))
      proposals.push_back(TableFault(symptom, std::move(summary), std::move(*table), 1));
  };
  if (SizeOf(symptom.argument_type) == 1) {
    const auto least = static_cast<int32_t>(RangeOf(symptom.argument_type).min);
    propose("the table is indexed by the byte with the other sign, 128 entries away",
            [=](int32_t x) { return ((x - least) ^ 0x80) + least; });
    for (int32_t step = 2; step <= 2 * 64; ++step) {
      const int32_t late = step % 2 == 0 ? step / 2 : -step / 2;
      propose(fmt::format("the table is read {} {} {}", step / 2, step < 4 ? "entry" : "entries",
                          late > 0 ? "late" : "early"),
              [=](int32_t x) { return x + late; });
    }
  }
  ValueTable changed = seen;
  std::erase_if(changed, [&](const auto& entry) { return right.at(entry.first) == entry.second; });
  proposals.push_back(
      TableFault(symptom, DescribeEntries(right, changed), changed, std::ssize(changed)));
  return proposals;
}

}  // namespace bittrue
