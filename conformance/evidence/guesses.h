// A guess never produces a mismatch. Where a dump's tensor, type or frame was guessed, its wrong
// values count only if the guess cannot be at fault.
#pragma once

#include "conformance/evidence/evidence.h"
#include "conformance/evidence/expectation.h"

namespace bittrue {

inline constexpr double kNearShare = 1.0 / 64;

// Whether at least half of the values that say anything are near the expected ones, which is
// within `share` of their range.
bool AreRelated(const Observation& seen, const TensorInfo& tensor, ByteSpan expected,
                double share = kNearShare);

// What an observation holds from its first wrong value on.
class WrongTail {
 public:
  WrongTail(Observation seen, const TensorInfo& tensor, ByteSpan expected);
  // Whether those are the values of `other`, which may be of another tensor or frame.
  bool IsFrom(ByteSpan other) const;

 private:
  Observation seen_;
  const TensorInfo& tensor_;
  size_t first_ = 0, end_ = 0;  // In bytes.
};

inline constexpr size_t kLargestAlignment = 64;

// Whether a file of `size` bytes holds `used` of them, and then only what aligns its end.
// `uniform` says that all of the rest have one value.
bool IsPadding(size_t used, size_t size, size_t frame_bytes, bool uniform);

// Moves the dumps that a wrong guess would explain to the account, as unread.
void DoubtGuesses(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence);

// A serial line that loses or repeats bytes may leave a block with its full count of values, all of
// them right for another place.
// Moves the logs' wrong blocks to the account, as unread, if that explains every one of them. A
// real fault spreads to later layers, whose values are then found nowhere.
void DoubtSplices(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence);

}  // namespace bittrue
