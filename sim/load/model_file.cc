#include "sim/load/model_file.h"

#include <algorithm>

#include "base/error.h"
#include "formats/ethosu/commands.h"
#include "formats/ethosu/containers.h"
#include "formats/ethosu/payload.h"
#include "formats/ethosu/stream_options.h"
#include "formats/tflite/reader.h"

namespace bittrue {
namespace {

using firmware::EmbeddedModel;

// The start of a partition of several models looks like a model's own file.
bool IsFollowedByMore(ByteSpan file) {
  const size_t size =
      tflite::HasIdentifier(file) ? tflite::StoredSize(file) : ethosu::PteSize(file);
  return size > 0 && firmware::MayHoldModel(file.subspan(size));
}

bool HasLongArray(const firmware::Image& image) {
  constexpr size_t kLongerThanSettings = 128;
  return std::ranges::any_of(image.parts, [](const firmware::Image::Part& part) {
    return part.data.size() >= kLongerThanSettings;
  });
}

Bytes WeightsOf(ByteSpan own_file, const api::StreamOptions& options) {
  const auto choose = [&](ByteSpan file) {
    return firmware::ChooseData(firmware::ReadImage(file), options.embedded_weights,
                                "--embedded-weights");
  };
  if (options.weights.empty()) return options.embedded_weights.empty() ? Bytes() : choose(own_file);
  return InFile(options.weights, [&] { return choose(ReadFile(options.weights)); });
}

bool Convolves(const ethosu::Payload& payload) {
  return std::ranges::count(ReadCommands(payload.stream, payload.npu), ethosu::code::kWeightBase,
                            &ethosu::Command::code) > 0;
}

// Commands without a payload around them have nothing to be found by.
Bytes CommandsIn(const Bytes& file, std::string_view choice) {
  const firmware::Image image = firmware::ReadImage(file);
  if (image.form == firmware::Image::Form::kRaw || !firmware::FindModels(image).empty())
    return ModelIn(file, choice);
  return firmware::ChooseData(image, choice, "--embedded");
}

}  // namespace

std::vector<EmbeddedModel> EmbeddedModels(ByteSpan file) {
  const bool is_flatbuffer = tflite::HasIdentifier(file) || ethosu::IsPte(file);
  if (ethosu::IsNpz(file) || (is_flatbuffer && !IsFollowedByMore(file))) return {};
  const firmware::Image image = firmware::ReadImage(file);
  std::vector<EmbeddedModel> models = firmware::FindModels(image);
  if (is_flatbuffer && models.size() < 2) return {};
  if (ethosu::IsPayload(file) && models.size() < 2) return {};
  const bool is_source = image.form == firmware::Image::Form::kSource;
  Require(!models.empty() || image.form == firmware::Image::Form::kRaw ||
              (is_source && !HasLongArray(image)),
          "expected a TFLite model, an ExecuTorch program or an Ethos-U command stream in this {}, "
          "found none",
          is_source ? "text's arrays" : "firmware image");
  return models;
}

Bytes ModelIn(Bytes file, std::string_view choice) {
  const std::vector<EmbeddedModel> models = EmbeddedModels(file);
  if (!models.empty()) return firmware::ChooseModel(models, choice).content;
  Require(choice.empty(),
          "--embedded picks a model from C source or a firmware image, and this file is neither");
  return file;
}

Bytes ReadModelFile(const Path& path, std::string_view choice) {
  return InFile(path.string(), [&] { return ModelIn(ReadFile(path), choice); });
}

ModelContent OpenModelFile(Bytes file, std::string_view choice, const api::StreamOptions& options) {
  const bool is_described = options != api::StreamOptions{options.npu};
  Bytes bytes = is_described ? CommandsIn(file, choice) : ModelIn(std::exchange(file, {}), choice);
  const bool is_container = ethosu::IsNpz(bytes) || ethosu::IsPte(bytes);
  Require(!is_described || !(is_container || tflite::HasIdentifier(bytes)),
          "--weights, --region, --stream-input and --stream-output are for a bare command stream, "
          "and this model describes itself");
  if (!is_container && !is_described && !ethosu::IsPayload(bytes)) {
    Require(options.npu.empty(),
            "--npu is for a bare command stream, and needs its --stream-input and --stream-output");
    return {nullptr, std::move(bytes)};
  }
  ethosu::BareStream stream =
      ethosu::IsNpz(bytes)   ? ethosu::ReadNpz(bytes)
      : ethosu::IsPte(bytes) ? ethosu::ReadPte(bytes)
                             : ethosu::DescribedStream(bytes, WeightsOf(file, options), options);
  if (!options.npu.empty())
    stream.payload = ethosu::PayloadFor(ethosu::FindNpu(options.npu), stream.payload);
  Require(
      is_container || !stream.constants.empty() || !Convolves(ethosu::ReadPayload(stream.payload)),
      "its commands need weights; name their file with --weights, or their array with "
      "--embedded-weights");
  return {ethosu::AsModel(std::move(stream))};
}

}  // namespace bittrue
