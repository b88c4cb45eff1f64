#include "tools/cli/reporting.h"

#include "base/error.h"
#include "conformance/suite/case.h"
#include "conformance/suite/run.h"
#include "tools/cli/terminal.h"

namespace bittrue::cli {

Options ReportOptions(ReportPaths& paths) {
  Options options;
  for (const report::Format& format : report::kFormats) {
    const std::string name(format.name);
    options.push_back({.names = "--" + name,
                       .target = &paths[name],
                       .help = std::string(format.purpose),
                       .group = "Report files"});
  }
  return options;
}

std::vector<std::string> FilesOf(const Arguments& arguments, std::vector<std::string> more) {
  more.insert(more.end(), {arguments.model, arguments.source, arguments.debug_database,
                           arguments.tidl.parameter_file});
  more.insert(more.end(), arguments.inputs.begin(), arguments.inputs.end());
  return more;
}

std::vector<std::string> FilesOfSuite(const std::string& folder, const ReportPaths& paths) {
  bool replaces = false;
  for (const auto& [format, path] : paths) {
    if (path.empty()) continue;
    suite::RequireOutsideSuite(path, folder);
    replaces |= std::filesystem::exists(path);
  }
  if (!replaces) return {};
  std::vector<std::string> files;
  for (const Path& test : suite::FindCases(folder)) {
    try {
      const suite::CaseInfo info = suite::ReadCaseInfo(test);
      const std::vector<std::string> parts = {info.model, info.source, info.network, info.params};
      for (const auto* names : {&parts, &info.inputs, &info.expected, &info.dumps}) {
        for (const std::string& name : *names) files.push_back(test / name);
      }
    } catch (const Error&) {
      continue;  // The run will report this case as unreadable.
    }
  }
  return files;
}

std::string Against(const std::string& model, const std::vector<std::string>& others) {
  if (others.empty()) return model;
  return fmt::format("{} against {}{}", model, others[0],
                     others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : "");
}

Reports::Reports(const ReportPaths& paths, std::string command, std::string subject,
                 const std::vector<std::string>& inputs)
    : ReportFiles(paths), command_(std::move(command)), subject_(std::move(subject)) {
  Spare({inputs.begin(), inputs.end()});
}

ExitStatus Reports::During(const std::function<ExitStatus()>& work) const {
  try {
    return work();
  } catch (const Error& error) {
    // The work may not have found all its inputs yet, so only earlier reports are replaced.
    if (error.kind() == Error::Kind::kUnsupported) {
      WithoutForeignFiles().Write(
          {command_, subject_, report::Status::kNoVerdict, "inconclusive", error.what()});
    }
    throw;
  }
}

void Reports::WriteDocument(report::Document document) const {
  document.command = command_;
  document.subject = subject_;
  ReportFiles::Write(document);
  const auto has_layer = [](const report::Row& row) { return row.layer.has_value(); };
  if (wants_overlay() && std::none_of(document.rows.begin(), document.rows.end(), has_layer))
    PrintError("warning: no result belongs to an operator, so the overlay marks none");
}

}  // namespace bittrue::cli
