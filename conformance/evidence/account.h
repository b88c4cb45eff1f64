// What became of everything that a user gave as evidence. The verdict reads it, and reports show
// it.
#pragma once

#include <string>
#include <vector>

#include "sim/program.h"

namespace bittrue {

struct Location {
  std::string file;
  int64_t line = 0, last_line = 0;  // 0 for the file as a whole.

  // "uart.log:12"
  std::string ToString() const;
};

// Elements that a log lost.
struct Gap {
  TensorId tensor = kNoTensor;
  int64_t frame = 0;
  int64_t first_element = 0, elements = 0;
  std::string file;
  int64_t line = 0;  // Next to it.
};

struct Account {
  enum class Use {
    kUsed,
    kNoise,   // It claims nothing: a README, a timing, another sensor's values.
    kUnread,  // It might be the device's. Any of these forbids a match.
  };

  // A file, or a block of a log. The blocks of one tensor in successive frames are one item.
  struct Item {
    Use use = Use::kUnread;
    Location location;
    std::string reason;  // Why it is not used.
    TensorId tensor = kNoTensor;
    int64_t first_frame = 0, frames = 0;
  };

  // A line in which the device reports a crash or a failed call.
  struct Failure {
    Location location;
    std::string text;
  };

  // How each line of one log was read.
  struct Transcript {
    struct Line {
      int64_t number = 0;
      std::string reading;  // "noise", "heading: layer 7, frame 0", "16 values"
      std::string text;
    };
    std::string file;
    std::vector<Line> lines;
  };

  std::vector<Item> items;
  int64_t noise_lines = 0;  // Lines of logs that are part of no item.
  std::vector<Failure> failures;
  std::vector<Gap> gaps;
  std::vector<Transcript> transcripts;  // Only if asked for.

  void AddNoise(Location location, std::string reason);
  void AddUnread(Location location, std::string reason);
  void Append(const Account& other);
  std::vector<const Item*> With(Use use) const;
};

// "used", "noise" or "unread"
std::string_view Name(Account::Use use);

}  // namespace bittrue
