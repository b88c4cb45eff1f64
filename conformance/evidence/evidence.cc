#include "conformance/evidence/evidence.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/evidence/binary_evidence.h"
#include "conformance/evidence/dump_layout.h"
#include "conformance/evidence/log_evidence.h"
#include "conformance/evidence/tensor_finder.h"
#include "conformance/evidence/trace_evidence.h"
#include "formats/dumps/npy.h"
#include "formats/dumps/trace_dump.h"
#include "formats/dumps/zip.h"
#include "formats/logs/log_lines.h"

namespace bittrue {
namespace {

std::string DescribeTensor(const Program& program, TensorId id) {
  std::string tensor = fmt::format("tensor {}", program.tensors[id].index);
  for (const Layer& layer : program.layers) {
    if (std::count(layer.outputs.begin(), layer.outputs.end(), id) > 0)
      return Describe(layer) + ", " + tensor;
  }
  return tensor;
}

// A file, or a member of an archive, that holds one tensor.
struct ArrayFile : DumpFile {
  std::shared_ptr<const Bytes> content;  // Null for a file of its own.
};

class Gatherer {
 public:
  Gatherer(const Program& program, int64_t frames, const ReadOptions& options,
           Expectation* expectation)
      : program_(program),
        frames_(frames),
        match_(options.match),
        expectation_(expectation),
        finder_(program),
        logs_(program, frames, options, expectation, evidence_) {}

  void AddFiles(const std::vector<DumpFile>& files) {
    std::vector<ArrayFile> arrays;
    for (const DumpFile& file : files) {
      if (IsText(file)) {
        AddTextFile(file, files.size() == 1);
      } else if (AddContainer(file, arrays) ||
                 (program_.traces && AttachTraceFile(program_, file, frames_, match_, evidence_))) {
        continue;
      } else if (ParseDumpName(file.path)) {
        arrays.push_back({file});
      } else if (!file.given_alone || !AddOutputs({file})) {
        evidence_.unused.push_back(
            {file.path.string(), "it is not a .npy, .npz, raw or text file", file.given_alone});
      }
    }
    const MatchBy numbers = match_ == MatchBy::kAuto ? ReadingOfNumbers(arrays) : match_;
    for (const ArrayFile& file : arrays) {
      const DumpName name = ParseDumpName(file.path).value_or(DumpName{});
      const TensorFinder::Result found = finder_.Find(name, file.relative, match_, numbers);
      const bool nameless = found.candidates.empty() && !name.layer && !name.tensor &&
                            !name.model_input && !name.model_output &&
                            (file.given_alone || files.size() == 1);
      // "output.bin" may hold all of them.
      const bool joined = name.model_output &&
                          name.stem.find_first_of("0123456789") == std::string::npos &&
                          !found.candidates.empty() && !Fits(file, found.candidates[0]);
      if ((!nameless && !joined) || !AddOutputs(file)) Attach(file, found);
    }
  }

  void AddText(std::string_view text, const std::string& source) {
    logs_.Add(text, source, "", true);
  }

  Evidence Finish() {
    logs_.Finish();
    ClearUnusedDetections(program_, evidence_);
    SettleLayout(program_, declared_transposed_, expectation_, evidence_);
    return std::move(evidence_);
  }

 private:
  // A raw tensor may happen to be printable, but then it has a tensor's size.
  bool IsText(const DumpFile& file) const {
    static const std::set<std::string> kExtensions = {
        ".c", ".cap", ".cc", ".cpp", ".csv", ".h", ".hex", ".inc", ".log", ".out", ".tsv", ".txt"};
    const std::string extension = Lowercase(file.path.extension().string());
    const bool usual = kExtensions.contains(extension);
    if ((!usual && !file.given_alone) || (program_.traces && ParseTraceName(file.path)) ||
        std::any_of(program_.files.begin(), program_.files.end(),
                    [&](const Path& own) { return own.filename() == file.path.filename(); }))
      return false;
    if (usual && extension != ".out") return true;
    const InputFile input(file.path);
    const Bytes head = input.Head(1 << 16);
    if (!LooksLikeText(head) || npy::HasMagic(head)) return false;
    return usual ||
           (extension != ".bin" && extension != ".raw" &&
            AsText(head).find_first_of("\r\n,") != std::string_view::npos &&
            std::none_of(
                program_.tensors.begin(), program_.tensors.end(), [&](const ProgramTensor& tensor) {
                  return tensor.storage == Storage::kArena && tensor.info.bytes() == input.size();
                }));
  }

  void AddTextFile(const DumpFile& file, bool only_one) {
    InFile(file.path.string(),
           [&] { limits::kTextBytes.Check(InputFile(file.path).size(), "the text"); });
    logs_.Add(AsText(ReadFile(file.path)), file.path.string(), file.path.stem().string(),
              file.given_alone || only_one);
  }

  // An .npz archive, or a layer-by-layer recording.
  bool AddContainer(const DumpFile& file, std::vector<ArrayFile>& arrays) {
    const std::string source = file.path.string();
    if (Lowercase(file.path.extension().string()) == ".npz") {
      std::map<std::string, Bytes> members =
          InFile(source, [&] { return ReadZip(ReadFile(file.path)); });
      if (members.empty()) evidence_.unused.push_back({source, "the archive is empty"});
      for (auto& [member, data] : members) {
        // np.savez numbers the arrays that have no name.
        const char* kind = members.size() == program_.outputs.size() ? "output_" : "layer_";
        const Path name = member.starts_with("arr_") ? kind + member.substr(4) : member;
        arrays.push_back({{file.path / name.relative_path(), name, members.size() == 1},
                          std::make_shared<const Bytes>(std::move(data))});
      }
      return true;
    }
    // It has no magic number, but starts with the short distance to its root table.
    const bool plausible = (file.given_alone || ParseDumpName(file.path)) && [&] {
      const Bytes head = InputFile(file.path).Head(8);
      return head.size() == 8 && LoadAt<uint32_t>(head.data()) >= 4 &&
             LoadAt<uint32_t>(head.data()) <= 64;
    }();
    std::optional<LayerByLayer> recording =
        plausible ? ReadLayerByLayer(ReadFile(file.path)) : std::nullopt;
    if (recording)
      InFile(source,
             [&] { AttachRecording(program_, std::move(*recording), source, frames_, evidence_); });
    return recording.has_value();
  }

  // A file whose name says nothing is the model's final output.
  bool AddOutputs(const ArrayFile& file) {
    if (program_.outputs.size() == 1 && Fits(file, program_.outputs[0])) {
      Attach(file, {program_.outputs});
      return true;
    }
    return !file.content && !npy::HasMagic(InputFile(file.path).Head(8)) &&
           AttachJoinedOutputs(program_, file.path, frames_, evidence_);
  }

  struct Opened {
    Frames frames;
    bool transposed = false;
  };

  // As stored, with transposed axes, or dequantised. The first one's error is the one to show.
  Opened Open(const ArrayFile& file, TensorId id) const {
    const TensorInfo& own = program_.info(id);
    TensorInfo turned = own;
    turned.shape = TransposedShape(program_.tensors[id]).value_or(own.shape);
    std::exception_ptr first_error;
    for (const bool dequantized : {false, true}) {
      for (const TensorInfo* tensor : {&own, &std::as_const(turned)}) {
        if ((tensor != &own && turned.shape == own.shape) || (dequantized && !own.quantized()))
          continue;
        try {
          Frames frames =
              dequantized
                  ? FromDequantized(file.content ? *file.content : ReadFile(file.path), *tensor)
              : file.content ? Frames::Parse(*file.content, *tensor)
                             : Frames::Open(file.path, *tensor);
          Require(frames.count() <= frames_,
                  "expected {} of {} bytes ({}), as many as the input has, found {} bytes",
                  Counted(frames_, "frame"), own.bytes(), Describe(own),
                  frames.count() * own.bytes());
          return {std::move(frames), tensor != &own};
        } catch (const Error&) {
          if (!first_error) first_error = std::current_exception();
        }
      }
    }
    std::rethrow_exception(first_error);
  }

  bool Fits(const ArrayFile& file, TensorId id) const {
    try {
      Open(file, id);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // One dump numbers all its files in one way: the way under which more of them fit.
  MatchBy ReadingOfNumbers(const std::vector<ArrayFile>& files) const {
    int lead_of_operators = 0;
    for (const ArrayFile& file : files) {
      const std::optional<DumpName> name = ParseDumpName(file.path);
      if (!name || !name->number) continue;
      for (const MatchBy reading : {MatchBy::kOperator, MatchBy::kTensor}) {
        const std::vector<TensorId> ids =
            finder_.Find(*name, file.relative, reading, reading).candidates;
        if (std::any_of(ids.begin(), ids.end(), [&](TensorId id) { return Fits(file, id); })) {
          lead_of_operators += reading == MatchBy::kOperator ? 1 : -1;
        }
      }
    }
    if (lead_of_operators == 0) return MatchBy::kAuto;
    return lead_of_operators > 0 ? MatchBy::kOperator : MatchBy::kTensor;
  }

  void Attach(const ArrayFile& file, const TensorFinder::Result& found) {
    const Path& path = file.path;
    const auto leave = [&](std::string reason) {
      evidence_.unused.push_back({path.string(), std::move(reason)});
    };
    std::vector<TensorId> ids = found.candidates;
    if (ids.empty()) return leave(found.why_none);
    if (ids.size() > 1) {
      std::erase_if(ids, [&](TensorId id) { return !Fits(file, id); });
      if (ids.empty()) ids = {found.candidates[0]};  // Opening it says what is wrong.
    }
    if (ids.size() > 1) {
      return leave(fmt::format("it could be {}, or {}; rename it to tensor_<index>, or use --match",
                               DescribeTensor(program_, ids[0]), DescribeTensor(program_, ids[1])));
    }
    const Storage storage = program_.tensors[ids[0]].storage;
    if (storage == Storage::kNone || storage == Storage::kState) {
      return leave(fmt::format(
          "{} {}", DescribeTensor(program_, ids[0]),
          storage == Storage::kNone ? "never holds data" : "is a variable, not a layer's output"));
    }
    InFile(path.string(), [&] {
      AtPlace("dump of " + DescribeTensor(program_, ids[0]), [&] {
        Opened opened = Open(file, ids[0]);
        declared_transposed_ |= opened.transposed;
        evidence_.dumps[ids[0]].push_back({path.string(), std::move(opened.frames)});
      });
    });
  }

  const Program& program_;
  int64_t frames_;
  MatchBy match_;
  Expectation* expectation_;
  TensorFinder finder_;
  Evidence evidence_;
  LogGatherer logs_;
  bool declared_transposed_ = false;
};

}  // namespace

Evidence ReadEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                      const std::vector<Path>& paths, const ReadOptions& options) {
  Expectation expectation(program, inputs);
  Gatherer gatherer(*program, inputs.frames(), options, &expectation);
  gatherer.AddFiles(ListDumpFiles(paths));
  return gatherer.Finish();
}

Evidence ReadLogEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         std::string_view text, const std::string& source,
                         const ReadOptions& options) {
  Expectation expectation(program, inputs);
  Gatherer gatherer(*program, inputs.frames(), options, &expectation);
  gatherer.AddText(text, source);
  return gatherer.Finish();
}

Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        MatchBy match) {
  Gatherer gatherer(program, frames, {match}, nullptr);
  gatherer.AddFiles(ListDumpFiles(paths));
  return gatherer.Finish();
}

}  // namespace bittrue
