// What it means that another runtime's arithmetic reproduces a device. Only a runtime that merely
// rounds in another way, by rules that an oracle has confirmed, is healthy.
#pragma once

#include "conformance/compare/compare.h"
#include "conformance/diagnose/diagnosis.h"

namespace bittrue {

class Attribution {
 public:
  using Programs = std::vector<std::shared_ptr<const Program>>;

  // `runtimes` is not empty, and has the report's model in other arithmetics.
  Attribution(const ComparisonReport& report, const Inputs& inputs, int64_t frames,
              Programs runtimes);

  // The one that is most to be trusted.
  const std::shared_ptr<const Program>& best() const { return runtimes_[0]; }
  bool has_defect() const { return DefectOf(*best()) != nullptr; }
  // It does more than round, and no run has shown that, or the device cannot be running it. A fault
  // with the same values is then the likelier cause.
  bool is_far_fetched() const;
  // Gives the cause its runtimes and its advice, and a summary if it has none.
  void Complete(Cause& cause) const;

 private:
  // From best to worst.
  enum class Soundness { kSound, kForeign, kUnconfirmed, kUninitialised, kDefective };

  void Measure(const Inputs& inputs, int64_t frames);
  const Layer* DefectOf(const Program& program) const;
  Soundness SoundnessOf(const Program& program) const;
  std::string Judgement(Soundness soundness, bool confirmed) const;

  const ComparisonReport& report_;
  Programs runtimes_;
  // Positions of the layers that the runtime computes otherwise from the same inputs.
  std::set<size_t> deviating_;
  const Layer* gross_ = nullptr;  // The first in which that is more than rounding.
};

}  // namespace bittrue
