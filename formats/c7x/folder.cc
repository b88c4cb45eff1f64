#include "formats/c7x/folder.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/c7x/net.h"
#include "formats/c7x/text_files.h"

namespace bittrue::c7x {
namespace {

// What stands around a subgraph's name in the name of a file.
struct Affixes {
  std::string_view start, end;

  std::string Around(std::string_view name) const {
    return fmt::format("{}{}{}", start, name, end);
  }
  std::optional<std::string> Within(std::string_view file) const {
    if (file.size() < start.size() + end.size() || !file.starts_with(start) || !file.ends_with(end))
      return std::nullopt;
    return std::string(file.substr(start.size(), file.size() - start.size() - end.size()));
  }
};

Affixes NetAffixes(bool standalone) {
  return standalone ? Affixes{"tidl_net_", ".bin"} : Affixes{"", kNetEnding};
}

Affixes DescriptorAffixes(bool standalone) {
  return standalone ? Affixes{"tidl_io_", "_1.bin"} : Affixes{"", kDescriptorEnding};
}

// With the one file that `path` is. Null if its name is neither a net's nor a descriptor's.
std::optional<SubgraphFiles> ByFileName(const Path& path) {
  const std::string file = path.filename().string();
  for (const bool standalone : {false, true}) {
    if (const std::optional<std::string> name = NetAffixes(standalone).Within(file))
      return SubgraphFiles{*name, path.parent_path(), path, std::nullopt, standalone};
    if (const std::optional<std::string> name = DescriptorAffixes(standalone).Within(file))
      return SubgraphFiles{*name, path.parent_path(), std::nullopt, path, standalone};
  }
  return std::nullopt;
}

std::optional<Path> BesideOrInScratch(const Path& folder, const std::string& file) {
  const std::optional<Path> beside = IfFile(folder / file);
  return beside ? beside : IfFile(folder / kScratch / file);
}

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

std::string SubgraphFiles::net_name() const { return NetAffixes(standalone).Around(name); }

std::string SubgraphFiles::descriptor_name() const {
  return DescriptorAffixes(standalone).Around(name);
}

std::optional<Path> SubgraphFiles::Companion(std::string_view ending) const {
  return BesideOrInScratch(folder, name + std::string(ending));
}

std::optional<Path> SubgraphFiles::layer_info() const {
  return BesideOrInScratch(folder, fmt::format("{}.{}", net_name(), kLayerInfoEnding));
}

std::optional<Path> SubgraphFiles::net_log() const {
  return BesideOrInScratch(folder, net_name() + "_netLog.txt");
}

bool IsNamedAsNet(const Path& file) {
  const std::optional<SubgraphFiles> files = ByFileName(file);
  if (!files || !files->net) return false;
  return !files->standalone || IfFile(files->folder / files->descriptor_name()) ||
         (IfFile(file) && IsNet(InputFile(file).Head(12)));
}

std::vector<SubgraphFiles> ListSubgraphs(const Path& folder) {
  std::map<std::pair<bool, std::string>, SubgraphFiles> found;
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) return {};
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const Path& path = entry.path();
    // macOS leaves a "._" file beside each one that it copies.
    if (path.filename().string().starts_with("._") || !IfFile(path)) continue;
    const std::optional<SubgraphFiles> one = ByFileName(path);
    if (!one || (one->net && !IsNamedAsNet(path))) continue;
    SubgraphFiles& files = found.try_emplace({one->standalone, one->name}, *one).first->second;
    (one->net ? files.net : files.descriptor) = path;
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
  const std::optional<SubgraphFiles> named = ByFileName(net);
  SubgraphFiles files =
      named && named->net ? *named : SubgraphFiles{net.filename().string(), net.parent_path(), net};
  files.descriptor = IfFile(files.folder / files.descriptor_name());
  return files;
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
