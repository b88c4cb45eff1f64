#include "formats/dumps/text_numbers.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue {
namespace {

constexpr std::string_view kListBlanks = " \t\n\\";

bool IsNameCharacter(char c) { return IsLetter(c) || IsDigit(c) || c == '_'; }

// Reads one list, from its opening bracket.
class ListScanner {
 public:
  ListScanner(std::string_view text, size_t start) : text_(text), at_(start) {}

  size_t position() const { return at_; }

  void ReadInto(TextList& list) {
    const bool in_c = text_[at_] == '{';
    struct Level {
      char closing;
      int64_t items = 0;
    };
    std::vector<Level> open;
    std::optional<size_t> depth_of_numbers;
    bool parted = true;
    do {
      Skip(kListBlanks);
      Require(at_ < text_.size(), "the list has no end; the file is cut short");
      const char c = text_[at_];
      if (c == '{' || c == '[') {
        Require(open.size() < 32, "the lists are nested too deeply");
        if (!open.empty()) ++open.back().items;
        open.push_back({c == '{' ? '}' : ']'});
        list.shape.resize(std::max(list.shape.size(), open.size()), -1);
        parted = true;
      } else if (c == open.back().closing) {
        int64_t& size = list.shape[open.size() - 1];
        Require(size < 0 || size == open.back().items,
                "expected a row of {}, as those before, found one of {}", size, open.back().items);
        size = open.back().items;
        open.pop_back();
        parted = false;
      } else if (c == ',' || (c == ';' && !in_c)) {
        Require(!parted, "expected a number before '{}'", c);
        parted = true;
      } else {
        const size_t start = at_;
        const TextNumber number = ReadNumber(in_c);
        Require(parted || !in_c, "expected a comma before '{}'",
                Snippet(text_.substr(start, at_ - start)));
        Require(depth_of_numbers.value_or(open.size()) == open.size(),
                "numbers and lists are mixed");
        depth_of_numbers = open.size();
        list.numbers.push_back(number);
        ++open.back().items;
        parted = false;
        continue;
      }
      ++at_;
    } while (!open.empty());
  }

 private:
  void Skip(std::string_view characters) {
    at_ = std::min(text_.find_first_not_of(characters, at_), text_.size());
  }

  // Also from within `(int8_t)-5`, `(-5)`, `static_cast<int8_t>(5)`, `INT8_C(5)` or `np.int8(5)`.
  TextNumber ReadNumber(bool in_c) {
    bool signed_byte = false;
    for (int parentheses = 0, words = 0;; ++words) {
      for (Skip(kListBlanks); at_ < text_.size() && text_[at_] == '('; Skip(kListBlanks)) {
        ++parentheses;
        ++at_;
      }
      const size_t end = std::min(text_.find_first_of(" \t\n\\,;()[]{}", at_), text_.size());
      const std::string_view word = text_.substr(at_, std::max(end, at_ + 1) - at_);
      std::optional<TextNumber> number = ParseTextNumber(word, in_c);
      Require(word != "...", "'...' stands for values that were left out; save them all");
      const std::string lower = number ? "" : Lowercase(word);
      const auto has = [&](const char* part) { return Contains(lower, part); };
      const bool names_a_type = has("int") || has("char") || has("signed") || has("short") ||
                                has("float") || has("double") || lower.ends_with("_t");
      Require(number || (names_a_type && words < 4), "expected a number, found '{}'",
              Snippet(word));
      signed_byte |=
          (has("int8") || has("signed") || has("q7")) && !has("uint") && !has("unsigned");
      at_ = end;
      for (; parentheses > 0; --parentheses, ++at_) {
        Skip(kListBlanks);
        if (at_ == text_.size() || text_[at_] != ')') break;
      }
      if (!number) continue;
      Require(parentheses == 0, "expected ')' after '{}'", Snippet(word));
      if (signed_byte && number->whole && number->real >= 128 && number->real < 256)
        return {number->real - 256, static_cast<int64_t>(number->real) - 256};
      return *number;
    }
  }

  std::string_view text_;
  size_t at_;
};

// Takes the name and the type from what stands before a list. Returns the number of elements that
// it declares, if it does so in digits.
std::optional<double> ReadDeclaration(std::string_view before, TextList& list) {
  const size_t last = before.find_last_not_of(kListBlanks);
  const bool names = last != std::string_view::npos && before[last] != ',' &&
                     (before[last] == '=' || before[last] == ':' ||
                      before.find('\n', last) == std::string_view::npos);
  std::set<std::string_view> words;
  std::optional<double> declared;
  bool has_brackets = false;
  for (size_t at = 0, end = 0; at < before.size(); at = std::max(end, at + 1)) {
    for (end = at; end < before.size() && IsNameCharacter(before[end]);) ++end;
    if (end == at) continue;
    const std::string_view word = before.substr(at, end - at);
    words.insert(word);
    const bool subscripted = before.substr(end).starts_with('[');
    // "array(" and "tensor(" are how Python prints, and no name.
    if (names && (subscripted || (!has_brackets && !before.substr(end).starts_with('('))))
      list.name = word;
    if (subscripted) declared = 1;
    for (has_brackets |= subscripted; before.substr(end).starts_with('[');) {
      const size_t close = std::min(before.find(']', end), before.size());
      const std::optional<int64_t> size = ParseInteger(before.substr(end + 1, close - end - 1));
      declared =
          declared && size ? std::optional(*declared * static_cast<double>(*size)) : std::nullopt;
      end = std::min(close + 1, before.size());
    }
  }
  const auto any = [&](std::initializer_list<std::string_view> some) {
    return std::ranges::any_of(some, [&](std::string_view word) { return words.contains(word); });
  };
  using enum TextList::Element;
  if (any({"char", "uint8_t", "u8"})) list.element = kByte;
  if (any({"int8_t", "q7_t", "s8"}) || (any({"signed"}) && any({"char"})))
    list.element = kSignedByte;
  if (any({"float", "double", "float32_t"})) list.element = kFloat;
  if (list.element != kUnstated) return declared;
  if (any({"uint16_t", "int16_t", "u16", "short"})) {
    list.word_bytes = 2;
  } else if (any({"uint64_t", "int64_t", "u64"})) {
    list.word_bytes = 8;
  } else if (any({"uint32_t", "int32_t", "u32", "int"})) {
    list.word_bytes = 4;
  }
  return declared;
}

// Takes one character of a string literal, or its escape, from the start of `text`.
uint8_t TakeCharacter(std::string_view& text) {
  const char first = text[0];
  text.remove_prefix(1);
  if (first != '\\' || text.empty()) return first;
  const bool hex = text[0] == 'x';
  const std::string_view digits = hex ? text.substr(1) : text.substr(0, 3);
  uint8_t value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, hex ? 16 : 8);
  if (error == std::errc()) {
    text.remove_prefix(end - text.data());
    return value;
  }
  const size_t simple = std::string_view("abfnrtv\\'\"?").find(text[0]);
  Require(simple != std::string_view::npos, "expected an escape of C, found '\\{}'",
          Snippet(text.substr(0, 4)));
  text.remove_prefix(1);
  return "\a\b\f\n\r\t\v\\'\"?"[simple];
}

// Takes literals for as long as they follow each other.
void TakeLiterals(std::string_view& text, TextList& list) {
  while (text.starts_with('"')) {
    for (text.remove_prefix(1); !text.starts_with('"');) {
      Require(!text.empty() && text[0] != '\n', "the string has no end; the file is cut short");
      if (text.starts_with("\\\n")) {
        text.remove_prefix(2);
        continue;
      }
      const uint8_t byte = TakeCharacter(text);
      list.numbers.push_back({static_cast<double>(byte), byte});
    }
    text.remove_prefix(std::min(text.find_first_not_of(kListBlanks, 1), text.size()));
  }
  Require(text.starts_with(';') || text.starts_with('}'),
          "the array has no end; the file is cut short");
}

}  // namespace

std::optional<TextNumber> ParseTextNumber(std::string_view word, bool octal) {
  if (word == "true" || word == "True" || word == "TRUE") return TextNumber{1, 1};
  if (word == "false" || word == "False" || word == "FALSE") return TextNumber{0, 0};
  const bool negative = word.starts_with('-');
  if (negative || word.starts_with('+')) word.remove_prefix(1);
  if (word.empty() || word[0] == '-') return std::nullopt;
  const bool hex = word.starts_with("0x") || word.starts_with("0X");
  std::string_view digits = word.substr(hex ? 2 : 0);
  digits = digits.substr(0, digits.find_last_not_of("uUlL") + 1);
  const int base = hex ? 16 : octal && digits.starts_with('0') ? 8 : 10;
  const std::optional<uint64_t> magnitude = ParseWhole<uint64_t>(digits, base);
  if (magnitude && hex && !negative) {
    return TextNumber{static_cast<double>(*magnitude), static_cast<int64_t>(*magnitude),
                      static_cast<int>(std::min<size_t>(digits.size(), 16))};
  }
  const double sign = negative ? -1 : 1;
  if (magnitude && *magnitude <= uint64_t{INT64_MAX} + (negative ? 1 : 0)) {
    return TextNumber{sign * static_cast<double>(*magnitude),
                      static_cast<int64_t>(negative ? 0 - *magnitude : *magnitude)};
  }
  const bool suffixed = (word.ends_with('f') || word.ends_with('F')) &&
                        word.find_first_of(octal ? ".eE" : ".") != std::string_view::npos;
  const std::optional<double> real = ParseWhole<double>(word.substr(0, word.size() - suffixed));
  return real ? std::optional(TextNumber{sign * *real}) : std::nullopt;
}

std::string WithoutComments(std::string_view text) {
  std::string plain;
  plain.reserve(text.size() + 1);
  bool in_comment = false, in_braces = false, in_numbers = false;
  ForEachLine(text, [&](const TextLine& line) {
    const std::string_view rest = line.text;
    // Leaving these out would join both branches of a condition.
    const bool branches = rest.starts_with("#el") || rest.starts_with("#endif");
    if (branches && !in_comment && in_numbers)
      Fail("line {}: expected a number, found '{}'", line.number, Snippet(rest));
    const bool defines_a_list = rest.starts_with("#define") && rest.find('{') != std::string::npos;
    bool quoted = false;
    for (size_t at = defines_a_list ? 1 : 0; at < rest.size(); ++at) {
      const std::string_view next = rest.substr(at, 2);
      if (in_comment || (!quoted && next == "/*")) {
        const bool turns = !in_comment || next == "*/";
        in_comment ^= turns;
        at += turns ? 1 : 0;
        if (turns) plain += ' ';
        continue;
      }
      const bool starts_a_word = at == 0 || rest[at - 1] == ' ' || rest[at - 1] == '\t';
      if (!quoted && (next == "//" || (next[0] == '#' && starts_a_word))) break;
      if (quoted && next[0] == '\\') {
        plain += next;
        ++at;
        continue;
      }
      quoted ^= next[0] == '"';
      plain += next[0];
      if (next[0] == '{' || next[0] == '}' || next[0] == ';') in_braces = next[0] == '{';
      if (next[0] == '}' || next[0] == ';') in_numbers = false;
      in_numbers |= in_braces && next[0] == ',';
    }
    plain += '\n';
  });
  return plain;
}

std::vector<TextList> FindTextLists(std::string_view text) {
  std::vector<TextList> lists;
  int line = 1;
  size_t statement = 0;
  std::string passed_over;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    line += c == '\n' ? 1 : 0;
    if (c == ';' || c == '}') statement = at + 1;
    if (c != '{' && c != '[') continue;
    // A bracket after a name or another bracket is a subscript.
    const std::string_view before = text.substr(statement, at - statement);
    const size_t last = before.find_last_not_of(" \t");
    if (c == '[' && last != std::string::npos && !IsOneOf(before[last], "=:(,\n")) continue;

    TextList list{.line = line};
    ListScanner scanner(text, at);
    try {
      scanner.ReadInto(list);
    } catch (const Error& error) {
      list.fault = error.cause();
    }
    statement = at + 1;
    // A namespace, an object of JSON, a list of names, or a list whose first number is damaged.
    if (list.numbers.empty()) {
      passed_over = fmt::format("from line {}, {}", line, list.fault);
      continue;
    }
    const std::optional<double> declared = ReadDeclaration(before, list);
    if (list.fault.empty() && c == '{' && declared && *declared != list.numbers.size()) {
      list.fault = fmt::format("expected {:.0f} values, as it declares, found {}", *declared,
                               list.numbers.size());
    }
    const size_t after = text.find_first_not_of(", \t\n", scanner.position());
    if (list.fault.empty() && list.name.empty() && after != std::string_view::npos &&
        text[after] == (c == '{' ? '}' : ']'))
      list.fault = "this ends a larger list that cannot be read: " + passed_over;
    line += static_cast<int>(std::count(&text[at], text.data() + scanner.position(), '\n'));
    if (!list.fault.empty()) list.fault = fmt::format("line {}: {}", line, list.fault);
    list.start = at;
    list.end = statement = scanner.position();
    at = statement - 1;
    lists.push_back(std::move(list));
  }
  return lists;
}

std::vector<TextList> FindStringLists(std::string_view text) {
  std::vector<TextList> lists;
  int line = 1;
  for (size_t quote = 0; (quote = text.find('"')) != std::string_view::npos;) {
    const std::string_view passed = text;
    std::string_view before = text.substr(0, quote);
    before = before.substr(0, before.find_last_not_of("{ \t\n") + 1);
    before.remove_prefix(before.find_last_of(";{}") + 1);
    TextList list{.line = line + static_cast<int>(std::count(&text[0], &text[quote], '\n'))};
    text.remove_prefix(quote);
    try {
      TakeLiterals(text, list);
    } catch (const Error& error) {
      list.fault = fmt::format("from line {}, {}", list.line, error.cause());
    }
    line += static_cast<int>(std::count(passed.data(), text.data(), '\n'));
    if (!before.ends_with('=')) continue;
    ReadDeclaration(before, list);
    lists.push_back(std::move(list));
  }
  return lists;
}

std::vector<std::string_view> SplitCells(std::string_view line) {
  constexpr std::string_view kSeparators = ",;| \t";
  std::vector<std::string_view> cells;
  for (size_t end = 0, start = 0;
       (start = line.find_first_not_of(kSeparators, end)) != std::string_view::npos;) {
    const std::string_view between = line.substr(end, start - end);
    Require(cells.empty() || between.find_first_of(",;|") == between.find_last_of(",;|"),
            "the cell after '{}' is empty", Snippet(cells.empty() ? "" : cells.back()));
    const size_t closing = line[start] == '"' ? line.find('"', start + 1) : std::string_view::npos;
    const bool quoted = closing != std::string_view::npos;
    end = quoted ? closing + 1 : std::min(line.find_first_of(kSeparators, start), line.size());
    cells.push_back(quoted ? Trimmed(line.substr(start + 1, closing - start - 1))
                           : line.substr(start, end - start));
  }
  return cells;
}

}  // namespace bittrue
