// --html, --junit and the other report files, for every command that judges.
#pragma once

#include "conformance/report/documents.h"
#include "conformance/report/report_files.h"
#include "tools/cli/arguments.h"

namespace bittrue::cli {

using ReportPaths = std::map<std::string, std::string>;

Options ReportOptions(ReportPaths& paths);

// The files that the options of a model name, and `more`.
std::vector<std::string> FilesOf(const Arguments& arguments, std::vector<std::string> more = {});

// What the cases of a suite read, wherever it lies. Fails if a report would lie inside the suite.
std::vector<std::string> FilesOfSuite(const std::string& folder, const ReportPaths& paths);

// A subject such as "model.tflite against dump/".
std::string Against(const std::string& model, const std::vector<std::string>& others);

class Reports : public report::ReportFiles {
 public:
  Reports() = default;
  // `inputs` are files and folders that no report may replace.
  Reports(const ReportPaths& paths, std::string command, std::string subject,
          const std::vector<std::string>& inputs);

  // If the work stops at an unsupported feature, the reports say so.
  ExitStatus During(const std::function<ExitStatus()>& work) const;

  template <class... Report>
  void Write(const Report&... report) const {
    if (!empty()) WriteDocument(ToDocument(report...));
  }

 private:
  void WriteDocument(report::Document document) const;

  std::string command_, subject_;
};

}  // namespace bittrue::cli
