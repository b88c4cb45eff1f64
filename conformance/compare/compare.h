// Comparing a device's evidence with what is expected. It takes Evidence and a program or a second
// set of dumps, and gives a report with a row for each layer. Every command, suite and binding that
// judges values calls it, and goes by that report's verdict.
#pragma once

#include <optional>

#include "base/progress.h"
#include "conformance/compare/expected.h"
#include "conformance/compare/frame_log.h"
#include "conformance/compare/proof.h"
#include "conformance/differences/differences.h"
#include "conformance/evidence/evidence.h"
#include "sim/inputs.h"

namespace bittrue {

class DifferenceMap;

struct TensorComparison {
  TensorId tensor = kNoTensor;
  const Layer* layer = nullptr;  // Null for a model input or a constant.
  int64_t elements = 0;          // Over all frames.
  double tolerance = 0;
  std::vector<std::string> sources;
  int64_t frames_seen = 0;  // In which something of it was compared.
  // Against the simulation from the model's input.
  Differences cumulative;
  // Against this layer alone, on the device's own inputs. Null unless those were all dumped.
  std::optional<Differences> isolated;
  std::shared_ptr<DifferenceMap> cumulative_map, isolated_map;  // Only if asked for.
  std::optional<Proof> proof;                                   // Only against a second model.

  bool dumped() const { return !sources.empty(); }
  const Witness* witness() const { return proof && proof->witness ? &*proof->witness : nullptr; }
  // The cumulative differences or, where no frame has any, those of a witness.
  const Differences& shown() const {
    return cumulative.differ() || witness() == nullptr ? cumulative : witness()->found;
  }
};

enum class Verdict { kMatch, kMismatch, kInconclusive };
std::string_view Name(Verdict verdict);

struct Coverage {
  int64_t layers = 0, of_layers = 0;  // Of those with an output.
  int64_t elements = 0, of_elements = 0;
};

// How many layers have each standing. One with several outputs has that of its weakest.
struct ProofCounts {
  int64_t proved = 0, tested = 0, wrong = 0, not_compared = 0;
};

// A set of dumps is judged against a second set, and the others against the simulation.
enum class Judged { kDevice, kSetOfDumps, kSecondModel };

struct ComparisonReport {
  std::shared_ptr<const Program> program;
  int64_t frames = 0;
  bool require_all = false, partial = false;
  std::vector<TensorComparison> layers;    // A row per layer output, compared or not.
  std::vector<TensorComparison> operands;  // The model inputs and constants that were dumped.
  Account account;
  // From an arena dump: for each layer, the bytes that it wrote last.
  std::vector<TensorComparison> arena;
  std::vector<Hazard> hazards;
  std::vector<std::string> notes;
  // By index, those in which a known defect, which is not simulated, may give any values.
  std::set<int> foretold_layers;
  bool outputs_only = false;
  bool device_is_assumed = false;  // The device is a simulation that rests on an assumed rule.
  FrameLog log;
  std::string unfinished;         // Why the evidence allows no match, even if it has no error.
  bool dumps_transposed = false;  // They were stored as NCHW.
  std::string incomplete;         // As in Evidence.
  Judged judged = Judged::kDevice;

  Verdict verdict() const;
  // Empty unless the verdict is inconclusive.
  std::string WhyInconclusive() const;
  Coverage coverage() const;
  // Null unless a second model stood in for the device.
  std::optional<ProofCounts> proofs() const;
  // How much of the outputs was seen. Empty if it was every value in every frame.
  std::string Extent() const;
  // In the earliest frame that has one, unless an earlier layer has a witness.
  const TensorComparison* first_mismatch() const;
  // The indices of the layers that lead to the first mismatch but were not compared.
  std::vector<int> unseen_layers() const;
  // The indices of layers that are wrong even on the device's own inputs.
  std::vector<int> faulty_layers() const;
};

struct CompareOptions {
  std::vector<std::string> tolerances;  // As ReadTolerances() reads them.
  bool require_all = false;             // A match of only some layers is then inconclusive.
  bool partial = false;                 // A match need not have seen every output in every frame.
  double float_tolerance = 0;           // For every float tensor, beside the rules.
  Progress progress;
  bool map_differences = false;
  int threads = 1;
};

ComparisonReport Compare(Expected& expected, const Evidence& evidence,
                         const CompareOptions& options = {});
// Against the simulation of `inputs`.
ComparisonReport Compare(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         const Evidence& evidence, const CompareOptions& options = {});

}  // namespace bittrue
