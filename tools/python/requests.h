// Fills the public API's requests from Python's keyword arguments, by the table of options.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "tools/api/commands/option_table.h"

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

template <class T>
void SetField(nb::handle value, const char* keyword, T& field) {
  if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
    field = ParseSize(nb::str(value).c_str(), keyword);  // A number, or a text such as "128K".
  } else if (!Convert(value, field)) {
    PyErr_Format(PyExc_TypeError, "%s cannot be %.200R", keyword, value.ptr());
    throw nb::python_error();
  }
  Require(!HasEmptyText(field), "expected a value for {}, found an empty one", keyword);
}

// A hint for one who gave a flag's name, where its keyword is another.
inline std::string KeywordOfFlag(const commands::Options& options, std::string name) {
  std::ranges::replace(name, '_', '-');
  for (const commands::Option& option : options) {
    if (std::ranges::count(option.flags(), "--" + name) == 0) continue;
    if (!option.keyword.empty()) return fmt::format("; --{} is '{}'", name, option.keyword);
    if (option.type() == commands::ValueType::kFileByFormat)
      return fmt::format("; --{0} is reports={{'{0}': path}}", name);
  }
  return "";
}

// None leaves an option's default.
template <class Request>
Request RequestOf(const nb::dict& given) {
  Request request;
  const commands::Options options = commands::OptionsOf(request);
  for (const auto item : given) {
    const std::string keyword = nb::str(item.first).c_str();
    const auto option = std::ranges::find(options, keyword, &commands::Option::keyword);
    if (keyword.empty() || option == options.end()) {
      PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R%s", item.first.ptr(),
                   KeywordOfFlag(options, keyword).c_str());
      throw nb::python_error();
    }
    if (item.second.is_none()) continue;
    std::visit([&](auto* field) { SetField(item.second, keyword.c_str(), *field); }, option->field);
  }
  return request;
}

}  // namespace bittrue::python
