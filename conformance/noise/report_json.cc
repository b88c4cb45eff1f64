#include "base/lists.h"
#include "conformance/diagnose/report.h"
#include "conformance/noise/report.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

report::Json NoiseJson(const LayerNoise& noise) {
  using report::Json;
  const auto figure = [&](double value) {
    return noise.measured ? report::Magnitude(value) : Json();
  };
  Json compiled = Json::array();
  for (const Layer* layer : noise.compiled)
    compiled.push_back({{"index", layer->index}, {"op", layer->op}, {"basis", Name(layer->basis)}});
  return {{"standing", Name(noise.standing)},
          {"compiled_layers", std::move(compiled)},
          {"remark", noise.remark.empty() ? Json() : Json(noise.remark)},
          {"error", figure(noise.error)},
          {"allowance", figure(noise.allowance)},
          {"used", figure(noise.used)},
          {"rms", figure(noise.rms)},
          {"saturated", figure(noise.saturated)}};
}

}  // namespace

report::Json ToJson(const NoiseVerification& verification) {
  report::Json json = ToJson(static_cast<const DiagnosedComparison&>(verification));
  const ComparisonReport& comparison = verification.comparison;
  json["within_noise"] = true;
  for (size_t k = 0; k < verification.noise.size(); ++k) {
    json["layers"][k]["noise"] = NoiseJson(verification.noise[k]);
    if (&comparison.layers[k] == comparison.first_mismatch())
      json["first_mismatch"]["noise"] = NoiseJson(verification.noise[k]);
  }
  if (!json["first_mismatch"].is_null())
    json["first_mismatch"]["unseen_layers"] = report::Json::array();
  return json;
}

}  // namespace bittrue
