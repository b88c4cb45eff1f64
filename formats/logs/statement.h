// The general rule: a line says which tensor, then perhaps where in it, then values. Whatever
// follows the values is a further statement.
#pragma once

#include "formats/logs/heading.h"
#include "formats/logs/words.h"

namespace bittrue {

// In place of values that arrived, but cannot be read.
inline constexpr std::string_view kUnreadableValues = "n/a n/a";

struct Statement {
  Heading heading;
  std::optional<int64_t> frame;
  std::string crc;  // As printed.
  std::string label;
  std::string wording;      // The letters before its values.
  std::string_view values;  // With their brackets.
  int count = 0;            // Of values.
  bool heads = false;       // It names a tensor as a heading does, and not in passing.
  bool opens = false;       // It ends as a title does, in a colon or a brace.
  bool actual = false;      // It says that the values are the device's own.
  bool remark = false;      // More follows on its line.
  bool split = false;       // That is more values, and no heading of theirs.
  bool further = false;     // It is not the first on its line.
  // An unknown word that a number follows.
  std::string counter;
  int64_t counter_value = 0;
};

struct Vocabulary {
  NameTest is_name;
  std::string counter;  // A further word that the log numbers its blocks with.
};

// At least one.
std::vector<Statement> ReadStatements(std::string_view line, const Vocabulary& vocabulary);

}  // namespace bittrue
