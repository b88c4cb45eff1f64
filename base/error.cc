#include "base/error.h"

#include "base/text.h"

namespace bittrue {

Error::Error(Kind kind, std::string cause) : kind_(kind), cause_(std::move(cause)) { Compose(); }

void Error::SetFile(const std::string& file) {
  if (file_.empty()) file_ = file;
  Compose();
}

void Error::AddPlace(const std::string& place) {
  place_ = place_.empty() ? place : place + ", " + place_;
  Compose();
}

void Error::Compose() {
  message_ = Printable((file_.empty() ? "" : file_ + ": ") + (place_.empty() ? "" : place_ + ": ") +
                       cause_);
}

void Throw(Error::Kind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

}  // namespace bittrue
