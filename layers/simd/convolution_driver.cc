// Sums are formed from pairs of int16, which serves 8-bit and 16-bit operands alike, or from quads
// of bytes where the processor has an instruction for that and the operands fit. Where int32
// sums will do and the output stage packs, microkernels finish the job. Otherwise they give partial
// sums, short enough not to overflow, which are added up and finished here in 64 bits. A layer
// that asks for the int32 sums themselves gets them as they leave the microkernel.
#include <memory>

#include "layers/simd/band.h"
#include "layers/simd/drivers.h"
#include "layers/simd/folding.h"
#include "layers/simd/packing.h"
#include "layers/simd/stacks.h"
#include "layers/simd/weight_packing.h"
#include "layers/workers.h"

namespace bittrue::simd {
namespace {

constexpr Narrowing kAsSums{.element_size = sizeof(int32_t)};

struct ChannelBlock {
  int first_channel = 0;
  int channels = 0;
  int lanes = 0;
  int input_offset = 0;
  void (*microkernel)(const ConvolutionTask&) = nullptr;
  PackedWeights weights;
  AlignedVector<int32_t> bias;
  PackedScale scale;
};

struct SumBounds {
  int64_t weight = 0;
  int64_t pair = 0;      // Of one pair of products.
  int64_t products = 0;  // Of all products of an output.
  int64_t with_bias = 0;
};

// For inputs up to `input` in magnitude.
SumBounds BoundSums(int64_t input, std::span<const ChannelWeights> surveys,
                    std::span<const int64_t> biases) {
  SumBounds bounds;
  for (size_t channel = 0; channel < surveys.size(); ++channel) {
    const ChannelWeights& weights = surveys[channel];
    const int64_t bias =
        std::abs(Range{-(int64_t{1} << 32), int64_t{1} << 32}.Clamp(biases[channel]));
    bounds.weight = std::max<int64_t>({bounds.weight, -weights.min, weights.max});
    bounds.products = std::max(bounds.products, input * weights.magnitudes);
    bounds.with_bias = std::max(bounds.with_bias, input * weights.magnitudes + bias);
  }
  bounds.pair = 2 * input * bounds.weight;
  return bounds;
}

bool FitsQuads(const Convolution& layer, const SumBounds& bounds) {
  return SizeOf(layer.input_type) == 1 && bounds.weight <= UINT8_MAX &&
         RangeOf(layer.input_type).Contains(layer.input_zero_point) && bounds.products <= INT32_MAX;
}

bool PassesSumsOn(const OutputStage& stage) {
  const Range word = RangeOf(ElementType::kInt32);
  // Rounding twice shifts left first, which wraps, so only rounding once is the identity.
  return stage.type == ElementType::kInt32 && stage.rounding == Rounding::kSingle &&
         stage.multipliers == std::vector{Multiplier()} && stage.zero_point == 0 &&
         stage.range.min <= word.min && stage.range.max >= word.max;
}

WeightOrder DenseOrder(const ConvolutionGeometry& geometry, const Band& band) {
  // A row of taps is contiguous in the band unless it is dilated or other groups lie between.
  const bool whole_rows = geometry.groups == 1 && geometry.window.x.dilation == 1;
  const int run_taps = whole_rows ? geometry.window.x.taps : 1;
  const int64_t length = int64_t{run_taps} * geometry.group_inputs();
  WeightOrder order(band.group_size());
  for (int tap = 0; tap < geometry.taps(); tap += run_taps)
    order.Add({int64_t{tap} * geometry.group_inputs(), length}, band.TapOffset(tap));
  return order;
}

WeightOrder DepthwiseOrder(const Window& window, const Stacks& stacks, int group_size) {
  WeightOrder order(group_size);
  for (int row = 0; row < window.y.taps; row += group_size) {
    for (int column = 0; column < window.x.taps; ++column) {
      order.Add({int64_t{row} * window.x.taps + column, std::min(group_size, window.y.taps - row),
                 window.x.taps},
                stacks.GroupOffset(row, column));
    }
  }
  return order;
}

class PackedConvolution {
 public:
  // A depthwise layer has stacks.
  PackedConvolution(const Convolution& layer, std::span<ChannelWeights> surveys,
                    const SumBounds& bounds, const Microkernels& microkernels, const Band& band,
                    const std::optional<Stacks>& stacks)
      : band_(band),
        stacks_(stacks),
        windows_(stacks ? stacks->WindowOffsets() : band.WindowOffsets()),
        row_pixels_(stacks ? std::ssize(windows_) / stacks->output_rows() : band.window().x.output),
        block_(microkernels.block),
        macs_(layer.geometry.macs()),
        chunk_groups_(bounds.products <= INT32_MAX ? INT32_MAX : INT32_MAX / bounds.pair),
        stage_(layer.stage),
        bias_(layer.bias) {
    const int64_t input = LargestMagnitude(layer.input_type, layer.input_zero_point);
    SplitIntoBlocks(layer.geometry);
    SimplifyDeadChannels(input, surveys);
    narrowing_ = PassesSumsOn(stage_) && bounds.with_bias <= INT32_MAX
                     ? kAsSums
                     : PackStage(input, surveys, microkernels);
    const WeightOrder order = stacks ? DepthwiseOrder(band.window(), *stacks, band.group_size())
                                     : DenseOrder(layer.geometry, band);
    const size_t depth = layer.geometry.depth();
    for (ChannelBlock& each : blocks_) {
      const auto own = surveys.subspan(each.first_channel, each.channels);
      each.weights = PackWeights(
          std::span(layer.weights).subspan(each.first_channel * depth, each.channels * depth), own,
          order, each.lanes);
      each.microkernel = stacks ? band.core().depthwise : band.core().dense;
      if (!stacks && each.lanes < block_ && band.core().paired != nullptr) {
        if (std::optional<PackedWeights> paired = PairUp(each.weights)) {
          each.weights = std::move(*paired);
          each.microkernel = band.core().paired;
        }
      }
      PackBias(own, each);
    }
    if (narrowing_) bias_ = {};
  }

  // The band, the stacks, then partial sums. The first may start anywhere.
  size_t scratch_bytes() const {
    const size_t lanes = narrowing_ ? 0 : windows_.size() * block_;
    return kCacheLine + band_bytes() + stack_bytes() + lanes * (sizeof(int64_t) + sizeof(int32_t));
  }

  void Run(const Operands& operands) const {
    const Window& window = band_.window();
    const int64_t per_image = DivideUp(window.y.output, band_.output_rows());
    const int64_t bands = window.batches * per_image;
    // Too few bands to keep the threads busy are split by channels, and so filled more than once.
    const int threads = ThreadsFor(operands, macs_);
    const int64_t blocks = std::ssize(blocks_);
    const int64_t parts = std::min(DivideUp<int64_t>(threads, bands), blocks);
    Share(operands, macs_, bands * parts, scratch_bytes(), [&](int64_t task, void* scratch) {
      const int64_t band = task / parts, part = task % parts;
      RunBand(operands, static_cast<int>(band / per_image),
              static_cast<int>(band % per_image) * band_.output_rows(), blocks * part / parts,
              blocks * (part + 1) / parts, static_cast<char*>(scratch));
    });
  }

 private:
  size_t band_bytes() const { return stacks_ ? stacks_->row_table_bytes() : band_.bytes(); }
  size_t stack_bytes() const { return stacks_ ? stacks_->bytes() : 0; }
  ptrdiff_t output_channels() const {
    return blocks_.back().first_channel + blocks_.back().channels;
  }

  void RunBand(const Operands& operands, int batch, int row, int64_t first_block, int64_t end_block,
               char* scratch) const {
    char* const band = scratch + -reinterpret_cast<uintptr_t>(scratch) % kCacheLine;
    char* const stacks = band + band_bytes();
    auto* const totals = reinterpret_cast<int64_t*>(stacks + stack_bytes());
    const int rows = std::min(band_.output_rows(), band_.window().y.output - row);
    if (stacks_) stacks_->FindRows(operands.inputs[0], batch, row, rows, band);
    const char* const input =
        stacks_ ? stacks : band_.Fill(operands.inputs[0], batch, row, rows, band);
    const auto element_size = static_cast<ptrdiff_t>(SizeOf(stage_.type));
    ConvolutionTask task{.windows = windows_.data(),
                         .output_stride = output_channels() * element_size};
    const ptrdiff_t row_bytes = row_pixels_ * task.output_stride;
    char* const output =
        operands.Output<char>() + (int64_t{batch} * band_.window().y.output + row) * row_bytes;
    const int step = stacks_ ? stacks_->output_rows() : rows;
    for (const ChannelBlock& block :
         std::span(blocks_).subspan(first_block, end_block - first_block)) {
      task.input = input + (stacks_ ? 0 : ptrdiff_t{block.input_offset} * band_.element_size());
      task.groups = block.weights.offsets.data();
      task.group_count = std::ssize(block.weights.offsets);
      task.weights = block.weights.lanes.data();
      task.bias = block.bias.data();
      task.channels = block.channels;
      for (int first = 0; first < rows; first += step) {
        const int count = std::min(step, rows - first);
        if (stacks_)
          stacks_->Fill(band, block.input_offset, first, count, reinterpret_cast<int32_t*>(stacks));
        task.pixels = count * row_pixels_;
        task.output = output + first * row_bytes + block.first_channel * element_size;
        if (narrowing_) {
          task.scale = block.scale.view();
          task.narrowing = *narrowing_;
          block.microkernel(task);
        } else {
          SumInChunks(task, block, totals);
          FinishInScalar(task, block, totals);
        }
      }
    }
  }

  void SplitIntoBlocks(const ConvolutionGeometry& geometry) {
    const int span = stacks_ ? geometry.output_channels : geometry.group_outputs();
    for (int start = 0; start < geometry.output_channels; start += span) {
      for (int first = start; first < start + span; first += block_) {
        const int channels = std::min(block_, start + span - first);
        blocks_.push_back({first, channels, RoundUp(channels, block_ / 2),
                           stacks_ ? first : start / span * geometry.group_inputs()});
      }
    }
  }

  // Training leaves channels with a tiny scale and a huge bias, which would force a slow form of
  // scale on their whole block. Where every sum gives one result, a plain scale gives it too.
  void SimplifyDeadChannels(int64_t input, std::span<ChannelWeights> surveys) {
    constexpr int kShift = 8;
    if (SizeOf(stage_.type) != 1 || !stage_.slopes.empty() || stage_.dropped_bits > 0 ||
        stage_.multipliers.size() != surveys.size() ||
        !RangeOf(stage_.type).Contains(stage_.zero_point))
      return;
    for (size_t channel = 0; channel < surveys.size(); ++channel) {
      const int64_t reach = input * surveys[channel].magnitudes, bias = bias_[channel];
      // Nothing wraps, so the stage is monotonic.
      if (stage_.multipliers[channel].exponent > -kShift ||
          !Range{reach - INT32_MAX, INT32_MAX - reach}.Contains(bias) || std::abs(bias) <= reach)
        continue;
      const int64_t result = stage_.Apply(bias - reach, channel);
      if (result != stage_.Apply(bias + reach, channel)) continue;
      surveys[channel] = {};
      bias_[channel] = (result - stage_.zero_point) * (1 << kShift);
      stage_.multipliers[channel] = {1 << 30, 1 - kShift};
    }
  }

  std::optional<Narrowing> PackStage(int64_t input, std::span<const ChannelWeights> surveys,
                                     const Microkernels& microkernels) {
    const std::optional<Narrowing> narrowing =
        PackNarrowing(stage_.type, stage_.zero_point, stage_.range);
    if (!narrowing || !stage_.slopes.empty() || stage_.dropped_bits > 0) return std::nullopt;
    std::vector<PackedScale::Channel> channels;
    for (ChannelBlock& block : blocks_) {
      const int64_t largest = BoundSums(input, surveys.subspan(block.first_channel, block.channels),
                                        std::span(bias_).subspan(block.first_channel))
                                  .with_bias;
      channels.resize(block.channels);
      for (int i = 0; i < block.channels; ++i) {
        const int channel = block.first_channel + i;
        channels[i] = {stage_.multiplier(channel), stage_.rounding_of(channel)};
        if (stage_.saturates && MaySaturate(largest, channels[i].multiplier)) return std::nullopt;
      }
      std::optional<PackedScale> scale =
          PackedScale::Pack(channels, ScaleBounds::Before(*narrowing, largest), microkernels);
      if (!scale) return std::nullopt;
      block.scale = std::move(*scale);
    }
    return narrowing;
  }

  // Quads keep their zero point, whose products come off the bias. Sums may wrap on the way.
  void PackBias(std::span<const ChannelWeights> surveys, ChannelBlock& block) const {
    block.bias.resize(block.lanes);
    for (int i = 0; i < block.channels; ++i) {
      const auto bias = static_cast<uint64_t>(narrowing_ ? bias_[block.first_channel + i] : 0);
      block.bias[i] = static_cast<int32_t>(bias - band_.zero() * surveys[i].sum);
    }
  }

  // Leaves [pixel][lane] in `totals`, without the bias. Each chunk's sum fits an int32.
  void SumInChunks(ConvolutionTask task, const ChannelBlock& block, int64_t* totals) const {
    const ptrdiff_t count = task.pixels * block.lanes;
    std::fill_n(totals, count, 0);
    auto* const sums = reinterpret_cast<int32_t*>(totals + count);
    task.narrowing = kAsSums;
    task.output = sums;
    task.output_stride = block.lanes * ptrdiff_t{sizeof(int32_t)};
    task.channels = block.lanes;
    for (ptrdiff_t left = task.group_count; left > 0; left -= task.group_count) {
      task.group_count = std::min(left, chunk_groups_);
      block.microkernel(task);
      for (ptrdiff_t i = 0; i < count; ++i) totals[i] += sums[i];
      task.groups += task.group_count;
      task.weights += task.group_count * block.lanes;
    }
  }

  void FinishInScalar(const ConvolutionTask& task, const ChannelBlock& block,
                      const int64_t* totals) const {
    VisitType(stage_.type, [&]<class T>(T) {
      const ptrdiff_t stride = output_channels();
      for (int i = 0; i < block.channels; ++i) {
        const int channel = block.first_channel + i;
        for (ptrdiff_t pixel = 0; pixel < task.pixels; ++pixel) {
          static_cast<T*>(task.output)[pixel * stride + i] = static_cast<T>(
              stage_.Apply(totals[pixel * block.lanes + i] + bias_[channel], channel));
        }
      }
    });
  }

  Band band_;
  std::optional<Stacks> stacks_;
  std::vector<int32_t> windows_;
  ptrdiff_t row_pixels_;
  int block_;
  int64_t macs_;
  ptrdiff_t chunk_groups_;
  OutputStage stage_;
  std::vector<int64_t> bias_;  // Unless the microkernel applies it.

  std::vector<ChannelBlock> blocks_;
  std::optional<Narrowing> narrowing_;  // Set if the microkernel applies the bias and the stage.
};

// `stored` has the input's own type and zero point.
std::optional<Kernel> PackConvolution(const Convolution& layer, const Convolution& stored,
                                      const Microkernels& microkernels) {
  const int pixels = PixelsToFold(layer, microkernels);
  const std::optional<Convolution> folded =
      pixels > 1 ? std::optional(Fold(layer, pixels)) : std::nullopt;
  const Convolution& run = folded ? *folded : layer;
  std::vector<ChannelWeights> surveys = SurveyWeights(run, microkernels);
  const SumBounds bounds =
      BoundSums(LargestMagnitude(run.input_type, run.input_zero_point), surveys, run.bias);
  const bool depthwise = layer.geometry.is_depthwise();
  std::optional<Band> band =
      Band::Plan(depthwise ? layer : run, microkernels,
                 microkernels.quads.dense != nullptr && FitsQuads(layer, bounds));
  if (!band || bounds.pair > INT32_MAX) return std::nullopt;
  if (&stored != &layer) band->Recentre(stored.input_type, stored.input_zero_point);
  const std::optional<Stacks> stacks =
      depthwise ? Stacks::Plan(stored, *band, microkernels.block, pixels) : std::nullopt;
  if (depthwise && !stacks) return std::nullopt;
  const auto packed =
      std::make_shared<const PackedConvolution>(run, surveys, bounds, microkernels, *band, stacks);
  return Kernel{[packed](const Operands& operands) { packed->Run(operands); },
                packed->scratch_bytes()};
}

}  // namespace

std::optional<Kernel> Vectorize(const Convolution& layer, const Microkernels& microkernels) {
  const ElementType type = layer.input_type;
  const Window& window = layer.geometry.window;
  if (layer.geometry.macs() == 0 || window.InputPixel(1, 0, 0) == 0) return std::nullopt;
  if (CentresInWord(type, layer.input_zero_point))
    return PackConvolution(layer, layer, microkernels);
  if (SizeOf(type) != 2 || !RangeOf(type).Contains(layer.input_zero_point)) return std::nullopt;
  // Less the middle of their type, the inputs fit an int16. The bias makes up for the difference.
  Convolution centred = layer;
  centred.input_type = ElementType::kInt16;
  centred.input_zero_point = 0;
  for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
    centred.bias[channel] +=
        (Band::MiddleOf(type) - layer.input_zero_point) * WeightSum(layer, channel);
  }
  return PackConvolution(centred, layer, microkernels);
}

}  // namespace bittrue::simd
