// From the pairs and what their trials found to the rows, causes and notes of the report.
#pragma once

#include "conformance/compare/tolerance.h"
#include "conformance/noise/noise.h"
#include "conformance/noise/trials.h"

namespace bittrue::noise {

// The compiled layers that lead to one paired tensor.
struct Group {
  TensorId tensor = kNoTensor;
  // The position of the source layer in whose row it is reported, and which of its outputs. A
  // conversion goes with the layer that writes its values, or else with the first that reads them.
  std::optional<size_t> layer;
  size_t output = 0;
  bool on_cpu = false;
  std::string obstacle;  // Why it cannot be tried.
  Findings findings;

  bool is_tried() const { return !on_cpu && obstacle.empty(); }
};

// In the order in which they run.
std::vector<Group> GroupsOf(const accuracy::Pairing& pairing, const CompilerFacts& facts);

struct Outcome {
  const accuracy::Pairing& pairing;
  const std::vector<Group>& groups;
  const std::set<TensorId>& retyped;  // The source's inputs that the other takes in another type.
  const Tolerances& tolerances;
  const NoiseOptions& options;
};

void AddRows(const Outcome& outcome, NoiseVerification& result);

}  // namespace bittrue::noise
