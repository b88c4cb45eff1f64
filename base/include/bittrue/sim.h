// Running a model, and reading its layers. Every failure is an Error.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array.h"
#include "error.h"
#include "options.h"

namespace bittrue::api {

// "bittrue 0.1.0 (avx2)": the release, and the instruction set that is used by default.
BITTRUE_API std::string Version();

// Changes limits for the whole process, as in "memory=16G,rank=10".
BITTRUE_API void SetLimits(const std::string& settings);

struct Layer {
  int index = 0;
  std::string op;
  std::string basis;  // How well its rules are known: "confirmed", "documented" or "assumed".
  std::vector<Tensor> inputs, outputs;
};

// A fault of a compiled model that its values alone would hide.
struct Hazard {
  std::string kind, message;
};

// Immutable, so threads may share it. Copies are cheap.
class BITTRUE_API Model {
 public:
  // Recognises the format by its content.
  explicit Model(const std::string& path);
  // Where a shape depends on the values of an input, it is that of `first_frame`.
  explicit Model(const ModelOptions& options, const std::vector<Array>& first_frame = {});

  const std::string& target() const;
  const std::string& arithmetic() const;
  const std::vector<Tensor>& inputs() const;
  const std::vector<Tensor>& outputs() const;
  const std::vector<Layer>& layers() const;
  // All that the file numbers.
  std::vector<Tensor> tensors() const;
  Tensor Find(const Key& key) const;
  // Whether a frame's results depend on the frames before it.
  bool stateful() const;

  // Fails unless the files or arrays fit the inputs.
  int64_t CountFrames(const InputOptions& options) const;
  // The bytes of each input, frames joined, from a raw, .npy, text or image file for each.
  std::vector<std::vector<uint8_t>> ReadInputs(const InputOptions& options) const;

 private:
  friend class Session;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// One device's memory and state, for one thread at a time.
class BITTRUE_API Session {
 public:
  explicit Session(const Model& model);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Copies it. Fails unless it has the input's type and shape. An input keeps its value.
  void SetInput(size_t k, const Array& array);
  // Runs one frame.
  void Run();
  // The same, and keeps every layer's outputs.
  void Trace();
  void ResetState();

  // Their data stays in one place for as long as the session lives.
  Array Input(size_t k) const;
  Array Output(size_t k) const;
  // An input, an output, a constant or a variable; after Trace(), any layer's output too. The data
  // is valid until the next frame.
  Array Read(const Key& key) const;
  // The real value of one stored step, as of the latest frame: TIDL's scales change. Null if the
  // tensor has none, or several.
  std::optional<double> Scale(const Key& key) const;

  // So far. With one, a device need not give the simulated values.
  std::vector<Hazard> Hazards() const;
  // Where the results so far rest on a rule that is assumed.
  std::vector<std::string> Warnings() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// A copy. Fails unless T is the array's type.
template <class T>
std::vector<T> ValuesOf(const Array& array) {
  if (array.dtype != DtypeOf<T>())
    throw InputError("expected " + DtypeOf<T>() + ", found " + array.dtype);
  const T* first = static_cast<const T*>(array.data);
  return {first, first + array.bytes / sizeof(T)};
}

}  // namespace bittrue::api
