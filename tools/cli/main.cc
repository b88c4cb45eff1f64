#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <string_view>
#include <thread>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/limits.h"
#include "tools/api/commands/option_table.h"
#include "tools/cli/command.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {
namespace {

// Page faults are a third of a short command's time, so freed memory is kept for reuse, and the
// heap asks for huge pages.
void TuneHeap() {
#if defined(__GLIBC__)
  constexpr int kHugePage = 2 << 20, kReserve = 64 << 20;
  mallopt(M_MMAP_THRESHOLD, kReserve / 2);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserve);
  mallopt(M_TOP_PAD, kReserve);
  // The first block makes the heap grow by the reserve. The second takes what is left before a huge
  // page, and is never touched.
  constexpr size_t kFirstBlock = kHugePage / 8;
  static std::array<char* volatile, 2> blocks;
  blocks[0] = static_cast<char*>(std::malloc(kFirstBlock));
  const size_t gap = -reinterpret_cast<uintptr_t>(blocks[0] + kFirstBlock) % kHugePage;
  char* const start = blocks[0] + kFirstBlock + gap;
  char* const end = static_cast<char*>(sbrk(0));
  if (start < end && madvise(start, end - start, MADV_HUGEPAGE) == 0)
    blocks[1] = static_cast<char*>(std::malloc(gap));
#endif
}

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

// To be called before any thread starts. Afterwards a closed pipe and a limit on file size are
// failed writes, and Ctrl-C, SIGTERM and SIGHUP end the program only once it has cleaned up.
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

// Freeing a model piece by piece takes as long as a frame. Builds for coverage or for leaks need
// the usual exit.
ExitStatus EndAtOnce(ExitStatus status) {
#if defined(NDEBUG)
  AbandonWork();
  std::_Exit(status);  // Print() has flushed.
#endif
  return status;
}

// What the command line adds to every request.
struct Invocation {
  bool json = false;
  std::vector<std::string> limits;
  commands::Result result;  // Kept, so that the program can end without taking it apart.

  commands::Options Completed(commands::Options options) {
    std::erase_if(options, [](const Option& option) { return !option.is_on_command_line(); });
    for (Option& option : options) {
      if (option.names == commands::kJsonFlag) option.field = &json;
    }
    options.push_back(
        {"--limit", "", &limits, "Raise a limit that a message names, as in memory=16G"});
    return options;
  }

  // Does the work under a progress bar, and prints its result.
  ExitStatus Show(const std::function<commands::Result(const Progress&)>& work) {
    for (const std::string& setting : limits) limits::Set(setting);
    ProgressBar bar;
    result = work(bar.callback());
    bar.Clear();
    Print(json ? result.json() : result.text(OutputStyle()));
    for (const std::string& message : result.messages) PrintError(message);
    return static_cast<ExitStatus>(result.status);
  }
};

template <class Request>
Command CommandOf(Invocation& call, const char* name) {
  const auto request = std::make_shared<Request>();
  return {name, call.Completed(commands::OptionsOf(*request)), [&call, request] {
            if constexpr (requires { request->prints_graph(); }) {
              Require(!request->prints_graph() || !call.json,
                      "--dot needs a file name when it comes with --json");
            }
            return call.Show([&](const Progress& progress) {
              return commands::Execute(commands::Validated(*request), progress);
            });
          }};
}

ExitStatus Main(int argc, const char* const* argv) {
  using namespace commands;
  Invocation call;
  Command suite{"suite"};
  suite.subcommands = {
      CommandOf<MakeRequest>(call, "make"),
      CommandOf<api::SuiteRequest>(call, "run"),
      CommandOf<MergeRequest>(call, "merge"),
      CommandOf<ScoreRequest>(call, "score"),
  };
  Command program{"bittrue"};
  program.subcommands = {
      CommandOf<api::CheckRequest>(call, "check"),
      CommandOf<api::VerifyRequest>(call, "verify"),
      CommandOf<api::CompareRequest>(call, "compare"),
      CommandOf<api::AccuracyRequest>(call, "accuracy"),
      CommandOf<RunRequest>(call, "run"),
      CommandOf<InspectRequest>(call, "inspect"),
      CommandOf<ExplainRequest>(call, "explain"),
      CommandOf<ProbeRequest>(call, "probe"),
      CommandOf<BisectRequest>(call, "bisect"),
      CommandOf<ExtractRequest>(call, "extract"),
      std::move(suite),
      CommandOf<ArithmeticsRequest>(call, "arithmetics"),
      CommandOf<TimelineRequest>(call, "timeline"),
  };
  program.subcommands.push_back(CompletionCommand(program));
  program.subcommands.push_back(ManualCommand(program));
  limits::Set("");  // A malformed BITTRUE_LIMITS must not pass for a fault of the model.
  return EndAtOnce(Dispatch(program, commands::Version(), argc, argv));
}

}  // namespace
}  // namespace bittrue::cli

int main(int argc, char** argv) {
  using namespace bittrue::cli;
  try {
    TuneHeap();
    HoldClosedStreams();
    HandleSignals();
    return Main(argc, argv);
  } catch (const bittrue::Error& error) {
    PrintError(error.what());
    return error.kind() == bittrue::Error::Kind::kUnsupported ? kNoVerdict : kBadCall;
  } catch (const std::bad_alloc&) {
    PrintError("out of memory");
  } catch (const std::exception& error) {
    PrintError(error.what());
  }
  return kBadCall;
}
