// From a judge's report to a command's result, and to the report files that were asked for.
#pragma once

#include "base/output_guard.h"
#include "conformance/report/json_text.h"
#include "conformance/report/report_files.h"
#include "conformance/report/writers.h"
#include "sim/program.h"
#include "tools/api/commands/commands.h"

namespace bittrue::commands {

// For a Result's functions to hold.
template <class Value>
std::shared_ptr<const Value> Shared(Value value) {
  return std::make_shared<const Value>(std::move(value));
}

inline Result ResultOf(std::function<std::string()> json,
                       const std::function<report::Document()>& document) {
  return {.text = [document](const TextStyle& style) { return Terminal(document(), style); },
          .json = std::move(json),
          .document = document};
}

// The report's ToJson and ToDocument are called only on demand. `options` are for the second.
template <class Report, class... Options>
Result ResultOf(const std::shared_ptr<const Report>& report, const Options&... options) {
  return ResultOf([report] { return JsonText(ToJson(*report)); },
                  [report, options...] { return ToDocument(*report, options...); });
}

const report::FileFormat& FormatNamed(const std::string& name);

// The files that the options of a model name, its inputs, and `more`.
std::vector<std::string> FilesOf(const api::ModelOptions& options,
                                 const std::vector<std::string>& inputs,
                                 std::vector<std::string> more = {});

// What the cases of a suite read, wherever it lies. Fails if a report would lie inside the suite.
std::vector<std::string> FilesOfSuite(const std::string& folder, const api::ReportOptions& options);

// For outputs beside the reports. They may replace neither the named files nor the program's.
OutputGuard GuardOf(const char* command, bool force, const std::vector<std::string>& named,
                    const Program& program);

// Adds what the command removed to its messages.
Result WithRemovals(Result result, const OutputGuard& guard);

// A subject such as "model.tflite against dump/".
std::string Against(const std::string& model, const std::vector<std::string>& others);

class Reports {
 public:
  // `inputs` are files and folders that no report may replace.
  Reports(const api::ReportOptions& options, std::string command, std::string subject,
          const std::vector<std::string>& inputs);

  void ProtectInputs(const std::vector<Path>& inputs) const { files_.ProtectInputs(inputs); }
  bool wants_maps() const { return maps_ || files_.wants_maps(); }
  bool wants_overlay() const { return files_.wants_overlay(); }

  // If the work stops at an unsupported feature, the reports say so.
  Result During(const std::function<Result()>& work) const;
  // Also gives `result` its document.
  void Write(std::function<report::Document()> document, Result& result) const;

 private:
  report::ReportFiles files_;
  bool maps_;
  std::string command_, subject_;
};

}  // namespace bittrue::commands
