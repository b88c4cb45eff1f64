// Sums are formed from pairs of int16, which serves 8-bit and 16-bit operands alike. Where int32
// sums will do and the output stage packs, microkernels finish the job. Otherwise they give partial
// sums, short enough not to overflow, which are added up and finished here in 64 bits. A layer
// that asks for the int32 sums themselves gets them as they leave the microkernel.
#include <cstring>
#include <memory>
#include <numeric>

#include "layers/simd/band.h"
#include "layers/simd/drivers.h"
#include "layers/simd/packing.h"

namespace bittrue::simd {
namespace {

// Which two weights of an output channel a pair holds; -1 where it has none.
using WeightPair = std::array<int64_t, 2>;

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
  ptrdiff_t first_pair = 0;
};

struct SumBounds {
  int64_t pair = 0;      // Of one pair of products.
  int64_t products = 0;  // Of all products of an output.
  int64_t with_bias = 0;
};

SumBounds BoundSums(const Convolution& layer) {
  const int64_t input = LargestMagnitude(layer.input_type, layer.input_zero_point);
  const int64_t depth = layer.geometry.depth();
  SumBounds bounds;
  for (int channel = 0; channel < layer.geometry.output_channels; ++channel) {
    int64_t total = 0;
    int largest = 0;
    for (const int16_t weight : std::span(layer.weights).subspan(channel * depth, depth)) {
      total += std::abs(weight);
      largest = std::max(largest, std::abs(weight));
    }
    const int64_t bias =
        std::abs(Range{-(int64_t{1} << 32), int64_t{1} << 32}.Clamp(layer.bias[channel]));
    bounds = {std::max(bounds.pair, 2 * input * largest), std::max(bounds.products, input * total),
              std::max(bounds.with_bias, input * total + bias)};
  }
  return bounds;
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
        depthwise_(layer.geometry.group_inputs() == 1 && layer.geometry.group_outputs() == 1),
        microkernel_(depthwise_ ? microkernels.depthwise : microkernels.dense),
        stage_(layer.stage),
        bias_(layer.bias) {
    SplitIntoBlocks(layer.geometry);
    PackStage(bounds.with_bias);
    gives_sums_ = PassesSumsOn(stage_) && bounds.with_bias <= INT32_MAX;
    if (narrowing_ || gives_sums_) PackBias();
    const bool one_chunk = narrowing_ || bounds.products <= INT32_MAX;
    PackWeights(layer, PlanRuns(layer.geometry, one_chunk ? INT32_MAX : INT32_MAX / bounds.pair));
  }

  size_t scratch_bytes() const {
    const size_t lanes = narrowing_ ? 0 : band_.window_offsets().size() * block_;
    return band_.bytes() + lanes * (sizeof(int64_t) + sizeof(int32_t));
  }

  void Run(const Operands& operands) const {
    const Window& window = band_.window();
    auto* band = static_cast<int16_t*>(operands.scratch);
    const size_t element_size = SizeOf(stage_.type);
    ConvolutionTask task{};
    task.windows = band_.window_offsets().data();
    task.output_stride = static_cast<ptrdiff_t>(bias_.size() * element_size);
    auto* output = operands.Output<uint8_t>();
    for (int batch = 0; batch < window.batches; ++batch) {
      for (int row = 0; row < window.y.output; row += band_.output_rows()) {
        const int rows = std::min(band_.output_rows(), window.y.output - row);
        band_.Fill(operands.inputs[0], batch, row, rows, band);
        task.pixels = ptrdiff_t{rows} * window.x.output;
        for (size_t index = 0; index < blocks_.size(); ++index) {
          task.input = band + blocks_[index].input_offset;
          task.weights = weights_.data() + index * pairs_ * 2 * block_;
          task.bias = lane_bias_.data() + index * block_;
          task.output = output + blocks_[index].first_channel * element_size;
          task.channels = blocks_[index].channels;
          RunBlock(task, blocks_[index], static_cast<uint8_t*>(operands.scratch) + band_.bytes());
        }
        output += task.pixels * task.output_stride;
      }
    }
  }

 private:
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
    for (ChannelBlock& block : blocks_) {
      std::vector<PackedScale::Channel> channels(block.channels);
      for (int i = 0; i < block.channels; ++i) {
        const int channel = block.first_channel + i;
        channels[i] = {stage_.multiplier(channel), stage_.rounding_of(channel)};
      }
      block.scale =
          PackedScale::Pack(channels, largest_sum, block_, stage_.range.min < stage_.zero_point);
      if (!block.scale) return;
    }
    narrowing_ = PackNarrowing(stage_.type, stage_.zero_point, stage_.range);
  }

  void PackBias() {
    for (size_t index = 0; index < blocks_.size(); ++index) {
      for (int i = 0; i < blocks_[index].channels; ++i) {
        lane_bias_[index * block_ + LaneOfChannel(i, block_)] =
            static_cast<int32_t>(bias_[blocks_[index].first_channel + i]);
      }
    }
  }

  std::vector<WeightPair> PlanRuns(const ConvolutionGeometry& geometry, int64_t chunk_pairs) {
    std::vector<WeightPair> pairs;
    // Returns whether the pair opens a chunk.
    const auto add_pair = [&](int64_t weight, int64_t end) {
      const bool opens = std::ssize(pairs) % chunk_pairs == 0;
      if (opens) chunks_.push_back({std::ssize(runs_), 0, std::ssize(pairs)});
      pairs.push_back({weight, weight + 1 < end ? weight + 1 : -1});
      return opens;
    };
    const auto add_run = [&](int64_t offset, int32_t extent) {
      runs_.push_back({static_cast<int32_t>(offset), extent});
      ++chunks_.back().run_count;
    };
    const int taps = geometry.taps();
    if (depthwise_) {
      for (int tap = 0; tap < taps; tap += 2) {
        add_pair(tap, taps);
        add_run(band_.TapOffset(tap), band_.TapOffset(std::min(tap + 1, taps - 1)));
      }
      return pairs;
    }
    // A row of taps is contiguous in the band unless it is dilated or other groups lie between.
    const bool whole_rows = geometry.groups == 1 && geometry.window.x.dilation == 1;
    const int run_taps = whole_rows ? geometry.window.x.taps : 1;
    const int64_t length = int64_t{run_taps} * geometry.group_inputs();
    for (int tap = 0; tap < taps; tap += run_taps) {
      const int64_t first = int64_t{tap} * geometry.group_inputs();
      for (int64_t i = 0; i < length; i += 2) {
        if (add_pair(first + i, first + length) || i == 0) add_run(band_.TapOffset(tap) + i, 0);
        ++runs_.back().extent;
      }
    }
    return pairs;
  }

  void PackWeights(const Convolution& layer, const std::vector<WeightPair>& pairs) {
    pairs_ = pairs.size();
    weights_.resize(blocks_.size() * pairs_ * 2 * block_);
    for (size_t index = 0; index < blocks_.size(); ++index) {
      for (int i = 0; i < blocks_[index].channels; ++i) {
        const int16_t* from =
            layer.weights.data() + (blocks_[index].first_channel + i) * layer.geometry.depth();
        int16_t* to = weights_.data() + 2 * (index * pairs_ * block_ + LaneOfChannel(i, block_));
        for (const auto& [first, second] : pairs) {
          to[0] = from[first];
          if (second >= 0) to[1] = from[second];
          to += ptrdiff_t{2} * block_;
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
    const int16_t* weights = task.weights;
    for (const Chunk& chunk : chunks_) {
      task.runs = runs_.data() + chunk.first_run;
      task.run_count = chunk.run_count;
      task.weights = weights + chunk.first_pair * 2 * block_;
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
  size_t pairs_ = 0;
  AlignedVector<int16_t> weights_;  // [block][pair][lane][2]
};

}  // namespace

std::optional<Kernel> Vectorize(const Convolution& layer, const Microkernels& microkernels) {
  if (layer.geometry.macs() == 0 || !CentresInWord(layer.input_type, layer.input_zero_point)) {
    return std::nullopt;
  }
  std::optional<Band> band = Band::Plan(layer, microkernels);
  const SumBounds bounds = BoundSums(layer);
  if (!band || bounds.pair > INT32_MAX) return std::nullopt;
  const auto packed =
      std::make_shared<const PackedConvolution>(layer, microkernels, std::move(*band), bounds);
  return Kernel{[packed](const Operands& operands) { packed->Run(operands); },
                packed->scratch_bytes()};
}

}  // namespace bittrue::simd
