// Integer layers with state. Output 0 is the result; the further outputs are the state, which is
// read and then updated in place.
#pragma once

#include <optional>
#include <vector>

#include "layers/kernel.h"
#include "layers/output_stage.h"

namespace bittrue {

// multiplier * (bias + weights * (vector - zero point)). The sums over an int8 vector wrap at 32
// bits, and those over an int16 vector have 64.
struct Projection {
  ElementType type = ElementType::kInt8;
  int inputs = 0;
  int32_t zero_point = 0;
  std::vector<int16_t> weights;  // [output][input]
  std::vector<int64_t> bias;     // May be empty.
  Multiplier multiplier;
  Rounding rounding = Rounding::kDouble;
  std::optional<Kernel> products;  // Gives each output's int32 sum of them. Prepare() may set it.
};

// State: the history, [batch][filter][memory], newest last.
struct Svdf {
  int batches = 1, units = 1, rank = 1, memory = 1;
  Projection features;                // One output per filter; a unit has `rank` filters.
  std::vector<int16_t> time_weights;  // [filter][memory]
  std::vector<int64_t> bias;          // Per unit.
  OutputStage stage;
  // A feature is clamped to the range, gets the zero point, and then wraps to the state's type.
  ElementType state_type = ElementType::kInt16;  // Or int8.
  Range feature_range{INT16_MIN, INT16_MAX};
  int32_t state_zero_point = 0;
};

struct LstmGate {
  struct Normalization {
    std::vector<int16_t> weights;
    std::vector<int64_t> bias;
    Multiplier multiplier;
    int32_t variance_floor = 1;
  };

  Projection from_input, from_output;
  std::vector<int16_t> peephole;  // [batch][cell], or empty.
  Multiplier peephole_multiplier;
  std::optional<Normalization> normalization;
};

// int8 or int16 in and out, with int16 gates. State: the last output, then the int16 cell.
struct Lstm {
  int batches = 1, steps = 1, cells = 1, outputs = 1;
  bool time_major = false;
  ElementType type = ElementType::kInt8;
  std::optional<LstmGate> input_gate;  // Without it, one minus the forget gate.
  LstmGate forget_gate, cell_gate, output_gate;
  int cell_exponent = -11;  // The cell's scale is 2 to this power, from -15 to -9.
  Range cell_range{INT16_MIN, INT16_MAX};
  Multiplier hidden_multiplier;
  int32_t hidden_zero_point = 0;
  std::optional<Projection> projection;
  int32_t output_zero_point = 0;
  Range projection_range{INT8_MIN, INT8_MAX};
  Rounding rounding = Rounding::kDouble;  // Outside the projections.
  // TFLite Micro's form: activations by interpolated table, and the cell's products rescaled.
  bool from_operators = false;
  // The activations by their signed arguments. Prepare() may set them.
  struct Tables {
    const int16_t *logistic = nullptr, *gate_tanh = nullptr, *cell_tanh = nullptr;
  } tables;
};

void RunReference(const Svdf& layer, const Operands& operands);
void RunReference(const Lstm& layer, const Operands& operands);

}  // namespace bittrue
