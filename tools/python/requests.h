// Fills the public API's requests from Python's keyword arguments.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/lines.h"
#include "tools/api/commands/commands.h"

namespace bittrue::python {

namespace nb = nanobind;

// Each Convert returns false for a value of another type.

inline bool Convert(nb::handle value, std::string& text) {
  PyObject* encoded = nullptr;
  if (!nb::isinstance<nb::bytes>(value) && PyUnicode_FSConverter(value.ptr(), &encoded) == 0) {
    PyErr_Clear();
    return false;
  }
  const auto bytes =
      encoded == nullptr ? nb::borrow<nb::bytes>(value) : nb::steal<nb::bytes>(encoded);
  text.assign(bytes.c_str(), bytes.size());
  return true;
}

template <class Number>
requires std::is_arithmetic_v<Number>
bool Convert(nb::handle value, Number& number) {
  const bool is_text = nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value);
  if (is_text || (std::is_integral_v<Number> && PyIndex_Check(value.ptr()) == 0)) return false;
  return nb::try_cast(value, number);
}

// NumPy's name for a buffer's elements, which NumPy itself is slow to give. Empty for an odd type.
inline std::string DtypeOfBuffer(const Py_buffer& buffer) {
  if (std::strlen(buffer.format) != 1) return "";
  const char code = buffer.format[0];
  if (code == '?') return "bool";
  const char* kind = std::strchr("bhilq", code) != nullptr   ? "int"
                     : std::strchr("BHILQ", code) != nullptr ? "uint"
                     : code == 'f'                           ? "float"
                                                             : nullptr;
  return kind == nullptr ? "" : kind + std::to_string(8 * buffer.itemsize);
}

// A view of a contiguous NumPy array, which the caller keeps alive.
inline bool Convert(nb::handle value, api::Array& array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(value.ptr(), &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0) {
    array = {DtypeOfBuffer(buffer),
             {buffer.shape, buffer.shape + buffer.ndim},
             buffer.buf,
             static_cast<size_t>(buffer.len)};
    PyBuffer_Release(&buffer);
  }
  PyErr_Clear();
  if (array.dtype.empty()) array.dtype = nb::str(nb::handle(nb::getattr(value, "dtype"))).c_str();
  return true;
}

// A layer's index, a name, a layer's index and a position, or a Tensor.
inline api::Key KeyOf(nb::handle value) {
  int number = 0, position = 0;
  if (!nb::isinstance<nb::bool_>(value) && Convert(value, number)) return number;
  if (std::string name; nb::isinstance<nb::str>(value) && Convert(value, name)) return name;
  if (nb::isinstance<nb::tuple>(value) && nb::len(value) == 2 && Convert(value[0], number) &&
      Convert(value[1], position))
    return {number, position};
  if (api::Tensor tensor; Convert(nb::getattr(value, "id", nb::none()), tensor.id)) return tensor;
  PyErr_Format(PyExc_TypeError, "expected a layer's index, (index, output) or a name, found %R",
               value.ptr());
  throw nb::python_error();
}

inline bool Convert(nb::handle value, std::vector<std::pair<api::Key, api::Array>>& arrays) {
  for (const auto [key, array] : nb::cast<nb::dict>(value))
    Convert(array, arrays.emplace_back(KeyOf(key), api::Array()).second);
  return true;
}

inline bool Convert(nb::handle value, std::map<std::string, std::string>& files) {
  if (!nb::isinstance<nb::dict>(value)) return false;
  for (const auto [key, file] : nb::borrow<nb::dict>(value)) {
    if (std::string format; !Convert(key, format) || !Convert(file, files[format])) return false;
  }
  return true;
}

template <class T>
bool Convert(nb::handle value, std::optional<T>& maybe) {
  return Convert(value, maybe.emplace());
}

// One item stands for a list of it.
template <class T>
bool Convert(nb::handle value, std::vector<T>& list) {
  if (PySequence_Check(value.ptr()) == 0 || nb::isinstance<nb::str>(value) ||
      nb::isinstance<nb::bytes>(value))
    return !std::is_same_v<T, api::Shape> && Convert(value, list.emplace_back());
  for (const nb::handle item : value) {
    if (std::is_same_v<T, api::Shape> && PySequence_Check(item.ptr()) == 0) return false;
    if (!Convert(item, list.emplace_back())) return false;
  }
  return true;
}

// A request takes an empty text for an option that was left out, which would turn a check off.
template <class T>
bool HasEmptyText(const T& field) {
  if constexpr (std::is_same_v<T, std::string>) {
    return Trimmed(field, " \t\r\n").empty();
  } else if constexpr (requires { field.has_value(); }) {
    return field && HasEmptyText(*field);
  } else if constexpr (requires { field.second; }) {
    return HasEmptyText(field.second);
  } else if constexpr (requires { field.begin(); }) {
    return std::ranges::any_of(field, [](const auto& item) { return HasEmptyText(item); });
  } else {
    return false;
  }
}

// Takes each option out of a copy of the dictionary. None leaves the default.
class Keywords {
 public:
  explicit Keywords(const nb::dict& given) : left_(nb::cast<nb::dict>(given.attr("copy")())) {}

  template <class T>
  Keywords& operator()(const char* name, T& field) {
    const nb::object value = Take(name);
    if (value.is_none()) return *this;
    if (!Convert(value, field)) {
      PyErr_Format(PyExc_TypeError, "%s cannot be %.200R", name, value.ptr());
      throw nb::python_error();
    }
    Require(!HasEmptyText(field), "expected a value for {}, found an empty one", name);
    return *this;
  }

  // A number of bytes, or a text such as "128K".
  Keywords& Size(const char* name, std::optional<int64_t>& bytes) {
    if (const nb::object value = Take(name); !value.is_none())
      bytes = ParseSize(nb::str(value).c_str(), name);
    return *this;
  }

  void RequireNoOthers() const {
    if (left_.empty()) return;
    PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", (*left_.begin()).first.ptr());
    throw nb::python_error();
  }

 private:
  nb::object Take(const char* name) { return left_.attr("pop")(name, nb::none()); }

  nb::dict left_;
};

// clang-format off
inline void Fill(Keywords& take, api::ModelOptions& to) {
  api::TidlOptions& tidl = to.tidl;
  take("model", to.model)("content", to.content)("arithmetic", to.arithmetic)
      ("kernels", to.kernels)("threads", to.threads)("source", to.source)("debug_db", to.debug_db)
      ("input_shapes", to.input_shapes)("resize_fixed", to.resize_fixed)("signature", to.signature)
      ("params", tidl.params)("root", tidl.root)("group", tidl.group)("pipeline", tidl.pipeline)
      ("frames", tidl.frames)("preprocess", tidl.preprocess)("input_q", tidl.input_q)
      ("quant_history1", tidl.quant_history1)("quant_history2", tidl.quant_history2)
      ("quant_margin", tidl.quant_margin)("execution_objects", tidl.execution_objects)
      ("stored_ranges", tidl.stored_ranges)("embedded", to.embedded)("npu", to.stream.npu)
      ("weights", to.stream.weights)("embedded_weights", to.stream.embedded_weights)
      ("regions", to.stream.regions)("stream_inputs", to.stream.inputs)
      ("stream_outputs", to.stream.outputs);
}

inline void Fill(Keywords& take, api::InputOptions& to) {
  take("inputs", to.inputs)("input_arrays", to.input_arrays)("resize", to.image.resize)
      ("channel_order", to.image.channel_order)("mean", to.image.mean)("scale", to.image.scale);
}

inline void Fill(Keywords& take, api::ReportOptions& to) {
  take("reports", to.reports)("maps", to.maps)("force", to.force);
}

template <class... Base, class Request>
void FillBases(Keywords& take, Request& to) {
  (Fill(take, static_cast<Base&>(to)), ...);
}

inline void Fill(Keywords& take, api::JudgingOptions& to) {
  FillBases<api::ModelOptions, api::InputOptions, api::ReportOptions>(take, to);
  take("tolerance", to.tolerances)("require_all", to.require_all)("no_diagnosis", to.no_diagnosis);
}

inline void Fill(Keywords& take, api::CompareRequest& to) {
  FillBases<api::JudgingOptions>(take, to);
  take("dumps", to.dumps)("dump_arrays", to.dump_arrays)("arena_dumps", to.arena_dumps)
      ("against", to.against)("artifacts", to.artifacts)("heading", to.heading)("match", to.match)
      ("partial", to.partial)("show_log", to.show_log);
}

inline void Fill(Keywords& take, api::VerifyRequest& to) {
  FillBases<api::JudgingOptions>(take, to);
  take("compiled", to.compiled)("seed", to.seed);
}

inline void Fill(Keywords& take, api::CheckRequest& to) {
  FillBases<api::ModelOptions, api::ReportOptions>(take, to);
  take("target", to.target)("runtime", to.runtime)("layers", to.layers)("log", to.log)
      ("known_good", to.known_good)("deny", to.deny)("max_subgraphs", to.max_subgraphs)
      .Size("arena", to.arena).Size("sram", to.sram)
      .Size("param_heap", to.param_heap).Size("network_heap", to.network_heap);
}

inline void Fill(Keywords& take, api::AccuracyRequest& to) {
  FillBases<api::ModelOptions, api::InputOptions, api::ReportOptions>(take, to);
  take("float_model", to.float_model)("raw_is_quantised", to.raw_is_quantised)
      ("reset_state", to.reset_state)("labels", to.labels)("label_values", to.label_values)
      ("classes", to.classes)("folder_labels", to.folder_labels)("label_offset", to.label_offset)
      ("label_output", to.label_output)("baseline", to.baseline)("output", to.output)
      ("tolerance", to.tolerance)("top1_tolerance", to.top1_tolerance)
      ("require_all", to.require_all);
}

inline void Fill(Keywords& take, api::SuiteRequest& to) {
  FillBases<api::ReportOptions>(take, to);
  take("folder", to.folder)("device", to.device)("timeout", to.timeout)("keep", to.keep)
      ("results", to.results)("filters", to.filters)("exclusions", to.exclusions)
      ("shard", to.shard)("resume", to.resume)("jobs", to.jobs)("arithmetic", to.arithmetic)
      ("kernels", to.kernels)("no_diagnosis", to.no_diagnosis)("baseline", to.baseline)
      ("write_baseline", to.write_baseline)("partial", to.partial);
}
// clang-format on

template <class Request>
Request RequestOf(const nb::dict& options) {
  Keywords take(options);
  Request request;
  Fill(take, request);
  take.RequireNoOthers();
  return request;
}

}  // namespace bittrue::python
