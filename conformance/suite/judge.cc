#include "conformance/suite/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/diagnose/diagnose.h"
#include "conformance/evidence/trace_evidence.h"
#include "conformance/narrow/extract.h"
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

std::string SpellDifferences(const Differences& found, const std::string& place) {
  const Difference& first = found.first.at(0);
  return fmt::format(
      "{} of {} elements differ, by up to {}; first in {}{} at [{}]: expected {}, found {}",
      found.errors, found.compared, found.max_abs, place,
      first.frame == 0 ? "" : fmt::format(", frame {},", first.frame),
      fmt::join(first.coordinates, ", "), Spell(first.expected), Spell(first.actual));
}

class Judge {
 public:
  Judge(const Path& folder, const Runner& runner, CaseResult& result)
      : folder_(folder), runner_(runner), result_(result) {}

  void Run() {
    if (!Attempt([&] { Load(); })) return;
    if (!external()) {
      Attempt([&] { info_.dumps.empty() ? RunSimulator() : CompareDumps(); });
      return;
    }
    if (runner_.log != nullptr) {
      Attempt([&] { ReadLog(); });
      return;
    }
    DeviceResult run;
    if (runner_.device != nullptr) {
      std::optional<TemporaryFolder> copy;
      if (!StandsAlone(info_) && !Attempt([&] { WriteCase(Gathered(), copy.emplace().path()); }))
        return;
      run = runner_.device->Run(copy ? copy->path() : folder_, expected_,
                                [&](const Path& out) { Keep(out); });
    } else {
      run = ReadOutputs(*runner_.results / result_.name, expected_);
    }
    if (!run.failure) {
      Attempt([&] { CompareOutputs(run.outputs); });
      return;
    }
    Failed(run.failure->kind, run.failure->message);
    result_.log = LastLines(run.log);
  }

 private:
  bool external() const {
    return runner_.device != nullptr || runner_.results || runner_.log != nullptr;
  }
  const Program& program() const { return *loaded_->program; }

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
    if (!runner_.keep) return;
    OutputFolder kept(*runner_.keep / result_.name, runner_.guard);
    KeepOutputs(out, kept);
    kept.Commit();
    std::filesystem::create_directories(*runner_.keep);  // For --results, even if nothing was kept.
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
      loaded_ = LoadCase(folder_, info_, runner_.simulation);
    } catch (const Error& error) {
      // A device can be held to the expected bytes of a model that the simulator cannot run.
      if (error.kind() != Error::Kind::kUnsupported || !external() || !StandsAlone(info_)) throw;
      for (const std::string& name : info_.expected) expected_.push_back(ReadFile(folder_ / name));
      return;
    }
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
    for (const Bytes& output : expected_) crcs.push_back(Crc32(output));
    result_.checksum = Sha256(AsBytes(fmt::format("{}", fmt::join(crcs, " ")))).substr(0, 16);
  }

  void NoteBasis() {
    result_.assumed = std::ranges::count(program().layers, Basis::kAssumed, &Layer::basis) > 0;
  }

  // The case in the usual layout, for one that lists files elsewhere or in other forms.
  Case Gathered() const {
    const std::unique_ptr<Cutter> cutter = Cutter::Open(*loaded_->model, SimulationOptions());
    Case test = CaseOf(cutter->program(), loaded_->inputs, cutter->Whole());
    test.expected = expected_;
    return test;
  }

  CompileOptions SimulationOptions() const {
    return {.arithmetic = program().arithmetic,
            .kernels = program().kernels,
            .first_frame = loaded_->inputs.Read(0, 1),
            .frames = loaded_->inputs.frames()};
  }

  Evidence AsEvidence(const std::vector<Bytes>& outputs) const {
    Evidence evidence;
    for (size_t k = 0; k < outputs.size(); ++k) {
      const TensorId id = program().outputs[k];
      if (outputs[k].empty()) continue;
      evidence.dumps[id].push_back(
          {fmt::format("output_{}", k), Frames::InMemory(outputs[k], program().info(id).bytes())});
    }
    ClearUnusedDetections(program(), evidence);
    return evidence;
  }

  ComparisonReport Diagnosed(const Evidence& evidence) {
    CompareOptions options;
    for (const Layer& layer : program().layers) {
      const auto is_float = [&](TensorId id) {
        return program().info(id).type == ElementType::kFloat32;
      };
      if (info_.tolerance > 0 && !layer.outputs.empty() &&
          std::ranges::all_of(layer.outputs, is_float))
        options.tolerances.push_back(fmt::format("{}={}", layer.index, info_.tolerance));
    }
    ComparisonReport report = Compare(loaded_->program, loaded_->inputs, evidence, options);
    if (!runner_.diagnose || report.verdict() != Verdict::kMismatch) return report;
    const Recompile recompile = [&](const std::string& arithmetic) {
      CompileOptions other = SimulationOptions();
      other.arithmetic = arithmetic;
      return loaded_->model->Compile(other);
    };
    result_.causes = Diagnose(report, loaded_->inputs, evidence, recompile).causes;
    return report;
  }

  void RunSimulator() {
    if (info_.expected.empty())
      Refuse("the case has neither expected outputs nor dumps, so only a device can be held to it");
    const RunResult run = RunFrames(loaded_->program, loaded_->inputs, {});
    NoteBasis();
    CompareOutputs(run.frames == 1 ? run.outputs : Simulate(loaded_->program, loaded_->inputs));
    if (result_.outcome != Outcome::kFailed && !run.hazards.empty())
      Failed("hazard", run.hazards[0].message);
  }

  void CompareDumps() {
    std::vector<Path> paths;
    paths.reserve(info_.dumps.size());
    for (const std::string& name : info_.dumps) paths.push_back(folder_ / name);
    if (!info_.expected.empty()) RunSimulator();
    if (result_.outcome == Outcome::kFailed) return;
    const ComparisonReport report =
        Diagnosed(ReadEvidence(loaded_->program, loaded_->inputs, paths));
    NoteBasis();
    result_.compared = report.coverage().elements;
    result_.errors = 0;
    if (report.verdict() == Verdict::kMatch) {
      result_.outcome = Outcome::kPassed;
      result_.message = fmt::format("the dumps cover {} of {}", report.coverage().layers,
                                    Counted(report.coverage().of_layers, "layer"));
      return;
    }
    if (report.verdict() == Verdict::kInconclusive) {
      if (report.hazards.empty()) Refuse("{}", report.WhyInconclusive());
      return Failed("hazard", report.hazards[0].message);
    }
    for (const TensorComparison& row : report.layers) {
      *result_.errors += row.cumulative.errors;
      result_.max_abs = std::max(result_.max_abs, row.cumulative.max_abs);
    }
    if (result_.errors == 0) result_.errors.reset();
    const TensorComparison* first = report.first_mismatch();
    Failed("mismatch", first == nullptr ? "an input, a constant or a scale differs"
                       : first->cumulative.first.empty()
                           ? "the checksum of " + Describe(*first->layer) + " differs"
                           : SpellDifferences(first->cumulative, Describe(*first->layer)));
  }

  void ReadLog() {
    const auto logged = runner_.log->cases.find(result_.name);
    if (logged == runner_.log->cases.end())
      return Failed("no-output", "the log does not mention it");
    const auto& [outputs, problem, unsupported] = logged->second;
    if (!problem.empty())
      return Failed(unsupported ? DeviceFailure::kUnsupported : "crash", problem);
    if (outputs.size() != expected_.size()) {
      return Failed("wrong-size",
                    fmt::format("expected {}, found {}", Counted(std::ssize(expected_), "output"),
                                outputs.size()));
    }
    std::vector<Bytes> values;
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (outputs[k].bytes != expected_[k].size()) {
        return Failed("wrong-size", fmt::format("expected {} bytes in output {}, found {}",
                                                expected_[k].size(), k, outputs[k].bytes));
      }
      if (!outputs[k].data && outputs[k].crc32 != Crc32(expected_[k])) {
        std::vector<uint32_t> crcs;
        for (const LoggedOutput& output : outputs) crcs.push_back(output.crc32);
        NoteChecksum(crcs);
        if (info_.tolerance > 0)
          Refuse("a checksum cannot show whether output {} is within the tolerance", k);
        return Failed(
            "mismatch",
            fmt::format("the checksum of output {} differs, and the log lacks its values", k));
      }
      values.push_back(outputs[k].data.value_or(expected_[k]));
    }
    CompareOutputs(values);
  }

  // Nothing is known of the types of a model that did not load, so its bytes are compared.
  Differences CompareOutput(size_t k, const Evidence& evidence, ByteSpan actual) const {
    if (!loaded_) {
      return FindDifferences({"", ElementType::kUint8, CheckedShape({std::ssize(actual)})},
                             expected_[k], actual);
    }
    const TensorId id = program().outputs[k];
    const TensorInfo& tensor = program().info(id);
    // A list of detections counts up to its end, as the evidence has it.
    const bool list = program().traces && program().traces->detection_lists.contains(id);
    Differences all;
    for (size_t at = 0; at < actual.size(); at += tensor.bytes()) {
      const auto frame = static_cast<int64_t>(at / tensor.bytes());
      all.Add(FindDifferences(
          tensor, ByteSpan(expected_[k]).subspan(at, tensor.bytes()),
          list ? evidence.dumps.at(id)[0].frames.Read(frame) : actual.subspan(at, tensor.bytes()),
          tensor.type == ElementType::kFloat32 ? info_.tolerance : 0, frame));
    }
    return all;
  }

  void CompareOutputs(const std::vector<Bytes>& outputs) {
    const Evidence evidence = loaded_ ? AsEvidence(outputs) : Evidence();
    Differences all;
    size_t first = 0;
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (all.errors == 0) first = k;
      all.Add(CompareOutput(k, evidence, outputs[k]));
    }
    if (all.compared == 0) Refuse("the outputs are empty, so nothing was compared");
    result_.outcome = Outcome::kPassed;
    result_.compared = all.compared;
    result_.errors = all.errors;
    result_.max_abs = all.max_abs;
    if (all.errors == 0) return;
    std::vector<uint32_t> crcs;
    for (const Bytes& output : outputs) crcs.push_back(Crc32(output));
    NoteChecksum(crcs);
    if (!loaded_ && info_.tolerance > 0)
      Refuse("the bytes differ, and a tolerance needs a model that the simulator can load");
    Failed("mismatch", SpellDifferences(all, fmt::format("output {}", first)));
    if (!loaded_) return;
    // The simulation is the known side. On the simulator, the expected values are to be explained.
    try {
      if (Diagnosed(external() ? evidence : AsEvidence(expected_)).verdict() != Verdict::kMatch)
        return;
      result_.causes = {
          {.id = "expected-values",
           .confirmed = true,
           .summary = "The device agrees with the simulation, and neither with the case",
           .advice = "Look at where the expected values came from, and at the profile"}};
    } catch (const Error& error) {
      result_.message += "; not diagnosed: " + error.cause();
    }
  }

  const Path& folder_;
  const Runner& runner_;
  CaseResult& result_;
  CaseInfo info_;
  std::optional<LoadedCase> loaded_;
  std::vector<Bytes> expected_;
};

}  // namespace

CaseResult JudgeCase(const Path& folder, const std::string& name, const Runner& runner) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  CaseResult result{name};
  Judge(folder, runner, result).Run();
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return result;
}

}  // namespace bittrue::suite
