#include "conformance/suite/make/tie_search.h"

#include <algorithm>

#include "base/text.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::suite {
namespace {

constexpr std::array kChanges = {0x1p-23, 0x1p-17, 0x1p-10};
constexpr int64_t kMostTrials = 96;
constexpr int64_t kWork = 1 << 20;  // Elements or multiplications, over all trials.

enum class Reach { kNone, kElement, kRow, kAxes, kWhole };

Reach ReachOf(const graph::Model& model) {
  constexpr std::string_view kElementwise =
      "ABS ADD DIV ELU EXP GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC MUL PRELU QUANTIZE RELU RELU6 "
      "RELU_0_TO_1 RELU_N1_TO_1 RSQRT SQUARED_DIFFERENCE SUB TANH";
  const graph::Subgraph& graph = model.subgraphs[0];
  const auto is_quantized = [&](int tensor) {
    return IsNarrow(graph.tensors[tensor].info.type) && graph.tensors[tensor].info.quantized();
  };
  if (graph.operators.size() != 1 || graph.inputs.empty() || graph.outputs.size() != 1 ||
      !std::all_of(graph.inputs.begin(), graph.inputs.end(), is_quantized)) {
    return Reach::kNone;
  }
  const std::string& op = graph.operators[0].name;
  if (IsOneOf(op, kElementwise)) return Reach::kElement;
  if (op == "SOFTMAX" || op == "LOG_SOFTMAX") return Reach::kRow;
  if (op == "MEAN" || op == "SUM") return Reach::kAxes;
  return op == "BATCH_MATMUL" ? Reach::kWhole : Reach::kNone;
}

// The shape with 1 along the axes over which a result gathers its values.
Shape PartsOf(const graph::Model& model, Shape shape, int64_t outputs) {
  const graph::Subgraph& graph = model.subgraphs[0];
  const Reach reach = ReachOf(model);
  if (reach == Reach::kElement && ElementCount(shape) == outputs) return shape;
  if (reach == Reach::kRow) {
    shape.back() = 1;
  } else if (reach == Reach::kAxes && !shape.empty()) {
    const graph::Tensor& axes = graph.tensors[graph.operators[0].inputs[1]];
    for (int64_t i = 0; i < axes.info.elements(); ++i)
      shape[(LoadInteger(axes.info.type, axes.data.data(), i) + std::ssize(shape)) % shape.size()] =
          1;
  } else {
    std::fill(shape.begin(), shape.end(), 1);
  }
  return shape;
}

}  // namespace

bool RoundsByScale(const graph::Model& model) { return ReachOf(model) != Reach::kNone; }
bool IsElementwise(const graph::Model& model) { return ReachOf(model) == Reach::kElement; }

TieSearch::TieSearch(const graph::Model& model, const std::string& arithmetic) {
  const graph::Subgraph& graph = model.subgraphs[0];
  for (size_t k = 0; k < graph.inputs.size(); ++k) {
    const TensorInfo& info = graph.tensors[graph.inputs[k]].info;
    if (k > 0 && info.elements() <= input_.elements()) continue;
    varied_ = k;
    input_ = info;
  }
  for (const double change : kChanges) {
    for (const double factor : {1 + change, 1 - change}) {
      const auto changed = std::make_shared<graph::Model>(graph::Model{model.subgraphs});
      float& scale =
          changed->subgraphs[0].tensors[graph.inputs[varied_]].info.quantization.channels[0].scale;
      scale = static_cast<float>(scale * factor);
      sessions_.emplace_back(tflite::MakeModel(changed)->Compile({arithmetic}));
    }
  }
  const Program& program = sessions_[0].program();
  output_ = program.info(program.outputs[0]);
  DivideIntoParts(model);
}

void TieSearch::DivideIntoParts(const graph::Model& model) {
  const Shape parts = PartsOf(model, input_.shape, output_.elements());
  const std::vector<int64_t> strides = Strides(input_.shape), part_strides = Strides(parts);
  input_parts_.resize(input_.elements());
  for (int64_t i = 0; i < std::ssize(input_parts_); ++i) {
    for (size_t axis = 0; axis < parts.size(); ++axis)
      input_parts_[i] += i / strides[axis] % parts[axis] * part_strides[axis];
  }
  output_parts_.resize(output_.elements());
  const int64_t outputs_per_part = output_.elements() / std::max<int64_t>(ElementCount(parts), 1);
  for (int64_t i = 0; i < std::ssize(output_parts_); ++i) output_parts_[i] = i / outputs_per_part;
}

// A result that a smaller change moves outweighs many that only a larger one does.
std::vector<int64_t> TieSearch::Scores(const Frame& frame) {
  std::vector<int64_t> scores(input_parts_.size());
  for (size_t level = 0; level < kChanges.size(); ++level) {
    Session& higher = sessions_[2 * level];
    Session& lower = sessions_[2 * level + 1];
    RunFrame(higher, frame);
    RunFrame(lower, frame);
    const ByteSpan a = higher.Output(0), b = lower.Output(0);
    const size_t size = SizeOf(output_.type);
    for (size_t i = 0; i < output_parts_.size(); ++i) {
      if (a[i * size] != b[i * size])
        scores[output_parts_[i]] += 1 << (8 * (kChanges.size() - 1 - level));
    }
  }
  return scores;
}

Frame TieSearch::Find(const std::function<Frame()>& uniform, Random& random) {
  Frame best = uniform();
  std::vector<int64_t> best_scores = Scores(best);
  const int64_t work = std::max(input_.elements(), sessions_[0].program().macs()) + 1;
  const size_t size = SizeOf(input_.type);
  Frame trial = best;
  for (int64_t left = std::clamp<int64_t>(kWork / work, 2, kMostTrials); left > 0; --left) {
    Bytes& values = trial[varied_];
    values = std::move(uniform()[varied_]);
    // Results over many values would otherwise all be alike: a mean near the middle, a softmax near
    // 0.
    if (ElementCount(input_.shape) > input_parts_.back() + 1 && random.OneIn(2)) {
      const int64_t centre = random.Within(RangeOf(input_.type));
      for (int64_t i = 0; i < std::ssize(input_parts_); ++i)
        StoreInteger(input_.type, values.data(), i,
                     centre + (LoadInteger(input_.type, values.data(), i) - centre) / 4);
    }
    const std::vector<int64_t> scores = Scores(trial);
    for (size_t i = 0; i < input_parts_.size(); ++i) {
      if (scores[input_parts_[i]] > best_scores[input_parts_[i]])
        std::copy_n(&values[i * size], size, &best[varied_][i * size]);
    }
    for (size_t part = 0; part < scores.size(); ++part)
      best_scores[part] = std::max(best_scores[part], scores[part]);
  }
  return best;
}

}  // namespace bittrue::suite
