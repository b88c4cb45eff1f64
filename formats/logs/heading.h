// What the words of a log say about the values that follow them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace bittrue {

struct Heading {
  enum class Role : uint8_t { kUnstated, kOutput, kInput };
  // Why the values may be something else than the tensor's that the heading names.
  enum class Caveat : uint8_t {
    kNone,
    kRemark,    // A word such as "bias" or "reference" is there, but speaks of something else.
    kSummary,   // Statistics, top classes, or a few numbers after an unknown word.
    kConstant,  // Weights, a bias, scratch memory.
    kExpected,  // What the firmware expects.
    kStale,     // What a buffer held before the run.
    kColumn,    // A further number in each row of the block before.
  };

  // Which tensor:
  std::optional<int64_t> layer;    // layer 3, op[3], node_3
  std::optional<int64_t> tensor;   // tensor 34
  std::optional<int64_t> number;   // Of something unsaid: #3, L3
  std::vector<std::string> names;  // The words that name a tensor or a kind of operator.
  // Set if `tensor` is an index in the file that the device ran, whatever a source calls it: the
  // operator of that file which has just written it, or -1 for an input.
  std::optional<int64_t> file_operator;
  Role role = Role::kUnstated;
  std::optional<int64_t> slot;  // Which input or output.
  Caveat caveat = Caveat::kNone;
  std::string words;      // Those that mean nothing to the reader. They tell printers apart.
  bool counted = false;   // Only its counting up marks `number` as an index.
  bool loose = false;     // Its word, such as "result", is used for much besides tensors.
  bool declared = false;  // It is that of an array in C.

  // What is printed of it:
  std::optional<int64_t> size;  // In elements or in bytes.
  std::vector<int64_t> shape;
  std::optional<int64_t> first, last;  // Only so many values.
  bool first_in_bytes = false;
  bool limited = false;       // Its producer prints as many values as it is set to.
  bool indices = false;       // Each row's label is the index of its one value.
  bool repeated = false;      // The heading stands before each row.
  bool crc_is_named = false;  // Not just "checksum".
  bool rival_crc = false;     // Its line has a second checksum, which differs.
  bool hex = false, real = false;

  bool indexed() const { return layer || tensor || number; }
  bool identifies() const { return indexed() || !names.empty() || role != Role::kUnstated; }
  bool SameSubject(const Heading& other) const {
    return layer == other.layer && tensor == other.tensor && number == other.number &&
           names == other.names && role == other.role && slot == other.slot &&
           file_operator == other.file_operator;
  }
  auto operator<=>(const Heading&) const = default;
};

}  // namespace bittrue
