#include "conformance/targets/tflite/board_port.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "conformance/targets/tflite/board/source.h"
#include "conformance/targets/tflite/runtimes.h"
#include "conformance/targets/tflite/sufficient_arena.h"

namespace bittrue::suite {
namespace {

constexpr std::string_view kNeedsHeader = R"(// What its cases need of TFLite Micro.
#ifndef BITTRUE_TFLM_NEEDS_H_
#define BITTRUE_TFLM_NEEDS_H_

#include <stdint.h>
{selection}
// Enough for each case, with the reference kernels or CMSIS-NN's.
#ifndef BITTRUE_ARENA_BYTES
#define BITTRUE_ARENA_BYTES {arena}
#endif
// For MicroResourceVariables::Create.
#define BITTRUE_VARIABLES {variables}
// For MicroMutableOpResolver.
#define BITTRUE_OPERATOR_KINDS {kinds}

// A part of the suite links only its own kernels.
template <typename Resolver>
void BittrueAddOperators(Resolver& resolver) {{
  (void)resolver;
{calls}}}

#endif  // BITTRUE_TFLM_NEEDS_H_
)";

// Whether any of these cases is being built.
std::string AnyCaseOf(const std::set<int>& cases) {
  std::vector<std::string> runs;
  for (const int first : cases) {
    if (cases.contains(first - 1)) continue;
    int last = first;
    while (cases.contains(last + 1)) ++last;
    runs.push_back(fmt::format("BITTRUE_HAS_ANY({}, {})", first, last));
  }
  return Join(runs, " || \\\n    ");
}

class MicroPort : public BoardPort {
 public:
  void Add(const Case& test) override {
    const auto model = tflite::ReadModel(test.files.at(test.info.model));
    int64_t handles = 0;
    for (const checks::Node& node : checks::NodesOf(*model)) {
      // Without a kernel the case fails to load, and counts as unsupported.
      if (const auto call = checks::ResolverCallOf(node.name())) callers_[*call].insert(count_);
      handles += node.Is("VAR_HANDLE") ? 1 : 0;
    }
    variables_ = std::max(variables_, handles);
    arena_ = std::max(arena_, checks::SufficientArena(*model));
    ++count_;
  }

  std::map<std::string, std::string> Files() const override {
    constexpr int64_t kVariableBytes = 48;  // Every case gets the largest table of them.
    std::string calls;
    for (const auto& [call, cases] : callers_)
      calls += fmt::format("#if {}\n  resolver.{};\n#endif\n", AnyCaseOf(cases), call);
    const int64_t arena = RoundUp<int64_t>(arena_ + kVariableBytes * variables_, 1024);
    return {{"bittrue_tflm_board.h", kMicroBoard},
            {"bittrue_tflm_needs.h",
             fmt::format(kNeedsHeader, fmt::arg("selection", CaseSelection()),
                         fmt::arg("arena", arena), fmt::arg("variables", variables_),
                         fmt::arg("kinds", std::max<size_t>(callers_.size(), 1)),
                         fmt::arg("calls", calls))}};
  }

 private:
  std::map<std::string, std::set<int>> callers_;  // The cases that need each call.
  int64_t arena_ = 0, variables_ = 0;
  int count_ = 0;
};

}  // namespace

std::unique_ptr<BoardPort> MicroBoardPort() { return std::make_unique<MicroPort>(); }

}  // namespace bittrue::suite
