// What the words on a line of a log say about the values that follow them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace bittrue {

struct Heading {
  enum class Role {
    kUnstated,
    kOutput,
    kInput,
    kForeign,  // Weights, expected values, statistics: nothing that a layer wrote.
  };

  // Which tensor:
  std::optional<int64_t> layer;    // layer 3, op[3], node_3
  std::optional<int64_t> tensor;   // tensor 34
  std::optional<int64_t> number;   // Of something unsaid: #3
  std::vector<std::string> names;  // The words that name a tensor or a kind of operator.
  Role role = Role::kUnstated;
  std::optional<int64_t> slot;  // Which input or output.
  std::optional<int64_t> frame;

  // What is printed of it:
  std::optional<int64_t> size;  // In elements or in bytes.
  std::vector<int64_t> shape;
  std::optional<int64_t> first, last;  // Only so many values.
  bool first_in_bytes = false;
  std::string offset;         // Of the first value.
  std::string crc;            // As printed.
  bool crc_is_named = false;  // Not just "checksum".
  bool hex = false, real = false;

  bool indexed() const { return layer || tensor || number; }
  bool identifies() const { return indexed() || !names.empty() || role != Role::kUnstated; }
  bool SameSubject(const Heading& other) const;
  // Takes what is still unsaid from a further line of the same heading.
  void Complete(const Heading& more);
};

struct Vocabulary {
  // Whether a word names one of the model's tensors or operators.
  std::function<bool(std::string_view word)> is_name;
  std::string counter;  // A further word that the log numbers its blocks with.
};

struct ParsedLine {
  Heading heading;
  size_t values_from = 0;          // What precedes this position belongs to the heading.
  bool introduces_values = false;  // Its last word is no unknown key, such as "cycles".
  // Each unknown word that a number follows.
  std::vector<std::pair<std::string, int64_t>> counters;
};

// `tail` is where the line's last run of numbers starts.
ParsedLine ParseHeading(std::string_view text, size_t tail, const Vocabulary& vocabulary);

}  // namespace bittrue
