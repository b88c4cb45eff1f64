#include "tools/cli/signals.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <string_view>
#include <thread>

#include "base/cleanup.h"

namespace bittrue::cli {
namespace {

// It ends by the same signal, so that a shell's loop or make stops too.
void AwaitInterruption(sigset_t signals) {
  int number = 0;
  if (sigwait(&signals, &number) != 0) return;
  AbandonWork();
  // Standard error may be a full pipe, with its stream locked by another thread.
  const std::string_view message =
      isatty(STDERR_FILENO) != 0 ? "\r\x1b[Kbittrue: interrupted\n" : "bittrue: interrupted\n";
  if (pollfd stream{STDERR_FILENO, POLLOUT}; poll(&stream, 1, 0) > 0) {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

}  // namespace

void HandleSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, number);  // Not under nohup.
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(AwaitInterruption, signals).detach();
}

}  // namespace bittrue::cli
