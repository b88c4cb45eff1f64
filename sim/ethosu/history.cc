#include "sim/ethosu/history.h"

#include <fmt/format.h>

#include <map>

namespace bittrue::ethosu {

void History::Touch(const ByteSet& bytes) {
  for (const ByteSet::Interval& interval : bytes.intervals()) {
    const int space = SpaceOf(interval.first);
    if (space == kConstants || OffsetOf(interval.end) <= size(space)) continue;
    writers_[space].resize(OffsetOf(interval.end));
    content_[space].resize(OffsetOf(interval.end));
  }
}

void History::Write(const ByteSet& bytes, WriterId writer) {
  Touch(bytes);
  for (const ByteSet::Interval& interval : bytes.intervals()) {
    std::fill_n(&writers_[SpaceOf(interval.first)][OffsetOf(interval.first)],
                interval.end - interval.first, writer);
  }
}

WriterId History::WriterOf(Address address) const {
  return OffsetOf(address) < size(SpaceOf(address)) ? writers_[SpaceOf(address)][OffsetOf(address)]
                                                    : kNobody;
}

ByteSpan History::Content(Address address, int64_t bytes, ByteSpan constants) const {
  return (SpaceOf(address) == kConstants ? constants : content_[SpaceOf(address)])
      .subspan(OffsetOf(address), bytes);
}

void History::SetContent(Address address, ByteSpan content) {
  std::memmove(content_[SpaceOf(address)].data() + OffsetOf(address), content.data(),
               content.size());
}

void Writers::Write(const ByteSet& bytes) {
  history_.Touch(bytes);
  if (Writer& writer = all_.back(); writer.constant) {
    history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
      if (id == kNobody || id == kTheFile) return;
      if (!all_[id].constant) writer.replaced.emplace_back(interval, id);
      // A buffer of weights is filled many times.
      for (const auto& [lost, owner] : all_[id].replaced) {
        const Address first = std::max(lost.first, interval.first);
        const Address end = std::min(lost.end, interval.end);
        if (first < end) writer.replaced.push_back({{first, end}, owner});
      }
    });
  }
  history_.Write(bytes, last());
}

void Writers::NoteLaterRead(const ByteSet& bytes, WriterId first) {
  history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval) {
    if (id > kNobody && id < first) all_[id].is_read_later = true;
  });
}

std::optional<Hazard> Writers::FindOverrun(const ByteSet& bytes, const std::string& reader) const {
  std::map<WriterId, ByteSet> by_writer;
  history_.ForEachWriter(bytes, [&](WriterId id, ByteSet::Interval interval) {
    if (id > kNobody) by_writer[id].Add(interval);
  });
  for (const auto& [id, read] : by_writer) {
    const Writer& transfer = all_[id];
    for (const auto& [interval, owner] : transfer.replaced) {
      const bool is_unread = !all_[owner].is_read && !all_[owner].is_read_later;
      const bool is_live = by_writer.contains(owner) || (transfer.gives_parameters && is_unread);
      if (!is_live) continue;
      ByteSet lost;
      lost.Add(interval);
      const std::optional<Address> shared = lost.FirstShared(read);
      if (!shared) continue;
      return Hazard{"tensor_overwritten",
                    fmt::format("{} overwrites the result of {}, at {}, before {} reads it",
                                transfer.name, all_[owner].name, DescribeAddress(*shared), reader),
                    transfer.offset, all_[owner].offset};
    }
  }
  return std::nullopt;
}

ByteSet Writers::HolesIn(const ByteSet& tensor, WriterId first) const {
  ByteSet older, temporary;
  bool is_begun = false, has_result = false;
  history_.ForEachWriter(tensor, [&](WriterId id, ByteSet::Interval interval) {
    if (id < first) return older.Add(interval);
    is_begun = true;
    has_result |= !all_[id].is_read;
    if (all_[id].is_read) temporary.Add(interval);
  });
  // If all its writers are read, it is an input of later operations and whole.
  if (has_result) older.Add(temporary);
  return is_begun ? older : ByteSet();
}

bool Writers::HasPlainResult(const ByteSet& tensor, const ByteSet& others, WriterId first) const {
  bool is_whole = true, has_plain = false, has_unread = false;
  history_.ForEachWriter(tensor, [&](WriterId id, ByteSet::Interval interval) {
    is_whole &= id >= first;
    if (id < first || all_[id].writes_bricks || others.Contains(interval)) return;
    has_plain = true;
    has_unread |= !all_[id].is_read;
  });
  return is_whole ? has_plain : has_unread;
}

}  // namespace bittrue::ethosu
