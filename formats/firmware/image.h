// The bytes that firmware holds, from a linked image or from the C source that goes into one.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace bittrue::firmware {

struct Image {
  enum class Form { kRaw, kElf, kHexRecords, kSource };

  // A section, a run of records, an array, or all of a raw file.
  struct Part {
    ByteSpan data;
    uint64_t address = 0;    // In a raw file, the offset.
    int line = 0;            // Of an array, which has no address.
    std::string fault;       // Why an array could not be read to its end.
    bool is_unread = false;  // So little of it could be read that it may hold anything.
  };
  struct Symbol {
    std::string name;
    size_t part = 0, offset = 0, bytes = 0;
  };

  Form form = Form::kRaw;
  std::vector<Part> parts;
  std::vector<Symbol> symbols;
  std::deque<Bytes> storage;
};

// It may point into `file`. What is none of the other forms is raw.
Image ReadImage(ByteSpan file);

// The parts of that.
bool IsElf(ByteSpan file);
Image ReadElf(ByteSpan file);

}  // namespace bittrue::firmware
