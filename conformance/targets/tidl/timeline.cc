#include "conformance/targets/tidl/timeline.h"

#include "base/error.h"
#include "base/text.h"
#include "layers/measured_stage.h"

namespace bittrue::tidl {
namespace {

Range TimesOf(const TimestampLog& log) {
  Range all = kNothingMeasured;
  for (const auto& [frame, components] : log.frames) {
    for (const auto& [component, times] : components) {
      for (const auto& [call, ends] : times.calls) {
        for (const std::optional<int64_t>& time : {ends.start, ends.end}) {
          if (time) all = Hull(all, {*time, *time});
        }
      }
    }
  }
  return all;
}

// Widens `span` by the lane's starts and ends.
Lane MakeLane(Lane lane, const ComponentTimes& times, int64_t origin, Range& span) {
  std::optional<int64_t> submitted, finished;
  for (const auto& [call, ends] : times.calls) {
    if (ends.start) span.min = std::min(span.min, *ends.start - origin);
    if (ends.end) span.max = std::max(span.max, *ends.end - origin);
    if (ends.start && ends.end) lane.calls[call] = {*ends.start - origin, *ends.end - origin};
    if (call == Call::kSubmit) submitted = ends.start;
    if (call == Call::kWait) finished = ends.end;
  }
  if (submitted && finished) {
    Require(*submitted <= *finished, "frame {}: {} finishes before it is submitted", lane.frame,
            Name(lane.component));
    lane.busy = {*submitted - origin, *finished - origin};
  }
  return lane;
}

}  // namespace

std::string Lane::Label() const {
  return fmt::format("{}{}{}", Name(component), device.empty() ? "" : " on ", device);
}

double Timeline::TimePerFrame() const {
  return static_cast<double>(frames.back().span.max - frames.front().span.min) /
         static_cast<double>(frames.size());
}

Timeline MakeTimeline(const TimestampLog& log) {
  const Range times = TimesOf(log);
  Timeline timeline{.end = times.max - times.min, .warnings = log.warnings};
  for (const auto& [frame, components] : log.frames) {
    Range span = kNothingMeasured;
    std::vector<std::string> devices;
    for (const auto& [component, its_times] : components) {
      const Lane& lane = timeline.lanes.emplace_back(
          MakeLane({frame, component, its_times.device}, its_times, times.min, span));
      if (!lane.device.empty()) devices.push_back(lane.device);
      if (lane.busy) continue;
      timeline.warnings.push_back(fmt::format(
          "frame {}: {} lacks its PFSA:Start or PFW:End, so it has no time", frame, lane.Label()));
    }
    if (span.min <= span.max) timeline.frames.push_back({frame, Join(devices, "+"), span});
  }
  Require(!timeline.frames.empty(), "no frame has both a start and an end");
  Require(timeline.TimePerFrame() >= 0,
          "frame {} ends before frame {} starts; is it two logs joined?",
          timeline.frames.back().frame, timeline.frames.front().frame);
  if (timeline.frames.back().frame - timeline.frames.front().frame >= std::ssize(timeline.frames)) {
    timeline.warnings.emplace_back("some frames are missing, so the time per frame is too high");
  }
  return timeline;
}

}  // namespace bittrue::tidl
