#include "conformance/suite/make/frames.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "conformance/steering/steering.h"
#include "conformance/suite/make/tie_search.h"
#include "sim/description.h"

namespace bittrue::suite {
namespace {

constexpr int kWantedTies = 24, kMostTieFrames = 8;

// What a float input becomes, if its first layer quantises it.
const TensorInfo* QuantizedForm(const Program& program, TensorId id) {
  if (program.info(id).type != ElementType::kFloat32 || program.layers.empty()) return nullptr;
  const Layer& layer = program.layers[0];
  const bool quantizes = layer.op == "QUANTIZE" && layer.inputs == std::vector{id};
  return quantizes ? &program.info(layer.outputs[0]) : nullptr;
}

// Sets each element of the inputs that may be chosen to value(its range, its zero point).
template <class Value>
Frame Fill(const Program& program, Frame frame, Value value) {
  for (size_t k = 0; k < frame.size(); ++k) {
    const TensorInfo& info = program.info(program.inputs[k]);
    const TensorInfo* quantized = QuantizedForm(program, program.inputs[k]);
    if (quantized == nullptr && !IsNarrow(info.type)) continue;
    const TensorInfo& stored = quantized != nullptr ? *quantized : info;
    const int32_t zero = stored.zero_point();
    Range range = RangeOf(stored.type);
    if (!program.layers.empty() && program.layers[0].op == "RSQRT") range.min = zero;
    for (int64_t i = 0, count = info.elements(); i < count; ++i) {
      const int64_t chosen = value(range, zero);
      if (quantized == nullptr) {
        StoreInteger(info.type, frame[k].data(), i, chosen);
      } else {
        const float real =
            static_cast<float>(chosen - zero) * stored.quantization.channels[0].scale;
        std::memcpy(&frame[k][i * sizeof real], &real, sizeof real);
      }
    }
  }
  return frame;
}

int64_t Extreme(Range range, int64_t zero, Random& random) {
  const std::array values = {range.min,     range.min, range.min + 1, range.max, range.max,
                             range.max - 1, zero - 1,  zero,          zero + 1};
  return range.Clamp(values[random.Index(values.size())]);
}

template <class Change>
void ChangeFloats(Bytes& data, Change change) {
  for (size_t i = 0; i < data.size() / sizeof(float); ++i) {
    const float value = change(LoadAt<float>(data.data(), i));
    std::memcpy(&data[i * sizeof value], &value, sizeof value);
  }
}

// Gives each window of an average a sum half-way between two results, through its last cell.
void AlignAverages(const Pooling& pooling, Bytes& input) {
  const Window& window = pooling.window;
  std::vector<bool> locked(window.InputPixel(window.batches, 0, 0));
  window.ForEachOutput([&](int64_t, int batch, int row, int column) {
    std::vector<int64_t> pixels;
    window.ForEachTap(batch, row, column, [&](int, int64_t pixel) { pixels.push_back(pixel); });
    if (locked[pixels.back()]) return;
    const int64_t count = std::ssize(pixels);
    for (int channel = 0; channel < pooling.channels; ++channel) {
      int64_t sum = 0, last = 0;
      for (const int64_t pixel : pixels) {
        locked[pixel] = true;
        last = LoadInteger(pooling.type, input.data(), pixel * pooling.channels + channel);
        sum += last;
      }
      // An odd count has no tie, so channels take the sums on either side of one.
      last += ((count + channel % 2) / 2 - sum) % count;
      const Range stored = RangeOf(pooling.type);
      last += last > stored.max ? -count : last < stored.min ? count : 0;
      StoreInteger(pooling.type, input.data(), pixels.back() * pooling.channels + channel, last);
    }
  });
}

class Constructor {
 public:
  Constructor(const std::shared_ptr<const Program>& program, const graph::Model* model,
              const Frame& base, Random& random)
      : program_(*program), model_(model), base_(base), random_(random) {
    Session session(program);
    RunFrame(session, Uniform(), [&](size_t layer) {
      if (layer == 0) description_ = CheckedDescription(session, program_.layers[0]);
    });
    if (description_ && description_->inputs != program_.inputs) description_.reset();
  }

  std::vector<AimedFrame> Run() {
    const bool sums = description_ && description_->convolution() != nullptr;
    if (!program_.scales.tensors.empty()) {
      AddMixed(sums);
    } else if (sums) {
      AddSteered();
    } else {
      AddTies();
      AddExtremes();
    }
    return std::move(frames_);
  }

 private:
  Frame Uniform() { return UniformFrame(program_, base_, random_); }
  void Add(std::string aim, Frame frame) { frames_.push_back({std::move(aim), std::move(frame)}); }

  int AddSteered(std::string aim, const std::vector<Aim>& aims) {
    const Convolution& core = *description_->convolution();
    const Steered steered = Steer(core, aims, random_);
    Bytes input(base_[0].size());
    for (size_t i = 0; i < steered.input.size(); ++i)
      StoreInteger(core.input_type, input.data(), i, steered.input[i]);
    if (description_->planar) {
      input = Transposed(input, std::ssize(steered.input) / core.geometry.input_channels,
                         SizeOf(core.input_type));
    }
    Add(std::move(aim), {std::move(input)});
    return steered.hits;
  }

  void AddSteered() {
    for (int ties = 0; ties < kWantedTies && std::ssize(frames_) < kMostTieFrames;)
      ties += AddSteered("ties", {Aim::kTie});
    AddSteered("saturation", {Aim::kLimit});
    AddSteered("large sums", {Aim::kLargeSum});
  }

  void AddMixed(bool sums) {
    if (sums) {
      const bool has_room = description_->convolution()->geometry.window.output_pixels() > 1;
      AddSteered(has_room ? "ties, saturation and large sums" : "a tie",
                 has_room
                     ? std::vector{Aim::kTie, Aim::kTie, Aim::kTie, Aim::kLimit, Aim::kLargeSum}
                     : std::vector{Aim::kTie});
      return;
    }
    Add("uniform and extreme values", Fill(program_, base_, [&](Range range, int64_t zero) {
          return random_.OneIn(4) ? Extreme(range, zero, random_) : random_.Within(range);
        }));
  }

  void AddTies() {
    const auto* pooling = description_ ? std::get_if<Pooling>(&description_->arithmetic) : nullptr;
    if (pooling != nullptr && pooling->kind == Pooling::Kind::kAverage && IsNarrow(pooling->type)) {
      Frame frame = Uniform();
      AlignAverages(*pooling, frame[0]);
      return Add("ties", frame);
    }
    if (base_.size() == 1 && QuantizedForm(program_, program_.inputs[0]) != nullptr)
      return AddHalfSteps();
    if (IsSmallFunction()) return AddEveryValue();
    if (model_ != nullptr && RoundsByScale(*model_)) {
      TieSearch search(*model_, program_.arithmetic);
      for (int i = 0; i < 2; ++i) Add("ties", search.Find([&] { return Uniform(); }, random_));
      return;
    }
    for (int i = 0; i < (program_.state_bytes > 0 ? 6 : 1); ++i) Add("uniform", Uniform());
  }

  // Dividing and multiplying by a reciprocal part ways within a last bit of a half step.
  void AddHalfSteps() {
    const float scale = QuantizedForm(program_, program_.inputs[0])->quantization.channels[0].scale;
    Frame frame = Uniform();
    ChangeFloats(frame[0], [&](float value) {
      const float tie = (std::floor(value / scale) + 0.5F) * scale;
      return std::nextafter(tie, tie + static_cast<float>(random_.Int(-1, 1)) * scale);
    });
    Add("ties", frame);
    ChangeFloats(frame[0], [](float value) { return 2 * value; });
    Add("saturation", frame);
  }

  // Of one 8-bit value.
  bool IsSmallFunction() const {
    if (model_ == nullptr || !IsElementwise(*model_)) return false;
    const TensorInfo& input = program_.info(program_.inputs[0]);
    return model_->subgraphs[0].operators[0].inputs.size() == 1 && SizeOf(input.type) == 1 &&
           input.elements() >= 256;
  }

  void AddEveryValue() {
    int64_t next = 0;
    Frame frame = Fill(program_, base_, [&](Range range, int64_t) {
      return range.min + next++ % (range.max - range.min + 1);
    });
    random_.Shuffle(frame[0]);
    Add("every value", frame);
  }

  void AddExtremes() {
    Add("extremes", Fill(program_, base_,
                         [&](Range range, int64_t zero) { return Extreme(range, zero, random_); }));
    const bool combines =
        description_ ? std::holds_alternative<Pooling>(description_->arithmetic)
                     : model_ != nullptr && RoundsByScale(*model_) && !IsElementwise(*model_);
    if (!combines && program_.state_bytes == 0) return;
    Add("highest", Fill(program_, base_, [](Range range, int64_t) { return range.max; }));
    Add("lowest", Fill(program_, base_, [](Range range, int64_t) { return range.min; }));
  }

  const Program& program_;
  const graph::Model* model_;
  const Frame& base_;
  Random& random_;
  std::optional<LayerDescription> description_;
  std::vector<AimedFrame> frames_;
};

}  // namespace

Frame UniformFrame(const Program& program, Frame base, Random& random) {
  Frame frame =
      Fill(program, std::move(base), [&](Range range, int64_t) { return random.Within(range); });
  for (size_t k = 0; k < frame.size(); ++k) {
    const TensorInfo* quantized = QuantizedForm(program, program.inputs[k]);
    if (quantized == nullptr) continue;
    const double step = quantized->quantization.channels[0].scale;
    ChangeFloats(frame[k], [&](float value) {
      return static_cast<float>(value + random.Real(-step, step) / 2);
    });
  }
  return frame;
}

std::vector<AimedFrame> ConstructFrames(const std::shared_ptr<const Program>& program,
                                        const graph::Model* model, const Frame& base,
                                        Random& random) {
  return Constructor(program, model, base, random).Run();
}

void RunFrame(Session& session, const Frame& frame, const Session::Observer& observer) {
  for (size_t k = 0; k < frame.size(); ++k) std::ranges::copy(frame[k], session.Input(k).begin());
  session.Run(observer);
}

}  // namespace bittrue::suite
