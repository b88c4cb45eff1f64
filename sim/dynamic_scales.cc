#include "sim/dynamic_scales.h"

#include <array>

#include "base/error.h"
#include "sim/session.h"

namespace bittrue {

std::map<int, ScaleRecord> ReadScales(const Session& session) {
  std::map<int, ScaleRecord> records;
  for (const auto& [id, scale] : session.program().scales.tensors) {
    records[id] = LoadAt<ScaleRecord>(session.Read(scale.record).data());
  }
  return records;
}

std::vector<std::string> ScaleDoubts(const Session& session) {
  constexpr std::array<std::pair<int64_t, std::string_view>, 2> kDoubts = {
      {{ScaleRecord::kWideSum,
        "a sum exceeds 32 bits; it is assumed that the device keeps it whole"},
       {ScaleRecord::kLowestValue,
        "a value falls below -127; it is assumed that the device clamps at -128"}}};
  const Program& program = session.program();
  const std::map<int, ScaleRecord> records = ReadScales(session);
  std::vector<std::string> warnings;
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      if (!records.contains(id) || !program.scales.tensors.at(id).stored) continue;
      for (const auto& [doubt, text] : kDoubts) {
        if ((records.at(id).doubts & doubt) == 0) continue;
        warnings.push_back(fmt::format("{}: {}", Describe(layer), text));
      }
    }
  }
  return warnings;
}

}  // namespace bittrue
