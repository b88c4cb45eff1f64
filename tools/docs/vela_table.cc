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

Where a model that Vela compiled does not compute what TensorFlow 2.19's reference kernels do, by mistake or by design.
`make docs` writes this page from the tables in the code.

Each has a *signature*: something in the command stream that contradicts the source. `verify` reports the first that it
finds as the cause `vela:<name>`. That cause is `possible`, since a second fault may lie behind it. Those of the last table
need no source, and every command names them in a hazard's advice.

The releases are those in which [the sweep](vela.md) saw the fault, so others may have it too. All were worked out from streams
and from Vela's source. None was confirmed on a device or by Arm. `vectors/ethosu_differences/` has small reproducers.
)");
  PrintSection("Other numbers", vela::ArithmeticFaults());
  PrintSection("Rewritten operators", vela::RewritingFaults());
  PrintSection("Wrong elements", vela::LayoutFaults());
  PrintSection("Memory and order", vela::MemoryFaults());
  PrintSection("Hazards", ethosu::HazardFaults());
}
