#include "base/error.h"
#include "base/text.h"
#include "conformance/check/report.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/reporting.h"

namespace bittrue::commands {

Result Execute(const api::CheckRequest& request, const Progress& /*progress*/) {
  const Reports reports(request, "check", request.model,
                        FilesOf(request, {}, {request.log, request.known_good}));
  return reports.During([&] {
    Require(request.content.empty(), "check needs the model as a file");
    const auto report = Shared(CheckOnTarget(request));
    reports.ProtectInputs(report->files);
    Result result = ResultOf(report, request.layers);
    reports.Write(result.document, result);
    if (report->Count(Severity::kError) > 0) {
      result.status = Status::kFound;
    } else if (!report->unchecked.empty()) {
      result.status = Status::kNoVerdict;
      result.messages.push_back("no verdict, since this was not checked: " +
                                Join(report->unchecked, "; "));
    }
    return result;
  });
}

}  // namespace bittrue::commands
