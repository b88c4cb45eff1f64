#include "conformance/targets/c7x/inspection.h"

#include <fmt/format.h>

#include "base/error.h"
#include "formats/c7x/releases.h"
#include "sim/c7x/c7x_model.h"

namespace bittrue::c7x {
namespace {

bool IsDescriptor(const Path& path) {
  if (!IfFile(path)) return false;
  if (path.string().ends_with(kDescriptorEnding)) return true;
  const InputFile file(path);
  if (!IsDescriptorSize(file.size())) return false;
  // Two small counts, where other formats have a magic number.
  const Bytes head = file.Head(8);
  const Range count{1, 512};
  return count.Contains(LoadAt<int32_t>(head.data(), 0)) &&
         count.Contains(LoadAt<int32_t>(head.data(), 1));
}

}  // namespace

std::optional<Inspection> Inspect(const Path& path) {
  Inspection inspection{path};
  if (IsNetOrFolder(path)) {
    inspection.subgraphs = ReadSubgraphs(path);
    InFile(path.string(), [&] {
      if (IsForTvm(ArtifactsIn(path)))
        Refuse("a folder for TVM/DLR keeps its nets inside a library, which is not read");
      Require(!inspection.subgraphs.empty(), "it holds no net and no descriptor; `check` says why");
    });
  } else if (IsDescriptor(path)) {
    inspection.subgraphs.push_back(
        {.files = {path.filename().string()},
         .descriptor = InFile(path.string(), [&] { return ReadDescriptor(ReadFile(path)); }),
         .read = {path}});
  } else {
    return std::nullopt;
  }
  const bool is_folder = std::filesystem::is_directory(path);
  for (Subgraph& subgraph : inspection.subgraphs) {
    inspection.warnings.insert(inspection.warnings.end(), subgraph.warnings.begin(),
                               subgraph.warnings.end());
    inspection.files.insert(inspection.files.end(), subgraph.read.begin(), subgraph.read.end());
    if (is_folder && !subgraph.net)
      inspection.warnings.push_back(fmt::format("subgraph '{}' has no net", subgraph.files.name));
    if (!is_folder && !subgraph.has_layer_table()) subgraph.layers.clear();
  }
  if (const std::optional<Path> allowed = IfFile(ArtifactsIn(path) / kAllowedNodes)) {
    inspection.files.push_back(*allowed);
    try {
      inspection.allowed = ReadAllowedNodes(*allowed);
    } catch (const Error& error) {
      inspection.warnings.push_back(fmt::format("not used: {}", error.what()));
    }
  }
  return inspection;
}

}  // namespace bittrue::c7x
