#include "formats/tidl/timestamps.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue::tidl {
namespace {

constexpr std::array<std::string_view, 3> kComponents = {"EOP", "EO1", "EO2"};
constexpr std::array<std::string_view, 3> kCalls = {"PFSA", "PFW", "RAN"};
constexpr std::array<std::string_view, 2> kPhases = {"Start", "End"};

// Without the quotes and the empty cells at either end that a spreadsheet adds.
std::vector<std::string_view> Split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    const std::string_view field = Trimmed(text.substr(0, end), " \"");
    if (!field.empty() || !fields.empty()) fields.push_back(field);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

size_t Choose(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find(names, Lowercase(word), Lowercase);
  Require(found != names.end(), "expected one of {}, found '{}'",
          Join({names.begin(), names.end()}, ", "), Snippet(word));
  return found - names.begin();
}

int64_t Number(std::string_view text, std::string_view what, int64_t max) {
  const int64_t value = ParseInteger(text).value_or(-1);
  Require(value >= 0 && value <= max, "expected {} in plain digits, up to {}, found '{}'", what,
          max, Snippet(text));
  return value;
}

void ReadEvent(const std::vector<std::string_view>& fields, TimestampLog& log) {
  Require(fields.size() == 3 || fields.size() == 5,
          "expected 3 or 5 fields with commas between them, found {}", fields.size());
  const std::vector<std::string_view> words = Split(fields[1], ":");
  Require(words.size() == 3, "expected an event like EO1:PFSA:Start, found '{}'",
          Snippet(fields[1]));
  const int64_t frame = Number(fields[0], "a frame number", UINT32_MAX);
  ComponentTimes& component =
      log.frames[frame][static_cast<Component>(Choose(kComponents, words[0]))];
  CallTimes& call = component.calls[static_cast<Call>(Choose(kCalls, words[1]))];
  std::optional<int64_t>& slot = Choose(kPhases, words[2]) == 0 ? call.start : call.end;
  const int64_t time = Number(fields[2], "microseconds", int64_t{1} << 62);
  Require(slot.value_or(time) == time,
          "frame {} has this event twice, at different times; is it two logs joined?", frame);
  slot = time;
  Require(!call.start || !call.end || *call.start <= *call.end,
          "the call ends before it starts; is the log cut short?");
  if (fields.size() == 3) return;
  const bool eve = Number(fields[3], "a device type (0 DSP, 1 EVE)", 1) == 1;
  component.device =
      fmt::format("{}{}", eve ? "EVE" : "DSP", Number(fields[4], "a device index", 255) + 1);
}

}  // namespace

std::string_view Name(Component component) { return kComponents[static_cast<size_t>(component)]; }
std::string_view Name(Call call) { return kCalls[static_cast<size_t>(call)]; }

TimestampLog ReadTimestampLog(ByteSpan file) {
  TimestampLog log;
  std::vector<TextLine> skipped;
  for (const TextLine& line : ReadLines(file)) {
    const std::vector<std::string_view> fields = Split(line.text, ",;\t");
    if (fields.empty()) continue;
    const std::string lower = Lowercase(line.text);
    const auto mentions = [&](std::string_view name) {
      return lower.find(Lowercase(name) + ':') != std::string::npos;
    };
    if (std::ranges::none_of(kComponents, mentions)) {
      skipped.push_back(line);
    } else {
      AtPlace(fmt::format("line {}", line.number), [&] { ReadEvent(fields, log); });
    }
  }
  Require(!log.frames.empty(),
          "expected lines like 48,EOP:PFSA:Start,1540246078613202, found no such event");
  if (!skipped.empty()) {
    log.warnings.push_back(fmt::format("skipped {} with no event, first line {}: '{}'",
                                       Counted(std::ssize(skipped), "line"), skipped[0].number,
                                       Snippet(skipped[0].text)));
  }
  return log;
}

}  // namespace bittrue::tidl
