// One input's frames from a file of values: raw, .npy or text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/dumps/tensor_file.h"
#include "formats/dumps/text_array.h"

namespace bittrue {

// Integers must be stored values. Floats are quantised, unless they can only be stored values.
// Adds to `notes` what the user may not expect. Fails where two readings are plausible.
Frames OpenInputFile(const Path& path, const TensorInfo& tensor, std::vector<std::string>& notes);

// Null unless the file is text: by its content, and by its name where raw values could be like it.
std::optional<TextArray> ReadTextInput(const Path& path, const TensorInfo& tensor);

// Whether it is neither text nor .npy. For a file that may hold several tensors, or part of a
// frame.
bool IsRawInput(const Path& path, const TensorInfo& tensor);

}  // namespace bittrue
