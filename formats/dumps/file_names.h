// What the name of a dump file says about its content.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace bittrue {

// Lower case, with each run of characters other than letters and digits as one underscore. A
// tensor's name and the file name made from it have the same plain form.
std::string PlainForm(std::string_view name);

struct DumpName {
  std::string stem;                     // Without the extension.
  std::optional<int64_t> layer;         // op7, layer_07, node-7
  std::optional<int64_t> tensor;        // tensor_34, t34
  std::optional<int64_t> number;        // A leading number with no keyword: 007_conv
  std::optional<int64_t> model_input;   // input, input_0
  std::optional<int64_t> model_output;  // output, output_0
  std::optional<int64_t> slot;          // Which of the layer's outputs: op7_1, op7_out1
  std::string rest;                     // What follows the first index, in plain form.
  bool of_input = false;                // The layer's input: op7_in, layer_7_input_1
  bool only_index = false;              // The name holds nothing but that index.

  bool claims_a_tensor() const { return layer || tensor || model_output; }
};

// That of a raw or .npy file.
bool HasArrayExtension(const Path& path);
// Null for any other file.
std::optional<DumpName> ParseDumpName(const Path& path);

struct FrameInPath {
  int64_t number = 0;
  std::string stem;         // The file's, without the frame.
  bool says_frame = false;  // Its word is "frame" itself, and not "run" or the like.
};

// In the file's name or the two folders above it: frame_2, run2, sample-002, or a folder's bare 2.
std::optional<FrameInPath> FindFrameInPath(const Path& path);

struct DumpFile {
  Path path;
  Path relative;  // From the folder that was given; for a file given by itself, its name.
  bool given_alone = false;
  bool is_regular = true;  // False for a pipe, a device or a broken link.
};

// Whose values a file holds, by its name and those of its folders.
enum class Owner {
  kDevice,
  kUnclear,   // reference_board/, layer_1_ref_kernel
  kExpected,  // expectedOutput0, golden/, output_0_ref
};
Owner OwnerOf(const DumpFile& file);

// Whether it only describes a dump: output_0.md5, SHA256SUMS, output_0_shape.txt.
bool IsSideFile(const Path& path);

// The given files, and all below the given folders but hidden ones, in a fixed order.
std::vector<DumpFile> ListDumpFiles(const std::vector<Path>& paths);

}  // namespace bittrue
