#include "sim/ethosu/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace bittrue::ethosu {
namespace {

constexpr const char* kRecompile =
    "Compile with another release of Vela or the other --optimise mode, and check that build.";

struct KindAdvice {
  std::string_view kind;  // Or the start of several.
  const char* meaning;
  const char* remedy = kRecompile;
};

constexpr const char* kDamageOrRecompile =
    "Check that the file was copied whole and not edited; if so, compile with another release of "
    "Vela, and check that build.";

constexpr std::array<KindAdvice, 13> kAdvice = {{
    {"blockdep_",
     "BLOCKDEP is how many of the last blocks of one operation may be unfinished when the next "
     "starts. This is a race, which a device may win every time, or only while its memory is "
     "fast."},
    {"dma_wait_",
     "This is a race between the NPU's DMA and its other work, so a device may be wrong only now "
     "and then."},
    {"kernel_wait_",
     "This is a race between the NPU's DMA and its other work, so a device may be wrong only now "
     "and then."},
    {"chain_register",
     "Every release of Vela sets these registers again after a chained operation. That suggests "
     "that the NPU loses them, which is not confirmed."},
    {"unwritten_", "The result may change with what ran before."},
    {"tensor_overwritten", "Data is overwritten while it is still needed."},
    {"parameters_overwritten", "Data is overwritten while it is still needed."},
    {"out_of_region", "The NPU would touch memory that is not the model's.",
     "For a bare stream, check --weights, --region, --stream-input and --stream-output. Otherwise "
     "compile with another release of Vela, and check that build."},
    {"field_overflow",
     "The number does not fit its register. The simulation uses the number that the NPU sees."},
    {"axi_ports", "Each size of U85 has a fixed number of AXI ports.", kDamageOrRecompile},
    {"accumulator_overflow", "The sums of this layer are too large for these inputs.",
     "Quantise the layer with smaller weights or biases."},
    {"index_out_of_range", "The input holds an index that the tensor does not have.",
     "Check the indices in the input."},
    {"", "The stream breaks a rule that Vela itself keeps.", kDamageOrRecompile},
}};

const Operation* OperationAt(const Stream& stream, std::optional<int64_t> offset) {
  const auto found =
      std::ranges::lower_bound(stream.operations, offset.value_or(-1), {}, &Operation::offset);
  return found != stream.operations.end() && found->offset == offset ? &*found : nullptr;
}

constexpr std::string_view kNewestVela = "5.2";

std::string ReleasesInWords(std::string_view releases) {
  std::string text;
  for (const char c : releases) text += c == '-' ? std::string(" to ") : std::string(1, c);
  return text;
}

}  // namespace

std::string ReleasesAndRemedy(const VelaFault& fault) {
  const std::string_view python_core = fault.python_core, regor = fault.regor;
  std::vector<std::string> cores;
  if (!python_core.empty()) cores.push_back(ReleasesInWords(python_core) + " with the Python core");
  if (!regor.empty()) cores.push_back(ReleasesInWords(regor) + " with Regor");
  std::vector<std::string> sentences = {
      fmt::format("It was seen in Vela {}.", Join(cores, ", and "))};
  // Regor is the default core of the newest release.
  if (!regor.ends_with(kNewestVela)) {
    sentences.push_back(
        fmt::format("Compile with Vela {}{}.", kNewestVela,
                    python_core.ends_with(kNewestVela) ? " and its default core" : ""));
  }
  if (*fault.remedy != '\0') sentences.emplace_back(fault.remedy);
  return Join(sentences, " ");
}

std::string AdviceFor(const Hazard& hazard, const Stream* stream, const ArenaTensor* unwritten) {
  const KindAdvice& advice = *std::ranges::find_if(
      kAdvice, [&](const KindAdvice& entry) { return hazard.kind.starts_with(entry.kind); });
  for (const auto& [fault, shows] :
       stream == nullptr ? std::span<const HazardFault>() : HazardFaults()) {
    if (!shows({hazard, *stream, OperationAt(*stream, hazard.offset),
                OperationAt(*stream, hazard.earlier_offset), unwritten}))
      continue;
    return fmt::format("{} It shows the signs of Vela's known fault {}: {}. {}", advice.meaning,
                       fault.id, fault.summary, ReleasesAndRemedy(fault));
  }
  return fmt::format("{} {}", advice.meaning, advice.remedy);
}

}  // namespace bittrue::ethosu
