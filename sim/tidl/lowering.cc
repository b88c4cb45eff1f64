#include "sim/tidl/lowering.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/tidl/layer_check.h"
#include "sim/tidl/basis.h"
#include "sim/tidl/crop_concat_quirk.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

double WorkOf(const Layer& layer) {
  double elements = 0, taps = 0, macs = static_cast<double>(layer.macs());
  for (const auto* tensors : {&layer.inputs, &layer.outputs}) {
    for (const Tensor& tensor : *tensors) elements += static_cast<double>(tensor.elements());
  }
  if (layer.type == LayerType::kDeconv2d) macs = macs * layer.y.stride * layer.x.stride;
  if (layer.type == LayerType::kPooling)
    taps = static_cast<double>(layer.outputs[0].elements()) * layer.pool.y.kernel *
           layer.pool.x.kernel;
  if (layer.type == LayerType::kDetectionOutput)
    taps = static_cast<double>(layer.detection.classes) * layer.detection.top_k *
           layer.detection.top_k;
  return macs + limits::kElementWork * elements + limits::kTapWork * taps;
}

class Builder {
 public:
  Builder(const Lowering& lowering, Program& program) : lowering_(lowering), program_(program) {}

  void Build(const Part& part) {
    for (const Layer* layer : part.layers)
      AtPlace(Describe(*layer), [&] { program_.CountWork(WorkOf(*layer)); });
    for (size_t k = 0; k < part.inputs.size(); ++k) {
      program_.inputs.push_back(
          AddData(part.inputs[k], InfoOf(part.inputs[k]), {AddFixedScale(lowering_.input_q[k])}));
    }
    for (const Layer* layer : part.layers) AtPlace(Describe(*layer), [&] { AddLayer(*layer); });
    for (const Tensor& output : part.outputs) program_.outputs.push_back(ids_.at(output.id));
    PlanMemory(program_);
    for (const auto& [rule, layers] : assumed_) {
      program_.warnings.push_back(fmt::format("assumed rule in layer{} {}: {}",
                                              layers.size() > 1 ? "s" : "", Join(layers, ", "),
                                              rule));
    }
    if (lowering_.frames > program_.scales.first_frames) {
      program_.warnings.push_back(fmt::format(
          "assumed rule from frame {} on: how ranges carry over between frames. Only "
          "the first frame of each execution object has been compared with TI's results",
          program_.scales.first_frames));
    }
  }

 private:
  template <class T>
  TensorId AddHidden(const std::vector<T>& values, Storage storage) {
    const ByteSpan data = program_.Keep(ToBytes(AsBytes(values)));
    return program_.AddTensor(
        {{"", ElementType::kUint8, {static_cast<int>(data.size())}}, -1, storage, data});
  }

  TensorId AddFixedScale(int64_t q) {
    return AddHidden(std::vector{ScaleRecord{q}}, Storage::kConstant);
  }

  TensorId AddData(const Tensor& tensor, TensorInfo info, DynamicScale scale) {
    const TensorId id = program_.AddTensor({.info = std::move(info),
                                            .index = tensor.id,
                                            .storage = Storage::kArena,
                                            .channel_axis = -3});
    program_.scales.tensors[id] = scale;
    return ids_[tensor.id] = id;
  }

  void AddRequantizing(const Layer& layer, Step& step) {
    const Tensor& output = layer.outputs[0];
    const HistoryRule& history = lowering_.history.at(layer.group);
    CheckScales(layer);
    Require(output.range.min <= output.range.max,
            "it has no stored range; was the network calibrated?");
    const TensorId record = AddHidden(std::vector<ScaleRecord>(1), Storage::kState);
    step.outputs = {
        AddData(output, InfoOf(output), {record, output.range}), record,
        AddHidden(std::vector(history.execution_objects, output.range), Storage::kState)};
    step.kernel =
        RequantizingKernel(layer, lowering_.parameters[layer.index], history, program_.kernels);
    if (!history.calibrates) {
      program_.scales.first_frames =
          std::min<int64_t>(program_.scales.first_frames, history.execution_objects);
    }
  }

  void AddPlain(const Layer& layer, Step& step) {
    const std::optional<int64_t> fixed = FixedScale(layer);
    const TensorId record = fixed ? AddFixedScale(*fixed) : step.inputs[layer.inputs.size()];
    for (const Tensor& output : layer.outputs) {
      TensorInfo info = InfoOf(output);
      const bool detects = layer.type == LayerType::kDetectionOutput;
      if (detects) {  // The file counts its floats in bytes.
        info.shape = {1, 1, 1, static_cast<int>(info.bytes() / sizeof(float))};
        info.type = ElementType::kFloat32;
      }
      step.outputs.push_back(AddData(output, info, {record}));
      if (detects && program_.traces) program_.traces->detection_lists.insert(step.outputs[0]);
    }
    step.kernel = PlainKernel(layer, lowering_.parameters[layer.index], lowering_.softmax);
  }

  Basis NoteBasis(const Layer& layer) {
    std::vector<std::string> rules = Assumptions(lowering_.network, layer);
    if (Requantizes(layer) && lowering_.history.at(layer.group).margin != 0) {
      rules.emplace_back("quantMargin");
    }
    for (const std::string& rule : rules) assumed_[rule].push_back(std::to_string(layer.index));
    if (crop_concat_quirk::AppliesTo(layer)) {
      program_.warnings.push_back(
          Describe(layer) + ": the library loses its scale after a Crop, and gives only 0 and 1");
    }
    const Basis basis = rules.empty() ? BasisOf(lowering_.network, layer) : Basis::kAssumed;
    DynamicScales& scales = program_.scales;
    scales.first_frames_basis = std::max(scales.first_frames_basis, basis);
    return Requantizes(layer) && lowering_.frames > scales.first_frames ? Basis::kAssumed : basis;
  }

  void AddLayer(const Layer& layer) {
    if (const std::string why = WhyUnsupported(layer); !why.empty()) Refuse("{}", why);
    bittrue::Layer row{.index = layer.index, .op = std::string(Name(layer.type))};
    for (const Tensor& input : layer.inputs) row.inputs.push_back(ids_.at(input.id));
    Step step;
    step.inputs = row.inputs;
    for (const TensorId id : row.inputs)
      step.inputs.push_back(program_.scales.tensors.at(id).record);
    Requantizes(layer) ? AddRequantizing(layer, step) : AddPlain(layer, step);

    for (const Tensor& output : layer.outputs) row.outputs.push_back(ids_.at(output.id));
    if (layer.convolves() || layer.type == LayerType::kInnerProduct) {
      row.describe = [layer, parameters = lowering_.parameters[layer.index], inputs = step.inputs,
                      record = step.outputs[1]](const Session& session) {
        const auto scale = [&](TensorId id) {
          return LoadAt<ScaleRecord>(session.Read(id).data());
        };
        LayerDescription description =
            DescribeConvolution(layer, parameters, scale(inputs[1]).q, scale(record));
        description.inputs = {inputs[0]};
        return description;
      };
    }
    row.basis = NoteBasis(layer);
    row.macs = layer.macs();
    program_.steps.push_back(std::move(step));
    program_.AddLayer(std::move(row));
  }

  const Lowering& lowering_;
  Program& program_;
  std::map<int, TensorId> ids_;                              // By dataId.
  std::map<std::string, std::vector<std::string>> assumed_;  // The layers of each assumed rule.
};

}  // namespace

TensorInfo InfoOf(const Tensor& tensor) {
  return {fmt::format("data_{}", tensor.id), tensor.type, tensor.shape()};
}

void Lower(const Lowering& lowering, const Part& part, Program& program) {
  Builder(lowering, program).Build(part);
}

}  // namespace bittrue::tidl
