// Each command as a function. It takes a request, does the work through sim/ and conformance/,
// writes the files that were asked for, and gives a result. It prints nothing. The command line and
// the C++ library, which Python wraps, call it once option_table.h has validated the request. The
// public requests are in base/include/bittrue/requests.h.
#pragma once

#include "base/include/bittrue/requests.h"
#include "conformance/report/table.h"

namespace bittrue::report {
struct Document;
}  // namespace bittrue::report

namespace bittrue::commands {

using api::Progress;
using api::Status;

// The files that were asked for have been written. Nothing has been printed.
struct Result {
  Status status = Status::kDone;
  std::function<std::string(const TextStyle&)> text;
  std::function<std::string()> json;
  std::function<report::Document()> document;
  std::vector<std::string> messages;  // Warnings, files removed, and why there is no verdict.
};

// Of the commands that write no report files.
struct ForceOption {
  bool force = false;  // As in api::ReportOptions.
};

struct RunRequest : api::ModelOptions, api::InputOptions, ForceOption {
  std::string output;
  bool layers = false, board_names = false;
};

struct InspectRequest : api::ModelOptions, ForceOption {
  bool commands = false;
  std::optional<std::string> dot;  // With an empty name or "-", the graph is the result's text.
  std::string convert;

  bool prints_graph() const { return dot && (dot->empty() || *dot == "-"); }
};

struct ExplainRequest : api::ModelOptions, api::InputOptions {
  int layer = 0;
  std::vector<int> position;
  int64_t frame = 0;
  bool all_terms = false;
};

struct ArithmeticsRequest {};

struct TimelineRequest : ForceOption {
  std::string log, output;
};

struct ProbeRequest : api::ModelOptions, ForceOption {
  std::string output;
  std::vector<std::string> layers, tensors;
  bool all = false, stop = false, to_end = false;
};

struct ExtractRequest : api::ModelOptions, api::InputOptions, ForceOption {
  std::string output, layers;
};

struct BisectRequest : api::JudgingOptions, api::DeviceOptions {
  bool no_check = false;
};

struct BatchOptions {
  std::string folder;
  std::vector<std::string> filters;
  uint32_t seed = 1;
  std::optional<int> jobs;  // By default, one for each processor.
};

// With a model, its layers become the cases.
struct MakeRequest : BatchOptions, api::ModelOptions, api::InputOptions, ForceOption {
  std::string target, vela;
  bool c_arrays = false;
};

struct ScoreRequest : BatchOptions, api::ReportOptions {
  bool strict = false;
};

struct MergeRequest : api::SuiteVerdictOptions {
  std::vector<std::string> shards;  // JSON files.
};

Result Execute(const api::AccuracyRequest& request, const Progress& progress);
Result Execute(const api::CheckRequest& request, const Progress& progress);
Result Execute(const api::CompareRequest& request, const Progress& progress);
Result Execute(const api::SuiteRequest& request, const Progress& progress);
Result Execute(const api::VerifyRequest& request, const Progress& progress);
Result Execute(const ArithmeticsRequest& request, const Progress& progress);
Result Execute(const BisectRequest& request, const Progress& progress);
Result Execute(const ExplainRequest& request, const Progress& progress);
Result Execute(const ExtractRequest& request, const Progress& progress);
Result Execute(const InspectRequest& request, const Progress& progress);
Result Execute(const MakeRequest& request, const Progress& progress);
Result Execute(const MergeRequest& request, const Progress& progress);
Result Execute(const ProbeRequest& request, const Progress& progress);
Result Execute(const RunRequest& request, const Progress& progress);
Result Execute(const ScoreRequest& request, const Progress& progress);
Result Execute(const TimelineRequest& request, const Progress& progress);

// As api::RunPart.
std::string ExecutePart(const api::AccuracyRequest& request, int index, int count);
std::string ExecutePart(const api::SuiteRequest& request, int index, int count);

// "bittrue 0.2.0 (avx2)"
std::string Version();

}  // namespace bittrue::commands
