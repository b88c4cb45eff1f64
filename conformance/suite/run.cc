#include "conformance/suite/run.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/hash.h"
#include "base/lines.h"
#include "base/manifest.h"
#include "base/text.h"
#include "conformance/case/batch.h"
#include "conformance/case/case.h"
#include "conformance/report/json_reading.h"
#include "conformance/report/json_text.h"
#include "conformance/suite/report.h"
#include "conformance/suite/run_report.h"
#include "conformance/suite/stored.h"

namespace bittrue::suite {
namespace {

// A line for each finished case, so a killed run loses only those under way.
class Journal {
 public:
  struct Entry {
    CaseResult result;
    std::string digest;       // Of the case's files.
    FileHashes device_files;  // Those that the run of this case left as they were.
  };

  // Continues the file, or starts it. If it is no journal, or that of another device, this fails,
  // or with `force` starts it afresh. `files` are those that the device's command names.
  Journal(Path path, const std::string& device, FileWatch& files, bool force)
      : path_(std::move(path)) {
    Json header = Stamp("suite-journal");
    header["device"] = device;
    std::string kept = JsonText(header, -1);
    const OutputFile trial(path_);  // It makes the folders of the path.
    try {
      // The name is compared as JSON stores it, which may not be byte for byte.
      const std::string stored = Json::parse(kept)["device"];
      if (exists(path_))
        ParseFile(path_, [&](std::string_view text) { Read(text, stored, files); });
    } catch (const Error&) {
      if (!force) throw;
      earlier_.clear();
    }
    for (const auto& [name, entry] : earlier_) kept += LineOf(entry);
    WriteFile(path_, AsBytes(kept));
    file_.open(path_, std::ios::app);
  }

  // Null unless the case has finished, with files of its own and of the device that were as now.
  const CaseResult* Find(const std::string& name, const std::string& digest,
                         const FileHashes& device_files) const {
    const auto found = earlier_.find(name);
    const bool same = found != earlier_.end() && found->second.digest == digest &&
                      std::ranges::includes(device_files, found->second.device_files);
    return same ? &found->second.result : nullptr;
  }

  // Whether the file had a result of that name at all.
  bool Has(const std::string& name) const { return earlier_.contains(name); }

  void Add(const Entry& entry) {
    file_ << LineOf(entry) << std::flush;
    if (file_.good()) return;
    const std::string cause = std::generic_category().message(errno);
    InFile(path_.string(), [&] { Fail("cannot write: {}", cause); });
  }

 private:
  using Json = nlohmann::json;

  static std::string LineOf(const Entry& entry) {
    Json json = ToJson(entry.result);
    json["digest"] = entry.digest;
    json["device_files"] = entry.device_files;
    return JsonText(json, -1);
  }

  void Read(std::string_view text, const std::string& device, FileWatch& files) {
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

  Path path_;
  std::map<std::string, Entry> earlier_;
  std::ofstream file_;
};

namespace fs = std::filesystem;

// Those that its model names, beside those that case.json does.
std::vector<Path> FurtherFiles(const Path& folder, const CaseInfo& info) {
  std::vector<Path> files = FilesUnder(folder / info.model);
  if (info.network.empty() && Path(info.model).extension() != ".tflite") {
    try {
      const std::vector<Path> named = LoadCase(folder, info).program->files;
      files.insert(files.end(), named.begin(), named.end());
    } catch (const Error&) {
      files.push_back(folder / kCaseFile);  // Its run says what is wrong.
    }
  }
  std::erase_if(files, [](const Path& file) { return is_directory(file); });
  std::sort(files.begin(), files.end());
  return files;
}

// Of all files that a device or the simulator gets of a case. Empty if one cannot be read.
std::string DigestOf(const Path& folder) {
  try {
    const CaseInfo info = ReadCaseInfo(folder);
    std::string hashes = Sha256OfFile(folder / kCaseFile);
    for (const std::string& name : std::set{info.model, info.source, info.network, info.params}) {
      if (!name.empty() && !is_directory(folder / name)) hashes += Sha256OfFile(folder / name);
    }
    for (const std::vector<std::string>* names : {&info.inputs, &info.expected}) {
      for (const std::string& name : *names) hashes += Sha256OfFile(folder / name);
    }
    for (const Path& file : FurtherFiles(folder, info)) hashes += Sha256OfFile(file);
    return Sha256(AsBytes(hashes));
  } catch (const Error&) {
    return "";
  }
}

// Under which a journal records a case. Empty if it must always run.
std::string JournalDigest(const Path& folder, const SuiteOptions& options) {
  const std::string digest = DigestOf(folder);
  if (digest.empty() || !ReadCaseInfo(folder).dumps.empty()) return "";
  return digest + (options.partial ? " partial" : "");
}

std::string DeviceName(const SuiteOptions& options) {
  const std::string name = options.device != nullptr ? options.device->command().name()
                           : options.results         ? kResultsIn + options.results->string()
                                                     : kSimulator;
  const std::string& arithmetic = options.simulation.arithmetic;
  return arithmetic.empty() ? name : name + kSimulatedAs + arithmetic + ")";
}

// Whether another's files are in the way is known only once the case has run, since they may have
// the same bytes. Such cases run first, so that a refusal comes before anything is written.
std::vector<CaseResult*> RunningOrder(std::vector<CaseResult>& cases, const SuiteOptions& options) {
  std::vector<CaseResult*> order;
  order.reserve(cases.size());
  for (CaseResult& result : cases) order.push_back(&result);
  if (!options.keep) return order;
  std::stable_partition(order.begin(), order.end(), [&](const CaseResult* result) {
    const Path folder = *options.keep / result->name;
    const Manifest manifest(folder);
    return std::ranges::any_of(FilesUnder(folder), [&](const Path& file) {
      return file.filename() != Manifest::kName && !is_directory(file) &&
             !manifest.IsUnchanged(file.lexically_relative(folder), options.guard.command());
    });
  });
  return order;
}

// Judges each case of the report, or takes its result from the journal.
void JudgeCases(const std::map<std::string, Path>& folders, const BoardLog* log,
                const SuiteOptions& options, FileWatch& device_files, SuiteReport& report) {
  std::optional<Journal> journal;
  if (options.journal)
    journal.emplace(*options.journal, report.device, device_files, options.guard.force());
  const std::vector<CaseResult*> order = RunningOrder(report.cases, options);
  std::mutex mutex;
  int64_t repeated = 0;
  const auto judge = [&](size_t index) {
    CaseResult& result = *order[index];
    const Path& folder = folders.at(result.name);
    const std::string digest = journal ? JournalDigest(folder, options) : "";
    const FileHashes before = digest.empty() ? FileHashes() : device_files.Hashes();
    if (const CaseResult* earlier =
            digest.empty() ? nullptr : journal->Find(result.name, digest, before)) {
      result = *earlier;
      result.resumed = true;
      return;
    }
    result = JudgeCase(folder, result.name, options, log);
    if (digest.empty()) return;
    const std::lock_guard lock(mutex);
    repeated += journal->Has(result.name) ? 1 : 0;
    journal->Add({result, digest, UnchangedFiles(before, device_files.Hashes())});
  };
  InParallel(order.size(), options.jobs, judge, options.progress);
  if (repeated > 0) {
    report.notes.push_back(
        "Cases that were run again, since their files or the device's have changed: " +
        Counted(repeated, "case"));
  }
  if (options.device != nullptr && !order.empty() && report.resumed() == std::ssize(order)) {
    report.doubt =
        "no case ran: every result is taken from an earlier run, and the device may have changed "
        "since. Remove the file of --resume to run them";
  }
}

void NoteLog(const BoardLog& log, const std::set<std::string>& names, SuiteReport& report) {
  if (log.damaged_records > 0)
    report.notes.push_back("The log has " + Counted(log.damaged_records, "damaged record"));
  const auto strangers = std::ranges::count_if(
      log.cases, [&](const auto& entry) { return !names.contains(entry.first); });
  if (strangers > 0)
    report.notes.push_back(
        fmt::format("The log has {} that the suite lacks", Counted(strangers, "case")));
}

}  // namespace

void RequireOutsideSuite(const Path& path, const Path& root) {
  const Path relative = fs::weakly_canonical(fs::absolute(path))
                            .lexically_relative(fs::weakly_canonical(fs::absolute(root)));
  InFile(path.string(), [&] {
    Require(!relative.empty() && *relative.begin() == "..",
            "nothing is written into the suite's folder; choose a place outside it");
  });
}

SuiteReport RunSuite(const Path& root, const SuiteOptions& options) {
  Require(options.device == nullptr || !options.results,
          "--device and --results exclude each other");
  Require(!options.journal || !options.results, "--resume and --results exclude each other");
  Require(!options.partial || !options.results || fs::is_directory(*options.results),
          "--partial does not go with a board's log, whose cases are whole or missing");
  std::map<std::string, Path> folders;
  std::set<std::string> all_names;
  Bundles bundles;
  for (const Path& folder : FindCases(root)) {
    const std::string name = *all_names.insert(CaseName(root, folder)).first;
    if ((options.filters.empty() || FitsAny(name, options.filters)) &&
        !FitsAny(name, options.exclusions))
      folders[name] = bundles.Unpacked(folder);
  }
  SuiteReport report{root.string(), DeviceName(options), std::ssize(folders), "", options.shard};
  report.partial = options.partial;
  if (!folders.empty())
    report.doubt = IdleFilter({all_names.begin(), all_names.end()}, options.filters);
  for (const std::string& exclusion : options.exclusions) {
    if (std::ranges::none_of(all_names, [&](auto& name) { return FitsAny(name, {exclusion}); }))
      report.notes.push_back(fmt::format(
          "No case fits --exclude '{}'. For several, repeat the option", Printable(exclusion)));
  }
  // Shards take the cases in turn, which spreads the slow ones.
  std::vector<std::string> names;
  for (const auto& [name, folder] : folders) {
    if (std::ssize(names) % options.shard.count == options.shard.index - 1)
      report.cases.push_back({name});
    if (options.keep) RequireOutsideSuite(*options.keep / name, root);
    names.push_back(name);
  }
  report.selection = Sha256(AsBytes(Join(names, "\n")));

  std::optional<BoardLog> log;
  if (options.results && !fs::is_directory(*options.results)) {
    const Path& file = *options.results;
    log = InFile(file.string(), [&] { return ReadBoardLog(ReadFile(file)); });
    NoteLog(*log, all_names, report);
  }
  if (options.keep || options.journal) {
    for (const Path& input : FilesOfSuite(root)) {
      options.guard.Protect({input});
      options.guard.Protect(FilesUnder(input));
    }
  }
  if (options.journal) {
    RequireOutsideSuite(*options.journal, root);
    options.guard.RequireNotAnInput(*options.journal);
  }

  FileWatch device_files(options.device != nullptr ? options.device->command().files()
                                                   : std::map<std::string, Path>());
  const bool is_shard = options.shard.count > 1;
  if (is_shard) {
    std::string digests;
    for (const auto& [name, folder] : folders) digests += DigestOf(folder) + "\n";
    report.content = Sha256(AsBytes(digests));
    report.device_files = device_files.Hashes();
  }
  JudgeCases(folders, log ? &*log : nullptr, options, device_files, report);
  if (is_shard) report.device_files = UnchangedFiles(report.device_files, device_files.Hashes());
  return report;
}

}  // namespace bittrue::suite
