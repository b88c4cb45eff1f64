// The one error type: which file, where in it, and why.
//
// base/ is what all other folders call, and it knows no model. It takes paths, bytes and text. It
// gives files that are read within limits and written whole, lines and numbers of text, hashes,
// threads and other programs. Whatever fails throws this Error. include/ has the public headers.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <utility>

namespace bittrue {

class Error : public std::exception {
 public:
  enum class Kind {
    kBadInput,     // A wrong call, or a file that cannot be read.
    kUnsupported,  // A valid feature whose arithmetic is not modelled.
  };

  Error(Kind kind, std::string cause);

  Kind kind() const { return kind_; }
  const std::string& file() const { return file_; }
  const std::string& place() const { return place_; }
  const std::string& cause() const { return cause_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Context is added on the way out. The innermost file wins; places nest.
  void SetFile(const std::string& file);
  void AddPlace(const std::string& place);

 private:
  void Compose();

  Kind kind_;
  std::string file_, place_, cause_, message_;
};

[[noreturn]] void Throw(Error::Kind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  Throw(Error::Kind::kBadInput, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> format, Args&&... args) {
  Throw(Error::Kind::kUnsupported, format, fmt::make_format_args(args...));
}

template <class... Args>
void Require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) Throw(Error::Kind::kBadInput, format, fmt::make_format_args(args...));
}

template <class Action>
auto InFile(const std::string& file, Action action) {
  try {
    return action();
  } catch (Error& error) {
    error.SetFile(file);
    throw;
  }
}

template <class Action>
auto AtPlace(const std::string& place, Action action) {
  try {
    return action();
  } catch (Error& error) {
    error.AddPlace(place);
    throw;
  }
}

}  // namespace bittrue
