// The Ethos-U targets: a source model as Vela will compile it, or a compiled one as it stands.
#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/targets/ethosu/target.h"
#include "conformance/targets/ethosu/vela_rules.h"
#include "conformance/targets/tflite/memory_plan.h"
#include "conformance/targets/tflite/target.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/reader.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/ethosu/plan.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using ethosu::Npu;
using ethosu::Product;

constexpr const char* kStripPlan =
    "Remove the metadata OfflineMemoryAllocation from the source model, and compile that.";
constexpr const char* kPartitionerLog =
    "Export again with logging at the level INFO: the partitioner's lines say why.";

// A U55 has only microcontrollers as hosts. The others may sit beside Linux.
CpuRuntime HostRuntime(const CheckRequest& options, const Npu& npu) {
  if (Lowercase(options.host_runtime) != "tflite") return CpuRuntime::kMicro;
  Require(npu.product != Product::kU55,
          "--host-runtime tflite is for an Ethos-U65 or U85; a U55 runs under TFLite Micro");
  return CpuRuntime::kLite;
}

void CheckCpuOperators(const CheckSubject& subject, const CheckRequest& options, const Npu& npu,
                       const std::vector<Node>& on_cpu, CheckReport& report) {
  const CpuRuntime runtime = HostRuntime(options, npu);
  // Vela writes the file anew.
  const bool is_rewritten = !IsCompiledForNpu(subject);
  std::set<std::string> operators;
  if (report.subgraphs > 0) operators.emplace(ethosu::kOperatorName);
  for (const Node& node : on_cpu) {
    operators.insert(node.name());
    for (Finding& finding : RuntimeFindings(runtime, subject, options, node)) {
      if (is_rewritten && finding.id == "tflm-buffer-offset") continue;
      finding.message.insert(0, "on the CPU, ");
      if (finding.severity == kError && options.host_runtime.empty() &&
          npu.product != Product::kU55)
        finding.advice += " If the host runs LiteRT, give --host-runtime tflite.";
      report.Add(std::move(finding));
    }
  }
  if (runtime == CpuRuntime::kMicro) AddResolverCalls(operators, report);
}

void CheckSource(const CheckSubject& subject, const CheckRequest& options, const Npu& npu,
                 CheckReport& report) {
  Require(!options.arena && !options.sram,
          "--arena and --sram need a compiled model, since Vela decides the memory");
  CheckVelaAccepts(subject, npu, report);
  PlaceAsVela(subject, npu, report);
  std::vector<Node> on_cpu;
  for (const Placement& placement : report.placement) {
    if (placement.unit == "CPU")
      on_cpu.emplace_back(*subject.tflite, placement.graph, placement.layer);
  }
  CheckCpuOperators(subject, options, npu, on_cpu, report);
  if (HasMemoryPlan(*subject.tflite)) {
    report.Add({"vela-keeps-plan", kError,
                "it has an offline memory plan, which Vela keeps in place of its own. That plan "
                "does not fit the compiled model",
                kStripPlan});
  }
  if (report.subgraphs == 1) return;
  report.Add({"npu-subgraphs", report.subgraphs == 0 ? kError : kWarning,
              report.subgraphs == 0
                  ? "nothing runs on the NPU"
                  : fmt::format("operators on the CPU cut the model into {} NPU subgraphs",
                                report.subgraphs),
              "Fix the cpu-fallback findings. --layers shows where each layer runs.",
              std::to_string(report.subgraphs), "1"});
}

std::string ProductName(const Npu& npu) { return npu.name().substr(0, npu.name().rfind('-')); }

void CompareConfiguration(const ethosu::Payload& payload, const Npu& target, CheckReport& report) {
  const Npu& found = payload.npu;
  const auto compare = [&](std::string_view field, const auto& value, const auto& expected) {
    if (value == expected) return;
    report.Add({"npu-configuration", kError,
                fmt::format("it was compiled for {}, so its {} is {}, but that of {} is {}",
                            found.name(), field, value, target.name(), expected),
                "Compile the source with --accelerator-config " + target.name() + ".",
                fmt::format("{}", value), fmt::format("{}", expected)});
  };
  compare("product", ProductName(found), ProductName(target));
  compare("number of MACs per cycle", found.macs, target.macs);
  compare("number of cores", found.cores(), target.cores());
  compare("SHRAM in KiB", found.shram_kib * found.cores(), target.shram_kib * target.cores());
  compare("major architecture version", found.is_u85() ? 2 : 1, target.is_u85() ? 2 : 1);
}

void CheckPayloadFormat(const ethosu::Payload& payload, CheckReport& report) {
  if (payload.misnames_product) {
    report.Add({"payload-product", kWarning,
                "its stream is for a U65 and its driver payload says U55, as with "
                "Vela up to 3.2. A driver "
                "that compares the product refuses it",
                "Compile with Vela 3.3 or later.", "ethos-u55", "ethos-u65"});
  }
  if (payload.format == "COP1") return;
  report.Add(
      {"payload-format", kWarning,
       fmt::format(
           "its driver payload is {}, and Arm's core driver of November 2025 takes only COP1{}",
           payload.format,
           payload.separate_io ? ". It also needs regions of their own for inputs and "
                                 "outputs, which ExecuTorch's Cortex-M backend does not pass"
                               : ""),
       "Compile with --cop-format COP1, unless your driver is known to take this.", payload.format,
       "COP1"});
}

// TFLite Micro then starts the variable at its zero point, and loses what the first frame assigns.
void CheckInitialiser(const std::vector<Node>& on_cpu, CheckReport& report) {
  bool has_read = false;
  for (const Node& node : on_cpu) {
    has_read |= node.graph() == 0 && node.name() == "READ_VARIABLE";
    if (!has_read || node.graph() != 0 || node.name() != "CALL_ONCE") continue;
    node.Report(report, {"late-initialiser", kWarning,
                         "it comes after a READ_VARIABLE, which in the first frame gives the zero "
                         "point in place of the initial value",
                         "Run `bittrue verify`, which shows whether that changes a value."});
  }
}

void CheckMemory(const ethosu::Plan& plan, const Npu& npu, const CheckRequest& options,
                 CheckReport& report) {
  const int64_t arena = plan.peak_arena_bytes();
  // Files for shared SRAM may declare a fast scratch that no command uses.
  const bool dedicated = plan.history.size(ethosu::kFastScratch) > 0;
  const int64_t sram =
      dedicated ? std::max(plan.layout.fast_scratch_bytes, plan.history.size(ethosu::kFastScratch))
                : arena;
  report.facts.push_back({"arena_bytes", "Arena bytes, without the interpreter's own", arena});
  report.facts.push_back({"sram_bytes",
                          dedicated ? "Dedicated SRAM bytes" : "SRAM bytes, if it holds the arena",
                          sram});
  if (options.arena && arena > *options.arena) {
    report.Add(
        {"arena-too-small", kError,
         fmt::format("its tensors need an arena of {} bytes, but the arena has {}", arena,
                     *options.arena),
         "Enlarge the arena to that and a few KiB for the interpreter, or compile with --optimise "
         "Size.",
         std::to_string(arena), std::to_string(*options.arena)});
  }
  if (!options.sram || sram <= *options.sram) return;
  report.Add({"sram-too-small", kError,
              fmt::format("it needs {} bytes of {}, but the SRAM has {}", sram,
                          dedicated ? "dedicated SRAM" : "SRAM for its arena", *options.sram),
              fmt::format("Compile with --arena-cache-size {} or --optimise Size{}.", *options.sram,
                          dedicated || npu.product == Product::kU55
                              ? ""
                              : ". If the arena lies in DRAM, leave out --sram"),
              std::to_string(sram), std::to_string(*options.sram)});
}

// Only the simulator's trial tells whether reading unwritten memory matters.
std::vector<Hazard> HazardsOf(const ethosu::Plan& plan, CheckReport& report) {
  if (plan.unwritten_reads.empty()) return plan.hazards;
  try {
    return ethosu::MakeModel(plan.model, {report.file}, nullptr)->Compile({})->hazards;
  } catch (const Error& error) {
    report.unchecked.push_back("whether the unwritten memory that it reads matters: " +
                               error.cause());
    return plan.hazards;
  }
}

// Without a `target`, it is set to the NPU that the model names.
void CheckStreams(const std::shared_ptr<const graph::Model>& model, const CheckRequest& options,
                  std::optional<Npu>& target, CheckReport& report) {
  const ethosu::Layout layout = ethosu::ReadLayout(*model);
  const ethosu::Payload& first = layout.calls.begin()->second.payload;
  if (!target) target = first.npu;
  const Npu& npu = *target;
  report.target = npu.name();
  report.facts.push_back({"npu", "Compiled for", first.npu.name()});
  std::set<std::string> compared;
  for (const auto& [id, call] : layout.calls) {
    if (compared.insert(call.payload.npu.name()).second)
      CompareConfiguration(call.payload, npu, report);
  }
  CheckPayloadFormat(first, report);
  const std::shared_ptr<const ethosu::Plan> plan = ethosu::MakePlan(model);
  CheckMemory(*plan, first.npu, options, report);
  for (const Hazard& hazard : HazardsOf(*plan, report)) {
    const std::string message = hazard.kind + ": " + hazard.message;
    if (std::ranges::count(report.findings, message, &Finding::message) == 0)
      report.Add({"hazard", kError, message, hazard.advice, hazard.kind});
  }
}

void CheckStreamsIfReadable(const std::shared_ptr<const graph::Model>& model,
                            const CheckRequest& options, std::optional<Npu>& npu,
                            CheckReport& report) {
  try {
    CheckStreams(model, options, npu, report);
  } catch (const Error& error) {
    const std::string cause =
        error.place().empty() ? error.cause() : error.place() + ": " + error.cause();
    if (error.kind() == Error::Kind::kUnsupported || limits::IsExcess(error))
      return report.unchecked.push_back("memory and hazards: " + cause);
    report.Add({"invalid-command-stream", kError, cause,
                "Compile the source again, and check that the file was copied whole."});
  }
}

// For advice, so a placeholder where the model does not say.
std::string NameOfItsNpu(const graph::Model& model) {
  constexpr const char* kPlaceholder = "YOUR_NPU";
  try {
    const ethosu::Layout layout = ethosu::ReadLayout(model);
    return layout.calls.empty() ? kPlaceholder : layout.calls.begin()->second.payload.npu.name();
  } catch (const Error&) {
    return kPlaceholder;
  }
}

void CheckCompiled(const CheckSubject& subject, const CheckRequest& options,
                   const std::optional<Npu>& target, CheckReport& report) {
  const std::shared_ptr<const graph::Model>& model =
      subject.tflite ? subject.tflite : subject.stream;
  Require(model != nullptr && model->extension != ".onnx",
          "expected a .tflite, .npz or .pte model for the target {}", report.target);
  std::vector<Node> on_cpu;
  const bool is_program = executorch::IsProgram(*model);
  const std::string check_source =
      fmt::format("Run `bittrue check SOURCE --target {}` on the uncompiled model to learn why.",
                  target ? target->name() : NameOfItsNpu(*model));
  for (const Node& node : NodesOf(*model)) {
    const bool on_npu = node.name() == ethosu::kOperatorName;
    if (is_program && !on_npu && !executorch::IsKernel(node.op())) continue;
    const bool converts = is_program && TraitsOf(node.name()).converts;
    report.placement.push_back({node.index(), node.name(), on_npu ? "NPU" : "CPU",
                                on_npu ? std::optional(report.subgraphs++) : std::nullopt,
                                on_npu        ? ""
                                : !is_program ? "Vela left it there"
                                : converts    ? "it converts to or from float32"
                                              : "the partitioner left it there",
                                node.graph(), on_npu});
    if (on_npu) continue;
    on_cpu.push_back(node);
    node.Report(report, {"cpu-operator", kNote, "it runs on the CPU",
                         !is_program ? check_source
                         : converts  ? "At an input or output of the program, ExecuTorch's passes "
                                       "QuantizeInputs and QuantizeOutputs remove it."
                                     : kPartitionerLog});
  }
  if (report.subgraphs == 0) {
    report.Add({"npu-subgraphs", kError,
                is_program
                    ? "nothing runs on the NPU: the program has no Ethos-U delegate that can run"
                    : "nothing runs on the NPU: Vela left every operator on the CPU",
                is_program ? kPartitionerLog : check_source, "0", "1"});
  }
  CheckInitialiser(on_cpu, report);
  std::optional<Npu> npu = target;
  // Addresses mean nothing under a stale plan.
  if (const std::optional<Finding> stale =
          subject.tflite ? PlanCountFinding(*model, kStripPlan) : std::nullopt) {
    report.Add(*stale);
  } else if (report.subgraphs > 0) {
    CheckStreamsIfReadable(model, options, npu, report);
  }
  // An NPU that cannot be read may be any, and so may its host.
  const Npu host = npu.value_or(ethosu::AllNpus().back());
  Require(subject.tflite || (options.host_runtime.empty() && options.custom_ops.empty()),
          "--host-runtime and --custom-op are for a .tflite model");
  if (subject.tflite) CheckCpuOperators(subject, options, host, on_cpu, report);
}

}  // namespace

bool IsCompiledForNpu(const CheckSubject& subject) {
  if (!subject.tflite) return subject.stream && ethosu::HasCalls(*subject.stream);
  // Vela signs and plans a model even if it has found nothing for the NPU.
  const graph::Model& model = *subject.tflite;
  return ethosu::HasCalls(model) ||
         (model.description.starts_with("Vela ") && HasMemoryPlan(model));
}

void CheckOnNpu(const CheckSubject& subject, const CheckRequest& request, CheckReport& report) {
  if (report.target == kAnyNpu) {
    Require(IsCompiledForNpu(subject),
            "ethos-u stands for the NPU that a compiled model names; for a source model, name "
            "one such as ethos-u55-128");
    return CheckCompiled(subject, request, {}, report);
  }
  const Npu npu = ethosu::FindNpu(report.target);
  subject.tflite && !IsCompiledForNpu(subject) ? CheckSource(subject, request, npu, report)
                                               : CheckCompiled(subject, request, npu, report);
}

}  // namespace bittrue::checks
