#include "conformance/compare/against.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "conformance/compare/arena_dump.h"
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

Differences Between(const TensorInfo& tensor, const Observation& expected, Observation actual,
                    int64_t frame) {
  if (expected.whole()) return actual.Against(tensor, expected.values, 0, frame);
  Differences found;
  if (actual.whole()) {
    found = expected.Against(tensor, actual.values, 0, frame);
    for (Difference& difference : found.first) std::swap(difference.expected, difference.actual);
    if (found.wrong_checksum)
      std::swap(found.wrong_checksum->expected, found.wrong_checksum->actual);
    return found;
  }
  if (!expected.values.empty() && !actual.values.empty()) {
    Observation common{actual.values, actual.known};
    for (size_t i = 0; i < common.known.size(); ++i)
      common.known[i] = common.known[i] && expected.known[i];
    found = common.Against(tensor, expected.values, 0, frame);
  }
  if (expected.crc32 && actual.crc32) {
    found.checksummed = tensor.elements() - found.compared;
    found.compared = tensor.elements();
    if (*expected.crc32 != *actual.crc32 && found.errors == 0)
      found.wrong_checksum = {frame, *expected.crc32, *actual.crc32};
  }
  return found;
}

class SetComparer {
 public:
  SetComparer(Evidence device, Evidence reference, ComparisonReport& report)
      : device_(std::move(device)),
        reference_(std::move(reference)),
        report_(report),
        program_(*report.program) {}

  void Compare() {
    std::set<TensorId> done;
    for (const Layer& layer : program_.layers) {
      for (const TensorId id : layer.outputs) {
        report_.layers.push_back(Row(id, &layer));
        done.insert(id);
      }
    }
    for (const Evidence* side : {&device_, &reference_}) {
      for (const auto& [id, dumps] : side->dumps) {
        if (!done.insert(id).second) continue;
        if (TensorComparison row = Row(id, nullptr); row.dumped())
          report_.operands.push_back(std::move(row));
      }
    }
    CompareScales();
    CompareArenas();
    const auto append = [](auto& to, const auto& from) {
      to.insert(to.end(), from.begin(), from.end());
    };
    for (const Evidence* side : {&device_, &reference_}) {
      append(report_.unused, side->unused);
      append(report_.gaps, side->gaps);
      append(report_.doubts, side->doubts);
      append(report_.notes, side->notes);
    }
  }

 private:
  static const std::vector<Dump>& DumpsOf(const Evidence& evidence, TensorId id) {
    static const std::vector<Dump> kNone;
    const auto found = evidence.dumps.find(id);
    return found == evidence.dumps.end() ? kNone : found->second;
  }

  // In each frame, of several pairs of dumps the worst counts.
  TensorComparison Row(TensorId id, const Layer* layer) {
    const TensorInfo& tensor = program_.info(id);
    TensorComparison row{id, layer, tensor.elements() * report_.frames};
    std::map<int64_t, Differences> worst;
    std::set<const Dump*> used;
    for (const Dump& actual : DumpsOf(device_, id)) {
      for (const Dump& expected : DumpsOf(reference_, id)) {
        const int64_t end = std::min(actual.end_frame(), expected.end_frame());
        for (int64_t frame = std::max(actual.first_frame, expected.first_frame); frame < end;
             ++frame) {
          const Differences found =
              Between(tensor, expected.Observe(frame), actual.Observe(frame), frame);
          Differences& kept = worst[frame];
          if (std::tuple(found.differ(), found.errors, found.compared) >
              std::tuple(kept.differ(), kept.errors, kept.compared))
            kept = found;
          if (found.compared > 0) used.insert({&actual, &expected});
        }
      }
    }
    for (const auto& [frame, found] : worst) row.cumulative.Add(found);
    for (const Evidence* side : {&device_, &reference_}) {
      for (const Dump& dump : DumpsOf(*side, id)) {
        if (used.contains(&dump)) {
          row.sources.push_back(dump.source);
        } else {
          report_.unused.push_back({dump.source, "the other set does not hold these values"});
        }
      }
    }
    return row;
  }

  void CompareScales() {
    using enum ScaleComparison::Subject;
    using enum ScaleComparison::Outcome;
    for (const TensorComparison& row : report_.layers) {
      for (const ReportedScale& actual : device_.scales) {
        for (const ReportedScale& expected : reference_.scales) {
          if (actual.tensor != row.tensor || expected.tensor != row.tensor ||
              actual.frame != expected.frame)
            continue;
          const auto add = [&](ScaleComparison::Subject subject, Range want, Range have) {
            const bool equal = want.min == have.min && want.max == have.max;
            report_.log.Add({row.layer, row.tensor, subject, equal ? kEqual : kDifferent, want,
                             have, actual.source});
          };
          add(kScale, {expected.q, expected.q}, {actual.q, actual.q});
          add(kRange, expected.range, actual.range);
        }
      }
    }
  }

  // A session that is given the reference's arena stands in for the one that would have run.
  void CompareArenas() {
    std::vector<UnusedFile> own = device_.unused, other = reference_.unused;
    const std::vector<Path> arenas = TakeArenaDumps(program_, own),
                            expected = TakeArenaDumps(program_, other);
    const std::optional<MemoryMap>& map = program_.memory_map;
    if (!map || arenas.empty() || expected.size() != 1) return;
    device_.unused = own;
    reference_.unused = other;
    const Session session(report_.program);
    const InputFile file(expected[0]);
    InFile(file.path().string(), [&] {
      Require(file.size() >= map->bytes, "expected an arena of {} bytes, found {}", map->bytes,
              file.size());
    });
    file.Read(0, session.Writable(map->tensor).first(map->bytes));
    for (const Path& arena : arenas) CompareArena(arena, session, report_);
  }

  Evidence device_, reference_;
  ComparisonReport& report_;
  const Program& program_;
};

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

ComparisonReport CompareAgainst(const Program& program, const std::vector<Path>& dumps,
                                const std::vector<Path>& reference, MatchBy match) {
  const auto read = [&](const std::vector<Path>& paths, int64_t frames) {
    return GatherEvidence(program, paths, frames, match);
  };
  const auto copy = std::make_shared<Program>(program);
  ComparisonReport report{
      copy, std::max(FramesIn(read(dumps, kAnyFrames)), FramesIn(read(reference, kAnyFrames)))};
  SetComparer(read(dumps, report.frames), read(reference, report.frames), report).Compare();
  ConcludeAgainst(*copy, report);
  return report;
}

void ConcludeAgainst(Program& program, ComparisonReport& report) {
  report.against_dumps = true;
  program.arithmetic = "none";
  report.notes.insert(report.notes.begin(),
                      "Nothing was simulated: the expected values are those of the second set.");
  for (Layer& layer : program.layers) layer.basis = Basis::kConfirmed;
  std::set<TensorId> equal;
  for (const std::vector<TensorComparison>* rows : {&report.operands, &report.layers}) {
    for (const TensorComparison& row : *rows) {
      if (row.cumulative.compared == row.elements && !row.cumulative.differ())
        equal.insert(row.tensor);
    }
  }
  const auto is_equal = [&](TensorId id) {
    return program.tensors[id].storage != Storage::kArena || equal.contains(id);
  };
  for (TensorComparison& row : report.layers) {
    const Layer& layer = *row.layer;
    if (row.dumped() && layer.isolable && !layer.stateful &&
        std::all_of(layer.inputs.begin(), layer.inputs.end(), is_equal))
      row.isolated = row.cumulative;
  }
}

}  // namespace bittrue
