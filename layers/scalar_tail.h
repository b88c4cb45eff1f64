// For runtimes whose vector loops compute otherwise than the scalar loops that finish them.
#pragma once

#include <cstdint>

#include "layers/kernel.h"

namespace bittrue {

// An output of `count` elements, made in runs. Each run is whole vectors, then a tail.
struct VectorLoop {
  int64_t count = 0;
  int64_t run_length = 1;
  int lanes = 1;
  size_t element_size = 1;
};

// Takes each run's whole vectors from `body` and the rest from `tail`. Both write one whole output.
Kernel WithScalarTail(Kernel body, Kernel tail, VectorLoop loop);

}  // namespace bittrue
