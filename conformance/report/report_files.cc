#include "conformance/report/report_files.h"

#include <algorithm>
#include <deque>

#include "base/error.h"
#include "conformance/report/writers.h"

namespace bittrue::report {
namespace {

namespace fs = std::filesystem;

// Follows links, since a report is renamed into place and would replace the link itself.
Path Destination(const Path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  Require(path != "-" && !fs::is_other(status),
          "expected a regular file for a report, found a stream, a pipe or a device");
  Require(path.has_filename(), "cannot write: it is a folder");
  return fs::is_symlink(path, error) && fs::exists(status) ? fs::canonical(path) : path;
}

Path Resolved(const Path& path) {
  std::error_code unreadable;
  return fs::weakly_canonical(fs::absolute(path, unreadable), unreadable);
}

bool IsForeign(const Path& path, const Format& format) {
  return fs::exists(path) &&
         !format.opening.starts_with(AsText(InputFile(path).Head(format.opening.size())));
}

std::vector<Path> FilesUnder(const Path& folder) {
  std::vector<Path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                              error);
       entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    files.push_back(entry->path());
  }
  return files;
}

}  // namespace

const std::array<Format, 6> kFormats = {{
    {"html", "Write a page with charts, as one file", Html,
     "<!DOCTYPE html>\n<html lang=\"en\" data-generator=\"bittrue\">"},
    {"junit", "Write JUnit XML, for a CI server", Junit,
     "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"bittrue\""},
    {"markdown", "Write a short summary in Markdown", Markdown, "## bittrue "},
    {"csv", "Write the table as CSV", Csv, "kind,item,status,result,"},
    {"model-explorer", "Write node data for Model Explorer", ModelExplorerOverlay,
     "{\n \"name\": \"bittrue ", true},
    {"netron", "Write an attachment for Netron", NetronOverlay, "{\n \"generator\": \"bittrue\"",
     true},
}};

ReportFiles::ReportFiles(const std::map<std::string, std::string>& paths) {
  std::map<Path, std::string_view> taken;
  for (const Format& format : kFormats) {
    const auto given = paths.find(std::string(format.name));
    if (given == paths.end() || given->second.empty()) continue;
    InFile(given->second, [&] {
      const Path path = Destination(given->second);
      const OutputFile trial(path);
      const auto [other, is_new] = taken.emplace(Resolved(path), format.name);
      Require(is_new, "--{} and --{} name the same file", other->second, format.name);
      files_.emplace_back(&format, path);
    });
  }
}

void ReportFiles::Spare(const std::vector<Path>& inputs) const {
  for (const auto& [format, path] : files_) {
    RequireNotAnInput(path, inputs);
    // Nor one that the command has yet to write.
    for (const Path& input : inputs) {
      Require(Resolved(input) != Resolved(path), "{}: --{} and another option name the same file",
              path.string(), format->name);
    }
    if (!IsForeign(path, *format)) continue;
    for (const Path& input : inputs) RequireNotAnInput(path, FilesUnder(input));
  }
}

ReportFiles ReportFiles::WithoutForeignFiles() const {
  ReportFiles rest = *this;
  std::erase_if(rest.files_, [](const auto& file) { return IsForeign(file.second, *file.first); });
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
  std::deque<OutputFile> outputs;
  for (size_t i = 0; i < files_.size(); ++i)
    outputs.emplace_back(files_[i].second).Write(0, AsBytes(texts[i]));
  for (OutputFile& output : outputs) output.Commit();
}

}  // namespace bittrue::report
