#include "conformance/targets/ethosu/target.h"

#include "conformance/targets/ethosu/vela_faults.h"
#include "conformance/targets/tflite/target.h"

namespace bittrue {
namespace {

std::optional<suite::SuiteTarget> NpuSuite(const std::string& name) {
  if (name == checks::kAnyNpu) return std::nullopt;
  suite::SuiteTarget target = suite::TfliteSuite(name, "tflm", suite::Runtime::kNpu);
  target.open_compiler = [name](const std::string& command) {
    return vela::OpenCompiler(command, name);
  };
  return target;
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
          .options = {{[](const CheckRequest& request) { return request.arena || request.sram; },
                       "--arena and --sram are for a compiled Ethos-U model"}},
          .is_default_for = checks::IsCompiledForNpu,
          .check = checks::CheckOnNpu,
          .suite = NpuSuite,
          .name_known_faults = NameFaultsOfVela};
}

}  // namespace bittrue
