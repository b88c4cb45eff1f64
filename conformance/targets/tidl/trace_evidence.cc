// Board and importer dumps, .info files, and files that hold the outputs of whole runs.
#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/targets/tidl/target.h"
#include "formats/dumps/trace_dump.h"

namespace bittrue {
namespace {

TensorId FindTraced(const Program& program, int64_t number, MatchBy match) {
  if (match == MatchBy::kOperator) {
    const auto layer = std::ranges::find(program.layers, number, &Layer::index);
    return layer == program.layers.end() ? kNoTensor : layer->outputs[0];
  }
  const auto tensor = std::ranges::find(program.tensors, number, &ProgramTensor::index);
  return tensor == program.tensors.end() ? kNoTensor
                                         : static_cast<TensorId>(tensor - program.tensors.begin());
}

void RequireAtMost(const Frames& found, int64_t frames) {
  Require(found.count() <= frames,
          "it holds {} of {} bytes, but the input has {}; --frames repeats the input",
          Counted(found.count(), "frame"), found.frame_bytes(), frames);
}

Frames WithTopBitsFlipped(const Frames& frames) {
  Bytes bytes = frames.Read(0, frames.count());
  for (uint8_t& byte : bytes) byte ^= 0x80;
  return Frames::InMemory(std::move(bytes), frames.frame_bytes());
}

// Names carry no frame number, so each frame overwrites the last one's files.
void AttachLayerFile(const Program& program, const Path& path, const TraceName& name, TensorId id,
                     int64_t frames, Evidence& evidence) {
  const TensorInfo& tensor = program.info(id);
  Require(name.plane == TracePlane(tensor),
          "its name gives planes of {} (width x height), but tensor {} has {}; if the number is a "
          "layer index, use --match op",
          name.plane, program.tensors[id].index, TracePlane(tensor));
  if (name.kind == TraceName::Kind::kInfo) {
    const TraceInfo info = ReadTraceInfo(ReadFile(path));
    evidence.scales.push_back({id, path.string(), frames - 1, info.q, info.range});
    return;
  }
  Frames values = Frames::Open(path, tensor);
  RequireAtMost(values, frames);
  if (name.kind == TraceName::Kind::kImporter && tensor.type != ElementType::kUint8) {
    values = WithTopBitsFlipped(values);
  }
  Dump& dump = evidence.dumps[id].emplace_back(
      Dump{path.string(), values, values.count() == 1 ? frames - 1 : 0});
  dump.frame_is_assumed = values.count() < frames;
}

bool NamesATensor(const Program& program, const DumpName& name) {
  return name.layer || name.tensor || name.model_input || name.model_output ||
         std::ranges::any_of(program.tensors, [&](const ProgramTensor& tensor) {
           return tensor.index >= 0 &&
                  (tensor.index == name.number || tensor.info.name == name.stem);
         });
}

// A folder may hold the outputs of other networks too, so there only known names count.
bool HoldsAllOutputs(const Program& program, const DumpFile& file) {
  const std::string name = file.path.filename().string();
  if (name == TraceConventions::kPackedOutputs ||
      (program.traces && name == program.traces->output_file)) {
    return true;
  }
  if (!file.given_alone) return false;
  const std::optional<DumpName> parsed = ParseDumpName(file.path);
  return parsed ? !NamesATensor(program, *parsed) : Lowercase(name).ends_with(".y");
}

// Null unless the file is one that lies among dumps without being evidence.
const char* WhyNoEvidence(const Program& program, const Path& path) {
  const std::string name = Lowercase(path.filename().string());
  if (name.ends_with(".y_float.bin")) return "it repeats its .y file in floats";
  if (name.ends_with("layersminmax.bin")) return "the importer's list of ranges is not read";
  return IsAmong(path, program.files) ? "it belongs to the model" : nullptr;
}

void AttachOutputs(const Program& program, const Path& path, int64_t frames, Evidence& evidence) {
  const auto outputs = Mapped(program.outputs, [&](TensorId id) { return program.info(id); });
  const std::vector<Frames> values = OpenPackedFrames(path, outputs);
  RequireAtMost(values[0], frames);
  for (size_t k = 0; k < values.size(); ++k) {
    evidence.dumps[program.outputs[k]].push_back({path.string(), values[k]});
  }
}

}  // namespace

bool AttachTraceFile(const Program& program, const DumpFile& file, bool is_text, int64_t frames,
                     MatchBy match, Evidence& evidence) {
  const std::string source = file.path.string();
  const std::optional<TraceName> name = ParseTraceName(file.path);
  if (is_text && !name) return false;
  if (const char* why = WhyNoEvidence(program, file.path)) {
    evidence.account.AddNoise({source}, why);
  } else if (!name) {
    if (!HoldsAllOutputs(program, file)) return false;
    InFile(source, [&] {
      AtPlace("as the outputs", [&] { AttachOutputs(program, file.path, frames, evidence); });
    });
  } else if (const TensorId id = FindTraced(program, name->id, match); id == kNoTensor) {
    evidence.account.AddUnread({source},
                               fmt::format("the layers that ran have no tensor {}", name->id));
  } else {
    InFile(source, [&] { AttachLayerFile(program, file.path, *name, id, frames, evidence); });
  }
  return true;
}

}  // namespace bittrue
