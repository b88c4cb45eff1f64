#include "conformance/compare/tolerance.h"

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

std::vector<double> LayerTolerances(const Program& program, const std::vector<std::string>& rules) {
  std::vector<double> tolerances(program.layers.size());
  std::vector<int> narrowness(tolerances.size());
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
      if (rank < narrowness[i]) continue;
      tolerances[i] = value;
      narrowness[i] = rank;
    }
    Require(used, "the tolerance '{}' fits no layer of this model", rule);
  }
  return tolerances;
}

}  // namespace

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
  result.layers = LayerTolerances(program, rules);
  for (double& each : result.layers) each /= unit;
  if (!program.layers.empty()) result.operands = LayerTolerances(program, general)[0] / unit;
  return result;
}

}  // namespace bittrue
