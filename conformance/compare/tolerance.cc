#include "conformance/compare/tolerance.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "formats/dumps/file_names.h"

namespace bittrue {
namespace {

std::string SampleOperator(const Program& program) {
  for (const Layer& layer : program.layers) {
    if (layer.traits.convolves) return layer.op;
  }
  return program.layers.empty() ? "OPERATOR" : program.layers[0].op;
}

// What a rule allows in a layer, or null if it is not meant for it. From 1 up a number counts
// steps. Beside quantised layers, real values have those only behind a dequantiser, and an index or
// a flag has none that a rule for all could mean.
std::optional<double> InOwnUnits(const Program& program, const Layer& layer, double value,
                                 bool general, bool has_steps) {
  if (layer.outputs.empty() || value < 1) return value;
  const ElementType type = program.info(layer.outputs[0]).type;
  if (IsIndexOrFlag(layer, type)) return general ? std::nullopt : std::optional(value);
  if (type != ElementType::kFloat32) return value;
  if (layer.traits.converts && !layer.inputs.empty() && program.info(layer.inputs[0]).quantized()) {
    return (std::floor(value) + 0.5) * program.info(layer.inputs[0]).quantization.largest_scale();
  }
  return general && has_steps ? std::nullopt : std::optional(value);
}

std::vector<double> LayerTolerances(const Program& program, const std::vector<std::string>& rules,
                                    bool in_real_units) {
  std::vector<double> tolerances(program.layers.size());
  std::vector<int> narrowness(tolerances.size());
  const bool has_steps = std::ranges::any_of(program.layers, [&](const Layer& layer) {
    return !layer.outputs.empty() && program.info(layer.outputs[0]).quantized();
  });
  for (std::string rule : rules) {
    std::erase(rule, ' ');
    const size_t equals = rule.rfind('=');
    const bool general = equals == std::string::npos;
    const std::string selector = general ? "" : rule.substr(0, equals);
    double value = 0;
    const char* end = rule.data() + rule.size();
    const auto [stop, status] =
        std::from_chars(rule.data() + (general ? 0 : equals + 1), end, value);
    Require(status == std::errc() && stop == end && std::isfinite(value) && value >= 0,
            "expected a tolerance such as 1, 1e-5, 7=1 or {}=1, found '{}'",
            SampleOperator(program), rule);

    const std::optional<int64_t> index = ParseInteger(selector);
    const int rank = general ? 0 : index ? 2 : 1;
    bool used = general;
    for (size_t i = 0; i < tolerances.size(); ++i) {
      const Layer& layer = program.layers[i];
      if (!general && index != layer.index && PlainForm(selector) != PlainForm(layer.op)) continue;
      used = true;
      const std::optional<double> own =
          in_real_units ? value : InOwnUnits(program, layer, value, general, has_steps);
      // So a number of steps and a fraction can both be given for all layers.
      const int precedence = 2 * rank + (general && !in_real_units && value >= 1 ? 1 : 0);
      if (!own || precedence < narrowness[i]) continue;
      tolerances[i] = *own;
      narrowness[i] = precedence;
    }
    Require(used, "the tolerance '{}' fits no layer of this model{}", rule,
            Contains(rule, ",") ? "; for several, repeat the option" : "");
  }
  return tolerances;
}

}  // namespace

bool IsIndexOrFlag(const Layer& layer, ElementType output) {
  return output == ElementType::kBool ||
         (layer.traits.classifies && SizeOf(output) > 2 && output != ElementType::kFloat32);
}

Tolerances ReadTolerances(const Program& program, std::vector<std::string> rules,
                          bool in_real_units) {
  Tolerances result{.relative = in_real_units && !rules.empty() && rules[0].ends_with('%')};
  std::vector<std::string> general;
  for (std::string& rule : rules) {
    if (!in_real_units) break;
    Require(rule.ends_with('%') == result.relative,
            "expected all tolerances in percent or none, found '{}'", rule);
    if (result.relative) rule.pop_back();
    if (rule.find('=') == std::string::npos) general.push_back(rule);
  }
  const double unit = result.relative ? 100 : 1;
  result.layers = LayerTolerances(program, rules, in_real_units);
  for (double& each : result.layers) each /= unit;
  if (!program.layers.empty()) result.operands = LayerTolerances(program, general, true)[0] / unit;
  return result;
}

}  // namespace bittrue
