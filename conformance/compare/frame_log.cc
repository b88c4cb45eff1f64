#include "conformance/compare/frame_log.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"

namespace bittrue {
namespace {

using Outcome = ScaleComparison::Outcome;
using Subject = ScaleComparison::Subject;

// An importer's ranges are whole after its last frame. Otherwise only the first is calibration.
int64_t CalibrationFrame(const Program& program, int64_t frames) {
  return program.scales.calibrates ? frames - 1 : 0;
}

Outcome Equality(Range a, Range b) {
  return a.min == b.min && a.max == b.max ? Outcome::kEqual : Outcome::kDifferent;
}

Outcome JudgeRange(const ScaleRecord& record, Range reported) {
  if (Equality(record.measured, reported) == Outcome::kEqual) return Outcome::kEqual;
  // Any weighted average lies between the two, give or take its rounding.
  const auto between = [](int64_t value, int64_t a, int64_t b) {
    return Range{std::min(a, b) - 1, std::max(a, b) + 1}.Contains(value);
  };
  return between(reported.min, record.used.min, record.measured.min) &&
                 between(reported.max, record.used.max, record.measured.max)
             ? Outcome::kPlausible
             : Outcome::kDifferent;
}

}  // namespace

std::string_view Name(Subject subject) {
  return std::array{"scale", "range", "stored range"}[static_cast<size_t>(subject)];
}

std::string_view Name(Outcome outcome) {
  return std::array{"equal", "plausible", "different"}[static_cast<size_t>(outcome)];
}

int64_t FrameLog::FramesNeeded(const Program& program, const Evidence& evidence, int64_t frames) {
  Require(!evidence.stored_ranges || !program.scales.tensors.empty(),
          "--stored-ranges needs a model that stores ranges, and one for {} has none",
          program.target);
  int64_t needed = evidence.stored_ranges ? CalibrationFrame(program, frames) + 1 : 0;
  for (const ReportedScale& scale : evidence.scales) needed = std::max(needed, scale.frame + 1);
  return needed;
}

void FrameLog::Add(const Layer* layer, const Differences& differences) {
  current_.compared += differences.compared;
  current_.errors += differences.errors;
  if (differences.differ() && current_.first_mismatch == nullptr) current_.first_mismatch = layer;
}

void FrameLog::EndFrame(const Session& reference, const Evidence& evidence, int64_t frame,
                        int64_t frames) {
  const Program& program = reference.program();
  if (program.scales.tensors.empty()) return;
  current_.frame = frame;
  current_.basis =
      frame < program.scales.first_frames ? program.scales.first_frames_basis : Basis::kAssumed;
  if (current_.compared > 0) frames_.push_back(std::exchange(current_, {}));
  doubts_ = ScaleDoubts(reference);

  const std::map<int, ScaleRecord> records = ReadScales(reference);
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      const ScaleRecord& record = records.at(id);
      const std::optional<Range>& stored = program.scales.tensors.at(id).stored;
      if (stored && evidence.stored_ranges && frame == CalibrationFrame(program, frames)) {
        const Range own = program.scales.calibrates ? record.average : record.measured;
        scales_.push_back({&layer, id, Subject::kStoredRange, Equality(own, *stored), own, *stored,
                           program.file});
      }
      for (const ReportedScale& reported : evidence.scales) {
        if (reported.tensor != id || reported.frame != frame) continue;
        const Range own{record.q, record.q};
        const Range theirs{reported.q, reported.q};
        if (record.q != 0) {
          scales_.push_back(
              {&layer, id, Subject::kScale, Equality(own, theirs), own, theirs, reported.source});
        }
        if (stored) {
          scales_.push_back({&layer, id, Subject::kRange, JudgeRange(record, reported.range),
                             record.measured, reported.range, reported.source});
        }
      }
    }
  }
}

const ScaleComparison* FrameLog::first_wrong_scale() const {
  const auto found = std::ranges::find(scales_, Outcome::kDifferent, &ScaleComparison::outcome);
  return found == scales_.end() ? nullptr : &*found;
}

bool FrameLog::compared_stored_ranges() const {
  return std::ranges::count(scales_, Subject::kStoredRange, &ScaleComparison::subject) > 0;
}

}  // namespace bittrue
