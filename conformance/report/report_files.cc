#include "conformance/report/report_files.h"

#include <algorithm>
#include <deque>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/manifest.h"
#include "conformance/report/writers.h"

namespace bittrue::report {

const std::array<Format, 6> kFormats = {{
    {"html", "Write a page with charts, as one file", Html,
     "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"bittrue\">"},
    {"junit", "Write JUnit XML, for a CI server", Junit,
     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"bittrue\""},
    {"markdown", "Write a short summary in Markdown", Markdown, "## bittrue +([a-z]): @(✅|ℹ|❌|⚠)"},
    {"csv", "Write the table as CSV", Csv, "kind,item,status,result,"},
    {"model-explorer", "Write node data for Model Explorer", ModelExplorerOverlay,
     "{\n \"name\": \"bittrue ", true},
    {"netron", "Write an attachment for Netron", NetronOverlay, "{\n \"generator\": \"bittrue\"",
     true},
}};

ReportFiles::ReportFiles(const std::map<std::string, std::string>& paths, bool force)
    : force_(force) {
  for (const Format& format : kFormats) {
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

void ReportFiles::Spare(const std::vector<Path>& inputs) const {
  for (const auto& [format, path] : files_) {
    RequireNotAnInput(path, inputs);
    // Nor one that the command has yet to write.
    for (const Path& input : inputs) {
      Require(!IsSamePlace(input, path), "{}: --{} and another option name the same file",
              path.string(), format->name);
    }
    if (IsEmptyOrOpensWith(path, format->opening)) continue;
    for (const Path& input : inputs) RequireNotAnInput(path, FilesUnder(input));
    RequireReplaceable(path, format->opening, force_);
  }
}

ReportFiles ReportFiles::WithoutForeignFiles() const {
  ReportFiles rest = *this;
  std::erase_if(rest.files_, [](const auto& file) {
    return !IsEmptyOrOpensWith(file.second, file.first->opening);
  });
  return rest;
}

bool ReportFiles::wants_maps() const {
  return std::any_of(files_.begin(), files_.end(),
                     [](const auto& file) { return file.first->write == Html; });
}

bool ReportFiles::wants_overlay() const {
  return std::any_of(files_.begin(), files_.end(),
                     [](const auto& file) { return file.first->is_overlay; });
}

void ReportFiles::Write(const Document& document) const {
  // All are composed first, so that temporary files exist only for a moment.
  std::vector<std::string> texts;
  texts.reserve(files_.size());
  for (const auto& [format, path] : files_) texts.push_back(format->write(document));
  Spare({});  // A file may have appeared during the work.
  std::deque<OutputFile> outputs;
  for (size_t i = 0; i < files_.size(); ++i)
    outputs.emplace_back(files_[i].second).Write(0, AsBytes(texts[i]));
  const auto lock = Uninterrupted();
  for (OutputFile& output : outputs) output.Close();
  for (OutputFile& output : outputs) output.Commit();
}

}  // namespace bittrue::report
