// What a device reported, attached to a program's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/compare/observation.h"
#include "formats/dumps/tensor_file.h"
#include "sim/program.h"

namespace bittrue {

struct Dump {
  std::string source;
  Frames frames;  // Not always all of the run.
  int64_t first_frame = 0;
  std::shared_ptr<const Observation> observation;  // Of one frame, in place of `frames`.

  int64_t end_frame() const { return first_frame + (observation ? 1 : frames.count()); }
  // Of a frame that it holds, in the target's layout.
  Observation Observe(int64_t frame) const {
    return observation ? *observation : Observation{frames.Read(frame - first_frame)};
  }
  bool Holds(int64_t frame) const { return first_frame <= frame && frame < end_frame(); }
};

// A tensor's dynamic scale, and the range of its layer's sums.
struct ReportedScale {
  TensorId tensor = kNoTensor;
  std::string source;
  int64_t frame = 0;
  int64_t q = 0;
  Range range;
};

struct UnusedFile {
  std::string file;
  std::string reason;
  bool could_be_dump = true;  // False for a README and the like.
};

struct Evidence {
  std::map<TensorId, std::vector<Dump>> dumps;  // Several dumps of one tensor must all match.
  std::vector<UnusedFile> unused;
  std::vector<ReportedScale> scales;
  bool stored_ranges = false;  // The input calibrated the model, so its stored ranges count too.
  bool transposed = false;     // The dumps were NCHW, and have been put in the target's order.
};

// How to read a file name that could mean several things.
enum class MatchBy { kAuto, kOperator, kTensor, kName };

// Matches raw and .npy files, or folders of them, to tensors by their names. Fails on a file that
// is matched but has the wrong type or size, or more than `frames` frames.
Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        MatchBy match = MatchBy::kAuto);

}  // namespace bittrue
