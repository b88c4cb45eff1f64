#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bittrue::tidl {

// What a host application decides. Each overrides the configuration file, where that has a say.
struct Options {
  std::string parameter_file;
  std::string root;  // For a configuration's relative paths; empty for the working directory.
  std::optional<int> frames;
  std::optional<int> preprocessing;
  std::optional<int> early_history, late_history, margin;

  std::optional<int> group;  // Runs this layer group alone.
  std::vector<int> input_q;  // The scale of each input, in place of the first frame's.
  bool pipeline = false;     // Runs the groups in turn, and requires that a board could.
  // Frame i goes to execution object i mod N. One N, or in a pipeline one for each group.
  std::vector<int> execution_objects;

  // Several frames are scaled as the importer scales them, to reproduce its stored ranges.
  bool calibrate = false;

  bool operator==(const Options&) const = default;
};

}  // namespace bittrue::tidl
