// A fuzzer's input is one string of bytes. Here it stands for several files.
#pragma once

#include <map>
#include <string>

#include "base/files.h"

namespace bittrue::fuzz {

// By relative path. The entry ".case" is no file: it names the case in vectors/ that dumps are of.
using Bundle = std::map<std::string, Bytes>;
inline constexpr char kCaseEntry[] = ".case";

// Each file is its name and a zero byte, then any number of: a count and so many bytes, and a count
// of zeros. No zeros end it. So a TIDL network, which is nearly all zeros, stays small.
Bytes Pack(const Bundle& files);
// Leaves out what is malformed, and names that could leave the folder.
Bundle Unpack(ByteSpan packed);

// Files in a folder named *.npz become the members of an archive, with sound checksums.
void WriteBundle(const Bundle& files, const Path& folder);

}  // namespace bittrue::fuzz
