#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr size_t kKeptOutputBytes = 256 << 10;

// Returns an error number.
int Spawn(const std::vector<std::string>& arguments, int output, pid_t& child) {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // It does not inherit what this process blocks or ignores for its own ends.
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&child, words[0], &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// It stays a zombie, so that no other group can get its number before it is killed.
bool HasEnded(pid_t child) {
  siginfo_t info{};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// Waits for a while at most. After the end of the pipe, it only waits.
void ReadSome(pollfd& pipe, int milliseconds, std::string& output) {
  if (poll(&pipe, 1, pipe.fd < 0 ? 1 : milliseconds) <= 0) return;
  std::array<char, 1 << 16> buffer;
  const ssize_t count = read(pipe.fd, buffer.data(), buffer.size());
  if (count == 0) pipe.fd = -1;
  if (count > 0) output.append(buffer.data(), count);
  if (output.size() <= kKeptOutputBytes) return;
  // Between words, since the end of a secret could not be recognised and masked.
  output.erase(0, output.find_first_of(" \t\r\n", output.size() - kKeptOutputBytes));
}

}  // namespace

ProcessResult RunProcess(const std::vector<std::string>& arguments, double seconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  pid_t child = 0;
  auto starting = Uninterrupted();
  const int error = Spawn(arguments, ends[1], child);
  close(ends[1]);
  if (error != 0) {
    close(ends[0]);
    Fail("cannot start '{}': {}", Printable(arguments[0]), std::generic_category().message(error));
  }
  std::optional<Cleanup> running(std::in_place, [child] {
    kill(-child, SIGKILL);
    kill(child, SIGKILL);  // In case it has left its group.
  });
  starting.unlock();
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  ProcessResult result;
  pollfd pipe{ends[0], POLLIN};
  while (!HasEnded(child)) {
    result.timed_out = std::chrono::duration<double>(Clock::now() - start).count() > seconds;
    if (result.timed_out) break;
    ReadSome(pipe, 20, result.output);
  }
  running.reset();
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (pipe.fd >= 0) ReadSome(pipe, 0, result.output);
  close(ends[0]);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return result;
}

TemporaryFolder::TemporaryFolder()
    : cleanup_([this] {
        std::error_code ignored;
        if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
      }) {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "bittrue-XXXXXX";
  Require(!error, "TMPDIR names no folder: {}", error.message());
  const auto lock = Uninterrupted();
  if (mkdtemp(pattern.data()) == nullptr) {
    const std::string cause = std::generic_category().message(errno);
    Fail("cannot make the temporary folder {}: {}", pattern, cause);
  }
  path_ = std::filesystem::absolute(pattern);
}

}  // namespace bittrue
