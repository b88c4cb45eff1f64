#include "formats/c7x/folder.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/c7x/text_files.h"

namespace bittrue::c7x {
namespace {

std::vector<std::string> DeclaredOrder(const Path& folder) {
  try {
    return ReadOnnxMetadata(folder / kOnnxMetadata).subgraphs;
  } catch (const Error&) {
    return {};  // Reporting that is the checker's job.
  }
}

}  // namespace

std::optional<Path> IfFile(const Path& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) ? std::optional(path) : std::nullopt;
}

std::optional<Path> SubgraphFiles::Companion(std::string_view ending) const {
  const std::string file = name + std::string(ending);
  const std::optional<Path> beside = IfFile(folder / file);
  return beside ? beside : IfFile(folder / kScratch / file);
}

std::optional<Path> SubgraphFiles::layer_info() const {
  return Companion(fmt::format("{}.{}", kNetEnding, kLayerInfoEnding));
}

std::optional<Path> SubgraphFiles::net_log() const {
  return Companion(fmt::format("{}_netLog.txt", kNetEnding));
}

std::vector<SubgraphFiles> ListSubgraphs(const Path& folder) {
  std::map<std::string, SubgraphFiles> found;
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) return {};
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string file = entry.path().filename().string();
    // macOS leaves a "._" file beside each one that it copies.
    if (file.starts_with("._") || !IfFile(entry.path())) continue;
    for (const std::string_view ending : {kNetEnding, kDescriptorEnding}) {
      if (!file.ends_with(ending)) continue;
      const std::string name = file.substr(0, file.size() - ending.size());
      SubgraphFiles& files = found.try_emplace(name, SubgraphFiles{name, folder}).first->second;
      (ending == kNetEnding ? files.net : files.descriptor) = entry.path();
    }
  }
  InFile(folder.string(), [&] { Require(!error, "cannot list it: {}", error.message()); });
  auto subgraphs = Mapped(found, [](const auto& entry) { return entry.second; });
  const std::vector<std::string> order = DeclaredOrder(folder);
  const auto rank = [&](const SubgraphFiles& files) {
    return std::pair(std::find(order.begin(), order.end(), files.name),
                     ParseInteger(files.name).value_or(INT64_MAX));
  };
  std::ranges::stable_sort(subgraphs, {}, rank);
  return subgraphs;
}

SubgraphFiles SubgraphOf(const Path& net) {
  std::string name = net.filename().string();
  if (name.ends_with(kNetEnding)) name.resize(name.size() - kNetEnding.size());
  const Path folder = net.parent_path();
  return {name, folder, net, IfFile(folder / (name + std::string(kDescriptorEnding)))};
}

bool IsForTvm(const Path& folder) {
  return IfFile(folder / "deploy_lib.so") || IfFile(folder / "deploy_graph.json") ||
         IfFile(folder / "deploy_params.params");
}

bool HoldsArtifacts(const Path& folder) {
  std::error_code error;
  return IfFile(folder / kAllowedNodes) || IfFile(folder / kOnnxMetadata) || IsForTvm(folder) ||
         std::filesystem::is_directory(folder / kScratch, error) || !ListSubgraphs(folder).empty();
}

Path ArtifactsIn(const Path& folder) {
  const Path inner = folder / "artifacts";
  return !HoldsArtifacts(folder) && HoldsArtifacts(inner) ? inner : folder;
}

}  // namespace bittrue::c7x
