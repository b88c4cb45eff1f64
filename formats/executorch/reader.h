// formats/executorch/ reads one method of an ExecuTorch program into a graph::Model, and writes
// such a graph back. Kernels keep their names and arguments, tensors have their axes in the order
// of memory, and an Ethos-U delegate becomes the operator that Vela writes in a .tflite file.
// sim/load/ and the editors call it.
#pragma once

#include "base/files.h"
#include "formats/graph/model.h"

namespace bittrue::executorch {

inline constexpr std::string_view kExtension = ".pte";
inline bool IsProgram(const graph::Model& model) { return model.extension == kExtension; }

// The reader's own operators, for what the runtime does between its instructions.
inline constexpr std::string_view kView = "executorch::view";  // The same planned bytes.
// The Ethos-U backend's copies, where they are more than a tensor's one use.
inline constexpr std::string_view kCopyIn = "executorch::copy_in";
inline constexpr std::string_view kToNhwc = "executorch::to_nhwc";
inline constexpr std::string_view kToNchw = "executorch::to_nchw";
inline constexpr std::string_view kDropPadding = "executorch::drop_padding";
// For outputs that a delegate does not give. Its arguments are a hazard's kind and message.
inline constexpr std::string_view kUnwritten = "executorch::unwritten";
// With the backend's name, for a delegate that bittrue cannot run.
inline constexpr std::string_view kOtherDelegate = "delegate:";

// Whether it is an instruction of the program that calls a kernel.
inline bool IsKernel(const graph::Operator& op) {
  return op.name.find("::") != std::string::npos && !op.name.starts_with("executorch::") &&
         op.options.tosa == nullptr;
}

// The kind of a kUnwritten that stands for one output of the delegate before it.
inline constexpr std::string_view kLostOutput = "lost_output";
inline bool IsLostOutput(const graph::Operator& op) {
  return op.name == kUnwritten && op.options.arguments[0].text == kLostOutput;
}

// Of a program, or of a bundle: a .bpte file, which has a program and tests.
bool HasIdentifier(ByteSpan file);
bool IsBundle(ByteSpan file);
// Of either, where these bytes start with one. 0 if it is cut or damaged.
size_t StoredSize(ByteSpan bytes);

struct ReadOptions {
  std::string method;            // By default `forward`, or else the first that computes.
  std::vector<Path> data_files;  // The .ptd files that may hold its external data.
  std::string npu;               // For command streams that name none.
};

std::shared_ptr<graph::Model> ReadProgram(Bytes file, const ReadOptions& options = {});

}  // namespace bittrue::executorch
