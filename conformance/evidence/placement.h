// Which elements of a tensor a log's rows are, when some rows may be missing.
#pragma once

#include "conformance/evidence/observation.h"
#include "conformance/evidence/printed_values.h"

namespace bittrue {

struct PlacedValues {
  struct Hole {
    int64_t first = 0, count = 0;  // Elements.
    int64_t line = 0;              // Of the row next to it.
  };

  Observation observation;
  std::vector<Hole> holes;
  int64_t undetermined = 0, impossible = 0;  // Values.
  int64_t impossible_line = 0;               // Of the first.
  // The values agree if rows were lost, and nearly agree if none was.
  bool ambiguous = false;
};

int64_t CellCount(const Reading& reading);

// Leaves out what transmission damaged: a row that came twice, or one of a few with an odd length.
void DropDamagedRuns(Reading& reading);

// The part of a tensor that was meant to be printed.
struct PrintedRange {
  int64_t first = 0, count = 0;
};

// `reading` holds at most the window's values. Offsets say where rows are missing; without any, the
// missing ones are put where the rest best fits `expected`, if that is not empty.
PlacedValues Place(Reading reading, const TensorInfo& tensor, PrintedRange window,
                   ByteSpan expected);

}  // namespace bittrue
