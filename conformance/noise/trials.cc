#include "conformance/noise/trials.h"

#include <algorithm>

#include "base/lists.h"

namespace bittrue::noise {
namespace {

using accuracy::Coding;
using accuracy::CodingOf;
using accuracy::Decode;
using accuracy::Encode;

// One value in `spacing` is random, within `share` of the range. The others stand for 0.
Bytes Sparse(const Coding& coding, size_t count, int spacing, double share, Random& random) {
  constexpr size_t kPeriod = 100'003;  // A prime, so that no row or plane repeats another.
  const accuracy::Extremes ends = RealLimits(coding);
  Reals reals(std::min(count, kPeriod));
  for (float& real : reals) {
    if (random.OneIn(spacing))
      real = static_cast<float>(share * random.Real(ends.lowest, ends.highest));
  }
  const Bytes period = Encode(coding, reals);
  Bytes stored(count * SizeOf(coding.type));
  for (size_t at = 0; at < stored.size(); at += period.size())
    std::copy_n(period.data(), std::min(period.size(), stored.size() - at), stored.data() + at);
  return stored;
}

}  // namespace

Tally Findings::total() const {
  Tally all;
  for (const Tally& tally : by_stimulus) all.Merge(tally);
  return all;
}

Trials::Trials(const RealModel& source, const accuracy::Pairing& pairing,
               const CompilerFacts& facts, const TrialOptions& options)
    : source_(source),
      pairing_(pairing),
      facts_(facts),
      options_(options),
      compiled_(pairing.quantized.shared(), options.threads),
      real_(source.program(), options.threads),
      given_(pairing.quantized.program().tensors.size()),
      random_(std::to_string(options.seed)) {
  for (size_t k = 0; k < facts.misreadings.size() && options.misreadings; ++k) {
    if (const auto program = source.Misread(facts.misreadings[k])) misread_.try_emplace(k, program);
  }
}

const Precision& Trials::PrecisionAt(size_t position) const {
  static const Precision kOnCpu{.rounding = 2, .gain = 0.01};
  const auto found = facts_.precisions.find(position);
  return found == facts_.precisions.end() ? kOnCpu : found->second;
}

void Trials::Stimulate(const accuracy::Pair& pair, Stimulus stimulus,
                       const accuracy::Values& exact) {
  constexpr double kQuietShare = 1.0 / 16;
  constexpr int64_t kTermsInUse = 4, kWidestSpacing = 64;
  int64_t terms = 1;
  for (const size_t position : pair.layers)
    terms = std::max(terms, PrecisionAt(position).reach.value_or(Reach()).terms());
  const auto spacing =
      static_cast<int>(std::clamp<int64_t>(terms / kTermsInUse, 1, kWidestSpacing));
  // Two forms of one tensor get the same values: those of the coarser.
  std::vector<TensorId> sources(pair.sources.begin(), pair.sources.end());
  std::ranges::stable_sort(sources, std::greater(), [&](TensorId id) {
    return pairing_.pairs.at(id).coding.affine.value_or(Affine{0}).scale;
  });
  std::map<TensorId, TensorId> by_root;
  for (const TensorId id : sources) {
    const accuracy::Pair& input = pairing_.pairs.at(id);
    const auto [twin, is_first] = by_root.emplace(pairing_.original.root(input.partner), id);
    const Coding theirs = CodingOf(pairing_.original.info(input.partner));
    // Plain bytes are pixels, and wider integers are indices.
    const bool is_real = theirs.type == ElementType::kFloat32;
    const bool takes_any = IsNarrow(input.coding.type) && (is_real || IsNarrow(theirs.type));
    if (!is_first) {
      const Reals reals = pairing_.pairs.at(twin->second).Read(given_[twin->second]);
      given_[id] = input.layout.FromPartner(Encode(input.coding, reals), input.coding.type);
    } else if (stimulus != Stimulus::kOwn && takes_any) {
      const Coding ours{input.coding.type, input.coding.affine.value_or(Affine())};
      given_[id] = Sparse(ours, pairing_.quantized.info(id).elements(),
                          stimulus == Stimulus::kDense ? 1 : spacing,
                          stimulus == Stimulus::kQuiet ? kQuietShare : 1, random_);
      if (!is_real) given_[id] = Recode(theirs, ours, Recode(ours, theirs, given_[id]));
    } else {
      given_[id] = pairing_.Ideal(id, exact);
    }
  }
}

Reals Trials::ExplainedAt(size_t position, TensorId output,
                          const std::vector<double>& cut_off) const {
  const accuracy::Flow& flow = pairing_.quantized;
  const Precision& precision = PrecisionAt(position);
  std::vector<Operand> operands;
  for (const TensorId id : flow.layer(position).inputs) {
    if (!precision.reach && precision.per_input == 0) break;
    const Coding coding = CodingOf(flow.info(id));
    const int32_t zero_point = coding.affine.value_or(Affine()).zero_point;
    const ProgramTensor& tensor = flow.program().tensors[id];
    const ByteSpan stored = tensor.storage == Storage::kConstant ? tensor.data : given_[id];
    operands.push_back(
        {Decode({coding.type, Affine{1, zero_point}}, stored), static_cast<double>(zero_point)});
    if (precision.per_input == 0) break;
  }
  return Explained(precision, operands, flow.info(output).elements(), cut_off);
}

// Each result but the last can be nudged by as much as it may be off. False if one of those
// saturates, which the source knows nothing of.
bool Trials::RunLayers(const accuracy::Pair& pair, Nudge nudge) {
  const accuracy::Flow& flow = pairing_.quantized;
  for (const size_t position : pair.layers) {
    compiled_.RunLayer(position, [&](TensorId id) { return ByteSpan(given_[id]); });
    const Precision& precision = PrecisionAt(position);
    for (const TensorId id : flow.layer(position).outputs) {
      given_[id] = ToBytes(compiled_.Read(id));
      const Coding coding = CodingOf(flow.info(id));
      if (position == *pair.layers.rbegin() || precision.is_exact() || !coding.affine) continue;
      Reals reals = Decode(coding, given_[id]);
      const accuracy::Extremes ends = RealLimits(coding);
      if (nudge == Nudge::kNone) {
        const auto clips = [&](float x) {
          return x == ends.highest || (x == ends.lowest && x != 0);
        };
        if (std::ranges::any_of(reals, clips)) return false;
        continue;
      }
      const Reals explained = ExplainedAt(position, id, {});
      double bias = 0;
      for (const Precision::Channel& channel : precision.channels)
        bias = std::max(bias, channel.bias + std::abs(channel.offset));
      const double step = coding.affine->scale;
      for (size_t i = 0; i < reals.size(); ++i) {
        const double steps = std::ceil(precision.rounding + bias + explained[i] +
                                       precision.gain * std::abs(reals[i]) / step);
        reals[i] +=
            static_cast<float>((nudge == Nudge::kUp || random_.OneIn(2) ? steps : -steps) * step);
      }
      given_[id] = Encode(coding, reals);
    }
  }
  return true;
}

// Gives what the rounding between the pair's layers adds to the error of `id`, in steps. Null if
// nothing can be judged on these inputs.
std::optional<double> Trials::RunWithCarried(TensorId id, const Affine& affine) {
  const accuracy::Pair& pair = pairing_.pairs.at(id);
  const bool carries = std::any_of(pair.layers.begin(), std::prev(pair.layers.end()),
                                   [&](size_t each) { return !PrecisionAt(each).is_exact(); });
  std::vector<Reals> nudged;
  for (const Nudge nudge : {Nudge::kUp, Nudge::kEitherWay}) {
    if (carries && RunLayers(pair, nudge)) nudged.push_back(Decode(pair.coding, given_[id]));
  }
  if (!RunLayers(pair, Nudge::kNone)) return std::nullopt;
  if (!carries) return 0;
  const Reals plain = Decode(pair.coding, given_[id]);
  double largest = 0;
  for (const Reals& reals : nudged) {
    for (size_t i = 0; i < reals.size(); ++i)
      largest = std::max<double>(largest, std::abs(reals[i] - plain[i]));
  }
  // A change of less than a step does not show.
  return kMargin * (largest / affine.scale + 1);
}

// Only a few outliers are put down to calibration, and no more than the layer has at its limit.
std::vector<double> Trials::CutOff(const accuracy::Pair& pair) const {
  const Precision& precision = PrecisionAt(*pair.layers.rbegin());
  if (precision.weight_limit <= 0 || !precision.reach) return {};
  const Reach& reach = *precision.reach;
  const Program& program = pairing_.original.program();
  for (const size_t position : pair.float_layers) {
    const Layer& layer = program.layers[position];
    if (layer.macs == 0 || layer.inputs.size() < 2) continue;
    const ProgramTensor& tensor = program.tensors[layer.inputs[1]];
    const int64_t count = tensor.info.elements();
    if (tensor.storage != Storage::kConstant || count != reach.terms() * reach.outputs) continue;
    const Reals weights = Decode(CodingOf(tensor.info), tensor.data);
    const bool channels_first = tensor.info.shape[0] == reach.outputs;
    const Layer& compiled = pairing_.quantized.layer(*pair.layers.rbegin());
    const double input_step = StepOf(compiled.inputs[0]).scale;
    const double output_step = StepOf(compiled.outputs[0]).scale;
    std::vector<double> losses(reach.outputs);
    std::vector<int64_t> left = precision.at_limit;
    int64_t outliers = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double lost = std::abs(weights[i]) - precision.weight_limit;
      if (lost <= 0) continue;
      ++outliers;
      const int64_t channel = channels_first ? i / reach.terms() : i % reach.outputs;
      if (left.empty() || left[channel]-- > 0) losses[channel] = std::max(losses[channel], lost);
    }
    if (outliers == 0 || 10 * outliers > count) return {};
    for (size_t c = 0; c < losses.size(); ++c) {
      const double weight = precision.channels[c % precision.channels.size()].weight;
      losses[c] *= input_step / output_step / weight;
    }
    return losses;
  }
  return {};
}

// A float tensor has the step of the integers that it is converted from, or else that of 8 bits
// over a probability.
Affine Trials::StepOf(TensorId id) const {
  const accuracy::Flow& flow = pairing_.quantized;
  const Coding coding = CodingOf(flow.info(id));
  if (coding.type != ElementType::kFloat32) return coding.affine.value_or(Affine());
  const Layer* layer = flow.producer(id);
  const bool keeps = layer != nullptr && (layer->traits.converts || layer->traits.moves_values);
  return {keeps && !layer->inputs.empty() ? StepOf(layer->inputs[0]).scale : 1.0F / 256};
}

void Trials::Run(TensorId id, const accuracy::Values& exact, int64_t frame, double tolerance,
                 Findings& findings) {
  std::vector<Stimulus> stimuli = {Stimulus::kOwn};
  for (int64_t round = frame == 0 ? RoundsFor(id) : 0; round > 0; --round)
    stimuli.insert(stimuli.end(), {Stimulus::kQuiet, Stimulus::kSparse});
  if (frame == 0 &&
      PrecisionAt(*pairing_.pairs.at(id).layers.rbegin()).reach.value_or(Reach()).terms() > 1)
    stimuli.push_back(Stimulus::kDense);
  Try(id, exact, frame, tolerance, stimuli, findings);
}

// Enough for each weight to meet some input, as far as that is cheap.
int64_t Trials::RoundsFor(TensorId id) const {
  constexpr int64_t kPositions = 1024, kMostRounds = 256, kWork = int64_t{1} << 30;
  const size_t last = *pairing_.pairs.at(id).layers.rbegin();
  const int64_t channels = PrecisionAt(last).reach.value_or(Reach()).outputs;
  const int64_t elements = std::max<int64_t>(pairing_.quantized.info(id).elements(), 1);
  const int64_t cheap = kWork / std::max<int64_t>(pairing_.quantized.layer(last).macs, 1);
  return std::clamp<int64_t>(std::min(kPositions * channels / elements, cheap), 1, kMostRounds);
}

void Trials::Try(TensorId id, const accuracy::Values& exact, int64_t frame, double tolerance,
                 const std::vector<Stimulus>& stimuli, Findings& findings) {
  const accuracy::Pair& pair = pairing_.pairs.at(id);
  const ProgramTensor& tensor = pairing_.quantized.program().tensors[id];
  const size_t last = *pair.layers.rbegin();
  const Affine affine = StepOf(id);
  const std::vector<double> cut_off = CutOff(pair);
  findings.weights_cut_off = !cut_off.empty();
  for (const Stimulus stimulus : stimuli) {
    Stimulate(pair, stimulus, exact);
    const std::optional<double> carried = RunWithCarried(id, affine);
    if (!carried) continue;
    const Reals explained = ExplainedAt(last, id, cut_off);
    const Trial trial{PrecisionAt(last),
                      explained,
                      *carried + tolerance,
                      calibrated_,
                      tensor.info.type,
                      affine,
                      source_.Limits(pairing_.original.root(pair.partner)),
                      frame};
    const auto against = [&](Session& session, Reals* beyond) {
      const std::optional<Reals> real = pairing_.Replay(pair, exact, given_, session);
      if (!real) return Tally();
      const Bytes turned = pair.layout.FromPartner(AsBytes(*real), ElementType::kFloat32);
      return Judge(trial, {reinterpret_cast<const float*>(turned.data()), real->size()}, given_[id],
                   beyond);
    };
    Reals beyond;
    const bool draws = options_.maps && !findings.map;
    const Tally tally = against(real_, draws ? &beyond : nullptr);
    findings.by_stimulus[static_cast<size_t>(stimulus)].Merge(tally);
    if (draws && tally.errors > 0) {
      findings.map = std::make_shared<DifferenceMap>(
          TensorInfo{.type = ElementType::kFloat32, .shape = tensor.info.shape},
          tensor.channel_axis, pairing_.pairs.size());
      findings.map->Add(AsBytes(Reals(beyond.size())), AsBytes(beyond));
    }
    for (auto& [k, session] : misread_) {
      const std::string& op = facts_.misreadings[k].op;
      const auto is_it = [&](size_t each) { return pairing_.original.layer(each).op == op; };
      if (std::ranges::any_of(pair.float_layers, is_it))
        findings.misread[k].Merge(against(session, nullptr));
    }
  }
  for (const TensorId source : pair.sources) given_[source] = Bytes();
  given_[id] = Bytes();
}

bool Trials::FindCalibration(const std::vector<TensorId>& ids, const accuracy::Values& exact) {
  constexpr int kFewestLayers = 8;
  int layers = 0, moved = 0;
  for (const TensorId id : ids) {
    const Precision& precision = PrecisionAt(*pairing_.pairs.at(id).layers.rbegin());
    if (precision.channels.empty() || precision.channels[0].moved == 0) continue;
    Findings findings;
    Try(id, exact, 0, 0, {Stimulus::kQuiet}, findings);
    ++layers;
    moved += findings.of(Stimulus::kQuiet).used > 1 / kMargin ? 1 : 0;
    if (moved > 1) break;
  }
  return calibrated_ = moved > 1 || (layers > 0 && layers < kFewestLayers);
}

}  // namespace bittrue::noise
