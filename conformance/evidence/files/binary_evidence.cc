#include "conformance/evidence/files/binary_evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/files/read.h"
#include "conformance/evidence/guesses.h"
#include "formats/dumps/file_names.h"

namespace bittrue {
namespace {

Frames Joined(const std::vector<Bytes>& frames) {
  Bytes all;
  for (const Bytes& frame : frames) all.insert(all.end(), frame.begin(), frame.end());
  return Frames::InMemory(std::move(all), frames[0].size());
}

}  // namespace

JoinedOutputs OpenJoinedOutputs(const Program& program, const Path& path, int64_t frames) {
  const InputFile file(path);
  size_t frame_bytes = 0;
  for (const TensorId id : program.outputs) frame_bytes += program.info(id).bytes();
  if (frame_bytes == 0 || file.size() < frame_bytes) return {};
  const int64_t count = std::min(frames, static_cast<int64_t>(file.size() / frame_bytes));
  const size_t used = count * frame_bytes;
  const auto data = std::make_shared<const Bytes>(file.Head(used + 4096));
  const bool uniform = std::all_of(data->begin() + static_cast<ptrdiff_t>(used), data->end(),
                                   [&](uint8_t byte) { return byte == data->back(); });
  JoinedOutputs joined;
  (IsPadding(used, file.size(), frame_bytes, uniform) ? joined.padding : joined.surplus) =
      file.size() - used;
  joined.inferences = static_cast<int64_t>((used + joined.surplus) / frame_bytes);
  size_t offset = 0;
  for (const TensorId id : program.outputs) {
    const size_t bytes = program.info(id).bytes();
    joined.outputs.push_back(Frames::Generated(count, bytes, [=](int64_t frame) {
      return ByteSpan(*data).subspan(frame * frame_bytes + offset, bytes);
    }));
    offset += bytes;
  }
  return joined;
}

std::optional<LayerByLayer> OpenRecording(const DumpFile& file) {
  if (!file.is_regular || !(file.given_alone || HasArrayExtension(file.path))) return std::nullopt;
  if (Lowercase(file.path.extension().string()) == ".npy") return std::nullopt;
  // It has no magic number, but starts with the short distance to its root table, which starts
  // with the short distance to its fields' offsets.
  const Bytes head = InputFile(file.path).Head(72);
  const uint32_t root = head.size() < 8 ? 0 : LoadAt<uint32_t>(head.data());
  if (root < 4 || root > 64 || root + 4 > head.size() || LoadAt<uint32_t>(&head[root]) == 0)
    return std::nullopt;
  return ReadLayerByLayer(ReadFile(file.path));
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
    const Storage storage = program.tensors[found->second].storage;
    if (storage == Storage::kOpaque)
      evidence.account.AddUnread({source}, "a layer in it is not simulated");
    if (storage != Storage::kArena) continue;
    const TensorInfo& tensor = program.info(found->second);
    Require(output.type == tensor.type && output.data.size() == tensor.bytes(),
            "expected {} for tensor {}, found {} bytes of {}; is it a recording of another model?",
            Describe(tensor), output.tensor, output.data.size(),
            Name(output.type.value_or(tensor.type)));
    evidence.dumps[found->second].push_back(
        {source, Frames::InMemory(std::move(output.data), tensor.bytes()), invocations - 1});
  }
}

std::optional<RuntimeFile> FindRuntimeFile(const std::vector<Path>& paths) {
  for (const DumpFile& file : ListDumpFiles(paths)) {
    const std::optional<LayerByLayer> recording = OpenRecording(file);
    if (!recording) continue;
    RuntimeFile run{"tflm"};
    InFile(file.path.string(), [&] {
      std::vector<Frames> inputs;
      for (const auto& [position, values] : recording->inputs) inputs.push_back(Joined(values));
      if (!inputs.empty()) run.inputs.emplace(std::move(inputs));
    });
    return run;
  }
  return std::nullopt;
}

}  // namespace bittrue
