// The C++ library, here and in sim.cc: the calls of the public headers in base/include/bittrue/,
// for users' programs and the Python module. It takes their requests and arrays, validates them,
// hands them to commands/, and gives back public types and errors only.
#include "base/include/bittrue/conformance.h"

#include "base/limits.h"
#include "tools/api/commands/option_table.h"
#include "tools/api/commands/reporting.h"
#include "tools/api/errors.h"

namespace bittrue::api {

struct Report::Impl : commands::Result {};

namespace {

template <class Request>
Report ReportOn(const Request& request, const Progress& progress) {
  return WithPublicErrors([&] {
    limits::Set("");  // A malformed BITTRUE_LIMITS must not pass for a fault of the model.
    return Report(
        commands::Shared(Report::Impl{commands::Execute(commands::Validated(request), progress)}));
  });
}

}  // namespace

Report::Report(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

Status Report::status() const { return impl_->status; }

const std::vector<std::string>& Report::messages() const { return impl_->messages; }

std::string Report::Text() const {
  return WithPublicErrors([&] { return impl_->text({}); });
}

std::string Report::Json() const { return WithPublicErrors(impl_->json); }

std::string Report::Render(const std::string& format) const {
  return WithPublicErrors([&] { return commands::FormatNamed(format).write(impl_->document()); });
}

Report Compare(const CompareRequest& request, const Progress& progress) {
  return ReportOn(request, progress);
}

Report Verify(const VerifyRequest& request, const Progress& progress) {
  return ReportOn(request, progress);
}

Report Check(const CheckRequest& request) { return ReportOn(request, {}); }

Report MeasureAccuracy(const AccuracyRequest& request, const Progress& progress) {
  return ReportOn(request, progress);
}

Report RunSuite(const SuiteRequest& request, const Progress& progress) {
  return ReportOn(request, progress);
}

std::string RunPart(const AccuracyRequest& request, int index, int count) {
  return WithPublicErrors(
      [&] { return commands::ExecutePart(commands::Validated(request), index, count); });
}

std::string RunPart(const SuiteRequest& request, int index, int count) {
  return WithPublicErrors(
      [&] { return commands::ExecutePart(commands::Validated(request), index, count); });
}

}  // namespace bittrue::api
