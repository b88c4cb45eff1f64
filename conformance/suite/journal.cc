#include "conformance/suite/journal.h"

#include <algorithm>
#include <cerrno>

#include "base/lines.h"
#include "conformance/report/json_reading.h"
#include "conformance/report/json_text.h"
#include "conformance/suite/report.h"
#include "conformance/suite/stored.h"

namespace bittrue::suite {
namespace {

using Json = nlohmann::json;

std::string JournalLine(const Journal::Entry& entry) {
  Json json = ToJson(entry.result);
  json["digest"] = entry.digest;
  json["device_files"] = entry.device_files;
  return JsonText(json, -1);
}

}  // namespace

Journal::Journal(Path path, const std::string& device, FileWatch& files, bool force)
    : path_(std::move(path)) {
  Json header = Stamp("suite-journal");
  header["device"] = device;
  std::string kept = JsonText(header, -1);
  const OutputFile trial(path_);  // It makes the folders of the path.
  try {
    // The name is compared as JSON stores it, which may not be byte for byte.
    const std::string stored = Json::parse(kept)["device"];
    if (exists(path_)) ParseFile(path_, [&](std::string_view text) { Read(text, stored, files); });
  } catch (const Error&) {
    if (!force) throw;
    earlier_.clear();
  }
  for (const auto& [name, entry] : earlier_) kept += JournalLine(entry);
  WriteFile(path_, AsBytes(kept));
  file_.open(path_, std::ios::app);
}

void Journal::Read(std::string_view text, const std::string& device, FileWatch& files) {
  const std::vector<TextLine> lines = ReadLines(AsBytes(text));
  if (lines.empty()) return;
  Require(lines[0].text.find("\"suite-journal\"") != std::string_view::npos,
          "expected a journal from --resume, found another file; --force replaces it");
  const Json header = ParseJsonObject(lines[0].text);
  RequireStamp(header, "suite-journal");
  // Release 0.1.0 recorded no hashes, so the times of the files must do.
  const bool seem_unchanged = files.AreOlderThan(path_);
  std::vector<CaseResult> results;
  std::vector<Entry> entries;
  for (const TextLine& line : std::span(lines).subspan(1)) {
    // A kill or a full disk may have cut the last line short.
    if (&line == &lines.back() && !Json::accept(line.text)) break;
    AtPlace(fmt::format("line {}", line.number), [&] {
      const Json json = ParseJsonObject(line.text);
      const bool hashed = json.contains("device_files");
      results.push_back(ResultOf(json));
      entries.push_back({{},
                         hashed || seem_unchanged ? json.at("digest").get<std::string>() : "",
                         hashed ? json["device_files"].get<FileHashes>() : files.Hashes()});
    });
  }
  const std::string found = WithoutArguments(header.at("device"), results);
  Require(found == device, "it holds the results of {}, not of {}; remove it to start afresh",
          found, device);
  for (size_t k = 0; k < entries.size(); ++k) {
    entries[k].result = results[k];
    earlier_[results[k].name] = std::move(entries[k]);
  }
}

const CaseResult* Journal::Find(const std::string& name, const std::string& digest,
                                const FileHashes& device_files) const {
  const auto found = earlier_.find(name);
  const bool same = found != earlier_.end() && found->second.digest == digest &&
                    std::ranges::includes(device_files, found->second.device_files);
  return same ? &found->second.result : nullptr;
}

void Journal::Add(const Entry& entry) {
  file_ << JournalLine(entry) << std::flush;
  if (file_.good()) return;
  const std::string cause = std::generic_category().message(errno);
  InFile(path_.string(), [&] { Fail("cannot write: {}", cause); });
}

}  // namespace bittrue::suite
