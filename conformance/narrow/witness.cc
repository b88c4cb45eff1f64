#include "conformance/narrow/witness.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/compare/report.h"
#include "conformance/narrow/extract.h"

namespace bittrue {

suite::Case CaseOfWitness(const Verification& verification, const ModelEditor& compiled) {
  const ComparisonReport& report = verification.comparison;
  const TensorComparison& row = *std::ranges::find_if(report.layers, &TensorComparison::witness);
  const Witness& witness = *row.witness();
  const verify::Part& part = verification.refuted.value().compiled;
  const Program& program = *compiled.program();
  if (part.layers.empty())
    Refuse("the compiled model has no operation for {}", Describe(*row.layer));
  const auto value_of = [&](TensorId id) {
    const auto found = std::ranges::find(part.inputs, id);
    return found == part.inputs.end() ? Bytes(program.info(id).bytes())
                                      : witness.values[found - part.inputs.begin()];
  };
  Submodel submodel = compiled.Extract(part.layers, value_of);
  const auto output = static_cast<size_t>(std::ranges::find(submodel.outputs, part.output) -
                                          submodel.outputs.begin());
  const std::vector<TensorId> inputs = submodel.inputs, outputs = submodel.outputs;
  suite::Case test = CaseWithoutValues(program, std::move(submodel));
  test.name = fmt::format("layer_{}", row.layer->index);
  test.inputs = Mapped(inputs, value_of);
  test.info.frames = 1;
  test.info.oracle = fmt::format("{} of the source model", suite::kOwnOracle);
  test.info.note = fmt::format("From {}, for {} of {}. {}.", Path(program.file).filename().string(),
                               Describe(*row.layer), Path(report.program->file).filename().string(),
                               Describe(witness));
  // Any other outputs expect what the compiled layers give.
  test.expected = Mapped(outputs, value_of);
  test.expected = SimulateCase(test, program.kernels).outputs;
  if (output >= test.expected.size() || test.expected[output] == witness.expected)
    Refuse("the difference does not show once {} is cut out", Describe(*row.layer));
  test.expected[output] = witness.expected;
  return test;
}

}  // namespace bittrue
