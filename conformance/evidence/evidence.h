// What a device reported, attached to a program's tensors: dumps, with an account of all that was
// given. files/read.h makes it from files and folders, logs/ from text, and a target from its own
// traces. compare/ compares it with what is expected.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/evidence/account.h"
#include "conformance/evidence/observation.h"
#include "formats/dumps/file_names.h"
#include "formats/dumps/tensor_file.h"
#include "sim/inputs.h"

namespace bittrue {

// One tensor in successive frames.
struct Dump {
  std::string source;
  Frames frames;  // Not always all of the run.
  int64_t first_frame = 0;
  std::shared_ptr<const ObservationSeries> observations;  // In place of `frames`.
  int line = 0, last_line = 0;                            // In a log.
  bool in_real_units = false;  // Its frames are float32, on no grid of the tensor's.
  bool transposed = false;     // Its file's header puts the channels on another axis.
  // What was guessed of its tensor or its type, and what would settle that.
  std::string guess;
  bool frame_is_assumed = false;
  bool wrong_in_log = false;     // Each of its frames differs, as far as the reader could tell.
  bool follows_a_match = false;  // Its log's first inference is right, and -i has no more frames.

  int64_t end_frame() const {
    return first_frame + (observations ? observations->size() : frames.count());
  }
  // Of a frame that it holds, in the target's layout.
  Observation Observe(int64_t frame) const {
    return observations ? observations->At(frame - first_frame)
                        : Observation{frames.Read(frame - first_frame)};
  }
  bool Holds(int64_t frame) const { return first_frame <= frame && frame < end_frame(); }
  Location location() const { return {source, line, last_line}; }
};

// Finds a tensor's dumps for each frame in turn, without asking them all.
class DumpCursor {
 public:
  explicit DumpCursor(const std::vector<Dump>& dumps);
  // Cheapest for frames in rising order.
  const std::vector<const Dump*>& At(int64_t frame);

 private:
  std::vector<const Dump*> by_start_, current_;
  size_t next_ = 0;
  int64_t frame_ = 0;
};

// A tensor's dynamic scale, and the range of its layer's sums.
struct ReportedScale {
  TensorId tensor = kNoTensor;
  std::string source;
  int64_t frame = 0;
  int64_t q = 0;
  Range range;
};

struct Evidence {
  std::map<TensorId, std::vector<Dump>> dumps;  // Several dumps of one tensor must all match.
  Account account;                              // Of all but the dumps, scales and arenas.
  std::vector<ReportedScale> scales;
  std::vector<Path> arenas;    // Dumps of the tensor arena, after the last frame.
  bool stored_ranges = false;  // The input calibrated the model, so its stored ranges count too.
  bool transposed = false;     // The dumps were NCHW, and have been put in the target's order.
  std::vector<std::string> notes;
  std::string incomplete;  // Where a log breaks off, or has lost part of an output.
  // How many in a row its files seem to hold, which may be more than the input has frames.
  int64_t inferences = 0;
};

// What a comparison with the simulation needs.
struct ObservedRun {
  std::shared_ptr<const Program> program;
  Inputs inputs;
  Evidence evidence;
};

// How to read a file name or a heading that could mean several things.
enum class MatchBy { kAuto, kOperator, kTensor, kName };

// Takes a file that is named or laid out as only the program's target does it. False leaves the
// file to the general forms.
using TargetFileReader = bool (*)(const Program& program, const DumpFile& file, bool is_text,
                                  int64_t frames, MatchBy match, Evidence& evidence);

struct ReadOptions {
  MatchBy match = MatchBy::kAuto;
  std::string heading;    // A regular expression for headings that the general rule misses.
  bool show_log = false;  // The account gets a transcript of each log.
  bool takes_expected_values = false;  // For a set that stands in for the simulation.
  std::vector<Path> inputs;  // The files that the inputs came from, which may lie among the dumps.
  TargetFileReader target_files = nullptr;  // A program with TraceConventions needs it.
  bool may_be_recordings = true;            // False once FindRuntimeFile() has found none.
};

// A device leaves the records after a list's end as they were. They become the simulator's filler.
void ClearUnusedDetections(const Program& program, Evidence& evidence);

// "layer 7 (CONV_2D), tensor 21"
std::string DescribeTensor(const Program& program, TensorId id);

}  // namespace bittrue
