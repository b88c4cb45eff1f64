#include "conformance/evidence/logs/placement.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

constexpr int kUnplaced = -1;

class Placer {
 public:
  Placer(const Printout& printout, Notation notation, const TensorInfo& tensor,
         const PrintingHabits& habits, ByteSpan expected)
      : printout_(printout),
        heading_(*printout.heading),
        notation_(notation),
        tensor_(tensor),
        expected_(expected),
        size_(SizeOf(tensor.type)),
        printed_(Decode(printout.rows, notation, tensor, habits)),
        count_(printed_.count),
        end_(static_cast<int>(tensor.elements())),
        certain_(count_),
        places_(count_, kUnplaced) {}

  PlacedValues Place() {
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

  bool only_guessed_gaps() const { return only_guessed_gaps_; }

 private:
  bool Agrees(int cell, int64_t element) const {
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

  int AgreeingFrom(int cell, int element, int most) const {
    int length = 0;
    while (length < most && cell + length < count_ && Agrees(cell + length, element + length))
      ++length;
    return length;
  }

  // The values after this one agree where they would follow it, and vary too much for chance.
  bool IsAnchored(int cell, int element) const {
    int errors = 0, changes = 0;
    for (int k = 1; k <= 48 && cell + k < count_ && changes < 12; ++k) {
      const uint8_t* value = &printed_.values[(cell + k) * size_];
      const bool agrees = Agrees(cell + k, element + k);
      errors += agrees ? 0 : 1;
      changes += agrees && std::memcmp(value, value - size_, size_) != 0 ? 1 : 0;
    }
    return changes == 12 && errors <= 3;
  }

  void Doubt(std::string why) {
    if (result_.doubt.empty() || only_guessed_gaps_) result_.doubt = std::move(why);
    only_guessed_gaps_ = false;
  }

  // The row that holds a value.
  LogRow RowOf(int cell) const {
    LogRows rows = printout_.rows;
    LogRow row;
    for (size_t k = 0; k == 0 || (k < printed_.row_ends.size() && printed_.row_ends[k - 1] <= cell);
         ++k)
      row = rows.Take().value_or(LogRow{});
    return row;
  }

  void SetWindow() {
    const auto unit = static_cast<int64_t>(heading_.first_in_bytes ? size_ : 1);
    if (count_ == end_) return;
    if (heading_.first) {
      end_ = static_cast<int>(std::min<int64_t>(*heading_.first / unit, end_));
    } else if (heading_.last) {
      first_ = end_ - static_cast<int>(std::min<int64_t>(*heading_.last, end_));
    } else if (heading_.size == count_ ||
               (printout_.usual_prefix > 0 && notation_.bytes == size_)) {
      end_ = std::min(end_, heading_.size == count_ ? count_ : printout_.usual_prefix);
    }
  }

  void PlaceElided() {
    const std::vector<int> places = ElidedPositions(printout_.rows, tensor_);
    if (std::ssize(places) != count_ ||
        std::ranges::any_of(places, [&](int place) { return place >= end_; }))
      return Doubt("its brackets do not fit " + Describe(tensor_));
    places_ = places;
    // Both ends of every axis are as long, unless something was lost.
    std::set<int64_t> lengths;
    printout_.rows.ForEach([&](const LogRow& row) {
      const size_t dots = row.values.find(kEllipsis);
      if (row.remark) certain_ = 0;
      if (dots == std::string_view::npos || CountNumbers(row.values) == 0) return;
      lengths.insert(
          {CountNumbers(row.values.substr(0, dots)), CountNumbers(row.values.substr(dots))});
    });
    if (lengths.size() > 1 || printout_.uncertain) certain_ = 0;
  }

  // "7", or coordinates in the tensor's last axes.
  std::optional<int64_t> IndexOf(std::string_view label) const {
    const std::vector<std::string_view> parts = SplitAt(label, ",");
    Shape shape = tensor_.shape;
    if (shape.size() > parts.size()) std::erase(shape, 1);
    if (parts.size() == 1)
      return ConsistsOf(label, kDecimalDigits) ? ReadIndex(label) : std::nullopt;
    if (parts.size() != shape.size()) return std::nullopt;
    int64_t index = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t coordinate = ReadIndex(parts[axis]).value_or(INT32_MAX);
      if (coordinate >= shape[axis]) return std::nullopt;
      index = index * shape[axis] + coordinate;
    }
    return index;
  }

  // Each value has its own index: a table, or a list of the top classes.
  bool PlaceByIndex() {
    std::vector<int> indices;
    printout_.rows.ForEach([&](const LogRow& row) {
      const std::optional<int64_t> index = IndexOf(row.label);
      if (index && *index <= tensor_.elements()) indices.push_back(static_cast<int>(*index));
    });
    if (std::ssize(indices) != count_ || std::ssize(printed_.row_ends) != count_ ||
        (count_ == 1 && !heading_.indices)) {
      if (heading_.indices && notation_.bytes == size_)
        Doubt("its indices do not fit " + Describe(tensor_));
      return !result_.doubt.empty();
    }
    const auto [lowest, highest] = std::ranges::minmax(indices);
    std::vector<int> cell_at(tensor_.elements(), kUnplaced);
    const int base = highest == tensor_.elements() ? 1 : 0;  // R and MATLAB count from 1.
    for (int cell = 0; cell < count_; ++cell) {
      const int place = indices[cell] - base,
                other = place < 0 ? cell : std::exchange(cell_at[place], cell);
      if (other != kUnplaced &&
          (place < 0 || std::memcmp(&printed_.values[cell * size_], &printed_.values[other * size_],
                                    size_) != 0)) {
        Doubt(fmt::format("index {} on line {} comes twice, or is past the end", indices[cell],
                          RowOf(cell).line));
        std::ranges::fill(places_, kUnplaced);
        return true;
      }
      places_[cell] = place;
    }
    // Without an index 0, they may count from 1 or be ranks.
    if (lowest > base && !heading_.limited && highest - lowest + 1 == count_ &&
        std::ranges::is_sorted(indices))
      certain_ = 0;
    if (std::ranges::count(cell_at, kUnplaced) == 0) return true;
    if (heading_.limited || !std::ranges::is_sorted(indices)) {
      CheckRanking(cell_at);
    } else {
      FindHoles();
    }
    return true;
  }

  // A list of the top classes also says that no other is higher.
  void CheckRanking(const std::vector<int>& cell_at) {
    const auto value = [&](int cell) {
      return LoadReal(tensor_.type, printed_.values.data(), cell);
    };
    for (int cell = 1; cell < count_; ++cell) {
      if (value(cell) <= value(cell - 1)) continue;
      certain_ = 0;
      return Doubt("it lists only some elements, in no order; lines may be lost");
    }
    const auto last = static_cast<size_t>(places_.back());
    for (size_t element = 0; element < cell_at.size() && !expected_.empty(); ++element) {
      if (cell_at[element] == kUnplaced && LoadReal(tensor_.type, expected_.data(), element) >
                                               LoadReal(tensor_.type, expected_.data(), last))
        return Doubt(fmt::format(
            "its top classes leave out class {}, which the simulation ranks higher", element));
    }
  }

  // A label is an offset if it advances as the values do, in elements, bytes or rows.
  bool PlaceByOffsets() {
    std::vector<std::pair<std::string_view, int>> chunks;  // A label, and the first value under it.
    size_t k = 0;
    printout_.rows.ForEach([&](const LogRow& row) {
      if (!row.label.empty()) chunks.emplace_back(row.label, k == 0 ? 0 : printed_.row_ends[k - 1]);
      ++k;
    });
    if (chunks.empty() || chunks[0].second > 0 || (chunks.size() == 1 && count_ >= end_ - first_))
      return false;
    chunks.emplace_back("", count_);
    const int usual = UsualLength();
    for (const int radix : {10, 16, 8}) {
      for (const auto& [times, per] : {std::pair<int64_t, int64_t>{1, 1}, {1, size_}, {usual, 1}}) {
        std::vector<int64_t> offsets;
        size_t adjoining = 0, overlapping = 0;
        for (size_t i = 0; i + 1 < chunks.size(); ++i) {
          offsets.push_back(std::clamp<int64_t>(ReadInteger(chunks[i].first, radix).value_or(-1),
                                                -1, int64_t{1} << 40) *
                            std::min<int64_t>(times, 1 << 20) / per);
          const int64_t lost =
              i == 0 ? 0 : offsets[i] - offsets[i - 1] - (chunks[i].second - chunks[i - 1].second);
          adjoining += lost == 0 && offsets[i] >= 0 ? 1 : 0;
          overlapping += lost < 0 || offsets[i] < 0 || offsets[i] - offsets[0] >= end_ ? 1 : 0;
        }
        const bool are_offsets =
            adjoining * 2 > offsets.size() || (adjoining > 0 && radix == 10 && per * times == 1 &&
                                               offsets.size() == 2 && count_ < end_);
        irregular_ |= are_offsets && overlapping > 0;
        // "10" may be sixteen, so only a reading that leaves few holes will do.
        if (!are_offsets || overlapping > 0 ||
            (offsets.size() - adjoining > 2 + offsets.size() / 16))
          continue;
        if (PlaceChunks(chunks, offsets, times)) return true;
      }
    }
    return false;
  }

  bool PlaceChunks(const std::vector<std::pair<std::string_view, int>>& chunks,
                   const std::vector<int64_t>& offsets, int64_t row) {
    const int64_t span = offsets.back() - offsets[0] + count_ - chunks[offsets.size() - 1].second;
    if (span == count_ && count_ >= end_ - first_) return false;
    // Offsets that start above 0 are addresses, count from 1, or have lost their first row.
    for (const int64_t start : {offsets[0], offsets[0] - row, int64_t{first_}, end_ - span}) {
      if (start < first_ || start + span > end_ ||
          (offsets[0] > 0 && span < end_ - first_ &&
           AgreeingFrom(0, static_cast<int>(start), 64) < std::min(chunks[1].second, 64)))
        continue;
      for (size_t i = 0; i < offsets.size(); ++i)
        std::iota(places_.begin() + chunks[i].second, places_.begin() + chunks[i + 1].second,
                  start + offsets[i] - offsets[0]);
      if (offsets[0] > 0 && span < end_ - first_) certain_ = 0;
      FindHoles();
      if (!result_.holes.empty() &&
          std::ranges::any_of(result_.holes, [&](const PlacedValues::Hole& hole) {
            return hole.count % UsualLength() != 0;
          }))
        Doubt(fmt::format("a row near line {} is cut short", result_.holes[0].line));
      return true;
    }
    return false;
  }

  // What follows a hole may be of another tensor, whose heading was lost with it.
  void FindHoles() {
    int next = first_, cell = 0, row_start = 0;
    size_t k = 0;
    LogRow before;
    printout_.rows.ForEach([&](const LogRow& row) {
      const int end = printed_.row_ends[k++];
      if (end == cell) return;
      if (places_[cell] > next) {
        result_.holes.push_back({next, places_[cell] - next, row.line});
        certain_ = std::min(certain_, row_start);
        if (row.after_text || before.remark)
          Doubt(fmt::format("a line before line {} arrived, but its values cannot be read",
                            row.line));
      }
      if (row.remark && !heading_.indices) certain_ = std::min(certain_, cell);
      next = places_[end - 1] + 1;
      row_start = std::exchange(cell, end);
      before = row;
    });
    if (next < end_) certain_ = std::min(certain_, heading_.indices ? count_ : row_start);
    JudgeEnd(next);
  }

  int UsualLength() const {
    std::map<int, int> cells;
    for (size_t k = 0; k < printed_.row_ends.size(); ++k) {
      const int length = printed_.row_ends[k] - (k == 0 ? 0 : printed_.row_ends[k - 1]);
      cells[length] += length;
    }
    return std::max(
        std::ranges::max_element(cells, {}, [](const auto& e) { return e.second; })->first, 1);
  }

  bool IsStatedPrefix() const {
    return heading_.limited || Trimmed(printout_.rows.packed, "\n ,]})").ends_with(kEllipsis);
  }

  // Values that stop early are a prefix only if they look meant to.
  void JudgeEnd(int reached) {
    const LogRow last = RowOf(count_);
    if (reached >= end_ || (IsStatedPrefix() && !heading_.first)) return;
    const bool limit_is_stated = end_ - first_ < tensor_.elements();
    if (printout_.one_line && !limit_is_stated && !last.remark) return;
    result_.breaks_off = printout_.ends_log;
    if (!result_.breaks_off && !limit_is_stated && reached * 2 <= end_ && !last.remark) return;
    result_.holes.push_back({reached, end_ - reached, last.line});
    if (!result_.breaks_off) GuessGaps();
  }

  void GuessGaps() {
    only_guessed_gaps_ = result_.doubt.empty() || only_guessed_gaps_;
    if (!result_.doubt.empty()) return;
    result_.doubt = fmt::format(
        "it has {} of {} values: lines were lost or garbled, or the device's tensor is smaller",
        count_, end_ - first_);
  }

  void PlaceInOrder() {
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
  void Align() {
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
  bool IsPlainPrefix() const {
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
  bool IsCutShort() const {
    std::string_view values = RowOf(count_).values, last, before;
    for (std::string_view number; !(number = TakeNumber(values)).empty();)
      before = std::exchange(last, number);
    const bool agrees = Agrees(count_ - 1, places_.back());
    if (notation_.style == Notation::Style::kDecimal) {
      const int64_t value =
          agrees ? 0 : LoadInteger(tensor_.type, expected_.data(), places_.back());
      return !agrees &&
             (std::to_string(value).starts_with(last) ||
              std::to_string(value & ((int64_t{1} << std::min<size_t>(8 * size_, 32)) - 1))
                  .starts_with(last));
    }
    if (notation_.hex())
      return !agrees &&
             (last.size() < before.size() || last.size() % 2 == 1 || last.starts_with("ff"));
    const auto decimals = [](std::string_view real) {
      return real.size() - std::min(real.find('.'), real.size());
    };
    const bool shorter = before.empty() || decimals(last) < decimals(before);
    return agrees ? shorter && before.ends_with('0') && decimals(before) > 2
                  : shorter || notation_.style == Notation::Style::kDecimalBytes;
  }

  void DropUncertainErrors() {
    if (printout_.ends_in_word && count_ > 0 && places_.back() != kUnplaced && IsCutShort()) {
      places_.back() = kUnplaced;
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

  void Fill() {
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
    const auto twice = std::ranges::unique(seen.bounds, {}, &Observation::Bounds::element);
    seen.bounds.erase(twice.begin(), twice.end());
    if (std::find(seen.known.begin(), seen.known.end(), false) == seen.known.end())
      seen.known.clear();
  }

  const Printout& printout_;
  const Heading& heading_;
  Notation notation_;
  const TensorInfo& tensor_;
  ByteSpan expected_;
  size_t size_;
  PrintedValues printed_;
  int count_;            // Of printed values.
  int first_ = 0, end_;  // The elements that were meant to be printed.
  int certain_;          // So many values, from the first, are certainly in their places.
  std::vector<int> places_;
  bool irregular_ = false, only_guessed_gaps_ = false;
  PlacedValues result_;
};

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
  if (printout.crc32) AddChecksum(*printout.crc32, tensor, expected, best);
  return std::move(best.placement);
}

}  // namespace bittrue
