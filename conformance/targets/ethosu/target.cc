#include "conformance/targets/ethosu/target.h"

#include <algorithm>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "conformance/device/device.h"
#include "conformance/targets/ethosu/vela_faults.h"
#include "conformance/targets/tflite/target.h"
#include "formats/tflite/reader.h"
#include "sim/ethosu/layout.h"

namespace bittrue {
namespace {

constexpr double kSeconds = 600;

std::string LastLine(const ProcessResult& result) {
  const std::vector<std::string> lines = LastLines(result.output);
  return result.timed_out ? "its time ran out"
         : lines.empty()  ? "it printed nothing"
                          : lines.back();
}

Bytes RunVela(const CommandLine& command, std::vector<std::string> words, ByteSpan model) {
  const TemporaryFolder folder;
  const Path source = folder.path() / "source.tflite",
             compiled = folder.path() / "source_vela.tflite";
  WriteFile(source, model);
  words.insert(words.end(), {"--output-dir", folder.path().string(), source.string()});
  const ProcessResult result = RunProcess(words, kSeconds);
  if (result.timed_out || result.status != 0 || result.signal != 0 ||
      !std::filesystem::exists(compiled))
    Refuse("Vela failed: {}", command.Masked(LastLine(result)));
  Bytes file = ReadFile(compiled);
  if (!ethosu::HasCalls(*tflite::ReadModel(file))) Refuse("Vela leaves it on the CPU");
  return file;
}

// The user's own installation. `command` may have options. Fails unless it runs.
suite::Compiler OpenVela(const std::string& command, const std::string& accelerator) {
  const CommandLine line(command.empty() ? "vela" : command);
  std::vector<std::string> words = line.words();
  const std::string release =
      AtPlace("Ethos-U cases need Vela (pip install ethos-u-vela, or --vela COMMAND)", [&] {
        std::vector<std::string> query = words;
        query.emplace_back("--version");
        const ProcessResult result = RunProcess(query, kSeconds);
        Require(!result.timed_out && result.status == 0 && result.signal == 0,
                "{} failed on --version: {}", line.program(), line.Masked(LastLine(result)));
        return LastLine(result);
      });
  words.insert(words.end(), {"--accelerator-config", accelerator});
  const auto options =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("--"); });
  return {"Vela", fmt::format("Vela {} {}", release, Join({options, words.end()}, " ")),
          "source.tflite", [line, words](ByteSpan model) { return RunVela(line, words, model); }};
}

std::optional<suite::SuiteTarget> NpuSuite(const std::string& name) {
  if (name == checks::kAnyNpu) return std::nullopt;
  suite::SuiteTarget target = suite::TfliteSuite(name, "tflm", suite::Runtime::kNpu);
  target.open_compiler = [name](const std::string& command) { return OpenVela(command, name); };
  return target;
}

// The simulation has the arena itself, so an input's next value is what lies at its address.
std::vector<InputReuse> NpuInputReuse(const Model& model, const Program& program) {
  const std::shared_ptr<const graph::Model> stored = model.stored_graph();
  if (stored == nullptr || !program.memory_map) return {};
  const ethosu::Layout layout = ethosu::ReadLayout(*stored);
  if (layout.own_scratch) return {};
  std::map<size_t, int64_t> offsets;
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    const auto address = layout.AddressOf(0, stored->subgraphs[0].inputs[layout.model_inputs[k]]);
    if (address && ethosu::SpaceOf(*address) == ethosu::kArena)
      offsets[k] = ethosu::OffsetOf(*address);
  }
  return {[offsets](const Session& session, size_t layer, std::vector<Bytes>& inputs) {
    if (layer + 1 < session.program().layers.size()) return;
    const MemoryMap& arena = *session.program().memory_map;
    for (const auto& [k, offset] : offsets)
      CopyOverlap(session.Read(arena.tensor).first(arena.bytes), 0, inputs[k], offset);
  }};
}

void NameFaultsOfVela(const Model& source, const Model& compiled, DiagnosedComparison& result) {
  NoteMicroArithmetic(result);
  if (result.comparison.program->target == "tflite")
    vela::NameKnownFault(*source.stored_graph(), *ethosu::MakePlan(compiled.stored_graph()),
                         result);
}

}  // namespace

Target EthosuTarget() {
  std::vector<std::string> names = {checks::kAnyNpu};
  for (const ethosu::Npu& npu : ethosu::AllNpus()) names.push_back(npu.name());
  return {.names = names,
          .options = {checks::kArenaOption,
                      checks::kCustomOpOption,
                      {[](const CheckRequest& request) { return request.sram.has_value(); },
                       "--sram is for a compiled Ethos-U model"},
                      {[](const CheckRequest& request) { return !request.host_runtime.empty(); },
                       "--host-runtime is for an Ethos-U target"}},
          .is_default_for = checks::IsCompiledForNpu,
          .check = checks::CheckOnNpu,
          .finding_ids =
              "cpu-fallback cpu-operator hazard invalid-command-stream late-initialiser "
              "npu-configuration npu-subgraphs payload-format payload-product sram-too-small "
              "vela-int64 vela-keeps-plan vela-rank vela-rejects vela-unquantized",
          .runtime_warnings = checks::RuntimeWarnings,
          .input_reuse = NpuInputReuse,
          .suite = NpuSuite,
          .name_known_faults = NameFaultsOfVela};
}

}  // namespace bittrue
