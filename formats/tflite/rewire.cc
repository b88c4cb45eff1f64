
#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "formats/ethosu/containers.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"

namespace bittrue::tflite {
namespace {

// Field numbers, by table.
constexpr int kModelSubgraphs = 2, kModelSignatures = 7;
constexpr int kGraphTensors = 0, kGraphOutputs = 2, kGraphOperators = 3;
constexpr int kSignatureOutputs = 1, kSignatureGraph = 4;
constexpr int kEntryName = 0, kEntryTensor = 1;

// A FlatBuffer by byte positions. The reader's verifier skips signatures, so reads are checked.
class Editor {
 public:
  explicit Editor(Bytes file) : bytes_(std::move(file)) {}

  template <class T = uint32_t>
  T Get(size_t at) const {
    return LoadAt<T>(Span(at, sizeof(T)).data());
  }
  size_t Follow(size_t at) const { return at + Get(at); }
  // 0 if the table leaves the field out.
  size_t Field(size_t table, int field) const {
    const size_t fields = table - Get<int32_t>(table);
    const size_t entry = 4 + size_t{2} * field;
    const size_t offset = entry < Get<uint16_t>(fields) ? Get<uint16_t>(fields + entry) : 0;
    return offset == 0 ? 0 : table + offset;
  }
  uint32_t Scalar(size_t table, int field) const {
    return Field(table, field) == 0 ? 0 : Get(Field(table, field));
  }
  std::string Text(size_t table, int field) const {
    if (Field(table, field) == 0) return "";
    const size_t text = Follow(Field(table, field));
    return std::string(AsText(Span(text + 4, Get(text))));
  }
  // Where each element of a vector of words lies.
  std::vector<size_t> Elements(size_t table, int field) const {
    if (Field(table, field) == 0) return {};
    const size_t vector = Follow(Field(table, field));
    std::vector<size_t> elements(Span(vector + 4, size_t{4} * Get(vector)).size() / 4);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = vector + 4 + 4 * i;
    return elements;
  }

  void Set(size_t at, uint32_t word) { std::memcpy(&bytes_[at], &word, sizeof(word)); }
  void Point(size_t at, size_t target) { Set(at, static_cast<uint32_t>(target - at)); }
  size_t AddVector(ByteSpan elements, size_t count) {
    const size_t start = Add(AsBytes(std::vector{static_cast<uint32_t>(count)}));
    Add(elements);
    return start;
  }
  size_t AddWords(const std::vector<int>& words) { return AddVector(AsBytes(words), words.size()); }
  // Its first `words` fields lie one after another from byte 4, and start as 0.
  size_t AddTable(int words) {
    const auto size = [](int bytes) { return static_cast<uint16_t>(bytes); };
    std::vector<uint16_t> fields = {size(4 + 2 * words), size(4 + 4 * words)};
    for (int i = 0; i < words; ++i) fields.push_back(size(4 + 4 * i));
    const size_t start = Add(AsBytes(fields));
    const size_t table = Add(AsBytes(std::vector<uint32_t>(words + 1)));
    Set(table, static_cast<uint32_t>(table - start));
    return table;
  }

  Bytes Take() {
    if (bytes_.size() >= INT32_MAX) Refuse("a model of 2 GiB or more cannot be probed");
    return std::move(bytes_);
  }

 private:
  ByteSpan Span(size_t at, size_t count) const {
    Require(at <= bytes_.size() && count <= bytes_.size() - at,
            "a table points past the end of the file: it is truncated or damaged");
    return ByteSpan(bytes_).subspan(at, count);
  }
  size_t Add(ByteSpan data) {
    bytes_.resize(RoundUp<size_t>(bytes_.size(), 4));
    bytes_.insert(bytes_.end(), data.begin(), data.end());
    return bytes_.size() - data.size();
  }

  Bytes bytes_;
};

// An output that the signature already has keeps its name.
void SetSignatureOutputs(Editor& editor, size_t signature, const std::vector<int>& outputs) {
  if (editor.Field(signature, kSignatureOutputs) == 0) return;
  std::vector<std::pair<std::string, int>> entries;
  std::set<int> unnamed(outputs.begin(), outputs.end());
  for (const size_t element : editor.Elements(signature, kSignatureOutputs)) {
    const size_t entry = editor.Follow(element);
    const auto tensor = static_cast<int>(editor.Scalar(entry, kEntryTensor));
    if (std::find(outputs.begin(), outputs.end(), tensor) == outputs.end()) continue;
    entries.emplace_back(editor.Text(entry, kEntryName), tensor);
    unnamed.erase(tensor);
  }
  for (const int tensor : unnamed) entries.emplace_back(fmt::format("tensor_{}", tensor), tensor);

  const size_t list = editor.AddWords(std::vector<int>(entries.size()));
  editor.Point(editor.Field(signature, kSignatureOutputs), list);
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto& [name, tensor] = entries[i];
    const size_t entry = editor.AddTable(2);
    editor.Point(list + 4 + 4 * i, entry);
    editor.Set(editor.Field(entry, kEntryTensor), tensor);
    const size_t text = editor.AddVector(AsBytes(name + '\0'), name.size());
    editor.Point(editor.Field(entry, kEntryName), text);
  }
}

// TFLite Micro finds room for all tensors that no operator uses at once, which could fill its
// arena.
void DropOperators(Editor& editor, size_t table, const graph::Subgraph& graph, size_t kept,
                   const std::vector<int>& outputs) {
  editor.Set(editor.Follow(editor.Field(table, kGraphOperators)), static_cast<uint32_t>(kept));
  std::set<int> used(graph.inputs.begin(), graph.inputs.end());
  used.insert(outputs.begin(), outputs.end());
  for (const graph::Operator& op : std::span(graph.operators).first(kept)) {
    for (const std::vector<int>* list : {&op.inputs, &op.outputs, &op.intermediates})
      used.insert(list->begin(), list->end());
  }
  const size_t empty = editor.AddTable(1);
  const size_t shape = editor.AddWords({0});
  editor.Point(editor.Field(empty, 0), shape);
  const std::vector<size_t> tensors = editor.Elements(table, kGraphTensors);
  for (int tensor = 0; tensor < std::ssize(tensors); ++tensor) {
    if (!used.contains(tensor) && graph.tensors[tensor].data.empty())
      editor.Point(tensors[tensor], empty);
  }
}

}  // namespace

Bytes WithOutputs(Bytes file, const std::vector<int>& outputs, std::optional<size_t> operators) {
  const std::shared_ptr<const graph::Model> model = ReadModel(file);
  Editor editor(std::move(file));
  const size_t root = editor.Follow(0);
  const size_t graph = editor.Follow(editor.Elements(root, kModelSubgraphs)[0]);
  Require(editor.Field(graph, kGraphOutputs) != 0, "the model has no list of outputs");
  editor.Point(editor.Field(graph, kGraphOutputs), editor.AddWords(outputs));
  if (operators && *operators < model->subgraphs[0].operators.size())
    DropOperators(editor, graph, model->subgraphs[0], *operators, outputs);
  for (const size_t element : editor.Elements(root, kModelSignatures)) {
    const size_t signature = editor.Follow(element);
    if (editor.Scalar(signature, kSignatureGraph) == 0)
      SetSignatureOutputs(editor, signature, outputs);
  }
  // A stored memory plan would reuse the new outputs' memory. An offset of -1 leaves a tensor to
  // the runtime's planner; the three words before the offsets are a header.
  const auto plan = model->metadata.find(ethosu::kArenaOffsets);
  if (plan != model->metadata.end() && !plan->second.empty()) {
    const size_t start = plan->second.data() - model->file.data();
    for (size_t at = 12; at + 4 <= plan->second.size(); at += 4) editor.Set(start + at, UINT32_MAX);
  }
  return editor.Take();
}

}  // namespace bittrue::tflite
