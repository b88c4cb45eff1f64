#include "conformance/suite/make/drafts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/narrow/extract.h"

namespace bittrue::suite {

std::vector<Draft> LayerDrafts(const ModelEditor& editor, const Inputs& inputs,
                               const std::function<bool(const std::string&)>& wanted) {
  std::vector<Draft> drafts;
  std::vector<size_t> positions;
  const std::vector<Layer>& layers = editor.program()->layers;
  std::map<std::string, int> uses;
  for (size_t position = 0; position < layers.size(); ++position) {
    std::string name =
        fmt::format("layer_{:03}_{}", layers[position].index, Lowercase(layers[position].op));
    std::replace_if(
        name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (const int use = ++uses[name]; use > 1) name += fmt::format("_{}", use);
    if (!wanted(name)) continue;
    drafts.push_back({name});
    positions.push_back(position);
  }
  const auto run = std::make_shared<const CapturedRun>(editor.program(), inputs,
                                                       TensorsAround(*editor.program(), positions));
  for (size_t k = 0; k < drafts.size(); ++k) {
    drafts[k].draw = [&editor, run, position = positions[k]] {
      return ExtractLayers(editor, *run, std::array{position});
    };
  }
  return drafts;
}

}  // namespace bittrue::suite
