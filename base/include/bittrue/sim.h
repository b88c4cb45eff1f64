// Running a model, and reading its layers. Load a Model once, and make a Session of it for each
// thread. A call that fails throws InputError, unless it says otherwise.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array.h"
#include "error.h"
#include "options.h"

namespace bittrue::api {

// "bittrue 0.2.0 (avx2)": the release, and the instruction set that is used by default.
BITTRUE_API std::string Version();

// Changes limits for the whole process, as in "memory=16G,rank=10". The error for a file that
// is past a limit gives its name, and the value "default" restores one. Fails on an unknown name.
BITTRUE_API void SetLimits(const std::string& settings);

// One operation of a model, as reports show it.
struct Layer {
  int index = 0;      // The number that reports and a Key give it.
  std::string op;     // Such as "CONV_2D".
  std::string basis;  // How well its rules are known: "confirmed", "documented" or "assumed".
  std::vector<Tensor> inputs, outputs;  // What it reads and what it writes.
  std::string module;  // Its PyTorch module or its ONNX node's name, if that is known.
};

// A fault of a compiled model that its values alone would hide.
struct Hazard {
  std::string kind;     // A short name, the same for all hazards of its sort.
  std::string message;  // For people: where it is, and what happens.
};

// A model that is ready to run. It is immutable, so threads may share it. Copies are cheap.
class BITTRUE_API Model {
 public:
  // Reads a model file, whose format it recognises by the content, or a folder of C7x artifacts.
  // Throws UnsupportedError if the model needs arithmetic that is not modelled.
  explicit Model(const std::string& path);
  // The same with options. Where a shape depends on the values of an input, `first_frame` must give
  // an array for each input.
  explicit Model(const ModelOptions& options, const std::vector<Array>& first_frame = {});

  // References stay valid for as long as the model, or a copy of it, lives.

  // What the model is for, such as "tflite", "ethos-u55-128" or "tidl".
  const std::string& target() const;
  // The name of the arithmetic in use: the one that was asked for, or the target's own.
  const std::string& arithmetic() const;
  // In the graph's order, by which a Session counts them.
  const std::vector<Tensor>& inputs() const;
  const std::vector<Tensor>& outputs() const;
  // In the order of execution.
  const std::vector<Layer>& layers() const;
  // All that the file numbers, constants too.
  std::vector<Tensor> tensors() const;
  // Fails unless exactly one tensor fits the key, and can hold data.
  Tensor Find(const Key& key) const;
  // Whether a frame's results depend on the frames before it.
  bool stateful() const;

  // How many frames the files or arrays hold. Fails unless they fit the inputs.
  int64_t CountFrames(const InputOptions& options) const;
  // The bytes of each input, frames joined, from a raw, .npy, text or image file for each.
  // Floats in a file are quantised for an integer input. Fails as CountFrames does.
  std::vector<std::vector<uint8_t>> ReadInputs(const InputOptions& options) const;

 private:
  friend class Session;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// One device's memory and state, for one thread at a time. Sessions of one model may run at once.
class BITTRUE_API Session {
 public:
  // In the initial state. It keeps what it needs of `model`, and may outlive it.
  explicit Session(const Model& model);
  // The session that was moved from may only be assigned to or destroyed.
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Copies one frame into input `k`, which keeps it until it is set again. Fails unless there is
  // such an input, and the array has its type and shape.
  void SetInput(size_t k, const Array& array);
  // Runs one frame. State carries over to the next. Fails if a value is out of range, as an index
  // may be, or if a loop goes past a limit.
  void Run();
  // The same, and keeps every layer's outputs for Read.
  void Trace();
  // Puts variables and all other state back as they were before the first frame.
  void ResetState();

  // Views of input or output `k`, which fail if there is none. Their data stays in one place for as
  // long as the session lives, and each frame overwrites an output's.
  Array Input(size_t k) const;
  Array Output(size_t k) const;
  // An input, an output, a constant or a variable; after Trace(), any layer's output too. The data
  // is valid until the next frame. Fails for another tensor, and as Model::Find does.
  Array Read(const Key& key) const;
  // The real value of one stored step, as of the latest frame: TIDL's scales change. Null if the
  // tensor has none, or several. Fails as Model::Find does.
  std::optional<double> Scale(const Key& key) const;

  // Those of the model, and of the frames so far. With one, a device need not give the simulated
  // values.
  std::vector<Hazard> Hazards() const;
  // Where the results so far rest on a rule that is assumed.
  std::vector<std::string> Warnings() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// A copy of an array's values. Fails unless T is the array's type.
template <class T>
std::vector<T> ValuesOf(const Array& array) {
  if (array.dtype != DtypeOf<T>())
    throw InputError("expected " + DtypeOf<T>() + ", found " + array.dtype);
  const T* first = static_cast<const T*>(array.data);
  return {first, first + array.bytes / sizeof(T)};
}

}  // namespace bittrue::api
