#include "conformance/report/report_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/lists.h"
#include "base/manifest.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

// Whether each line fits one of these patterns of the shell's extglob.
bool LinesFit(std::string_view text, std::initializer_list<const char*> patterns) {
  while (!text.empty()) {
    const std::string line(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto fits = [&](const char* pattern) {
      return fnmatch(pattern, line.c_str(), FNM_EXTMATCH) == 0;
    };
    if (std::ranges::none_of(patterns, fits)) return false;
  }
  return true;
}

bool IsUneditedMarkdown(std::string_view text) {
  constexpr int kFreeLines = 5;  // The title, the subject and the summary, with blank lines.
  if (!text.ends_with("\n\n")) return false;
  for (int line = 0; line < kFreeLines; ++line) text.remove_prefix(text.find('\n') + 1);
  return LinesFit(text, {"", "### *", "- *", "|*|", "* not shown.", "*: [0-9]*"});
}

bool IsUneditedCsv(std::string_view text) { return LinesFit(text, {"*,verdict,schema", "*,1"}); }
bool EndsAsHtml(std::string_view text) { return text.ends_with("</html>\n"); }
bool EndsAsJunit(std::string_view text) { return text.ends_with("</testsuites>\n"); }
bool EndsAsOverlay(std::string_view text) { return text.ends_with("\n}\n"); }

// Whether there is no such file, an empty one, or a report to which nothing was added.
bool IsFreeFor(const FileFormat& format, const Path& path) {
  if (!IsEmptyOrOpensWith(path, format.opening)) return false;
  std::error_code absent;
  const Path place = weakly_canonical(path, absent);
  if (!exists(place, absent)) return true;
  std::string text(AsText(ReadFile(place)));
  std::erase(text, '\r');
  return text.empty() || format.is_unedited(text);
}

}  // namespace

const std::array<FileFormat, 6> kFormats = {{
    {"html", "Write a page with charts, as one file", Html,
     "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"bittrue\">", EndsAsHtml},
    {"junit", "Write JUnit XML, for a CI server", Junit,
     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"bittrue\"", EndsAsJunit},
    {"markdown", "Write a short summary in Markdown", Markdown, "## bittrue +([a-z]): @(✅|ℹ|❌|⚠)",
     IsUneditedMarkdown},
    {"csv", "Write the table as CSV", Csv, "kind,item,status,result,", IsUneditedCsv},
    {"model-explorer", "Write node data for Model Explorer", ModelExplorerOverlay,
     "{\n \"name\": \"bittrue ", EndsAsOverlay, true},
    {"netron", "Write an attachment for Netron", NetronOverlay, "{\n \"generator\": \"bittrue\"",
     EndsAsOverlay, true},
}};

ReportFiles::ReportFiles(const std::map<std::string, std::string>& paths, bool force)
    : force_(force) {
  for (const FileFormat& format : kFormats) {
    const auto given = paths.find(std::string(format.name));
    if (given == paths.end() || given->second.empty()) continue;
    InFile(given->second, [&] {
      const Path path = given->second;
      Require(path != "-", "expected a regular file for a report, found a stream");
      const OutputFile trial(path);
      for (const auto& [other, taken] : files_) {
        Require(!IsSamePlace(taken, path), "--{} and --{} name the same file", other->name,
                format.name);
      }
      files_.emplace_back(&format, path);
    });
  }
}

void ReportFiles::ProtectInputs(const std::vector<Path>& inputs) const {
  for (const auto& [format, path] : files_) {
    RequireNotAnInput(path, inputs);
    // Nor one that the command has yet to write.
    for (const Path& input : inputs) {
      Require(!IsSamePlace(input, path), "{}: --{} and another option name the same file",
              path.string(), format->name);
    }
    if (IsFreeFor(*format, path)) continue;
    for (const Path& input : inputs) RequireNotAnInput(path, FilesUnder(input));
    RequireReplaceable(path, format->opening, force_);
    Require(force_,
            "{}: this report has been edited since bittrue wrote it; choose another name, or give "
            "--force to replace it",
            path.string());
  }
}

ReportFiles ReportFiles::WithoutForeignFiles() const {
  ReportFiles rest = *this;
  std::erase_if(rest.files_, [](const auto& file) { return !IsFreeFor(*file.first, file.second); });
  return rest;
}

bool ReportFiles::wants_maps() const {
  return std::ranges::any_of(files_, [](const auto& file) { return file.first->write == Html; });
}

bool ReportFiles::wants_overlay() const {
  return std::ranges::any_of(files_, [](const auto& file) { return file.first->is_overlay; });
}

void ReportFiles::Write(const Document& document) const {
  // All are composed first, so that temporary files exist only for a moment.
  const auto texts = Mapped(files_, [&](const auto& file) { return file.first->write(document); });
  ProtectInputs({});  // A file may have appeared during the work.
  std::deque<OutputFile> outputs;
  for (size_t i = 0; i < files_.size(); ++i)
    outputs.emplace_back(files_[i].second).Write(0, AsBytes(texts[i]));
  const auto lock = Uninterrupted();
  for (OutputFile& output : outputs) output.Close();
  for (OutputFile& output : outputs) output.Commit();
}

}  // namespace bittrue::report
