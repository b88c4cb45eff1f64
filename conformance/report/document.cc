#include "conformance/report/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

namespace bittrue::report {
namespace {

bool IsShown(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kHidden = {{
      {0x00, 0x1F},
      {0x7F, 0x9F},
      {0x2028, 0x202E},  // Line separators, and overrides of direction.
      {0x2066, 0x2069},
      {0xD800, 0xDFFF},
      {0xFFFE, 0xFFFF},
      {0x110000, 0x1FFFFF},
  }};
  return std::ranges::none_of(
      kHidden, [code](const auto& range) { return range.first <= code && code <= range.second; });
}

// The length of the first character, or 0 if it is broken or not shown.
size_t ShownLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return IsShown(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kLeastOfLength[length] && IsShown(code) ? length : 0;
}

}  // namespace

std::string_view Name(Status status) {
  return std::array{
      "pass", "note", "skipped", "warning", "inherited", "no-verdict", "fail"}[static_cast<size_t>(
      status)];
}

Tone ToneOf(Status status) {
  constexpr std::array kTones = {Tone::kGood,    Tone::kPlain,   Tone::kFaint, Tone::kWarning,
                                 Tone::kWarning, Tone::kWarning, Tone::kBad};
  return kTones[static_cast<size_t>(status)];
}

std::string Format(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* integer = std::get_if<int64_t>(&cell)) return std::to_string(*integer);
  const auto* real = std::get_if<double>(&cell);
  if (real == nullptr) return "";
  if (std::abs(*real) >= 1000 && std::abs(*real) < 1e15) return fmt::format("{:.0f}", *real);
  // What is only nearly 1 or 100, a cosine or a share, must not look whole.
  const std::string text = fmt::format("{:.4g}", *real);
  return text == "1" || text == "100" ? fmt::format("{:.8g}", *real) : text;
}

std::optional<double> NumberIn(const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  return std::nullopt;
}

const Cell& Row::cell(size_t column) const {
  static const Cell kEmpty;
  return column < cells.size() ? cells[column] : kEmpty;
}

std::vector<std::string> Section::Lines() const {
  std::vector<std::string> lines;
  for (const Part& part : parts) {
    if (!part.text.empty()) lines.push_back(part.text);
    lines.insert(lines.end(), part.in_words.begin(), part.in_words.end());
  }
  return lines;
}

void Document::AddReason() {
  if (reason.empty()) return;
  sections.push_back(
      {.status = status, .title = "No verdict", .parts = {reason}, .urgency = 2, .run_in = true});
}

void Document::AddDigest(std::vector<Part> parts) {
  sections.push_back({.parts = std::move(parts), .role = Role::kDigest});
}

void Document::AddNote(Part line) {
  sections.push_back({.parts = {std::move(line)}, .role = Role::kNote});
}

void Document::AddNotes(const std::vector<std::string>& lines) {
  sections.push_back({.parts = {lines.begin(), lines.end()}, .role = Role::kNote});
}

std::vector<const Section*> Document::With(Role role) const {
  std::vector<const Section*> found;
  for (const Section& section : sections) {
    if (section.role == role) found.push_back(&section);
  }
  std::ranges::stable_sort(found, std::greater(), &Section::urgency);
  return found;
}

std::vector<std::string> Document::Notes() const {
  std::vector<std::string> notes;
  for (const Section* section : With(Role::kNote)) {
    if (!section->title.empty()) notes.push_back(section->title);
    for (std::string& line : section->Lines()) notes.push_back(std::move(line));
  }
  return notes;
}

std::optional<size_t> Document::FindColumn(std::string_view key) const {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].key == key) return i;
  }
  return std::nullopt;
}

std::vector<Tally> Tallies(const Document& document) {
  std::map<std::pair<Status, std::string>, int64_t, std::greater<>> counts;
  for (const Row& row : document.rows) ++counts[{row.status, row.result}];
  std::vector<Tally> tallies;
  tallies.reserve(counts.size());
  for (const auto& [key, count] : counts) tallies.push_back({key.first, key.second, count});
  return tallies;
}

std::string FormatPlace(const Document& document, const Difference& difference) {
  return fmt::format("{}[{}]",
                     document.several_frames ? fmt::format("frame {} ", difference.frame) : "",
                     fmt::join(difference.coordinates, ", "));
}

std::string Legible(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = ShownLength(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace bittrue::report
