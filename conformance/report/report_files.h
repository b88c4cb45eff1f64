// The report files that a command was asked for.
#pragma once

#include <array>
#include <map>

#include "base/files.h"
#include "conformance/report/document.h"

namespace bittrue::report {

struct FileFormat {
  std::string_view name;  // Also the flag's.
  std::string_view purpose;
  std::string (*write)(const Document&);
  std::string_view opening;  // How every such file starts, for RequireReplaceable.
  // Whether a text with that opening goes on and ends as the writer's do. It has no CR.
  bool (*is_unedited)(std::string_view text);
  bool is_overlay = false;
};

extern const std::array<FileFormat, 6> kFormats;

class ReportFiles {
 public:
  ReportFiles() = default;
  // `paths` are by the name of a format; empty ones are not wanted. Fails at once on one that
  // cannot be written, and leaves no file behind.
  explicit ReportFiles(const std::map<std::string, std::string>& paths, bool force = false);

  // Fails if a report would replace one of these files, or one inside these folders that is no
  // earlier report. Without `force`, also if it would replace any other file that is none.
  void ProtectInputs(const std::vector<Path>& inputs) const;

  // Those that would replace nothing but an earlier report or an empty file.
  ReportFiles WithoutForeignFiles() const;

  bool empty() const { return files_.empty(); }
  bool wants_maps() const;
  bool wants_overlay() const;

  // No file appears or changes until all are written whole.
  void Write(const Document& document) const;

 private:
  std::vector<std::pair<const FileFormat*, Path>> files_;
  bool force_ = false;
};

}  // namespace bittrue::report
