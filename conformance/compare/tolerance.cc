#include "conformance/compare/tolerance.h"

#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "formats/dumps/file_names.h"

namespace bittrue {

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
            "expected a tolerance such as 1, 1e-5, 7=1 or CONV_2D=1, found '{}'", rule);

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

}  // namespace bittrue
