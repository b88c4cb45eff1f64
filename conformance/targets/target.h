// What bittrue knows of a family of targets, beyond simulating it. Each folder here fills in one
// Target, and table/ lists them. The judges know none: a command looks its target up, and passes
// on the part that the judge needs.
#pragma once

#include <functional>
#include <variant>

#include "conformance/check/check.h"
#include "conformance/compare/against.h"
#include "conformance/diagnose/overwritten_input.h"
#include "conformance/noise/noise.h"
#include "conformance/report/document.h"
#include "conformance/report/dot.h"
#include "conformance/suite/make/make.h"
#include "conformance/verify/verify.h"

namespace bittrue {

struct InspectOptions {
  std::string convert;  // Where to write the file in its format's current layout.
};

// Options of one command that only the families that list them obey. Otherwise they are refused, so
// that they do not seem to have had an effect.
struct OwnOptions {
  template <class Request>
  using AreIn = bool (*)(const Request&);

  std::variant<AreIn<CheckRequest>, AreIn<api::CompareRequest>, AreIn<InspectOptions>> are_in;
  const char* refusal;  // {} stands for the target that was chosen instead.
};

// What `inspect` shows in place of a program.
struct TargetInspection {
  std::function<std::string()> json;
  std::function<report::Document()> document;
  std::function<Diagram()> diagram;
  std::vector<Path> files;           // All that were read.
  std::function<Bytes()> converted;  // For InspectOptions::convert.
};

// The model and inputs of a request, which are loaded only on demand.
struct RequestLoader {
  std::function<std::optional<Inputs>(const Model&)> inputs;  // Null if it gives none.
  std::function<ObservedRun()> run;  // Its program and inputs, with no evidence yet.
  CompileOptions compile;
};

// Dumps that make sense only as a set, and that say by their names whose they are.
struct TargetTraces {
  std::function<ObservedRun(const RequestLoader&)> match_to_model;
  std::function<TwoSets()> match_to_second_set;
};

// A compiler that quantises anew, so that its models only come near their source.
struct Requantizer {
  bool (*made)(const Path&) = nullptr;
  // With those operators of `source` that the compiler left to the CPU.
  std::unique_ptr<Model> (*load)(const api::ModelOptions&, const std::string& source) = nullptr;
  accuracy::Namesakes (*namesakes)(const Program& source, const Program& compiled) = nullptr;
  noise::CompilerFacts (*facts)(const Model&, const Program&) = nullptr;
};

// All but `names` and `check` are optional.
struct Target {
  // As in --target and Program::target. The first stands for the family.
  std::vector<std::string> names;
  // Its models are not compiled: their shapes may be open, and their layers are their operators.
  bool runs_source_models = false;
  std::vector<OwnOptions> options;

  // Whether `check` takes it for this subject when no target is named.
  bool (*is_default_for)(const CheckSubject&) = nullptr;
  // What holds for a file of its format, whichever target is to run it.
  CheckRules check_format = nullptr;
  CheckRules check = nullptr;
  std::string_view finding_ids;  // Of both, with spaces between.
  // What the runtime of the program's arithmetic would refuse or get wrong in its model.
  std::vector<std::string> (*runtime_warnings)(const Model&, const Program&) = nullptr;
  // Notes the findings of `check` that could be why a device does not match.
  void (*point_to_findings)(const Model&, ComparisonReport&) = nullptr;
  // How the runtime of the program's arithmetic may reuse its inputs' memory.
  std::vector<InputReuse> (*input_reuse)(const Model&, const Program&) = nullptr;

  // Null unless it is the family's own. A path is asked about first, and then what loads from it.
  std::optional<TargetInspection> (*inspect_path)(const Path&) = nullptr;
  std::optional<TargetInspection> (*inspect_model)(const std::shared_ptr<const Model>&) = nullptr;

  // For a dump of one of its programs.
  TargetFileReader read_file = nullptr;
  // Null if no dump is its own. Fails on an option that does not go with them. The request must
  // outlive the result.
  std::optional<TargetTraces> (*open_traces)(const api::CompareRequest&) = nullptr;

  // The default arithmetic, drafts and compiler of one of `names`. Null if that has no suite.
  std::optional<suite::SuiteTarget> (*suite)(const std::string& name) = nullptr;

  // Adds what is known of a mismatch that `verify` found in one of its models.
  void (*name_known_faults)(const Model& source, const Model& compiled,
                            DiagnosedComparison& result) = nullptr;
  std::optional<Requantizer> requantizer;
};

}  // namespace bittrue
