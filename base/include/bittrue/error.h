// What the library throws. Beside these, only std::bad_alloc and the exceptions of the caller's own
// callbacks get out of it.
#pragma once

#include <stdexcept>
#include <string>

// The library exports nothing else than what has this mark.
#define BITTRUE_API __attribute__((visibility("default")))

namespace bittrue::api {

// The base of both others. what() names the file, the place in it and the cause.
class BITTRUE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A wrong call, an array of the wrong type or shape, or a file that cannot be read.
class BITTRUE_API InputError : public Error {
 public:
  using Error::Error;
};

// A valid feature whose arithmetic is not modelled.
class BITTRUE_API UnsupportedError : public Error {
 public:
  using Error::Error;
};

}  // namespace bittrue::api
