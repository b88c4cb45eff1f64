// Who last wrote each byte of the NPU's memories, and what it holds where that is a constant.
#pragma once

#include <algorithm>

#include "sim/ethosu/memory.h"

namespace bittrue::ethosu {

// Writers are numbered from 1, in the order of time.
using WriterId = int32_t;
inline constexpr WriterId kNobody = 0;
inline constexpr WriterId kTheFile = -1;  // Of the constants.

class History {
 public:
  void Write(const ByteSet& bytes, WriterId writer);
  // Makes room for these bytes without writing them.
  void Touch(const ByteSet& bytes);
  int64_t size(int space) const { return std::ssize(writers_[space]); }
  WriterId WriterOf(Address address) const;

  // Calls visit(writer, interval) for each stretch of `bytes` with one writer.
  template <class Visit>
  void ForEachWriter(const ByteSet& bytes, Visit visit) const {
    for (const ByteSet::Interval& interval : bytes.intervals()) {
      if (SpaceOf(interval.first) == kConstants) {
        visit(kTheFile, interval);
        continue;
      }
      const WriterId* first = writers_[SpaceOf(interval.first)].data() + OffsetOf(interval.first);
      const WriterId* end = first + (interval.end - interval.first);
      for (const WriterId* at = first; at != end;) {
        const WriterId* next = std::find_if(at, end, [at](WriterId other) { return other != *at; });
        visit(*at,
              ByteSet::Interval{interval.first + (at - first), interval.first + (next - first)});
        at = next;
      }
    }
  }

  // The content of touched bytes, as far as SetContent() gave it.
  ByteSpan Content(Address address, int64_t bytes, ByteSpan constants) const;
  void SetContent(Address address, ByteSpan content);

 private:
  std::array<std::vector<WriterId>, kSpaces> writers_;
  std::array<Bytes, kSpaces> content_;
};

}  // namespace bittrue::ethosu
