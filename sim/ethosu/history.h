// Who last wrote each byte of the NPU's memories, and what it holds where that is a constant.
#pragma once

#include <algorithm>
#include <string>

#include "sim/ethosu/memory.h"
#include "sim/program.h"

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

struct Writer {
  std::string name;
  std::optional<int64_t> offset;  // Of its command.
  bool constant = false;          // It is a transfer of constants.
  bool writes_bricks = false;
  bool is_read = false;           // By its own stream.
  bool is_read_later = false;     // By the CPU or a later stream.
  bool gives_parameters = false;  // It is read as weights, scales or a table.
  // For a transfer of constants: the data that it replaced, and who had written that.
  std::vector<std::pair<ByteSet::Interval, WriterId>> replaced;
};

// All that writes to the NPU's memories in one frame, in the order of time.
class Writers {
 public:
  explicit Writers(History& history) : history_(history) {}

  WriterId last() const { return static_cast<WriterId>(all_.size()) - 1; }
  Writer& operator[](WriterId id) { return all_[id]; }
  bool IsConstant(WriterId id) const { return id == kTheFile || all_[id].constant; }

  void Add(Writer writer) { all_.push_back(std::move(writer)); }
  // The last writer writes these.
  void Write(const ByteSet& bytes);
  // These are read by the CPU, or by a stream whose first writer is `first`.
  void NoteLaterRead(const ByteSet& bytes, WriterId first);

  // A hazard if some of the data that `reader` expects in `bytes` is gone, because a transfer of
  // constants ran over it. Vela also reads past a tensor harmlessly, and moves constant operands
  // onto dead ones, so constants among data are not enough.
  std::optional<Hazard> FindOverrun(const ByteSet& bytes, const std::string& reader) const;

  // The bytes of a tensor that seem still to wait for their values, if it was begun at `first`.
  // Before its own writers, temporary results may have used its memory.
  ByteSet HolesIn(const ByteSet& tensor, WriterId first) const;

  // Whether writers from `first` on seem to have left some of a tensor's values there in NHWC.
  // `others` are the bytes of the other tensors that they write.
  bool HasPlainResult(const ByteSet& tensor, const ByteSet& others, WriterId first) const;

 private:
  History& history_;
  std::vector<Writer> all_ = {{"nothing"}};
};

}  // namespace bittrue::ethosu
