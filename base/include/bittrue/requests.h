// What to judge. Most fields are flags of the command of the same name, whose manual describes
// them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "options.h"

namespace bittrue::api {

// The command line's exit status.
enum class Status {
  kDone = 0,       // All that was compared matches, and something was; no error was found.
  kFound = 1,      // A mismatch, a hazard, a regression, or a finding of severity "error".
  kBadCall = 2,    // In a report: a suite has a case that cannot be read.
  kNoVerdict = 3,  // An unsupported feature, or nothing could be compared.
};

// Told how much of a job is done, by one thread at a time. An exception from it ends the job.
using Progress = std::function<void(int64_t done, int64_t total)>;

// If it is set, a job calls it in place of doing the work. It gives all results of RunPart, in
// order.
using Parts = std::function<std::vector<std::string>()>;

struct ReportOptions {
  // Files to write, by format: html, junit, markdown, csv, model-explorer or netron.
  std::map<std::string, std::string> reports;
  bool maps = false;  // Keeps the maps of differences for HTML, even if no such file is asked for.
  bool force =
      false;  // Lets any output replace a file that bittrue did not write, unless it is an input.
};

struct JudgingOptions : ModelOptions, InputOptions, ReportOptions {
  std::vector<std::string>
      tolerances;  // "1" for all layers, "7=1" for one, "CONV_2D=1" for a kind.
  bool require_all = false;
  bool no_diagnosis = false;
};

struct CompareRequest : JudgingOptions {
  std::vector<std::string> dumps;  // Files or folders.
  std::vector<std::pair<Key, Array>> dump_arrays;
  std::vector<std::string> arena_dumps, against;
  std::string artifacts, heading;
  std::string match;  // "auto", "op", "tensor" or "name"
  bool partial = false, show_log = false;
};

// `model` is the source.
struct VerifyRequest : JudgingOptions {
  std::string compiled;
  uint32_t seed = 1;
};

// `source` is the model that a folder of C7x artifacts was compiled from.
struct CheckRequest : ModelOptions, ReportOptions {
  std::string target, runtime;
  bool layers = false;
  std::optional<int64_t> arena, sram, param_heap, network_heap;  // Bytes.
  std::string log, known_good;
  std::vector<std::string> deny;
  std::optional<int> max_subgraphs;
};

// `model` is the quantised one. The inputs are the float model's, and may be folders.
struct AccuracyRequest : ModelOptions, InputOptions, ReportOptions {
  std::string float_model;
  bool raw_is_quantised = false, reset_state = false;
  std::string labels, classes;
  std::vector<int64_t> label_values;  // In place of a file.
  bool folder_labels = false;
  int label_offset = 0;
  std::optional<int> label_output;
  std::string baseline, output;
  double tolerance = 0.5, top1_tolerance = 0.5;
  bool require_all = false;
  Parts parts;
};

struct SuiteVerdictOptions : ReportOptions {
  std::string baseline, write_baseline;
};

struct DeviceOptions {
  std::optional<std::string> device;  // "CMD {case} {out}"
  double timeout = 300;               // Seconds.
  std::string keep;
};

struct SuiteRequest : SuiteVerdictOptions, DeviceOptions {
  std::string folder;
  std::optional<std::string> results;
  std::vector<std::string> filters, exclusions;
  std::string shard = "1/1", resume;
  int jobs = 1;
  std::string arithmetic;
  std::string kernels = "auto";
  bool no_diagnosis = false;
  Parts parts;
  bool partial = false;
};

}  // namespace bittrue::api
