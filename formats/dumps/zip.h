#pragma once

#include <map>
#include <string>

#include "base/bytes.h"

namespace bittrue {

// The members of a ZIP archive, such as an .npz file, by name.
std::map<std::string, Bytes> ReadZip(ByteSpan file);

}  // namespace bittrue
