// The part of a comparison that only a program with dynamic scales has: a result for each frame,
// and its scales and ranges against a device's or the model file's.
#pragma once

#include "conformance/differences/differences.h"
#include "conformance/evidence/evidence.h"
#include "sim/session.h"

namespace bittrue {

struct FrameComparison {
  int64_t frame = 0;
  int64_t compared = 0, errors = 0;  // Elements.
  const Layer* first_mismatch = nullptr;
  Basis basis = Basis::kConfirmed;
};

struct ScaleComparison {
  enum class Subject { kScale, kRange, kStoredRange };
  // A device may report a frame's own range or its running average, whose rule is unknown. So a
  // range between the old average and the measured one is plausible: neither match nor mismatch.
  enum class Outcome { kEqual, kPlausible, kDifferent };

  const Layer* layer = nullptr;
  TensorId tensor = kNoTensor;
  Subject subject = Subject::kScale;
  Outcome outcome = Outcome::kEqual;
  Range simulated, reported;  // A scale is both ends.
  std::string source;
};

std::string_view Name(ScaleComparison::Subject subject);
std::string_view Name(ScaleComparison::Outcome outcome);

class FrameLog {
 public:
  // How many frames must run for the evidence's scales and ranges.
  static int64_t FramesNeeded(const Program& program, const Evidence& evidence, int64_t frames);

  void Add(const Layer* layer, const Differences& differences);
  void Add(ScaleComparison scale) { scales_.push_back(std::move(scale)); }
  // Once the reference has run frame `frame` of `frames`.
  void EndFrame(const Session& reference, const Evidence& evidence, int64_t frame, int64_t frames);

  // Those in which something was compared.
  const std::vector<FrameComparison>& frames() const { return frames_; }
  const std::vector<ScaleComparison>& scales() const { return scales_; }
  const std::vector<std::string>& doubts() const { return doubts_; }
  const ScaleComparison* first_wrong_scale() const;
  bool compared_stored_ranges() const;

 private:
  FrameComparison current_;
  std::vector<FrameComparison> frames_;
  std::vector<ScaleComparison> scales_;
  std::vector<std::string> doubts_;
};

}  // namespace bittrue
