#include "formats/logs/log_lines.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/log_numbers.h"
#include "formats/logs/log_rows.h"

namespace bittrue {
namespace {

constexpr size_t kLongestStamp = 96;

// A run of empty lines is kept as its last.
std::vector<LogLine> SplitLines(std::string_view text) {
  std::vector<LogLine> lines;
  ForEachLine(ConsoleText(text), [&](const TextLine& line) {
    const std::string_view own = Trimmed(line.untrimmed, "\r");
    if (own.empty() && !lines.empty() && lines.back().text.empty()) lines.pop_back();
    lines.push_back({line.number, std::string(own)});
  });
  return lines;
}

void RemoveEscapes(std::string& text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = std::string_view(text).substr(i);
    if (rest.starts_with("\x1b[") || rest.starts_with("^[[")) {
      i = text.find_first_not_of("0123456789;?", i + (rest[0] == '^' ? 3 : 2));
      if (i == std::string::npos) break;
    } else if (rest.starts_with("\xC2\xA0")) {
      plain += ' ';
      ++i;
    } else if (rest.starts_with("\xE2\x88\x92")) {  // A typographic minus.
      plain += '-';
      i += 2;
    } else if (static_cast<uint8_t>(text[i]) >= ' ' || text[i] == '\t') {
      plain += text[i];
    }
  }
  text = std::move(plain);
}

// Whether `end` and `start` are the halves of a number of the same form as `whole`.
bool AreHalves(std::string_view whole, std::string_view end, std::string_view start) {
  if (end == "-" || end == "0x") return true;
  const size_t point = whole.find('.');
  if (point != std::string_view::npos && point > 0 && end.find('.') != std::string_view::npos) {
    return ConsistsOf(start, kDecimalDigits) && whole.size() - point > 3 &&
           end.size() - end.find('.') + start.size() == whole.size() - point;
  }
  return whole.starts_with("0x") && end.starts_with('0') && !start.starts_with("0x") &&
         end.size() + start.size() == whole.size();
}

// Rows of a fixed format also share one length, but only a terminal ends a line within a number.
bool CutsNumbers(const std::vector<LogLine>& lines, size_t width) {
  int64_t after_separator = 0, after_digit = 0;
  const auto is_byte = [](std::string_view token) {
    return token.size() == 2 && ConsistsOf(token, kHexDigits);
  };
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    const std::string& line = lines[i].text;
    const std::string& next = lines[i + 1].text;
    if (line.size() != width || next.empty()) continue;
    const std::vector<std::string_view> own = SplitAt(line, kValueSeparators);
    const std::vector<std::string_view> following = SplitAt(next, kValueSeparators);
    if (own.size() < 4 || following.empty() || SpellingOf(own[own.size() - 2]) == Spelling::kNone)
      continue;
    const bool half_bytes = own.back().size() == 1 && following[0].size() == 1 && own.size() > 8 &&
                            std::all_of(own.end() - 8, own.end() - 1, is_byte) &&
                            HasLetter(line.substr(width - 20));
    const bool touch = !IsOneOf(line.back(), kValueSeparators) && !IsOneOf(next[0], " \t[");
    if (touch &&
        (next[0] == ',' || half_bytes || AreHalves(own[own.size() - 2], own.back(), following[0])))
      return true;
    if (SpellingOf(following[0]) == Spelling::kNone) continue;
    after_separator += line.back() == ' ' ? 1 : 0;
    after_digit += IsOneOf(line.back(), kHexDigits) ? 1 : 0;
  }
  return std::min(after_separator, after_digit) * 20 > after_separator + after_digit;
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
    return !HasLetter(start) || SpellingOf(start) != Spelling::kNone ||
           !IsDigit(line[line.size() - 2]);
  return SpellingOf(end) == Spelling::kNone || SpellingOf(end + start) != Spelling::kNone ||
         start.ends_with('-');
}

void JoinCutLines(std::vector<LogLine>& lines) {
  size_t width = 0;
  for (const LogLine& line : lines) width = std::max(width, line.text.size());
  // The terminal's own banner may be longer than its width.
  std::map<size_t, size_t> lengths;
  for (const LogLine& line : lines) ++lengths[line.text.size()];
  for (size_t longer = 0; lengths.size() > 1 && lengths[width] == 1 && longer < 2; ++longer) {
    lengths.erase(width);
    width = lengths.rbegin()->first;
  }
  if (width < 32 || !CutsNumbers(lines, width)) return;
  std::vector<LogLine> joined;
  bool cut = false;
  for (LogLine& line : lines) {
    const bool full = line.text.size() == width;
    if (cut && Continues(joined.back().text, line.text)) {
      joined.back().text += line.text;
    } else {
      joined.push_back(std::move(line));
    }
    cut = full;
  }
  lines = std::move(joined);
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
  static const std::set<std::string, std::less<>> kLevels = {"dbg",     "debug", "err",     "error",
                                                             "inf",     "info",  "notice",  "trace",
                                                             "verbose", "warn",  "warning", "wrn"};
  return kLevels.contains(Lowercase(Trimmed(word, "[]<>():")));
}

// Takes a level off the start. Returns true if its logger always prints a tag next.
bool TakeLevel(std::string_view& text, bool after_date) {
  const std::vector<std::string_view> words = SplitAt(text.substr(0, kLongestStamp), " \t");
  const auto drop = [&](size_t last) {
    text = Trimmed(text.substr(words[last].data() + words[last].size() - text.data()));
  };
  const auto is_letter = [](std::string_view word) {
    return word.size() == 1 && IsOneOf(word[0], "VDIWEF");
  };
  if (words.size() < 2) return false;
  if (words.size() > 3 && ConsistsOf(words[0], kDecimalDigits) &&
      ConsistsOf(words[1], kDecimalDigits) && is_letter(words[2]) &&
      SpellingOf(words[3]) == Spelling::kNone) {
    drop(2);  // Android: process, thread, level.
    return true;
  }
  if (is_letter(words[0]) && words[1].starts_with('(') && words[1].ends_with(')')) {
    drop(1);  // ESP-IDF: level, ticks.
    return true;
  }
  if (words[1].ends_with("]:") && IsLetter(words[1][0]) && after_date) {
    drop(0);  // syslog: the host, before the process.
    return true;
  }
  if (is_letter(words[0].substr(0, 1)) && words[0].substr(1).starts_with('/')) {
    text.remove_prefix(2);  // Android's brief form.
    return true;
  }
  if (IsLevel(words[0]) ||
      (words[0].size() == 2 && IsOneOf(words[0][0], "DIWE") && words[0][1] == ':'))
    drop(words[1] == "-" ? 1 : 0);
  return words[0].starts_with('<') && IsLevel(words[0]);
}

void RemoveStamp(LogLine& line) {
  const std::string_view whole = Trimmed(line.text);
  std::string_view text = whole;
  const bool dated =
      whole.size() > 4 && IsLetter(whole[0]) && whole[3] == ' ' && EndOfClockTime(whole) > 0;
  bool tagged = TakeLevel(text, false);
  // A host's terminal may add its time to the device's own.
  for (int clock = 0; clock < 2 && !tagged; ++clock) {
    text = Trimmed(text.substr(EndOfClockTime(text)));
    tagged = TakeLevel(text, dated && clock == 0);
  }
  if (const size_t colon = text.substr(0, kLongestStamp / 2).find(':');
      tagged && colon < text.size()) {
    line.tag = Trimmed(text.substr(0, colon));
    text = Trimmed(text.substr(colon + 1));
  }
  line.stamped |= text.size() < whole.size();
  line.text = std::string(text);
}

// A line's first word, or what its opening bracket encloses.
std::string_view FirstField(std::string_view text) {
  if (text.empty()) return text;
  const size_t close = text.substr(0, kLongestStamp / 2).find_first_of("])>");
  if (IsOneOf(text[0], "[(<") && close != std::string_view::npos) return text.substr(0, close + 1);
  return text.substr(0, text.find_first_of(" \t"));
}

// Any other logger shows itself by a first field that precedes both words and numbers: a counter
// that never goes back, or a tag.
bool RemoveCommonField(std::vector<LogLine>& lines) {
  struct Use {
    size_t before_word = 0, before_number = 0;
  };
  const auto counter = [](std::string_view field) {
    return ReadReal(Trimmed(field, " [](){}<>:+|msu"));
  };
  std::map<std::string, Use> uses;  // By the field without its digits; counters under "".
  const auto key_of = [&](std::string_view field) -> std::optional<std::string> {
    if (counter(field)) return "";
    if (!HasLetter(field) || !IsOneOf(field.back(), ":])>$|")) return std::nullopt;
    return std::string(field);
  };
  size_t filled = 0, steps_back = 0;
  double last = 0;
  for (const LogLine& line : lines) {
    const std::string_view field = FirstField(line.text);
    const std::string_view rest = Trimmed(std::string_view(line.text).substr(field.size()));
    if (rest.empty()) continue;
    ++filled;
    const std::optional<std::string> key = key_of(field);
    if (!key) continue;
    const std::string_view kept = WithoutGutter(rest);
    ++(StartOfValues(kept) == kept.size() ? uses[*key].before_word : uses[*key].before_number);
    if (const std::optional<PrintedReal> time = counter(field)) {
      steps_back += time->value < last ? 1 : 0;
      last = time->value;
    }
  }
  for (const auto& [key, use] : uses) {
    const size_t count = use.before_word + use.before_number;
    if (use.before_word == 0 || count * 3 < filled) continue;
    const bool counts_time = key.empty() && steps_back <= count / 2000 + (count > 50 ? 1 : 0);
    if (key.empty() && !counts_time) continue;
    bool removed = false;
    for (LogLine& line : lines) {
      const std::string field(FirstField(line.text));
      // Without rows to tell, "3 CONV_2D" is an index, but "[3.25] op" a time.
      if (key_of(field) != key || field.size() == line.text.size() ||
          (use.before_number == 0 && (!key.empty() || field.find('.') == std::string::npos)))
        continue;
      line.text.erase(0, field.size());
      line.tag += key;
      line.stamped = removed = true;
      RemoveStamp(line);
    }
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

std::vector<LogLine> CleanLines(std::string_view text) {
  std::vector<LogLine> lines = SplitLines(text);
  // A terminal does not count colour codes towards its width, but a tool that folds a file does.
  if (text.find('\x1b') != std::string_view::npos) JoinCutLines(lines);
  for (LogLine& line : lines) RemoveEscapes(line.text);
  JoinCutLines(lines);
  for (LogLine& line : lines) RemoveStamp(line);
  for (int field = 0; field < 3 && RemoveCommonField(lines);) ++field;
  return lines;
}

}  // namespace bittrue
