#include "conformance/compare/resumption.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/evidence/files/dump_layout.h"
#include "conformance/report/table.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace {

using Supplier = std::function<Bytes(int64_t frame)>;

// Those in which a value may be compared and, with state, all that lead up to them.
std::vector<bool> FramesThatCount(const Program& program, const Evidence& evidence,
                                  int64_t frames) {
  std::vector<bool> counts(frames);
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      for (int64_t frame = dump.first_frame; frame < std::min(dump.end_frame(), frames); ++frame)
        counts[frame] = true;
    }
  }
  for (int64_t frame = frames - 1; frame > 0 && program.state_bytes > 0; --frame)
    counts[frame - 1] = counts[frame - 1] || counts[frame];
  return counts;
}

// Null unless, in each frame that counts, a dump has all of the tensor and none contradicts it.
Supplier SupplierOf(const TensorInfo& tensor, const std::vector<Dump>& dumps,
                    const std::vector<bool>& counts) {
  std::map<int64_t, Dump> from;  // By the first frame that each supplies.
  const Dump* last = nullptr;
  DumpCursor cursor(dumps);
  for (int64_t frame = 0; frame < std::ssize(counts); ++frame) {
    if (!counts[frame]) continue;
    const std::vector<const Dump*>& here = cursor.At(frame);
    const auto whole = std::ranges::find_if(here, [&](const Dump* dump) {
      return dump->guess.empty() && !dump->in_real_units && dump->Observe(frame).whole();
    });
    if (whole == here.end()) return nullptr;
    const Bytes values = (*whole)->Observe(frame).values;
    const auto agrees = [&](const Dump* dump) {
      return !dump->in_real_units && dump->Observe(frame).Agrees(tensor, values);
    };
    if (values.size() != tensor.bytes() || !std::ranges::all_of(here, agrees)) return nullptr;
    if (std::exchange(last, *whole) != *whole) from.emplace(from.empty() ? 0 : frame, **whole);
  }
  if (from.empty()) return nullptr;
  // A frame that does not count gets values that the layers after it are known to take.
  return [from = std::move(from), size = tensor.bytes()](int64_t frame) {
    const Dump& dump = std::prev(from.upper_bound(frame))->second;
    Bytes values = dump.Observe(std::clamp(frame, dump.first_frame, dump.end_frame() - 1)).values;
    values.resize(size);
    return values;
  };
}

std::vector<TensorId> UnknownOutputs(const Program& program) {
  std::vector<TensorId> ids;
  for (const Layer& layer : program.layers) {
    if (!layer.not_simulated.empty())
      ids.insert(ids.end(), layer.outputs.begin(), layer.outputs.end());
  }
  return ids;
}

// Whether each dump of a layer that runs is right in its first frame.
bool FirstFramesAgree(const ObservedRun& run) {
  Expectation expectation(run.program, run.inputs);
  std::multimap<int64_t, std::pair<TensorId, const Dump*>> by_frame;
  for (const Layer& layer : run.program->layers) {
    for (const TensorId id : layer.outputs) {
      if (!layer.not_simulated.empty() || !run.evidence.dumps.contains(id)) continue;
      for (const Dump& dump : run.evidence.dumps.at(id))
        by_frame.insert({dump.first_frame, {id, &dump}});
    }
  }
  return std::ranges::all_of(by_frame, [&](const auto& entry) {
    const auto [id, dump] = entry.second;
    return dump->Observe(entry.first)
        .Agrees(run.program->info(id), expectation.Of(id, entry.first));
  });
}

void AddNotes(ObservedRun& run) {
  std::map<std::string, std::vector<int>> unsupported;
  std::vector<int> dependent;
  for (const Layer& layer : run.program->layers) {
    if (layer.basis == Basis::kUnsupported) {
      unsupported[fmt::format("({}): {}", layer.op, layer.not_simulated)].push_back(layer.index);
    } else if (!layer.not_simulated.empty()) {
      dependent.push_back(layer.index);
    }
  }
  const auto note = [&](const std::vector<int>& layers, const std::string& why) {
    run.evidence.notes.push_back(fmt::format("Not simulated: {} {} {}.",
                                             layers.size() > 1 ? "layers" : "layer",
                                             FormatRanges(layers), why));
  };
  for (const auto& [why, layers] : unsupported) note(layers, why);
  if (!dependent.empty())
    note(dependent,
         "for want of values from those. Dump their whole outputs in every frame, and the "
         "simulation goes on from there");
  if (!run.inputs.supplied().empty())
    run.evidence.notes.emplace_back(
        "The simulation goes on from the device's values of such layers, which are not compared.");
}

}  // namespace

ObservedRun ReadPastUnsupported(const std::shared_ptr<const Program>& marked, Inputs inputs,
                                const EvidenceReader& read) {
  const int64_t frames = inputs.frames();
  ObservedRun run{marked->stops_at ? SkipUnknownLayers(marked, {}, frames) : marked,
                  std::move(inputs)};
  run.evidence = read(run.program, run.inputs);
  if (!marked->stops_at) return run;

  const std::vector<bool> counts = FramesThatCount(*run.program, run.evidence, frames);
  std::map<TensorId, Supplier> suppliers;
  std::set<TensorId> given;
  for (const TensorId id : UnknownOutputs(*run.program)) {
    if (!run.evidence.dumps.contains(id)) continue;
    suppliers[id] = SupplierOf(marked->info(id), run.evidence.dumps.at(id), counts);
    if (suppliers[id]) given.insert(id);
  }
  if (!given.empty()) {
    const auto resumed = [&](bool transposed) {
      ObservedRun next{SkipUnknownLayers(marked, given, frames), run.inputs};
      for (const TensorId id : UnknownOutputs(*next.program)) {
        if (!given.contains(id)) continue;
        const ProgramTensor& tensor = marked->tensors[id];
        next.inputs.Supply(id, [tensor, supply = suppliers.at(id),
                                turns = transposed && TransposedShape(tensor)](int64_t frame) {
          return turns ? Untransposed(tensor, supply(frame)) : supply(frame);
        });
      }
      // A simulation that goes further settles more of what the files leave open.
      next.evidence = read(next.program, next.inputs);
      return next;
    };
    ObservedRun next = resumed(false);
    // Without a dump from before them, only later layers show the order of the axes.
    if (!run.evidence.transposed && !FirstFramesAgree(next)) {
      try {
        ObservedRun other = resumed(true);
        if (other.evidence.transposed && FirstFramesAgree(other)) next = std::move(other);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): such values fit no later layer.
      }
    }
    run = std::move(next);
  }
  for (const TensorId id : UnknownOutputs(*run.program)) {
    if (given.contains(id) || !run.evidence.dumps.contains(id)) continue;
    for (const Dump& dump : run.evidence.dumps.at(id))
      run.evidence.account.AddUnread(dump.location(), "its layer is not simulated");
    run.evidence.dumps.erase(id);
  }
  AddNotes(run);
  return run;
}

std::shared_ptr<const Program> ResumeAs(const std::shared_ptr<const Program>& marked,
                                        const ObservedRun& run) {
  std::shared_ptr<const Program> program =
      marked->stops_at ? SkipUnknownLayers(marked, run.inputs.supplied(), run.inputs.frames())
                       : marked;
  const auto runs = [](const Layer& layer) { return layer.not_simulated.empty(); };
  if (!std::ranges::equal(program->layers, run.program->layers, {}, runs, runs))
    Refuse("other layers cannot run in the arithmetic {}", marked->arithmetic);
  return program;
}

}  // namespace bittrue
