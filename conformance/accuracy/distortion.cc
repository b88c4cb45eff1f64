#include "conformance/accuracy/distortion.h"

#include "conformance/accuracy/likeness.h"

namespace bittrue::accuracy {
namespace {

// Ratios of power: what a line must take off the error, by how much more a less simple one must,
// and how far the values must vary within their channels beyond what it leaves. Where they hardly
// vary, any fault looks like an offset.
constexpr double kExplains = 16, kFitsBetter = 4, kVaries = 100;

class LineFitter {
 public:
  struct Line {
    double gain = 1;
    std::vector<double> offsets;  // By channel, or empty.
  };

  LineFitter(const ValueSample& sample, const LossSums& whole)
      : sample_(sample),
        floats_(whole.reference),
        stored_(whole.actual),
        channels_(sample.channels()) {
    for (size_t i = 0; i < sample.size(); ++i) {
      const auto [x, y, channel] = sample[i];
      if (x <= floats_.lowest || x >= floats_.highest || y <= stored_.lowest ||
          y >= stored_.highest)
        continue;
      channels_[channel].Add(x, y);
      all_.Add(x, y);
    }
    for (const Moments& m : channels_) {
      if (m.n < kFewestValues) continue;
      variation_ += m.variance_x() / m.n;
      covariation_ += m.covariance() / m.n;
    }
  }

  // A gain, offsets, and both.
  std::vector<Line> Lines() const {
    if (!(variation_ > 0)) return {};
    return {{all_.xy / all_.xx, {}}, WithOffsets(1), WithOffsets(covariation_ / variation_)};
  }

  // A value at an end may have been clamped, by an activation or by its type, and so is only a
  // bound.
  double Misfit(const Line& line) const {
    double sum = 0;
    for (size_t i = 0; i < sample_.size(); ++i) {
      const auto [x, y, channel] = sample_[i];
      const double miss = y - line.gain * x - (line.offsets.empty() ? 0 : line.offsets[channel]);
      const bool is_clamped = miss > 0 ? y <= stored_.lowest || x >= floats_.highest
                                       : y >= stored_.highest || x <= floats_.lowest;
      sum += is_clamped ? 0 : miss * miss;
    }
    return sum;
  }

  double variation() const { return variation_; }

 private:
  // A channel with too few values takes the offset of all.
  Line WithOffsets(double gain) const {
    Line line{gain, {}};
    for (const Moments& channel : channels_) {
      const Moments& m = channel.n < kFewestValues ? all_ : channel;
      line.offsets.push_back((m.y - gain * m.x) / m.n);
    }
    return line;
  }

  const ValueSample& sample_;
  Extremes floats_, stored_;
  std::vector<Moments> channels_;  // Of the values that nothing has clamped.
  Moments all_;
  double variation_ = 0, covariation_ = 0;
};

// A range that was calibrated with the gain has the gain too, and loses it with it.
double NoiseWithout(double gain, double misfit, const ValueSample& sample, const LossSums& whole,
                    const Coding& coding) {
  const double share = static_cast<double>(sample.size()) / static_cast<double>(whole.count);
  const double width =
      double{coding.affine->scale} / CodingFor(coding.type, whole.reference).affine->scale;
  if (std::abs(std::log(width / gain)) >= std::abs(std::log(width)))
    return whole.clip_noise + misfit / share;
  Coding undone = coding;
  undone.affine->scale /= static_cast<float>(gain);
  return sample.StoredAs(undone).clipping + misfit / (gain * gain) / share;
}

}  // namespace

std::optional<Distortion> FitDistortion(const ValueSample& sample, const LossSums& whole,
                                        const Coding& coding) {
  const LineFitter fitter(sample, whole);
  std::optional<Distortion> best;
  double to_beat = fitter.Misfit({}) / kExplains;
  for (const LineFitter::Line& line : fitter.Lines()) {
    const double misfit = fitter.Misfit(line);
    if (!(line.gain > 0 && misfit < to_beat &&
          kVaries * misfit < line.gain * line.gain * fitter.variation())) {
      continue;
    }
    to_beat = misfit / kFitsBetter;
    best = Distortion{.noise = NoiseWithout(line.gain, misfit, sample, whole, coding)};
    if (line.gain != 1) best->gain = line.gain;
    if (line.offsets.empty()) continue;
    const auto [lowest, highest] = std::ranges::minmax(line.offsets);
    best->offsets = Extremes{static_cast<float>(lowest), static_cast<float>(highest)};
  }
  return best;
}

}  // namespace bittrue::accuracy
