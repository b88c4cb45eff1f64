#include "conformance/report/json_parts.h"

#include <cmath>

namespace bittrue::report {

Json Magnitude(double value) {
  if (value < 0x1p53 && value == std::floor(value)) return static_cast<int64_t>(value);
  return std::min(value, std::numeric_limits<double>::max());
}

Json ProgramFields(const Program& program) {
  return {{"schema", 1},
          {"model", program.file},
          {"target", program.target},
          {"arithmetic", program.arithmetic},
          {"kernels", Name(program.kernels)},
          {"warnings", program.warnings}};
}

Json HazardsJson(const std::vector<Hazard>& hazards) {
  Json list = Json::array();
  for (const Hazard& hazard : hazards) {
    list.push_back({{"kind", hazard.kind},
                    {"message", hazard.message},
                    {"offset", OrNull(hazard.offset)},
                    {"earlier_offset", OrNull(hazard.earlier_offset)},
                    {"advice", hazard.advice}});
  }
  return list;
}

Json TensorFields(const Program& program, TensorId id) {
  if (id == kNoTensor)
    return {{"tensor", nullptr}, {"name", nullptr}, {"dtype", nullptr}, {"shape", nullptr}};
  const TensorInfo& info = program.info(id);
  Json json = {{"tensor", program.tensors[id].index},
               {"name", info.name},
               {"dtype", program.tensors[id].type_name()},
               {"shape", info.shape}};
  if (info.quantization.channels.size() == 1) {
    json["scale"] = info.quantization.channels[0].scale;
    json["zero_point"] = info.quantization.channels[0].zero_point;
  }
  return json;
}

Json LayerFields(const Program& program, const Layer& layer, TensorId id) {
  Json json = {{"index", layer.index}, {"op", layer.op}};
  json.update(TensorFields(program, id));
  if (!layer.module.empty()) json["module"] = layer.module;
  if (!layer.parts.empty()) json["parts"] = layer.parts;
  json["basis"] = Name(layer.basis);
  if (layer.unmodelled)
    json["bound"] = {{"absolute", layer.unmodelled->absolute},
                     {"relative", layer.unmodelled->relative}};
  if (!layer.not_simulated.empty()) json["not_simulated"] = layer.not_simulated;
  return json;
}

Json RangeJson(Range range) { return {range.min, range.max}; }

void AddFacts(const std::vector<Fact>& facts, Json& json) {
  for (const Fact& fact : facts)
    std::visit([&](const auto& value) { json[fact.key] = value; }, fact.value);
}

}  // namespace bittrue::report
