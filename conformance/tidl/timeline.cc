#include "conformance/tidl/timeline.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/report/json_text.h"
#include "conformance/report/text.h"
#include "layers/measured_stage.h"

namespace bittrue::tidl {
namespace {

using Json = nlohmann::ordered_json;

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

struct Durations {
  int64_t count = 0;
  double total = 0;
  Range extremes = kNothingMeasured;

  double mean() const { return total / static_cast<double>(count); }
};

// For each component as a whole, and on each of its devices.
std::map<std::string, Durations> ByComponent(const Timeline& timeline) {
  std::map<std::string, Durations> all;
  for (const Lane& lane : timeline.lanes) {
    if (!lane.busy) continue;
    const int64_t time = lane.busy->max - lane.busy->min;
    for (const std::string& key : std::set{std::string(Name(lane.component)), lane.Label()}) {
      Durations& so_far = all[key];
      so_far = {so_far.count + 1, so_far.total + static_cast<double>(time),
                Hull(so_far.extremes, {time, time})};
    }
  }
  return all;
}

std::string Milliseconds(double microseconds) { return fmt::format("{:.3f}", microseconds / 1000); }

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

std::string TimelineText(const Timeline& timeline, const TextStyle& style) {
  Table frames({">frame", "devices", ">start ms", ">time ms"});
  for (const FrameSpan& frame : timeline.frames) {
    frames.Add({std::to_string(frame.frame), frame.devices, Milliseconds(frame.span.min),
                Milliseconds(frame.span.max - frame.span.min)});
  }
  Table components({"component", ">frames", ">mean ms", ">min ms", ">max ms"});
  for (const auto& [name, times] : ByComponent(timeline)) {
    components.Add({name, std::to_string(times.count), Milliseconds(times.mean()),
                    Milliseconds(times.extremes.min), Milliseconds(times.extremes.max)});
  }
  return fmt::format("{}{}\n{}\nTime per frame: {} ms over {}\n",
                     WarningLines(timeline.warnings, style), frames.Render(style),
                     components.Render(style), Milliseconds(timeline.TimePerFrame()),
                     Counted(std::ssize(timeline.frames), "frame"));
}

std::string TimelineJson(const Timeline& timeline) {
  Json json = {{"schema", 1},
               {"warnings", timeline.warnings},
               {"time_per_frame_us", timeline.TimePerFrame()},
               {"frames", Json::array()},
               {"components", Json::array()}};
  for (const FrameSpan& frame : timeline.frames) {
    json["frames"].push_back({{"frame", frame.frame},
                              {"devices", frame.devices},
                              {"start_us", frame.span.min},
                              {"time_us", frame.span.max - frame.span.min}});
  }
  for (const auto& [name, times] : ByComponent(timeline)) {
    json["components"].push_back({{"component", name},
                                  {"frames", times.count},
                                  {"mean_us", times.mean()},
                                  {"min_us", times.extremes.min},
                                  {"max_us", times.extremes.max}});
  }
  return JsonText(json);
}

}  // namespace bittrue::tidl
