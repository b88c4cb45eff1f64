#include "conformance/accuracy/ranking.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.h"
#include "conformance/accuracy/likeness.h"

namespace bittrue::accuracy {
namespace {

// Scales closer than this ratio are taken as equal.
const double kSameScale = std::log(1.02);

// The share of a bias's power that rounding may leave unexplained, and the ratio that a scale which
// is fitted so closely must then be off by.
constexpr double kBiasMisfit = 1e-3;
const double kFittedGap = std::log(1.1);

double Distance(double a, double b) { return std::abs(std::log(a / b)); }

// 0 if the values just reach an end of the range; more as they fall short or overflow.
double RangeMisfit(const Extremes& values, const Coding& coding) {
  const Extremes ends = RealLimits(coding);
  const float step = coding.affine->scale;
  const double fill = std::max(values.highest / std::max(ends.highest, step),
                               values.lowest / std::min(ends.lowest, -step));
  return Distance(fill, 1);
}

// The largest real magnitude in a constant, or null.
std::optional<double> Peak(const Program& program, TensorId id) {
  const ProgramTensor& tensor = program.tensors[id];
  if (tensor.storage != Storage::kConstant) return std::nullopt;
  const Quantization& quantization = tensor.info.quantization;
  const size_t channels = quantization.channels.size();
  const bool per_channel =
      channels > 1 && quantization.axis >= 0 && quantization.axis < tensor.info.rank();
  const int64_t inner = per_channel ? Strides(tensor.info.shape)[quantization.axis] : 1;
  double peak = 0;
  for (int64_t i = 0, count = tensor.info.elements(); i < count; ++i) {
    const Affine affine = channels == 0 ? Affine() : quantization.channels[i / inner % channels];
    const double steps = LoadReal(tensor.info.type, tensor.data.data(), i) - affine.zero_point;
    peak = std::max(peak, std::abs(steps * affine.scale));
  }
  return peak;
}

std::optional<int> WeightScales(const Program& program, const Layer& layer) {
  if (layer.macs == 0 || layer.inputs.size() < 2 || layer.inputs[1] == kNoTensor)
    return std::nullopt;
  const ProgramTensor& weights = program.tensors[layer.inputs[1]];
  if (weights.storage != Storage::kConstant || !weights.info.quantized()) return std::nullopt;
  return static_cast<int>(weights.info.quantization.channels.size());
}

LayerAccuracy RowOf(const Pairing& pairing, TensorId id, const Sums& sums) {
  LayerAccuracy row{pairing.quantized.producer(id), id};
  if (!pairing.pairs.contains(id)) return row;
  const Pair& pair = pairing.pairs.at(id);
  const TensorSums& tensor = sums.tensors.at(id);
  row.float_layer = pairing.original.producer(pair.partner);
  row.float_tensor = pair.partner;
  row.coding = pair.coding;
  row.fitted = pair.fitted;
  row.cumulative = tensor.cumulative.Result(pair.coding);
  if (row.cumulative) row.float_range = tensor.cumulative.reference;
  if (row.layer != nullptr)
    row.weight_scales = WeightScales(pairing.quantized.program(), *row.layer);
  row.cumulative_map = tensor.cumulative_map;
  if (tensor.isolable) row.isolated = tensor.isolated.Result(pair.coding);
  if (tensor.isolable) row.isolated_map = tensor.isolated_map;
  for (const size_t layer : pair.float_layers)
    row.float_layers.push_back(pairing.original.layer(layer).index);
  return row;
}

class Ranker {
 public:
  Ranker(const Pairing& pairing, const Sums& sums, const Program& uncompiled,
         AccuracyReport& report)
      : pairing_(pairing),
        sums_(sums),
        uncompiled_(uncompiled),
        report_(report),
        rows_(report.rows) {
    for (size_t row = 0; row < rows_.size(); ++row) row_of_[rows_[row].tensor] = row;
  }

  std::vector<size_t> Rank() {
    std::map<size_t, double> worst;
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!rows_[row].isolated || rows_[row].isolated->sqnr_db >= kExactSqnr) continue;
      const double sqnr = worst[row] = rows_[row].isolated->sqnr_db;
      Examine(row);
      if (const std::optional<size_t> culprit = rows_[row].charged_to) {
        double& theirs = worst.try_emplace(*culprit, sqnr).first->second;
        theirs = std::min(theirs, sqnr);
      }
    }
    std::vector<size_t> ranking = Mapped(worst, [](const auto& entry) { return entry.first; });
    std::ranges::stable_sort(ranking, {}, [&](size_t row) { return worst[row]; });
    return ranking;
  }

 private:
  // The input scale that a layer's bias was quantised for, if that is not `scale`, and if its
  // weights and bias are the float model's.
  std::optional<double> ScaleOfBias(const LayerAccuracy& row, double scale) const {
    const auto layer = std::ranges::find(uncompiled_.layers, row.index(), &Layer::index);
    // A float model may have the activation as a layer of its own.
    const Layer* float_layer = nullptr;
    for (const size_t position : pairing_.pairs.at(row.tensor).float_layers) {
      if (pairing_.original.layer(position).macs > 0)
        float_layer = &pairing_.original.layer(position);
    }
    if (layer == uncompiled_.layers.end() || layer->macs == 0 || layer->inputs.size() < 3 ||
        float_layer == nullptr || float_layer->inputs.size() != layer->inputs.size()) {
      return std::nullopt;
    }
    const std::vector<Affine>& weights = uncompiled_.info(layer->inputs[1]).quantization.channels;
    const std::vector<Affine>& bias = uncompiled_.info(layer->inputs.back()).quantization.channels;
    if (!weights.empty() && bias.empty()) return FittedScaleOfBias(*layer, *float_layer, scale);
    if (weights.empty() || bias.size() != weights.size()) return std::nullopt;
    const double expected = double{bias[0].scale} / weights[0].scale;
    const double gap = Distance(expected, scale);
    if (!(gap > kSameScale)) return std::nullopt;
    for (size_t channel = 0; channel < bias.size(); ++channel) {
      if (Distance(bias[channel].scale / weights[channel].scale, expected) > kSameScale)
        return std::nullopt;
    }
    for (const size_t input : {size_t{1}, layer->inputs.size() - 1}) {
      const std::optional<double> ours = Peak(uncompiled_, layer->inputs[input]);
      const auto theirs = Peak(pairing_.original.program(), float_layer->inputs[input]);
      if (!ours || !theirs || !(Distance(*ours, *theirs) < gap / 2)) return std::nullopt;
    }
    return expected;
  }

  // The same for a bias that states no scale: the one that turns it into the float model's.
  std::optional<double> FittedScaleOfBias(const Layer& layer, const Layer& float_layer,
                                          double scale) const {
    const Program& original = pairing_.original.program();
    const ProgramTensor &ours = uncompiled_.tensors[layer.inputs.back()],
                        &theirs = original.tensors[float_layer.inputs.back()];
    const std::optional<double> our_peak = Peak(uncompiled_, layer.inputs[1]),
                                their_peak = Peak(original, float_layer.inputs[1]);
    if (ours.storage != Storage::kConstant || theirs.storage != Storage::kConstant ||
        ours.info.type != ElementType::kInt32 || ours.info.elements() != theirs.info.elements() ||
        ours.info.elements() < 2 || !our_peak || !their_peak)
      return std::nullopt;
    const std::vector<Affine>& weights = uncompiled_.info(layer.inputs[1]).quantization.channels;
    Moments sums;
    for (int64_t i = 0; i < ours.info.elements(); ++i) {
      sums.Add(LoadReal(ours.info.type, ours.data.data(), i) * weights[i % weights.size()].scale,
               LoadReal(theirs.info.type, theirs.data.data(), i));
    }
    const double expected = sums.xy / sums.xx, gap = Distance(expected, scale);
    const bool fits = sums.xy * sums.xy > (1 - kBiasMisfit) * sums.xx * sums.yy;
    if (!fits || !(gap > kFittedGap) || !(Distance(*our_peak, *their_peak) < gap / 2))
      return std::nullopt;
    return expected;
  }

  // Layers that only move values hand their input's scale on.
  size_t FirstWithScale(size_t row) const {
    for (;;) {
      const Pair& pair = pairing_.pairs.at(rows_[row].tensor);
      if (rows_[row].layer == nullptr || !rows_[row].layer->traits.moves_values ||
          pair.sources.size() != 1 || !row_of_.contains(*pair.sources.begin()) ||
          pairing_.pairs.at(*pair.sources.begin()).coding.affine != pair.coding.affine)
        return row;
      row = row_of_.at(*pair.sources.begin());
    }
  }

  void Charge(size_t row, size_t culprit, const std::string& finding) {
    rows_[row].charged_to = culprit;
    rows_[row].finding =
        fmt::format("it misreads the scale of {}", Describe(report_, rows_[culprit]));
    if (rows_[culprit].finding.empty()) rows_[culprit].finding = finding;
  }

  void Examine(size_t position) {
    LayerAccuracy& row = rows_[position];
    const Pair& pair = pairing_.pairs.at(row.tensor);
    if (pair.sources.size() != 1 || !row_of_.contains(*pair.sources.begin())) return;
    const size_t source = row_of_.at(*pair.sources.begin());
    const Pair& input = pairing_.pairs.at(rows_[source].tensor);
    if (!input.coding.affine || input.fitted || !pair.coding.affine) return;
    const Affine found = *input.coding.affine, kept = *pair.coding.affine;
    if (const std::optional<double> expected = ScaleOfBias(row, found.scale)) {
      Charge(position, FirstWithScale(source),
             fmt::format("its scale is {:.4g}, but the bias of {} was quantised for {:.4g}",
                         found.scale, Describe(*row.layer), *expected));
    } else if (row.layer->traits.keeps_scale && pair.layers.size() == 1 && found != kept) {
      const Extremes& values = sums_.tensors.at(rows_[source].tensor).isolated.reference;
      if (!(RangeMisfit(values, pair.coding) < RangeMisfit(values, input.coding))) return;
      Charge(position, source,
             fmt::format(
                 "its scale and zero point are {:.4g} and {}, but {} takes them for {:.4g} and {}",
                 found.scale, found.zero_point, Describe(*row.layer), kept.scale, kept.zero_point));
    }
  }

  const Pairing& pairing_;
  const Sums& sums_;
  const Program& uncompiled_;
  const AccuracyReport& report_;
  std::vector<LayerAccuracy>& rows_;
  std::map<TensorId, size_t> row_of_;
};

}  // namespace

void AddRankedRows(const Pairing& pairing, const Sums& sums, const Program& uncompiled,
                   AccuracyReport& report) {
  const Program& program = pairing.quantized.program();
  for (const TensorId id : program.inputs) report.rows.push_back(RowOf(pairing, id, sums));
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      if (pairing.quantized.varies(id)) report.rows.push_back(RowOf(pairing, id, sums));
    }
  }
  report.ranking = Ranker(pairing, sums, uncompiled, report).Rank();
}

}  // namespace bittrue::accuracy
