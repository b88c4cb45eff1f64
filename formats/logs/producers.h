// The programs whose prints are known. Each is a row of the table in producers.cc, and is offered
// each line before the general rule is.
#pragma once

#include <memory>

#include "formats/logs/block_builder.h"

namespace bittrue {

// Where a producer puts what it has read.
class LogSink {
 public:
  virtual ~LogSink() = default;
  virtual BlockBuilder& blocks() = 0;
  // Reads `text` by the general rule, in place of the line's own.
  virtual void ReadAs(const LogLine& line, std::string_view text) = 0;
  // Fails once repeats stand for more text than the limit.
  virtual void CountRepeated(double bytes) = 0;
};

class Producer {
 public:
  virtual ~Producer() = default;
  // False if the line is not this producer's.
  virtual bool Read(const LogLine& line, LogSink& sink) = 0;
  virtual void Finish(LogSink& /*sink*/) {}
};

std::vector<std::unique_ptr<Producer>> MakeProducers();

// Those with files of their own.
std::unique_ptr<Producer> MakeTableReader();
std::unique_ptr<Producer> MakeMemoryDumpReader();

}  // namespace bittrue
