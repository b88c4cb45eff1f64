// Why a device differs from the simulation, and what that does to the model's outputs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace bittrue {

struct Cause {
  // "unknown" where nothing reproduces the evidence. docs/diagnosis.md lists the others.
  std::string id;
  std::vector<int> layers;  // By index.
  // Simulating it reproduces evidence that chance would not, or it left its signature.
  bool confirmed = false;
  std::string summary;                    // What the device does.
  std::string advice;                     // What to look at.
  std::vector<std::string> hints;         // Patterns and doubts, which prove nothing.
  std::vector<std::string> alternatives;  // Other causes that give the same evidence.
  std::vector<std::string> runtimes;      // Arithmetics that do this by design.
  // The first of those is sound in these layers, by an outside oracle.
  bool healthy = false;
  // If it lies outside the layers: those that only seem faulty through it, and what to call each.
  std::map<int, std::string> excuses;
};

// One model output of the device, against the simulation's, over all frames.
struct OutputEffect {
  enum class Source {
    kDumped,
    kSimulated,  // From the device's last dumps and the causes found.
    kUnknown,
  };

  int output = 0;
  Source source = Source::kUnknown;
  int64_t elements = 0, errors = 0;
  double max_abs = 0;
  // For a vector of scores: in how many frames the largest moves, and the first such move.
  std::optional<int64_t> top_changes;
  int64_t expected_top = 0, actual_top = 0;
};

// One of two sets of dumps that were compared with each other.
struct Side {
  std::vector<std::string> dumps;        // As the user named them.
  std::vector<std::string> arithmetics;  // Those that reproduce all of it.
};

struct Diagnosis {
  std::vector<Cause> causes;  // In the order of their first layers.
  std::vector<OutputEffect> effects;
  std::vector<Side> sides;
};

}  // namespace bittrue
