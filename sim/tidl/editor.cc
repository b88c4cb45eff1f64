// Probes and extracted layers of a TIDL network.
#include <algorithm>

#include "base/error.h"
#include "sim/model_editor.h"
#include "sim/tidl/scales.h"
#include "sim/tidl/tidl_model.h"

namespace bittrue::tidl {
namespace {

class TidlEditor : public ModelEditor {
 public:
  TidlEditor(const TidlModel& model, const CompileOptions& options)
      : ModelEditor(model.Compile(options)),
        model_(model),
        network_(model.network()),
        network_file_(ReadFile(model.network_file())),
        parameter_file_(ReadFile(model.parameter_file())) {
    if (model.part().layers.size() != SelectPart(network_, {}).layers.size())
      Refuse("one group of a TIDL network cannot be cut further: drop --group, and name layers");
  }

  Submodel Whole() const override { return Probe({}, false); }

  Submodel Probe(const std::vector<TensorId>& tensors, bool stop) const override {
    std::vector<size_t> layers;
    size_t end = 0;
    for (const bittrue::Layer& layer : program()->layers) {
      layers.push_back(layers.size());
      if (!stop || std::ranges::find_first_of(layer.outputs, tensors) != layer.outputs.end())
        end = layers.size();
    }
    layers.resize(end);
    Submodel submodel = EndsOfProbe(tensors, stop);
    submodel.inputs = EndsOfLayers(layers).inputs;
    return Complete(std::move(submodel), layers);
  }

  Submodel Extract(std::span<const size_t> layers, const Values& /*values*/) const override {
    Submodel submodel = EndsOfLayers(layers);
    // A network's input has one scale for good, but that of an inner tensor changes by frame.
    submodel.first_frame_only = std::ranges::any_of(submodel.inputs, [&](TensorId id) {
      return std::ranges::count(program()->inputs, id) == 0;
    });
    return Complete(std::move(submodel), layers);
  }

 private:
  Submodel Complete(Submodel submodel, std::span<const size_t> layers) const {
    // A network orders its ends by their producers, and so does a program its tensors.
    std::ranges::sort(submodel.inputs);
    std::ranges::sort(submodel.outputs);
    const Config& config = model_.config();
    const std::map<int, int64_t> scales = FirstFrameScales(network_, config.margin);
    Selection selection;
    for (const TensorId id : submodel.inputs) {
      const int data = program()->tensors[id].index;
      selection.inputs.emplace_back(data, static_cast<int>(scales.at(data)));
    }
    for (const size_t position : layers)
      selection.layers.push_back(program()->layers[position].index);
    for (const TensorId id : submodel.outputs)
      selection.outputs.push_back(program()->tensors[id].index);

    submodel.model = "config.txt";
    submodel.network = "net.bin";
    submodel.params = "params.bin";
    submodel.files[submodel.network] = SelectLayers(network_file_, network_, selection);
    submodel.files[submodel.params] = SelectParameters(parameter_file_, network_, selection.layers);
    const Shape& input = program()->info(submodel.inputs.at(0)).shape;
    submodel.files[submodel.model] = ToBytes(AsBytes(fmt::format(
        "numFrames = {}\npreProcType = {}\ninData = \"input_0.bin\"\nnetBinFile = \"{}\"\n"
        "paramsBinFile = \"{}\"\ninWidth = {}\ninHeight = {}\ninNumChannels = {}\n"
        "quantHistoryParam1 = {}\nquantHistoryParam2 = {}\nquantMargin = {}\n",
        submodel.first_frame_only ? 1 : config.frames, config.preprocessing, submodel.network,
        submodel.params, input[3], input[2], input[1], config.early_history, config.late_history,
        config.margin)));
    return submodel;
  }

  const TidlModel& model_;
  const Network& network_;
  Bytes network_file_, parameter_file_;
};

}  // namespace

std::unique_ptr<ModelEditor> TidlModel::MakeEditor(const CompileOptions& options) const {
  return std::make_unique<TidlEditor>(*this, options);
}

}  // namespace bittrue::tidl
