// What to judge: a request for each call of conformance.h. As in options.h, a field that keeps its
// default is an option that was left out, and one that would have no effect is refused.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "options.h"

namespace bittrue::api {

// A report's verdict. Its number is the command line's exit status.
enum class Status {
  kDone = 0,       // All that was compared matches, and something was; no error was found.
  kFound = 1,      // A mismatch, a hazard, a regression, or a finding of severity "error".
  kBadCall = 2,    // A suite has a case that cannot be read, or its baseline cannot be written.
  kNoVerdict = 3,  // An unsupported feature, or evidence that does not earn a match.
};

// Told how much of a job is done, by any of the job's threads but by one at a time. An exception
// from it ends the job, and reaches the job's caller.
using Progress = std::function<void(int64_t done, int64_t total)>;

// Spreads a job over machines. If it is set, the job calls it once, in place of doing the work. It
// must give the result of RunPart for every part, in order.
using Parts = std::function<std::vector<std::string>()>;

struct ReportOptions {
  // The files to write, by format: "html", "junit", "markdown", "csv", "model-explorer" or
  // "netron". They appear together and whole, before the call returns.
  std::map<std::string, std::string> reports;
  // Keeps the maps of differences for Report::Render("html"), even if no such file is asked for.
  bool maps = false;
  // Lets any output replace a file that bittrue did not write, unless it is an input.
  bool force = false;
};

// What Compare and Verify share.
struct JudgingOptions : ModelOptions, InputOptions, ReportOptions {
  // The largest difference to accept, in stored steps: "1" for all layers, "CONV_2D=1" for a kind,
  // "7=1" for one layer. The narrower rule wins. With none, values must be equal.
  std::vector<std::string> tolerances;
  // Gives no verdict, in place of a match, unless every layer was compared.
  bool require_all = false;
  // Does not look for the cause of a mismatch.
  bool no_diagnosis = false;
};

// The inputs are those that the device was given.
struct CompareRequest : JudgingOptions {
  // What the device gave: logs, raw, .npy, .npz or text files, or folders of them.
  std::vector<std::string> dumps;
  // The same from memory, each with its tensor's type and shape, and frames stacked as for inputs.
  // They imply `partial`. The data must stay as it is until the call returns.
  std::vector<std::pair<Key, Array>> dump_arrays;
  // Files that hold an Ethos-U model's whole tensor arena, whatever their names.
  std::vector<std::string> arena_dumps;
  // A second set of dumps, which is expected in place of the simulation.
  std::vector<std::string> against;
  // To compare C7x traces with their source model: the artifacts folder, a net, or layer_info.txt.
  std::string artifacts;
  // A regular expression. The lines of a log that match it are headings. Its first group is an
  // index or a name; with no group, the blocks follow the layers' order.
  std::string heading;
  // What file names and headings give: an operator's index ("op"), a tensor's ("tensor"), or a
  // tensor's name ("name"). "auto", the default, goes by the sizes.
  std::string match;
  // Allows a match though some outputs or frames were not dumped.
  bool partial = false;
  // Adds to the report how each line of each log was read.
  bool show_log = false;
};

// `model` is the source, or another build. `stream` describes the compiled model.
struct VerifyRequest : JudgingOptions {
  // The file of the model to verify.
  std::string compiled;
  // For the frames that Verify makes if it is given no inputs. `tidl.frames` then says how many.
  uint32_t seed = 1;
  // A folder for the case of the first layer that differs on an input made for it.
  std::string witness;
};

// `model` must be a file or a folder. `source` is the model that a folder of C7x artifacts was
// compiled from. Nothing runs, so the options for running are refused, `arithmetic` among them.
struct CheckRequest : ModelOptions, ReportOptions {
  // Such as "tflm", "ethos-u55-128", "tidl-eve" or "am69a". By default, what the file is for.
  std::string target;
  // The device's TensorFlow Lite release, such as "2.4".
  std::string runtime;
  // Also lists each layer's placement and accumulator bound.
  bool layers = false;
  // The bytes of the tensor arena, for "tflm" or a compiled Ethos-U model, and of the NPU's SRAM.
  std::optional<int64_t> arena, sram;
  // For a TIDL network for AM57x: the bytes of its two heaps, by default 9 MiB and 64 MiB.
  std::optional<int64_t> param_heap, network_heap;
  // For a folder of C7x artifacts: a file with what the compiler or the board printed, and a folder
  // that works on the board.
  std::string log, known_good;
  // For a source model for C7x: operators, or names of output tensors, to keep on the CPU.
  std::vector<std::string> deny;
  // For the same: the compiler's max_num_subgraphs, from 1 to 16, the default.
  std::optional<int> max_subgraphs;
  // Severities, such as "warning", and ids of findings, such as "cpu-fallback", to make errors of.
  std::vector<std::string> fail_on;
  // The custom operators that the device's runtime registers. "Flex" stands for all of
  // TensorFlow's.
  std::vector<std::string> custom_ops;
  // What runs the operators that an Ethos-U leaves on the CPU: "tflm", the default, or "tflite".
  std::string host_runtime;
};

// `model` is the quantised or compiled one. The inputs are the float model's, and may be folders.
struct AccuracyRequest : ModelOptions, InputOptions, ReportOptions {
  // The file of the model before it was quantised.
  std::string float_model;
  // Raw input files have the type of the quantised model's input.
  bool raw_is_quantised = false;
  // Resets the models' state before each frame, not before each file.
  bool reset_state = false;
  // A text, CSV, JSON or .npy file with the true classes. It adds top-1 and top-5 accuracy.
  std::string labels;
  // A file with the classes' names, one a line, in the model's order.
  std::string classes;
  // The true class of each frame, in place of `labels`.
  std::vector<int64_t> label_values;
  // In place of `labels`: a file's class is its folder's name.
  bool folder_labels = false;
  // Is added to every label: 1 if the model has a background class first.
  int label_offset = 0;
  // The float model's output that the labels are for. By default, that with the fewest predictions.
  std::optional<int> label_output;
  // An earlier JSON report. The status is kFound if anything got worse since.
  std::string baseline;
  // A file for the JSON report, which can be a later `baseline`.
  std::string output;
  // The fall from the baseline to accept: of SQNR in dB, and of top-1 in percentage points.
  double tolerance = 0.5, top1_tolerance = 0.5;
  // Gives no verdict unless every layer of the baseline was compared.
  bool require_all = false;
  Parts parts;
};

struct SuiteVerdictOptions : ReportOptions {
  // A file of known failures, which do not fail the run.
  std::string baseline;
  // Writes this run's failures to such a file.
  std::string write_baseline;
};

struct DeviceOptions {
  // "CMD {case} {out}": a command that runs the case in the first folder, and writes
  // output_<k>.bin to the second.
  std::optional<std::string> device;
  // The seconds after which a run of it is killed.
  double timeout = 300;
  // A folder that keeps what it wrote, laid out for `results`.
  std::string keep;
};

// With neither `device` nor `results`, the simulator runs the cases.
struct SuiteRequest : SuiteVerdictOptions, DeviceOptions {
  // One case, or a folder with cases at any depth. Nothing is written into it.
  std::string folder;
  // Outputs that were collected earlier: a folder of <case>/output_<k>.bin, or a board's log.
  std::optional<std::string> results;
  // Only the cases whose names contain a filter, or fit it with * ? [], and fit no exclusion.
  std::vector<std::string> filters, exclusions;
  // "I/N": only the I-th of N parts, counted from 1.
  std::string shard = "1/1";
  // A file that records finished cases. Those that it already has are skipped.
  std::string resume;
  // How many cases may run at once, from 1 to 256.
  int jobs = 1;
  // Simulates this arithmetic in place of each case's own.
  std::string arithmetic;
  // As in ModelOptions.
  std::string kernels = "auto";
  // Does not look for the causes of mismatches, but for those that the baseline names.
  bool no_diagnosis = false;
  Parts parts;
  // Lets a case pass though it lacks some outputs or frames.
  bool partial = false;
};

}  // namespace bittrue::api
