#pragma once

#include <filesystem>

#include "base/error.h"
#include "base/include/bittrue/error.h"

namespace bittrue::api {

// Lets no internal error type out of `action`.
template <class Action>
auto WithPublicErrors(Action action) {
  try {
    return action();
  } catch (const bittrue::Error& error) {
    if (error.kind() == bittrue::Error::Kind::kUnsupported) throw UnsupportedError(error.what());
    throw InputError(error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(error.what());
  }
}

}  // namespace bittrue::api
