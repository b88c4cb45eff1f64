#include "sim/ethosu/history.h"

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

}  // namespace bittrue::ethosu
