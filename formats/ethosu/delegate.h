// The data that ExecuTorch's Ethos-U backend gets for one delegate: a series of named blocks.
#pragma once

#include <functional>

#include "base/bytes.h"
#include "quant/tensor.h"

namespace bittrue::ethosu {

// Where the backend copies one tensor to or from.
struct Port {
  Shape shape;
  int element_size = 1;
  int64_t offset = 0;  // In the scratch. The backend ignores the region that stands beside it.

  int64_t bytes() const { return ElementCount(shape) * element_size; }
};

struct DelegateData {
  // The oldest release of ExecuTorch that writes this form.
  enum class Form {
    k0_4,  // The scratch is stored whole.
    k0_7,  // Shapes have four sizes, and the backend transposes images.
    k1_0,
  };

  Form form = Form::k1_0;
  ByteSpan payload, constants;
  int64_t scratch_bytes = 0;
  std::vector<Port> inputs, outputs;
};

bool IsEthosuBackend(std::string_view id);

// `find` gives the data that an external block names by its key.
DelegateData ReadDelegate(ByteSpan blob, const std::function<ByteSpan(std::string_view)>& find);
Bytes WriteDelegate(const DelegateData& delegate);

}  // namespace bittrue::ethosu
