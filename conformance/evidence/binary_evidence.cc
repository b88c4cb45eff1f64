#include "conformance/evidence/binary_evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/printed_values.h"
#include "formats/dumps/npy.h"

namespace bittrue {
namespace {

// NumPy's arithmetic often ends in float64, which no tensor has.
Bytes NarrowedToFloat32(Bytes file) {
  if (!npy::HasMagic(file)) return file;
  const npy::Header header = npy::ReadHeader(file);
  if (header.type_name != "float64") return file;
  const Bytes doubles = npy::ReadValues(header, file);
  std::vector<float> values(doubles.size() / sizeof(double));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(std::clamp(LoadAt<double>(doubles.data(), i), -3e38, 3e38));
  Bytes narrow = npy::WriteHeader(ElementType::kFloat32, header.shape);
  const ByteSpan data = AsBytes(values);
  narrow.insert(narrow.end(), data.begin(), data.end());
  return narrow;
}

Frames Joined(const std::vector<Bytes>& frames) {
  Bytes all;
  for (const Bytes& frame : frames) all.insert(all.end(), frame.begin(), frame.end());
  return Frames::InMemory(std::move(all), frames[0].size());
}

}  // namespace

Frames FromDequantized(Bytes file, const TensorInfo& tensor) {
  Require(tensor.quantized(), "expected {}", Describe(tensor));
  const Frames reals =
      Frames::Parse(NarrowedToFloat32(std::move(file)), {"", ElementType::kFloat32, tensor.shape});
  const Bytes floats = reals.Read(0, reals.count());
  Bytes stored(reals.count() * tensor.bytes());
  for (size_t i = 0; i < floats.size() / sizeof(float); ++i) {
    const Cell cell =
        Requantize(LoadAt<float>(floats.data(), i), 0, tensor, static_cast<int64_t>(i));
    Require(cell.kind == Cell::Kind::kExact, "element {} is no dequantised value", i);
    StoreInteger(tensor.type, stored.data(), i, cell.bits);
  }
  return Frames::InMemory(std::move(stored), tensor.bytes());
}

bool AttachJoinedOutputs(const Program& program, const Path& path, int64_t frames,
                         Evidence& evidence) {
  const InputFile file(path);
  size_t frame_bytes = 0;
  for (const TensorId id : program.outputs) frame_bytes += program.info(id).bytes();
  const bool is_arena = program.memory_map &&
                        (file.size() == program.memory_map->bytes ||
                         Lowercase(path.filename().string()).find("arena") != std::string::npos);
  if (frame_bytes == 0 || file.size() < frame_bytes || is_arena) return false;
  const int64_t count = std::min(frames, static_cast<int64_t>(file.size() / frame_bytes));
  const size_t used = count * frame_bytes;
  const auto data = std::make_shared<const Bytes>(file.Head(used + 4096));
  const bool filled = std::all_of(data->begin() + static_cast<ptrdiff_t>(used), data->end(),
                                  [&](uint8_t byte) { return byte == data->back(); });
  if (!filled &&
      std::any_of(program.tensors.begin(), program.tensors.end(), [&](const ProgramTensor& tensor) {
        return tensor.storage == Storage::kArena && tensor.info.bytes() * count == file.size();
      }))
    return false;
  size_t offset = 0;
  for (const TensorId id : program.outputs) {
    const size_t bytes = program.info(id).bytes();
    evidence.dumps[id].push_back(
        {path.string(), Frames::Generated(count, bytes, [=](int64_t frame) {
           return ByteSpan(*data).subspan(frame * frame_bytes + offset, bytes);
         })});
    offset += bytes;
  }
  if (used < file.size()) {
    evidence.notes.push_back(
        fmt::format("{}: taken as the outputs, and then {} of padding", path.string(),
                    Counted(static_cast<int64_t>(file.size() - used), "byte")));
  }
  return true;
}

void AttachRecording(const Program& program, LayerByLayer recording, const std::string& source,
                     int64_t frames, Evidence& evidence) {
  int64_t invocations = 1;
  for (const auto& [position, values] : recording.inputs) {
    Require(position < std::ssize(program.inputs), "it records input {}, which the model lacks",
            position);
    const TensorId id = program.inputs[position];
    for (const Bytes& value : values) {
      Require(value.size() == program.info(id).bytes(), "expected {} bytes for input {}, found {}",
              program.info(id).bytes(), position, value.size());
    }
    invocations = std::max(invocations, std::ssize(values));
    evidence.dumps[id].push_back({source, Joined(values)});
  }
  Require(invocations <= frames,
          "it records {} invocations, but the input has {}; leave out -i to use its own",
          invocations, Counted(frames, "frame"));
  std::map<int64_t, TensorId> by_index;
  for (TensorId id = 0; id < std::ssize(program.tensors); ++id)
    by_index.emplace(program.tensors[id].index, id);
  for (LayerByLayer::Output& output : recording.outputs) {
    if (!output.type || output.data.empty()) continue;
    const auto found = by_index.find(output.tensor);
    Require(found != by_index.end(), "it records tensor {}, which the model lacks", output.tensor);
    if (program.tensors[found->second].storage != Storage::kArena) continue;
    const TensorInfo& tensor = program.info(found->second);
    Require(output.type == tensor.type && output.data.size() == tensor.bytes(),
            "expected {} for tensor {}, found {} bytes of {}; is it a recording of another model?",
            Describe(tensor), output.tensor, output.data.size(),
            Name(output.type.value_or(tensor.type)));
    evidence.dumps[found->second].push_back(
        {source, Frames::InMemory(std::move(output.data), tensor.bytes()), invocations - 1});
  }
}

std::optional<Inputs> RecordedInputs(const std::vector<Path>& paths) {
  for (const Path& path : paths) {
    std::error_code error;
    if (!is_regular_file(path, error)) continue;
    const std::optional<LayerByLayer> recording = ReadLayerByLayer(ReadFile(path));
    if (!recording || recording->inputs.empty()) continue;
    return InFile(path.string(), [&] {
      std::vector<Frames> inputs;
      for (const auto& [position, values] : recording->inputs) inputs.push_back(Joined(values));
      return Inputs(std::move(inputs));
    });
  }
  return std::nullopt;
}

}  // namespace bittrue
