#include "conformance/accuracy/roots.h"

#include <fmt/core.h>

#include "conformance/accuracy/causes.h"

namespace bittrue::accuracy {
namespace {

constexpr double kNoOutputGain = 0.5;  // dB

// These tensors, and all that they are computed from.
std::set<TensorId> WithAncestors(const Pairing& pairing, std::set<TensorId> tensors) {
  for (std::set<TensorId> open = tensors; !open.empty();) {
    for (const TensorId id : pairing.pairs.at(open.extract(open.begin()).value()).sources) {
      if (tensors.insert(id).second) open.insert(id);
    }
  }
  return tensors;
}

bool HasCause(const LayerAccuracy& row, LossCause::Kind kind) {
  return row.cause && row.cause->kind == kind;
}

// An input whose range errs the same way as this row's puts the fault in the calibration data.
// The row itself comes first, then the inputs that feed it, then those that feed its group.
std::optional<size_t> MiscalibratedInput(const Pairing& pairing, const AccuracyReport& report,
                                         const ExaminedRow& examined) {
  const LayerAccuracy& row = report.rows[examined.row];
  const bool is_narrow = HasCause(row, LossCause::Kind::kRangeMissed);
  const bool is_wide =
      row.cause ? row.cause->kind == LossCause::Kind::kRangeWasted : HasWideRange(report, row);
  for (const std::set<TensorId>& feeders :
       {std::set{row.tensor}, WithAncestors(pairing, {row.tensor}),
        WithAncestors(pairing, examined.group)}) {
    for (size_t k = 0; k < report.rows.size(); ++k) {
      const LayerAccuracy& input = report.rows[k];
      if (!input.holds_input() || !feeders.contains(input.tensor)) continue;
      if (is_narrow ? HasCause(input, LossCause::Kind::kRangeMissed)
                    : is_wide && HasWideRange(report, input)) {
        return k;
      }
    }
  }
  return std::nullopt;
}

// No file tells whether one calibration sample was too large or all were. Nor does it tell their
// span, of which a symmetric range keeps only the larger end.
std::string CureOfInput(const AccuracyReport& report, const LayerAccuracy& input, bool feeds_it) {
  return fmt::format(
      "{}{} is quantised for {}, and this data spans {}: {}", Describe(report, input),
      feeds_it ? "" : ", which affects a range that this layer shares,",
      FormatRange(RealLimits(input.coding)), FormatRange(*input.float_range),
      HasCause(input, LossCause::Kind::kRangeMissed)
          ? "preprocess the calibration data the same way, or calibrate on data like this"
          : "preprocess the calibration data the same way, or take outliers out of it");
}

// An exact layer would not round either, which no other range can promise.
bool CostsTheOutputs(const LayerAccuracy& row, const ExaminedRow& examined) {
  const bool clips = HasCause(row, LossCause::Kind::kRangeMissed) && !examined.if_unclipped.empty();
  const std::vector<OutputGain>& gains = clips ? examined.if_unclipped : row.if_exact;
  return gains.empty() || std::ranges::any_of(gains, [](const OutputGain& gain) {
           return gain.decibels() >= kNoOutputGain || !gain.is_typical;
         });
}

}  // namespace

void TraceCauses(const Pairing& pairing, const std::vector<ExaminedRow>& examined,
                 AccuracyReport& report) {
  for (const ExaminedRow& each : examined) {
    LayerAccuracy& row = report.rows[each.row];
    if (const std::optional<size_t> found = MiscalibratedInput(pairing, report, each)) {
      LayerAccuracy& input = report.rows[*found];
      const auto ours = std::ranges::find(examined, *found, &ExaminedRow::row);
      if (row.cause && !input.cause && ours != examined.end() && ours->wasted_range) {
        input.cause = ours->wasted_range;
        input.cause->cure = CureOfInput(report, input, true);
      }
      if (*found != each.row && input.cause && input.cause->blames_calibration()) row.root = found;
      if (row.cause && (*found != each.row || row.cause->kind == LossCause::Kind::kRangeWasted)) {
        row.cause->cure =
            CureOfInput(report, input, WithAncestors(pairing, {row.tensor}).contains(input.tensor));
      }
      continue;
    }
    // Sound calibration gives the layers behind a faulty one the ranges of its faulty values.
    const std::set<TensorId> feeders = WithAncestors(pairing, each.group);
    const auto spoils_it = [&](const ExaminedRow& other) {
      return other.miscomputes && feeders.contains(report.rows[other.row].tensor);
    };
    if (row.cause && row.cause->blames_calibration() && !row.holds_input() &&
        std::ranges::any_of(examined, spoils_it)) {
      row.cause.reset();
    }
  }
  // A row alone gains nothing where others lose the same values again: behind a miscalibrated
  // input, or on the way to a ruined output.
  for (const ExaminedRow& each : examined) {
    LayerAccuracy& row = report.rows[each.row];
    const bool is_hidden =
        row.root || HasRuinedOutput(report) ||
        std::ranges::count(report.rows, std::optional(each.row), &LayerAccuracy::root) > 0;
    if (!each.fell && !is_hidden && !CostsTheOutputs(row, each)) row.cause.reset();
    if (row.cause && row.cause->blames_constants()) row.finding = row.cause->description;
  }
}

}  // namespace bittrue::accuracy
