// Where in a tensor two copies differ, and by how much, in a size that does not grow with it.
#pragma once

#include <array>
#include <vector>

#include "conformance/differences/differences.h"

namespace bittrue {

// A plane of `width` x `height` places, cut into at most `columns` x `rows` cells.
// Place x lies in column x * columns / width.
struct HeatMap {
  struct Cell {
    int64_t compared = 0;
    double distance = 0;  // Summed. It is above 0 if any value differs.
  };

  int64_t width = 0, height = 0;
  int64_t columns = 0, rows = 0;
  std::vector<Cell> cells;
};

// Of actual - expected. Bin i holds magnitudes in (i * width, (i + 1) * width].
struct DifferenceHistogram {
  static constexpr size_t kBins = 32;

  double width = 1;  // A power of two.
  std::array<int64_t, kBins> below{}, above{};
  int64_t equal = 0, not_finite = 0;

  // Widens the bins until `magnitude`, which is finite and above 0, fits.
  void Add(double magnitude, bool negative);
};

class DifferenceMap {
 public:
  // It is one of `maps` that share a page, and is coarser the more there are.
  DifferenceMap(const TensorInfo& tensor, int channel_axis, size_t maps);

  // One frame. `known` marks the elements to compare, and is empty if that is all of them.
  void Add(ByteSpan expected, ByteSpan actual, const std::vector<bool>& known = {});

  // Positions across, channels down.
  const HeatMap& channels() const { return channels_; }
  // The picture, over all channels. It has no cells if the tensor is no picture.
  const HeatMap& plane() const { return plane_; }
  const DifferenceHistogram& histogram() const { return histogram_; }
  // Their frame is always 0.
  const std::vector<Difference>& first() const { return first_; }
  bool differs() const { return !first_.empty(); }
  bool integers() const { return type_ != ElementType::kFloat32; }

 private:
  template <class T>
  double Count(T expected, T actual);

  ElementType type_;
  Shape shape_;
  int64_t channel_stride_ = 1;
  HeatMap channels_, plane_;
  DifferenceHistogram histogram_;
  std::vector<Difference> first_;
};

}  // namespace bittrue
