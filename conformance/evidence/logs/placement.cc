#include "conformance/evidence/logs/placement.h"

#include <utility>

#include "base/hash.h"
#include "conformance/evidence/logs/placer.h"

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
