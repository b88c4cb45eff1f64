#include "conformance/evidence/placement.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

using Kind = Cell::Kind;
using Positions = std::vector<int64_t>;  // Of each run's first element, within the window.

// Comparisons that the search for lost rows may cost, before it looks for a single gap only.
constexpr int64_t kMostSearchSteps = 100'000'000;

Observation::Bounds BoundsOf(const Cell& cell, ElementType type, int64_t element) {
  const double nearest = LoadReal(type, &cell.bits, 0);
  return {element, nearest - cell.below, nearest + cell.above, cell.kind == Kind::kRounded};
}

int64_t UsualLength(const Reading& reading) {
  std::map<int64_t, int64_t> cells;
  for (const Run& run : reading) cells[std::ssize(run.cells)] += std::ssize(run.cells);
  return std::max_element(cells.begin(), cells.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

class Placer {
 public:
  Placer(const Reading& reading, ElementType type, int64_t count, ByteSpan expected)
      : reading_(reading),
        type_(type),
        count_(count),
        expected_(expected),
        missing_(count - CellCount(reading)) {}

  Positions Contiguous() const {
    Positions positions;
    int64_t next = 0;
    for (const Run& run : reading_) {
      positions.push_back(run.position.value_or(next));
      next += std::ssize(run.cells);
    }
    return positions;
  }

  int64_t Errors(const Positions& positions) const {
    int64_t errors = 0;
    for (size_t i = 0; i < positions.size(); ++i) errors += Errors(reading_[i], positions[i]);
    return errors;
  }

  // A label is an offset if it advances as the values do, in elements, bytes or rows.
  std::optional<Positions> ByLabels() const {
    for (const size_t label : {0, 1}) {
      for (const int radix : {10, 16, 8}) {
        Positions labels;
        for (const Run& run : reading_) {
          const std::optional<int64_t> value =
              label < run.labels.size() ? ReadInteger(run.labels[label], radix) : std::nullopt;
          if (value && *value >= 0 && *value < int64_t{1} << 48) labels.push_back(*value);
        }
        if (labels.size() != reading_.size() || labels.size() < 2) continue;
        const auto size = static_cast<int64_t>(SizeOf(type_));
        for (const auto& [times, per] :
             {std::pair<int64_t, int64_t>{1, 1}, {1, size}, {UsualLength(reading_), 1}}) {
          if (std::optional<Positions> found = Scaled(labels, times, per)) return found;
        }
      }
    }
    return std::nullopt;
  }

  // Finds the shifts, never decreasing, with the fewest errors. Each gap costs `penalty` errors.
  Positions ByValues(double penalty) const {
    const std::vector<int64_t> shifts = PossibleShifts();
    Positions positions = Contiguous();
    std::vector<double> cost(shifts.size(), penalty);
    cost[0] = 0;
    std::vector<std::vector<int32_t>> from(reading_.size(), std::vector<int32_t>(shifts.size()));
    for (size_t i = 0; i < reading_.size(); ++i) {
      std::pair<double, size_t> cheapest = {cost[0], 0};
      for (size_t s = 0; s < shifts.size(); ++s) {
        cheapest = std::min(cheapest, {cost[s], s});
        const bool jumps = cheapest.first + penalty < cost[s];
        from[i][s] = static_cast<int32_t>(jumps ? cheapest.second : s);
        cost[s] = (jumps ? cheapest.first + penalty : cost[s]) +
                  static_cast<double>(Errors(reading_[i], positions[i] + shifts[s]));
      }
    }
    size_t s = std::min_element(cost.begin(), cost.end()) - cost.begin();
    for (size_t i = reading_.size(); i-- > 0; s = from[i][s]) positions[i] += shifts[s];
    return positions;
  }

 private:
  int64_t Errors(const Run& run, int64_t position) const {
    if (expected_.empty()) return 0;
    const size_t size = SizeOf(type_);
    int64_t errors = 0;
    for (const Cell& cell : run.cells) {
      if (cell.kind == Kind::kExact) {
        errors += std::memcmp(&cell.bits, &expected_[position * size], size) != 0 ? 1 : 0;
      } else {
        const Observation::Bounds bounds = BoundsOf(cell, type_, position);
        const double value = LoadReal(type_, expected_.data(), position);
        errors += bounds.low <= value && value <= bounds.high ? 0 : 1;
      }
      ++position;
    }
    return errors;
  }

  std::optional<Positions> Scaled(const Positions& labels, int64_t times, int64_t per) const {
    Positions positions = {0};
    size_t adjoining = 0;
    for (size_t i = 1; i < labels.size(); ++i) {
      const int64_t step = labels[i] - labels[i - 1], length = std::ssize(reading_[i - 1].cells);
      if (step <= 0 || step > count_ * per || step * times % per != 0 ||
          step * times / per < length)
        return std::nullopt;
      adjoining += step * times / per == length ? 1 : 0;
      positions.push_back(positions.back() + step * times / per);
    }
    const int64_t room = count_ - positions.back() - std::ssize(reading_.back().cells);
    if (room < 0 || adjoining * 2 < labels.size() - 1) return std::nullopt;
    // Labels that start above 0 are addresses, count from 1, or have lost their first row.
    std::optional<Positions> best;
    const int64_t stated = std::min(labels[0], count_ * per) * times / per;
    for (const int64_t start : {stated, stated - times, int64_t{0}, room}) {
      if (start < 0 || start > room ||
          (best && (labels[0] == 0 || (start == room && room > count_ / 2))))
        continue;
      Positions moved = positions;
      for (int64_t& position : moved) position += start;
      if (!best || Errors(moved) < Errors(*best)) best = std::move(moved);
    }
    return best;
  }

  // Whole rows, and perhaps a short one; or any number, where rows vary in length.
  std::vector<int64_t> PossibleShifts() const {
    int64_t step = 0;
    for (size_t i = 0; i + 1 < reading_.size(); ++i)
      step = std::gcd(step, std::ssize(reading_[i].cells));
    if (step == 0) step = std::ssize(reading_[0].cells);
    const int64_t work = CellCount(reading_) + 8 * std::ssize(reading_);
    if (missing_ / step > kMostSearchSteps / work) return {0, missing_};
    std::vector<int64_t> shifts;
    for (int64_t shift = 0; shift <= missing_; ++shift) {
      if (shift % step == 0 || (missing_ - shift) % step == 0) shifts.push_back(shift);
    }
    return shifts;
  }

  const Reading& reading_;
  ElementType type_;
  int64_t count_;
  ByteSpan expected_;
  int64_t missing_;
};

void Fill(const Reading& reading, const Positions& positions, const TensorInfo& tensor,
          int64_t first, PlacedValues& placement) {
  Observation& seen = placement.observation;
  const size_t size = SizeOf(tensor.type);
  seen.values.resize(tensor.bytes());
  seen.known.resize(tensor.elements());
  for (size_t i = 0; i < reading.size(); ++i) {
    int64_t element = first + positions[i];
    for (const Cell& cell : reading[i].cells) {
      std::memcpy(&seen.values[element * size], &cell.bits, size);
      seen.known[element] = cell.kind == Kind::kExact;
      if (cell.kind != Kind::kExact && cell.below < INFINITY)
        seen.bounds.push_back(BoundsOf(cell, tensor.type, element));
      placement.undetermined += cell.kind == Kind::kUndetermined ? 1 : 0;
      if (cell.kind == Kind::kImpossible && placement.impossible++ == 0)
        placement.impossible_line = reading[i].line;
      ++element;
    }
  }
  if (std::find(seen.known.begin(), seen.known.end(), false) == seen.known.end())
    seen.known.clear();
}

}  // namespace

int64_t CellCount(const Reading& reading) {
  int64_t count = 0;
  for (const Run& run : reading) count += std::ssize(run.cells);
  return count;
}

void DropDamagedRuns(Reading& reading) {
  if (reading.size() < 3 || reading[0].position) return;
  if (reading.front().labels != reading.back().labels) {
    const auto twice = [](const Run& a, const Run& b) {
      return !a.labels.empty() && a.labels == b.labels &&
             std::equal(a.cells.begin(), a.cells.end(), b.cells.begin(), b.cells.end(),
                        [](const Cell& x, const Cell& y) { return x.bits == y.bits; });
    };
    reading.erase(std::unique(reading.begin(), reading.end(), twice), reading.end());
  }
  const int64_t usual = UsualLength(reading);
  const auto odd = [&](const Run& run) { return std::ssize(run.cells) != usual; };
  const int64_t count = std::count_if(reading.begin(), reading.end() - 1, odd);
  if (count * 4 <= std::ssize(reading) && count <= std::max<int64_t>(2, std::ssize(reading) / 50))
    reading.erase(std::remove_if(reading.begin(), reading.end() - 1, odd), reading.end() - 1);
}

PlacedValues Place(Reading reading, const TensorInfo& tensor, PrintedRange window,
                   ByteSpan expected) {
  if (CellCount(reading) < window.count && reading.back().may_be_cut && CellCount(reading) > 1) {
    reading.back().cells.pop_back();
    if (reading.back().cells.empty()) reading.pop_back();
  }
  const size_t size = SizeOf(tensor.type);
  const Placer placer(reading, tensor.type, window.count,
                      expected.empty() ? expected : expected.subspan(window.first * size));
  const int64_t present = CellCount(reading), missing = window.count - present;
  PlacedValues placement;
  Positions positions = placer.Contiguous();
  if (missing > 0 && !reading[0].position) {
    // With less than half there, it is a prefix: a few rows would fit somewhere by chance.
    const bool nearly_whole = missing <= present;
    if (std::optional<Positions> labelled = placer.ByLabels()) {
      positions = std::move(*labelled);
    } else if (const int64_t errors = nearly_whole ? placer.Errors(positions) : 0; errors > 0) {
      positions = placer.ByValues(0.25);
      const bool explains_all = placer.Errors(positions) == 0;
      placement.ambiguous = explains_all && errors <= 2;
      if (!explains_all)
        positions = placer.ByValues(1.5 + static_cast<double>(UsualLength(reading)) / 4);
    }
    int64_t next = 0;
    for (size_t i = 0; i < reading.size(); ++i) {
      if (positions[i] > next)
        placement.holes.push_back({window.first + next, positions[i] - next, reading[i].line});
      next = positions[i] + std::ssize(reading[i].cells);
    }
    if (next < window.count && nearly_whole)
      placement.holes.push_back({window.first + next, window.count - next, reading.back().line});
  }
  Fill(reading, positions, tensor, window.first, placement);
  return placement;
}

}  // namespace bittrue
