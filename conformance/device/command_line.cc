#include "conformance/device/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
// What ends a file's name or a token in a script, an option or an address.
constexpr std::string_view kPunctuation = " \t\r\n=:@;,'\"`&|()<>?";
constexpr std::string_view kMask = "***";

bool IsAssignment(std::string_view word) {
  const size_t sign = word.find('=');
  return sign != std::string_view::npos && sign > 0 &&
         std::ranges::all_of(word.substr(0, sign),
                             [](char c) { return IsLetterOrDigit(c) || c == '_'; });
}

// Such as the commands of a script, and the words that it prints.
bool IsOrdinaryWord(std::string_view text) {
  constexpr size_t kLongest = 11;
  return text.size() <= kLongest &&
         std::ranges::all_of(text, [](unsigned char c) { return std::islower(c) != 0; });
}

// Whether it follows an option, or the '=' or ':' of a name.
bool IsValue(std::string_view piece, std::string_view word) {
  const std::string_view before = word.substr(0, piece.data() - word.data());
  const std::vector<std::string_view> earlier = SplitAt(before, " \t\r\n'\"");
  return !earlier.empty() && (earlier.back().starts_with('-') || earlier.back().ends_with('=') ||
                              earlier.back().ends_with(':'));
}

void AddSecrets(std::string_view word, std::set<std::string_view>& secrets) {
  const auto is_harmless = [](std::string_view text) {
    return text.starts_with("--") || text.starts_with("{case}") || text.starts_with("{out}");
  };
  if (!is_harmless(word)) secrets.insert(word);
  for (const std::string_view piece : SplitAt(word, kPunctuation)) {
    if (is_harmless(piece)) continue;
    if (!IsOrdinaryWord(piece) || IsValue(piece, word)) secrets.insert(piece);
    if (piece.starts_with('-') && piece.size() > 2) secrets.insert(piece.substr(2));  // -pVALUE
    for (const std::string_view part : SplitAt(piece, "/{}")) {
      if (!IsOrdinaryWord(part)) secrets.insert(part);
    }
  }
}

Path FindProgram(const std::string& word) {
  const char* folders = std::getenv("PATH");
  if (word.find('/') != std::string::npos || folders == nullptr) return word;
  for (const std::string_view folder : SplitAt(folders, ":")) {
    if (access((Path(folder) / word).c_str(), X_OK) == 0) return Path(folder) / word;
  }
  return word;
}

std::string ShortHash(std::string_view text) { return Sha256(AsBytes(text)).substr(0, 12); }

}  // namespace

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

CommandLine::CommandLine(std::string_view command) : words_(SplitCommand(command)) {
  Require(!IsAssignment(words_[0]),
          "the command runs without a shell, so it cannot start with NAME=VALUE; put env in front");
  const auto is_file = [](const std::string& word) { return access(word.c_str(), F_OK) == 0; };
  const auto has_blank = [](const std::string& word) {
    return word.find_first_of(kBlanks) != std::string::npos;
  };
  Require(!has_blank(words_[0]) || is_file(words_[0]),
          "cannot start the command: its first word has blanks and names no file. Are there two "
          "pairs of quotes around it?");
  if (Path(words_[0]).filename() != "env") return;
  // After any other option of env, the next word need not be the program.
  const auto program = std::find_if(words_.begin() + 1, words_.end(), [](const std::string& word) {
    return !IsAssignment(word) && word != "-i" && word != "--";
  });
  // A value with a blank and no quotes would put its end in the program's place.
  if (program != words_.end() && !program->starts_with('-') && is_file(FindProgram(*program)))
    program_ = program - words_.begin();
}

std::string CommandLine::program() const { return Path(words_[program_]).filename(); }

std::string CommandLine::name() const {
  return fmt::format("{} (command {})", program(), ShortHash(Join(words_, {"\0", 1})));
}

std::string CommandLine::Masked(std::string_view output) const {
  // Shorter texts are mostly numbers and flags. Up to the second size, only whole words count.
  constexpr size_t kShortest = 4, kShortestInsideAWord = 8;
  std::set<std::string_view> secrets;
  for (size_t k = 1; k < words_.size(); ++k) {
    if (k != program_) AddSecrets(words_[k], secrets);
  }
  std::vector<bool> hidden(output.size());
  for (const std::string_view secret : secrets) {
    if (secret.size() < kShortest) continue;
    for (size_t at = 0; (at = output.find(secret, at)) != std::string_view::npos; ++at) {
      const size_t end = at + secret.size();
      const bool inside = (at > 0 && IsLetterOrDigit(output[at - 1])) ||
                          (end < output.size() && IsLetterOrDigit(output[end]));
      if (!inside || secret.size() >= kShortestInsideAWord)
        std::fill(hidden.begin() + at, hidden.begin() + end, true);
    }
  }
  std::string text;
  for (size_t at = 0; at < output.size(); ++at) {
    if (!hidden[at]) text += output[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) text += kMask;
  }
  return text;
}

std::map<std::string, Path> CommandLine::files() const {
  std::map<std::string, Path> files;
  const auto add = [&](std::string_view text, const Path& path) {
    std::error_code other;
    const bool of_system = path.parent_path() == "/bin" || path.parent_path() == "/usr/bin";
    if (!of_system && is_regular_file(path, other)) files.emplace(text, path);
  };
  add(words_[program_], FindProgram(words_[program_]));
  for (const std::string_view word : words_) {
    const std::string_view value = word.substr(word.find('=') + 1);
    add(word, word);
    add(value, value);
    for (const std::string_view separators : {kPunctuation, std::string_view("'\"")}) {
      for (const std::string_view piece : SplitAt(word, separators)) add(piece, piece);
    }
  }
  return files;
}

FileHashes UnchangedFiles(const FileHashes& before, const FileHashes& after) {
  FileHashes same;
  std::ranges::set_intersection(before, after, std::inserter(same, same.end()));
  return same;
}

FileWatch::FileWatch(const std::map<std::string, Path>& files) {
  for (const auto& [text, path] : files) files_[ShortHash(text)].path = path;
}

FileHashes FileWatch::Hashes() {
  const std::lock_guard lock(mutex_);
  FileHashes hashes;
  for (auto& [key, file] : files_) {
    std::error_code gone;
    const std::pair stamp(last_write_time(file.path, gone), file_size(file.path, gone));
    try {
      if (file.sha256.empty() || stamp != file.stamp) file.sha256 = Sha256OfFile(file.path);
    } catch (const Error&) {
      continue;  // It is gone, or only the command may read it.
    }
    file.stamp = stamp;
    hashes[key] = file.sha256;
  }
  return hashes;
}

bool FileWatch::AreOlderThan(const Path& other) const {
  std::error_code gone;
  return std::ranges::all_of(files_, [&](const auto& file) {
    return last_write_time(file.second.path, gone) < last_write_time(other, gone);
  });
}

}  // namespace bittrue
