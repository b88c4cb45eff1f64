#include "formats/logs/lines.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

constexpr size_t kLongestStamp = 96;
constexpr char kEndOfTag = '\x01';

// Each pass maps a text to another with as many lines, so that no line needs memory of its own.
template <class Visit>
void ForEachPlainLine(std::string_view text, const Visit& visit) {
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(end + 1);
    visit(line, text);
  }
}

template <class Rewrite>
void RewriteLines(std::string& text, const Rewrite& rewrite) {
  std::string out;
  out.reserve(text.size());
  ForEachPlainLine(text, [&](std::string_view line, std::string_view) {
    rewrite(line, out);
    out += '\n';
  });
  text = std::move(out);
}

void RemoveEscapes(std::string_view text, std::string& plain) {
  // A Python script prints what it reads from a serial port as b'...\r\n'.
  const size_t quote = text.substr(0, kLongestStamp).find(text.ends_with('"') ? "b\"" : "b'");
  const bool quoted = quote < kLongestStamp && text.size() > quote + 2 &&
                      text.back() == text[quote + 1] && (quote == 0 || text[quote - 1] == ' ');
  if (quoted) text.remove_suffix(1);
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (IsDigit(text[i]) || text[i] == ' ') {
      plain += text[i];
      continue;
    }
    if (rest.starts_with("\x1b[") || rest.starts_with("^[[") || rest.starts_with("\\x1b[")) {
      i = text.find_first_not_of("0123456789;?", i + rest.find('[', rest[0] == '^' ? 2 : 0) + 1);
      if (i == std::string::npos) break;
    } else if (rest.starts_with("\xC2\xA0") || (quoted && (i == quote || text[i] == '\\'))) {
      plain += rest.starts_with("\\\\") || rest.starts_with("\\'") ? '.' : ' ';
      ++i;
    } else if (rest.starts_with("\xE2\x88\x92")) {  // A typographic minus.
      plain += '-';
      i += 2;
    } else if (static_cast<uint8_t>(text[i]) >= ' ' || text[i] == '\t') {
      plain += text[i];
    }
  }
}

// Whether `end` and `start` are the halves of a number of the same form as `whole`.
bool AreHalves(std::string_view whole, std::string_view end, std::string_view start) {
  if (end == "-" || end == "0x") return true;
  const size_t point = whole.find('.');
  if (point != std::string_view::npos && point > 0 && Contains(end, ".")) {
    return ConsistsOf(start, kDecimalDigits) && whole.size() - point > 3 &&
           end.size() - end.find('.') + start.size() == whole.size() - point;
  }
  return whole.starts_with("0x") && end.starts_with('0') && !start.starts_with("0x") &&
         end.size() + start.size() == whole.size();
}

// Rows of a fixed format also share one length, but only a terminal ends a line within a number.
bool CutsNumbers(std::string_view text, size_t width) {
  int64_t after_separator = 0, after_digit = 0, halved = 0;
  const auto is_byte = [](std::string_view token) {
    return token.size() == 2 && ConsistsOf(token, kHexDigits);
  };
  ForEachPlainLine(text, [&](std::string_view line, std::string_view rest) {
    if (line.size() != width) return;
    const std::string_view next = rest.substr(0, rest.find('\n'));
    const std::vector<std::string_view> own = SplitAt(line, kValueSeparators);
    const std::vector<std::string_view> following = SplitAt(next.substr(0, 32), kValueSeparators);
    if (own.size() < 4 || following.empty() || SyntaxOf(own[own.size() - 2]) == NumberSyntax::kNone)
      return;
    const bool half_bytes = own.back().size() == 1 && following[0].size() == 1 && own.size() > 8 &&
                            std::all_of(own.end() - 8, own.end() - 1, is_byte) &&
                            HasLetter(line.substr(width - 20));
    const bool touch = !IsOneOf(line.back(), kValueSeparators) && !IsOneOf(next[0], " \t[");
    if (touch &&
        (next[0] == ',' || half_bytes || AreHalves(own[own.size() - 2], own.back(), following[0])))
      ++halved;
    if (SyntaxOf(following[0]) == NumberSyntax::kNone) return;
    after_separator += line.back() == ' ' ? 1 : 0;
    after_digit += IsOneOf(line.back(), kHexDigits) ? 1 : 0;
  });
  return halved > 0 || std::min(after_separator, after_digit) * 20 > after_separator + after_digit;
}

// A line may also have filled the terminal exactly. The next then starts as it did, or with
// something that cannot finish its last number.
bool Continues(std::string_view line, std::string_view next) {
  const auto shape = [](std::string_view text) {
    std::string start(text.substr(0, 4));
    std::replace_if(start.begin(), start.end(), IsDigit, '0');
    return start;
  };
  if (shape(line) == shape(next) && !ConsistsOf(line.substr(0, 4), "0123456789abcdefABCDEFx-., "))
    return false;
  const std::string end(line.substr(line.find_last_of(kValueSeparators) + 1));
  const std::string start(
      next.substr(0, std::min(next.find_first_of(kValueSeparators), next.find('\x1b'))));
  if (end.empty())
    return !HasLetter(start) || SyntaxOf(start) != NumberSyntax::kNone ||
           !IsDigit(line[line.size() - 2]);
  return SyntaxOf(end) == NumberSyntax::kNone || SyntaxOf(end + start) != NumberSyntax::kNone ||
         start.ends_with('-');
}

void JoinCutLines(std::string& text) {
  std::map<size_t, size_t, std::greater<>> lengths;
  ForEachPlainLine(text, [&](std::string_view line, std::string_view) { ++lengths[line.size()]; });
  // The terminal's own banner may be longer than its width.
  for (int longer = 0; lengths.size() > 1 && lengths.begin()->second == 1 && longer < 2; ++longer)
    lengths.erase(lengths.begin());
  const size_t width = lengths.begin()->first;
  if (width < 32 || width > 512 || !CutsNumbers(text, width)) return;
  std::string out;
  size_t start = 0, owed = 0;  // Of the line that is being joined, and the line ends it took in.
  bool cut = false;
  ForEachPlainLine(text, [&](std::string_view line, std::string_view) {
    if (!cut || !Continues(std::string_view(out).substr(start), line))
      start = out.append(std::exchange(owed, 0), '\n').size();
    out += line;
    ++owed;
    cut = line.size() == width;
  });
  text = std::move(out.append(owed, '\n'));
}

// Where the first 12:34:56 or 34:56.789 ends, with its date and its brackets; 0 without one.
size_t EndOfClockTime(std::string_view text) {
  const std::string_view head = text.substr(0, kLongestStamp / 2);
  for (size_t at = head.find(':', 1); at < head.size(); at = head.find(':', at + 1)) {
    const std::string_view rest = text.substr(at + 1);
    if (!IsDigit(text[at - 1]) || rest.size() < 4 || !IsDigit(rest[0]) || !IsDigit(rest[1]) ||
        !IsOneOf(rest[2], ":.") || !IsDigit(rest[3]))
      continue;
    size_t end = std::min(text.find_first_not_of("0123456789:.,+-Z", at), text.size());
    // In a table, a comma ends the time.
    if (const size_t comma = text.find(',', at); comma < end && text.rfind(',', end - 1) != comma)
      end = comma + 1;
    const size_t open = text.find_last_of("[(<", at), close = text.find_first_of("])>", open);
    if (open < at && close > at && close < kLongestStamp) end = close + 1;
    for (const std::string_view mark : {" AM", " PM", " ->", " >", ">", " - ", " |", ":"}) {
      if (text.substr(end).starts_with(mark)) end += mark.size();
    }
    // "layer 3 done at 12:34:56" has no stamp.
    const std::string_view before = text.substr(0, at);
    return std::count_if(before.begin(), before.end(), IsLetter) <= 8 ? end : 0;
  }
  return 0;
}

bool IsLevel(std::string_view word) {
  static const std::set<std::string, std::less<>> kLevels = {
      "dbg", "debug", "inf", "info", "notice", "trace", "verbose", "warn", "warning", "wrn"};
  // A bare "inf" is a value. An error's level stays, for those who look for failures.
  return word != "inf" && word.size() < 12 && kLevels.contains(Lowercase(Trimmed(word, "[]<>():")));
}

// Takes a level off the start. Returns true if its logger always prints a tag next.
bool TakeLevel(std::string_view& text, bool after_date) {
  if (!HasLetter(text.substr(0, 24))) return false;
  const std::vector<std::string_view> words = SplitAt(text.substr(0, kLongestStamp), " \t");
  const auto drop = [&](size_t last, bool tagged) {
    text = Trimmed(text.substr(words[last].data() + words[last].size() - text.data()));
    return tagged;
  };
  const auto is_letter = [](std::string_view word) {
    return word.size() == 1 && IsOneOf(word[0], "VDIWEF");
  };
  if (words.size() < 2) return false;
  if (words.size() > 3 && ConsistsOf(words[0], kDecimalDigits) &&
      ConsistsOf(words[1], kDecimalDigits) && is_letter(words[2]) &&
      SyntaxOf(words[3]) == NumberSyntax::kNone)
    return drop(2, true);  // Android: process, thread, level.
  if (is_letter(words[0]) && words[1].starts_with('(') && words[1].ends_with(')'))
    return drop(1, true);  // ESP-IDF: level, ticks.
  if (words[1].ends_with("]:") && IsLetter(words[1][0]) && after_date)
    return drop(0, true);  // syslog: the host, before the process.
  if (words.size() > 4 && words[1] == "-" && IsLevel(words[2]) && words[3] == "-")
    return drop(3, false);  // Python: the logger's name, and the level.
  if (ConsistsOf(words[0], kDecimalDigits) && words[1].ends_with(']') && Contains(words[1], ".c"))
    return drop(1, false);  // glog: the thread, and the place in the source.
  const size_t colon = words[0].find(':');
  const bool pythons = colon < words[0].size() - 1 && IsLevel(words[0].substr(0, colon));
  if (pythons || (is_letter(words[0].substr(0, 1)) && words[0].substr(1).starts_with('/'))) {
    text.remove_prefix(pythons ? colon + 1 : 2);  // INFO:name:, and Android's brief form.
    return true;
  }
  if (IsLevel(words[0]) ||
      (words[0].size() == 2 && IsOneOf(words[0][0], "DIW") && words[0][1] == ':'))
    return drop(words[1] == "-" ? 1 : 0, words[0].starts_with('<'));
  return false;
}

LogLine Unpacked(std::string_view packed) {
  const size_t mark = packed.substr(0, 4 * kLongestStamp).find(kEndOfTag);
  if (mark == std::string_view::npos) return {.text = packed};
  return {.text = packed.substr(mark + 1), .tag = packed.substr(0, mark), .stamped = true};
}

void RemoveStamp(const LogLine& line, std::string& out) {
  const std::string_view whole = Trimmed(line.text);
  std::string_view text = whole;
  const bool dated =
      whole.size() > 4 && IsLetter(whole[0]) && whole[3] == ' ' && EndOfClockTime(whole) > 0;
  bool tagged = TakeLevel(text, false);
  // A host's terminal may add its time to the device's own.
  for (int clock = 0; clock < 2 && !tagged; ++clock) {
    // "80:7f:80:80:80" is no time.
    const size_t end = EndOfClockTime(text);
    if (std::ranges::count(text.substr(0, end), ':') > 5) break;
    text = Trimmed(text.substr(end));
    tagged = TakeLevel(text, dated && clock == 0);
  }
  // Renode's clocks.
  if (const size_t at = text.substr(0, kLongestStamp / 2).find("[host: "); at < text.size())
    text = Trimmed(text.substr(text.find(']', at) + 1));
  out += line.tag;
  if (const size_t colon = text.substr(0, kLongestStamp / 2).find(':');
      tagged && colon < text.size()) {
    out += Trimmed(text.substr(0, colon));
    text = Trimmed(text.substr(colon + 1));
  }
  if (line.stamped || text.size() < whole.size()) out += kEndOfTag;
  out += text;
}

// A line's first word, or what its opening bracket encloses.
std::string_view FirstField(std::string_view text) {
  const size_t pair = text.empty() ? std::string_view::npos : std::string_view("[(<").find(text[0]);
  const size_t close = pair < 3 ? text.substr(0, kLongestStamp).find("])>"[pair]) : pair;
  if (close == std::string_view::npos) return text.substr(0, text.find_first_of(" \t"));
  return text.substr(0, close + (text.substr(close + 1).starts_with(':') ? 2 : 1));
}

// Any other logger shows itself by a first field that precedes both words and numbers: a counter
// that never goes back, or a tag.
bool RemoveCommonField(std::string& text,
                       const std::function<bool(std::string_view)>& means_something) {
  const auto counter = [](std::string_view field) {
    return ReadReal(Trimmed(field, " [](){}<>:+|msu"));
  };
  // The field's letters, or nothing for a counter.
  const auto key_of = [&](std::string_view field) -> std::optional<std::string> {
    if (field.size() == 3 && field.back() == '>') return ">";  // RTT's channel.
    if (counter(field)) return "";
    if (!HasLetter(field) || !IsOneOf(field.back(), ":])>$|") || field.size() > kLongestStamp ||
        ConsistsOf(DigitsOf(Trimmed(field, ":")), kHexDigits))
      return std::nullopt;
    std::string key(field);
    if (!IsLetter(field[0])) std::erase_if(key, std::not_fn(IsLetter));
    return key;
  };
  struct Use {
    size_t count = 0;
    bool before_word = false, before_number = false;
  };
  std::map<std::string, Use> uses;
  size_t filled = 0, steps_back = 0, steps_on = 0;
  double last = 0;
  ForEachPlainLine(text, [&](std::string_view packed, std::string_view) {
    const std::string_view line = Unpacked(packed).text, field = FirstField(line);
    const std::string_view rest = Trimmed(line.substr(field.size()), " \t:=-");
    if (rest.empty()) return;
    ++filled;
    const std::optional<std::string> key = key_of(field);
    if (!key || (uses.size() > 1000 && !uses.contains(*key))) return;
    const std::vector<std::string_view> words =
        SplitAt(rest.substr(0, kLongestStamp), kValueSeparators);
    const auto numbers = std::ranges::count_if(
        words, [](auto word) { return SyntaxOf(word) != NumberSyntax::kNone; });
    Use& use = uses[*key];
    ++use.count;
    use.before_word |=
        !words.empty() && SyntaxOf(words[0]) == NumberSyntax::kNone && HasLetter(words[0]);
    use.before_number |= numbers * 2 >= std::ssize(words) && !words.empty() &&
                         (numbers >= 8 || SyntaxOf(words.back()) != NumberSyntax::kNone);
    if (!key->empty()) return;
    const double time = counter(field).value_or(PrintedReal{}).value;
    steps_back += time < last ? 1 : 0;
    steps_on += time > std::exchange(last, time) ? 1 : 0;
  });
  for (const auto& entry : uses) {
    const std::string& key = entry.first;
    const Use& use = entry.second;
    const size_t count = use.count;
    const bool counts_time = steps_on > 1 && steps_back <= count / 2000 + (count > 50 ? 1 : 0);
    if (!use.before_word || count < 2 || count * 3 < filled ||
        (key.empty() ? !counts_time
                     : IsLetter(key[0]) && means_something(key) &&
                           (count < std::max<size_t>(filled, 3) || key.back() != ':')))
      continue;
    bool removed = false;
    RewriteLines(text, [&](std::string_view packed, std::string& out) {
      const LogLine line = Unpacked(packed);
      const std::string_view field = FirstField(line.text);
      // Without rows to tell, "3 CONV_2D" is an index, but "[3.25] op" a time.
      if (field.empty() || key_of(field) != key || field.size() == line.text.size() ||
          (!use.before_number && (!key.empty() || !Contains(field, ".")))) {
        out += packed;
        return;
      }
      removed = true;
      const std::string tag = std::string(line.tag) + key;
      RemoveStamp({.text = line.text.substr(field.size()), .tag = tag, .stamped = true}, out);
    });
    if (removed) return true;
  }
  return false;
}

}  // namespace

bool LooksLikeText(ByteSpan file) {
  const std::string_view head = AsText(file).substr(0, 1 << 16);
  const bool wide = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  const auto printable = std::count_if(head.begin(), head.end(), [&](char c) {
    return (c >= ' ' && c <= '~') || IsOneOf(c, "\t\r\n\x1b") || (wide && c == 0);
  });
  return !head.empty() && printable * 10 >= std::ssize(head) * 9;
}

CleanLines::CleanLines(std::string_view text,
                       const std::function<bool(std::string_view)>& means_something) {
  text_.reserve(text.size() + 1);
  ForEachLine(ConsoleText(text),
              [&](const TextLine& line) { text_.append(Trimmed(line.untrimmed, "\r")) += '\n'; });
  // A terminal does not count colour codes towards its width, but a tool that folds a file does.
  if (Contains(text_, "\x1b")) JoinCutLines(text_);
  RewriteLines(text_, RemoveEscapes);
  JoinCutLines(text_);
  RewriteLines(text_,
               [](std::string_view line, std::string& out) { RemoveStamp({.text = line}, out); });
  for (int field = 0; field < 3 && RemoveCommonField(text_, means_something);) ++field;
}

void CleanLines::ForEach(const std::function<void(const LogLine&)>& visit) const {
  int number = 0;
  ForEachPlainLine(text_, [&](std::string_view packed, std::string_view rest) {
    LogLine line = Unpacked(packed);
    line.number = ++number;
    while (!line.text.empty() && line.next.empty() && !rest.empty()) {
      line.next = Unpacked(rest.substr(0, rest.find('\n'))).text;
      rest.remove_prefix(rest.find('\n') + 1);
    }
    visit(line);
  });
}

}  // namespace bittrue
