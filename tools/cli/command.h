// A command and its options as data. Only command.cc knows the parsing library.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace bittrue::cli {

enum ExitStatus { kDone = 0, kFound = 1, kBadCall = 2, kNoVerdict = 3 };

// One of a few words, in any letter case.
struct Choice {
  std::vector<std::string> words;
  std::string* target;
};

// A value that a function stores.
struct Parsed {
  std::function<void(const std::string&)> store;
  bool repeats = false;
};

// A file name that may be left out, which stores an empty string.
struct OptionalFile {
  std::optional<std::string>* target;
};

// A list that takes all the words after its flag. Other lists take one for each use of the flag.
struct Words {
  std::vector<std::string>* target;
};

struct Option {
  // "-o,--output", or a name in capitals for a positional argument.
  std::string names;
  // A bool is a flag. Lists of numbers are separated by commas.
  std::variant<bool*, int*, int64_t*, uint32_t*, double*, std::string*, std::optional<int>*,
               std::optional<std::string>*, std::vector<int>*, std::vector<float>*,
               std::vector<std::string>*, Choice, Parsed, OptionalFile, Words>
      target;
  std::string help;
  bool required = false;
  std::optional<std::pair<int, int>> range;  // Inclusive.
  std::string group;                         // A heading in the help.
};

using Options = std::vector<Option>;

struct Command {
  std::string name;
  std::string help;
  std::vector<Options> options;
  std::function<ExitStatus()> run;  // It owns what the options point to.
  std::vector<Command> subcommands;
};

inline constexpr char kExitStatuses[] =
    "0 done or a match, 1 a mismatch, hazard or error found, 2 a wrong call or file, 3 no verdict.";

// Runs the subcommand that the words name, or prints the help, the version or what is wrong.
ExitStatus Dispatch(const Command& program, const std::string& version, int argc,
                    const char* const* argv);

}  // namespace bittrue::cli
