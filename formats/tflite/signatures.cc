
#include "base/error.h"
#include "formats/flatbuffer_vectors.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/signatures_generated.h"

namespace bittrue::tflite {
namespace {

std::map<std::string, int> ReadPorts(
    const flatbuffers::Vector<flatbuffers::Offset<signature_wire::Port>>* stored,
    const graph::Subgraph& graph) {
  std::map<std::string, int> ports;
  for (uint32_t i = 0; i < Length(stored); ++i) {
    const signature_wire::Port& port = *stored->Get(i);
    Require(port.tensor() < graph.tensors.size(), "expected a tensor index below {}, found {}",
            graph.tensors.size(), port.tensor());
    ports[flatbuffers::GetString(port.name())] = static_cast<int>(port.tensor());
  }
  return ports;
}

}  // namespace

std::vector<Signature> ReadSignatures(const graph::Model& model) {
  const ByteSpan file = model.file;
  flatbuffers::Verifier verifier = VerifierOf(file);
  Require(signature_wire::VerifyModelBuffer(verifier), "its signatures do not fit inside the file");
  const auto* stored = signature_wire::GetModel(file.data())->signatures();
  std::vector<Signature> signatures;
  size_t name_bytes = 0;
  for (uint32_t i = 0; i < Length(stored); ++i) {
    const signature_wire::Signature& each = *stored->Get(i);
    AtPlace(fmt::format("signature {}", i), [&] {
      Require(each.subgraph() < model.subgraphs.size(), "expected a subgraph below {}, found {}",
              model.subgraphs.size(), each.subgraph());
      // Tables may share a string, so a small file could name far more text than it holds.
      name_bytes += Length(each.key());
      for (const auto* ports : {each.inputs(), each.outputs()}) {
        for (uint32_t k = 0; k < Length(ports); ++k) name_bytes += Length(ports->Get(k)->name());
      }
      Require(name_bytes <= 16 * file.size(), "its names are far longer than the file");
      const graph::Subgraph& graph = model.subgraphs[each.subgraph()];
      signatures.push_back({flatbuffers::GetString(each.key()), static_cast<int>(each.subgraph()),
                            ReadPorts(each.inputs(), graph), ReadPorts(each.outputs(), graph)});
    });
  }
  return signatures;
}

}  // namespace bittrue::tflite
