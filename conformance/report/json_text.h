#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace bittrue {

// With a line end. Names in a model need not be valid UTF-8. An indent of -1 gives one line.
template <class Json = nlohmann::ordered_json>
std::string JsonText(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
nlohmann::ordered_json OrNull(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

}  // namespace bittrue
