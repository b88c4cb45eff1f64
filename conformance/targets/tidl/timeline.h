// Where the time of a TIDL run went, from its timestamp log. Times are in microseconds.
#pragma once

#include "formats/tidl/timestamps.h"
#include "quant/element_type.h"

namespace bittrue::tidl {

// One frame on one component.
struct Lane {
  int64_t frame = 0;
  Component component = Component::kPipeline;
  std::string device;
  std::map<Call, Range> calls;  // Those with both a start and an end.
  std::optional<Range> busy;    // From the start of submitting to the end of waiting.

  // "EO1 on EVE2"
  std::string Label() const;
};

struct FrameSpan {
  int64_t frame = 0;
  std::string devices;  // "EVE1+DSP1"
  Range span;           // From its earliest start to its latest end.
};

// Times count from the log's earliest event.
struct Timeline {
  std::vector<Lane> lanes;
  std::vector<FrameSpan> frames;
  int64_t end = 0;
  std::vector<std::string> warnings;

  // From the start of the first frame to the end of the last, over the number of frames.
  double TimePerFrame() const;
};

// Fails if no frame has both a start and an end.
Timeline MakeTimeline(const TimestampLog& log);

// A chart with a lane for each frame and device. No text of the log's own appears in it.
std::string TimelineSvg(const Timeline& timeline);

}  // namespace bittrue::tidl
