#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/tflite/board_port.h"
#include "conformance/targets/tflite/model_builder.h"
#include "conformance/targets/tflite/target.h"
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

std::vector<Draft> TfliteDrafts(Runtime runtime, uint32_t seed) {
  std::vector<Draft> drafts;
  for (const std::vector<Recipe>& recipes :
       {WeightedRecipes(), SpecialShapeRecipes(), ElementwiseRecipes(), LayoutRecipes()}) {
    for (const Recipe& recipe : recipes) {
      for (const ElementType type : {kInt8, kUint8, kInt16}) {
        const std::string family = fmt::format("{}_{}{}{}", Lowercase(recipe.op), recipe.variant,
                                               recipe.variant.empty() ? "" : "_", Name(type));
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

}  // namespace

SuiteTarget TfliteSuite(const std::string& name, const std::string& arithmetic, Runtime runtime) {
  return {.name = name,
          .arithmetic = arithmetic,
          .source_target = "tflite",
          .drafts = [runtime](uint32_t seed) { return TfliteDrafts(runtime, seed); },
          .read_graph = [](const Bytes& file) { return tflite::ReadModel(file); },
          .board_port = runtime == Runtime::kLite ? nullptr : MicroBoardPort};
}

}  // namespace bittrue::suite
