// Prints docs/vela-faults.md.
#include <fmt/core.h>

#include "conformance/targets/ethosu/vela_faults.h"
#include "sim/ethosu/advice.h"

namespace {

template <class Rows>
void PrintSection(const char* title, const Rows& rows) {
  fmt::print(
      "\n## {}\n\n| Name | Python core | Regor | When | What the stream does |\n"
      "|---|---|---|---|---|\n",
      title);
  for (const auto& row : rows) {
    const bittrue::ethosu::VelaFault& fault = row.fault;
    fmt::print("| `{}` | {} | {} | {} | {}{}{} |\n", fault.id, fault.python_core, fault.regor,
               fault.when, fault.summary, *fault.remedy == '\0' ? "" : ". ", fault.remedy);
  }
}

}  // namespace

int main() {
  using namespace bittrue;
  fmt::print(R"(# Vela's known faults

This page lists the cases in which a model that Vela compiled gives other values than TensorFlow 2.19's reference kernels,
by mistake or by design.
`make docs` writes this page from the tables in the code.

`verify` recognises each fault by something in the command stream that contradicts the source model. It reports the first
that it finds as the cause `vela:<name>`. That cause is only `possible`, since the model may have a second fault. The faults
in the last table show without the source model, and every command names them in a hazard's advice.

**Python core** and **Regor** are Vela's older and newer compiler. Their columns give the releases in which
[our tests](vela.md) saw the fault, so other releases may have it too. All faults were worked out from command streams
and from Vela's source. None was confirmed on a device or by Arm. `vectors/ethosu_differences/` has small reproducers.
)");
  PrintSection("Different arithmetic", vela::ArithmeticFaults());
  PrintSection("Rewritten operators", vela::RewritingFaults());
  PrintSection("Wrong elements", vela::LayoutFaults());
  PrintSection("Memory and order", vela::MemoryFaults());
  PrintSection("Hazards", ethosu::HazardFaults());
}
