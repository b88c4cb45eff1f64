#include "conformance/suite/make/make.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/case/batch.h"
#include "conformance/compare/uninitialised.h"
#include "conformance/narrow/extract.h"
#include "conformance/suite/make/c_arrays.h"
#include "conformance/suite/make/frames.h"
#include "conformance/suite/make/suite_folder.h"
#include "sim/load/load.h"
#include "sim/sample_inputs.h"

namespace bittrue::suite {
namespace {

// One for each layer whose case has a name that is `wanted`. The editor must outlive them.
std::vector<Draft> LayerDrafts(const ModelEditor& editor, const Inputs& inputs,
                               const std::function<bool(const std::string&)>& wanted) {
  std::vector<Draft> drafts;
  std::vector<size_t> positions;
  const std::vector<Layer>& layers = editor.program()->layers;
  std::map<std::string, int> uses;
  for (size_t position = 0; position < layers.size(); ++position) {
    std::string name =
        fmt::format("layer_{:03}_{}", layers[position].index, Lowercase(layers[position].op));
    std::replace_if(
        name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (const int use = ++uses[name]; use > 1) name += fmt::format("_{}", use);
    if (!wanted(name)) continue;
    drafts.push_back({name});
    positions.push_back(position);
  }
  const auto run = std::make_shared<const CapturedRun>(editor.program(), inputs,
                                                       TensorsAround(*editor.program(), positions));
  for (size_t k = 0; k < drafts.size(); ++k) {
    drafts[k].draw = [&editor, run, position = positions[k]] {
      return ExtractLayers(editor, *run, std::array{position});
    };
  }
  return drafts;
}

std::vector<AimedFrame> SplitFrames(const Case& test) {
  std::vector<AimedFrame> frames(test.info.frames, {"the model's own"});
  for (const Bytes& input : test.inputs) {
    const size_t size = input.size() / frames.size();
    for (size_t i = 0; i < frames.size(); ++i)
      frames[i].inputs.push_back(ToBytes(ByteSpan(input).subspan(i * size, size)));
  }
  return frames;
}

// "ties (2), extremes"
std::string FormatAims(const std::vector<AimedFrame>& frames) {
  std::vector<std::string> aims;
  for (size_t first = 0, end = 0; first < frames.size(); first = end) {
    while (end < frames.size() && frames[end].aim == frames[first].aim) ++end;
    aims.push_back(frames[first].aim + (end - first > 1 ? fmt::format(" ({})", end - first) : ""));
  }
  return Join(aims, ", ");
}

struct Expectation {
  std::vector<Bytes> outputs;
  bool assumed = false;
};

// Refuses a model with a hazard, on which a healthy device may give anything.
Expectation Expect(const std::shared_ptr<const Program>& program,
                   const std::vector<AimedFrame>& frames) {
  Session session(program);
  Expectation result{std::vector<Bytes>(program->outputs.size())};
  for (const AimedFrame& frame : frames) {
    RunFrame(session, frame.inputs);
    for (size_t k = 0; k < result.outputs.size(); ++k) Append(result.outputs[k], session.Output(k));
  }
  for (const Hazard& hazard : session.Hazards())
    Refuse("its command stream has the hazard {}", hazard.kind);
  result.assumed = !ScaleDoubts(session).empty() ||
                   std::ranges::count(program->layers, Basis::kAssumed, &Layer::basis) > 0;
  return result;
}

// Runtimes order float arithmetic as they please.
double FloatTolerance(const Program& program, const std::vector<Bytes>& outputs) {
  if (program.layers.size() == 1 && program.layers[0].traits.converts) return 0;
  double largest = 0;
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (program.info(program.outputs[k]).type != ElementType::kFloat32) continue;
    for (size_t i = 0; i < outputs[k].size() / sizeof(float); ++i) {
      const float value = LoadAt<float>(outputs[k].data(), i);
      if (std::isfinite(value)) largest = std::max<double>(largest, std::abs(value));
    }
  }
  return 1e-4 * largest;
}

struct MadeCase {
  std::string skipped;
  int64_t frames = 0, bytes = 0;
  bool assumed = false, miscompiled = false;
  std::string sha256;
};

class Maker {
 public:
  explicit Maker(const MakeOptions& options) : options_(options), target_(options.target) {
    Require(!options.c_arrays || target_.why_no_c_arrays.empty(), "{}", target_.why_no_c_arrays);
    if (!options.arithmetic.empty()) target_.arithmetic = Lowercase(options.arithmetic);
    const bool compiled = options.from != nullptr && OpenModel();
    if (options.from == nullptr) drafts_ = target_.drafts(options.seed);
    std::erase_if(drafts_, [&](const Draft& draft) { return !IsWanted(draft.name); });
    Require(!drafts_.empty(), "{}",
            options.filters.empty() ? "the model has no layer" : "the filters leave no case");
    const std::string idle = IdleFilter(Mapped(drafts_, &Draft::name), options.filters);
    Require(idle.empty(), "{}", idle);
    if (target_.open_compiler && !compiled) compiler_ = target_.open_compiler(options.compiler);
    Require(compiler_ || options.compiler.empty(),
            "--vela has no effect, since nothing is compiled");
  }

  MadeSuite Make(const Path& path) {
    if (editor_) {
      const Program& program = *editor_->program();
      options_.guard.Protect(program.files);
      options_.guard.Protect({program.file});
    }
    SuiteFolder folder(path, options_.guard);
    std::vector<MadeCase> outcomes(drafts_.size());
    InParallel(
        drafts_.size(), options_.jobs,
        [&](size_t i) {
          const Path place = folder.staging() / drafts_[i].name;
          try {
            outcomes[i] = AtPlace(drafts_[i].name, [&] { return MakeCase(drafts_[i], place); });
          } catch (const Error& error) {
            if (error.kind() != Error::Kind::kUnsupported) throw;
            outcomes[i].skipped = error.cause();
            std::filesystem::remove_all(place);
          }
        },
        options_.progress);
    MadeSuite suite = Summarize(outcomes);
    if (options_.c_arrays) {
      BoardWriter board(folder.staging() / kBoardFolder, staged_,
                        target_.board_port != nullptr ? target_.board_port() : nullptr);
      for (const std::string& name : suite.cases) board.Add(ReadCase(folder.staging() / name));
      board.Finish();
    }
    folder.Commit();
    return suite;
  }

 private:
  bool one_frame() const { return target_.keep_one_frame != nullptr; }

  bool IsWanted(const std::string& name) const {
    return options_.filters.empty() || FitsAny(name, options_.filters);
  }

  // True if it is compiled already.
  bool OpenModel() {
    CompileOptions compile;
    if (options_.from_inputs) compile.first_frame = options_.from_inputs->Read(0, 1);
    CompileOptions marking = compile;  // The default arithmetic need not run every layer.
    marking.marks_unsupported = true;
    const std::shared_ptr<const Program> outline = options_.from->Compile(marking);
    const std::string found = outline->target;
    // The target's default is that of TFLite's runtimes.
    if (options_.arithmetic.empty() &&
        std::ranges::count(outline->arithmetics, target_.arithmetic) == 0)
      target_.arithmetic = outline->arithmetic;
    Require(found == target_.name || found == target_.source_target,
            "a model for {} gives no cases for {}", found, target_.name);
    compile.arithmetic = target_.arithmetic;
    editor_ = options_.from->MakeEditor(compile);
    inputs_ = options_.from_inputs ? *options_.from_inputs
                                   : SampleInputs(editor_->program(), 1, options_.seed);
    if (one_frame()) inputs_->Repeat(1);
    drafts_ =
        LayerDrafts(*editor_, *inputs_, [&](const std::string& name) { return IsWanted(name); });
    return found != target_.source_target;
  }

  std::shared_ptr<const Program> Load(const Case& test, const Frame& first) const {
    const CompileOptions compile{.arithmetic = target_.arithmetic, .first_frame = first};
    if (target_.load != nullptr) return target_.load(test, compile);
    return ParseModel(test.files.at(test.info.model), test.info.model)->Compile(compile);
  }

  std::vector<AimedFrame> FramesFor(const Case& test, const std::shared_ptr<const Program>& program,
                                    std::vector<AimedFrame> own) const {
    Frame base;
    for (const TensorId id : program->inputs) base.emplace_back(program->info(id).bytes());
    if (!own.empty()) base = own[0].inputs;
    const bool has_graph =
        target_.read_graph != nullptr && program->target == target_.source_target;
    const auto model = has_graph ? target_.read_graph(test.files.at(test.info.model)) : nullptr;
    Random random(fmt::format("{} {}", test.name, options_.seed));
    std::vector<AimedFrame> frames;
    try {
      frames = ConstructFrames(program, model.get(), base, random);
      if (!own.empty()) Expect(program, frames);
    } catch (const Error&) {
      if (own.empty()) throw;
      return own;  // The layer does not take every value: it divides by one, say.
    }
    if (own.empty() || one_frame()) return frames;
    std::erase_if(frames, [&](const AimedFrame& frame) { return frame.inputs == base; });
    Append(own, frames);
    return own;
  }

  MadeCase MakeCase(const Draft& draft, const Path& folder) const {
    Case test = draft.draw();
    CaseInfo& info = test.info;
    test.name = draft.name;
    if (editor_ && one_frame()) target_.keep_one_frame(test);
    const std::vector<AimedFrame> own = SplitFrames(test);
    const Frame first = own.empty() ? Frame() : own[0].inputs;
    std::shared_ptr<const Program> program = Load(test, first);
    const std::vector<AimedFrame> frames = FramesFor(test, program, own);
    Expectation expectation = Expect(program, frames);
    MadeCase outcome{.frames = std::ssize(frames)};
    if (compiler_) {
      info.source = compiler_->source_file;
      info.compiler = compiler_->description;
      test.files[info.source] = test.files.at(info.model);
      test.files[info.model] = compiler_->compile(test.files.at(info.source));
      program = LoadCompiled(test, *program, first);
      const Expectation source = std::exchange(expectation, Expect(program, frames));
      outcome.miscompiled = source.outputs != expectation.outputs;
    }
    if (const Layer* layer = FirstToLeaveUninitialised(*program))
      Refuse("{} leaves cells uninitialised, which have no expected value", Describe(*layer));
    outcome.assumed = expectation.assumed;

    info.target = target_.name;
    info.profile = program->arithmetic;
    info.frames = outcome.frames;
    info.tolerance = FloatTolerance(*program, expectation.outputs);
    info.oracle = kOwnOracle;
    info.generator = fmt::format("{} {}, seed {}", kGeneratorName, kSuiteVersion, options_.seed);
    if (!info.note.ends_with('.')) info.note += '.';
    info.note += fmt::format(" Frames: {}.", FormatAims(frames));
    if (outcome.assumed && info.note.find("assumed rule") == std::string::npos)
      info.note += " The expected values rest on an assumed rule.";
    if (outcome.miscompiled) {
      info.note += fmt::format(
          " {}'s command stream differs from the source; the expected values are the stream's.",
          compiler_->name);
    }
    test.expected = std::move(expectation.outputs);
    test.inputs.assign(program->inputs.size(), {});
    for (const AimedFrame& frame : frames) {
      for (size_t k = 0; k < test.inputs.size(); ++k) Append(test.inputs[k], frame.inputs[k]);
    }
    WriteCase(test, folder, staged_);
    Measure(test, outcome);
    return outcome;
  }

  // What a compiler gets wrong costs that case, not the suite.
  std::shared_ptr<const Program> LoadCompiled(const Case& test, const Program& source,
                                              const Frame& first) const {
    std::shared_ptr<const Program> program;
    try {
      program = Load(test, first);
    } catch (const Error& error) {
      Refuse("{}'s output cannot be simulated: {}", compiler_->name, error.cause());
    }
    const auto sizes = [](const Program& of) {
      return Mapped(of.inputs, [&](TensorId id) { return of.info(id).bytes(); });
    };
    if (sizes(*program) != sizes(source)) Refuse("{} changes its inputs", compiler_->name);
    return program;
  }

  static void Measure(const Case& test, MadeCase& outcome) {
    std::string hashes = test.name;
    const auto add = [&](const Bytes& content) {
      hashes += Sha256(content);
      outcome.bytes += std::ssize(content);
    };
    for (const auto& [name, content] : test.files) add(content);
    std::for_each(test.inputs.begin(), test.inputs.end(), add);
    std::for_each(test.expected.begin(), test.expected.end(), add);
    outcome.sha256 = Sha256(AsBytes(hashes));
  }

  MadeSuite Summarize(const std::vector<MadeCase>& outcomes) const {
    MadeSuite suite{.target = target_.name, .compiler = compiler_ ? compiler_->name : ""};
    std::string hashes;
    for (size_t i = 0; i < outcomes.size(); ++i) {
      const MadeCase& outcome = outcomes[i];
      const std::string& name = drafts_[i].name;
      if (!outcome.skipped.empty()) {
        suite.skipped.push_back({name, outcome.skipped});
        continue;
      }
      suite.cases.push_back(name);
      suite.frames += outcome.frames;
      suite.bytes += outcome.bytes;
      if (outcome.assumed) suite.assumed.push_back(name);
      if (outcome.miscompiled) suite.miscompiled.push_back(name);
      hashes += outcome.sha256;
    }
    if (suite.cases.empty())
      Refuse("no case could be made; {}: {}", suite.skipped[0].name, suite.skipped[0].reason);
    suite.sha256 = Sha256(AsBytes(hashes));
    return suite;
  }

  const MakeOptions& options_;
  SuiteTarget target_;
  const OutputGuard staged_{kMakeCommand, false};
  std::unique_ptr<ModelEditor> editor_;
  std::optional<Inputs> inputs_;
  std::optional<Compiler> compiler_;
  std::vector<Draft> drafts_;
};

}  // namespace

MadeSuite MakeSuite(const MakeOptions& options, const Path& folder) {
  return Maker(options).Make(folder);
}

}  // namespace bittrue::suite
