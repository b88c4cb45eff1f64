#include "conformance/faults/discrepancy.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace bittrue {

int64_t Discrepancy::KnownCount() const {
  const std::vector<bool>& known = observed.known;
  return observed.whole() ? tensor.elements() : std::count(known.begin(), known.end(), true);
}

std::vector<int64_t> Discrepancy::WrongElements() const {
  const size_t size = SizeOf(tensor.type);
  std::vector<int64_t> wrong;
  for (size_t byte = 0; byte < observed.values.size(); ++byte) {
    if (observed.values[byte] == expected[byte]) continue;
    const auto element = static_cast<int64_t>(size == 1 ? byte : byte / size);
    if (IsKnown(element) && (wrong.empty() || wrong.back() != element)) wrong.push_back(element);
  }
  return wrong;
}

double Discrepancy::LargestError(const std::vector<int64_t>& wrong) const {
  double largest = 0;
  for (const int64_t i : wrong) largest = std::max(largest, std::abs(Actual(i) - Expected(i)));
  return largest;
}

bool Discrepancy::HoldOneValue(const std::vector<int64_t>& wrong) const {
  return std::ranges::all_of(wrong, [&](int64_t i) { return Actual(i) == Actual(wrong[0]); });
}

bool Discrepancy::CouldBePermutation() const {
  if (!observed.whole()) return true;
  std::array<int64_t, 256> surplus{};
  for (const uint8_t byte : observed.values) ++surplus[byte];
  for (const uint8_t byte : expected) --surplus[byte];
  return surplus == std::array<int64_t, 256>{};
}

bool IsCommon(const TensorInfo& tensor, double value) {
  if (value == tensor.zero_point()) return true;
  if (tensor.type == ElementType::kFloat32) return false;
  const Range range = RangeOf(tensor.type);
  return value == static_cast<double>(range.min) || value == static_cast<double>(range.max);
}

Surprise SurpriseOf(const Discrepancy& discrepancy, bool at_fault) {
  // Any slight fault tips the same near ties, so where an error of one lies says little.
  constexpr double kMostForOneStep = 4;
  const Discrepancy& d = discrepancy;
  const bool whole_layer = at_fault && d.observed.whole();
  std::vector<int64_t> wrong = d.WrongElements();
  // Two scores that add up to one are a single value.
  if (!at_fault && wrong.size() <= 2) return {};
  if (!whole_layer)
    std::erase_if(wrong, [&](int64_t i) { return IsCommon(d.tensor, d.Actual(i)); });
  if (wrong.empty()) return {};
  const auto known = static_cast<double>(d.KnownCount());
  const double place =
      at_fault ? std::log2(known / static_cast<double>(wrong.size())) / (whole_layer ? 1 : 2) : 0;
  // A zero point is a clamp's value only under a ReLU, and most of those have it at the type's end.
  const auto at_limit = [&](double value) {
    return IsCommon(d.tensor, value) && (value != d.tensor.zero_point() || value == 0 ||
                                         value == static_cast<double>(RangeOf(d.tensor.type).min));
  };
  // Scores crowd at the ends of their range, where many faults bring them to the same value. Those
  // of 16 bits stop a few steps short of the ends.
  const auto room = [&](double value) {
    const Range range = RangeOf(d.tensor.type);
    return at_fault ? INFINITY
                    : 2 * std::min({std::abs(value - d.tensor.zero_point()),
                                    value - static_cast<double>(range.min),
                                    static_cast<double>(range.max) - value});
  };
  Surprise surprise;
  bool moves_class = false;
  for (size_t k = 0; k < wrong.size() && surprise.all < 1000; ++k) {
    const double distance = std::abs(d.Actual(wrong[k]) - d.Expected(wrong[k]));
    if (SizeOf(d.tensor.type) == 2 && room(d.Actual(wrong[k])) < 256) continue;
    const double own = at_limit(d.Actual(wrong[k])) ? 2
                       : d.tensor.type == ElementType::kFloat32
                           ? 3
                           : 1 + std::log2(std::min(distance, room(d.Actual(wrong[k]))));
    moves_class |= distance >= 64;
    const double worth = distance == 1 ? std::min(own + place, kMostForOneStep) : own + place;
    surprise.Add({worth, worth});
  }
  // If the top score has moved by 64 or more, its class counts, as one among at most 16 likely
  // ones.
  if (!at_fault && moves_class) surprise.all += std::log2(std::clamp(known - 1, 1.0, 16.0));
  return surprise;
}

std::vector<int64_t> SampleOf(const std::vector<int64_t>& wrong, const std::vector<bool>& known,
                              int64_t elements, size_t wrong_count, size_t other_count) {
  // A large prime spreads them over rows, columns and channels alike.
  constexpr int64_t kStep = 2654435761;
  std::vector<int64_t> sample;
  for (int64_t k = 0; k < std::ssize(wrong) && sample.size() < wrong_count; ++k)
    sample.push_back(wrong[k * kStep % std::ssize(wrong)]);
  const int64_t span =
      known.empty() ? elements : known.rend() - std::find(known.rbegin(), known.rend(), true);
  for (int64_t k = 0; k < std::min(static_cast<int64_t>(other_count), span); ++k) {
    if (const int64_t i = k * kStep % span; known.empty() || known[i]) sample.push_back(i);
  }
  return sample;
}

}  // namespace bittrue
