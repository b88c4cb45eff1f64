#include "conformance/targets/c7x/requantized.h"

#include "base/lists.h"
#include "formats/c7x/releases.h"
#include "sim/c7x/c7x_model.h"
#include "sim/load/load.h"
#include "sim/offload/handover.h"
#include "sim/offload/offloaded_model.h"

namespace bittrue::c7x {
namespace {

// One net that is the whole model stands alone, so that its layers keep their numbers. So does one
// that `source` does not fit, whose layers then show that.
std::unique_ptr<Model> LoadBeside(const api::ModelOptions& options, const std::string& source) {
  if (!options.source.empty() || !std::filesystem::is_directory(options.model))
    return LoadModel(options);
  api::ModelOptions joined = options;
  joined.source = source;
  const bool has_one_net = ListSubgraphs(ArtifactsIn(options.model)).size() <= 1;
  try {
    auto model = std::make_unique<OffloadedModel>(joined, ReadSourceOfNets(source));
    if (!has_one_net || model->uses_cpu()) return model;
  } catch (const Error&) {
    if (!has_one_net) throw;
  }
  return LoadModel(options);
}

accuracy::Namesakes NamesakesOf(const Program& source, const Program& compiled) {
  const SourceNames names(source);
  accuracy::Namesakes namesakes;
  for (const bittrue::Layer& layer : compiled.layers) {
    for (const TensorId id : layer.outputs) {
      const std::string& name = compiled.info(id).name;
      TensorId found = names.Find(name);
      // Among several nets, a name may have its subgraph's in front.
      if (found == kNoTensor && name.starts_with("subgraph_"))
        found = names.Find(name.substr(name.find('/') + 1));
      if (found != kNoTensor) namesakes[id] = found;
    }
  }
  return namesakes;
}

noise::Misreading SubAsSum(const Net& net, const std::string& sub, const std::string& add) {
  const bool is_known = net.header.version == kVersion10_0;
  return {sub, add, "c7x-sub-as-sum",
          fmt::format("the net adds the two inputs, since {}",
                      is_known ? "release 10.0 compiles SUB as a sum"
                               : "its compiler took SUB for a sum, as release 10.0 does"),
          "Put SUB on the deny list, or compile with release 11.2, which rewrites it."};
}

noise::CompilerFacts FactsOf(const Model& model, const Program& program) {
  std::map<int, const Subgraph*> by_first_index;
  if (const auto* one = dynamic_cast<const C7xModel*>(&model)) by_first_index[0] = &one->subgraph();
  if (const auto* several = dynamic_cast<const OffloadedModel*>(&model)) {
    for (const Offload& offload : several->offloads())
      by_first_index[offload.first_index] = &offload.subgraph;
  }
  noise::CompilerFacts facts;
  for (size_t position = 0; position < program.layers.size(); ++position) {
    const bittrue::Layer& layer = program.layers[position];
    const auto after = by_first_index.upper_bound(layer.index);
    if (after == by_first_index.begin()) continue;
    const auto& [first_index, subgraph] = *std::prev(after);
    if (!subgraph->net) continue;
    const Net& net = *subgraph->net;
    noise::Precision& precision = facts.precisions[position];
    if (layer.op == kHandoverOperator) {
      precision.rounding = layer.traits.converts ? 0.5 : 0;
    } else if (layer.basis != Basis::kUnsupported) {
      precision = PrecisionOf(net, net.layers.at(layer.index - first_index));
      if (layer.unmodelled && !layer.maps_values) precision.rounding += layer.unmodelled->absolute;
    }
    if (facts.misreadings.empty())
      facts.misreadings = {SubAsSum(net, "SUB", "ADD"), SubAsSum(net, "Sub", "Add")};
  }
  return facts;
}

}  // namespace

SourceNames::SourceNames(const Program& source) {
  std::vector<TensorId> ids = source.inputs;
  for (const bittrue::Layer& layer : source.layers) Append(ids, layer.outputs);
  for (const TensorId id : ids) {
    const auto [entry, is_new] = by_name_.emplace(source.info(id).name, id);
    if (!is_new) entry->second = kNoTensor;
  }
  by_name_.erase("");
}

TensorId SourceNames::Find(std::string name) const {
  if (!by_name_.contains(name) && name.ends_with(kInternalFormat))
    name.resize(name.size() - kInternalFormat.size());
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? kNoTensor : found->second;
}

Requantizer NetRequantizer() { return {IsNetOrFolder, LoadBeside, NamesakesOf, FactsOf}; }

}  // namespace bittrue::c7x
