#include "tools/cli/terminal.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace bittrue::cli {
namespace {

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool IsTerminal(int descriptor) { return isatty(descriptor) != 0 && Environment("TERM") != "dumb"; }

void PrintRaw(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void HoldClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/", O_RDONLY);  // Writing to it still fails.
  }
}

TextStyle OutputStyle() { return {IsTerminal(STDOUT_FILENO) && Environment("NO_COLOR").empty()}; }

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    Fail("cannot write the report to standard output: {}", std::generic_category().message(errno));
}

void PrintError(std::string_view message) { PrintRaw(fmt::format("bittrue: {}\n", message)); }

Progress ProgressBar::callback() {
  if (!IsTerminal(STDERR_FILENO)) return {};
  return [this](int64_t done, int64_t total) {
    if (Clock::now() < next_draw_) return;
    next_draw_ = Clock::now() + std::chrono::milliseconds(100);
    shown_ = true;
    constexpr int kWidth = 40;
    PrintRaw(fmt::format("\r[{:{}}] {:3}%", std::string(done * kWidth / total, '#'), kWidth,
                         done * 100 / total));
  };
}

void ProgressBar::Clear() {
  if (std::exchange(shown_, false)) PrintRaw("\r\x1b[K");
}

}  // namespace bittrue::cli
