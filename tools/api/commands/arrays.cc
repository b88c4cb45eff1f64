#include "tools/api/commands/arrays.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/evidence/tensor_finder.h"

namespace bittrue::commands {
namespace {

std::string FormatKey(const api::Key& key) {
  if (key.id) return fmt::format("the tensor with the id {}", *key.id);
  if (!key.layer) return fmt::format("'{}'", Printable(key.name));
  return key.output ? fmt::format("layer {}, output {}", *key.layer, *key.output)
                    : fmt::format("layer {}", *key.layer);
}

TensorId OutputOfLayer(const Program& program, int index, std::optional<int> position) {
  std::vector<TensorId> ids;
  bool exists = false;
  for (const Layer& layer : program.layers) {
    if (layer.index != index) continue;
    exists = true;
    Append(ids, layer.outputs);
  }
  Require(exists, "there is no such layer");
  Require(position ? *position >= 0 && *position < std::ssize(ids) : ids.size() == 1, "it has {}{}",
          Counted(std::ssize(ids), "output"), position || ids.empty() ? "" : "; say which");
  return ids[position.value_or(0)];
}

TensorId TensorNamed(const Program& program, const std::string& name) {
  TensorFinder::Result found;
  for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
    if (!name.empty() && program.tensors[id].index >= 0 && program.info(id).name == name)
      found.candidates.push_back(id);
  }
  if (found.candidates.empty()) {
    const Path file = name + ".npy";
    found = TensorFinder(program).Find(ParseDumpName(file).value_or(DumpName{}), file,
                                       MatchBy::kAuto, MatchBy::kAuto);
  }
  Require(!found.candidates.empty(), "no tensor has this name, and {}", found.why_none);
  Require(found.candidates.size() == 1, "it could be any of {} tensors; use tensor_<index>",
          found.candidates.size());
  return found.candidates[0];
}

[[noreturn]] void FailToFit(const api::Array& array, const TensorInfo& tensor, const char* also) {
  const auto sizes = Mapped(array.shape, [](int64_t size) { return std::to_string(size); });
  Fail("expected {}{}, found {} {}", Describe(tensor), also, Printable(array.dtype),
       sizes.empty() ? "scalar" : Join(sizes, "x"));
}

// Past the first `skipped` axes of the array, and the first `own_skipped` of the tensor.
bool SameAxes(const api::Array& array, int skipped, const TensorInfo& tensor, int own_skipped) {
  return std::ssize(array.shape) >= skipped &&
         std::equal(array.shape.begin() + skipped, array.shape.end(),
                    tensor.shape.begin() + own_skipped, tensor.shape.end());
}

ByteSpan DataOf(const api::Array& array, const TensorInfo& tensor, int64_t frames) {
  const double bytes = static_cast<double>(frames) * static_cast<double>(tensor.bytes());
  Require(static_cast<double>(array.bytes) == bytes && (array.data != nullptr || bytes == 0),
          "expected {:.0f} bytes for its own type and shape, found {}", bytes,
          array.data == nullptr ? 0 : array.bytes);
  return {static_cast<const uint8_t*>(array.data), array.bytes};
}

Frames FramesOf(const api::Array& array, const TensorInfo& tensor) {
  const bool has_batch = tensor.rank() > 0 && tensor.shape[0] == 1;
  const bool stacked =
      SameAxes(array, 1, tensor, 0) || (has_batch && SameAxes(array, 1, tensor, 1));
  const int64_t count = SameAxes(array, 0, tensor, 0) ? 1 : stacked ? array.shape[0] : 0;
  if (array.dtype != Name(tensor.type) || count <= 0)
    FailToFit(array, tensor, ", or a stack of such frames");
  const size_t bytes = tensor.bytes();
  return Frames::Generated(count, bytes,
                           [data = DataOf(array, tensor, count), bytes](int64_t frame) {
                             return data.subspan(frame * bytes, bytes);
                           });
}

}  // namespace

api::Tensor PublicTensor(const TensorInfo& info, int index, TensorId id) {
  api::Tensor tensor{.index = index,
                     .name = info.name,
                     .dtype = std::string(Name(info.type)),
                     .shape = {info.shape.begin(), info.shape.end()},
                     .axis = info.quantization.axis,
                     .id = id};
  for (const Affine& channel : info.quantization.channels) {
    tensor.scales.push_back(channel.scale);
    tensor.zero_points.push_back(channel.zero_point);
  }
  return tensor;
}

TensorId FindTensor(const Program& program, const api::Key& key) {
  return AtPlace(FormatKey(key), [&] {
    Require(!key.id || (*key.id >= 0 && *key.id < std::ssize(program.tensors)),
            "it is not of this model");
    const TensorId id = key.id      ? *key.id
                        : key.layer ? OutputOfLayer(program, *key.layer, key.output)
                                    : TensorNamed(program, key.name);
    Require(program.tensors[id].storage != Storage::kNone, "it never holds data");
    return id;
  });
}

ByteSpan OneFrame(const api::Array& array, const TensorInfo& tensor) {
  if (array.dtype != Name(tensor.type) || !SameAxes(array, 0, tensor, 0))
    FailToFit(array, tensor, "");
  return DataOf(array, tensor, 1);
}

std::vector<Frames> InputFrames(const std::vector<api::Array>& arrays,
                                const std::vector<TensorInfo>& inputs) {
  Require(arrays.size() == inputs.size(), "expected {}, found {}",
          Counted(std::ssize(inputs), "input array"), arrays.size());
  std::vector<Frames> frames;
  for (size_t k = 0; k < arrays.size(); ++k) {
    frames.push_back(
        AtPlace(fmt::format("input {}", k), [&] { return FramesOf(arrays[k], inputs[k]); }));
  }
  return frames;
}

std::map<TensorId, std::vector<Dump>> DumpsOf(
    const std::vector<std::pair<api::Key, api::Array>>& arrays, const Program& program,
    int64_t frames) {
  std::map<TensorId, std::vector<Dump>> dumps;
  for (const auto& entry : arrays) {
    const TensorId id = FindTensor(program, entry.first);
    const std::string source = "array for " + FormatKey(entry.first);
    AtPlace(source, [&] {
      Require(program.tensors[id].storage != Storage::kState,
              "it is a variable, not a layer's output");
      if (program.tensors[id].storage == Storage::kOpaque) Refuse("its type or shape is not known");
      Frames given = FramesOf(entry.second, program.info(id));
      Require(given.count() <= frames, "expected at most {}, as many as the input has, found {}",
              Counted(frames, "frame"), given.count());
      dumps[id].push_back({source, std::move(given)});
    });
  }
  return dumps;
}

}  // namespace bittrue::commands
