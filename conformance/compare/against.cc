#include "conformance/compare/against.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "conformance/evidence/files/read.h"
#include "formats/dumps/file_names.h"

namespace bittrue {
namespace {

constexpr int64_t kAnyFrames = int64_t{1} << 30;

// Dumps that hold only the last frame say nothing of how many there were.
int64_t FramesIn(const Evidence& evidence) {
  int64_t frames = 1;
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      if (dump.end_frame() < kAnyFrames) frames = std::max(frames, dump.end_frame());
    }
  }
  return frames;
}

}  // namespace

void RequireSeparateSets(const std::vector<Path>& dumps, const std::vector<Path>& reference) {
  std::set<Path> files;
  for (const DumpFile& file : ListDumpFiles(dumps))
    files.insert(std::filesystem::weakly_canonical(file.path));
  for (const DumpFile& file : ListDumpFiles(reference)) {
    Require(!files.contains(std::filesystem::weakly_canonical(file.path)),
            "{} is in both sets, where it would match itself", file.path.string());
  }
}

TwoSets ReadTwoSets(const Program& program, const std::vector<Path>& dumps,
                    const std::vector<Path>& reference, std::optional<int64_t> frames,
                    const ReadOptions& options) {
  ReadOptions of_reference = options;
  of_reference.takes_expected_values = true;
  if (!frames) {
    frames = std::max(FramesIn(GatherEvidence(program, dumps, kAnyFrames, options)),
                      FramesIn(GatherEvidence(program, reference, kAnyFrames, of_reference)));
  }
  Evidence expected = GatherEvidence(program, reference, *frames, of_reference);
  Evidence device = GatherEvidence(program, dumps, *frames, options, &expected);
  return MakeTwoSets(program, *frames, std::move(device), std::move(expected));
}

TwoSets MakeTwoSets(Program program, int64_t frames, Evidence device, Evidence reference) {
  program.arithmetic = "none";
  for (Layer& layer : program.layers) layer.basis = Basis::kConfirmed;
  device.notes.insert(device.notes.begin(),
                      "The expected values are those of the second set, and not simulated.");
  return {std::move(device),
          {std::make_shared<const Program>(std::move(program)), frames, std::move(reference)}};
}

}  // namespace bittrue
