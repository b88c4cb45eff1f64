#include "conformance/suite/board_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/lines.h"
#include "base/text.h"
#include "conformance/device/device.h"

namespace bittrue::suite {
namespace {

constexpr std::string_view kMarker = "@bt1,";
constexpr size_t kLongestRecord = 200;
constexpr size_t kChecksumDigits = 4;

using Fields = std::vector<std::string_view>;

struct VisibleLog {
  std::string text;
  std::deque<std::pair<size_t, Account::Failure>> incidents;  // With their places in the text.
};

// A record has no blank or control character, so dropping those undoes wrapping, any line ending
// and UTF-16. Terminal control sequences go too.
VisibleLog VisibleText(ByteSpan file) {
  constexpr size_t kLongestLine = 300;
  VisibleLog log;
  std::string line;
  int64_t number = 1;
  const auto end_line = [&] {
    if (line.find(kMarker) == std::string::npos && TellsOfFailure(line))
      log.incidents.push_back(
          {log.text.size(), {{"the board's log", number}, std::string(Trimmed(line))}});
    line.clear();
  };
  enum { kPlain, kEscape, kSequence } state = kPlain;
  for (const uint8_t byte : file) {
    if (byte == 0x1B) state = kEscape;
    if (byte == '\n' || byte == '\r') end_line();
    if (byte == '\n') ++number;
    if ((byte == ' ' || byte == '\t') && line.size() < kLongestLine) line += ' ';
    if (byte <= ' ') continue;
    if (state == kEscape && byte == '[') {
      state = kSequence;
    } else if (state == kSequence) {
      if (byte >= '@') state = kPlain;
    } else {
      state = kPlain;
      log.text += static_cast<char>(byte);
      if (line.size() < kLongestLine) line += static_cast<char>(byte);
    }
  }
  end_line();
  return log;
}

// Firmware prints how many cases failed, which the records already say.
bool IsTally(std::string line) {
  static const RE2 kCount(R"((?i)\b[1-9]\d* fail\w*|(cases?|tests?) failed|failures)", RE2::Latin1);
  RE2::GlobalReplace(&line, kCount, "");
  return !TellsOfFailure(line);
}

std::optional<uint32_t> Hexadecimal(std::string_view text) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The fields behind the marker at the start of `text`. None if the checksum is wrong.
Fields CheckedFields(std::string_view text) {
  const size_t star = text.substr(0, kLongestRecord).find('*');
  if (star == std::string_view::npos || Hexadecimal(text.substr(star + 1, kChecksumDigits)) !=
                                            (Crc32(AsBytes(text.substr(0, star))) & 0xFFFF)) {
    return {};
  }
  Fields fields;
  for (size_t start = kMarker.size(); start <= star;) {
    const size_t end = text.find_first_of(",*", start);
    fields.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

// All that was printed about a case, in any number of runs.
struct History {
  struct Output {
    LoggedOutput value;
    int64_t runs = 0;
  };

  int64_t starts = 0, refusals = 0;
  uint32_t output_count = 0;
  std::map<uint32_t, Output> outputs;
  std::string problem, refusal;

  LoggedCase Conclusion() const {
    if (!problem.empty()) return {{}, problem};
    if (refusals > 0 && !outputs.empty())
      return {{}, "it ran in one run, and in another " + refusal};
    if (refusals > 0 && refusals >= starts) return {{}, refusal, true};
    LoggedCase result;
    int64_t finished = outputs.empty() || outputs.size() != output_count ? 0 : starts + 1;
    for (const auto& [k, output] : outputs) {
      finished = std::min(finished, output.runs);
      result.outputs.push_back(output.value);
    }
    if (finished >= std::max<int64_t>(starts, 1)) return result;
    return {{},
            fmt::format(
                "the log lacks its outputs{}: the board crashed or hung, or a line was lost",
                finished == 0 ? "" : fmt::format(" in {} of {} runs", starts - finished, starts))};
  }
};

class Reader {
 public:
  // False if the record makes no sense.
  bool Add(const Fields& fields) {
    if (fields.size() == 2 && fields[0] == "begin") {
      ++histories_[std::string(fields[1])].starts;
      data_.clear();
      return true;
    }
    if (fields.size() == 4 && fields[0] == "error") {
      History& history = histories_[std::string(fields[1])];
      // A runtime refuses an operator, a type or a size when it loads the model.
      const bool refused = fields[2] == "load" || fields[2] == "outputs";
      history.refusals += refused ? 1 : 0;
      (refused ? history.refusal : history.problem) =
          fmt::format("the board {} at '{}' with the status {}",
                      refused ? "reports it as unsupported," : "failed", Printable(fields[2]),
                      static_cast<int32_t>(Hexadecimal(fields[3]).value_or(1)));
      return true;
    }
    if (fields.size() == 4 && fields[0] == "data") return AddData(fields);
    return fields.size() == 6 && fields[0] == "output" && AddOutput(fields);
  }

  const std::map<std::string, History>& histories() const { return histories_; }

 private:
  bool AddData(const Fields& fields) {
    const auto k = Hexadecimal(fields[1]);
    const auto offset = Hexadecimal(fields[2]);
    if (!k || !offset) return false;
    Bytes& data = data_[*k];
    if (*offset == 0) data.clear();
    for (size_t i = 0; i < fields[3].size(); i += 2)
      data.push_back(static_cast<uint8_t>(Hexadecimal(fields[3].substr(i, 2)).value_or(0)));
    return true;
  }

  bool AddOutput(const Fields& fields) {
    const auto k = Hexadecimal(fields[2]);
    const auto count = Hexadecimal(fields[3]);
    const auto bytes = Hexadecimal(fields[4]);
    const auto crc = Hexadecimal(fields[5]);
    if (!k || !count || !bytes || !crc || *k >= *count) return false;
    History& history = histories_[std::string(fields[1])];
    auto& [output, runs] = history.outputs[*k];
    if ((runs > 0 && (output.bytes != *bytes || output.crc32 != *crc)) ||
        (history.output_count != 0 && history.output_count != *count)) {
      history.problem = "it ran more than once, with different outputs";
    }
    ++runs;
    history.output_count = *count;
    output.bytes = *bytes;
    output.crc32 = *crc;
    Bytes data = std::exchange(data_[*k], {});
    if (data.size() == *bytes && Crc32(data) == *crc) output.data = std::move(data);
    return true;
  }

  std::map<std::string, History> histories_;
  std::map<uint32_t, Bytes> data_;  // Of the case that is running, by output.
};

}  // namespace

BoardLog ReadBoardLog(ByteSpan file) {
  VisibleLog visible = VisibleText(file);
  const std::string& text = visible.text;
  BoardLog log;
  Reader reader;
  std::map<std::string, Account::Failure> incidents;
  std::string running;
  bool inside_case = false;
  // What comes before the first case counts against that one.
  const auto take_incidents = [&](size_t end) {
    auto& left = visible.incidents;
    for (; !running.empty() && !left.empty() && left[0].first <= end; left.pop_front()) {
      if (inside_case || !IsTally(left[0].second.text)) incidents.emplace(running, left[0].second);
    }
  };
  for (size_t at = text.find(kMarker); at != std::string::npos; at = text.find(kMarker, at + 1)) {
    const Fields fields = CheckedFields(std::string_view(text).substr(at));
    if (!reader.Add(fields)) {
      ++log.damaged_records;
    } else if (fields[0] != "data") {
      take_incidents(at);
      running = fields[1];
      inside_case = fields[0] == "begin";
    }
  }
  take_incidents(text.size());
  for (const auto& [name, history] : reader.histories()) log.cases[name] = history.Conclusion();
  for (const auto& [name, incident] : incidents) log.cases.at(name).incident = incident;
  if (log.cases.empty()) {
    Refuse("expected the records of the board runner, such as '{}begin,NAME*CHECKSUM', found {}",
           kMarker, log.damaged_records == 0 ? "none" : "only damaged ones");
  }
  return log;
}

}  // namespace bittrue::suite
