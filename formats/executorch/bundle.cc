#include "formats/executorch/bundle.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "base/text.h"

namespace bittrue::executorch {
namespace {

// Appends one frame of a test to each of `frames`.
void AddFrame(const flatbuffers::Vector<flatbuffers::Offset<pte::TestValue>>* values,
              const graph::Subgraph& graph, const std::vector<int>& ends,
              std::vector<Bytes>& frames, std::string& fault) {
  std::vector<const pte::TestTensor*> tensors;
  for (uint32_t i = 0; i < Length(values); ++i) {
    if (const auto* tensor = values->Get(i)->content_as_Tensor()) tensors.push_back(tensor);
  }
  Require(tensors.size() == ends.size(), "expected {}, found {}",
          Counted(std::ssize(ends), "tensor"), tensors.size());
  frames.resize(ends.size());
  for (size_t k = 0; k < ends.size(); ++k) {
    const TensorInfo& info = graph.tensors[ends[k]].info;
    graph::Tensor found;
    SetType(tensors[k]->type(), found);
    const ByteSpan data = SpanOf(tensors[k]->data());
    Require(found.info.type == info.type && data.size() == info.bytes(),
            "expected {} for {}, found {} bytes of {}", Describe(info), info.name, data.size(),
            Name(found.info.type));
    Append(frames[k], data);
    // The runtime copies the bytes as they are.
    const graph::Tensor& end = graph.tensors[ends[k]];
    const ByteSpan order = SpanOf(tensors[k]->axis_order());
    if (order.size() == end.axis_order.size() &&
        !graph::LiesAs(end, {order.begin(), order.end()})) {
      fault = fmt::format(
          "its tests have {} with the axes in the order {}, and its program in the order {}, so a "
          "device fails them",
          info.name, fmt::join(order, ","), fmt::join(end.axis_order, ","));
    }
  }
}

}  // namespace

void ReadTests(const pte::Bundle& bundle, size_t file_bytes, graph::Model& model) {
  const graph::Subgraph& graph = model.subgraphs[0];
  graph::Tests& tests = model.tests;
  for (uint32_t i = 0; i < Length(bundle.suites()); ++i) {
    const pte::Tests& suite = *bundle.suites()->Get(i);
    if (flatbuffers::GetStringView(suite.method()) != model.entry_point) continue;
    for (uint32_t k = 0; k < Length(suite.tests()); ++k) {
      AtPlace(fmt::format("bundled test {}", k), [&] {
        const pte::Test& test = *suite.tests()->Get(k);
        AddFrame(test.inputs(), graph, graph.inputs, tests.inputs, tests.fault);
        if (k == 0 ? Length(test.outputs()) > 0 : !tests.expected.empty())
          AddFrame(test.outputs(), graph, graph.outputs, tests.expected, tests.fault);
        size_t bytes = 0;
        for (const auto* list : {&tests.inputs, &tests.expected}) {
          for (const Bytes& frames : *list) bytes += frames.size() + 1;
        }
        Require(bytes <= file_bytes, "the tests have more data than the file");
      });
    }
    return;
  }
}

}  // namespace bittrue::executorch
