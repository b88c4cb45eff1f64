#include "formats/logs/log.h"

#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "base/error.h"
#include "base/limits.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/logs/failures.h"
#include "formats/logs/numbers.h"
#include "formats/logs/producers.h"

namespace bittrue {
namespace {

constexpr size_t kMostFailures = 100;

bool IsDecimalRow(std::string_view text) {
  const auto is_odd = [](char a, char b) {
    return a == '-' ? !IsDigit(b) : IsDigit(a) && b == '-';
  };
  return ConsistsOf(text, "0123456789-, \t") && text.back() != '-' &&
         std::ranges::adjacent_find(text, is_odd) == text.end();
}

class LogReader : LogSink {
 public:
  LogReader(const Vocabulary& vocabulary, const LineMatcher& pattern)
      : vocabulary_(vocabulary), pattern_(pattern) {}

  Log Read(const CleanLines& lines) {
    lines.ForEach([&](const LogLine& line) {
      if (line.text.empty()) return;
      ++log_.lines;
      log_.last_line = line.number;
      // A class's label may be any word.
      if (HasLetter(line.text) && !(IsDigit(line.text[0]) && Contains(line.text, ") -> ")))
        Notice(line);
      const auto reads = [&](const auto& producer) { return producer->Read(line, *this); };
      if (std::ranges::none_of(producers_, reads)) ReadAs(line, line.text);
    });
    for (const std::unique_ptr<Producer>& producer : producers_) producer->Finish(*this);
    builder_.Finish();
    return std::move(log_);
  }

  std::string Counter() const { return builder_.Counter(); }

 private:
  BlockBuilder& blocks() override { return builder_; }

  void CountRepeated(double bytes) override {
    limits::kRepeatedBytes.Check(repeated_ += bytes, "the text that its repeats stand for");
  }

  void ReadAs(const LogLine& line, std::string_view text) override {
    const std::optional<PatternMatch> match = pattern_ ? pattern_(text) : std::nullopt;
    // Most lines of most logs.
    if (!match && IsDecimalRow(text)) {
      builder_.Add(line, {.values = text, .count = static_cast<int>(CountNumbers(text))});
      return;
    }
    std::vector<Statement> statements =
        ReadStatements(match ? text.substr(match->end) : text, vocabulary_);
    if (match) {
      Heading& heading = statements[0].heading;
      heading = {.number = ReadIndex(match->subject),
                 .size = heading.size,
                 .first = heading.first,
                 .indices = heading.indices,
                 .crc_is_named = heading.crc_is_named,
                 .hex = heading.hex};
      if (!heading.number && !match->subject.empty()) heading.names = {match->subject};
      if (match->subject.empty()) heading.role = Heading::Role::kOutput;
      statements[0].heads = true;
    }
    for (Statement& said : statements) builder_.Add(line, std::move(said));
  }

  void Notice(const LogLine& line) {
    // Names may hold any word, and so may base64.
    // A module's name says nothing of a failed call, but "panic:" may have passed for one.
    if (line.tag != last_tag_)
      tag_fails_ = IncidentOn(last_tag_ = line.tag) == Incident::kFailure &&
                   (!Contains(line.tag, "_") || Contains(line.tag, "fault") ||
                    Contains(line.tag, "handler"));
    std::string words(tag_fails_ ? line.tag : "");
    for (const std::string_view word :
         SplitAt(line.text.size() > 4096 ? line.text.substr(line.text.size() - 4096) : line.text,
                 " \t'\"")) {
      const bool is_name =
          word.size() > 12 && vocabulary_.is_name && vocabulary_.is_name(Trimmed(word, ":,"));
      // In "failed (0 retries left)" the 0 counts no failures.
      if (word == "(0") words += " aside";
      (words += ' ') += is_name || word.size() > 40 || word.ends_with('=') || word.starts_with('|')
                            ? "name"
                            : word;
    }
    const Incident incident = IncidentOn(words);
    const bool fails =
        incident == Incident::kFailure || (incident == Incident::kForcedReset && builder_.begun());
    if (fails && log_.failures.size() < kMostFailures)
      log_.failures.push_back({line.number, std::string(line.text.substr(0, 200))});
    if (incident == Incident::kWarmUp) builder_.AddEvent({LogEvent::Kind::kWarmUp, line.number});
    if (incident == Incident::kReset || incident == Incident::kForcedReset)
      builder_.AddEvent({LogEvent::Kind::kReset, line.number});
  }

  const Vocabulary& vocabulary_;
  const LineMatcher& pattern_;
  Log log_;
  BlockBuilder builder_{log_};
  std::vector<std::unique_ptr<Producer>> producers_ = MakeProducers();
  double repeated_ = 0;
  std::string_view last_tag_;
  bool tag_fails_ = false;
};

// Looking up a name folds its letters, which is slow, and a log repeats its words.
NameTest Remembering(const NameTest& is_name) {
  if (!is_name) return nullptr;
  return
      [&is_name, known = std::unordered_map<std::string, bool>()](std::string_view word) mutable {
        if (known.size() > 10000) known.clear();
        const auto [entry, is_new] = known.try_emplace(std::string(word));
        if (is_new) entry->second = is_name(word);
        return entry->second;
      };
}

CleanLines Cleaned(std::string_view text, const Vocabulary& vocabulary) {
  return {text, [&](std::string_view field) {
            const Statement said = ReadStatements(field, vocabulary)[0];
            return said.heading.identifies() || said.heading.caveat != Heading::Caveat::kNone;
          }};
}

}  // namespace

LineMatcher CompileHeadingPattern(const std::string& pattern) {
  RE2::Options options(RE2::Latin1);  // It then matches bytes: a log need not be valid UTF-8.
  options.set_log_errors(false);
  const auto expression = std::make_shared<const RE2>(pattern, options);
  const RE2::ErrorCode error = expression->error_code();
  Require(expression->ok(), "expected a regular expression after --heading, found '{}': {}{}",
          Printable(pattern), Printable(expression->error()),
          error == RE2::ErrorBadPerlOp || error == RE2::ErrorBadEscape
              ? ". The syntax is RE2's, which has no lookahead, no back references and no \\u"
              : "");
  return [expression](std::string_view line) -> std::optional<PatternMatch> {
    std::vector<re2::StringPiece> found(1 + expression->NumberOfCapturingGroups());
    if (!expression->Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED,
                           found.data(), static_cast<int>(found.size())))
      return std::nullopt;
    PatternMatch match{"", static_cast<size_t>(found[0].data() - line.data()) + found[0].size()};
    for (size_t group = 1; group < found.size() && match.subject.empty(); ++group)
      match.subject.assign(found[group].begin(), found[group].end());
    return match;
  };
}

Log ReadLog(std::string_view text, const LogOptions& options) {
  const LineMatcher pattern =
      options.heading_pattern.empty() ? nullptr : CompileHeadingPattern(options.heading_pattern);
  Vocabulary vocabulary{Remembering(options.is_name)};
  const CleanLines lines = Cleaned(text, vocabulary);
  LogReader reader(vocabulary, pattern);
  Log log = reader.Read(lines);
  if (!pattern) vocabulary.counter = reader.Counter();
  if (!vocabulary.counter.empty()) {
    log = {};
    log = LogReader(vocabulary, pattern).Read(lines);
  }
  const std::string_view end = Trimmed(text.substr(text.size() - std::min<size_t>(text.size(), 2)),
                                       std::string_view("\0", 1));
  log.unfinished = !end.empty() && !IsOneOf(end.back(), "\r\n");
  log.ends_in_word = log.unfinished && !IsOneOf(end.back(), kValueSeparators);
  return log;
}

void ForEachLogLine(std::string_view text, const LogOptions& options,
                    const std::function<void(int, std::string_view)>& visit) {
  Cleaned(text, {Remembering(options.is_name)}).ForEach([&](const LogLine& line) {
    if (!line.text.empty()) visit(line.number, line.text);
  });
}

}  // namespace bittrue
