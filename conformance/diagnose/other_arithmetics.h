// A device's evidence beside the same model in each of its arithmetics.
#pragma once

#include "conformance/diagnose/diagnose.h"

namespace bittrue {

// The inputs and layers' outputs of one model in two arithmetics. Fails if their layers differ.
std::map<TensorId, TensorId> SameTensors(const Program& from, const Program& to);
// `evidence` of `from`, attached to the same tensors of `to`.
Evidence Reattached(Evidence evidence, const Program& from, const Program& to);

// Gives `visit` the run in its own arithmetic, and then in each other that can run the model, until
// it returns false. An Error in `visit` only ends that arithmetic's turn.
void ForEachArithmetic(const ObservedRun& run, const Recompile& recompile,
                       const std::function<bool(const ObservedRun&)>& visit);

// Whether it read all the evidence, and every value is the simulation's.
bool Reproduces(const ObservedRun& run);

// The names of those that reproduce the evidence.
std::vector<std::string> FittingArithmetics(const ObservedRun& run, const Recompile& recompile);

}  // namespace bittrue
