// Which files are text, and of what kind. Extensions are in lower case, with their dot.
#pragma once

#include <set>
#include <string>

#include "base/files.h"

namespace bittrue {

// A raw tensor may happen to be printable, but then it has one of `tensor_sizes`.
bool IsTextFile(const Path& path, const std::string& extension,
                const std::set<size_t>& tensor_sizes);

bool IsConsoleExtension(std::string_view extension);
bool IsSourceExtension(std::string_view extension);

// Whether a text in a folder is worth reading, though it is named as no tensor. `stem` is in plain
// form.
bool MayHoldPrintedValues(std::string_view stem, std::string_view extension);

}  // namespace bittrue
