#pragma once

#include <string>

#include "base/error.h"

namespace bittrue::testing {

// "bad input: ..." or "unsupported: ...", to match a kind and a message at once.
template <class Action>
std::string ErrorOf(Action action) {
  try {
    action();
  } catch (const Error& error) {
    const bool bad = error.kind() == Error::Kind::kBadInput;
    return std::string(bad ? "bad input: " : "unsupported: ") + error.what();
  }
  return "no error";
}

}  // namespace bittrue::testing
