#include "sim/ethosu/vela_fault.h"

#include <fmt/format.h>

#include <vector>

#include "base/text.h"

namespace bittrue::ethosu {
namespace {

constexpr std::string_view kNewestVela = "5.2";

std::string Spelled(std::string_view releases) {
  std::string text;
  for (const char c : releases) text += c == '-' ? std::string(" to ") : std::string(1, c);
  return text;
}

}  // namespace

std::string ReleasesAndRemedy(const VelaFault& fault) {
  const std::string_view python_core = fault.python_core, regor = fault.regor;
  std::vector<std::string> cores;
  if (!python_core.empty()) cores.push_back(Spelled(python_core) + " with the Python core");
  if (!regor.empty()) cores.push_back(Spelled(regor) + " with Regor");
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

}  // namespace bittrue::ethosu
