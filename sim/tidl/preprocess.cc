#include "sim/tidl/preprocess.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/dumps/image.h"
#include "formats/tidl/layer_check.h"

namespace bittrue::tidl {
namespace {

struct Recipe {
  bool rgb = false;
  double kept = 1;  // The central share of the image that is resized.
  int square = 0;   // Resize to this side and crop the centre; 0 resizes straight to the input.
  std::array<int, 3> mean{};
};

constexpr std::array<Recipe, 5> kRecipes = {{{.square = 256},
                                             {.square = 256, .mean = {104, 117, 123}},
                                             {.rgb = true, .kept = 0.875, .mean = {128, 128, 128}},
                                             {.rgb = true, .square = 32},
                                             {}}};

// The source cells that one output cell covers, each with its share.
using Footprint = std::vector<std::pair<int64_t, double>>;

// Area interpolation of the kept cells to `resized` cells, of which the central `output` count.
std::vector<Footprint> Footprints(int source, double kept, int resized, int output) {
  const int cells = std::max(static_cast<int>(source * kept), 1);
  const int first_cell = source / 2 - cells / 2;
  const int first_output = resized / 2 - output / 2;
  const double step = static_cast<double>(cells) / resized;
  std::vector<Footprint> footprints(output);
  for (int i = 0; i < output; ++i) {
    const double start = (first_output + i) * step;
    const double end = std::min<double>(start + step, cells);
    for (int cell = static_cast<int>(start); cell < end; ++cell) {
      const double covered = std::min<double>(cell + 1, end) - std::max<double>(cell, start);
      footprints[i].emplace_back(first_cell + cell, covered / step);
    }
  }
  return footprints;
}

}  // namespace

Bytes PreprocessImage(ByteSpan file, const Tensor& input, int type) {
  RequireWithin(type, "preProcType", 0, std::ssize(kRecipes) - 1);
  const int channels = input.channels;
  Require(channels == 1 || channels == 3, "an image needs an input of 1 or 3 channels, found {}",
          channels);
  const Recipe& recipe = kRecipes[type];
  const Image image = DecodeImage(file, channels);
  // A larger input cannot be cropped from the square. TI's examples for such networks only resize.
  const bool crops = input.height <= recipe.square && input.width <= recipe.square;
  const std::vector<Footprint> rows =
      Footprints(image.height, recipe.kept, crops ? recipe.square : input.height, input.height);
  const std::vector<Footprint> columns =
      Footprints(image.width, recipe.kept, crops ? recipe.square : input.width, input.width);

  Bytes planes;
  for (int channel = 0; channel < channels; ++channel) {
    const uint8_t* pixels = image.pixels.data() + (recipe.rgb ? channel : channels - 1 - channel);
    const int mean = recipe.mean[channel];
    const Range range = RangeOf(mean == 0 ? ElementType::kUint8 : ElementType::kInt8);
    for (const Footprint& row : rows) {
      for (const Footprint& column : columns) {
        double sum = 0;
        for (const auto& [y, height] : row) {
          for (const auto& [x, width] : column) {
            sum += height * width * pixels[(y * image.width + x) * channels];
          }
        }
        planes.push_back(static_cast<uint8_t>(range.Clamp(std::lrint(sum) - mean)));
      }
    }
  }
  return planes;
}

}  // namespace bittrue::tidl
