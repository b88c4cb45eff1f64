// Reading what an earlier run stored, which may have been edited since.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "conformance/suite/run_report.h"

namespace bittrue::suite {

// The fields that tell a report, a baseline and a journal apart.
nlohmann::json Stamp(std::string_view format);
void RequireStamp(const nlohmann::json& json, std::string_view format);

// Calls `parse` with the file's text, and names the file in any error.
void ParseFile(const Path& path, const std::function<void(std::string_view)>& parse);

std::optional<int64_t> ErrorsOf(const nlohmann::json& entry);
// JSON has no infinity, so null stands for it.
double MaxAbsOf(const nlohmann::json& entry);
CaseResult ResultOf(const nlohmann::json& entry);

// Release 0.1.0 stored a device's whole command. This gives the name that it has now, and masks its
// arguments in the logs of `results`.
std::string WithoutArguments(const std::string& device, std::vector<CaseResult>& results);

SuiteReport ReportOf(const nlohmann::json& json);
SuiteReport ParseSuiteReport(std::string_view json);
SuiteReport ReadSuiteReport(const Path& path);

}  // namespace bittrue::suite
