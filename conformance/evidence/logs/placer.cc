#include "conformance/evidence/logs/placer.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/evidence/logs/placement.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

struct Attempt {
  PlacedValues placement;
  int64_t agreeing = 0;  // Bytes.
  bool only_guessed_gaps = false;
};

Attempt Try(const Printout& printout, Notation notation, const TensorInfo& tensor,
            const PrintingHabits& habits, ByteSpan expected) {
  Placer placer(printout, notation, tensor, habits, expected);
  Attempt attempt{placer.Place(), 0, placer.only_guessed_gaps()};
  PlacedValues& placed = attempt.placement;
  if (expected.empty() && !placed.doubt.empty()) placed.seen = {};
  if (placed.seen.values.empty()) return attempt;
  const Differences found =
      placed.seen.Against(tensor, expected.empty() ? placed.seen.values : expected);
  placed.compared = found.compared;
  placed.differs = found.differ();
  attempt.agreeing = (found.compared + placed.undetermined - found.errors) *
                     static_cast<int64_t>(SizeOf(tensor.type));
  return attempt;
}

// A checksum beside the values tells damage on the way from a wrong value.
void AddChecksum(uint32_t crc, const TensorInfo& tensor, ByteSpan expected, Attempt& attempt) {
  PlacedValues& placed = attempt.placement;
  const bool right = expected.empty() || Crc32(expected) == crc;
  const bool whole = !placed.seen.values.empty() && placed.seen.known.empty();
  const bool contradicts = whole && Crc32(placed.seen.values) != crc;
  if ((right && placed.differs) || (contradicts && !placed.differs)) {
    placed = {.doubt =
                  "its values contradict its own checksum, so one of them was damaged on the way"};
    return;
  }
  if (!contradicts) placed.seen.crc32 = crc;
  if (attempt.only_guessed_gaps && right) placed.doubt.clear();
  placed.compared = tensor.elements();
  placed.differs = !right;
}

}  // namespace

PlacedValues Placer::Place() {
  if (printed_.impossible > 0) {
    result_.doubt =
        fmt::format("no element of {} prints as {} here, the first on line {}", Describe(tensor_),
                    Counted(printed_.impossible, "value"), printed_.impossible_line);
    return result_;
  }
  if (IsElided(printout_.rows)) {
    PlaceElided();
  } else if (count_ > 0) {
    SetWindow();
    if (!PlaceByIndex() && !PlaceByOffsets()) PlaceInOrder();
  }
  DropUncertainErrors();
  Fill();
  return std::move(result_);
}

bool Placer::Agrees(int cell, int64_t element) const {
  if (element < 0 || element >= tensor_.elements()) return false;
  if (expected_.empty() ||
      std::memcmp(&printed_.values[cell * size_], &expected_[element * size_], size_) == 0)
    return true;
  const auto bounds =
      std::ranges::lower_bound(printed_.bounds, cell, {}, &Observation::Bounds::element);
  if (bounds == printed_.bounds.end() || bounds->element != cell) return false;
  const double value = LoadReal(tensor_.type, expected_.data(), element);
  return bounds->low <= value && value <= bounds->high;
}

int Placer::AgreeingFrom(int cell, int element, int most) const {
  int length = 0;
  while (length < most && cell + length < count_ && Agrees(cell + length, element + length))
    ++length;
  return length;
}

// The values after this one agree where they would follow it, and vary too much for chance.
bool Placer::IsAnchored(int cell, int element) const {
  int errors = 0, changes = 0;
  for (int k = 1; k <= 48 && cell + k < count_ && changes < 12; ++k) {
    const uint8_t* value = &printed_.values[(cell + k) * size_];
    const bool agrees = Agrees(cell + k, element + k);
    errors += agrees ? 0 : 1;
    changes += agrees && std::memcmp(value, value - size_, size_) != 0 ? 1 : 0;
  }
  return changes == 12 && errors <= 3;
}

void Placer::Doubt(std::string why) {
  if (result_.doubt.empty() || only_guessed_gaps_) result_.doubt = std::move(why);
  only_guessed_gaps_ = false;
}

// The row that holds a value.
LogRow Placer::RowOf(int cell) const {
  LogRows rows = printout_.rows;
  LogRow row;
  for (size_t k = 0; k == 0 || (k < printed_.row_ends.size() && printed_.row_ends[k - 1] <= cell);
       ++k)
    row = rows.Take().value_or(LogRow{});
  return row;
}

void Placer::SetWindow() {
  const auto unit = static_cast<int64_t>(heading_.first_in_bytes ? size_ : 1);
  if (count_ == end_) return;
  if (heading_.first) {
    end_ = static_cast<int>(std::min<int64_t>(*heading_.first / unit, end_));
  } else if (heading_.last) {
    first_ = end_ - static_cast<int>(std::min<int64_t>(*heading_.last, end_));
  } else if (heading_.size == count_ || (printout_.usual_prefix > 0 && notation_.bytes == size_)) {
    end_ = std::min(end_, heading_.size == count_ ? count_ : printout_.usual_prefix);
  }
}

int Placer::UsualLength() const {
  std::map<int, int> cells;
  for (size_t k = 0; k < printed_.row_ends.size(); ++k) {
    const int length = printed_.row_ends[k] - (k == 0 ? 0 : printed_.row_ends[k - 1]);
    cells[length] += length;
  }
  return std::max(
      std::ranges::max_element(cells, {}, [](const auto& e) { return e.second; })->first, 1);
}

bool Placer::IsStatedPrefix() const {
  return heading_.limited || Trimmed(printout_.rows.packed, "\n ,]})").ends_with(kEllipsis);
}

// Values that stop early are a prefix only if they look meant to.
void Placer::JudgeEnd(int reached) {
  const LogRow last = RowOf(count_);
  if (reached >= end_ || (IsStatedPrefix() && !heading_.first)) return;
  const bool limit_is_stated = end_ - first_ < tensor_.elements();
  if (printout_.one_line && !limit_is_stated && !last.remark) return;
  result_.breaks_off = printout_.ends_log;
  if (!result_.breaks_off && !limit_is_stated && reached * 2 <= end_ && !last.remark) return;
  result_.holes.push_back({reached, end_ - reached, last.line});
  if (!result_.breaks_off) GuessGaps();
}

void Placer::GuessGaps() {
  only_guessed_gaps_ = result_.doubt.empty() || only_guessed_gaps_;
  if (!result_.doubt.empty()) return;
  result_.doubt = fmt::format(
      "it has {} of {} values: lines were lost or garbled, or the device's tensor is smaller",
      count_, end_ - first_);
}

void Placer::PlaceInOrder() {
  const int wanted = end_ - first_, usual = UsualLength();
  size_t k = 0;

  printout_.rows.ForEach([&](const LogRow& row) {
    const int length = printed_.row_ends[k] - (k == 0 ? 0 : printed_.row_ends[k - 1]);
    const bool last = ++k == printed_.row_ends.size();
    irregular_ |= row.split || (!last && row.remark && length != usual);
  });

  // A memory dump runs on to the end of its row.
  const size_t row_bytes = count_ * size_ % 16 == 0 ? 16 : notation_.bytes;
  const bool padded =
      count_ > wanted && notation_.hex() && RoundUp(wanted * size_, row_bytes) == count_ * size_;
  if (padded) places_.resize(certain_ = count_ = wanted);
  std::iota(places_.begin(), places_.end(), first_);
  if (count_ == wanted && !irregular_ && !printout_.uncertain) return;
  Align();
  if (count_ > wanted)
    Doubt(fmt::format("it has {} values, where {} were expected of {}", count_, wanted,
                      Describe(tensor_)));
}

// Follows the simulation, and skips ahead where the values go on further down.
void Placer::Align() {
  int64_t budget = 100'000 + int64_t{64} * end_;
  int cell = 0, element = first_;
  for (; cell < count_ && element < end_; places_[cell++] = element++) {
    if (Agrees(cell, element)) continue;
    int best = element, longest = 1 + AgreeingFrom(cell + 1, element + 1, 255);
    longest = cell + longest == count_ ? longest - 1 : longest;
    for (int later = element + 1;
         later < end_ && longest < std::min(256, count_ - cell) && budget > 0; ++later) {
      const int length = AgreeingFrom(cell, later, 256);
      budget -= 1 + length;
      if (length > longest && length >= std::min(8, count_ - cell))
        std::tie(best, longest) = std::pair(later, length);
    }
    if (best == element && (budget <= 0 || longest < 8) && !IsAnchored(cell, element)) break;
    certain_ = std::min(certain_, cell);
    if (best > element && result_.holes.size() < 64)
      result_.holes.push_back({element, best - element, RowOf(cell).line});
    element = best;
  }
  if (result_.holes.empty() && IsPlainPrefix()) {
    certain_ = count_;
    return;
  }
  std::fill(places_.begin() + cell, places_.end(), kUnplaced);
  if (cell < count_ && count_ <= end_ - first_) {
    return Doubt(
        fmt::format("it has {} of {} values, and those from line {} on differ; lines may be lost "
                    "or garbled, so their places are unknown",
                    count_, end_ - first_, RowOf(cell).line));
  }
  if (!result_.holes.empty()) GuessGaps();
  JudgeEnd(element);
}

// One line that no loss of values from it would explain.
bool Placer::IsPlainPrefix() const {
  if (printout_.uncertain || count_ >= end_ || end_ - first_ < tensor_.elements() ||
      printed_.row_ends.size() > 1 || !(printout_.one_line || IsStatedPrefix()) ||
      (RowOf(0).remark && !IsStatedPrefix()))
    return false;
  int cell = 0;
  for (int element = 0; element < 2 * count_ + 8 && cell < count_; ++element)
    cell += Agrees(cell, element) ? 1 : 0;
  return cell < count_;
}

// The last number of a text may have lost its last digits.
bool Placer::IsCutShort() const {
  std::string_view values = RowOf(count_).values, last, before;
  for (std::string_view number; !(number = TakeNumber(values)).empty();)
    before = std::exchange(last, number);
  const bool agrees = Agrees(count_ - 1, places_.back());
  if (notation_.style == Notation::Style::kDecimal) {
    const int64_t value = agrees ? 0 : LoadInteger(tensor_.type, expected_.data(), places_.back());
    return !agrees && (std::to_string(value).starts_with(last) ||
                       std::to_string(value & ((int64_t{1} << std::min<size_t>(8 * size_, 32)) - 1))
                           .starts_with(last));
  }
  if (notation_.hex())
    return !agrees &&
           (last.size() < before.size() || last.size() % 2 == 1 || last.starts_with("ff"));
  const auto decimals = [](std::string_view real) {
    return real.size() - std::min(real.find('.'), real.size());
  };
  // With a value on each line, the lines before show whether the number of decimals is fixed.
  constexpr int kLinesBefore = 4;
  if (before.empty() && count_ > kLinesBefore) {
    std::set<size_t> counts;
    for (int cell = count_ - 1 - kLinesBefore; cell < count_ - 1; ++cell) {
      std::string_view row = RowOf(cell).values;
      counts.insert(decimals(TakeNumber(row)));
    }
    if (counts.size() == 1) return decimals(last) < *counts.begin();
  }
  const bool shorter = before.empty() || decimals(last) < decimals(before);
  return agrees ? shorter && before.ends_with('0') && decimals(before) > 2
                : shorter || notation_.style == Notation::Style::kDecimalBytes;
}

void Placer::DropUncertainErrors() {
  if (printout_.ends_in_word && count_ > 0 && places_.back() != kUnplaced && IsCutShort()) {
    places_.back() = kUnplaced;
    result_.breaks_off = true;
    Doubt("the text ends within its last number, which may be cut short");
  }
  int dropped = kUnplaced;
  for (int cell = count_ - 1; cell >= certain_; --cell) {
    if (places_[cell] == kUnplaced || Agrees(cell, places_[cell]) ||
        IsAnchored(cell, places_[cell]))
      continue;
    places_[dropped = cell] = kUnplaced;
  }
  if (dropped != kUnplaced)
    Doubt(
        fmt::format("values from line {} on differ, but lines may be lost or garbled, so their "
                    "places are not certain",
                    RowOf(dropped).line));
}

void Placer::Fill() {
  Observation& seen = result_.seen;
  if (std::ranges::all_of(places_, [](int place) { return place == kUnplaced; })) return;
  seen.values.resize(tensor_.bytes());
  seen.known.resize(tensor_.elements());
  auto bounds = printed_.bounds.begin();
  for (int cell = 0; cell < count_; ++cell) {
    const bool exact = bounds == printed_.bounds.end() || bounds->element != cell;
    Observation::Bounds own = exact ? Observation::Bounds() : *bounds++;
    own.element = places_[cell];
    if (own.element == kUnplaced) continue;
    std::memcpy(&seen.values[own.element * size_], &printed_.values[cell * size_], size_);
    seen.known[own.element] = exact;
    if (!exact) seen.bounds.push_back(own);
    result_.undetermined += exact || own.counts ? 0 : 1;
  }
  std::ranges::sort(seen.bounds, {}, &Observation::Bounds::element);
  const auto same = [](const auto& a, const auto& b) { return a.element == b.element; };
  seen.bounds.erase(std::unique(seen.bounds.begin(), seen.bounds.end(), same), seen.bounds.end());
  if (std::ranges::find(seen.known, false) == seen.known.end()) seen.known.clear();
}

PlacedValues Place(const Printout& printout, const TensorInfo& tensor, const PrintingHabits& habits,
                   ByteSpan expected) {
  Attempt best;
  const std::vector<Notation> notations =
      printout.rows.packed.empty() ? std::vector<Notation>()
                                   : NotationsOf(printout.rows, *printout.heading, tensor, habits);
  for (const Notation& notation : notations) {
    Attempt attempt = Try(printout, notation, tensor, habits, expected);
    // A few values may agree in another notation by chance.
    const bool first = &notation == notations.data();
    if (first || attempt.agreeing >= best.agreeing + 4 ||
        (best.agreeing == 0 && !best.placement.doubt.empty() && attempt.placement.agrees())) {
      best = std::move(attempt);
    } else if (attempt.placement.agrees() && best.placement.differs &&
               attempt.agreeing > best.agreeing) {
      best = {{.doubt = "its numbers may be decimal or hexadecimal; print them with 0x"}};
    }
    if (best.placement.agrees()) break;
  }
  const Notation cut_off{Notation::Style::kReal, SizeOf(tensor.type), true};
  if (best.placement.differs && tensor.type == ElementType::kFloat32 && habits.fractions &&
      habits.significant < 8 && notations[0].style == cut_off.style &&
      Try(printout, cut_off, tensor, habits, expected).placement.agrees())
    best = {{.doubt = "its values agree only if their digits were cut off, and not rounded; print "
                      "them with %.9g"}};
  if (printout.crc32) AddChecksum(*printout.crc32, tensor, expected, best);
  return std::move(best.placement);
}

}  // namespace bittrue
