// A line's tokens, and what the punctuation around each says of it. statement.cc reads them.
#pragma once

#include <algorithm>

#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/words.h"

namespace bittrue {

class TokenLine {
 protected:
  TokenLine(std::string_view line, const NameTest& is_name)
      : line_(line), tokens_(Tokenize(line, is_name)) {}

  bool Is(size_t i, Key key) const { return i < tokens_.size() && tokens_[i].key == key; }
  bool IsNumeric(size_t i) const { return Is(i, Key::kNumbers) || Is(i, Key::kDigits); }
  // What lies between token i and the one before it.
  std::string_view Before(size_t i) const {
    if (i > tokens_.size()) return {};
    return {i == 0 ? line_.begin() : tokens_[i - 1].text.end(),
            i < tokens_.size() ? tokens_[i].text.begin() : line_.end()};
  }
  static bool HasAny(std::string_view gap, std::string_view set) {
    return gap.find_first_of(set) != std::string_view::npos;
  }
  bool HasLater(size_t i, int fewest) const {
    return std::any_of(tokens_.begin() + static_cast<ptrdiff_t>(i) + 1, tokens_.end(),
                       [&](const Token& t) { return t.key == Key::kNumbers && t.count >= fewest; });
  }
  bool IsBracketed(size_t i) const {
    return HasAny(Before(i), "[(") && HasAny(Before(i + 1), "])");
  }

  // In "127 (expected), 118 (actual)" the word speaks of the number before it.
  bool LooksBack(size_t i) const {
    const std::string_view after = Trimmed(Before(i + 1));
    return Is(i, Key::kExpected) && i > 0 && !HasAny(Before(i), ",;") && !after.empty() &&
           IsOneOf(after[0], "),;");
  }

  std::string_view line_;
  std::vector<Token> tokens_;
};

}  // namespace bittrue
