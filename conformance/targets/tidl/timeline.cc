#include "conformance/targets/tidl/timeline.h"

#include <fmt/core.h>

#include <array>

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

// In pixels.
constexpr int kLeft = 190, kPlotWidth = 1000, kRight = 40, kTop = 60, kLaneHeight = 18;

struct Ink {
  std::string_view colour, meaning;
};
constexpr Ink kBusy = {"#bcd7ee", "frame in flight"};
// By Call.
constexpr std::array<Ink, 3> kCalls = {
    {{"#d55e00", "PFSA: submit"}, {"#0072b2", "PFW: wait"}, {"#009e73", "RAN: advance"}}};

// 1, 2 or 5 times a power of ten, for at most ten ticks.
int64_t TickStep(int64_t end) {
  for (int64_t power = 1;; power *= 10) {
    for (const int factor : {1, 2, 5}) {
      if (end / (factor * power) < 10) return factor * power;
    }
  }
}

class Chart {
 public:
  explicit Chart(const Timeline& timeline)
      : timeline_(timeline), bottom_(kTop + kLaneHeight * std::ssize(timeline.lanes)) {}

  std::string Draw() {
    DrawLegend();
    DrawAxis();
    int64_t top = kTop;
    for (const Lane& lane : timeline_.lanes) {
      DrawLane(lane, top);
      top += kLaneHeight;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}")"
        R"( font-family="sans-serif" font-size="12">)"
        "\n"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{2}</svg>\n",
        kLeft + kPlotWidth + kRight, bottom_ + kLaneHeight, body_);
  }

 private:
  double X(int64_t time) const {
    return kLeft + kPlotWidth * static_cast<double>(time) /
                       static_cast<double>(std::max<int64_t>(timeline_.end, 1));
  }

  void Text(double x, int64_t y, std::string_view text, std::string_view anchor = "start") {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                         text);
  }

  // Never too thin to see.
  void Box(double x, int64_t y, double width, int64_t height, std::string_view colour,
           std::string_view tip) {
    body_ += fmt::format(
        "<rect x=\"{:.1f}\" y=\"{}\" width=\"{:.1f}\" height=\"{}\" fill=\"{}\">"
        "<title>{}</title></rect>\n",
        x, y, std::max(width, 1.0), height, colour, tip);
  }

  void Bar(Range span, int64_t y, int height, const Ink& ink) {
    Box(X(span.min), y, X(span.max) - X(span.min), height, ink.colour,
        fmt::format("{}, {} us", ink.meaning, span.max - span.min));
  }

  void DrawLegend() {
    int x = kLeft;
    for (const Ink& ink : {kBusy, kCalls[0], kCalls[1], kCalls[2]}) {
      Box(x, 12, 12, 12, ink.colour, ink.meaning);
      Text(x + 18, 22, ink.meaning);
      x += 150;
    }
    Text(kLeft + kPlotWidth, 22,
         fmt::format("{:.3f} ms per frame", timeline_.TimePerFrame() / 1000), "end");
  }

  void DrawAxis() {
    const int64_t step = TickStep(timeline_.end);
    for (int64_t time = 0; time <= timeline_.end; time += step) {
      const std::string label = fmt::format("{:g} ms", static_cast<double>(time) / 1000);
      Box(X(time), kTop - 4, 1, bottom_ - kTop + 4, "#dddddd", label);
      Text(X(time), kTop - 10, label, "middle");
    }
  }

  void DrawLane(const Lane& lane, int64_t top) {
    body_ += "<g>\n";
    Text(8, top + 13, fmt::format("frame {}: {}", lane.frame, lane.Label()));
    if (lane.busy) Bar(*lane.busy, top + 2, kLaneHeight - 4, kBusy);
    for (const auto& [call, span] : lane.calls) {
      Bar(span, top + 5, kLaneHeight - 10, kCalls.at(static_cast<size_t>(call)));
    }
    body_ += "</g>\n";
  }

  const Timeline& timeline_;
  int64_t bottom_;
  std::string body_;
};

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

std::string TimelineSvg(const Timeline& timeline) { return Chart(timeline).Draw(); }

}  // namespace bittrue::tidl
