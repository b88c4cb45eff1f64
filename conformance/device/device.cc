#include "conformance/device/device.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstring>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {
namespace {

namespace fs = std::filesystem;

Path OutputPath(const Path& folder, size_t k) { return folder / fmt::format("output_{}.bin", k); }

// No shell or other language gives these characters a meaning.
bool IsPlain(std::string_view text, std::string_view also = "") {
  return std::all_of(text.begin(), text.end(), [&](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-").find(c) != std::string_view::npos ||
           also.find(c) != std::string_view::npos;
  });
}

// A word such as the script of `sh -c` may be interpreted. It gets a path with other characters
// only as a link of a plain name.
std::string Substitute(const std::string& word, const std::map<std::string, Path>& folders,
                       const Path& links) {
  std::string result;
  for (size_t at = 0; at < word.size();) {
    const auto found = std::find_if(folders.begin(), folders.end(), [&](const auto& folder) {
      return std::string_view(word).substr(at).starts_with("{" + folder.first + "}");
    });
    if (found == folders.end()) {
      result += word[at++];
      continue;
    }
    Path path = found->second;
    if (!IsPlain(word, "{}=") && !IsPlain(path.string())) {
      const Path link = links / (found->first + "-link");
      Require(IsPlain(link.string()), "a script cannot be given a path under {}; set TMPDIR",
              Printable(links.parent_path().string()));
      if (!fs::is_symlink(link)) fs::create_directory_symlink(path, link);
      path = link;
    }
    result += path.string();
    at += found->first.size() + 2;
  }
  return result;
}

std::optional<DeviceFailure> FailureOf(const ProcessResult& process, double seconds) {
  if (process.timed_out)
    return {{"timeout", fmt::format("the command did not end within {} s", seconds)}};
  if (process.signal != 0) {
    return {{"crash", fmt::format("the command was ended by signal {} ({})", process.signal,
                                  strsignal(process.signal))}};
  }
  if (process.status != 0)
    return {{"crash", fmt::format("the command exited with status {}", process.status)}};
  return std::nullopt;
}

}  // namespace

DeviceResult ReadOutputs(const Path& folder, const std::vector<Bytes>& expected) {
  DeviceResult result;
  for (size_t k = 0; k < expected.size(); ++k) {
    try {
      const InputFile file(OutputPath(folder, k));
      if (file.size() != expected[k].size()) {
        return {.failure = {{file.size() == 0 ? "no-output" : "wrong-size",
                             fmt::format("expected {} bytes in output_{}.bin, found {}",
                                         expected[k].size(), k, file.size())}}};
      }
      result.outputs.push_back(file.Head(file.size()));
    } catch (const Error& error) {
      return {.failure = {{"no-output", fmt::format("output_{}.bin: {}", k, error.cause())}}};
    }
  }
  return result;
}

std::vector<std::string> LastLines(std::string_view log) {
  constexpr size_t kLines = 5, kLineBytes = 300;
  std::vector<std::string> lines;
  while (!log.empty() && lines.size() < kLines) {
    const size_t start = log.find_last_of("\r\n") + 1;
    if (start < log.size()) lines.insert(lines.begin(), Printable(log.substr(start, kLineBytes)));
    log = log.substr(0, std::max<size_t>(start, 1) - 1);
  }
  return lines;
}

std::vector<std::string> SplitCommand(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < command.size(); ++at) {
    const char c = command[at];
    const char next = at + 1 < command.size() ? command[at + 1] : '\0';
    if (quote == 0 &&
        (std::isspace(static_cast<unsigned char>(c)) != 0 || (c == '\\' && next == '\n'))) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = c == '\\' && next != 0 &&
                         (quote == 0 || (quote == '"' && std::strchr("\"\\$`", next) != nullptr));
    if (escapes) {
      words.back() += command[++at];
    } else if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else {
      Require(quote != 0 || std::strchr("|&;<>", c) == nullptr,
              "the device's command runs without a shell, so '{}' has no meaning in it. Use a "
              "script, or sh -c '... \"$1\" \"$2\"' sh {{case}} {{out}}",
              c);
      words.back() += c;
    }
  }
  Require(quote == 0, "the device's command has no closing {}", quote);
  Require(!words.empty(), "expected a command for the device, such as './run.sh {{case}} {{out}}'");
  return words;
}

std::vector<Path> FilesOfCommand(std::string_view command) {
  std::vector<Path> files;
  for (const std::string& word : SplitCommand(command)) {
    if (std::error_code other; fs::is_regular_file(word, other)) files.emplace_back(word);
  }
  return files;
}

Device::Device(std::string command, double seconds)
    : command_(std::move(command)), words_(SplitCommand(command_)), seconds_(seconds) {
  Require(seconds > 0, "expected a time-out above 0 seconds, found {}", seconds);
}

DeviceResult Device::Run(const Path& case_folder, const std::vector<Bytes>& expected,
                         const std::optional<Path>& keep) const {
  const TemporaryFolder scratch;
  // Absolute paths cannot be taken for options, and survive a change of directory.
  const Path out = fs::absolute(keep.value_or(scratch.path() / "out"));
  InFile(out.string(), [&] {
    const auto lock = Uninterrupted();
    std::error_code error;
    fs::create_directories(out, error);
    Require(!error, "cannot make the folder: {}", error.message());
  });
  for (size_t k = 0; k < expected.size(); ++k) fs::remove(OutputPath(out, k));
  std::vector<std::string> arguments;
  arguments.reserve(words_.size());
  for (const std::string& word : words_) {
    arguments.push_back(
        Substitute(word, {{"case", fs::absolute(case_folder)}, {"out", out}}, scratch.path()));
  }
  // What a failed or interrupted command left must not pass when it is read again later.
  std::atomic<bool> finished = false;
  const Cleanup unfinished([&] {
    std::error_code ignored;
    for (size_t k = 0; !finished && k < expected.size(); ++k)
      fs::remove(OutputPath(out, k), ignored);
  });
  ProcessResult process = RunProcess(arguments, seconds_);
  DeviceResult result{.failure = FailureOf(process, seconds_)};
  finished = !result.failure;
  if (finished) result = ReadOutputs(out, expected);
  result.log = std::move(process.output);
  return result;
}

}  // namespace bittrue
