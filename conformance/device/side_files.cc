#include "conformance/device/side_files.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "formats/dumps/file_names.h"
#include "sim/runner.h"

namespace bittrue {
namespace {

bool IsCopyOfAny(const Path& file, const std::vector<Path>& originals) {
  return std::ranges::any_of(originals, [&](const Path& original) {
    std::error_code absent;
    return original.filename() == file.filename() && is_regular_file(original, absent) &&
           is_regular_file(file, absent) && Sha256OfFile(original) == Sha256OfFile(file);
  });
}

void EditTexts(Evidence& evidence, const std::function<void(std::string&)>& edit) {
  for (Account::Item& item : evidence.account.items) {
    edit(item.location.file);
    edit(item.reason);
  }
  for (Account::Failure& failure : evidence.account.failures) {
    edit(failure.location.file);
    edit(failure.text);
  }
  for (Gap& gap : evidence.account.gaps) edit(gap.file);
  for (auto& [id, dumps] : evidence.dumps) {
    for (Dump& dump : dumps) edit(dump.source);
  }
  for (ReportedScale& scale : evidence.scales) edit(scale.source);
  for (std::string& note : evidence.notes) edit(note);
  edit(evidence.incomplete);
}

}  // namespace

Evidence ReadSideFiles(const DeviceResult& run, const std::vector<Path>& case_files,
                       const Device* device, const std::string& prefix,
                       const EvidenceReader& read) {
  Evidence evidence;
  if (std::error_code absent; !is_directory(run.folder, absent)) return evidence;
  try {
    const std::vector<DumpFile> files = ListDumpFiles({run.folder});
    std::vector<Path> settled;
    for (const DumpFile& file : files) {
      if (fnmatch(kOutputFiles, file.relative.c_str(), FNM_EXTMATCH) == 0 ||
          IsCopyOfAny(file.path, case_files) || IsWrittenByRun(file.path))
        settled.push_back(file.path);
    }
    if (settled.size() == files.size()) return evidence;
    // A file that was named by itself would have to hold values, so the reader gets the folder, and
    // passes over the settled files as it does over inputs.
    evidence = read({run.folder}, {.inputs = settled});
    std::erase_if(evidence.account.items, [&](const Account::Item& item) {
      return std::ranges::count(settled, Path(item.location.file)) > 0;
    });
  } catch (const Error& error) {
    evidence.account.AddUnread({(run.folder / ".").string()}, error.what());
  }
  const std::string folder = (run.folder / "").string();
  EditTexts(evidence, [&](std::string& text) {
    for (size_t at = text.find(folder); at != std::string::npos;
         at = text.find(folder, at + prefix.size()))
      text.replace(at, folder.size(), prefix);
    if (device != nullptr) text = device->command().Masked(text);
  });
  return evidence;
}

bool HasValues(const Evidence& evidence) {
  return !evidence.dumps.empty() || !evidence.scales.empty() || !evidence.arenas.empty() ||
         !evidence.incomplete.empty();
}

void LeaveValuesUnread(Evidence& evidence, const std::string& reason) {
  Account account = std::move(evidence.account);
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) account.AddUnread(dump.location(), reason);
  }
  for (const ReportedScale& scale : evidence.scales) account.AddUnread({scale.source}, reason);
  for (const Path& arena : evidence.arenas) account.AddUnread({arena.filename()}, reason);
  if (!evidence.incomplete.empty()) account.AddUnread({"a log"}, evidence.incomplete);
  account.gaps.clear();
  evidence = {.account = std::move(account)};
}

void AddDumps(const Evidence& from, Evidence& to) {
  for (const auto& [id, dumps] : from.dumps)
    to.dumps[id].insert(to.dumps[id].end(), dumps.begin(), dumps.end());
}

}  // namespace bittrue
