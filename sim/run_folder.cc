#include "sim/run_folder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/manifest.h"

namespace bittrue {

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

bool IsWrittenByRun(const Path& file) {
  std::error_code absent;
  const Path folder = canonical(file, absent).parent_path();
  if (absent) return false;
  Path name = canonical(file, absent).filename();
  if (Manifest(folder, name).IsUnchanged(name, kRunCommand)) return true;
  name = folder.filename() / name;
  return folder.filename() == kLayersFolder &&
         Manifest(folder.parent_path(), name).IsUnchanged(name, kRunCommand);
}

}  // namespace bittrue
