#include "conformance/differences/difference_map.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace bittrue {
namespace {

// A page spends a byte on a cell. A map has up to 3 * side^2 of them.
constexpr double kCellsPerPage = 2'500'000;
constexpr int64_t kSmallestSide = 4, kLargestSide = 64;
// Also that between 0 and -0.
constexpr double kLeastDistance = std::numeric_limits<float>::denorm_min();

HeatMap MakeHeatMap(int64_t width, int64_t height, int64_t most_columns, int64_t most_rows) {
  HeatMap map{width, height, std::min(width, most_columns), std::min(height, most_rows)};
  map.cells.resize(map.columns * map.rows);
  return map;
}

}  // namespace

void DifferenceHistogram::Add(double magnitude, bool negative) {
  for (; magnitude > width * kBins; width *= 2) {
    for (auto* bins : {&below, &above}) {
      for (size_t i = 0; i < kBins; ++i)
        (*bins)[i] = 2 * i < kBins ? (*bins)[2 * i] + (*bins)[2 * i + 1] : 0;
    }
  }
  ++(negative ? below : above)[static_cast<size_t>(std::ceil(magnitude / width)) - 1];
}

DifferenceMap::DifferenceMap(const TensorInfo& tensor, int channel_axis, size_t maps)
    : type_(tensor.type), shape_(tensor.shape) {
  if (!integers()) histogram_.width = kLeastDistance;
  if (tensor.elements() == 0) return;
  const double fair_side = std::sqrt(kCellsPerPage / 3 / static_cast<double>(maps + 1));
  const int64_t side = std::clamp(static_cast<int64_t>(fair_side), kSmallestSide, kLargestSide);
  const Shape& shape = tensor.shape;
  const size_t rank = shape.size();
  const bool planar = channel_axis == -3 && rank >= 3;
  const int64_t channels = rank == 0 ? 1 : shape[planar ? rank - 3 : rank - 1];
  const int64_t positions = tensor.elements() / channels;
  if (planar) channel_stride_ = ElementCount(shape, rank - 2, rank);
  channels_ = MakeHeatMap(positions, channels, 2 * side, side);
  const int64_t width = rank < 3 ? 1 : shape[planar ? rank - 1 : rank - 2];
  if (width > 1 && positions > width) plane_ = MakeHeatMap(width, positions / width, side, side);
}

// Returns the distance, which is above 0 unless the values are the same.
template <class T>
double DifferenceMap::Count(T expected, T actual) {
  if ((expected == actual && std::signbit(expected) == std::signbit(actual)) ||
      (std::isnan(expected) && std::isnan(actual))) {
    ++histogram_.equal;
    return 0;
  }
  // A double would lose the last bits of an int64.
  const auto difference =
      static_cast<double>(static_cast<long double>(actual) - static_cast<long double>(expected));
  if (!std::isfinite(difference)) {
    ++histogram_.not_finite;
    return INFINITY;
  }
  const double distance = std::max(std::abs(difference), kLeastDistance);
  histogram_.Add(distance, difference < 0);
  return distance;
}

void DifferenceMap::Add(ByteSpan expected, ByteSpan actual, const std::vector<bool>& known) {
  if (actual.empty()) return;  // A checksum has no places.
  const int64_t channels = channels_.height, positions = channels_.width;
  std::vector<int64_t> row_starts(channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    row_starts[channel] = channel * channels_.rows / channels * channels_.columns;

  VisitType(type_, [&]<class T>(T) {
    for (int64_t position = 0; position < positions; ++position) {
      const int64_t column = position * channels_.columns / positions;
      int64_t index =
          position / channel_stride_ * channel_stride_ * channels + position % channel_stride_;
      HeatMap::Cell pixel;
      for (int64_t channel = 0; channel < channels; ++channel, index += channel_stride_) {
        if (!known.empty() && !known[index]) continue;
        const double distance =
            Count(LoadAt<T>(expected.data(), index), LoadAt<T>(actual.data(), index));
        HeatMap::Cell& cell = channels_.cells[row_starts[channel] + column];
        ++cell.compared;
        cell.distance += distance;
        ++pixel.compared;
        pixel.distance += distance;
        if (distance > 0 && first_.size() < Differences::kListed) {
          first_.push_back({0, Coordinates(shape_, index),
                            LoadNumber(type_, expected.data(), index),
                            LoadNumber(type_, actual.data(), index)});
        }
      }
      if (plane_.cells.empty()) continue;
      const int64_t x = position % plane_.width * plane_.columns / plane_.width;
      const int64_t y = position / plane_.width * plane_.rows / plane_.height;
      HeatMap::Cell& cell = plane_.cells[y * plane_.columns + x];
      cell.compared += pixel.compared;
      cell.distance += pixel.distance;
    }
  });
}

}  // namespace bittrue
