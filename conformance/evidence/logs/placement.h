// Which elements of a tensor a log's rows are. A value counts as wrong only where its place is
// certain, so that lost and garbled lines never pass for a faulty device.
#pragma once

#include "conformance/evidence/logs/printed_values.h"

namespace bittrue {

// What a log prints of one tensor in one inference.
struct Printout {
  const Heading* heading = nullptr;
  LogRows rows;
  std::optional<uint32_t> crc32;
  int usual_prefix = 0;   // How many numbers the log prints of each long tensor, if it limits that.
  bool one_line = false;  // It stands on its heading's line, and that line was ended.
  bool ends_log = false;
  bool ends_in_word = false;  // The text ends within its last number.
  bool uncertain = false;     // Even the right number of values does not settle their places.
};

struct PlacedValues {
  struct Hole {
    int64_t first = 0, count = 0;  // Elements.
    int line = 0;                  // Of the row next to it.
  };

  Observation seen;  // Without values or a checksum if nothing could be placed.
  std::vector<Hole> holes;
  std::string doubt;  // Why some of it is left unread.
  bool breaks_off = false;
  int64_t compared = 0, undetermined = 0;  // Elements.
  bool differs = false;

  bool agrees() const { return compared > 0 && !differs && doubt.empty(); }
};

// `expected` may be empty.
PlacedValues Place(const Printout& printout, const TensorInfo& tensor, const PrintingHabits& habits,
                   ByteSpan expected);

}  // namespace bittrue
