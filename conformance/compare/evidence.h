// What a device reported, attached to a program's tensors.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/dumps/tensor_file.h"
#include "sim/program.h"

namespace bittrue {

struct Dump {
  std::string source;
  Frames frames;  // The first frames of the run; not always all.
};

struct UnusedFile {
  std::string file;
  std::string reason;
  bool could_be_dump = true;  // False for a README and the like.
};

struct Evidence {
  std::map<TensorId, std::vector<Dump>> dumps;  // Several dumps of one tensor must all match.
  std::vector<UnusedFile> unused;
};

// How to read a file name that could mean several things.
enum class MatchBy { kAuto, kOperator, kTensor, kName };

// Matches raw and .npy files, or folders of them, to tensors by their names. Fails on a file that
// is matched but has the wrong type or size, or more than `frames` frames.
Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        MatchBy match = MatchBy::kAuto);

}  // namespace bittrue
