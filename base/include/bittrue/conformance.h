// Judging devices and models. A mismatch is a Report; what prevents one is an Error.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "error.h"
#include "requests.h"

namespace bittrue::api {

class BITTRUE_API Report {
 public:
  struct Impl;
  explicit Report(std::shared_ptr<const Impl> impl);

  Status status() const;
  bool passed() const { return status() == Status::kDone; }
  // Warnings, and why there is no verdict if there is none.
  const std::vector<std::string>& messages() const;

  // As the command line prints it, without and with --json.
  std::string Text() const;
  std::string Json() const;
  // In one of the formats of ReportOptions::reports.
  std::string Render(const std::string& format) const;

 private:
  std::shared_ptr<const Impl> impl_;
};

BITTRUE_API Report Compare(const CompareRequest& request, const Progress& progress = {});
BITTRUE_API Report Verify(const VerifyRequest& request, const Progress& progress = {});
BITTRUE_API Report Check(const CheckRequest& request);
BITTRUE_API Report MeasureAccuracy(const AccuracyRequest& request, const Progress& progress = {});
BITTRUE_API Report RunSuite(const SuiteRequest& request, const Progress& progress = {});

// Part `index`, from 0, of `count`. It needs no other part and writes no report, so it may run on
// any machine that has the files, and may run twice. The result is for `parts`, in this release.
BITTRUE_API std::string RunPart(const AccuracyRequest& request, int index, int count);
BITTRUE_API std::string RunPart(const SuiteRequest& request, int index, int count);

}  // namespace bittrue::api
