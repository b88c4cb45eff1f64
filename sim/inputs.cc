#include "sim/inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/dumps/image.h"
#include "layers/movement.h"
#include "layers/resize.h"
#include "layers/transposition.h"
#include "layers/unary.h"

namespace bittrue {
namespace {

std::vector<float> ResizedPixels(const Image& image, const Shape& hwc, const std::string& resize) {
  std::vector<float> pixels(image.pixels.begin(), image.pixels.end());
  if (image.height == hwc[0] && image.width == hwc[1]) return pixels;
  Require(resize == "bilinear" || resize == "nearest",
          "expected an image {} wide and {} high, found {} by {}; --resize would fit it", hwc[1],
          hwc[0], image.width, image.height);
  const ResizeAxis y{image.height, hwc[0], false, true};
  const ResizeAxis x{image.width, hwc[1], false, true};
  const Kernel kernel =
      resize == "bilinear" ? ReferenceKernel(BilinearResize{ElementType::kFloat32, 1, hwc[2], y, x})
                           : ReferenceKernel(AxisMapping{sizeof(float),
                                                         {image.height, image.width, hwc[2]},
                                                         {NearestSources(y), NearestSources(x)}});
  std::vector<float> resized(ElementCount(hwc));
  RunOnce(kernel, {pixels.data()}, {resized.data()});
  return resized;
}

// The quantisation that takes the prepared pixels to stored values.
Affine PixelQuantization(const TensorInfo& tensor, bool normalized) {
  Require(IsNarrow(tensor.type), "an image cannot fill a tensor of {}", Name(tensor.type));
  if (normalized) {
    Require(tensor.quantization.channels.size() == 1,
            "--mean and --scale need an input with one scale and zero point");
    return tensor.quantization.channels[0];
  }
  Require(SizeOf(tensor.type) == 1, "an image for an int16 input needs --mean or --scale");
  return {1, static_cast<int32_t>(RangeOf(tensor.type).min)};
}

}  // namespace

Bytes ImageToTensor(ByteSpan file, const TensorInfo& tensor, const api::ImageOptions& options) {
  Shape hwc = tensor.shape;
  while (hwc.size() > 3 && hwc[0] == 1) hwc.erase(hwc.begin());
  const bool is_planar = hwc.size() == 3 && hwc[2] > 4;
  if (is_planar) std::rotate(hwc.begin(), hwc.begin() + 1, hwc.end());
  Require(hwc.size() == 3 && (hwc[2] == 1 || hwc[2] == 3 || hwc[2] == 4) && tensor.elements() > 0,
          "an image needs an input of one picture with 1, 3 or 4 channels, first or last, found {}",
          ToString(tensor.shape));
  const size_t channels = hwc[2];
  for (const std::vector<float>* list : {&options.mean, &options.scale}) {
    Require(list->size() <= 1 || list->size() == channels,
            "expected 1 or {} values for --mean and --scale, found {}", channels, list->size());
  }

  std::vector<float> values =
      ResizedPixels(DecodeImage(file, hwc[2]), hwc, Lowercase(options.resize));
  const bool bgr = Lowercase(options.channel_order) == "bgr";
  for (size_t i = 0; i < values.size(); ++i) {
    if (bgr && channels >= 3 && i % channels == 0) std::swap(values[i], values[i + 2]);
    if (!options.mean.empty()) values[i] -= options.mean[i % options.mean.size()];
    if (!options.scale.empty()) values[i] *= options.scale[i % options.scale.size()];
  }
  if (is_planar) {
    const std::vector<float> pixels = values;
    Transpose({1, int64_t{hwc[0]} * hwc[1], hwc[2], sizeof(float)}, pixels.data(), values.data());
  }
  if (tensor.type == ElementType::kFloat32) return ToBytes(AsBytes(values));

  const Affine affine = PixelQuantization(tensor, !options.mean.empty() || !options.scale.empty());
  const int64_t count = tensor.elements();
  Bytes stored(tensor.bytes());
  RunOnce(ReferenceKernel(FloatConversion{
              FloatConversion::Kind::kQuantize, tensor.type, count, {affine}, count}),
          {values.data()}, {stored.data()});
  return stored;
}

Inputs::Inputs(std::vector<Frames> inputs) : inputs_(std::move(inputs)) {
  for (size_t k = 1; k < inputs_.size(); ++k) {
    Require(inputs_[k].count() == frames(), "expected {} for input {}, as for input 0, found {}",
            Counted(frames(), "frame"), k, inputs_[k].count());
  }
}

Inputs Inputs::Open(const std::vector<Path>& paths, const std::vector<TensorInfo>& tensors,
                    const api::ImageOptions& image) {
  const auto wanted = Mapped(tensors, [](const TensorInfo& tensor) { return Describe(tensor); });
  Require(paths.size() == tensors.size(), "expected {} ({}), found {}{}",
          Counted(std::ssize(tensors), "input file"), Join(wanted, "; "), paths.size(),
          paths.empty() ? "; give the model's input with -i" : "");
  Require(image == api::ImageOptions() || std::ranges::any_of(paths, IsImagePath),
          "--resize, --channel-order, --mean and --scale are for images, and no input is one");
  std::vector<Frames> inputs;
  std::vector<std::string> all_notes;
  for (size_t k = 0; k < paths.size(); ++k) {
    std::vector<std::string> notes;
    inputs.push_back(InFile(paths[k].string(), [&] {
      Frames frames = AtPlace(fmt::format("input {}", k), [&] {
        if (!IsImagePath(paths[k])) return OpenInputFile(paths[k], tensors[k], notes);
        return Frames::InMemory(ImageToTensor(ReadFile(paths[k]), tensors[k], image),
                                tensors[k].bytes());
      });
      // Checked here too, where the file has a name.
      Require(k == 0 || frames.count() == inputs[0].count(), "expected {}, as in {}, found {}",
              Counted(k == 0 ? 0 : inputs[0].count(), "frame"), paths[0].string(), frames.count());
      return frames;
    }));
    for (const std::string& note : notes) all_notes.push_back(paths[k].string() + ": " + note);
  }
  Inputs opened(std::move(inputs));
  opened.notes_ = std::move(all_notes);
  return opened;
}

void Inputs::RequireFit(const Program& program) const {
  Require(inputs_.size() == program.inputs.size(), "expected {}, found {}",
          Counted(std::ssize(program.inputs), "input"), inputs_.size());
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const size_t bytes = program.info(program.inputs[k]).bytes();
    Require(inputs_[k].frame_bytes() == bytes, "expected frames of {} bytes for input {}, found {}",
            bytes, k, inputs_[k].frame_bytes());
  }
}

void Inputs::ReadInto(size_t k, int64_t first, std::span<uint8_t> bytes) const {
  const Frames& input = inputs_[k];
  if (!repeated_frames_) return input.ReadInto(first, bytes);
  for (; !bytes.empty(); bytes = bytes.subspan(input.frame_bytes())) {
    input.ReadInto(first++ % input.count(), bytes.first(input.frame_bytes()));
  }
}

std::vector<Bytes> Inputs::Read(int64_t first, int64_t count) const {
  std::vector<Bytes> values;
  values.reserve(inputs_.size());
  for (size_t k = 0; k < inputs_.size(); ++k) {
    ReadInto(k, first, values.emplace_back(count * inputs_[k].frame_bytes()));
  }
  return values;
}

void Inputs::Feed(int64_t frame, Session& session) const {
  for (size_t k = 0; k < inputs_.size(); ++k) ReadInto(k, frame, session.Input(k));
  for (const auto& [id, values] : supplied_)
    std::ranges::copy(values(frame), session.Writable(id).begin());
}

std::set<TensorId> Inputs::supplied() const {
  std::set<TensorId> ids;
  for (const auto& [id, values] : supplied_) ids.insert(id);
  return ids;
}

std::vector<Bytes> Simulate(const std::shared_ptr<const Program>& program, const Inputs& inputs) {
  inputs.RequireFit(*program);
  Session session(program);
  std::vector<Bytes> outputs(program->outputs.size());
  for (int64_t frame = 0; frame < inputs.frames(); ++frame) {
    inputs.Feed(frame, session);
    session.Run();
    for (size_t k = 0; k < outputs.size(); ++k) Append(outputs[k], session.Output(k));
  }
  return outputs;
}

}  // namespace bittrue
