#include "conformance/compare/evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/compare/tensor_finder.h"
#include "conformance/compare/trace_evidence.h"

namespace bittrue {
namespace {

std::string DescribeTensor(const Program& program, TensorId id) {
  std::string tensor = fmt::format("tensor {}", program.tensors[id].index);
  for (const Layer& layer : program.layers) {
    if (std::count(layer.outputs.begin(), layer.outputs.end(), id) > 0)
      return Describe(layer) + ", " + tensor;
  }
  return tensor;
}

class Gatherer {
 public:
  Gatherer(const Program& program, int64_t frames)
      : program_(program), frames_(frames), finder_(program) {}

  Evidence Gather(const std::vector<DumpFile>& files, MatchBy match) {
    const MatchBy numbers = match == MatchBy::kAuto ? ReadingOfNumbers(files) : match;
    for (const DumpFile& file : files) {
      if (program_.traces && AttachTraceFile(program_, file, frames_, match, evidence_)) continue;
      if (const std::optional<DumpName> name = ParseDumpName(file.path)) {
        Attach(file.path, finder_.Find(*name, file.relative, match, numbers));
      } else {
        evidence_.unused.push_back(
            {file.path.string(), "it is not a .npy, .bin, .raw or .dat file", false});
      }
    }
    ClearUnusedDetections(program_, evidence_);
    return std::move(evidence_);
  }

 private:
  Frames Open(const Path& path, TensorId id) const {
    Frames frames = Frames::Open(path, program_.info(id));
    Require(frames.count() <= frames_,
            "expected {} of {} bytes ({}), as many as the input has, found {} bytes",
            Counted(frames_, "frame"), program_.info(id).bytes(), Describe(program_.info(id)),
            frames.count() * program_.info(id).bytes());
    return frames;
  }

  bool Fits(const Path& path, TensorId id) const {
    try {
      Open(path, id);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // One dump numbers all its files in one way: the way under which more of them fit.
  MatchBy ReadingOfNumbers(const std::vector<DumpFile>& files) const {
    int lead_of_operators = 0;
    for (const DumpFile& file : files) {
      const std::optional<DumpName> name = ParseDumpName(file.path);
      if (!name || !name->number) continue;
      for (const MatchBy reading : {MatchBy::kOperator, MatchBy::kTensor}) {
        const std::vector<TensorId> ids =
            finder_.Find(*name, file.relative, reading, reading).candidates;
        if (std::any_of(ids.begin(), ids.end(), [&](TensorId id) { return Fits(file.path, id); })) {
          lead_of_operators += reading == MatchBy::kOperator ? 1 : -1;
        }
      }
    }
    if (lead_of_operators == 0) return MatchBy::kAuto;
    return lead_of_operators > 0 ? MatchBy::kOperator : MatchBy::kTensor;
  }

  void Attach(const Path& path, const TensorFinder::Result& found) {
    const auto leave = [&](std::string reason) {
      evidence_.unused.push_back({path.string(), std::move(reason)});
    };
    std::vector<TensorId> ids = found.candidates;
    if (ids.empty()) return leave(found.why_none);
    if (ids.size() > 1) {
      std::erase_if(ids, [&](TensorId id) { return !Fits(path, id); });
      if (ids.empty()) ids = {found.candidates[0]};  // Opening it says what is wrong.
    }
    if (ids.size() > 1) {
      return leave(fmt::format("it could be {}, or {}; rename it to tensor_<index>, or use --match",
                               DescribeTensor(program_, ids[0]), DescribeTensor(program_, ids[1])));
    }
    const Storage storage = program_.tensors[ids[0]].storage;
    if (storage == Storage::kNone || storage == Storage::kState) {
      return leave(fmt::format(
          "{} {}", DescribeTensor(program_, ids[0]),
          storage == Storage::kNone ? "never holds data" : "is a variable, not a layer's output"));
    }
    InFile(path.string(), [&] {
      AtPlace("dump of " + DescribeTensor(program_, ids[0]), [&] {
        evidence_.dumps[ids[0]].push_back({path.string(), Open(path, ids[0])});
      });
    });
  }

  const Program& program_;
  int64_t frames_;
  TensorFinder finder_;
  Evidence evidence_;
};

}  // namespace

Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        MatchBy match) {
  return Gatherer(program, frames).Gather(ListDumpFiles(paths), match);
}

}  // namespace bittrue
