#include "conformance/compare/arena_dump.h"

#include <algorithm>

#include "base/error.h"
#include "formats/dumps/npy.h"

namespace bittrue {
namespace {

// Of an extent seen as elements of `tensor`, the first of which is `first`.
Differences DifferencesIn(const MemoryMap::Extent& extent, const TensorInfo& tensor, int64_t first,
                          ByteSpan expected, ByteSpan actual, double tolerance, int64_t frame) {
  const TensorInfo part{"", tensor.type, {static_cast<int>(extent.bytes / SizeOf(tensor.type))}};
  Differences found =
      FindDifferences(part, expected.subspan(extent.offset, extent.bytes),
                      actual.subspan(extent.offset, extent.bytes), tolerance, frame);
  for (Difference& difference : found.first)
    difference.coordinates = Coordinates(tensor.shape, first + difference.coordinates[0]);
  return found;
}

}  // namespace

const MemoryMap& RequireArena(const Program& program, const Path& dump) {
  if (!program.memory_map) Fail("{} has no arena to compare {} with", program.file, dump.string());
  return *program.memory_map;
}

Bytes ReadArena(const Path& path, size_t bytes) {
  return InFile(path.string(), [&] {
    Bytes data = ReadFile(path);
    if (npy::HasMagic(data)) data = npy::ReadValues(npy::ReadHeader(data), data);
    Require(data.size() >= bytes, "expected an arena of at least {} bytes, found {}", bytes,
            data.size());
    return data;
  });
}

void CompareArena(const Path& dump, ByteSpan expected, ComparisonReport& report) {
  const Program& program = *report.program;
  const MemoryMap& map = RequireArena(program, dump);
  const Bytes actual = ReadArena(dump, map.bytes);
  std::map<TensorId, TensorComparison*> open_rows;
  std::map<const Layer*, double> tolerances;
  for (TensorComparison& row : report.layers) {
    if (!row.dumped()) open_rows[row.tensor] = &row;
    tolerances[row.layer] = row.tolerance;
  }
  std::map<size_t, TensorComparison> by_layer;
  for (const MemoryMap::Extent& extent : map.extents()) {
    const Layer* layer = &program.layers[extent.layer];
    TensorComparison& bytes =
        by_layer
            .try_emplace(extent.layer, TensorComparison{map.tensor, layer, 0, 0, {dump.string()}})
            .first->second;
    Differences found =
        DifferencesIn(extent, program.info(map.tensor), static_cast<int64_t>(extent.offset),
                      expected, actual, 0, report.frames - 1);
    if (extent.output != kNoTensor) {
      const Differences values =
          DifferencesIn(extent, program.info(extent.output), extent.first_element, expected, actual,
                        tolerances[layer], report.frames - 1);
      if (values.errors == 0) found = {.compared = found.compared};
      if (open_rows.contains(extent.output)) {
        open_rows[extent.output]->sources = {dump.string()};
        open_rows[extent.output]->cumulative.Add(values);
        open_rows[extent.output]->frames_seen = 1;
      }
    }
    bytes.cumulative.Add(found);
    bytes.elements = bytes.cumulative.compared;
  }
  for (auto& [position, row] : by_layer) report.arena.push_back(std::move(row));
  report.account.items.push_back(
      {Account::Use::kUsed, {dump.string()}, "", map.tensor, report.frames - 1, 1});
}

}  // namespace bittrue
