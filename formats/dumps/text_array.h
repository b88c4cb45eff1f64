// One tensor's values from a text file that holds nothing else: a C array, a JSON list, a NumPy
// printout, a table, a string or rows of hexadecimal, Intel HEX or S-records. Unlike a log, it must
// be whole, so whatever is not understood is an error.
#pragma once

#include "formats/dumps/number_array.h"

namespace bittrue {

struct TextArray {
  // int64 or float64, of whole frames. Null if the text spells out the bytes of a raw file.
  std::optional<NumberType> type;
  Bytes data;
  std::string note;  // What was chosen, if there was a choice.
};

// `hexadecimal` settles digits that could also be decimal. Fails, naming the line or the arrays,
// unless just one reading gives whole frames of the tensor's shape.
TextArray ReadTextArray(std::string_view text, const TensorInfo& tensor, bool hexadecimal = false);

}  // namespace bittrue
