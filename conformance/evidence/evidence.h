// What a device reported, attached to a program's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/evidence/account.h"
#include "conformance/evidence/observation.h"
#include "formats/dumps/tensor_file.h"
#include "sim/inputs.h"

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
  std::vector<Gap> gaps;
  std::vector<std::string> notes;
  // What claims to be a tensor but could not be read. Any of these forbids a match.
  std::vector<std::string> doubts;
};

// How to read a file name or a heading that could mean several things.
enum class MatchBy { kAuto, kOperator, kTensor, kName };

struct ReadOptions {
  MatchBy match = MatchBy::kAuto;
  std::string heading;  // A regular expression for headings that the general rule misses.
};

// Reads files, or folders of them, in any of the forms in docs/formats.md. Fails on a binary file
// that is matched but has the wrong type or size, or more frames than `inputs`. A simulation of
// `inputs` settles what the files leave open: where a line was lost, and the order of axes.
Evidence ReadEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                      const std::vector<Path>& paths, const ReadOptions& options = {});

// The same for a log in memory, which reports call `source`.
Evidence ReadLogEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         std::string_view text, const std::string& source,
                         const ReadOptions& options = {});

// ReadEvidence without a simulation.
Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        MatchBy match = MatchBy::kAuto);

// The inputs that a layer-by-layer recording among the files holds, if there is one.
std::optional<Inputs> RecordedInputs(const std::vector<Path>& paths);

}  // namespace bittrue
