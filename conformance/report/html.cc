// The verdict, the causes and the table are plain HTML, since some CI servers forbid scripts.
// page.js adds the charts.
#include <fmt/core.h>

#include <algorithm>

#include "conformance/report/page_assets.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

constexpr size_t kOpenFindings = 4;

std::string EscapeHtml(std::string_view text) {
  std::string result;
  for (const char c : Legible(text)) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      result += c;
    } else {
      result += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return result;
}

std::string List(const std::vector<std::string>& lines) {
  std::string html;
  for (const std::string& line : lines) html += fmt::format("<li>{}</li>\n", EscapeHtml(line));
  return html.empty() ? "" : "<ul>\n" + html + "</ul>\n";
}

std::string Listings(const Document& document) {
  std::string html;
  for (const Section* listing : document.With(Role::kListing)) {
    html += fmt::format("<details><summary>{}</summary><pre class=\"scroll\">\n",
                        EscapeHtml(listing->title));
    for (const std::string& line : listing->Lines()) html += EscapeHtml(line) + "\n";
    html += "</pre></details>\n";
  }
  return html;
}

std::string Findings(const Document& document) {
  const std::vector<const Section*> findings = document.With(Role::kFinding);
  const size_t count = findings.size();
  std::string html;
  for (size_t i = 0; i < count; ++i) {
    const Section& finding = *findings[i];
    if (i == kOpenFindings) html += fmt::format("<details><summary>{} more</summary>", count - i);
    const std::string link =
        finding.row ? fmt::format(R"(<a href="#row-{}">Show</a>)", *finding.row) : "";
    html += fmt::format("<article class=\"{}\">{}<h2>{}</h2>\n{}</article>\n", Name(finding.status),
                        link, EscapeHtml(finding.title), List(finding.Lines()));
  }
  return count > kOpenFindings ? html + "</details>\n" : html;
}

std::string RowsTable(const Document& document) {
  if (document.rows.empty()) return "";
  std::string tallies, head, body;
  for (const Tally& tally : Tallies(document)) {
    tallies += fmt::format(R"(<button class="badge {0}" data-result="{1}">{1}: {2}</button>)",
                           Name(tally.status), EscapeHtml(tally.result), tally.rows);
  }
  std::vector<std::pair<size_t, std::string_view>> shown;  // With their cells' attributes.
  for (size_t i = 0; i < document.columns.size(); ++i) {
    if (document.columns[i].heading.empty()) continue;
    const bool text = std::any_of(document.rows.begin(), document.rows.end(), [i](const Row& row) {
      return std::holds_alternative<std::string>(row.cell(i));
    });
    shown.emplace_back(i, text ? R"( class="text")" : "");
    head +=
        fmt::format("<th{}>{}</th>", shown.back().second, EscapeHtml(document.columns[i].heading));
  }
  for (size_t i = 0; i < document.rows.size(); ++i) {
    const Row& row = document.rows[i];
    body += fmt::format(R"(<tr id="row-{0}" class="{1}"><th><a href="#row-{0}">{2}</a></th>)"
                        R"(<th><span class="badge">{3}</span></th>)",
                        i, Name(row.status), EscapeHtml(row.name), EscapeHtml(row.result));
    for (const auto& [column, attributes] : shown) {
      const std::string text = EscapeHtml(Format(row.cell(column)));
      body += fmt::format("<td{}>{}</td>", attributes, text.empty() ? "–" : text);
    }
    body += "</tr>\n";
  }
  return fmt::format(R"(<section id="rows"><div class="bar"><h2>{}</h2>{}</div>
<div class="scroll"><table>
<thead><tr><th>Name</th><th>Result</th>{}</tr></thead>
<tbody>
{}</tbody></table></div>
<p class="faint">{}</p></section>
)",
                     EscapeHtml(document.table_title), tallies, head, body,
                     EscapeHtml(document.table_legend));
}

std::string Notes(const Document& document) {
  std::string facts;
  for (const auto& [name, value] : document.facts)
    facts +=
        fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", EscapeHtml(name), EscapeHtml(value));
  const std::vector<std::string> notes = document.Notes();
  if (facts.empty() && notes.empty()) return "";
  return fmt::format("<section id=\"notes\"><h2>Notes</h2>\n<dl>{}</dl>\n{}</section>\n", facts,
                     List(notes));
}

}  // namespace

std::string Html(const Document& document) {
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en" data-generator="bittrue">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{verdict}: bittrue {command} {subject}</title>
<style>
{style}</style>
</head>
<body>
<header class="{status}">
<p class="faint">bittrue {command} · {subject}</p>
<h1>{verdict}</h1>
<p>{summary}</p>
</header>
{findings}<section id="chart" hidden></section>
<section id="detail" hidden></section>
{table}{notes}<script id="data" type="application/json">{data}</script>
<script>
{script}</script>
</body>
</html>
)",
      fmt::arg("verdict", EscapeHtml(document.verdict)),
      fmt::arg("command", EscapeHtml(document.command)),
      fmt::arg("subject", EscapeHtml(document.subject)), fmt::arg("status", Name(document.status)),
      fmt::arg("summary", EscapeHtml(document.summary)),
      fmt::arg("findings", Listings(document) + Findings(document)),
      fmt::arg("table", RowsTable(document)), fmt::arg("notes", Notes(document)),
      fmt::arg("data", PageData(document)), fmt::arg("style", kPageStyle),
      fmt::arg("script", kPageScript));
}

}  // namespace bittrue::report
