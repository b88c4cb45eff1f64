// Reading cases, reports and baselines, which users may have edited.
#pragma once

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace bittrue {

// Without the library's own code for it.
inline std::string CauseOf(const nlohmann::json::exception& error) {
  const std::string_view message = error.what();
  return Printable(message.substr(message.find(' ') + 1, 300));
}

// Deep nesting would overflow the stack when a value is copied.
template <class Json>
Json ParseShallowJson(std::string_view text) {
  constexpr int kMostNesting = 16;
  return Json::parse(text, [&](int depth, typename Json::parse_event_t, const Json&) {
    Require(depth <= kMostNesting, "expected at most {} levels of nesting", kMostNesting);
    return true;
  });
}

inline nlohmann::json ParseJsonObject(std::string_view text) {
  try {
    auto json = ParseShallowJson<nlohmann::json>(text);
    Require(json.is_object(), "expected a JSON object, found {}", json.type_name());
    return json;
  } catch (const nlohmann::json::exception& error) {
    Fail("expected JSON in UTF-8: {}", CauseOf(error));
  }
}

// The library's own conversion would cut fractions off, and wrap. `key` is for the message.
template <class T>
T WholeNumber(const nlohmann::json& value, std::string_view key, T lowest = 0) {
  constexpr auto kHighest =
      static_cast<double>(std::min<int64_t>(std::numeric_limits<T>::max(), int64_t{1} << 53));
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || number < static_cast<double>(lowest) || number > kHighest) {
    Fail("expected a whole number from {} to {:.0f} for \"{}\", found {}", lowest, kHighest, key,
         Snippet(value.dump()));
  }
  return static_cast<T>(number);
}

// Indices or sizes, in which -1 stands for none.
inline std::vector<int> WholeNumbers(const nlohmann::json& parent, const char* key) {
  const nlohmann::json& list = parent.at(key);
  Require(list.is_array(), "expected a list for \"{}\", found {}", key, list.type_name());
  std::vector<int> numbers;
  for (const nlohmann::json& value : list) numbers.push_back(WholeNumber(value, key, -1));
  return numbers;
}

}  // namespace bittrue
