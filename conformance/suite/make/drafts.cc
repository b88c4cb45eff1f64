#include "conformance/suite/make/drafts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/narrow/extract.h"
#include "conformance/targets/tflite/recipes.h"
#include "formats/tflite/writer.h"

namespace bittrue::suite {
namespace {

using enum ElementType;

int CountOf(const Recipe& recipe, ElementType type, Runtime runtime) {
  const unsigned place = runtime == Runtime::kMicro ? (type == kInt8    ? Recipe::kMicro8
                                                       : type == kInt16 ? Recipe::kMicro16
                                                                        : 0U)
                                                    : (type == kInt8    ? Recipe::kLite8
                                                       : type == kInt16 ? Recipe::kLite16
                                                                        : Recipe::kLiteU8);
  if ((recipe.places & place) == 0) return 0;
  if (runtime != Runtime::kNpu) return type == kInt8 ? recipe.count : recipe.count / 2;
  // Each case costs a run of Vela.
  return (recipe.places & Recipe::kNpu) == 0 ? 0
         : type == kInt8                     ? recipe.count / 2
                                             : recipe.count / 6;
}

}  // namespace

std::vector<Draft> TfliteDrafts(Runtime runtime, uint32_t seed) {
  std::vector<Draft> drafts;
  for (const std::vector<Recipe>& recipes :
       {WeightedRecipes(), ElementwiseRecipes(), LayoutRecipes()}) {
    for (const Recipe& recipe : recipes) {
      for (const ElementType type : {kInt8, kUint8, kInt16}) {
        const std::string family = fmt::format("{}_{}", Lowercase(recipe.op), Name(type));
        for (int number = 0; number < CountOf(recipe, type, runtime); ++number) {
          const auto draw = [=] {
            ModelBuilder builder(fmt::format("{} {} ", family, seed), number, type, runtime);
            recipe.draw(builder, recipe.op);
            return Case{.info = {.note = builder.choices()},
                        .files = {{CaseInfo().model, tflite::WriteModel(*builder.model())}}};
          };
          drafts.push_back({fmt::format("{}_{:03}", family, number), draw});
        }
      }
    }
  }
  return drafts;
}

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
