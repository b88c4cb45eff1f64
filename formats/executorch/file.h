// The three files of ExecuTorch, down to their tables and the data behind them.
#pragma once

#include <map>
#include <optional>

#include "base/files.h"
#include "formats/executorch/program_generated.h"
#include "formats/flatbuffer_vectors.h"
#include "formats/graph/model.h"

namespace bittrue::executorch {

template <class T>
const T& Item(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
              const char* what) {
  Require(index >= 0 && index < Length(list), "expected {} below {}, found {}", what, Length(list),
          index);
  return *list->Get(static_cast<uint32_t>(index));
}

// PyTorch's numbers for types. For one that bittrue lacks, `tensor` gets a stand-in of its size.
void SetType(int code, graph::Tensor& tensor);
int CodeOf(ElementType type);

// Fails unless it verifies.
const pte::Bundle& BundleIn(ByteSpan file);

class ProgramFile {
 public:
  // It is `model.file`. A key is looked for in it and then in the `data_files`; those that are
  // needed join the model's files.
  ProgramFile(graph::Model& model, std::vector<Path> data_files);

  const pte::Program& tables() const { return *tables_; }
  ByteSpan BlobOf(const pte::Backend& backend) const;
  // A constant's value, or the first value of a planned tensor. Null if the file has none.
  std::optional<ByteSpan> DataOf(const pte::Tensor& tensor, size_t bytes);
  ByteSpan Find(std::string_view key);

 private:
  struct Found {
    ByteSpan data;
    Path file;
    Path rival;  // Another file, which has other data under the key.
  };

  ByteSpan SegmentAt(int64_t index) const;
  ByteSpan PartAt(const pte::Parts* parts, size_t index, size_t bytes) const;
  void ReadDataFile(const Path& path);

  graph::Model& model_;
  const pte::Program* tables_;
  std::vector<Path> unread_;
  std::map<std::string_view, int64_t> own_keys_;
  std::map<std::string_view, Found> external_;
};

}  // namespace bittrue::executorch
