// What a device left beside its numbered outputs: logs, dumps of layers, and anything else.
#pragma once

#include "conformance/device/device.h"
#include "conformance/evidence/evidence.h"

namespace bittrue {

// ReadEvidence or GatherEvidence, for the model that the device ran.
using EvidenceReader = std::function<Evidence(const std::vector<Path>&, ReadOptions)>;

// Passes over copies of `case_files` and what `bittrue run` wrote, and calls `read` only if another
// file is left. What cannot be read is unread. In the result `prefix` stands for the folder, and
// the arguments of `device`, which may be null, are masked. It needs `run` for as long as its
// values are read.
Evidence ReadSideFiles(const DeviceResult& run, const std::vector<Path>& case_files,
                       const Device* device, const std::string& prefix, const EvidenceReader& read);

// Whether it has more to compare than its account.
bool HasValues(const Evidence& evidence);

// Moves those values to the account, as unread.
void LeaveValuesUnread(Evidence& evidence, const std::string& reason);

// Adds the dumps of `from` to those of `to`.
void AddDumps(const Evidence& from, Evidence& to);

}  // namespace bittrue
