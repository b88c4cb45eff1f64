// Finds what will go wrong on a target, without running the model.
#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "conformance/check/finding.h"
#include "formats/tflite/reader.h"
#include "sim/model.h"

namespace bittrue {

struct CheckOptions {
  std::string target;  // Empty for the one that the file implies.
  LoadOptions load;
  // Bytes that the firmware provides, for a compiled Ethos-U model.
  std::optional<int64_t> arena, sram;
  // Bytes of the heaps that the TIDL API is given.
  std::optional<int64_t> parameter_heap, network_heap;
  // For a folder of compiled artifacts: a log, a folder that works, and the source model.
  std::optional<Path> log, known_good, model;
  std::string runtime;  // The TensorFlow Lite release that will run it, such as "2.4", if known.
  // How a TFLite model will be compiled for C7x: operators or tensor names to keep on the CPU.
  std::vector<std::string> deny;
  std::optional<int> max_subgraphs;
};

// What is checked.
struct CheckSubject {
  Path path;  // A file or a folder.
  // Set for a .tflite file. The findings that hold on any target are in the report by then, and its
  // operators may be invalid.
  std::shared_ptr<const graph::Model> tflite;
  std::vector<tflite::Defect> defects;
  // Set for an Ethos-U command stream outside such a file.
  std::shared_ptr<const graph::Model> stream;
};

struct CheckTarget {
  std::string name;
  // Adds to the report. Throws for a subject of a kind that the target does not take.
  std::function<void(const CheckSubject&, const CheckOptions&, CheckReport&)> check;
  // Optional: whether it is the target for this subject when none is named. The first wins.
  std::function<bool(const CheckSubject&)> is_default_for;
};

const std::vector<CheckTarget>& CheckTargets();

CheckReport Check(const Path& path, const CheckOptions& options);

}  // namespace bittrue
