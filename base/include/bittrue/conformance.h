// Judging devices and models. A mismatch is a Report, and so is evidence that allows no verdict.
// What prevents a report is thrown: InputError for a wrong request, a file that cannot be read or
// an output that cannot be written, and UnsupportedError for a feature that is not modelled.
//
// Each call returns when its work is done and its files are written, and prints nothing. Threads
// may make calls at once, and share a request, as long as they write different files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "error.h"
#include "requests.h"

namespace bittrue::api {

// What a call found. It is immutable, so threads may share it. Copies are cheap.
class BITTRUE_API Report {
 public:
  // Only the library makes one.
  struct Impl;
  explicit Report(std::shared_ptr<const Impl> impl);

  Status status() const;
  // False also where there is no verdict.
  bool passed() const { return status() == Status::kDone; }
  // Warnings, and why there is no verdict if there is none.
  const std::vector<std::string>& messages() const;

  // As the command line prints it, without and with --json.
  std::string Text() const;
  std::string Json() const;
  // In one of the formats of ReportOptions::reports. Throws InputError for another name.
  std::string Render(const std::string& format) const;

 private:
  std::shared_ptr<const Impl> impl_;
};

// Simulates the model on the inputs, compares a device's dumps with that, and looks for the cause
// of a mismatch. It passes only if all that was compared agrees, every output of every frame was
// seen (but see `partial`), nothing that might be the device's was left unread, and the device
// reported no failure.
BITTRUE_API Report Compare(const CompareRequest& request, const Progress& progress = {});
// Simulates a compiled model and its source, and reports as Compare does, with the compiled model
// as the device.
BITTRUE_API Report Verify(const VerifyRequest& request, const Progress& progress = {});
// Finds what will go wrong on a target, without running the model. The status is kFound with a
// finding of severity "error", and otherwise kNoVerdict if a part could not be checked.
BITTRUE_API Report Check(const CheckRequest& request);
// Runs a float model and its quantised form over a data set, and measures what each layer loses.
// The status is kFound if something is worse than in the baseline, or if there is a hazard.
BITTRUE_API Report MeasureAccuracy(const AccuracyRequest& request, const Progress& progress = {});
// Judges each case of a conformance suite. The status is kFound if one fails that the baseline does
// not list. A case that cannot be read or simulated is part of the report, and is not thrown.
BITTRUE_API Report RunSuite(const SuiteRequest& request, const Progress& progress = {});

// Does part `index`, from 0, of the `count` parts of a request. It needs no other part and writes
// no report, so it may run on any machine that has the files, and may run twice. Only `parts` of
// the same request, in the same release, can use the result. A suite takes no `shard` and no
// `resume`.
BITTRUE_API std::string RunPart(const AccuracyRequest& request, int index, int count);
BITTRUE_API std::string RunPart(const SuiteRequest& request, int index, int count);

}  // namespace bittrue::api
