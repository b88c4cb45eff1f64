#include "sim/trace_files.h"

#include <fmt/core.h>

namespace bittrue {

std::string TraceStem(const Program& program, TensorId id) {
  return fmt::format("trace_dump_{}_{}", program.tensors[id].index, TracePlane(program.info(id)));
}

TraceInfo TraceInfoOf(const Session& session, TensorId id) {
  const DynamicScale& scale = session.program().scales.tensors.at(id);
  const auto record = LoadAt<ScaleRecord>(session.Read(scale.record).data());
  const bool is_unsigned = session.program().info(id).type == ElementType::kUint8;
  return {record.q, scale.stored ? record.measured
                                 : RangeOf(is_unsigned ? ElementType::kUint8 : ElementType::kInt8)};
}

Bytes PackedOutputs(const Session& session) {
  Bytes packed;
  for (size_t k = 0; k < session.program().outputs.size(); ++k) {
    const ByteSpan output = session.Output(k);
    packed.insert(packed.end(), output.begin(), output.end());
  }
  return packed;
}

}  // namespace bittrue
