#include "conformance/evidence/logs/log_evidence.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/guesses.h"
#include "conformance/evidence/logs/subjects.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

Account::Transcript TranscriptOf(const LogContext& context, std::string_view text,
                                 const LogOptions& options) {
  const Log& log = context.log;
  std::map<int, std::string> readings;
  const auto add = [&](int line, const std::string& reading) {
    readings[line] += (readings[line].empty() ? "" : "; ") + reading;
  };
  for (const LogEvent& event : log.events)
    add(event.line, event.kind == LogEvent::Kind::kFrame   ? fmt::format("frame {}", event.frame)
                    : event.kind == LogEvent::Kind::kReset ? "reset"
                                                           : "warm-up");
  for (const LogFailure& failure : log.failures) add(failure.line, "failure");
  for (const LogBlock& block : log.blocks) {
    if (log.HeadingOf(block).identifies() &&
        log.RowsOf(block).Take().value_or(LogRow{}).line != block.line)
      add(block.line, "heading");
    if (block.crc_bytes > 0) add(block.line, "checksum");
    log.RowsOf(block).ForEach([&](const LogRow& row) {
      add(row.line, Counted(CountNumbers(row.values), "value") +
                        (row.label.empty() ? "" : fmt::format(" at {}", row.label)));
    });
  }
  for (const auto& [line, outcome] : context.outcomes.value_or(std::map<int, std::string>()))
    add(line, outcome);
  Account::Transcript transcript{context.file};
  ForEachLogLine(text, options, [&](int number, std::string_view line) {
    const auto reading = readings.find(number);
    transcript.lines.push_back({number, reading == readings.end() ? "noise" : reading->second,
                                std::string(line.substr(0, 200))});
  });
  return transcript;
}

}  // namespace

void LogContext::Leave(Account::Use use, int line, int last_line, std::string_view reason) {
  if (outcomes) Record(line, fmt::format("{}: {}", Name(use), reason));
  claims |= use == Account::Use::kUnread;
  std::vector<Account::Item>& items = evidence.account.items;
  // Only so many are listed one by one.
  const auto recent =
      items.rbegin() + std::min<ptrdiff_t>(std::ssize(items), ++left > 1000                 ? 8
                                                              : use == Account::Use::kNoise ? 1
                                                                                            : 0);
  const auto same = std::find_if(items.rbegin(), recent, [&](const Account::Item& item) {
    return item.use == use && item.location.file == file && (item.reason == reason || left > 2000);
  });
  if (same == recent) {
    items.push_back({use, {file, line, last_line}, std::string(reason)});
  } else {
    same->location.last_line = std::max<int64_t>(same->location.last_line, last_line);
  }
}

bool LogContext::Resembles(const LogBlock& block, TensorId id) const {
  const ByteSpan expected = Expected(id, 0);
  const Observation seen =
      Place({&log.HeadingOf(block), log.RowsOf(block)}, program.info(id), habits, expected).seen;
  if (seen.values.empty() || expected.empty()) return !seen.values.empty();
  const Differences found = seen.Against(program.info(id), expected);
  return found.errors * 4 <= found.compared || AreRelated(seen, program.info(id), expected);
}

LogGatherer::LogGatherer(const Program& program, int64_t frames, const ReadOptions& options,
                         Expectation& expectation, Evidence& evidence)
    : program_(program),
      frames_(frames),
      options_(options),
      expectation_(expectation),
      evidence_(evidence),
      names_(program) {}

LogOptions LogGatherer::OptionsOfReader() const {
  return {[this](std::string_view word) { return names_.Contains(word); }, options_.heading};
}

int64_t LogGatherer::CountValues(std::string_view text) const {
  const Log log = ReadLog(text, OptionsOfReader());
  return std::accumulate(log.blocks.begin(), log.blocks.end(), int64_t{0},
                         [](int64_t sum, const LogBlock& block) { return sum + block.numbers; });
}

bool LogGatherer::Add(std::string_view text, const LogSource& source) {
  LogContext context{program_,
                     frames_,
                     expectation_,
                     source.file,
                     InFile(source.file, [&] { return ReadLog(text, OptionsOfReader()); }),
                     {},
                     evidence_};
  Log& log = context.log;
  Account& account = evidence_.account;
  const size_t items = account.items.size();
  if (options_.show_log) context.outcomes.emplace();
  context.habits = HabitsOf(log);
  std::vector<BlockSubject> subjects =
      FindSubjects(context, names_, options_.match, source.tensor, source.singled_out);
  // Firmware's sources hold the values that it expects, under the names that outputs have.
  const bool may_be_sources = !source.singled_out && source.tensor == kNoTensor;
  for (size_t i = 0; i < subjects.size(); ++i) {
    const Heading& heading = log.HeadingOf(log.blocks[i]);
    if (subjects[i].tensor == kNoTensor || !may_be_sources ||
        (heading.identifies() && (!heading.declared || heading.indexed())))
      continue;
    const bool harmless =
        context.Agrees(log.blocks[i], std::exchange(subjects[i], {}).tensor) && heading.declared;
    context.Leave(harmless ? Account::Use::kNoise : Account::Use::kUnread, log.blocks[i].line,
                  log.blocks[i].last_line,
                  "nothing says that these values are the device's; if they are, name the file "
                  "itself on the command line");
  }
  CutBlocks(context, subjects, source.frame);
  int64_t lines_in_blocks = 0;
  for (size_t i = 0; i < subjects.size(); ++i) {
    const LogBlock& block = log.blocks[i];
    context.claims |= subjects[i].tensor != kNoTensor;
    const LogRows rows = log.RowsOf(block);
    if (i == 0 || block.line != log.blocks[i - 1].line)
      lines_in_blocks += std::ranges::count(rows.packed, '\n') +
                         (LogRows(rows).Take().value_or(LogRow{}).line == block.line ? 0 : 1);
  }

  for (LogFailure& failure : log.failures) {
    if (source.is_console)
      account.failures.push_back({{source.file, failure.line, failure.line}, failure.text});
  }
  if (options_.show_log)
    account.transcripts.push_back(TranscriptOf(context, text, OptionsOfReader()));
  if (context.claims) account.noise_lines += std::max<int64_t>(log.lines - lines_in_blocks, 0);
  if (!context.claims) account.items.resize(items);
  return context.claims;
}

std::string WhatIsLookedFor() {
  return "Name each file like layer_7, tensor_34 or output_0, or after its tensor. In a log, print "
         "such a heading before each tensor's values or CRC-32, or describe your own with "
         "--heading REGEX. --show-log prints how each line was read";
}

}  // namespace bittrue
