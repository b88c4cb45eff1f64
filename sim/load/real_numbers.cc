#include "sim/load/real_numbers.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/attributes.h"
#include "formats/onnx/reader.h"
#include "sim/graph/onnx/units.h"
#include "sim/onnx/onnx_model.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue {
namespace {

bool HasScale(const TensorInfo& info) {
  return info.type != ElementType::kFloat32 && info.type != ElementType::kBool &&
         info.quantized() && info.quantization.channels[0].scale > 0;
}

Bytes Dequantized(const graph::Tensor& constant) {
  const TensorInfo& info = constant.info;
  const std::vector<Affine>& channels = info.quantization.channels;
  const int axis = info.quantization.axis;
  const bool per_channel = channels.size() > 1 && axis >= 0 && axis < info.rank();
  const int64_t inner =
      per_channel ? Strides(info.shape)[axis] : std::max<int64_t>(info.elements(), 1);
  std::vector<float> reals(info.elements());
  VisitType(info.type, [&]<class T>(T) {
    for (size_t first = 0, run = 0; first < reals.size(); first += inner, ++run) {
      const Affine affine = channels[run % channels.size()];
      for (size_t i = first; i < first + inner; ++i) {
        const auto stored = static_cast<double>(LoadAt<T>(constant.data.data(), i));
        reals[i] = static_cast<float>(affine.scale * (stored - affine.zero_point));
      }
    }
  });
  return ToBytes(AsBytes(reals));
}

// For a format whose tensors carry their scales.
void DropScales(graph::Model& real, const Program& source) {
  for (graph::Subgraph& subgraph : real.subgraphs) {
    for (graph::Tensor& tensor : subgraph.tensors) {
      if (!HasScale(tensor.info) || !tensor.unsupported.empty()) continue;
      if (!tensor.data.empty()) tensor.data = real.storage.emplace_back(Dequantized(tensor));
      tensor.info.type = ElementType::kFloat32;
      tensor.info.quantization = {};
      tensor.was_int4 = false;
    }
    for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
      graph::Operator& op = subgraph.operators[index];
      const auto is_float = [&](int id) {
        return id >= 0 && subgraph.tensors[id].unsupported.empty() &&
               subgraph.tensors[id].info.type == ElementType::kFloat32;
      };
      // One that widens float16 weights still has its work.
      if (!TraitsOf(op.name).converts || !std::ranges::all_of(op.inputs, is_float)) continue;
      op.origin = op.origin.value_or(graph::Origin{index, op.name});
      op.name = "RESHAPE";
      for (const Layer& layer : source.layers) {
        if (&subgraph == real.subgraphs.data() && layer.index == op.origin->index &&
            layer.outputs.size() == 1) {
          op.options.dimensions = source.info(layer.outputs[0]).shape;
        }
      }
    }
  }
}

// For ONNX, where nodes quantise and dequantise.
class RoundingRemover {
 public:
  explicit RoundingRemover(const graph::Subgraph& stored)
      : stored_(stored), graph_(stored), fixed_(onnx::FixedTensors(stored, true)) {
    for (graph::Operator& op : graph_.operators) {
      for (const int tensor : op.inputs) readers_[tensor].push_back(&op);
      for (const int tensor : op.outputs) writers_[tensor] = &op;
    }
  }

  graph::Subgraph Remove() {
    for (int tensor = 0; tensor < std::ssize(fixed_); ++tensor) {
      if (!fixed_[tensor] && OnlyHoldsSteps(tensor)) MakeReal(tensor);
    }
    graph::Subgraph folded = onnx::FoldUnits(stored_, graph_, false);
    for (graph::Operator& op : folded.operators) DropCopies(op);
    return folded;
  }

 private:
  static bool Converts(const graph::Operator* op, std::string_view way) {
    return TraitsOf(op->name).converts && op->name.ends_with(way);
  }

  bool HaveOneGrid(const graph::Operator& a, const graph::Operator& b) const {
    return std::ranges::equal(
        std::span(a.inputs).subspan(1), std::span(b.inputs).subspan(1), [&](int x, int y) {
          return x == y ||
                 (x >= 0 && y >= 0 && !Data(x).empty() && std::ranges::equal(Data(x), Data(y)));
        });
  }

  ByteSpan Data(int tensor) const { return graph_.tensors[tensor].data; }

  // Integers that an operator computes with, or that are read on another grid, stay as they are.
  bool OnlyHoldsSteps(int tensor) {
    const graph::Operator* writer = writers_[tensor];
    const std::vector<graph::Operator*>& readers = readers_[tensor];
    if (writer == nullptr ? readers.empty() : !Converts(writer, "QuantizeLinear")) return false;
    return std::ranges::all_of(readers, [&](const graph::Operator* reader) {
      return Converts(reader, "DequantizeLinear") && reader->inputs[0] == tensor &&
             HaveOneGrid(*reader, writer == nullptr ? *readers[0] : *writer);
    });
  }

  // Quantisers leave a Relu out where the range starts at 0.
  bool Rectifies(const graph::Operator& quantize) {
    const graph::Operator* before = writers_[quantize.inputs[0]];
    if (before == nullptr || TraitsOf(before->name).moves_values || onnx::Is(*before, "Relu"))
      return false;
    if (quantize.inputs.size() < 3) return !quantize.options.onnx->values.contains("output_dtype");
    const graph::Tensor& zero = graph_.tensors[quantize.inputs[2]];
    return zero.info.elements() == 1 && !zero.data.empty() &&
           LoadReal(zero.info.type, zero.data.data(), 0) ==
               static_cast<double>(RangeOf(zero.info.type).min);
  }

  static void Replace(graph::Operator& op, std::string_view name) {
    op.name = fmt::format("{}{}", onnx::kPrefix, name);
    op.inputs.resize(1);
    op.options.onnx = std::make_shared<onnx::Attributes>(onnx::Attributes{op.options.onnx->opset});
  }

  void MakeReal(int tensor) {
    graph_.tensors[tensor].info.type = ElementType::kFloat32;
    if (graph::Operator* writer = writers_[tensor])
      Replace(*writer, Rectifies(*writer) ? "Relu" : "Identity");
    for (graph::Operator* reader : readers_[tensor]) Replace(*reader, "Identity");
  }

  // A layer that is left with one part has that one's traits, such as being a mere reshape.
  static void DropCopies(graph::Operator& unit) {
    std::vector<graph::Operator>& parts = unit.parts;
    for (size_t k = parts.size(); k-- > 0 && parts.size() > 1;) {
      if (!onnx::Is(parts[k], "Identity")) continue;
      int kept = parts[k].inputs[0], lost = parts[k].outputs[0];
      if (std::ranges::count(unit.outputs, lost) > 0) std::swap(kept, lost);
      parts.erase(parts.begin() + static_cast<ptrdiff_t>(k));
      for (graph::Operator& part : parts) {
        std::ranges::replace(part.inputs, lost, kept);
        std::ranges::replace(part.outputs, lost, kept);
      }
    }
    if (parts.size() != 1) return;
    graph::Operator only = std::move(parts[0]);
    only.origin = unit.origin;
    only.is_constant = unit.is_constant;
    unit = std::move(only);
  }

  const graph::Subgraph& stored_;
  graph::Subgraph graph_;
  std::vector<bool> fixed_;
  std::map<int, std::vector<graph::Operator*>> readers_;
  std::map<int, graph::Operator*> writers_;
};

}  // namespace

std::shared_ptr<const graph::Model> InRealNumbers(const std::shared_ptr<const graph::Model>& graph,
                                                  const Program& source) {
  const std::shared_ptr<graph::Model> real = graph::EditableCopy(graph);
  if (onnx::IsModel(*graph)) {
    real->subgraphs[0] = RoundingRemover(graph->subgraphs[0]).Remove();
  } else {
    DropScales(*real, source);
  }
  return real;
}

std::shared_ptr<const Program> CompileReal(const std::shared_ptr<const graph::Model>& real,
                                           const Program& source) {
  std::map<int, Shape> shapes;
  for (int k = 0; k < std::ssize(source.inputs); ++k)
    shapes[k] = source.info(source.inputs[k]).shape;
  return InFile(source.file, [&] {
    return AtPlace("in real numbers", [&] {
      if (!onnx::IsModel(*real))
        return tflite::LowerModel(real, source.file, shapes, {.kernels = source.kernels});
      std::shared_ptr<Program> program =
          onnx::LowerModel(real, source.file, shapes,
                           {.arithmetic = "onnxruntime-unoptimized", .kernels = source.kernels});
      program->warnings.clear();  // They are about a runtime, and none runs this.
      return program;
    });
  });
}

}  // namespace bittrue
