#include "conformance/diagnose/overwritten_input.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "conformance/diagnose/other_arithmetics.h"
#include "conformance/evidence/expectation.h"
#include "sim/unsupported.h"

namespace bittrue {
namespace {

// A right device on other inputs may give a predicted value by chance. So no one value confirms,
// however often it comes: a device may as well repeat one other input.
constexpr double kBitsAgainstOtherInputs = 9, kMostBitsOfAValue = 5, kMostBitsOfRepeats = 3;
// A plan must predict the second inference among so many before all are simulated.
constexpr int64_t kInferencesTriedFirst = 8;
constexpr size_t kMostBytesOfInputs = size_t{1} << 28;

// For each input, whether all its frames are the same. Any other is filled for each inference.
std::vector<bool> InputsSetOnce(const Inputs& inputs) {
  const std::vector<Bytes> first = inputs.Read(0, 1);
  std::vector<bool> once(first.size(), true);
  for (int64_t frame = 1; frame < inputs.frames() && std::ranges::count(once, true) > 0; ++frame) {
    const std::vector<Bytes> next = inputs.Read(frame, 1);
    for (size_t k = 0; k < first.size(); ++k) once[k] = once[k] && next[k] == first[k];
  }
  return once;
}

Inputs InputsFromBytes(const Program& program, std::vector<Bytes> joined) {
  std::vector<Frames> frames;
  frames.reserve(joined.size());
  for (size_t k = 0; k < joined.size(); ++k)
    frames.push_back(
        Frames::InMemory(std::move(joined[k]), program.info(program.inputs[k]).bytes()));
  return Inputs(std::move(frames));
}

// What the inputs' memory holds at the start of each inference.
Inputs InputsAsLeft(const ObservedRun& run, const std::vector<bool>& once, const InputReuse& reuse,
                    int64_t inferences) {
  Session session(run.program);
  std::vector<Bytes> held = run.inputs.Read(0, 1), joined(held.size());
  for (int64_t frame = 0; frame < inferences; ++frame) {
    for (size_t k = 0; k < held.size(); ++k) {
      if (!once[k]) held[k] = run.inputs.Read(frame, 1)[k];
      joined[k].insert(joined[k].end(), held[k].begin(), held[k].end());
      std::ranges::copy(held[k], session.Input(k).begin());
    }
    if (frame + 1 < inferences) session.Run([&](size_t layer) { reuse(session, layer, held); });
  }
  return InputsFromBytes(*run.program, std::move(joined));
}

// Whether a dump of a later inference agrees with `run`, whose inputs are those that were left.
bool PredictsALaterInference(const ObservedRun& run) {
  Expectation predicted(run.program, run.inputs);
  for (int64_t frame = 1; frame < run.inputs.frames(); ++frame) {
    for (const auto& [id, dumps] : run.evidence.dumps) {
      for (const Dump& dump : dumps) {
        if (dump.Holds(frame))
          return dump.Observe(frame).Agrees(run.program->info(id), predicted.Of(id, frame));
      }
    }
  }
  return false;
}

// How unlikely it is that another input moves the seen values from `meant` to `predicted`. Many
// inputs drive a score to an end of its range, and the scores of two classes move as one.
double BitsOfPrediction(const TensorInfo& tensor, const Observation& seen, ByteSpan meant,
                        ByteSpan predicted) {
  const auto value = [&](ByteSpan values, int64_t i) {
    return LoadReal(tensor.type, values.data(), i);
  };
  double low = 0, high = 1, step = 1;
  if (tensor.type == ElementType::kFloat32) {
    // As if they were dequantised from a byte.
    for (int64_t i = 0; i < tensor.elements(); ++i) {
      low = std::min(low, value(predicted, i));
      high = std::max(high, value(predicted, i));
    }
    step = (high - low) / 256;
  } else {
    low = static_cast<double>(RangeOf(tensor.type).min);
    high = static_cast<double>(RangeOf(tensor.type).max);
  }
  std::vector<bool> compared = seen.crc32 ? std::vector<bool>() : seen.known;
  compared.resize(tensor.elements(), true);
  for (const Observation::Bounds& bounds : seen.bounds)
    compared[bounds.element] = compared[bounds.element] || bounds.counts;
  std::map<double, double> by_move;
  for (int64_t i = 0; i < tensor.elements(); ++i) {
    const double to = value(predicted, i), move = std::abs(to - value(meant, i));
    const double room = std::min({move, to - low, high - to}) / step;
    if (compared[i] && room > 0)
      by_move.emplace(move, std::min(std::log2(1 + 2 * room), kMostBitsOfAValue));
  }
  double bits = 0;
  for (const auto& [move, more] : by_move) bits += more;
  return bits;
}

// Two inputs that have nothing to do with the memory plan: zeros, and the first frame backwards.
Inputs UnrelatedInputs(const ObservedRun& run) {
  std::vector<Bytes> joined = run.inputs.Read(0, 1);
  for (size_t k = 0; k < joined.size(); ++k) {
    const size_t size = SizeOf(run.program->info(run.program->inputs[k]).type);
    Bytes& bytes = joined[k];
    std::ranges::reverse(bytes);
    for (size_t at = 0; at < bytes.size(); at += size) std::reverse(&bytes[at], &bytes[at] + size);
    bytes.resize(2 * bytes.size());
  }
  return InputsFromBytes(*run.program, std::move(joined));
}

struct Drift {
  std::vector<int> right, wrong;  // Inferences, from 1.
  double bits = 0;
};

// Of evidence that `left` reproduces, against the inputs that were `meant`.
Drift MeasureDrift(const ObservedRun& left, const Inputs& meant) {
  Expectation predicted(left.program, left.inputs), expected(left.program, meant),
      unrelated(left.program, UnrelatedInputs(left));
  std::map<TensorId, DumpCursor> cursors;
  for (const auto& [id, dumps] : left.evidence.dumps) cursors.emplace(id, dumps);
  std::map<std::pair<TensorId, Bytes>, double> earlier;
  Drift drift;
  double repeats = 0;
  for (int frame = 0; frame < meant.frames(); ++frame) {
    bool is_seen = false, is_wrong = false;
    // One tensor follows from another, so only the most telling counts.
    double news = 0, repeat = 0;
    for (auto& [id, cursor] : cursors) {
      const TensorInfo& tensor = left.program->info(id);
      for (const Dump* dump : cursor.At(frame)) {
        const Observation seen = dump->Observe(frame);
        is_seen = true;
        if (seen.Agrees(tensor, expected.Of(id, frame))) continue;
        is_wrong = true;
        if (drift.bits >= kBitsAgainstOtherInputs ||
            (seen.Agrees(tensor, unrelated.Of(id, 0)) && seen.Agrees(tensor, unrelated.Of(id, 1))))
          continue;
        const ByteSpan values = predicted.Of(id, frame);
        const auto [entry, is_new] =
            earlier.emplace(std::pair(id, ToBytes(values)),
                            BitsOfPrediction(tensor, seen, expected.Of(id, frame), values));
        double& most = is_new ? news : repeat;
        most = std::max(most, entry->second);
      }
    }
    drift.bits += news;
    repeats += news == 0 ? std::min(repeat, 1.0) : 0;
    if (is_seen) (is_wrong ? drift.wrong : drift.right).push_back(frame + 1);
  }
  drift.bits += std::min(repeats, kMostBitsOfRepeats);
  return drift;
}

Cause CauseOfDrift(const Drift& drift, const Program& own, const Program& fitting) {
  Cause cause{"input-overwritten", {}, drift.bits >= kBitsAgainstOtherInputs};
  const auto state = [](const std::vector<int>& inferences, const char* one, const char* more) {
    return FormatRanges("inference", inferences) + (inferences.size() == 1 ? one : more);
  };
  cause.summary = fmt::format(
      "the input was set once, and the runtime reuses its memory for later tensors. Counting from "
      "1, {}{} on what the one before had left there",
      drift.right.empty() ? "" : state(drift.right, " matches, and ", " match, and "),
      state(drift.wrong, " ran", " each ran"));
  cause.advice = "Fill the input before every Invoke().";
  if (fitting.arithmetic != own.arithmetic)
    cause.hints.push_back("these are the values of --arithmetic " + fitting.arithmetic);
  if (!cause.confirmed)
    cause.hints.emplace_back("too few values differ to rule out chance; dump an inner layer too");
  for (const Layer& layer : own.layers) {
    if (std::ranges::find_first_of(layer.inputs, own.inputs) != layer.inputs.end()) {
      cause.layers.push_back(layer.index);
      cause.excuses[layer.index] = "input overwritten";
    }
  }
  std::ranges::sort(cause.layers);
  return cause;
}

}  // namespace

void CopyOverlap(ByteSpan written, int64_t written_at, Bytes& buffer, int64_t buffer_at) {
  const int64_t first = std::max(written_at, buffer_at);
  const int64_t end = std::min(written_at + std::ssize(written), buffer_at + std::ssize(buffer));
  if (first < end)
    std::copy_n(&written[first - written_at], end - first, &buffer[first - buffer_at]);
}

std::optional<OverwrittenInput> FindOverwrittenInput(
    const ObservedRun& run, const std::function<std::vector<InputReuse>(const Program&)>& reuse,
    const EvidenceReader& read, const Recompile& recompile) {
  const Program& own = *run.program;
  const int64_t inferences = std::max(run.inputs.frames(), run.evidence.inferences);
  const bool surplus = inferences > run.inputs.frames();
  size_t bytes = 0;
  for (const TensorId id : own.inputs) bytes += own.info(id).bytes();
  if (inferences < 2 || bytes == 0 || bytes > kMostBytesOfInputs / inferences ||
      FirstNotSimulated(own) != nullptr || !run.evidence.arenas.empty())
    return std::nullopt;
  const std::vector<bool> once = InputsSetOnce(run.inputs);
  if (std::ranges::count(once, true) < (surplus ? std::ssize(once) : 1)) return std::nullopt;
  // What was left unread for its values may be borne out by those of a plan.
  const bool rereads = surplus || !run.evidence.account.With(Account::Use::kUnread).empty();
  Inputs meant = run.inputs;
  if (surplus) meant.Repeat(inferences);

  std::optional<OverwrittenInput> found;
  ForEachArithmetic(run, recompile, [&](const ObservedRun& other) {
    for (const InputReuse& plan : reuse(*other.program)) {
      const auto simulate = [&](int64_t count) {
        Inputs inputs = InputsAsLeft(other, once, plan, count);
        Evidence evidence = rereads ? read(other.program, inputs) : other.evidence;
        return ObservedRun{other.program, std::move(inputs), std::move(evidence)};
      };
      // A file of all frames cannot be read as one of fewer.
      if (inferences > kInferencesTriedFirst && (surplus || !rereads) &&
          !PredictsALaterInference(simulate(kInferencesTriedFirst)))
        continue;
      const ObservedRun left = simulate(inferences);
      if (!Reproduces(left)) continue;
      const Drift drift = MeasureDrift(left, meant);
      if (drift.wrong.empty()) return false;  // This arithmetic needs no such cause.
      found = {{run.program, meant, Reattached(left.evidence, *other.program, own)},
               CauseOfDrift(drift, own, *other.program)};
      return false;
    }
    return true;
  });
  if (found && surplus) {
    found->run.evidence.notes.push_back(fmt::format(
        "The dumps hold {} inferences on one input. Each counts as a frame, from 0.", inferences));
  }
  return found;
}

void AddOverwrittenInput(Cause cause, Diagnosis& diagnosis) {
  std::erase_if(diagnosis.causes, [&](const Cause& other) {
    return (cause.confirmed || !other.confirmed) && other.id != "dump-layout";
  });
  diagnosis.causes.insert(diagnosis.causes.begin(), std::move(cause));
  // Those that were simulated follow from other causes.
  for (OutputEffect& effect : diagnosis.effects) {
    if (effect.source == OutputEffect::Source::kSimulated) effect = {effect.output};
  }
}

}  // namespace bittrue
