#include "conformance/accuracy/causes.h"

#include <fmt/core.h>

#include "conformance/accuracy/distortion.h"

namespace bittrue::accuracy {
namespace {

// With no fall to explain, the bar is what a sound model does not reach. Some of its values always
// lie outside the calibrated range, and some of that range is always unused.
constexpr double kTwoBits = 12, kOneBit = 6, kHalfABit = 3;  // Gains, in dB.
// Isolated SQNRs, in dB.
constexpr double kLost = 10, kRuined = 20, kBadlyClipped = 30, kBadlyRounded = 36;
// After calibration on n frames, about 2 in n further ones clip somewhere in a tensor.
constexpr int64_t kFramesPerClipped = 20, kFewestClippedFrames = 3;
// How many times too wide a range must be. A few frames say little about the values to come, and
// the fewest may all be silence.
constexpr double kTooWide = 4, kTooWideOnFewFrames = 8;
constexpr int64_t kFewFrames = 16, kFewestFrames = 4;
// Outliers leave the other values no more than this part of the range.
constexpr double kBulkShareOfRange = 1.0 / 16;
constexpr double kRareFrames = 0.04;

constexpr const char* kCureOfSharedScale =
    "give the concatenated branches similar ranges, by rescaling one or clamping all to the same "
    "limits, or do not concatenate them";

std::string Times(double ratio) {
  return fmt::format("{:.{}f} times", ratio, ratio < 1.095 ? 2 : ratio < 9.95 ? 1 : 0);
}

// How many times coarser a coding's steps are than these values need.
double Coarseness(const Coding& coding, const Extremes& values) {
  return double{coding.affine->scale} / CodingFor(coding.type, values).affine->scale;
}

bool IsTooWideOn(int64_t frames, const Coding& coding, const Extremes& values) {
  return frames >= kFewestFrames &&
         Coarseness(coding, values) >= (frames < kFewFrames ? kTooWideOnFewFrames : kTooWide);
}

class CauseFinder {
 public:
  CauseFinder(const AccuracyReport& report, const CauseEvidence& evidence)
      : report_(report),
        evidence_(evidence),
        row_(evidence.row),
        group_(evidence.group),
        sample_(evidence.sample),
        values_(ValuesOf(evidence.sums)),
        recalibrated_(sample_.StoredAs(CodingFor(row_.coding.type, group_.values))),
        on_its_own_(sample_.StoredAs(CodingFor(row_.coding.type, values_))) {}

  // What has changed since the baseline, and wins back half of the fall when it is undone.
  std::optional<LossCause> OfFall() const {
    const EarlierLayer& earlier = *row_.earlier;
    const double half = (std::min(*earlier.isolated, kAsGoodAsExact) - row_.isolated->sqnr_db) / 2;
    const NoiseParts restored =
        earlier.coding.affine ? sample_.StoredAs(earlier.coding) : sample_.AsItIs();
    const double by_weights = earlier.weight_scales == 1 ? 0 : Gain(sample_.Altered());
    const bool weights_did_more = earlier.weight_scales > 1 && by_weights > Gain(restored);
    if (Gain(restored) >= half && !weights_did_more) {
      if (SizeOf(earlier.coding.type) > SizeOf(row_.coding.type) && !Clips(restored))
        return FewerBits(restored);
      return OfRange(Clips(restored), std::min(half, kHalfABit));
    }
    return by_weights >= half ? PerTensor() : OfDistortion(std::max(half, kTwoBits));
  }

  std::optional<LossCause> OfLoss() const {
    const bool clips = Clips(recalibrated_);
    const bool is_bad = clips ? ClipsBadly()
                              : row_.isolated->sqnr_db < kBadlyRounded &&
                                    IsTooWide(row_.coding, group_.before_join);
    std::optional<LossCause> of_range = is_bad ? OfRange(clips, kOneBit) : std::nullopt;
    if (Gain(sample_.Altered()) >= kHalfABit &&
        !(of_range && of_range->cured_sqnr_db > SqnrWith(sample_.Altered()))) {
      return PerTensor();
    }
    // Wrong constants come first: the range may have been calibrated with them.
    if (row_.isolated->sqnr_db < kBadlyClipped && !evidence_.fell) {
      if (std::optional<LossCause> of_constants = OfDistortion(kTwoBits)) return of_constants;
    }
    if (of_range) return of_range;
    // Large values carry the SQNR, so it takes the outputs to show that the small ones matter,
    // unless most frames have nothing else.
    const bool matters = !row_.if_exact.empty() && row_.if_exact[0].decibels() >= kHalfABit;
    std::optional<LossCause> of_part = matters ? CoarsePart() : std::nullopt;
    if (of_part) return of_part;
    std::optional<LossCause> of_values = matters || PeaksRarely() ? Outliers() : std::nullopt;
    if (of_values) return of_values;
    // The layer that rescales an input's channels is ruined by the same spread, and hides the gain.
    return matters || (row_.holds_input() && HasRuinedOutput(report_)) ? LargeChannels()
                                                                       : std::nullopt;
  }

  std::optional<LossCause> OfWidth() const {
    if (!group_.is_whole || !IsTooWide(row_.coding, group_.values)) return std::nullopt;
    return RangeWasted();
  }

 private:
  double SqnrWith(const NoiseParts& noise) const {
    return Sqnr(evidence_.sums.isolated.signal, noise.total());
  }
  double Gain(const NoiseParts& noise) const {
    return std::min(SqnrWith(noise), kAsGoodAsExact) - row_.isolated->sqnr_db;
  }
  // Whether less clipping is most of what a change wins.
  bool Clips(const NoiseParts& changed) const {
    const NoiseParts now = sample_.AsItIs();
    return now.clipping - changed.clipping > std::max(now.other - changed.other, 0.0);
  }
  // A stray frame or two can cost many dB, and still say little against the calibration.
  bool ClipsBadly() const {
    if (row_.isolated->sqnr_db < kLost) return true;
    const int64_t frames = evidence_.sums.isolated.clipped_frames;
    const double bar = frames * kFramesPerClipped >= report_.frames ? kBadlyClipped : kRuined;
    return frames >= std::min(report_.frames, kFewestClippedFrames) && row_.isolated->sqnr_db < bar;
  }
  // Frames that reach the peak count 1 each here, and others their share of it, squared.
  bool PeaksRarely() const {
    const LossSums& sums = evidence_.sums.cumulative;
    const double peak = sums.reference.peak();
    return sums.peaks / (peak * peak) <= kRareFrames * static_cast<double>(report_.frames);
  }
  bool IsTooWide(const Coding& coding, const Extremes& values) const {
    return IsTooWideOn(report_.frames, coding, values);
  }

  std::optional<LossCause> OfDistortion(double least_gain) const {
    const std::optional<Distortion> found =
        FitDistortion(sample_, evidence_.sums.isolated, row_.coding);
    if (!found || Gain({.other = found->noise}) < least_gain) return std::nullopt;
    const double cured = SqnrWith({.other = found->noise});
    const std::string offset =
        found->offsets ? fmt::format("offset by {}, by channel", FormatRange(*found->offsets)) : "";
    if (!found->gain) {
      return LossCause{
          LossCause::Kind::kWrongOffset, "its values are the float layer's, " + offset,
          "correct its bias by that offset. Look for a wrong bias or zero point, a source other "
          "than this float model, or inputs far from 0, where the weights' rounding adds up",
          cured};
    }
    return LossCause{
        LossCause::Kind::kWrongGain,
        fmt::format("its values are {:.3g} times the float layer's{}", *found->gain,
                    offset.empty() ? "" : ", and " + offset),
        "check its weights and their scales, and that it was converted from this float model",
        cured};
  }

  std::optional<LossCause> OfRange(bool clips, double least_gain) const {
    if (clips) {
      if (group_.is_fixed || group_.clipping_is_harmless || Gain(recalibrated_) < least_gain)
        return std::nullopt;
      return RangeMissed();
    }
    // Values that are all 0 fit any range.
    if (!group_.is_whole || !(evidence_.sums.isolated.signal > 0)) return std::nullopt;
    // Of the two steps to a range of its own, recalibrating and parting, the larger is the cause.
    const double by_parting = Gain(on_its_own_) - Gain(recalibrated_);
    const bool has_fixed_range =
        row_.float_layer != nullptr && row_.float_layer->traits.fixed_range;
    if (!group_.join.empty() && !has_fixed_range && by_parting >= least_gain &&
        by_parting > Gain(recalibrated_) && IsOutgrownByJoin()) {
      return SharedScale();
    }
    if (!group_.is_fixed && Gain(recalibrated_) >= least_gain) return RangeWasted();
    return std::nullopt;
  }

  // A pooling's values are smaller than its input's too, and no concatenation is to blame for that.
  bool IsOutgrownByJoin() const {
    return Coarseness(CodingFor(row_.coding.type, group_.values), group_.before_join) >= 2;
  }

  LossCause RangeMissed() const {
    const LossSums& sums = evidence_.sums.isolated;
    return {LossCause::Kind::kRangeMissed,
            fmt::format(
                "calibration missed this range (clipping {})",
                FormatShare(static_cast<double>(sums.clipped) / static_cast<double>(sums.count))),
            row_.holds_input()
                ? "calibrate on data like this, and check that both are preprocessed alike"
                : "calibrate on more data, with every class and condition that this data has",
            SqnrWith(recalibrated_)};
  }

  LossCause RangeWasted() const {
    const double coarseness = Coarseness(row_.coding, group_.values);
    LossCause cause{
        LossCause::Kind::kRangeWasted,
        fmt::format("calibration made its range {} as wide as the values need", Times(coarseness)),
        "calibrate on data like this", SqnrWith(recalibrated_)};
    if (coarseness >= 2) {
      cause.description += ", as an outlier does";
      cause.cure = "take outliers out of the calibration data, or calibrate on percentiles";
    }
    return cause;
  }

  LossCause SharedScale() const {
    return {
        LossCause::Kind::kSharedScale,
        fmt::format("a concatenation, {}, forces a shared scale on it, {} as coarse as it needs",
                    group_.join, Times(Coarseness(row_.coding, values_))),
        kCureOfSharedScale, SqnrWith(on_its_own_)};
  }

  LossCause PerTensor() const {
    return {LossCause::Kind::kPerTensor,
            fmt::format("its weights need a scale per channel: they share one scale, and the "
                        "largest channel is {} the median one",
                        Times(evidence_.weight_spread)),
            "quantise the weights per channel, or equalise the channels first if the target cannot",
            SqnrWith(sample_.Altered())};
  }

  LossCause FewerBits(const NoiseParts& restored) const {
    const std::string_view before = Name(row_.earlier->coding.type);
    return {LossCause::Kind::kFewerBits,
            fmt::format("it is stored as {}, and was {} in the baseline", Name(row_.coding.type),
                        before),
            fmt::format("keep its activations in {}", before), SqnrWith(restored)};
  }

  std::optional<LossCause> CoarsePart() const {
    for (const JoinedPart& part : evidence_.parts) {
      const double sqnr = Sqnr(part.sums.signal, part.sums.noise);
      if (sqnr >= kBadlyClipped || !(part.sums.signal > 0) ||
          !IsTooWide(CodingFor(row_.coding.type, values_), part.sums.reference)) {
        continue;
      }
      const NoiseParts cured =
          part.sample.StoredAs(CodingFor(row_.coding.type, part.sums.reference));
      return LossCause{
          LossCause::Kind::kSharedScale,
          fmt::format("a concatenation forces a shared scale: the values of its part {} lie within "
                      "{}, and have an SQNR of only {}",
                      part.position, FormatRange(part.sums.reference), FormatSqnr(sqnr)),
          kCureOfSharedScale, Sqnr(part.sums.signal, cured.total()), true};
    }
    return std::nullopt;
  }

  bool IsCrowdedOut(const std::optional<ValueSample::Bulk>& bulk, double bar) const {
    return bulk && !group_.is_fixed && !IsTooWide(row_.coding, values_) &&
           bulk->values.width() <= kBulkShareOfRange * values_.width() &&
           bulk->cured_sqnr_db - bulk->sqnr_db >= kOneBit && bulk->sqnr_db < bar;
  }

  std::optional<LossCause> Outliers() const {
    for (const double share : {0.99, 0.9}) {
      const std::optional<ValueSample::Bulk> bulk = sample_.BulkOf(share);
      if (!IsCrowdedOut(bulk, kBadlyClipped)) continue;
      return LossCause{
          LossCause::Kind::kOutliers,
          fmt::format("outliers waste its range: {:.0f}% of its values lie within {}, and have an "
                      "SQNR of only {}",
                      100 * share, FormatRange(bulk->values), FormatSqnr(bulk->sqnr_db)),
          "if the large values are rare, calibrate without them; if a channel makes them, rescale "
          "it; or keep this tensor in 16 bits",
          bulk->cured_sqnr_db, true};
    }
    return std::nullopt;
  }

  // One large channel of a few is too many values to be rare.
  std::optional<LossCause> LargeChannels() const {
    const std::optional<ValueSample::Bulk> bulk =
        sample_.NarrowChannels(kBulkShareOfRange * values_.width());
    if (!IsCrowdedOut(bulk, kRuined)) return std::nullopt;
    return LossCause{
        LossCause::Kind::kOutliers,
        fmt::format(
            "large channels set its range: {} of its {} lie within {}, and have an SQNR of only {}",
            bulk->channels, sample_.channels(), FormatRange(bulk->values),
            FormatSqnr(bulk->sqnr_db)),
        row_.holds_input()
            ? "scale the channels to similar ranges in preprocessing, and not inside the model"
            : "rescale the large channels, or keep this tensor in 16 bits",
        bulk->cured_sqnr_db, true};
  }

  const AccuracyReport& report_;
  const CauseEvidence& evidence_;
  const LayerAccuracy& row_;
  const ScaleGroup& group_;
  const ValueSample& sample_;
  Extremes values_;
  // With the range that its group needs, and with the one that it needs alone.
  NoiseParts recalibrated_, on_its_own_;
};

}  // namespace

std::optional<LossCause> FindCause(const AccuracyReport& report, const CauseEvidence& evidence) {
  const CauseFinder finder(report, evidence);
  const std::optional<LossCause> of_fall = evidence.fell ? finder.OfFall() : std::nullopt;
  return of_fall ? of_fall : finder.OfLoss();
}

std::optional<LossCause> FindWastedRange(const AccuracyReport& report,
                                         const CauseEvidence& evidence) {
  return CauseFinder(report, evidence).OfWidth();
}

bool LosesBadly(const LayerAccuracy& row) {
  return row.coding.affine && row.isolated && row.isolated->sqnr_db < kBadlyRounded;
}

bool HasRuinedOutput(const AccuracyReport& report) {
  return std::ranges::any_of(report.outputs, [&](const OutputAccuracy& output) {
    return output.row && report.rows[*output.row].cumulative &&
           report.rows[*output.row].cumulative->sqnr_db < kRuined;
  });
}

bool Miscomputes(const CauseEvidence& evidence) {
  if (evidence.row.cause) return evidence.row.cause->blames_constants();
  const Coding ample = CodingFor(ElementType::kInt16, ValuesOf(evidence.sums));
  return Sqnr(evidence.sums.isolated.signal, evidence.sample.StoredAs(ample).total()) < kRuined;
}

bool HasWideRange(const AccuracyReport& report, const LayerAccuracy& row) {
  return row.coding.affine && row.float_range && row.float_range->width() > 0 &&
         IsTooWideOn(report.frames, row.coding, *row.float_range);
}

}  // namespace bittrue::accuracy
