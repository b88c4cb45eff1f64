// The true class of each prediction, from the files that people keep them in.
#pragma once

#include "conformance/accuracy/dataset.h"

namespace bittrue::accuracy {

struct LabelOptions {
  std::optional<Path> file;
  bool from_folders = false;    // A file's class is its folder's name.
  std::optional<Path> classes;  // Their names, one a line, in the model's order.
  int offset = 0;               // Added to every class.

  bool given() const { return file || from_folders; }
};

struct Labels {
  std::vector<int32_t> classes;
  bool by_order = false;  // The file does not name the inputs.
};

// One for each of the `per_frame` predictions of each frame, below `class_count`.
Labels ReadLabels(const LabelOptions& options, const std::vector<DataFile>& files,
                  int64_t per_frame, int class_count);

}  // namespace bittrue::accuracy
