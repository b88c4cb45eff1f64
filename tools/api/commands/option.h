// An option as a row of data, and what can be done with any row. option_table.h has the rows.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/include/bittrue/array.h"

namespace bittrue::commands {

// The field of a request that an option fills. Its type says how a value is written.
using Field =
    std::variant<bool*, int*, int64_t*, uint32_t*, double*, std::string*, std::optional<int>*,
                 std::optional<int64_t>*, std::optional<std::string>*, std::vector<int>*,
                 std::vector<int64_t>*, std::vector<float>*, std::vector<std::string>*,
                 std::vector<api::Shape>*, std::map<std::string, std::string>*,
                 std::vector<api::Array>*, std::vector<std::pair<api::Key, api::Array>>*>;

// Of a field's value, or of each item of a list.
enum class ValueType {
  kSwitch,
  kInteger,
  kUnsigned,
  kReal,
  kText,
  kSize,          // An optional int64_t, written as "128K".
  kShape,         // Written as "1x8x8x3".
  kFileByFormat,  // A map, whose key is the flag's name.
  kArray,         // Only programs can give one.
};

enum OptionTrait : unsigned {
  kPath = 1 << 0,           // It names a file or a folder.
  kRequired = 1 << 1,       // On the command line.
  kManyWords = 1 << 2,      // Its flag takes all words that follow. Other lists repeat the flag.
  kOptionalValue = 1 << 3,  // Its flag alone stores an empty text.
  kNoFlag = 1 << 4,         // Only programs can give it to this command.
  kUnlisted = 1 << 5,       // Python's types leave it out, as for a function's own parameter.
};

// The texts must outlive the row.
struct Option {
  // "-o,--output", or a name in capitals for a positional argument. Empty if only programs have it.
  std::string_view names;
  std::string_view keyword;  // Python's. Empty if Python does not have it.
  Field field;
  std::string_view help;
  unsigned traits = 0;

  std::string_view group;  // A heading in the help.
  std::optional<std::pair<int, int>> range;
  std::string_view words;        // The only ones allowed, with commas.
  std::string_view python_type;  // Where the package takes more than the field's type says.
  std::string_view objection;    // Why it would be ignored in this request, if it would.

  // Each gives the row with one more rule. Both ends of a range count, and a word may have any
  // case.
  Option Within(int least, int most) const;
  Option OneOf(std::string_view allowed) const;
  Option InPython(std::string_view type) const;
  // Unless it `applies`, giving the option is an error: its name, and then `otherwise`.
  Option OnlyIf(bool applies, std::string_view otherwise) const;

  bool has(OptionTrait trait) const { return (traits & trait) != 0; }
  bool is_on_command_line() const { return !names.empty() && !has(kNoFlag); }
  ValueType type() const;
  bool is_list() const;
  std::vector<std::string> flags() const;  // None for a positional argument.
  std::vector<std::string> choices() const;
  std::string name() const;  // For messages.

  // Sets the field from a word of the command line, or adds the word to a list.
  void Store(const std::string& word) const;
};

using Options = std::vector<Option>;

// Fails on a value that is out of its range or not among its choices, and on an option that was
// given though it would be ignored. `defaults` are the same rows over an untouched request.
void RequireValid(const Options& options, const Options& defaults);

}  // namespace bittrue::commands
