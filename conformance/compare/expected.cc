#include "conformance/compare/expected.h"

#include <set>

#include "base/error.h"
#include "conformance/compare/compare.h"
#include "conformance/compare/uninitialised.h"
#include "formats/dumps/npy.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace {

// Of an extent seen as elements of `tensor`, the first of which is `first`.
Differences DifferencesIn(const MemoryMap::Extent& extent, const TensorInfo& tensor, int64_t first,
                          ByteSpan expected, ByteSpan actual, double tolerance, int64_t frame) {
  const TensorInfo part{"", tensor.type, {static_cast<int>(extent.bytes / SizeOf(tensor.type))}};
  Differences found =
      FindDifferences(part, expected.subspan(extent.offset, extent.bytes),
                      actual.subspan(extent.offset, extent.bytes), tolerance, frame);
  for (Difference& difference : found.first)
    difference.coordinates = Coordinates(tensor.shape, first + difference.coordinates[0]);
  return found;
}

// Fails if the program has no arena to compare `dump` with.
const MemoryMap& RequireArena(const Program& program, const Path& dump) {
  if (!program.memory_map) Fail("{} has no arena to compare {} with", program.file, dump.string());
  return *program.memory_map;
}

// From a raw or .npy file, which must hold at least so many bytes.
Bytes ReadArena(const Path& path, size_t bytes) {
  return InFile(path.string(), [&] {
    Bytes data = ReadFile(path);
    if (npy::HasMagic(data)) data = npy::ReadValues(npy::ReadHeader(data), data);
    Require(data.size() >= bytes, "expected an arena of at least {} bytes, found {}", bytes,
            data.size());
    return data;
  });
}

}  // namespace

void CompareArena(const Path& dump, ByteSpan expected, ComparisonReport& report) {
  const Program& program = *report.program;
  const MemoryMap& map = RequireArena(program, dump);
  const Bytes actual = ReadArena(dump, map.bytes);
  std::map<TensorId, TensorComparison*> open_rows;
  std::map<const Layer*, double> tolerances;
  for (TensorComparison& row : report.layers) {
    if (!row.dumped()) open_rows[row.tensor] = &row;
    tolerances[row.layer] = row.tolerance;
  }
  std::map<size_t, TensorComparison> by_layer;
  for (const MemoryMap::Extent& extent : map.extents()) {
    const Layer* layer = &program.layers[extent.layer];
    TensorComparison& bytes =
        by_layer
            .try_emplace(extent.layer, TensorComparison{map.tensor, layer, 0, 0, {dump.string()}})
            .first->second;
    Differences found =
        DifferencesIn(extent, program.info(map.tensor), static_cast<int64_t>(extent.offset),
                      expected, actual, 0, report.frames - 1);
    if (extent.output != kNoTensor) {
      const Differences values =
          DifferencesIn(extent, program.info(extent.output), extent.first_element, expected, actual,
                        tolerances[layer], report.frames - 1);
      if (values.errors == 0) found = {.compared = found.compared};
      if (open_rows.contains(extent.output)) {
        open_rows[extent.output]->sources = {dump.string()};
        open_rows[extent.output]->cumulative.Add(values);
        open_rows[extent.output]->frames_seen = 1;
      }
    }
    bytes.cumulative.Add(found);
    bytes.elements = bytes.cumulative.compared;
  }
  for (auto& [position, row] : by_layer) report.arena.push_back(std::move(row));
  report.account.items.push_back(
      {Account::Use::kUsed, {dump.string()}, "", map.tensor, report.frames - 1, 1});
}

Simulation::Simulation(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                       int threads)
    : Expected(program, inputs.frames()), inputs_(inputs), session_(program, threads) {
  inputs.RequireFit(*program);
}

void Simulation::EndFrame(const Evidence& evidence, int64_t frame, ComparisonReport& report) {
  report.log.EndFrame(session_, evidence, frame, frames());
}

void Simulation::Finish(const Evidence& evidence, ComparisonReport& report) {
  for (const Path& arena : evidence.arenas) {
    const MemoryMap& map = RequireArena(*program(), arena);
    if (FirstNotSimulated(*program()) != nullptr) {
      report.account.AddUnread({arena.string()}, "a layer that is not simulated may write to it");
    } else if (FirstToLeaveUninitialised(*program()) != nullptr) {
      report.account.AddUnread({arena.string()}, "its values may follow from uninitialised cells");
    } else {
      CompareArena(arena, session_.Read(map.tensor), report);
    }
  }
  report.hazards = session_.Hazards();
}

Recording::Recording(std::shared_ptr<const Program> program, int64_t frames, Evidence recorded)
    : Expected(std::move(program), frames), recorded_(std::move(recorded)) {}

void Recording::Run(const Session::Observer& observer) {
  for (size_t layer = 0; layer < program()->layers.size(); ++layer) observer(layer);
}

std::vector<Expected::Values> Recording::Of(TensorId id) {
  const std::vector<const Dump*>& dumps =
      cursors_.try_emplace(id, recorded_.dumps[id]).first->second.At(frame_);
  current_.clear();
  current_.reserve(dumps.size());
  std::vector<Values> values;
  for (const Dump* dump : dumps) {
    const Observation& seen = current_.emplace_back(dump->Observe(frame_));
    values.push_back({seen.values, seen.whole() ? nullptr : &seen, dump});
  }
  return values;
}

void Recording::EndFrame(const Evidence& evidence, int64_t frame, ComparisonReport& report) {
  using enum ScaleComparison::Subject;
  using enum ScaleComparison::Outcome;
  for (const TensorComparison& row : report.layers) {
    for (const ReportedScale& actual : evidence.scales) {
      if (actual.tensor != row.tensor || actual.frame != frame) continue;
      for (const ReportedScale& expected : recorded_.scales) {
        if (expected.tensor != row.tensor || expected.frame != frame) continue;
        const auto add = [&](ScaleComparison::Subject subject, Range want, Range have) {
          const bool equal = want.min == have.min && want.max == have.max;
          report.log.Add({row.layer, row.tensor, subject, equal ? kEqual : kDifferent, want, have,
                          actual.source});
        };
        add(kScale, {expected.q, expected.q}, {actual.q, actual.q});
        add(kRange, expected.range, actual.range);
      }
    }
  }
}

void Recording::Finish(const Evidence& evidence, ComparisonReport& report) {
  for (const Path& arena : evidence.arenas) {
    const MemoryMap& map = RequireArena(*program(), arena);
    if (recorded_.arenas.size() == 1) {
      CompareArena(arena, ReadArena(recorded_.arenas[0], map.bytes), report);
    } else {
      report.account.AddUnread({arena.string()},
                               "the other set does not have one dump of the arena");
    }
  }
  std::set<std::string> used;
  for (const std::vector<TensorComparison>* rows : {&report.layers, &report.operands}) {
    for (const TensorComparison& row : *rows) used.insert(row.sources.begin(), row.sources.end());
  }
  for (const auto& [id, dumps] : recorded_.dumps) {
    for (const Dump& dump : dumps) {
      if (!used.contains(dump.location().ToString()))
        report.account.AddNoise(dump.location(), "the other set does not hold these values");
    }
  }
  report.account.Append(recorded_.account);
  report.notes.insert(report.notes.end(), recorded_.notes.begin(), recorded_.notes.end());
  if (report.incomplete.empty()) report.incomplete = recorded_.incomplete;
  report.judged = Judged::kSetOfDumps;
}

}  // namespace bittrue
