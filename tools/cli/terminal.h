// Colour and the progress bar, which appear on a terminal only.
#pragma once

#include <chrono>
#include <string_view>

#include "base/progress.h"
#include "conformance/report/table.h"

namespace bittrue::cli {

// A closed standard stream would pass its number, and so its text, to the next file opened.
void HoldClosedStreams();

TextStyle OutputStyle();
// Fails if standard output cannot take it.
void Print(std::string_view text);
void PrintError(std::string_view message);

// Shows itself on standard error once a job has lasted a while, and leaves no trace.
class ProgressBar {
 public:
  ProgressBar() = default;
  ~ProgressBar() { Clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  Progress callback();
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point next_draw_ = Clock::now() + std::chrono::milliseconds(500);
  bool shown_ = false;
};

}  // namespace bittrue::cli
