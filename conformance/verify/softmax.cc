// A wrong exponential seldom changes a result, since results have 8 bits and it has 31. So the
// tables are compared, and rows that lean on a wrong entry are tried with both, which is far
// quicker than running the layers.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "conformance/verify/judging.h"
#include "conformance/verify/tracing.h"
#include "layers/normalization.h"

namespace bittrue::verify {
namespace {

constexpr int kDistances = 256;

// Each row has the distances 0 and `distance`, and others from a band that its number chooses.
Bytes DrawRows(const Softmax8& softmax, int distance, Random& random) {
  const int64_t highest = RangeOf(softmax.input_type).max;
  Bytes values;
  for (int64_t row = 0; row < softmax.rows.count; ++row) {
    const int farthest = std::max(random.Int(0, kDistances - 1), distance);
    const int others = random.Int(1, std::min(softmax.rows.length, 16));
    const int copies = random.OneIn(2) ? 1 : random.Int(1, softmax.rows.length);
    for (int i = 0; i < softmax.rows.length; ++i) {
      const int own = i == 0                 ? 0
                      : i <= copies          ? distance
                      : i <= copies + others ? random.Int(0, farthest)
                                             : kDistances - 1;
      values.push_back(static_cast<uint8_t>(highest - own));
    }
  }
  return values;
}

// Null if none is found.
Bytes FindRow(Softmax8 ours, int distance, int32_t entry, Random& random) {
  constexpr int64_t kMostValues = 1 << 23, kAtOnce = 1 << 12;
  ours.rows.count = DivideUp<int64_t>(kAtOnce, ours.rows.length);
  Softmax8 theirs = ours;
  theirs.exponentials[distance] = entry;
  const size_t row_bytes = ours.rows.length * SizeOf(ours.output_type);
  std::array<Bytes, 2> results;
  results.fill(Bytes(ours.rows.count * row_bytes));
  const std::array kernels = {ReferenceKernel(ours), ReferenceKernel(theirs)};
  for (int64_t tried = 0; tried < kMostValues; tried += ours.rows.count * ours.rows.length) {
    const Bytes rows = DrawRows(ours, distance, random);
    for (size_t k = 0; k < 2; ++k) RunOnce(kernels[k], {rows.data()}, {results[k].data()});
    const auto row = static_cast<size_t>(std::ranges::mismatch(results[0], results[1]).in1 -
                                         results[0].begin()) /
                     row_bytes;
    if (std::cmp_less(row, ours.rows.count))
      return ToBytes(ByteSpan(rows).subspan(row * ours.rows.length, ours.rows.length));
  }
  return {};
}

}  // namespace

std::optional<Witness> FindWrongExponential(Judge& judge, Random& random) {
  // More differ where a compiler works the whole table out in another way.
  constexpr size_t kMostWrong = 4;
  const Group& group = judge.group();
  Side& source = judge.source();
  const auto layer = std::ranges::find_if(
      group.source.layers, [&](size_t at) { return !source.layer(at).formula.copies; });
  if (layer == group.source.layers.end() || !source.layer(*layer).formula.softmax)
    return std::nullopt;
  Softmax8 softmax = *source.layer(*layer).formula.softmax;
  softmax.exponentials.resize(kDistances);
  softmax.arguments.resize(kDistances);
  for (const size_t position : group.compiled.layers) {
    const std::vector<int32_t>& table = judge.compiled().layer(position).formula.wide_table;
    std::vector<int> wrong;
    for (int distance = 0; distance < kDistances && table.size() == kDistances; ++distance) {
      if (table[kDistances - 1 - distance] != softmax.exponentials[distance])
        wrong.push_back(distance);
    }
    for (const int distance : wrong.size() <= kMostWrong ? wrong : std::vector<int>()) {
      const int32_t entry = table[kDistances - 1 - distance];
      // The sum of a row must stay positive.
      const Bytes row =
          FindRow(softmax, distance, std::max(entry, distance == 0 ? 1 << 30 : 0), random);
      if (row.empty()) continue;
      Bytes wanted;
      for (int64_t i = 0; i < softmax.rows.count; ++i)
        wanted.insert(wanted.end(), row.begin(), row.end());
      Values inputs = InputsInFrame(group.source, source);
      Origins(source.Within(group.source, source.layer(*layer).inputs[0]), source)
          .Place(wanted, inputs);
      std::optional<Witness> witness = judge.Try(inputs);
      if (!witness) continue;
      witness->layer = source.layer(*layer).index;
      witness->parameter =
          fmt::format("the exponential of a value {} below the largest is {} and should be {}",
                      distance, entry, softmax.exponentials[distance]);
      return witness;
    }
  }
  return std::nullopt;
}

}  // namespace bittrue::verify
