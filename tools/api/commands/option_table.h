// The one table of options. For a request, it gives a row for each option, which points at that
// request's field. The command line, its manual page and its completions, Python's keywords and
// their types, and the checks on a program's request are all made from these rows.
#pragma once

#include "tools/api/commands/commands.h"
#include "tools/api/commands/option.h"

namespace bittrue::commands {

// This row has no field, since only the command line prints. It must set one.
inline constexpr std::string_view kJsonFlag = "--json";

// In the order of the help.
Options OptionsOf(api::AccuracyRequest& request);
Options OptionsOf(api::CheckRequest& request);
Options OptionsOf(api::CompareRequest& request);
Options OptionsOf(api::SuiteRequest& request);
Options OptionsOf(api::VerifyRequest& request);
Options OptionsOf(ArithmeticsRequest& request);
Options OptionsOf(BisectRequest& request);
Options OptionsOf(ExplainRequest& request);
Options OptionsOf(ExtractRequest& request);
Options OptionsOf(InspectRequest& request);
Options OptionsOf(MakeRequest& request);
Options OptionsOf(MergeRequest& request);
Options OptionsOf(ProbeRequest& request);
Options OptionsOf(RunRequest& request);
Options OptionsOf(ScoreRequest& request);
Options OptionsOf(TimelineRequest& request);

// The parts of requests that programs also use alone.
Options OptionsOf(api::ModelOptions& model);
Options OptionsOf(api::InputOptions& inputs);
Options OptionsOf(api::ReportOptions& reports);
Options OptionsOf(api::JudgingOptions& judging);

// Gives the request back, unless an option has a wrong value or would be ignored. Each front door
// calls this first. What applies only to some files is refused later, by the code that reads them.
template <class Request>
const Request& Validated(const Request& request) {
  Request untouched;
  // Making the rows changes nothing, and neither does checking them.
  RequireValid(OptionsOf(const_cast<Request&>(request)), OptionsOf(untouched));
  return request;
}

}  // namespace bittrue::commands
