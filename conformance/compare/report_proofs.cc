#include <fmt/format.h>

#include "base/text.h"
#include "conformance/compare/report.h"
#include "conformance/report/document_parts.h"

namespace bittrue {

std::string Describe(const Witness& witness) {
  if (!witness.parameter.empty())
    return fmt::format("In layer {}, {}", witness.layer, witness.parameter);
  return fmt::format("On an input made for it, {} of {} values {}, by up to {:g}",
                     witness.found.errors, witness.found.compared,
                     witness.found.errors == 1 ? "differs" : "differ", witness.found.max_abs);
}

std::string InBrief(const Proof& proof) {
  std::string text(proof.standing == Proof::Standing::kWrong ? "judged" : Name(proof.standing));
  if (proof.standing == Proof::Standing::kProved && proof.bound > 0)
    text += fmt::format(" to within {:g}", proof.bound);
  if (proof.judged_with) return text + fmt::format(" with layer {}", *proof.judged_with);
  return proof.standing == Proof::Standing::kWrong ? "differs" : text;
}

std::string Describe(const Proof& proof) {
  return fmt::format("It was {}{}{}", InBrief(proof), proof.how.empty() ? "" : ", ", proof.how);
}

std::string Describe(const ProofCounts& counts) {
  return fmt::format(
      "Of {}: {} proved, {} tested, {}{} not compared.",
      Counted(counts.proved + counts.tested + counts.wrong + counts.not_compared, "layer"),
      counts.proved, counts.tested,
      counts.wrong == 0 ? "" : fmt::format("{} wrong, ", counts.wrong), counts.not_compared);
}

void AddLimitsOfProofs(const ComparisonReport& comparison, report::Document& document) {
  const std::optional<ProofCounts> counts = comparison.proofs();
  if (!counts || counts->proved == 0) return;
  document.AddNote(
      "Proved: the layer's arithmetic, as simulated, is the source's for every input. Tested: for "
      "the inputs that were tried. Memory addresses are only tested.");
}

}  // namespace bittrue
