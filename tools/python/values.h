// The library's values as Python's. bittrue/_core.pyi gives their types.
#pragma once

#include <nanobind/nanobind.h>

#include "base/include/bittrue/sim.h"
#include "formats/tflite/reader.h"
#include "sim/ethosu/layout.h"
#include "tools/api/commands/arrays.h"

namespace bittrue::python {

namespace nb = nanobind;

// Names in a model need not be valid UTF-8.
inline nb::object ToPython(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

template <class Number>
requires std::is_arithmetic_v<Number> nb::object ToPython(Number number) {
  return nb::cast(number);
}

template <class T>
nb::object ToPython(const std::vector<T>& items);

inline nb::object ToPython(const std::map<std::string, int>& numbers) {
  nb::dict dictionary;
  for (const auto& [name, number] : numbers) dictionary[ToPython(name)] = number;
  return dictionary;
}

// One of the dataclasses of bittrue/graph.py, with its fields in order.
template <class... Field>
nb::object Record(const char* name, const Field&... fields);

inline nb::object ToPython(const api::Tensor& tensor) {
  return Record("make_tensor", tensor.index, tensor.name, tensor.dtype, tensor.shape, tensor.scales,
                tensor.zero_points, tensor.axis, tensor.id);
}

inline nb::object ToPython(const api::Layer& layer) {
  return Record("Layer", layer.index, layer.op, layer.basis, layer.inputs, layer.outputs,
                layer.module);
}

inline nb::object ToPython(const api::Hazard& hazard) {
  return Record("Hazard", hazard.kind, hazard.message);
}

inline nb::object ToPython(const tflite::Signature& signature) {
  return Record("Signature", signature.key, signature.subgraph, signature.inputs,
                signature.outputs);
}

inline nb::object ToPython(const graph::Tensor& stored) {
  return Record("StoredTensor", commands::PublicTensor(stored.info, -1, kNoTensor), stored.dynamic,
                stored.is_variable, stored.is_resource, stored.unsupported);
}

inline nb::object ToPython(const graph::Subgraph& graph) {
  return Record("StoredGraph", graph.tensors, graph.inputs, graph.outputs);
}

inline nb::object ToPython(const graph::Model& model) {
  return Record("StoredModel", model.subgraphs, tflite::ReadSignatures(model),
                ethosu::HasCalls(model));
}

template <class T>
nb::object ToPython(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(ToPython(item));
  return nb::tuple(list);
}

template <class... Field>
nb::object Record(const char* name, const Field&... fields) {
  return nb::module_::import_("bittrue.graph").attr(name)(ToPython(fields)...);
}

}  // namespace bittrue::python
