// A layer is first a description: a plain struct that knows no file format. Preparing it gives a
// Kernel. Descriptions are checked by whoever builds them; kernels trust them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace bittrue {

class Workers;

// Of a tensor that a kernel keeps in its scratch.
inline constexpr size_t kScratchAlignment = 64;

// Dense tensors, aligned to their element size. Outputs never overlap inputs.
struct Operands {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  void* scratch = nullptr;     // Kernel::scratch_bytes of unspecified content.
  Workers* workers = nullptr;  // Threads that may help, if any.

  template <class T>
  const T* Input(size_t index = 0) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* Output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

// Immutable once made, so that threads can share it.
struct Kernel {
  std::function<void(const Operands&)> run;
  size_t scratch_bytes = 0;
  bool by_position = false;  // Its rule depends on where an element lies, as in a loop's tail.
};

// Each description's header declares its RunReference().
template <class Description>
Kernel ReferenceKernel(Description description) {
  return {[layer = std::move(description)](const Operands& operands) {
    RunReference(layer, operands);
  }};
}

// A kernel of one input, and the size of its one output.
struct Preamble {
  Kernel kernel;
  size_t output_bytes = 0;
};

// Passes each input through its preamble, and runs `kernel` on what they give.
Kernel WithPreambles(std::vector<Preamble> preambles, Kernel kernel);

// An output of `count` elements, made in runs. Each run is whole vectors, then a tail.
struct VectorLoop {
  int64_t count = 0;
  int64_t run_length = 1;
  int lanes = 1;
  size_t element_size = 1;
};

// For runtimes whose vector loops compute otherwise than the scalar loops that finish them. Takes
// each run's whole vectors from `body` and the rest from `tail`. Both write one whole output.
Kernel WithScalarTail(Kernel body, Kernel tail, VectorLoop loop);

// Runs a kernel outside a session, with scratch of its own.
void RunOnce(const Kernel& kernel, const std::vector<const void*>& inputs,
             const std::vector<void*>& outputs);

}  // namespace bittrue
