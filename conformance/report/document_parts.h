// What the documents of several commands share.
#pragma once

#include <fmt/core.h>

#include "conformance/report/document.h"
#include "sim/program.h"

namespace bittrue {

// "layer 7 (SPLIT) tensor 34", or without the tensor where the layer has only one.
inline std::string OutputName(const Layer& layer, const ProgramTensor& output) {
  return Describe(layer) +
         (layer.outputs.size() > 1 ? fmt::format(" tensor {}", output.index) : "");
}

inline std::string SpellTensor(const ProgramTensor& tensor) {
  return fmt::format("Tensor {}, {}: {}", tensor.index, Describe(tensor.info), tensor.info.name);
}

inline void HighlightLastRow(std::string title, report::Document& document) {
  const report::Row& row = document.rows.back();
  document.highlights.push_back(
      {row.status, std::move(title), {row.message}, document.rows.size() - 1});
}

inline void AddHazards(const std::vector<Hazard>& hazards, report::Document& document) {
  for (const Hazard& hazard : hazards) {
    document.rows.push_back(
        {"hazard", "hazard " + hazard.kind, report::Status::kFail, "hazard", hazard.message});
    HighlightLastRow("Hazard: " + hazard.kind, document);
  }
}

}  // namespace bittrue
