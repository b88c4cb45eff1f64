#include "conformance/diagnose/explain.h"

#include "conformance/diagnose/diagnose_testing.h"

namespace bittrue::testing {
namespace {

TEST(Explain, EndsInTheSimulatedValueOnEveryTarget) {
  const auto check = [](const Subject& subject) {
    int shown = 0;
    for (const Layer& layer : subject.program->layers) {
      EXPECT_TRUE(layer.macs == 0 || layer.describe || subject.program->target == "tidl")
          << Describe(layer);
      if (!layer.describe) continue;
      const auto elements = static_cast<int>(subject.program->info(layer.outputs[0]).elements());
      for (const int element : {0, elements / 3, elements - 1}) {
        const ExplainedValue value =
            Explain(subject.program, subject.inputs, 0, layer.index, {element});
        if (value.post_op.empty()) {
          EXPECT_EQ(value.workings.at(0).lines.back().value, value.value) << Describe(layer);
        }
        ++shown;
      }
    }
    EXPECT_GE(shown, 6);
  };
  check(Demo());
  check(Tidl());
  check(Subject(SourcePath("vectors/tflite/network_int16")));
  for (const char* name : {"network_u55-32_size", "network_u65-512_size", "network_u85-256_size"})
    check(Subject(SourcePath("vectors/ethosu") / name));
}

}  // namespace
}  // namespace bittrue::testing
