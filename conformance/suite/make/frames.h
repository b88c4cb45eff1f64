// The inputs of a case.
#pragma once

#include "conformance/steering/random.h"
#include "formats/graph/model.h"
#include "sim/session.h"

namespace bittrue::suite {

using Frame = std::vector<Bytes>;  // For each input.

struct AimedFrame {
  std::string aim;  // "ties", "large sums"
  Frame inputs;
};

// `base` with each quantised input, or float input that is quantised first, uniform over its
// range. Others, such as indices, keep their values.
Frame UniformFrame(const Program& program, Frame base, Random& random);

// Frames for the program's first layer, whose other inputs come from `base`. `model` is what the
// program was compiled from, or null. A program with dynamic scales gets one frame that mixes the
// aims, since only the first frame's scales are certain.
std::vector<AimedFrame> ConstructFrames(const std::shared_ptr<const Program>& program,
                                        const graph::Model* model, const Frame& base,
                                        Random& random);

// Runs one frame.
void RunFrame(Session& session, const Frame& frame, const Session::Observer& observer = {});

}  // namespace bittrue::suite
