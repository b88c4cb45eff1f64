// Values whose indices, offsets or brackets give their places.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "conformance/evidence/logs/placer.h"
#include "formats/logs/numbers.h"

namespace bittrue {

void Placer::PlaceElided() {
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
  // A lost value shifts its neighbours.
  bool shifted = false;
  for (int cell = 1; cell < std::min(count_, 4096); ++cell) {
    for (int shift = -8;
         shift <= 8 && !Agrees(cell - 1, places_[cell - 1]) && !Agrees(cell, places_[cell]);
         ++shift)
      shifted |= Agrees(cell - 1, places_[cell - 1] + shift) && Agrees(cell, places_[cell] + shift);
  }
  if (lengths.size() > 1 || printout_.uncertain || shifted) certain_ = 0;
}

// "7", or coordinates in the tensor's last axes.
std::optional<int64_t> Placer::IndexOf(std::string_view label) const {
  const std::vector<std::string_view> parts = SplitAt(label, ",");
  Shape shape = tensor_.shape;
  if (shape.size() > parts.size()) std::erase(shape, 1);
  if (parts.size() == 1) return ConsistsOf(label, kDecimalDigits) ? ReadIndex(label) : std::nullopt;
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
bool Placer::PlaceByIndex() {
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
void Placer::CheckRanking(const std::vector<int>& cell_at) {
  const auto value = [&](int cell) { return LoadReal(tensor_.type, printed_.values.data(), cell); };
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
bool Placer::PlaceByOffsets() {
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
        offsets.push_back(std::clamp<int64_t>(ReadInteger(chunks[i].first, radix).value_or(-1), -1,
                                              int64_t{1} << 40) *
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
      if (!are_offsets || overlapping > 0 || (offsets.size() - adjoining > 2 + offsets.size() / 16))
        continue;
      if (PlaceChunks(chunks, offsets, times)) return true;
    }
  }
  return false;
}

bool Placer::PlaceChunks(const std::vector<std::pair<std::string_view, int>>& chunks,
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
void Placer::FindHoles() {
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
        Doubt(
            fmt::format("a line before line {} arrived, but its values cannot be read", row.line));
    }
    if (row.remark && !heading_.indices) certain_ = std::min(certain_, cell);
    next = places_[end - 1] + 1;
    row_start = std::exchange(cell, end);
    before = row;
  });
  if (next < end_) certain_ = std::min(certain_, heading_.indices ? count_ : row_start);
  JudgeEnd(next);
}

}  // namespace bittrue
