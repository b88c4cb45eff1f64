#include "conformance/narrow/bisect.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <set>
#include <utility>

#include "base/error.h"
#include "conformance/device/side_files.h"
#include "conformance/evidence/files/read.h"
#include "conformance/narrow/extract.h"

namespace bittrue {
namespace {

using Purpose = BisectRun::Purpose;

// A device that fails this often in a row will run no probe.
constexpr int kMostFailures = 10;

// Layers are named by their positions here.
class Bisector {
 public:
  Bisector(const ModelEditor& editor, const Inputs& inputs, const Device& device,
           const BisectOptions& options)
      : editor_(editor),
        program_(*editor.program()),
        inputs_(inputs),
        device_(device),
        options_(options),
        first_wrong_(program_.layers.size()) {
    for (size_t position = 0; position < program_.layers.size(); ++position) {
      for (const TensorId id : program_.layers[position].outputs) writer_[id] = position;
      for (const TensorId id : program_.layers[position].inputs) last_reader_[id] = position;
    }
    for (const TensorId id : program_.outputs) last_reader_[id] = program_.layers.size();
  }

  BisectReport Run() {
    CompareWith({});  // A wrong tolerance should not wait for the device.
    const Submodel whole = editor_.Whole();
    const suite::Case test = CaseOf(editor_.program(), inputs_, whole);
    if (editor_.probes_need_trial()) RequireFaithful(test, program_);
    const bool model_runs = Ask(Purpose::kWhole, test, whole.outputs);
    const bool outputs_match = model_runs && !found();

    const size_t end = outputs_match ? first_wrong_ : Search(model_runs);
    const size_t searched = first_wrong_;
    if (options_.check) Check(UnseenBefore(end));
    if (found() && first_wrong_ < searched &&
        std::ranges::none_of(report_.runs, &BisectRun::is_excused)) {
      Note("{} differs, though {}: its error vanishes downstream", Describe(layer(first_wrong_)),
           outputs_match ? "the model's outputs match" : "the search had passed it");
    }
    if (found() && options_.check) RunAlone();
    if (!model_runs) {
      unfinished_ =
          fmt::format("the device cannot run the model: {}", report_.runs[0].failure->message);
      if (!report_.evidence.dumps.empty() && end < first_wrong_)
        unfinished_ += fmt::format(". It fails once a probe reaches {}", Describe(layer(end)));
      Note("{}", unfinished_);
    }
    NoteUnseen(std::min(end, first_wrong_));
    NoteCrashes();
    if (options_.keep) DiscardLaterRuns(*options_.keep);

    // These may be only a part of a tensor, so they have not stood in for probes.
    AddDumps(report_.evidence, beside_whole_);
    beside_whole_.account = std::move(report_.evidence.account);
    report_.evidence = std::move(beside_whole_);
    report_.comparison = CompareWith(report_.evidence);
    report_.comparison.unfinished = unfinished_;
    std::vector<std::string>& notes = report_.comparison.notes;
    notes.insert(notes.end(), notes_.begin(), notes_.end());
    return std::move(report_);
  }

 private:
  const Layer& layer(size_t position) const { return program_.layers[position]; }
  bool found() const { return first_wrong_ < program_.layers.size(); }

  template <class... Args>
  void Note(fmt::format_string<Args...> format, Args&&... args) {
    std::string& note = notes_.emplace_back(fmt::vformat(format, fmt::make_format_args(args...)));
    note[0] = static_cast<char>(std::toupper(note[0]));
  }

  ComparisonReport CompareWith(const Evidence& evidence) const {
    return Compare(editor_.program(), inputs_, evidence, options_.comparison);
  }

  std::vector<TensorId> UnseenBefore(size_t end) const {
    std::vector<TensorId> unseen;
    for (size_t position = 0; position < end; ++position) {
      for (const TensorId id : layer(position).outputs) {
        if (!report_.evidence.dumps.contains(id) && program_.info(id).bytes() > 0)
          unseen.push_back(id);
      }
    }
    return unseen;
  }

  std::vector<int> Indices(const std::vector<TensorId>& tensors) const {
    std::set<int> indices;
    for (const TensorId id : tensors) {
      if (writer_.contains(id)) indices.insert(layer(writer_.at(id)).index);
    }
    return {indices.begin(), indices.end()};
  }

  // One run of the device. False if it gave no outputs. `evidence` has the values that it is given.
  bool Ask(Purpose purpose, const suite::Case& test, const std::vector<TensorId>& outputs,
           Evidence evidence = {}) {
    const std::string name = fmt::format("run_{}", report_.runs.size() + 1);
    const TemporaryFolder scratch;
    suite::WriteCase(test, scratch.path() / "case");
    DeviceResult result =
        device_.Run(scratch.path() / "case", test.expected, test.info.frames, [&](const Path& out) {
          if (!options_.keep) return;
          OutputFolder kept(*options_.keep / name / "out", options_.guard);
          KeepOutputs(out, kept);
          kept.Check();
          WriteExtractedCase(test, *options_.keep / name / "case", options_.guard);
          kept.Commit();
        });
    // A probe is of no use unless it shows all that it exposes.
    if (!result.failure) result.failure = result.shortfall;
    BisectRun& run = report_.runs.emplace_back(
        BisectRun{purpose, Indices(outputs), {}, result.failure, std::move(result.log)});
    failures_in_a_row_ = result.failure ? failures_in_a_row_ + 1 : 0;
    if (options_.progress) {
      const auto done = std::ssize(report_.runs);
      options_.progress(done,
                        std::max<int64_t>(done + 1, std::bit_width(program_.layers.size()) + 3));
    }
    // A device that declines a model may well print that a call failed.
    if (result.failure && result.failure->kind == DeviceFailure::kUnsupported) return false;
    TakeSideFiles(purpose, scratch.path() / "case", name, result);
    if (result.failure) return false;

    for (size_t k = 0; k < outputs.size(); ++k) {
      const size_t bytes = program_.info(outputs[k]).bytes();
      if (bytes > 0)
        evidence.dumps[outputs[k]] = {
            {name, Frames::InMemory(std::move(result.outputs[k]), bytes)}};
    }
    ClearUnusedDetections(program_, evidence);
    std::vector<TensorId> wrong;
    for (const TensorComparison& row : CompareWith(evidence).layers) {
      if (row.cumulative.errors > 0) wrong.push_back(row.tensor);
      run.is_excused |= row.cumulative.unmodelled > 0;
    }
    run.wrong_layers = Indices(wrong);
    if (purpose == Purpose::kAlone) return true;
    if (!wrong.empty()) first_wrong_ = std::min(first_wrong_, writer_.at(wrong[0]));
    for (auto& [id, dumps] : evidence.dumps)
      report_.evidence.dumps[id].push_back(std::move(dumps[0]));
    return true;
  }

  // A probe has other layers and outputs than the model, so what lies beside its outputs is
  // compared with the probe's own simulation.
  void TakeSideFiles(Purpose purpose, const Path& given, const std::string& name,
                     const DeviceResult& result) {
    const EvidenceReader read = [&](const std::vector<Path>& paths, ReadOptions how) {
      how.target_files = options_.target_files;
      if (purpose == Purpose::kWhole) return ReadEvidence(editor_.program(), inputs_, paths, how);
      const suite::LoadedCase probe =
          suite::LoadCase(given, suite::ReadCaseInfo(given), {.kernels = program_.kernels});
      Evidence side = ReadEvidence(probe.program, probe.inputs, paths, how);
      if (HasValues(side) && !Agrees(probe, side))
        LeaveValuesUnread(side, "it does not agree with the simulation of that run's model");
      side.account.gaps.clear();
      return Evidence{.account = std::move(side.account)};
    };
    Evidence side = ReadSideFiles(result, FilesUnder(given), &device_, name + "/out/", read);
    report_.evidence.account.Append(result.account);
    report_.evidence.account.Append(std::exchange(side.account, {}));
    if (purpose != Purpose::kWhole) return;
    beside_whole_ = std::move(side);
    report_.files = result.scratch;
  }

  bool Agrees(const suite::LoadedCase& probe, const Evidence& side) const {
    const auto agrees = [&](const std::vector<std::string>& tolerances) {
      const ComparisonReport report =
          Compare(probe.program, probe.inputs,
                  {.dumps = side.dumps, .scales = side.scales, .arenas = side.arenas},
                  {.tolerances = tolerances, .partial = true});
      return report.verdict() == Verdict::kMatch ||
             (report.verdict() == Verdict::kInconclusive && report.coverage().elements == 0);
    };
    // A tolerance may name a layer that the probe lacks, which is an error.
    return agrees({}) || agrees(options_.comparison.tolerances);
  }

  // Those of an earlier, longer search would pass for this one's.
  void DiscardLaterRuns(const Path& keep) const {
    for (size_t n = report_.runs.size() + 1; exists(keep / fmt::format("run_{}", n)); ++n) {
      const Path run = keep / fmt::format("run_{}", n);
      for (const char* part : {"case", "out"}) {
        OutputFolder earlier(run / part, options_.guard);
        earlier.DiscardOwnFiles();
        earlier.Commit();
        rmdir((run / part).c_str());  // Only if it is empty.
      }
      rmdir(run.c_str());
    }
  }

  // Null if there is no such probe.
  std::optional<bool> AskProbe(Purpose purpose, const std::vector<TensorId>& tensors) {
    if (tensors.empty() || failures_in_a_row_ >= kMostFailures) return std::nullopt;
    // A model that keeps state may have to run to its end.
    for (const bool stop : {true, false}) {
      Submodel submodel;
      suite::Case test;
      try {
        submodel = editor_.Probe(tensors, stop);
        test = CaseOf(editor_.program(), inputs_, submodel);
        if (editor_.probes_need_trial()) RequireFaithful(test, program_);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kUnsupported) throw;
        continue;
      }
      return Ask(purpose, test, submodel.outputs);
    }
    return std::nullopt;
  }

  // Each probe shows all that later layers take from those up to it, so a branch hides nothing.
  // Returns the first layer that is wrong or, if the whole model fails, whose probe fails.
  size_t Search(bool model_runs) {
    size_t end = first_wrong_;
    std::vector<size_t> open;
    for (const TensorId id : UnseenBefore(end)) open.push_back(writer_.at(id));
    open.erase(std::unique(open.begin(), open.end()), open.end());
    while (!open.empty()) {
      const size_t middle = open[(open.size() - 1) / 2];
      std::vector<TensorId> live = UnseenBefore(middle + 1);
      std::erase_if(live, [&](TensorId id) {
        return writer_.at(id) != middle && last_reader_[id] <= middle;
      });
      const std::optional<bool> ran = AskProbe(Purpose::kSearch, live);
      end = std::min(end, ran == false && !model_runs ? middle : first_wrong_);
      const bool clean = ran == true && middle < end;
      std::erase_if(open, [&](size_t at) {
        const bool seen = report_.evidence.dumps.contains(layer(at).outputs.back());
        return at >= end || at == middle || seen || (clean && at < middle);
      });
    }
    return end;
  }

  // Exposes them all at once, or in halves where that is too much for the device or the format.
  void Check(std::vector<TensorId> tensors) {
    std::erase_if(tensors, [&](TensorId id) { return writer_.at(id) >= first_wrong_; });
    if (tensors.empty() || AskProbe(Purpose::kCheck, tensors) == true || tensors.size() == 1)
      return;
    const auto middle = tensors.begin() + std::ssize(tensors) / 2;
    Check({tensors.begin(), middle});
    Check({middle, tensors.end()});
  }

  void RunAlone() {
    const std::array layers = {first_wrong_};
    const std::string name = Describe(layer(first_wrong_));
    suite::Case test;
    try {
      test = ExtractLayers(editor_, inputs_, layers);
    } catch (const Error& error) {
      return Note("{} was not run alone: {}", name, error.cause());
    }
    // Its inputs are the simulation's, so no inexact layer before it excuses anything.
    std::set<TensorId> inputs;
    for (const TensorId id : layer(first_wrong_).inputs) {
      if (writer_.contains(id) && program_.info(id).bytes() > 0) inputs.insert(id);
    }
    const CapturedRun simulated(editor_.program(), inputs_, inputs);
    Evidence given;
    for (const TensorId id : inputs)
      given.dumps[id] = {{"the simulation", Frames::InMemory(simulated.Read(id, test.info.frames),
                                                             program_.info(id).bytes())}};
    if (!Ask(Purpose::kAlone, test, layer(first_wrong_).outputs, std::move(given)))
      return Note("the device cannot run {} alone: {}", name, report_.runs.back().failure->message);
    if (report_.runs.back().wrong_layers.empty()) {
      return Note(
          "run alone on the simulated inputs, {} is right. Its error depends on the layers around "
          "it, on memory or on timing, or it does not repeat",
          name);
    }
    Note(
        "run alone on the simulated inputs, {} is wrong too: `bittrue extract --layer {}` writes "
        "that as a test case",
        name, layer(first_wrong_).index);
  }

  void NoteUnseen(size_t end) {
    const std::vector<int> unseen = Indices(UnseenBefore(end));
    if (unseen.empty() || !options_.check) return;
    Note("no probe could show {}", FormatRanges("layer", unseen));
    const auto failed = std::find_if(report_.runs.rbegin(), report_.runs.rend(),
                                     [](const BisectRun& run) { return run.failure.has_value(); });
    if (unfinished_.empty() && failed != report_.runs.rend())
      unfinished_ = "the device cannot run some probes: " + failed->failure->message;
  }

  // Smaller probes that ran do not undo a crash.
  void NoteCrashes() {
    for (size_t k = 0; k < report_.runs.size() && unfinished_.empty(); ++k) {
      const std::optional<DeviceFailure>& failure = report_.runs[k].failure;
      if (!failure || (failure->kind != "crash" && failure->kind != "timeout")) continue;
      unfinished_ = fmt::format(
          "the device failed in run {}: {}. For a model that the device does not support, the "
          "command must exit with status 3",
          k + 1, failure->message);
    }
  }

  const ModelEditor& editor_;
  const Program& program_;
  const Inputs& inputs_;
  const Device& device_;
  const BisectOptions& options_;
  std::map<TensorId, size_t> writer_, last_reader_;
  size_t first_wrong_;  // Past the last layer while none is.
  int failures_in_a_row_ = 0;
  std::vector<std::string> notes_;
  std::string unfinished_;
  Evidence beside_whole_;  // What the device left beside the whole model's outputs.
  BisectReport report_;
};

}  // namespace

std::string_view Name(BisectRun::Purpose purpose) {
  return std::array{"whole", "search", "check", "alone"}[static_cast<size_t>(purpose)];
}

BisectReport Bisect(const ModelEditor& editor, const Inputs& inputs, const Device& device,
                    const BisectOptions& options) {
  return Bisector(editor, inputs, device, options).Run();
}

}  // namespace bittrue
