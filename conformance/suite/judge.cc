// Running one case, and comparing the outputs with what it expects.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/compare/uninitialised.h"
#include "conformance/device/side_files.h"
#include "conformance/diagnose/diagnose.h"
#include "conformance/evidence/files/read.h"
#include "conformance/narrow/extract.h"
#include "conformance/report/table.h"
#include "conformance/suite/outputs.h"
#include "conformance/suite/run.h"
#include "sim/runner.h"

namespace bittrue::suite {
namespace {

bool AreNumbered(const std::vector<std::string>& names, std::string_view stem) {
  for (size_t k = 0; k < names.size(); ++k) {
    if (names[k] != fmt::format("{}_{}.bin", stem, k)) return false;
  }
  return true;
}

// Whether a device finds all that it needs in the case's folder, under the usual names.
bool StandsAlone(const CaseInfo& info) {
  const auto inside = [](const std::string& name) { return !Path(name).has_parent_path(); };
  return inside(info.model) && inside(info.network) && inside(info.params) &&
         !info.inputs.empty() && AreNumbered(info.inputs, "input") && !info.expected.empty() &&
         AreNumbered(info.expected, "expected");
}

std::string FormatDifferences(const Differences& found, const std::string& place) {
  const Difference& first = found.first.at(0);
  return fmt::format(
      "{} of {} elements differ, by up to {}; first in {}{} at [{}]: expected {}, found {}",
      found.errors, found.compared, found.max_abs, place,
      first.frame == 0 ? "" : fmt::format(", frame {},", first.frame),
      fmt::join(first.coordinates, ", "), Format(first.expected), Format(first.actual));
}

std::string ChecksumOf(std::string_view text) { return Sha256(AsBytes(text)).substr(0, 16); }

// The first output that differs or, among dumps, the first layer.
std::string FormatMismatch(const ComparisonReport& report, bool of_outputs) {
  const TensorComparison* first = report.first_mismatch();
  if (first == nullptr) return "an input, a constant or a scale differs";
  const std::vector<TensorId>& outputs = report.program->outputs;
  const auto number = std::ranges::find(outputs, first->tensor) - outputs.begin();
  const std::string place = of_outputs ? fmt::format("output {}", number) : Describe(*first->layer);
  if (first->cumulative.first.empty()) return "the checksum of " + place + " differs";
  Differences all = first->cumulative;
  for (const TensorComparison& row : report.layers) {
    if (of_outputs && &row != first) all.Add(row.cumulative);
  }
  return FormatDifferences(all, place);
}

class Judge {
 public:
  Judge(const Path& folder, const SuiteOptions& suite, const BoardLog* log, CaseResult& result)
      : folder_(folder), suite_(suite), log_(log), result_(result) {}

  void Run() {
    if (!Attempt([&] { Load(); })) return;
    if (!external()) {
      result_.origin = info_.lists_dumps ? kDevice : kSimulator;
      Attempt([&] { info_.lists_dumps ? CompareDumps() : RunSimulator(); });
      return;
    }
    if (!suite_.results || log_ != nullptr) result_.origin = kDevice;
    if (log_ != nullptr) {
      Attempt([&] { ReadLog(); });
      return;
    }
    DeviceResult run;
    std::optional<TemporaryFolder> copy;
    if (suite_.device != nullptr) {
      if (!StandsAlone(info_) && !Attempt([&] { WriteCase(Gathered(), copy.emplace().path()); }))
        return;
      run = suite_.device->Run(copy ? copy->path() : folder_, expected_, frames(),
                               [&](const Path& out) { Keep(out); });
    } else {
      run = ReadResults(*suite_.results / result_.name);
    }
    if (run.failure) {
      Failed(run.failure->kind, run.failure->message);
    } else {
      Attempt([&] { CompareOutputs(run, SideFiles(run, copy ? copy->path() : folder_)); });
    }
    if (result_.outcome != Outcome::kPassed && result_.kind != "mismatch")
      result_.log = LastLines(run.log);
  }

 private:
  bool external() const { return suite_.device != nullptr || suite_.results; }
  const Program& program() const { return *loaded_->program; }
  int64_t frames() const { return loaded_ ? loaded_->inputs.frames() : 1; }
  ExpectedOutputs expected() const { return {loaded_ ? &program() : nullptr, frames(), expected_}; }
  CompareOptions options() const {
    return {.partial = suite_.partial, .float_tolerance = info_.tolerance};
  }

  template <class Action>
  bool Attempt(Action action) {
    try {
      action();
      return true;
    } catch (const Error& error) {
      const bool unsupported = error.kind() == Error::Kind::kUnsupported;
      result_.outcome = unsupported ? Outcome::kNoVerdict : Outcome::kUnreadable;
      result_.kind.clear();
      result_.message = error.what();
      return false;
    }
  }

  void Keep(const Path& out) const {
    if (!suite_.keep) return;
    OutputFolder kept(*suite_.keep / result_.name, suite_.guard);
    KeepOutputs(out, kept);
    kept.Commit();
    std::filesystem::create_directories(*suite_.keep);  // For --results, even if nothing was kept.
  }

  void Failed(std::string kind, std::string message) {
    result_.outcome = kind == DeviceFailure::kUnsupported ? Outcome::kNoVerdict : Outcome::kFailed;
    result_.kind = std::move(kind);
    result_.message = std::move(message);
  }

  void Load() {
    info_ = ReadCaseInfo(folder_);
    result_.target = info_.target;
    try {
      loaded_ = LoadCase(folder_, info_, suite_.simulation);
    } catch (const Error& error) {
      // A device can be compared with the expected bytes of a model that the simulator cannot run.
      if (error.kind() != Error::Kind::kUnsupported || !external() || !StandsAlone(info_)) throw;
      for (const std::string& name : info_.expected) expected_.push_back(ReadFile(folder_ / name));
      return;
    }
    if (!external() && info_.expected.empty()) FollowRuntimeFile();
    for (const Layer& layer : program().layers) {
      if (std::ranges::count(result_.operators, layer.op) == 0)
        result_.operators.push_back(layer.op);
    }
    if (info_.expected.empty()) {
      if (!external()) return;
      expected_ = Simulate(loaded_->program, loaded_->inputs);
      NoteBasis();
      return;
    }
    InFile((folder_ / kCaseFile).string(), [&] {
      Require(info_.expected.size() == program().outputs.size(),
              "the model has {}, but the case has {}",
              Counted(std::ssize(program().outputs), "output"),
              Counted(std::ssize(info_.expected), "expected file"));
    });
    for (size_t k = 0; k < info_.expected.size(); ++k) expected_.push_back(ReadExpected(k));
  }

  // As `compare` does, where only one runtime writes the kind of file that the dumps are.
  void FollowRuntimeFile() {
    if (!info_.profile.empty() || !suite_.simulation.arithmetic.empty()) return;
    const std::optional<RuntimeFile> recorded = FindRuntimeFile(PathsOf(info_.dumps));
    if (!recorded || std::ranges::count(program().arithmetics, recorded->arithmetic) == 0) return;
    info_.profile = recorded->arithmetic;
    loaded_ = LoadCase(folder_, info_, suite_.simulation);
  }

  std::vector<Path> PathsOf(const std::vector<std::string>& names) const {
    return Mapped(names, [&](const std::string& name) { return folder_ / name; });
  }

  DeviceResult ReadResults(const Path& folder) {
    DeviceResult run = ReadOutputs(folder, expected_, frames());
    std::vector<Path> simulated;
    for (size_t k = 0; k < run.outputs.size(); ++k) {
      const Path file = folder / fmt::format("output_{}.bin", k);
      if (IsAmong(file, PathsOf(info_.expected)))
        run.account.AddUnread({file}, "it is the case's own file of expected values");
      if (run.outputs[k].empty()) continue;
      if (IsWrittenByRun(file)) {
        simulated.push_back(file);
      } else {
        result_.origin = kDevice;
      }
    }
    if (simulated.empty()) return run;
    if (result_.origin == kDevice) {
      run.account.AddUnread(
          {simulated[0]},
          "`bittrue run` wrote it, but a device wrote the other outputs; remove it");
    } else {
      result_.origin = kSimulator;
    }
    return run;
  }

  // `given` is the case as the device got it.
  Evidence SideFiles(const DeviceResult& run, const Path& given) const {
    std::vector<Path> own = FilesOfCase(given, given == folder_ ? info_ : ReadCaseInfo(given));
    own.push_back(given / kCaseHeader);
    Evidence side = ReadSideFiles(
        run, own, suite_.device, "", [&](const std::vector<Path>& paths, ReadOptions how) {
          how.target_files = suite_.target_files;
          return loaded_ ? ReadEvidence(loaded_->program, loaded_->inputs, paths, how)
                         : GatherEvidence(*expected().Outline(false), paths, 1, how);
        });
    if (HasValues(side) && !SimulationIsExpected())
      LeaveValuesUnread(side, "the simulator does not reproduce this case, so cannot judge it");
    return side;
  }

  bool SimulationIsExpected() const {
    if (!loaded_) return false;
    const std::vector<Bytes> outputs = Simulate(loaded_->program, loaded_->inputs);
    return outputs == expected_ ||
           expected().CompareValues(outputs, {}, options()).verdict() == Verdict::kMatch;
  }

  Bytes ReadExpected(size_t k) const {
    const Path path = folder_ / info_.expected[k];
    const TensorInfo& tensor = program().info(program().outputs[k]);
    if (tensor.bytes() == 0) return {};
    const Frames frames = Frames::Open(path, tensor);
    InFile(path.string(), [&] {
      Require(frames.count() == loaded_->inputs.frames(),
              "expected {}, as the inputs have, found {}",
              Counted(loaded_->inputs.frames(), "frame"), frames.count());
    });
    return frames.Read(0, frames.count());
  }

  // Of the expected and the actual outputs, so that a board's checksums can stand in for its
  // values.
  void NoteChecksum(std::vector<uint32_t> crcs) {
    if (result_.kind != "mismatch") return;
    Append(crcs, Mapped(expected_, Crc32));
    result_.checksum = ChecksumOf(fmt::format("{}", fmt::join(crcs, " ")));
  }

  void NoteBasis() {
    result_.assumed = std::ranges::count(program().layers, Basis::kAssumed, &Layer::basis) > 0;
  }

  // The case in the usual layout, for one that lists files elsewhere or in other forms.
  Case Gathered() const {
    const std::unique_ptr<ModelEditor> editor = loaded_->model->MakeEditor(SimulationOptions());
    Case test = CaseOf(editor->program(), loaded_->inputs, editor->Whole());
    test.expected = expected_;
    return test;
  }

  CompileOptions SimulationOptions() const {
    return {.arithmetic = program().arithmetic,
            .kernels = program().kernels,
            .first_frame = loaded_->inputs.Read(0, 1),
            .frames = loaded_->inputs.frames()};
  }

  // The only place where a case passes.
  void Conclude(const ComparisonReport& report, bool of_outputs) {
    Differences all;
    for (const TensorComparison& row : report.layers) all.Add(row.cumulative);
    const bool crashed = !report.account.failures.empty();
    const bool unread = !report.account.With(Account::Use::kUnread).empty();
    result_.compared = all.compared;
    result_.max_abs = all.max_abs;
    result_.errors = all.errors;
    result_.incomplete = crashed || unread || (!report.partial && !report.incomplete.empty());
    switch (report.verdict()) {
      case Verdict::kMatch:
        result_.outcome = Outcome::kPassed;
        result_.message = of_outputs
                              ? ""
                              : fmt::format("the dumps cover {} of {}", report.coverage().layers,
                                            Counted(report.coverage().of_layers, "layer"));
        if (const std::string extent = report.Extent(); report.partial && !extent.empty())
          result_.message += (of_outputs ? "" : ". ") + extent;
        return;
      case Verdict::kInconclusive:
        result_.outcome = Outcome::kNoVerdict;
        result_.kind = crashed ? "crash" : unread ? "unread" : "";
        result_.message = report.WhyInconclusive();
        return;
      case Verdict::kMismatch:
        if (report.first_mismatch() == nullptr && !report.hazards.empty()) {
          std::string messages;
          for (const Hazard& hazard : report.hazards) messages += hazard.message;
          result_.checksum = ChecksumOf(messages);
          result_.errors.reset();
          return Failed("hazard", report.hazards[0].message);
        }
        if (all.errors == 0) result_.errors.reset();  // Only a checksum or a scale shows them.
        return Failed("mismatch", FormatMismatch(report, of_outputs));
    }
  }

  ComparisonReport Diagnosed(const Evidence& evidence) {
    ComparisonReport report = Compare(loaded_->program, loaded_->inputs, evidence, options());
    const bool wanted = !suite_.skip_diagnosis || suite_.diagnose_anyway.contains(result_.name);
    if (!wanted || report.verdict() != Verdict::kMismatch) return report;
    if (suite_.point_to_findings != nullptr) suite_.point_to_findings(*loaded_->model, report);
    const Recompile recompile = [&](const std::string& arithmetic) {
      CompileOptions other = SimulationOptions();
      other.arithmetic = arithmetic;
      return loaded_->model->Compile(other);
    };
    result_.causes = Diagnose(report, loaded_->inputs, evidence, recompile).causes;
    return report;
  }

  // The simulation is the known side, and `outputs` are to be explained.
  void DiagnoseOutputs(const std::vector<Bytes>& outputs) {
    if (!loaded_ || result_.kind != "mismatch") return;
    try {
      if (Diagnosed(OutputEvidence(program(), outputs)).verdict() != Verdict::kMatch) return;
      result_.causes = {{.id = "expected-values",
                         .confirmed = true,
                         .summary = "The device agrees with the simulation, but both differ from "
                                    "the case's expected values",
                         .advice = "Check where the expected values came from, and the arithmetic "
                                   "that case.json names as its profile"}};
    } catch (const Error& error) {
      result_.message += "; not diagnosed: " + error.cause();
    }
  }

  void RunSimulator() {
    if (info_.expected.empty())
      Refuse(
          "the case has neither expected outputs nor dumps, so there is nothing to compare; give "
          "--device or --results");
    const RunResult run = RunFrames(loaded_->program, loaded_->inputs, {});
    const std::vector<Bytes> outputs =
        run.frames == 1 ? run.outputs : Simulate(loaded_->program, loaded_->inputs);
    NoteBasis();
    ComparisonReport report = expected().CompareValues(outputs, {}, options());
    report.hazards = run.hazards;
    Conclude(report, true);
    NoteChecksum(Mapped(outputs, Crc32));
    DiagnoseOutputs(expected_);
  }

  void CompareDumps() {
    if (info_.dumps.empty()) Refuse("its list of dumps is empty; fill it, or remove the key");
    if (!info_.expected.empty()) {
      RunSimulator();
      if (result_.outcome != Outcome::kPassed) return;
    }
    NoteBasis();
    Conclude(Diagnosed(ReadEvidence(
                 loaded_->program, loaded_->inputs, PathsOf(info_.dumps),
                 {.inputs = PathsOf(info_.inputs), .target_files = suite_.target_files})),
             false);
  }

  // Then the simulation itself is expected, since it knows how far its rules may be off.
  bool ExpectsUnmodelledValues() const {
    const auto unmodelled = [](const Layer& layer) { return layer.unmodelled.has_value(); };
    return loaded_ && std::ranges::any_of(program().layers, unmodelled) &&
           (info_.expected.empty() || (info_.oracle.starts_with(kOwnOracle) &&
                                       Simulate(loaded_->program, loaded_->inputs) == expected_));
  }

  // Outputs that are right do not excuse the layers that the device dumped beside them.
  void CompareSideValues(const std::vector<Bytes>& outputs, Evidence side) {
    AddDumps(OutputEvidence(program(), outputs), side);
    const ComparisonReport report = Diagnosed(side);
    if (report.verdict() == Verdict::kMismatch ||
        (report.verdict() == Verdict::kInconclusive && result_.outcome == Outcome::kPassed))
      Conclude(report, false);
  }

  void CompareOutputs(const DeviceResult& run, Evidence side = {}) {
    side.account.Append(run.account);
    if (ExpectsUnmodelledValues()) {
      Evidence evidence = OutputEvidence(program(), run.outputs);
      evidence.account = side.account;
      Conclude(Diagnosed(evidence), true);
    } else {
      Conclude(expected().CompareValues(run.outputs, side.account, options()), true);
      DiagnoseOutputs(run.outputs);
    }
    if (!loaded_ && info_.tolerance > 0 && result_.kind == "mismatch")
      Refuse("the bytes differ, and a tolerance needs a model that the simulator can load");
    NoteChecksum(Mapped(run.outputs, Crc32));
    if (HasValues(side) && result_.outcome != Outcome::kFailed)
      CompareSideValues(run.outputs, std::move(side));
    if (!run.shortfall || suite_.partial || result_.outcome == Outcome::kPassed) return;
    result_.incomplete = true;
    if (result_.kind.empty()) result_.kind = run.shortfall->kind;
    result_.message = run.shortfall->message + "; " + result_.message;
  }

  void ReadLog() {
    const auto found = log_->cases.find(result_.name);
    if (found == log_->cases.end()) return Failed("no-output", "the log does not mention it");
    const LoggedCase& logged = found->second;
    if (logged.incident) result_.log = {logged.incident->text};
    if (!logged.problem.empty())
      return Failed(logged.unsupported ? DeviceFailure::kUnsupported : "crash", logged.problem);
    if (logged.outputs.size() != expected_.size()) {
      return Failed("wrong-size",
                    fmt::format("expected {}, found {}", Counted(std::ssize(expected_), "output"),
                                logged.outputs.size()));
    }
    std::vector<uint32_t> crcs;
    for (size_t k = 0; k < logged.outputs.size(); ++k) {
      if (logged.outputs[k].bytes != expected_[k].size()) {
        return Failed("wrong-size", fmt::format("expected {} bytes in output {}, found {}",
                                                expected_[k].size(), k, logged.outputs[k].bytes));
      }
      crcs.push_back(logged.outputs[k].crc32);
    }
    DeviceResult run;
    if (logged.incident) run.account.failures = {*logged.incident};
    const ComparisonReport report = expected().CompareChecksums(logged.outputs, run.account);
    if (report.verdict() != Verdict::kMismatch) return Conclude(report, true);

    // The board prints the values of those outputs only that differ.
    for (size_t k = 0; k < logged.outputs.size(); ++k) {
      run.outputs.push_back(logged.outputs[k].data.value_or(expected_[k]));
      if (logged.outputs[k].data || !report.layers[k].cumulative.differ()) continue;
      const bool is_float =
          !loaded_ || report.program->info(report.layers[k].tensor).type == ElementType::kFloat32;
      if (info_.tolerance > 0 && is_float)
        Refuse("a checksum cannot show whether output {} is within the tolerance", k);
      if (loaded_ && DependsOnUninitialised(program(), program().outputs[k]))
        Refuse("output {} depends on uninitialised cells, so a checksum cannot judge it", k);
      Conclude(report, true);
      result_.message += ", and the log lacks its values";
      return NoteChecksum(crcs);
    }
    CompareOutputs(run);
  }

  const Path& folder_;
  const SuiteOptions& suite_;
  const BoardLog* log_;
  CaseResult& result_;
  CaseInfo info_;
  std::optional<LoadedCase> loaded_;
  std::vector<Bytes> expected_;
};

}  // namespace

CaseResult JudgeCase(const Path& folder, const std::string& name, const SuiteOptions& options,
                     const BoardLog* log) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  CaseResult result{name};
  Judge(folder, options, log, result).Run();
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return result;
}

}  // namespace bittrue::suite
