#include "conformance/faults/solve.h"

#include <algorithm>
#include <cmath>

#include "conformance/faults/solvers.h"

namespace bittrue {
namespace {

using Solver = Proposals (*)(const Symptom&);

// The values are divided into parts. Each in turn is hidden from the solver, and then predicted.
constexpr uint64_t kFolds = 3;
constexpr double kAmpleBits = 64;
// With fewer wrong values for each of its numbers, a fault only restates them.
constexpr int64_t kValuesPerParameter = 4;

// By a hash, so that no part is a pattern of rows or channels.
uint64_t FoldOf(size_t frame, size_t element) {
  uint64_t mixed = (element + 1 + (frame << 40)) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 29)) * 0xBF58476D1CE4E5B9;
  return (mixed >> 32) % kFolds;
}

Symptom Hiding(Symptom symptom, uint64_t fold) {
  for (size_t frame = 0; frame < symptom.sightings.size(); ++frame) {
    Sighting& sighting = symptom.sightings[frame];
    for (size_t i = 0; i < sighting.known.size(); ++i) {
      if (FoldOf(frame, i) == fold) sighting.known[i] = false;
    }
    std::erase_if(sighting.wrong, [&](int64_t i) { return !sighting.known[i]; });
  }
  return symptom;
}

struct Prediction {
  int64_t hits = 0, misses = 0;
  double bits = 0;
};

void Predict(const Symptom& symptom, const Fault& fault, uint64_t fold, Prediction& prediction) {
  const TensorInfo& tensor = symptom.layer.output;
  for (size_t frame = 0; frame < symptom.sightings.size(); ++frame) {
    Sighting blind = symptom.sightings[frame];
    blind.frame.dumped = {};
    const std::optional<Bytes> bytes = symptom.Run(fault, blind);
    const std::vector<int32_t> found = bytes ? Widened(tensor.type, *bytes) : blind.expected;
    for (size_t i = 0; i < found.size(); ++i) {
      const int64_t actual = blind.actual[i], before = std::abs(actual - blind.expected[i]),
                    after = std::abs(actual - found[i]);
      if ((before == 0 && after == 0) || !blind.known[i] || FoldOf(frame, i) != fold) continue;
      // Fewer values bound the numbers less tightly, so a large error may be missed by a step.
      if (after > (before >= 4 ? 1 : 0)) {
        ++prediction.misses;
        continue;
      }
      ++prediction.hits;
      const bool tells_size = !IsCommon(tensor, static_cast<double>(actual));
      prediction.bits += 2 + (tells_size ? std::log2(std::min<int64_t>(before, 16)) / 2 : 0);
    }
  }
}

double PredictedBits(const Symptom& symptom, Solver solver, const Fault& fault) {
  Prediction prediction;
  for (uint64_t fold = 0; fold < kFolds && prediction.bits < kAmpleBits; ++fold) {
    const Symptom part = Hiding(symptom, fold);

    Proposals proposals = part.last().wrong.empty() ? Proposals() : solver(part);
    std::erase_if(proposals, [&](const Fault& other) {
      return other.part() != fault.part() || (proposals.size() > 1 && !part.Fits(other));
    });
    if (!proposals.empty()) Predict(symptom, proposals[0], fold, prediction);
  }
  return prediction.hits >= 2 * prediction.misses ? prediction.bits : 0;
}

bool ShowsOnlyLimits(const Symptom& symptom) {
  const Convolution* core = symptom.convolution();
  return core != nullptr && std::ranges::all_of(symptom.sightings, [&](const Sighting& sighting) {
           return std::ranges::all_of(sighting.wrong, [&](int64_t i) {
             return sighting.actual[i] <= core->stage.range.min ||
                    sighting.actual[i] >= core->stage.range.max;
           });
         });
}

void AddSolutions(const Symptom& symptom, Solver solver, std::vector<Fault>& solutions) {
  for (Fault& fault : solver(symptom)) {
    // One limit, range or weight is named however little shows it, since it rivals a signature.
    const bool of_limits = fault.part() == FaultPart::kClamp || fault.part() == FaultPart::kRegion;
    const bool rivals = (of_limits && fault.parameters == 1) ||
                        (fault.id == "weight-differs" && symptom.WrongCount() == 1);
    const bool restates = !rivals && symptom.WrongCount() < kValuesPerParameter * fault.parameters;
    if (restates || std::ranges::count(solutions, fault.id, &Fault::id) > 0 || !symptom.Fits(fault))
      continue;
    fault.predicted_bits = PredictedBits(symptom, solver, fault);
    if (!of_limits && ShowsOnlyLimits(symptom))
      fault.doubt = "every wrong value is at a limit, as any fault that makes the sums large gives";
    solutions.push_back(std::move(fault));
  }
}

}  // namespace

std::vector<int32_t> Widened(ElementType type, ByteSpan bytes) {
  std::vector<int32_t> values(bytes.size() / SizeOf(type));
  VisitType(SizeOf(type) == 4 ? ElementType::kInt32 : type, [&]<class T>(T) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<int32_t>(LoadAt<T>(bytes.data(), i));
  });
  return values;
}

Sighting::Sighting(const TensorInfo& tensor, std::vector<ByteSpan> inputs, ByteSpan right,
                   const Observation& observed)
    : frame{std::move(inputs), observed.whole() ? observed.values : ByteSpan()},
      right_bytes(right),
      expected(Widened(tensor.type, right)),
      actual(Widened(tensor.type, observed.values)),
      known(observed.known.empty() ? std::vector<bool>(expected.size(), true) : observed.known),
      wrong(Discrepancy{tensor, right, observed}.WrongElements()) {}

std::vector<int64_t> Sighting::Sample(size_t wrong_count, size_t other_count) const {
  return SampleOf(wrong, known, std::ssize(known), wrong_count, other_count);
}

int64_t Symptom::WrongCount() const {
  int64_t count = 0;
  for (const Sighting& sighting : sightings) count += std::ssize(sighting.wrong);
  return count;
}

const Convolution* Symptom::convolution() const {
  return layer.works_by_value() ? layer.convolution() : nullptr;
}

const std::vector<int64_t>& Symptom::SumsIn(const Sighting& sighting) const {
  if (sighting.sums.empty()) sighting.sums = layer.Sums(sighting.frame.inputs[0]);
  return sighting.sums;
}

std::optional<Bytes> Symptom::Run(const Fault& fault, const Sighting& sighting) const {
  AlteredLayer altered = layer;
  if ((fault.needs_description() && !layer.description) || !fault.alter(altered))
    return std::nullopt;
  if (fault.needs_description()) return altered.Run(sighting.frame);
  Bytes values = ToBytes(sighting.right_bytes);
  altered.alter_output(sighting.frame, values);
  return values;
}

bool Symptom::Fits(const Fault& fault) const {
  if (AlteredLayer altered = layer;
      fault.needs_description() &&
      (!layer.description || !fault.alter(altered) ||
       Contradicts(altered, last().frame.inputs[0], last().Sample(16, 16),
                   [&](int64_t i) { return last().actual[i]; })))
    return false;
  return std::all_of(sightings.rbegin(), sightings.rend(), [&](const Sighting& sighting) {
    const std::optional<Bytes> bytes = Run(fault, sighting);
    if (!bytes) return false;
    const std::vector<int32_t> found = Widened(layer.output.type, *bytes);
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] != sighting.actual[i] && sighting.known[i]) return false;
    }
    return true;
  });
}

bool Contradicts(const AlteredLayer& layer, ByteSpan input, const std::vector<int64_t>& elements,
                 const std::function<int64_t(int64_t)>& values) {
  // Only the low bits are stored.
  const int64_t modulus = int64_t{1} << 8 * std::min<size_t>(SizeOf(layer.output.type), 4);
  return layer.works_by_value() && std::ranges::any_of(elements, [&](int64_t i) {
           const std::optional<int64_t> value = layer.ValueAt(input, i);
           return value && (*value - values(i)) % modulus != 0;
         });
}

std::vector<int> WrongSlices(const Symptom& symptom, const Axis& axis) {
  std::vector<bool> is_wrong(axis.count);
  for (const Sighting& sighting : symptom.sightings) {
    for (const int64_t i : sighting.wrong) is_wrong[axis.SliceOf(i)] = true;
  }
  std::vector<int> slices;
  for (int slice = 0; slice < axis.count; ++slice) {
    if (is_wrong[slice]) slices.push_back(slice);
  }
  return slices;
}

std::vector<Fault> Solve(const Symptom& symptom, bool simple_only) {
  // A later row has more numbers, and could imitate an earlier one.
  static const std::vector<std::vector<Solver>> kSolvers = {
      {SolveRegion, SolveClamp, SolveOutputOffset, SolveStuckBits, SolveShift, SolveSliceOrder},
      {SolveTable, SolveMissingProducts, SolveOffsets, SolveInputChange},
      {SolveBiases, SolveMultipliers, SolvePartOfLayer, SolveWeights},
      {SolveBiasesAndMultipliers},
      {SolveInput}};
  std::vector<Fault> solutions;
  for (const std::vector<Solver>& row : kSolvers) {
    for (const Solver solver : row) AddSolutions(symptom, solver, solutions);
    if (simple_only || !solutions.empty()) break;
  }
  std::stable_partition(solutions.begin(), solutions.end(),
                        [](const Fault& fault) { return fault.predicted_bits > 0; });
  return solutions;
}

}  // namespace bittrue
