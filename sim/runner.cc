#include "sim/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/manifest.h"
#include "base/parallel.h"
#include "formats/dumps/npy.h"
#include "formats/dumps/trace_dump.h"

namespace bittrue {
namespace {

// Frames are read and written in batches of about this size or work, whichever is smaller.
constexpr int64_t kBatchBytes = 256 << 10;
constexpr int64_t kBatchMacs = 1'000'000'000;

// "trace_dump_7_32x16", to which a board adds .bin or .info.
std::string TraceStem(const Program& program, TensorId id) {
  return fmt::format("trace_dump_{}_{}", program.tensors[id].index, TracePlane(program.info(id)));
}

// As of the session's latest frame. A tensor whose layer measures nothing gets its type's range.
TraceInfo TraceInfoOf(const Session& session, TensorId id) {
  const DynamicScale& scale = session.program().scales.tensors.at(id);
  const auto record = LoadAt<ScaleRecord>(session.Read(scale.record).data());
  const bool is_unsigned = session.program().info(id).type == ElementType::kUint8;
  return {record.q, scale.stored ? record.measured
                                 : RangeOf(is_unsigned ? ElementType::kUint8 : ElementType::kInt8)};
}

class Runner {
 public:
  Runner(const std::shared_ptr<const Program>& program, const Inputs& inputs,
         const RunOptions& options)
      : program_(program), inputs_(inputs), options_(options) {
    int64_t bytes = 1;
    const int64_t macs = program->macs() + 1;
    for (const auto* ids : {&program->inputs, &program->outputs}) {
      for (const TensorId id : *ids) bytes += static_cast<int64_t>(program->info(id).bytes());
    }

    batch_ = std::max<int64_t>(std::min(kBatchBytes / bytes, kBatchMacs / macs), 1);
    result_.frames = inputs.frames();
    if (options.folder) OpenFiles(*options.folder);
  }

  RunResult Run() {
    const auto workers = static_cast<int>(std::clamp<int64_t>(
        DivideUp(result_.frames, batch_), 1, program_->state_bytes > 0 ? 1 : options_.threads));
    // Threads that get no frames of their own share the layers of those that do.
    InParallel(workers, workers, [&](size_t) { Work(options_.threads / workers); });
    if (files_) files_->Commit();
    return std::move(result_);
  }

 private:
  struct LayerFile {
    const OutputFile* file;
    size_t header_bytes = 0;
    const OutputFile* info = nullptr;  // With the board's names.
  };

  OutputFile& Open(const Path& name) { return files_->Open(name); }

  void OpenFiles(const Path& folder) {
    options_.guard.Protect(program_->files);
    DiscardEarlierRun(files_.emplace(folder, options_.guard), options_.board_names);
    for (size_t k = 0; k < program_->outputs.size(); ++k) {
      output_files_.push_back(&Open(fmt::format("output_{}.bin", k)));
    }
    if (program_->traces && program_->outputs.size() > 1) {
      packed_file_ = &Open(TraceConventions::kPackedOutputs);
    }
    if (!options_.layers) return;
    for (const Layer& layer : program_->layers) {
      for (const TensorId id : layer.outputs) {
        if (options_.board_names) {
          const std::string stem = TraceStem(*program_, id);
          layer_files_[id] = {&Open(Path(kLayersFolder) / (stem + ".bin")), 0,
                              &Open(Path(kLayersFolder) / (stem + ".info"))};
          continue;
        }
        const TensorInfo& info = program_->info(id);
        std::vector<int64_t> shape(info.shape.begin(), info.shape.end());
        if (result_.frames > 1) shape.insert(shape.begin(), result_.frames);
        const Bytes header = npy::WriteHeader(info.type, shape);
        const OutputFile& file = Open(Path(kLayersFolder) / LayerFileName(*program_, layer, id));
        file.Write(0, header);
        layer_files_[id] = {&file, header.size()};
      }
    }
  }

  void Work(int threads) {
    try {
      Session session(program_, threads);
      for (int64_t first = 0; (first = next_frame_.fetch_add(batch_)) < result_.frames;) {
        const int64_t count = std::min(batch_, result_.frames - first);
        RunBatch(session, first, count);
        const std::lock_guard lock(progress_mutex_);
        frames_done_ += count;
        if (options_.progress) options_.progress(frames_done_, result_.frames);
      }
      const std::lock_guard lock(progress_mutex_);
      for (const Hazard& hazard : session.Hazards()) {
        if (std::count(result_.hazards.begin(), result_.hazards.end(), hazard) == 0) {
          result_.hazards.push_back(hazard);
        }
      }
    } catch (...) {
      next_frame_ = result_.frames;  // Stops the other workers.
      throw;
    }
  }

  void RunBatch(Session& session, int64_t first, int64_t count) {
    const std::vector<Bytes> inputs = inputs_.Read(first, count);
    std::vector<Bytes> outputs(output_files_.size());
    // Looking these up takes as long as a small layer.
    std::vector<std::span<uint8_t>> to_session;
    std::vector<ByteSpan> from_session;
    for (size_t k = 0; k < inputs.size(); ++k) to_session.push_back(session.Input(k));
    for (size_t k = 0; k < program_->outputs.size(); ++k) from_session.push_back(session.Output(k));
    int64_t frame = first;
    const auto keep_layer = [&](size_t layer) { KeepLayer(session, layer, frame); };
    const Session::Observer observer = options_.layers ? keep_layer : Session::Observer();
    for (; frame < first + count; ++frame) {
      for (size_t k = 0; k < inputs.size(); ++k) {
        const size_t size = to_session[k].size();
        std::copy_n(inputs[k].data() + (frame - first) * size, size, to_session[k].data());
      }
      session.Run(observer);
      KeepFrame(session, frame);
      if (frame == 0) result_.outputs = Mapped(from_session, ToBytes);
      // A frame that is a batch by itself may be large, and is written from where it lies.
      for (size_t k = 0; k < outputs.size() && count > 1; ++k) Append(outputs[k], from_session[k]);
    }
    for (size_t k = 0; k < outputs.size(); ++k) {
      output_files_[k]->Write(first * from_session[k].size(),
                              count > 1 ? outputs[k] : from_session[k]);
    }
  }

  void KeepFrame(const Session& session, int64_t frame) {
    if (program_->scales.tensors.empty()) return;
    if (frame == 0) result_.scales = ReadScales(session);
    if (frame == result_.frames - 1) result_.doubts = ScaleDoubts(session);
    if (packed_file_ == nullptr) return;
    Bytes packed;
    for (size_t k = 0; k < program_->outputs.size(); ++k)
      packed.insert(packed.end(), session.Output(k).begin(), session.Output(k).end());
    packed_file_->Write(frame * packed.size(), packed);
  }

  void KeepLayer(const Session& session, size_t layer, int64_t frame) {
    for (const TensorId id : program_->layers[layer].outputs) {
      const ByteSpan data = session.Read(id);
      if (frame == 0) result_.layer_hashes[id] = Sha256(data);
      if (!options_.folder) continue;
      const LayerFile& target = layer_files_.at(id);
      if (target.info == nullptr) {
        target.file->Write(target.header_bytes + frame * data.size(), data);
      } else if (frame == result_.frames - 1) {
        target.file->Write(0, data);
        target.info->Write(0, AsBytes(WriteTraceInfo(TraceInfoOf(session, id))));
      }
    }
  }

  const std::shared_ptr<const Program>& program_;
  const Inputs& inputs_;
  const RunOptions& options_;
  int64_t batch_ = 1;
  std::optional<OutputFolder> files_;
  std::vector<const OutputFile*> output_files_;
  const OutputFile* packed_file_ = nullptr;
  std::map<TensorId, LayerFile> layer_files_;

  std::atomic<int64_t> next_frame_ = 0;
  std::mutex progress_mutex_;
  int64_t frames_done_ = 0;
  RunResult result_;  // But for the hazards, each field is written in one frame only.
};

}  // namespace

std::string LayerFileName(const Program& program, const Layer& layer, TensorId id) {
  constexpr size_t kLongestOperator = 64;
  const std::string op = layer.op.substr(0, std::min(layer.op.find(':'), kLongestOperator));
  return fmt::format("layer_{:03}_{}_tensor_{}.npy", layer.index, op, program.tensors[id].index);
}

void DiscardEarlierRun(OutputFolder& folder, bool board_names) {
  folder.DiscardOwnFiles();
  folder.Discard("", kOutputFiles);
  folder.Discard("", TraceConventions::kPackedOutputs);
  folder.Discard(kLayersFolder, "layer_[0-9][0-9]+([0-9])_*_tensor_?(-)+([0-9]).npy");
  if (board_names) folder.Discard(kLayersFolder, "trace_dump_+([0-9])_+([0-9x]).@(bin|info)");
}

bool IsWrittenByRun(const Path& file) { return AreWrittenByRun({file}); }

bool AreWrittenByRun(const std::vector<Path>& files) {
  std::map<std::string, Path> real_folders;
  std::map<std::string, Manifest> manifests;
  const auto is_listed = [&](const Path& folder, const Path& name) {
    const Path only = files.size() == 1 ? name : Path();
    return manifests.try_emplace(folder, folder, only).first->second.IsUnchanged(name, kRunCommand);
  };
  return std::ranges::all_of(files, [&](const Path& given) {
    std::error_code absent;
    const Path file = is_symlink(given, absent) ? canonical(given, absent) : given;
    if (absent) return false;
    const auto [entry, is_new] = real_folders.try_emplace(file.parent_path());
    Path& folder = entry->second;
    if (is_new) folder = canonical(file.parent_path() / ".", absent);
    if (absent) return false;
    return is_listed(folder, file.filename()) ||
           (folder.filename() == kLayersFolder &&
            is_listed(folder.parent_path(), folder.filename() / file.filename()));
  });
}

RunResult RunFrames(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                    const RunOptions& options) {
  inputs.RequireFit(*program);
  Require(!options.board_names || program->traces, "the board's naming is known for TIDL only");
  return Runner(program, inputs, options).Run();
}

}  // namespace bittrue
