// What the runner in board/ printed. docs/formats.md gives the records.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "conformance/evidence/account.h"

namespace bittrue::suite {

// One output of a case, with its frames joined.
struct LoggedOutput {
  size_t bytes = 0;
  uint32_t crc32 = 0;
  // Printed only where the board saw a difference, and kept only if it has that size and checksum.
  std::optional<Bytes> data;
};

struct LoggedCase {
  std::vector<LoggedOutput> outputs;  // All of them, or none if there is a problem.
  std::string problem;                // An error on the board, a crash, or runs that disagree.
  bool unsupported = false;  // The problem is that the board declined the model, in every run.
  // The first other line that tells of a crash or a failed call, before the next case begins.
  std::optional<Account::Failure> incident;
};

struct BoardLog {
  std::map<std::string, LoggedCase> cases;  // By name.
  int64_t damaged_records = 0;
};

// Ignores all but failures and the records, which may be wrapped or coloured. Refuses a log that
// has none.
BoardLog ReadBoardLog(ByteSpan file);

}  // namespace bittrue::suite
