// TIDL on AM57x: checking and inspecting a network, reading a board's traces, and the networks of
// its suite. It gives the table its row. The command `timeline` calls timeline.h.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

Target TidlTarget();

// A TargetFileReader.
bool AttachTraceFile(const Program& program, const DumpFile& file, bool is_text, int64_t frames,
                     MatchBy match, Evidence& evidence);

namespace checks {
bool IsTidl(const CheckSubject& subject);
void CheckOnAm57(const CheckSubject& subject, const CheckRequest& request, CheckReport& report);
}  // namespace checks

namespace suite {
std::vector<Draft> TidlDrafts(uint32_t seed);
}  // namespace suite

}  // namespace bittrue
