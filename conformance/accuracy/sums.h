// What is added up over the frames: losses, and top-1 and top-5 for outputs that classify. Also how
// a part of it travels between machines.
#pragma once

#include <map>

#include "conformance/accuracy/flow.h"
#include "conformance/accuracy/loss.h"

namespace bittrue::accuracy {

// How an output of the float model names classes.
struct Classifier {
  enum class Kind {
    kScores,       // Along its last axis that is longer than 1.
    kProbability,  // A single one, of class 1.
    kClasses,      // The index of the best score.
  };

  Kind kind = Kind::kScores;
  int classes = 0;
  int64_t per_frame = 0;  // Predictions.

  static std::optional<Classifier> Of(const Flow& flow, TensorId output);
  // Of equal scores the first wins, as where a layer picks it.
  int64_t Best(const Reals& values, int64_t prediction) const;
  bool InTopFive(const Reals& values, int64_t prediction, int64_t wanted) const;
};

struct Hits {
  int64_t top1 = 0, top5 = 0;

  void Add(const Classifier& classifier, const Reals& values, int64_t prediction, int64_t wanted);
  void Merge(const Hits& other) {
    top1 += other.top1;
    top5 += other.top5;
  }
  TopShares Result(const Classifier& classifier, int64_t predictions) const;
};

struct PredictionSums {
  Hits agreement, original, quantized;
  // Where the float model chose the class before or after the label.
  int64_t one_below = 0, one_above = 0;

  // One frame. `labels` may be empty.
  void Add(const Classifier& classifier, const Reals& expected, const Reals& found,
           std::span<const int32_t> labels);
  void Merge(const PredictionSums& other);
};

struct TensorSums {
  LossSums cumulative, isolated;
  bool isolable = true;
  std::shared_ptr<const DifferenceMap> cumulative_map, isolated_map;
};

struct Sums {
  std::map<TensorId, TensorSums> tensors;
  std::map<size_t, PredictionSums> outputs;
  std::string digest;

  void Merge(const Sums& other);
};

// Its chunks stay apart, since the order of additions decides the last bits.
struct Part {
  std::string fingerprint;
  int64_t first_frame = 0;
  std::vector<Sums> chunks;
  std::vector<size_t> watched_hazards;  // Positions in the program's list, of those that occurred.

  // Without the maps.
  std::string Pack() const;
  static Part Unpack(std::string_view packed);
};

}  // namespace bittrue::accuracy
