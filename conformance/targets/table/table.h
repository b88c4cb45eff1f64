// The table of targets. It takes a name, a program or a request, and gives the family that it
// belongs to. The commands call it; nothing else in conformance/ does.
#pragma once

#include "conformance/targets/target.h"

namespace bittrue {

// Where several could be the default, or could take a file, the first wins.
const std::vector<Target>& Targets();
std::vector<std::string> TargetNames();

// A program of no family, such as an outline of dumps, gets a Target with nothing in it.
const Target& TargetOf(const Program& program);
// Null unless such a compiler made this file or folder.
const Requantizer* RequantizerOf(const Path& compiled);
// `name` may be in any letter case.
suite::SuiteTarget FindSuiteTarget(const std::string& name);

// Fails on an option that belongs to another family than `chosen`, which may be null. It is
// defined for the requests of OwnOptions.
template <class Request>
void RefuseOptionsOfOthers(const Target* chosen, const Request& request,
                           const std::string& name = "");

// Of all that `check` can find, on any target.
std::set<std::string> FindingIds();
// On the target that it names, or else on the one that its file implies.
CheckReport CheckOnTarget(const CheckRequest& request);

// Target::point_to_findings for a program of any target.
void PointToTargetFindings(const Model& model, ComparisonReport& report);

// The TargetFileReader for a program of any target.
bool ReadTargetFile(const Program& program, const DumpFile& file, bool is_text, int64_t frames,
                    MatchBy match, Evidence& evidence);

}  // namespace bittrue
