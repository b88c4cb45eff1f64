#include "conformance/suite/run.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/suite/batch.h"
#include "conformance/suite/judge.h"
#include "conformance/suite/run_files.h"

namespace bittrue::suite {
namespace {

namespace fs = std::filesystem;

// Of all that a case's result depends on. Empty where that is not known.
std::string DigestOf(const Path& folder) {
  try {
    const Case test = ReadCase(folder);
    if (!test.info.dumps.empty()) return "";
    std::string hashes = Sha256(ReadFile(folder / kCaseFile));
    for (const auto& [name, content] : test.files) hashes += Sha256(content);
    for (const std::vector<Bytes>* list : {&test.inputs, &test.expected}) {
      for (const Bytes& content : *list) hashes += Sha256(content);
    }
    return Sha256(AsBytes(hashes));
  } catch (const Error&) {
    return "";
  }
}

std::string DeviceName(const SuiteOptions& options) {
  const std::string name = options.device != nullptr ? options.device->command()
                           : options.results         ? "results in " + options.results->string()
                                                     : "simulator";
  const std::string& arithmetic = options.simulation.arithmetic;
  return arithmetic.empty() ? name : fmt::format("{} (simulated as {})", name, arithmetic);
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
  Require(!options.keep || options.device != nullptr, "--keep needs --device");
  std::map<std::string, Path> folders;
  std::set<std::string> all_names;
  for (const Path& folder : FindCases(root)) {
    const std::string name = *all_names.insert(CaseName(root, folder)).first;
    if ((options.filters.empty() || FitsAny(name, options.filters)) &&
        !FitsAny(name, options.exclusions))
      folders[name] = folder;
  }
  SuiteReport report{root.string(), DeviceName(options), std::ssize(folders), "", options.shard};
  // Shards take the cases in turn, which spreads the slow ones.
  std::vector<std::string> names;
  for (const auto& [name, folder] : folders) {
    if (std::ssize(names) % options.shard.count == options.shard.index - 1)
      report.cases.push_back({name});
    if (options.keep) RequireOutsideSuite(*options.keep / name, root);
    names.push_back(name);
  }
  report.selection = Sha256(AsBytes(Join(names, "\n")));

  Runner runner{.device = options.device,
                .keep = options.keep,
                .simulation = options.simulation,
                .diagnose = !options.skip_diagnosis};
  BoardLog log;
  if (options.results && fs::is_directory(*options.results)) {
    runner.results = options.results;
  } else if (options.results) {
    log =
        InFile(options.results->string(), [&] { return ReadBoardLog(ReadFile(*options.results)); });
    runner.log = &log;
    NoteLog(log, all_names, report);
  }
  std::optional<Journal> journal;
  if (options.journal) {
    RequireOutsideSuite(*options.journal, root);
    journal.emplace(*options.journal, report.device);
  }

  std::mutex mutex;
  int64_t done = 0;
  InParallel(report.cases.size(), options.jobs, [&](size_t index) {
    CaseResult& result = report.cases[index];
    const Path& folder = folders.at(result.name);
    const std::string digest = journal ? DigestOf(folder) : "";
    const CaseResult* earlier = digest.empty() ? nullptr : journal->Find(result.name, digest);
    result = earlier != nullptr ? *earlier : JudgeCase(folder, result.name, runner);
    result.resumed = earlier != nullptr;
    const std::lock_guard lock(mutex);
    if (!digest.empty() && !result.resumed) journal->Add(result, digest);
    if (options.progress) options.progress(++done, std::ssize(report.cases));
  });
  return report;
}

}  // namespace bittrue::suite
