#include "conformance/noise/real_model.h"

#include <algorithm>

#include "base/error.h"
#include "sim/tflite/tflite_model.h"

namespace bittrue::noise {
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
  accuracy::Reals reals(info.elements());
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

void Rename(graph::Operator& op, int index, std::string name) {
  op.origin = op.origin.value_or(graph::Origin{index, op.name});
  op.name = std::move(name);
}

}  // namespace

RealModel::RealModel(const std::shared_ptr<const graph::Model>& graph,
                     std::shared_ptr<const Program> source)
    : source_(std::move(source)) {
  const std::shared_ptr<graph::Model> real = graph::EditableCopy(graph);
  for (graph::Subgraph& subgraph : real->subgraphs) {
    for (graph::Tensor& tensor : subgraph.tensors) {
      if (!HasScale(tensor.info) || !tensor.unsupported.empty()) continue;
      if (!tensor.data.empty()) tensor.data = real->storage.emplace_back(Dequantized(tensor));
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
      Rename(op, index, "RESHAPE");
      for (const Layer& layer : source_->layers) {
        if (&subgraph == real->subgraphs.data() && layer.index == op.origin->index &&
            layer.outputs.size() == 1) {
          op.options.dimensions = source_->info(layer.outputs[0]).shape;
        }
      }
    }
  }
  graph_ = real;
  program_ = Compile(graph_);
  if (program_->layers.size() != source_->layers.size())
    Refuse("{}: its layers cannot all be run in real numbers", source_->file);
  for (size_t position = 0; position < source_->layers.size(); ++position) {
    const Layer& layer = program_->layers[position];
    for (size_t k = 0; k < layer.outputs.size() && !layer.reshapes; ++k) {
      const accuracy::Coding coding =
          accuracy::CodingOf(source_->info(source_->layers[position].outputs.at(k)));
      if (coding.affine && program_->tensors[layer.outputs[k]].storage == Storage::kArena)
        limits_[layer.outputs[k]] = RealLimits(coding);
    }
  }
}

std::shared_ptr<const Program> RealModel::Compile(std::shared_ptr<const graph::Model> graph) const {
  std::map<int, Shape> shapes;
  for (int k = 0; k < std::ssize(source_->inputs); ++k)
    shapes[k] = source_->info(source_->inputs[k]).shape;
  return InFile(source_->file, [&] {
    return AtPlace("in real numbers", [&] {
      return tflite::LowerModel(graph, source_->file, shapes, {.kernels = source_->kernels});
    });
  });
}

std::shared_ptr<const Program> RealModel::Misread(const Misreading& misreading) const {
  const std::shared_ptr<graph::Model> altered = graph::EditableCopy(graph_);
  graph::Subgraph& main = altered->subgraphs[0];
  const auto varies = [&](int id) { return id >= 0 && main.tensors[id].data.empty(); };
  bool any = false;
  for (int index = 0; index < std::ssize(main.operators); ++index) {
    graph::Operator& op = main.operators[index];
    if (op.name != misreading.op || !std::ranges::all_of(op.inputs, varies)) continue;
    Rename(op, index, misreading.taken_for);
    any = true;
  }
  return any ? Compile(altered) : nullptr;
}

accuracy::Extremes RealModel::Limits(TensorId id) const {
  const auto found = limits_.find(id);
  return found == limits_.end() ? accuracy::Extremes{-INFINITY, INFINITY} : found->second;
}

void RealModel::Run(Session& session, accuracy::Values& values) const {
  for (size_t k = 0; k < program_->inputs.size(); ++k)
    std::ranges::copy(values[program_->inputs[k]], session.Input(k).begin());
  session.Run([&](size_t position) {
    for (const TensorId id : program_->layers[position].outputs) {
      if (program_->tensors[id].storage == Storage::kConstant) continue;
      const std::span<uint8_t> data = session.Writable(id);
      if (limits_.contains(id)) {
        const accuracy::Extremes limits = Limits(id);
        auto* reals = reinterpret_cast<float*>(data.data());
        for (size_t i = 0; i < data.size() / sizeof(float); ++i)
          reals[i] = std::clamp(reals[i], limits.lowest, limits.highest);
      }
      values[id].assign(data.begin(), data.end());
    }
  });
}

}  // namespace bittrue::noise
