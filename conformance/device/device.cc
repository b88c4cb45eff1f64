#include "conformance/device/device.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/lists.h"
#include "base/manifest.h"
#include "base/text.h"
#include "conformance/evidence/files/array_file.h"
#include "formats/logs/failures.h"
#include "sim/runner.h"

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
  // As bittrue's own status for an unsupported feature.
  if (process.status == 3)
    return {{DeviceFailure::kUnsupported, "the device does not support it: exit status 3"}};
  if (process.status != 0)
    return {{"crash", fmt::format("the command exited with status {}", process.status)}};
  return std::nullopt;
}

// The frames of a file that has them all, each or all together padded to an alignment.
std::optional<Bytes> WithoutPadding(const Path& path, size_t frame_bytes, int64_t frames) {
  const TensorInfo frame{"", ElementType::kUint8,
                         CheckedShape({static_cast<int64_t>(frame_bytes)})};
  try {
    const OpenedArray opened = OpenArray({path}, frame, std::nullopt, frames);
    if (opened.frames.count() == frames && opened.note.ends_with("padding"))
      return opened.frames.Read(0, frames);
  } catch (const Error&) {
    return std::nullopt;  // The caller says which size it expected.
  }
  return std::nullopt;
}

}  // namespace

DeviceResult ReadOutputs(const Path& folder, const std::vector<Bytes>& expected, int64_t frames) {
  DeviceResult result{.outputs = std::vector<Bytes>(expected.size()), .folder = folder};
  std::set<Path> wanted;
  bool any = false;
  for (size_t k = 0; k < expected.size(); ++k) {
    const Path& path = *wanted.insert(OutputPath(folder, k)).first;
    std::optional<DeviceFailure> lack;
    try {
      const InputFile file(path);
      const size_t frame_bytes = std::max<size_t>(expected[k].size() / frames, 1);
      std::optional<Bytes> unpadded;
      if (!expected[k].empty() && file.size() > expected[k].size())
        unpadded = WithoutPadding(path, frame_bytes, frames);
      if (!unpadded && file.size() != expected[k].size()) {
        lack = {file.size() == 0 ? "no-output" : "wrong-size",
                fmt::format("expected {} bytes in output_{}.bin, found {}", expected[k].size(), k,
                            file.size())};
        if (file.size() > expected[k].size() || file.size() % frame_bytes != 0)
          return {.failure = lack};
      }
      result.outputs[k] = unpadded ? std::move(*unpadded) : file.Head(file.size());
      any |= file.size() > 0;
    } catch (const Error& error) {
      lack = {"no-output", fmt::format("output_{}.bin: {}", k, error.cause())};
    }
    if (!result.shortfall) result.shortfall = lack;
  }
  if (!any && result.shortfall) return {.failure = result.shortfall};
  std::error_code unreadable;
  for (const Path& path : std::set<Path>(fs::directory_iterator(folder, unreadable), {})) {
    if (fnmatch(kOutputFiles, path.filename().c_str(), FNM_EXTMATCH) == 0 && !wanted.contains(path))
      result.account.AddUnread({path.filename()}, "the model has no such output");
  }
  return result;
}

bool TellsOfFailure(std::string_view line) {
  // A folder's name, such as "crash/", says nothing of this run.
  std::string words;
  for (size_t start = 0, end = 0; start < line.size(); start = end + 1) {
    end = std::min(line.find_first_of(" \t", start), line.size());
    const std::string_view word = line.substr(start, end - start);
    words.append(word.starts_with('/') ? word.substr(word.rfind('/')) : word) += ' ';
  }
  return IncidentOn(words) == Incident::kFailure;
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

void KeepOutputs(const Path& out, OutputFolder& kept) {
  kept.DiscardOwnFiles();
  kept.Discard("", kOutputFiles);
  for (const Path& path : FilesUnder(out)) {
    if (std::error_code other; path.filename() == Manifest::kName || !is_regular_file(path, other))
      continue;
    const InputFile file(path);
    const OutputFile& copy = kept.Open(path.lexically_relative(out));
    Bytes piece(std::min<size_t>(file.size(), 1 << 20));
    for (size_t at = 0; at < file.size(); at += piece.size()) {
      piece.resize(std::min(piece.size(), file.size() - at));
      file.Read(at, piece);
      copy.Write(at, piece);
    }
  }
}

Device::Device(std::string_view command, double seconds) : command_(command), seconds_(seconds) {
  Require(seconds > 0, "expected a time-out above 0 seconds, found {}", seconds);
}

std::vector<Path> Device::files() const {
  return Mapped(command_.files(), [](const auto& file) { return file.second; });
}

DeviceResult Device::Run(const Path& case_folder, const std::vector<Bytes>& expected,
                         int64_t frames, const std::function<void(const Path& out)>& keep) const {
  const auto scratch = std::make_shared<const TemporaryFolder>();
  // Absolute paths cannot be taken for options, and survive a change of directory.
  const Path out = scratch->path() / "out";
  {
    const auto lock = Uninterrupted();
    fs::create_directory(out);
  }
  const auto arguments = Mapped(command_.words(), [&](const std::string& word) {
    return Substitute(word, {{"case", fs::absolute(case_folder)}, {"out", out}}, scratch->path());
  });
  const ProcessResult process = RunProcess(arguments, seconds_);
  DeviceResult result{.failure = FailureOf(process, seconds_)};
  // What a failed command left must not pass when it is read again later.
  for (size_t k = 0; result.failure && k < expected.size(); ++k) fs::remove_all(OutputPath(out, k));
  if (!result.failure) result = ReadOutputs(out, expected, frames);
  result.folder = out;
  result.scratch = scratch;
  result.log = command_.Masked(process.output);
  ForEachLine(process.output, [&](const TextLine& line) {
    if (result.account.failures.empty() && TellsOfFailure(line.text)) {
      result.account.failures.push_back({{command_.program() + "'s output", line.number},
                                         LastLines(command_.Masked(line.text)).at(0)});
    }
  });
  if (keep) keep(out);
  return result;
}

}  // namespace bittrue
