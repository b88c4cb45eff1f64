#include "conformance/compare/expected.h"

#include <set>

#include "base/error.h"
#include "conformance/compare/arena_dump.h"
#include "sim/unsupported.h"

namespace bittrue {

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
    if (FirstNotSimulated(*program()) == nullptr) {
      CompareArena(arena, session_.Read(map.tensor), report);
    } else {
      report.account.AddUnread({arena.string()}, "a layer that is not simulated may write to it");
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
  report.against_dumps = true;
}

}  // namespace bittrue
