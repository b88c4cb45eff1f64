#include "sim/load/bare_stream.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ethosu/commands.h"
#include "formats/ethosu/containers.h"
#include "formats/ethosu/payload.h"
#include "sim/load/model_file.h"

namespace bittrue {
namespace {

Bytes WeightsOf(const api::ModelOptions& model) {
  const api::StreamOptions& options = model.stream;
  const auto choose = [&](ByteSpan file) {
    return firmware::ChooseData(firmware::ReadImage(file), options.embedded_weights,
                                "--embedded-weights");
  };
  if (options.weights.empty())
    return options.embedded_weights.empty() ? Bytes() : choose(ContentOf(model));
  return InFile(options.weights, [&] { return choose(ReadFile(options.weights)); });
}

bool Convolves(const ethosu::Payload& payload) {
  return std::ranges::count(ReadCommands(payload.stream, payload.npu), ethosu::code::kWeightBase,
                            &ethosu::Command::code) > 0;
}

ethosu::BareStream ForChosenNpu(ethosu::BareStream stream, const api::ModelOptions& options) {
  if (!options.stream.npu.empty())
    stream.payload = ethosu::PayloadFor(ethosu::FindNpu(options.stream.npu), stream.payload);
  return stream;
}

}  // namespace

std::shared_ptr<const graph::Model> ReadNpzGraph(Bytes file, const api::ModelOptions& options) {
  const auto model = ethosu::AsModel(ForChosenNpu(ethosu::ReadNpz(file), options));
  model->file = model->storage.emplace_back(std::move(file));
  model->extension = ".npz";
  return model;
}

bool IsBareStream(ByteSpan file, const api::ModelOptions& options) {
  return DescribesStream(options.stream) || ethosu::IsPayload(file);
}

std::shared_ptr<const graph::Model> ReadBareStream(ByteSpan file,
                                                   const api::ModelOptions& options) {
  ethosu::BareStream stream =
      ForChosenNpu(ethosu::DescribedStream(file, WeightsOf(options), options.stream), options);
  Require(!stream.constants.empty() || !Convolves(ethosu::ReadPayload(stream.payload)),
          "its commands need weights; name their file with --weights, or their array with "
          "--embedded-weights");
  return ethosu::AsModel(std::move(stream));
}

}  // namespace bittrue
