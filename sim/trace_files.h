// The files of a run that follow a target's TraceConventions.
#pragma once

#include "base/files.h"
#include "formats/dumps/trace_dump.h"
#include "sim/session.h"

namespace bittrue {

// "trace_dump_7_32x16", to which a board adds .bin or .info.
std::string TraceStem(const Program& program, TensorId id);

// As of the session's latest frame. A tensor whose layer measures nothing gets its type's range.
TraceInfo TraceInfoOf(const Session& session, TensorId id);

// All outputs of the session's latest frame, one after another.
Bytes PackedOutputs(const Session& session);

}  // namespace bittrue
