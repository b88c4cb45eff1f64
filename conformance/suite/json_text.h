// Reading the JSON files of suites, which users may have edited.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace bittrue::suite {

inline nlohmann::json ParseJsonObject(std::string_view text) {
  constexpr int kMostNesting = 16;
  const auto limit_nesting = [&](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    Require(depth <= kMostNesting, "expected at most {} levels of nesting", kMostNesting);
    return true;
  };
  try {
    nlohmann::json json = nlohmann::json::parse(text, limit_nesting);
    Require(json.is_object(), "expected a JSON object, found {}", json.type_name());
    return json;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    Fail("expected JSON in UTF-8: {}", Printable(message.substr(message.find(' ') + 1)));
  }
}

}  // namespace bittrue::suite
