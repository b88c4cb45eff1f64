#include "tools/api/commands/reporting.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/suite/run.h"
#include "tools/api/commands/loading.h"

namespace bittrue::commands {

std::string Version() {
  return fmt::format("bittrue {} ({})", BITTRUE_VERSION, Name(FindInstructionSet("auto")));
}

const report::FileFormat& FormatNamed(const std::string& name) {
  std::vector<std::string> names;
  for (const report::FileFormat& format : report::kFormats) {
    if (format.name == name) return format;
    names.emplace_back(format.name);
  }
  Fail("expected one of the formats {}, found '{}'", Join(names, ", "), Printable(name));
}

std::vector<std::string> FilesOf(const api::ModelOptions& options,
                                 const std::vector<std::string>& inputs,
                                 std::vector<std::string> more) {
  more.insert(more.end(), {options.model, options.source, options.debug_db, options.modules,
                           options.tidl.params, options.stream.weights});
  more.insert(more.end(), inputs.begin(), inputs.end());
  return more;
}

std::vector<std::string> FilesOfSuite(const std::string& folder,
                                      const api::ReportOptions& options) {
  bool replaces = false;
  for (const auto& [format, path] : options.reports) {
    if (path.empty()) continue;
    suite::RequireOutsideSuite(path, folder);
    replaces |= std::filesystem::exists(path);
  }
  if (!replaces) return {};
  const std::vector<Path> files = suite::FilesOfSuite(folder);
  return {files.begin(), files.end()};
}

OutputGuard GuardOf(const char* command, bool force, const std::vector<std::string>& named,
                    const Program& program) {
  OutputGuard guard(command, force, Paths(named));
  guard.Protect(program.files);
  return guard;
}

Result WithRemovals(Result result, const OutputGuard& guard) {
  const std::vector<std::string> removals = guard.Messages();
  result.messages.insert(result.messages.begin(), removals.begin(), removals.end());
  return result;
}

std::string Against(const std::string& model, const std::vector<std::string>& others) {
  if (others.empty()) return model;
  return fmt::format("{} against {}{}", model, others[0],
                     others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : "");
}

Reports::Reports(const api::ReportOptions& options, std::string command, std::string subject,
                 const std::vector<std::string>& inputs)
    : files_(options.reports, options.force),
      maps_(options.maps),
      command_(std::move(command)),
      subject_(std::move(subject)) {
  for (const auto& [format, path] : options.reports) FormatNamed(format);
  ProtectInputs({inputs.begin(), inputs.end()});
}

Result Reports::During(const std::function<Result()>& work) const {
  try {
    return work();
  } catch (const Error& error) {
    // The work may not have found all its inputs yet, so even --force replaces only reports.
    if (error.kind() == Error::Kind::kUnsupported) {
      files_.WithoutForeignFiles().Write(
          {command_, subject_, report::Status::kNoVerdict, "inconclusive", error.what()});
    }
    throw;
  }
}

void Reports::Write(std::function<report::Document()> document, Result& result) const {
  result.document = [document = std::move(document), command = command_, subject = subject_] {
    report::Document named = document();
    named.command = command;
    named.subject = subject;
    return named;
  };
  if (files_.empty()) return;
  const report::Document whole = result.document();
  files_.Write(whole);
  const auto has_layer = [](const report::Row& row) { return row.layer.has_value(); };
  if (wants_overlay() && std::none_of(whole.rows.begin(), whole.rows.end(), has_layer))
    result.messages.emplace_back(
        "warning: no result belongs to an operator, so the overlay marks none");
}

}  // namespace bittrue::commands
