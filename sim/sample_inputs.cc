#include "sim/sample_inputs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "sim/overflow.h"

namespace bittrue {
namespace {

enum class Pattern { kRandom, kSmooth, kBothEnds, kLowest, kHighest, kMiddling };
constexpr std::array<Pattern, kSampleFrames> kPatterns = {
    Pattern::kRandom,  Pattern::kSmooth,   Pattern::kBothEnds, Pattern::kLowest,
    Pattern::kHighest, Pattern::kMiddling, Pattern::kSmooth,   Pattern::kRandom};

constexpr std::array<double, 4> kReaches = {1, 8, 256, 65536};

enum class Tameness { kNone, kPositive, kZeroOrOne, kZeroIndices };

struct Interval {
  double low, high;
};

Interval IntervalOf(const Program& program, TensorId id, Tameness tameness, int64_t magnitude,
                    double reach) {
  const TensorInfo& info = program.info(id);
  const bool positive = tameness != Tameness::kNone;
  if (info.type == ElementType::kFloat32) {
    // As far as the layer that quantises it can represent.
    for (const Layer& layer : program.layers) {
      if (layer.inputs != std::vector{id} || layer.outputs.size() != 1) continue;
      const TensorInfo& to = program.info(layer.outputs[0]);
      if (!IsNarrow(to.type) || !to.quantized()) continue;
      const Affine affine = to.quantization.channels[0];
      const auto real = [&](int64_t stored) {
        return affine.scale * static_cast<double>(stored - affine.zero_point);
      };
      return {positive ? affine.scale : real(RangeOf(to.type).min), real(RangeOf(to.type).max)};
    }
    return {positive ? 0.01 : -reach, positive ? 1 : reach};
  }
  const Range range = SizeOf(info.type) > 2 ? Within(info.type, magnitude) : RangeOf(info.type);
  if (!positive || info.type == ElementType::kBool)
    return {static_cast<double>(range.min), static_cast<double>(range.max)};
  if (!info.quantized() && tameness != Tameness::kPositive)
    return {0, tameness == Tameness::kZeroOrOne ? 1.0 : 0.0};
  const int64_t zero_point = info.zero_point();
  return {static_cast<double>(range.Clamp(zero_point + 1)), static_cast<double>(range.max)};
}

Bytes MakeTensor(const TensorInfo& info, Interval interval, Pattern pattern, std::mt19937& random) {
  const auto uniform = [&] { return static_cast<double>(random()) / std::mt19937::max(); };
  // A smooth tensor is a plane wave, with about a period along each axis.
  const std::vector<int64_t> strides = Strides(info.shape);
  std::vector<double> rates;
  for (const int size : info.shape) rates.push_back((2 + 8 * uniform()) / std::max(size, 1));
  const double phase = 6 * uniform();
  const auto share = [&](int64_t i) {
    if (pattern == Pattern::kRandom) return uniform();
    if (pattern == Pattern::kMiddling) return 0.375 + uniform() / 4;
    if (pattern == Pattern::kBothEnds) return std::round(uniform());
    if (pattern != Pattern::kSmooth) return pattern == Pattern::kLowest ? 0.0 : 1.0;
    double angle = phase;
    for (size_t axis = 0; axis < rates.size(); ++axis)
      angle += rates[axis] * static_cast<double>(i / strides[axis] % info.shape[axis]);
    return 0.5 + 0.5 * std::sin(angle);
  };
  Bytes data(info.bytes());
  VisitType(info.type, [&]<class T>(T) {
    for (int64_t i = 0, count = info.elements(); i < count; ++i) {
      const double real = interval.low + share(i) * (interval.high - interval.low);
      const auto value = static_cast<T>(std::is_integral_v<T> ? std::round(real) : real);
      std::memcpy(&data[i * sizeof(T)], &value, sizeof(T));
    }
  });
  return data;
}

// Whether the last frame had an index out of range where that stops nothing. Clears the flags.
bool TakeIndexFaults(Session& session) {
  bool found = false;
  for (const WatchedHazard& watched : session.program().watched_hazards) {
    if (watched.hazard.kind == "index_out_of_range")
      found |= std::exchange(session.Writable(watched.tensor)[watched.byte], 0) != 0;
  }
  return found;
}

// Wide integers are at most of the `size`th magnitude, and smaller if the program overflows.
std::vector<Bytes> MakeFrame(Session& session, Pattern pattern, size_t size, double reach,
                             std::mt19937& random) {
  const Program& program = session.program();
  for (auto tameness = Tameness::kNone;;) {
    std::vector<Bytes> frame;
    for (size_t k = 0; k < program.inputs.size(); ++k) {
      const TensorId id = program.inputs[k];
      frame.push_back(MakeTensor(program.info(id),
                                 IntervalOf(program, id, tameness, kMagnitudes[size], reach),
                                 pattern, random));
      std::copy(frame[k].begin(), frame[k].end(), session.Input(k).begin());
    }
    const Bytes state = size == 0 ? Bytes() : session.SaveState();
    try {
      bool overflows = false;
      const auto read = [&](TensorId id) { return session.Read(id); };
      session.Run(size == 0 ? Session::Observer() : [&](size_t layer) {
        overflows |= MayOverflow(program, program.layers[layer], read);
      });
      const bool is_tamest = size == 0 && tameness == Tameness::kZeroIndices;
      if ((!TakeIndexFaults(session) || is_tamest) && !overflows) return frame;
    } catch (Error& error) {
      if (size == 0 && tameness == Tameness::kZeroIndices) {
        error.AddPlace("the model refused every generated input");
        throw;
      }
    }
    if (size == 0) {
      tameness = static_cast<Tameness>(static_cast<int>(tameness) + 1);
    } else {
      session.RestoreState(state);
      --size;
    }
  }
}

}  // namespace

Inputs SampleInputs(const std::shared_ptr<const Program>& program, int frames, uint32_t seed,
                    bool floats_grow) {
  Session session(program);
  std::mt19937 random(seed);
  const bool grows =
      std::ranges::any_of(program->inputs,
                          [&](TensorId id) { return IsWideInteger(program->info(id).type); }) &&
      std::ranges::none_of(program->layers,
                           [&](const Layer& layer) { return Loops(*program, layer); });
  std::vector<Bytes> joined(program->inputs.size());
  for (int frame = 0; frame < frames; ++frame) {
    const size_t size = grows ? frame / kSampleFrames % kMagnitudes.size() : 0;
    const double reach = floats_grow ? kReaches[frame / kSampleFrames % kReaches.size()] : 1;
    const std::vector<Bytes> made =
        MakeFrame(session, kPatterns[frame % kPatterns.size()], size, reach, random);
    for (size_t k = 0; k < made.size(); ++k)
      joined[k].insert(joined[k].end(), made[k].begin(), made[k].end());
  }
  std::vector<Frames> inputs;
  for (size_t k = 0; k < joined.size(); ++k)
    inputs.push_back(
        Frames::InMemory(std::move(joined[k]), program->info(program->inputs[k]).bytes()));
  return Inputs(std::move(inputs));
}

}  // namespace bittrue
