// Text for a terminal, Markdown and CSV.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

// With these a summary fits a comment on GitHub, which takes 65,536 characters.
constexpr size_t kListed = 25, kPieceBytes = 600, kSectionBytes = 12'000;

// Text that makes no markup, link, mention, emoji or formula, at the start of a line or within it.
std::string Escape(std::string_view raw) {
  std::string text = Legible(raw.substr(0, 2 * kPieceBytes));
  text.erase(0, text.find_first_not_of(' '));
  const size_t after_digits = text.find_first_not_of("0123456789");
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i], next = text[i + 1];
    if (result.size() >= kPieceBytes && (c & 0xC0) != 0x80) return result + "…";
    const bool in_word = i > 0 && IsLetterOrDigit(text[i - 1]) && IsLetterOrDigit(next);
    const bool opens_list = (i == 0 && (c == '-' || c == '+' || c == '=')) ||
                            (i == after_digits && (c == '.' || c == ')') && !in_word);
    const bool opens_link = (c == ':' && next != ' ' && next != '\0') ||
                            (c == '.' && i >= 3 && Lowercase(text.substr(i - 3, 3)) == "www");
    if (c == '<' || c == '>' || c == '&') {
      result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (opens_list || opens_link || (c == '_' && !in_word) ||
        std::string_view("\\`*[]|~#${").find(c) != std::string_view::npos) {
      result += '\\';
    }
    result += c;
    // Mentions, references and emoji are found after escapes are undone; a word joiner parts them.
    if (c == '@' || ((c == '#' || c == ':') && IsLetterOrDigit(next))) result += "&#8288;";
  }
  return result;
}

// The first pieces, and a line that counts the rest.
std::string Abridge(const std::vector<std::string>& pieces, std::string_view noun) {
  std::string text;
  size_t count = 0;
  for (; count < std::min(pieces.size(), kListed); ++count) {
    if (count > 0 && text.size() + pieces[count].size() > kSectionBytes) break;
    text += pieces[count];
  }
  if (count == pieces.size()) return text;
  return text + fmt::format("\n{} not shown.\n",
                            Counted(static_cast<int64_t>(pieces.size() - count), noun));
}

std::string Bullets(const std::vector<std::string>& lines) {
  const auto bullet = [](const std::string& line) { return "- " + Escape(line) + "\n"; };
  return Abridge(Mapped(lines, bullet), "more line");
}

std::string MarkdownSections(const std::vector<const Section*>& sections, std::string_view noun) {
  std::vector<std::string> pieces;
  for (const Section* section : sections) {
    const std::string lines = Bullets(section->Lines());
    pieces.push_back(
        fmt::format("\n### {}\n{}{}", Escape(section->title), lines.empty() ? "" : "\n", lines));
  }
  return Abridge(pieces, noun);
}

// The rows that did not pass, the worst first.
std::string MarkdownTable(const Document& document) {
  std::vector<const Row*> rows;
  for (const Row& row : document.rows) {
    if (row.status != Status::kPass) rows.push_back(&row);
  }
  if (rows.empty()) return "";
  std::stable_sort(rows.begin(), rows.end(), [](const Row* a, const Row* b) {
    return std::pair(a->status, a->urgency) > std::pair(b->status, b->urgency);
  });
  std::string head = "| Name | Result |", rule = "|---|---|";
  std::vector<std::string> lines = Mapped(rows, [](const Row* row) {
    return fmt::format("| {} | {} |", Escape(row->name), Escape(row->result));
  });
  for (size_t column = 0; column < document.columns.size(); ++column) {
    if (document.columns[column].heading.empty()) continue;
    bool numeric = false;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Cell& cell = rows[i]->cell(column);
      numeric |= NumberIn(cell).has_value();
      lines[i] += fmt::format(" {} |", NumberIn(cell) ? Format(cell) : Escape(Format(cell)));
    }
    head += fmt::format(" {} |", Escape(document.columns[column].heading));
    rule += numeric ? "--:|" : "---|";
  }
  for (std::string& line : lines) line += "\n";
  return fmt::format("\n{}\n{}\n{}", head, rule, Abridge(lines, "more row"));
}

// A spreadsheet takes a cell that starts with = + - or @ for a formula, unless an apostrophe comes
// first. Where its separator is the semicolon, a cell starts after each of those too.
std::string CsvText(std::string_view raw) {
  const std::string text = Legible(raw);
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == 0 || text[i - 1] == ';') {
      const size_t first = text.find_first_not_of(" \"", i);
      if (first != std::string::npos &&
          std::string_view("=+-@").find(text[first]) != std::string_view::npos) {
        result += '\'';
      }
    }
    result.append(text[i] == '"' ? 2 : 1, text[i]);
  }
  return result.find_first_of(",;\"") == std::string::npos ? result : '"' + result + '"';
}

std::string CsvLine(const Document& document, const Row& row) {
  std::vector<std::string> fields = {CsvText(row.kind), CsvText(row.name),
                                     std::string(Name(row.status)), CsvText(row.result)};
  for (size_t column = 0; column < document.columns.size(); ++column) {
    if (document.columns[column].key.empty()) continue;
    const Cell& cell = row.cell(column);
    if (const auto* real = std::get_if<double>(&cell)) {
      fields.push_back(fmt::format("{}", *real));
    } else {
      fields.push_back(NumberIn(cell) ? Format(cell) : CsvText(Format(cell)));
    }
  }
  return fmt::format("{},{},{},1\r\n", Join(fields, ","), CsvText(row.message),
                     CsvText(document.verdict));
}

std::string Painted(const Part& line, const TextStyle& style) {
  std::string text = Legible(line.text);
  const std::string stress = line.stress.empty() ? text : Legible(line.stress);
  const size_t start = text.find(stress);
  if (text.empty() || start == std::string::npos) return text;
  return text.replace(start, stress.size(), style.Paint(line.tone, stress));
}

}  // namespace

std::string Terminal(const Document& document, const TextStyle& style) {
  std::string text;
  for (const Section& section : document.sections) {
    std::span<const Part> parts = section.parts;
    const bool titled = !section.title.empty() && !section.bare;
    if (titled) {
      const bool run_in = section.run_in && !parts.empty();
      text += style.Paint(ToneOf(section.status), Legible(section.title) + (run_in ? ":" : ""));
      text += run_in ? " " + Painted(parts[0], style) + "\n" : "\n";
      parts = parts.subspan(run_in ? 1 : 0);
    }
    for (const Part& part : parts) {
      if (part.table) {
        text += part.table->Render(style);
      } else {
        text += (titled && !part.text.empty() ? "  " : "") + Painted(part, style) + "\n";
      }
    }
  }
  return text;
}

std::string Markdown(const Document& document) {
  const std::string_view mark = document.status == Status::kPass   ? "✅"
                                : document.status == Status::kNote ? "ℹ️"
                                : document.status == Status::kFail ? "❌"
                                                                   : "⚠️";
  std::string text =
      fmt::format("## bittrue {}: {} {}\n\n{}\n\n{}\n", Escape(document.command), mark,
                  Escape(document.verdict), Escape(document.subject), Escape(document.summary));
  text += MarkdownSections(document.With(Role::kListing), "more listing");
  text += MarkdownSections(document.With(Role::kFinding), "more finding");
  std::vector<std::string> tallies, notes = document.Notes();
  for (const Tally& tally : Tallies(document))
    tallies.push_back(fmt::format("{}: {}", tally.result, tally.rows));
  if (!tallies.empty()) {
    text += fmt::format("\n### {}\n\n{}\n{}", Escape(document.table_title),
                        Escape(Join(tallies, " · ")), MarkdownTable(document));
  }
  const auto facts =
      Mapped(document.facts, [](auto& fact) { return fact.first + ": " + fact.second; });
  if (!facts.empty()) notes.insert(notes.begin(), Join(facts, " · "));
  if (!notes.empty()) text += "\n### Notes\n\n" + Bullets(notes);
  return text + "\n";
}

std::string Csv(const Document& document) {
  std::string text = "kind,item,status,result,";
  for (const Column& column : document.columns)
    text += column.key.empty() ? "" : CsvText(column.key) + ",";
  text += "message,verdict,schema\r\n";
  for (const Row& row : document.rows) text += CsvLine(document, row);
  // The table alone would say that nothing is wrong.
  if (!document.reason.empty() || (document.rows.empty() && document.status != Status::kPass)) {
    text += CsvLine(document, {"verdict", "", document.status, document.verdict,
                               document.reason.empty() ? document.summary : document.reason});
  }
  return text;
}

}  // namespace bittrue::report
