// Evidence from a target with TraceConventions: board and importer dumps, .info files, and files
// that hold the outputs of whole runs.
#pragma once

#include "conformance/evidence/evidence.h"
#include "formats/dumps/file_names.h"

namespace bittrue {

// False if the file follows none of these conventions, and is left to the general ones.
bool AttachTraceFile(const Program& program, const DumpFile& file, int64_t frames, MatchBy match,
                     Evidence& evidence);

// A device leaves the records after a list's end as they were. They become the simulator's filler.
void ClearUnusedDetections(const Program& program, Evidence& evidence);

}  // namespace bittrue
