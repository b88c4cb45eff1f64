#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "base/process.h"
#include "sim/inputs.h"

namespace bittrue {

// Some inputs, layer outputs and outputs of one run of a whole model. They lie in a temporary file,
// since all layers of many frames need not fit in memory.
class CapturedRun {
 public:
  CapturedRun(std::shared_ptr<const Program> program, const Inputs& inputs,
              const std::set<TensorId>& tensors);

  const Program& program() const { return *program_; }
  int64_t frames() const { return frames_; }
  // Its first frames, joined. Threads may call this at once.
  Bytes Read(TensorId id, int64_t frames) const;

 private:
  std::shared_ptr<const Program> program_;
  int64_t frames_;
  std::map<TensorId, size_t> offsets_;
  TemporaryFolder folder_;
  std::optional<InputFile> file_;
};

// All that the layers at these positions read and write.
std::set<TensorId> TensorsAround(const Program& program, std::span<const size_t> layers);

}  // namespace bittrue
