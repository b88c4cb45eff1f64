// LSTM and GRU on float32. They keep no state between frames: it is an input and an output.
#include "base/lists.h"
#include "layers/float_layers.h"
#include "sim/graph/onnx/node.h"

namespace bittrue::onnx {
namespace {

using enum ElementType;

// Positions among the inputs.
constexpr int kForwardWeights = 1, kRecurrentWeights = 2, kGateBiases = 3, kLengths = 4,
              kFirstStates = 5, kPeepholeWeights = 7;

// The sizes and the constants of one such node.
class Recurrence {
 public:
  Recurrence(Node& node, int gates, const std::vector<std::string>& activations)
      : node_(node), gates_(gates) {
    node.SupportTypes({kFloat32});
    node.RequireRank(0, 3);
    node.RequireRank(kRecurrentWeights, 3);
    steps = node.In().shape[0];
    batches = node.In().shape[1];
    inputs = node.In().shape[2];
    cells = node.In(kRecurrentWeights).shape[2];
    direction = node.Choice("direction", {"forward", "reverse", "bidirectional"});
    directions = direction == "bidirectional" ? 2 : 1;
    Require(node.Integer("hidden_size", cells) == cells, "its weights are not of its hidden_size");
    const std::vector<std::string>& named = node.Values("activations").texts;
    for (size_t k = 0; k < named.size(); ++k) {
      if (named[k] != activations[k % activations.size()])
        Refuse("only the usual activations are supported");
    }
    if (node.Flag("layout")) Refuse("a layout with the batch first is not supported");
    if (node.Has(kLengths) && node.Known(kLengths) != Integers(batches, steps))
      Refuse("sequences of several lengths are not supported");
    forward_ = Constants(kForwardWeights, {directions, int64_t{gates} * cells, inputs});
    recurrent_ = Constants(kRecurrentWeights, {directions, int64_t{gates} * cells, cells});
    biases_ = Constants(kGateBiases, {directions, int64_t{2} * gates * cells});
  }

  // Zeros for an input that is left out.
  Floats Constants(int input, const Integers& sizes) const {
    const Shape shape = CheckedShape(sizes);
    if (!node_.Has(input) && input > kRecurrentWeights) return Floats(ElementCount(shape));
    RequireShape(input, shape);
    return node_.Floats(input);
  }

  // A gate's sums over the input, the last output, or both in a row, with their biases.
  Kernel Sums(int way, int gate, bool of_input, bool of_output) const {
    Floats weights, bias(cells);
    for (int64_t cell = 0; cell < cells; ++cell) {
      const int64_t row = (int64_t{way} * gates_ + gate) * cells + cell,
                    own = row + int64_t{way} * gates_ * cells;
      if (of_input) Append(weights, std::span(forward_).subspan(row * inputs, inputs));
      if (of_output) Append(weights, std::span(recurrent_).subspan(row * cells, cells));
      bias[cell] =
          (of_input ? biases_[own] : 0) + (of_output ? biases_[own + int64_t{gates_} * cells] : 0);
    }
    const auto depth = static_cast<int>(weights.size() / cells);
    return Prepare({MatrixGeometry(1, depth, cells), depth}, std::move(weights), std::move(bias),
                   node_.program().kernels);
  }

  // A direction's kernel gives the sequence, and updates `states` further outputs in place.
  void Finish(int states, const std::function<Kernel(int way)>& prepare) {
    const Shape sequence = {steps, batches, cells}, state = {batches, cells};
    const int64_t size = ElementCount(state);
    for (int k = 0; k < std::min(node_.output_count(), 1 + states); ++k) {
      node_.Define(
          kFloat32,
          k == 0 ? Shape{steps, directions, batches, cells} : Shape{directions, batches, cells}, k);
    }
    node_.CountMacs(int64_t{directions} * steps * size * gates_ * (int64_t{inputs} + cells));
    for (int way = 0; way < directions; ++way) {
      const bool backwards = way == 1 || direction == "reverse";
      const auto in_time = [&](int64_t stride, int64_t offset) {
        return backwards ? View{0, offset + (steps - 1) * stride, {-stride, 1}}
                         : View{0, offset, {stride, 1}};
      };
      const int row = batches * inputs;
      const TensorId input = node_.Step(DenseCopy(sizeof(float), {steps, row}, in_time(row, 0)),
                                        {node_.InId(0)}, kFloat32, node_.In().shape);
      std::vector<TensorId> results = {node_.Temporary(kFloat32, sequence)};
      for (int k = 0; k < states; ++k) results.push_back(FirstState(kFirstStates + k, way));
      node_.EmitKernel(prepare(way), {input}, results);
      for (int k = 0; k < std::min(node_.output_count(), 1 + states); ++k) {
        Rearrangement copy{sizeof(float)};
        copy.Add({k == 0 ? steps : 1, static_cast<int>(size)}, {0, 0, {size, 1}},
                 k == 0 ? in_time(directions * size, way * size) : View{0, way * size, {size, 1}});
        node_.Emit(copy, {results[k]}, {node_.OutId(k)});
      }
    }
    node_.NoteInexact(FloatError::kSum, int64_t{steps} * (inputs + cells));
  }

  int steps = 1, batches = 1, inputs = 1, cells = 1, directions = 1;
  std::string_view direction;

 private:
  void RequireShape(int input, const Shape& shape) const {
    node_.SupportSameType(node_.In(input));
    Require(node_.In(input).shape == shape, "expected {} as input {}, found {}", ToString(shape),
            input, ToString(node_.In(input).shape));
  }

  TensorId FirstState(int input, int way) const {
    const Shape shape = {batches * cells};
    if (!node_.Has(input))
      return node_.Step(Rearrangement{sizeof(float), {}, shape[0], Bytes(sizeof(float))}, {},
                        kFloat32, shape);
    RequireShape(input, {directions, batches, cells});
    return node_.Step(DenseCopy(sizeof(float), shape, {0, int64_t{way} * shape[0], {1}}),
                      {node_.InId(input)}, kFloat32, shape);
  }

  Node& node_;
  int gates_;
  Floats forward_, recurrent_, biases_;
};

// Its gates come in the order input, output, forget, cell.
void LowerLstm(Node& node) {
  if (node.Flag("input_forget")) Refuse("coupled gates are not supported");
  Recurrence form(node, 4, {"Sigmoid", "Tanh", "Tanh"});
  const Floats peepholes =
      form.Constants(kPeepholeWeights, {form.directions, int64_t{3} * form.cells});
  form.Finish(2, [&](int way) {
    const auto gate = [&](int number) {
      FloatLstmGate result{.sums = form.Sums(way, number, true, true), .bias = Floats(form.cells)};
      if (number < 3 && node.Has(kPeepholeWeights))
        Append(result.peephole, std::span(peepholes).subspan(
                                    size_t{1} * (way * 3 + number) * form.cells, form.cells));
      return result;
    };
    return ReferenceKernel(FloatLstm{form.batches, form.steps, form.inputs, form.cells, form.cells,
                                     true, gate(0), gate(2), gate(3), gate(1), tanhf});
  });
}

// Its gates come in the order update, reset, candidate.
void LowerGru(Node& node) {
  Recurrence form(node, 3, {"Sigmoid", "Tanh"});
  form.Finish(1, [&](int way) {
    return ReferenceKernel(FloatGru{form.batches, form.steps, form.inputs, form.cells,
                                    form.Sums(way, 0, true, true), form.Sums(way, 1, true, true),
                                    form.Sums(way, 2, true, false), form.Sums(way, 2, false, true),
                                    node.Flag("linear_before_reset")});
  });
}

}  // namespace

Lowerings RecurrentLowerings() { return {{"GRU", LowerGru}, {"LSTM", LowerLstm}}; }

}  // namespace bittrue::onnx
