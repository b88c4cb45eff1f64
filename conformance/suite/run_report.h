// The outcome of running a suite.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/compare/compare.h"
#include "conformance/device/command_line.h"
#include "conformance/diagnose/diagnosis.h"

namespace bittrue::suite {

enum class Outcome {
  kPassed,
  kFailed,
  kNoVerdict,   // It needs an unsupported feature, or nothing could be compared.
  kUnreadable,  // The case's own files are at fault.
};

// "passed", "failed", "no-verdict", "unreadable"
std::string_view Name(Outcome outcome);

inline constexpr char kSimulator[] = "simulator", kDevice[] = "device";

struct CaseResult {
  std::string name, target;
  std::vector<std::string> operators;  // Each once.
  Outcome outcome = Outcome::kNoVerdict;
  // "mismatch", "hazard", "unread", or a DeviceFailure's kind. Empty if it passed, and where
  // the case or the simulator is what prevents a verdict.
  std::string kind;
  std::string message;
  int64_t compared = 0;
  std::optional<int64_t> errors;  // Null where no values were compared.
  double max_abs = 0;
  std::string checksum;     // Equal for two failures only if they show the same. May be empty.
  bool incomplete = false;  // Some evidence is missing or unread, so more may be wrong.
  std::vector<Cause> causes;
  std::vector<std::string> log;  // The last lines that a failing device printed.
  double seconds = 0;
  bool assumed = false;  // It was compared with a simulation that uses an assumed rule.
  bool resumed = false;  // The result is an earlier run's.
  bool known = false;    // The baseline lists it: this failure is no news, or it now passes.
  // kSimulator or kDevice: what gave the values that were judged. Empty if that is not known.
  std::string origin;

  // Its confirmed causes, joined by '+'. Else "unexplained" for a mismatch, or its kind or outcome.
  std::string cause() const;
};

// The cases that did not pass for one reason.
struct FailureGroup {
  std::string cause;
  bool confirmed = false;
  std::string text;                   // What it is, and what to look at.
  std::vector<std::string> runtimes;  // The arithmetics that do this by design, in all these cases.
  std::vector<const CaseResult*> cases;
  int64_t known = 0;
  std::vector<std::string> operators;
};

struct Shard {
  int index = 1, count = 1;  // From 1.
};

// From "2/4".
Shard ParseShard(std::string_view text);

// With kSimulator, the parts of SuiteReport::device.
inline constexpr char kResultsIn[] = "results in ", kSimulatedAs[] = " (simulated as ";

struct SuiteReport {
  std::string suite;
  std::string device;  // The simulator, a command's name, or where the results came from.
  // Of the cases that the filters chose, in all shards: how many, and a hash of their names.
  int64_t selected = 0;
  std::string selection;
  Shard shard;
  std::vector<CaseResult> cases;  // By name.
  std::vector<std::string> notes;
  // Only of a shard: a hash of all chosen cases' files, and those of the device.
  std::string content;
  FileHashes device_files;
  std::string doubt;     // Why the run as a whole does not pass, whatever its cases did.
  bool partial = false;  // Cases may have passed that lack outputs or frames.

  int64_t Count(Outcome outcome) const;
  // Those that the baseline does not excuse.
  int64_t CountNew(Outcome outcome) const;
  int64_t resumed() const;
  // The cases that a merged report lacks, since their shards' reports were not given.
  int64_t missing() const { return shard.count > 1 ? 0 : selected - std::ssize(cases); }
  // A known failure is still a mismatch.
  Verdict verdict() const;
  // Why a run with no new failure does not pass; empty if it does.
  std::string WhyInconclusive() const;
  // "512 cases: 500 passed, 12 failed (3 known)"
  std::string Summary() const;
  // Those with new failures first, then the largest.
  std::vector<FailureGroup> Groups() const;
  // The arithmetics that reproduce every mismatch.
  std::vector<std::string> Runtimes() const;
};

// Fails unless they are different shards of the same cases, on the same device.
SuiteReport MergeShards(const std::vector<SuiteReport>& shards);

}  // namespace bittrue::suite
