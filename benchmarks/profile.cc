#include "benchmarks/profile.h"

#include <fmt/core.h>

#include <chrono>
#include <map>

#include "sim/session.h"

namespace bittrue {

void PrintProfile(const std::shared_ptr<const Program>& program) {
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;
  Session session(program);
  std::vector<double> best(program->layers.size(), 1e12);
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  for (Clock::time_point last = Clock::now(); last < end;) {
    session.Run([&](size_t layer) {
      const Clock::time_point now = Clock::now();
      best[layer] = std::min(best[layer], Microseconds(now - last).count());
      last = now;
    });
  }
  std::map<std::string, double> totals;
  for (size_t position = 0; position < best.size(); ++position) {
    const Layer& layer = program->layers[position];
    totals[layer.op] += best[position];
    fmt::print("layer {:4} {:28} {:10.1f} us {:6.1f} GMAC/s  {}\n", layer.index, layer.op,
               best[position], static_cast<double>(layer.macs) / best[position] / 1000,
               layer.outputs.empty() ? "" : Describe(program->info(layer.outputs[0])));
  }
  for (const auto& [op, time] : totals) fmt::print("total      {:28} {:10.1f} us\n", op, time);
}

}  // namespace bittrue
