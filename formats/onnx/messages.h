// What the reader and the writer share. Only they include the protocol buffers.
#pragma once

#include <optional>

#include "formats/graph/model.h"
#include "formats/onnx/schema.pb.h"

namespace bittrue::onnx {

// From this version of the format on, an initializer that is listed as an input is only a default.
inline constexpr int64_t kFirstWithHiddenInitializers = 4;

void ParseMessage(ByteSpan file, proto::ModelProto& message);

// Sets the tensor's type, or else says that it is unsupported.
void SetType(graph::Tensor& tensor, int64_t code);
int CodeOf(ElementType type);

// Copies the values of initializers into a model's storage.
class ConstantReader {
 public:
  ConstantReader(graph::Model& model, std::optional<Path> path)
      : model_(model), path_(std::move(path)) {}

  graph::Tensor Read(const proto::TensorProto& stored);

 private:
  Bytes ReadExternal(const proto::TensorProto& stored, size_t bytes);
  Path Locate(const std::string& location) const;

  graph::Model& model_;
  std::optional<Path> path_;
  double external_bytes_ = 0;
};

}  // namespace bittrue::onnx
