// The configuration file of TI's TIDL API: one `key = value` a line.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace bittrue::tidl {

// How the subgraph runtime converts its inputs or its outputs: a value per tensor.
struct SubgraphEnds {
  std::vector<int> conversion, is_signed, is_nchw;
  std::vector<float> scale;
};

struct Config {
  int frames = 0;
  int width = 0, height = 0, channels = 0;
  int preprocessing = 0;
  std::string input_file, output_file, network_file, parameter_file;  // As written.
  bool trace = false;
  int early_history = 20, late_history = 5, margin = 0;  // In percent.
  std::map<int, int> layer_groups;
  SubgraphEnds subgraph_inputs, subgraph_outputs;

  // What a board would reject or read otherwise than its author meant.
  std::vector<std::string> warnings;
  std::vector<std::string> refusals;  // Those of them for which it rejects the file.
};

// Fails unless the history weights and the margin are sensible percentages.
void CheckHistory(const Config& config);

// Text that mentions one of the keys.
bool LooksLikeConfig(ByteSpan file);

// Does not open the files that it names.
Config ReadConfig(ByteSpan file);

}  // namespace bittrue::tidl
