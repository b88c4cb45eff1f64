#include "conformance/verify/staircase.h"

#include <algorithm>
#include <cstdlib>

namespace bittrue::verify {
namespace {

// Walks up a staircase. Its steps are about equally wide, so each width predicts the next.
class Climber {
 public:
  Climber(const Staircase& staircase, Range sums, int64_t spacing)
      : staircase_(staircase),
        first_(sums.min),
        spacing_(spacing),
        last_((sums.max - sums.min) / spacing) {}

  int64_t last() const { return last_; }
  int64_t end() const { return end_; }
  int64_t value() const { return value_; }

  // Positions count in spacings.
  void MoveTo(int64_t position) {
    if (position <= end_) return;
    const int64_t step = StepAt(position);
    int64_t on = position, off = last_ + 1;
    const int64_t guess = std::min(position + std::max<int64_t>(width_ - 2, 0), last_);
    (guess == position || StepAt(guess) == step ? on : off) = guess;
    for (int64_t stride = 1; on + stride < off; stride *= 2) {
      if (StepAt(on + stride) == step) {
        on += stride;
      } else {
        off = on + stride;
      }
    }
    while (off - on > 1) {
      const int64_t middle = on + (off - on) / 2;
      (StepAt(middle) == step ? on : off) = middle;
    }
    width_ = on - position + 1;
    end_ = on;
    value_ = staircase_.value(step);
  }

 private:
  int64_t StepAt(int64_t position) const { return staircase_.step(first_ + position * spacing_); }

  const Staircase& staircase_;
  int64_t first_, spacing_, last_;
  int64_t end_ = -1, width_ = 0, value_ = 0;
};

}  // namespace

Gaps FindGaps(const Staircase& a, const Staircase& b, Range sums, int64_t spacing,
              double tolerance) {
  Gaps gaps;
  if (sums.min > sums.max) return gaps;
  Climber ours(a, sums, spacing), theirs(b, sums, spacing);
  for (int64_t position = 0; position <= ours.last(); ++gaps.steps) {
    ours.MoveTo(position);
    theirs.MoveTo(position);
    const int64_t end = std::min(ours.end(), theirs.end());
    const int64_t difference = std::abs(ours.value() - theirs.value());
    if (static_cast<double>(difference) > tolerance) {
      gaps.sums.push_back({sums.min + position * spacing, sums.min + end * spacing});
    } else {
      gaps.tolerated = std::max(gaps.tolerated, difference);
    }
    position = end + 1;
  }
  return gaps;
}

}  // namespace bittrue::verify
