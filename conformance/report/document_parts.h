// What the documents of several judges share.
#pragma once

#include "conformance/report/document.h"
#include "sim/program.h"

namespace bittrue {

// "layer 7 (<operator>) tensor 34", or without the tensor where the layer has only one.
std::string OutputName(const Layer& layer, const ProgramTensor& output);
std::string FormatTensor(const ProgramTensor& tensor);

void AddFacts(const std::vector<Fact>& facts, report::Document& document);
void AddWarnings(const std::vector<std::string>& warnings, report::Document& document);
// A row for each, and a finding for each of the first few.
void AddHazards(const std::vector<Hazard>& hazards, report::Document& document);

}  // namespace bittrue
