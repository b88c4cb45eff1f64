// Holding a device's evidence against the simulation.
#pragma once

#include <optional>

#include "base/progress.h"
#include "conformance/compare/frame_log.h"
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
  // Against the simulation from the model's input.
  Differences cumulative;
  // Against this layer alone, on the device's own inputs. Null unless those were all dumped.
  std::optional<Differences> isolated;
  std::shared_ptr<DifferenceMap> cumulative_map, isolated_map;  // Only if asked for.

  bool dumped() const { return !sources.empty(); }
};

enum class Verdict { kMatch, kMismatch, kInconclusive };
std::string_view Name(Verdict verdict);

struct Coverage {
  int64_t layers = 0, of_layers = 0;  // Of those with an output.
  int64_t elements = 0, of_elements = 0;
};

struct ComparisonReport {
  std::shared_ptr<const Program> program;
  int64_t frames = 0;
  bool require_all = false;
  std::vector<TensorComparison> layers;    // A row per layer output, compared or not.
  std::vector<TensorComparison> operands;  // The model inputs and constants that were dumped.
  std::vector<UnusedFile> unused;
  // From an arena dump: for each layer, the bytes that it wrote last.
  std::vector<TensorComparison> arena;
  std::vector<Hazard> hazards;
  std::vector<std::string> notes;
  bool outputs_only = false;
  bool device_is_assumed = false;  // The device is a simulation that rests on an assumed rule.
  FrameLog log;
  std::string unfinished;         // Why the evidence allows no match, even if it has no error.
  bool dumps_transposed = false;  // They were stored as NCHW.
  std::vector<Gap> gaps;
  std::vector<std::string> doubts;  // As in Evidence.
  bool against_dumps = false;       // A second set of dumps stood in for the simulation.

  Account account() const;
  Verdict verdict() const;
  // Empty unless the verdict is inconclusive.
  std::string WhyInconclusive() const;
  Coverage coverage() const;
  // In the earliest frame that has one.
  const TensorComparison* first_mismatch() const;
  // The indices of the layers that lead to the first mismatch but were not compared.
  std::vector<int> unseen_layers() const;
  // The indices of layers that are wrong even on the device's own inputs.
  std::vector<int> faulty_layers() const;
};

struct CompareOptions {
  std::vector<std::string> tolerances;  // As LayerTolerances() reads them.
  bool require_all = false;             // A match of only some layers is then inconclusive.
  Progress progress;
  std::vector<Path> arena_dumps;  // Beside those that the evidence's unused files hold.
  bool map_differences = false;
  int threads = 1;
};

ComparisonReport Compare(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                         const Evidence& evidence, const CompareOptions& options = {});

}  // namespace bittrue
