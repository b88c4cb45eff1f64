#include "base/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace bittrue {

std::string Folded(std::string_view name) {
  std::string lower = Lowercase(name);
  if (std::all_of(name.begin(), name.end(), [](unsigned char c) { return c < 0x80; })) return lower;
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(lower.c_str())), std::free);
  return folded ? std::string(reinterpret_cast<const char*>(folded.get())) : lower;
}

}  // namespace bittrue
