// Sums are formed from pairs of int16, which serves 8-bit and 16-bit operands alike, or from quads
// of bytes where the processor has an instruction for that and the operands fit. Where int32
// sums will do and the output stage packs, microkernels finish the job. Otherwise they give partial
// sums, short enough not to overflow, which are added up and finished here in 64 bits. A layer
// that asks for the int32 sums themselves gets them as they leave the microkernel.
#include <cstring>
#include <memory>
#include <numeric>

#include "layers/simd/band.h"
#include "layers/simd/drivers.h"
#include "layers/simd/folding.h"
#include "layers/simd/packing.h"
#include "layers/workers.h"

namespace bittrue::simd {
namespace {

// Neighbouring weights of an output channel that one lane multiplies at once.
struct WeightGroup {
  int64_t first = 0;
  int count = 0;
};

struct ChannelBlock {
  int first_channel = 0;
  int channels = 0;
  int input_offset = 0;
  std::optional<PackedScale> scale;
};

// Runs whose sum fits an int32.
struct Chunk {
  ptrdiff_t first_run = 0;
  ptrdiff_t run_count = 0;
  ptrdiff_t first_group = 0;
};

struct SumBounds {
  int64_t pair = 0;      // Of one pair of products.
  int64_t products = 0;  // Of all products of an output.
  int64_t with_bias = 0;
  bool byte_weights = true;
};

SumBounds BoundSums(const Convolution& layer) {
  const int64_t input = LargestMagnitude(layer.input_type, layer.input_zero_point);
  const int64_t depth = layer.geometry.depth();
  SumBounds bounds;
  for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
    const int64_t total = SumOfMagnitudes(std::span(layer.weights).subspan(channel * depth, depth));
    const int64_t bias =
        std::abs(Range{-(int64_t{1} << 32), int64_t{1} << 32}.Clamp(layer.bias[channel]));
    bounds.products = std::max(bounds.products, input * total);
    bounds.with_bias = std::max(bounds.with_bias, input * total + bias);
  }
  int16_t lowest = 0, highest = 0;
  for (const int16_t weight : layer.weights) {
    lowest = std::min(lowest, weight);
    highest = std::max(highest, weight);
  }
  bounds.pair = 2 * input * std::max<int>(-lowest, highest);
  bounds.byte_weights = lowest >= INT8_MIN && highest <= INT8_MAX;
  return bounds;
}

bool FitsQuads(const Convolution& layer, const SumBounds& bounds) {
  return !layer.geometry.is_depthwise() && SizeOf(layer.input_type) == 1 && bounds.byte_weights &&
         RangeOf(layer.input_type).Contains(layer.input_zero_point) && bounds.products <= INT32_MAX;
}

bool PassesSumsOn(const OutputStage& stage) {
  const Range word = RangeOf(ElementType::kInt32);
  // Rounding twice shifts left first, which wraps, so only rounding once is the identity.
  return stage.type == ElementType::kInt32 && stage.rounding == Rounding::kSingle &&
         stage.multipliers == std::vector{Multiplier()} && stage.zero_point == 0 &&
         stage.range.min <= word.min && stage.range.max >= word.max;
}

class PackedConvolution {
 public:
  PackedConvolution(const Convolution& layer, const Microkernels& microkernels, Band band,
                    const SumBounds& bounds)
      : band_(std::move(band)),
        block_(microkernels.block),
        group_size_(kGroupBytes / band_.element_size()),
        macs_(layer.geometry.macs()),
        depthwise_(layer.geometry.is_depthwise()),
        microkernel_(depthwise_         ? microkernels.depthwise
                     : group_size_ == 4 ? microkernels.quads
                                        : microkernels.pairs),
        stage_(layer.stage),
        bias_(layer.bias) {
    SplitIntoBlocks(layer.geometry);
    PackStage(bounds.with_bias);
    gives_sums_ = PassesSumsOn(stage_) && bounds.with_bias <= INT32_MAX;
    PackBias(layer);
    const bool one_chunk = narrowing_ || bounds.products <= INT32_MAX;
    const std::vector<WeightGroup> groups =
        PlanRuns(layer.geometry, one_chunk ? INT32_MAX : INT32_MAX / bounds.pair);
    group_size_ == 4 ? PackWeights<int8_t>(layer, groups) : PackWeights<int16_t>(layer, groups);
  }

  size_t scratch_bytes() const {
    const size_t lanes = narrowing_ ? 0 : band_.window_offsets().size() * block_;
    return band_.bytes() + lanes * (sizeof(int64_t) + sizeof(int32_t));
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
  void RunBand(const Operands& operands, int batch, int row, int64_t first_block, int64_t end_block,
               char* scratch) const {
    const Window& window = band_.window();
    const int rows = std::min(band_.output_rows(), window.y.output - row);
    band_.Fill(operands.inputs[0], batch, row, rows, scratch);
    const size_t element_size = SizeOf(stage_.type);
    ConvolutionTask task{};
    task.windows = band_.window_offsets().data();
    task.pixels = ptrdiff_t{rows} * window.x.output;
    task.output_stride = static_cast<ptrdiff_t>(bias_.size() * element_size);
    const int64_t first_pixel = (int64_t{batch} * window.y.output + row) * window.x.output;
    uint8_t* output = operands.Output<uint8_t>() + first_pixel * task.output_stride;
    for (int64_t index = first_block; index < end_block; ++index) {
      const ChannelBlock& block = blocks_[index];
      task.input = scratch + ptrdiff_t{block.input_offset} * band_.element_size();
      task.weights = weights_.data() + index * groups_ * block_;
      task.bias = lane_bias_.data() + index * block_;
      task.output = output + block.first_channel * element_size;
      task.channels = block.channels;
      RunBlock(task, block, scratch + band_.bytes());
    }
  }

  void SplitIntoBlocks(const ConvolutionGeometry& geometry) {
    const int span = depthwise_ ? geometry.output_channels : geometry.group_outputs();
    for (int start = 0; start < geometry.output_channels; start += span) {
      for (int first = start; first < start + span; first += block_) {
        blocks_.push_back({first,
                           std::min(block_, start + span - first),
                           depthwise_ ? first : start / span * geometry.group_inputs(),
                           {}});
      }
    }
    lane_bias_.resize(blocks_.size() * block_);
  }

  void PackStage(int64_t largest_sum) {
    if (!stage_.slopes.empty() || stage_.dropped_bits > 0) return;
    for (ChannelBlock& block : blocks_) {
      std::vector<PackedScale::Channel> channels(block.channels);
      for (int i = 0; i < block.channels; ++i) {
        const int channel = block.first_channel + i;
        channels[i] = {stage_.multiplier(channel), stage_.rounding_of(channel)};
        if (stage_.saturates && MaySaturate(largest_sum, channels[i].multiplier)) return;
      }
      block.scale =
          PackedScale::Pack(channels, largest_sum, block_, stage_.range.min < stage_.zero_point);
      if (!block.scale) return;
    }
    narrowing_ = PackNarrowing(stage_.type, stage_.zero_point, stage_.range);
  }

  // Quads keep their zero point, whose products come off the bias. Sums may wrap on the way.
  void PackBias(const Convolution& layer) {
    const int64_t depth = layer.geometry.depth();
    for (size_t index = 0; index < blocks_.size(); ++index) {
      for (int i = 0; i < blocks_[index].channels; ++i) {
        const int channel = blocks_[index].first_channel + i;
        auto bias = static_cast<uint32_t>(narrowing_ || gives_sums_ ? bias_[channel] : 0);
        if (band_.zero() != 0) {
          const int16_t* weights = layer.weights.data() + channel * depth;
          bias -= band_.zero() * std::accumulate(weights, weights + depth, uint32_t{0});
        }
        lane_bias_[index * block_ + LaneOfChannel(i, block_)] = static_cast<int32_t>(bias);
      }
    }
  }

  std::vector<WeightGroup> PlanRuns(const ConvolutionGeometry& geometry, int64_t chunk_groups) {
    std::vector<WeightGroup> groups;
    // Returns whether the group opens a chunk.
    const auto add_group = [&](int64_t weight, int64_t end) {
      const bool opens = std::ssize(groups) % chunk_groups == 0;
      if (opens) chunks_.push_back({std::ssize(runs_), 0, std::ssize(groups)});
      groups.push_back({weight, static_cast<int>(std::min<int64_t>(group_size_, end - weight))});
      return opens;
    };
    const auto add_run = [&](int64_t offset, int32_t extent) {
      runs_.push_back({static_cast<int32_t>(offset), extent});
      ++chunks_.back().run_count;
    };
    const int taps = geometry.taps();
    if (depthwise_) {
      for (int tap = 0; tap < taps; tap += 2) {
        add_group(tap, taps);
        add_run(band_.TapOffset(tap), band_.TapOffset(std::min(tap + 1, taps - 1)));
      }
      return groups;
    }
    // A row of taps is contiguous in the band unless it is dilated or other groups lie between.
    const bool whole_rows = geometry.groups == 1 && geometry.window.x.dilation == 1;
    const int run_taps = whole_rows ? geometry.window.x.taps : 1;
    const int64_t length = int64_t{run_taps} * geometry.group_inputs();
    for (int tap = 0; tap < taps; tap += run_taps) {
      const int64_t first = int64_t{tap} * geometry.group_inputs();
      for (int64_t i = 0; i < length; i += group_size_) {
        if (add_group(first + i, first + length) || i == 0) {
          add_run(band_.TapOffset(tap) + i * band_.element_size(), 0);
        }
        ++runs_.back().extent;
      }
    }
    return groups;
  }

  template <class Weight>
  void PackWeights(const Convolution& layer, const std::vector<WeightGroup>& groups) {
    constexpr int kSize = kGroupBytes / sizeof(Weight);
    const ptrdiff_t block = block_;
    groups_ = std::ssize(groups);
    weights_.resize(blocks_.size() * groups_ * block);
    const int64_t depth = layer.geometry.depth();
    std::vector<Weight> row(depth + kSize);
    for (size_t index = 0; index < blocks_.size(); ++index) {
      for (int i = 0; i < blocks_[index].channels; ++i) {
        const int16_t* from = layer.weights.data() + (blocks_[index].first_channel + i) * depth;
        std::copy_n(from, depth, row.data());
        int32_t* to = weights_.data() + index * groups_ * block + LaneOfChannel(i, block_);
        for (const auto [first, count] : groups) {
          uint32_t group = 0;
          std::memcpy(&group, row.data() + first, kGroupBytes);
          *to = static_cast<int32_t>(group & UINT32_MAX >> (kSize - count) * 8 * sizeof(Weight));
          to += block;
        }
      }
    }
  }

  void RunBlock(ConvolutionTask task, const ChannelBlock& block, void* scratch) const {
    task.runs = runs_.data();
    task.run_count = std::ssize(runs_);
    if (gives_sums_) return StoreSums(task, static_cast<int32_t*>(scratch));
    if (narrowing_ && block.scale) {
      task.scale = block.scale->view();
      task.narrowing = *narrowing_;
      microkernel_(task);
      return;
    }
    const std::span totals(static_cast<int64_t*>(scratch), task.pixels * block_);
    std::fill(totals.begin(), totals.end(), 0);
    task.sums = reinterpret_cast<int32_t*>(totals.data() + totals.size());
    const int32_t* weights = task.weights;
    for (const Chunk& chunk : chunks_) {
      task.runs = runs_.data() + chunk.first_run;
      task.run_count = chunk.run_count;
      task.weights = weights + chunk.first_group * block_;
      microkernel_(task);
      for (size_t i = 0; i < totals.size(); ++i) totals[i] += task.sums[i];
    }
    FinishInScalar(task, block, totals.data());
  }

  // In strips that stay in the first-level cache. Lanes hold channels in runs of four.
  void StoreSums(ConvolutionTask task, int32_t* lanes) const {
    constexpr ptrdiff_t kStrip = 96;
    const ptrdiff_t stride = std::ssize(bias_);
    const ptrdiff_t block = block_;
    auto* output = static_cast<int32_t*>(task.output);
    task.sums = lanes;
    for (ptrdiff_t left = task.pixels; left > 0; left -= kStrip) {
      const ptrdiff_t pixels = task.pixels = std::min(left, kStrip);
      microkernel_(task);
      const auto copy = [&](int channel, size_t bytes) {
        const int32_t* lane = lanes + LaneOfChannel(channel, block_);
        for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
          std::memcpy(output + pixel * stride + channel, lane + pixel * block, bytes);
        }
      };
      int channel = 0;
      for (; channel + 4 <= task.channels; channel += 4) copy(channel, 4 * sizeof(int32_t));
      for (; channel < task.channels; ++channel) copy(channel, sizeof(int32_t));
      task.windows += pixels;
      output += pixels * stride;
    }
  }

  void FinishInScalar(const ConvolutionTask& task, const ChannelBlock& block,
                      const int64_t* totals) const {
    VisitType(stage_.type, [&]<class T>(T) {
      const ptrdiff_t stride = std::ssize(bias_);
      for (int i = 0; i < block.channels; ++i) {
        const int channel = block.first_channel + i;
        const int64_t* lane = totals + LaneOfChannel(i, block_);
        for (ptrdiff_t pixel = 0; pixel < task.pixels; ++pixel) {
          static_cast<T*>(task.output)[pixel * stride + i] =
              static_cast<T>(stage_.Apply(lane[pixel * block_] + bias_[channel], channel));
        }
      }
    });
  }

  Band band_;
  int block_;
  int group_size_;
  int64_t macs_;
  bool depthwise_;
  void (*microkernel_)(const ConvolutionTask&);
  OutputStage stage_;
  std::vector<int64_t> bias_;

  std::vector<ChannelBlock> blocks_;
  std::optional<Narrowing> narrowing_;  // Set if the microkernel applies the bias and the stage.
  bool gives_sums_ = false;  // Set if it applies the bias, and there is no stage to apply.
  AlignedVector<int32_t> lane_bias_;
  std::vector<simd::Run> runs_;
  std::vector<Chunk> chunks_;
  ptrdiff_t groups_ = 0;
  AlignedVector<int32_t> weights_;  // [block][group][lane]
};

// `stored` has the input's own type and zero point.
std::optional<Kernel> PackConvolution(const Convolution& layer, const Convolution& stored,
                                      const Microkernels& microkernels) {
  const SumBounds bounds = BoundSums(layer);
  const int pixels = PixelsToFold(layer, microkernels.block);
  const std::optional<Convolution> folded =
      pixels > 1 ? std::optional(Fold(layer, pixels)) : std::nullopt;
  const Convolution& run = folded ? *folded : layer;
  const bool depthwise = layer.geometry.is_depthwise();
  std::optional<Band> band = Band::Plan(depthwise ? layer : run, microkernels,
                                        microkernels.quads != nullptr && FitsQuads(layer, bounds));
  if (!band || bounds.pair > INT32_MAX) return std::nullopt;
  if (depthwise) band->Fold(pixels);
  if (&stored != &layer) band->Recentre(stored.input_type, stored.input_zero_point);
  const auto packed =
      std::make_shared<const PackedConvolution>(run, microkernels, std::move(*band), bounds);
  return Kernel{[packed](const Operands& operands) { packed->Run(operands); },
                packed->scratch_bytes()};
}

}  // namespace

std::optional<Kernel> Vectorize(const Convolution& layer, const Microkernels& microkernels) {
  const ElementType type = layer.input_type;
  if (layer.geometry.macs() == 0) return std::nullopt;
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
