#pragma once

#include "formats/tflite/model.h"
#include "sim/cutter.h"

namespace bittrue::tflite {

// The main graph's tensors and operators, with their stored shapes and no steps.
std::shared_ptr<const Program> Outline(const Model& model, const std::string& file);

std::unique_ptr<Cutter> MakeCutter(Bytes file, std::shared_ptr<const Program> program);

// Completes `excerpt`, which has its ends, with a model of these operators of the main graph.
// An input that follows from shapes and constants alone becomes a constant.
void ExtractOperators(const Model& model, const Program& program, std::span<const size_t> operators,
                      const Cutter::Values& values, Excerpt& excerpt);

}  // namespace bittrue::tflite
