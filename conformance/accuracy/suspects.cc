#include "conformance/accuracy/suspects.h"

#include <algorithm>

#include "conformance/accuracy/causes.h"
#include "conformance/accuracy/exact_layer.h"
#include "conformance/accuracy/per_channel.h"
#include "conformance/accuracy/roots.h"
#include "conformance/steering/random.h"

namespace bittrue::accuracy {
namespace {

constexpr size_t kWorstLosses = 5, kWorstFalls = 3;
// The sample has as many frames as this much work allows, in multiply-accumulates of the float
// model. Copying and converting a value costs about as much as kWorkPerValue of those.
constexpr int64_t kSampleWork = 1 << 28, kWorkPerValue = 64;
constexpr int64_t kFewestSampled = 4, kMostSampled = 512;
// A sample stands for all frames if it gives an output their SQNR, within so many dB.
constexpr double kTypicalWithin = 3;

int64_t SampleSize(const Program& original, int64_t frames) {
  int64_t work = 1 + original.macs();
  for (const ProgramTensor& tensor : original.tensors)
    work += tensor.storage == Storage::kArena ? kWorkPerValue * tensor.info.elements() : 0;
  return std::min(frames, std::clamp(kSampleWork / work, kFewestSampled, kMostSampled));
}

// The row after which the cumulative SQNR drops most, beyond what the next layer loses itself. That
// is how a tensor shows whose SQNR is carried by a few large values that its reader ignores.
std::optional<size_t> MostAmplified(const Pairing& pairing, const AccuracyReport& report) {
  std::map<TensorId, size_t> row_of;
  std::optional<size_t> found;
  double largest = 6;  // dB
  for (size_t k = 0; k < report.rows.size(); ++k) {
    const LayerAccuracy& row = report.rows[k];
    if (!row.cumulative || !row.isolated) continue;
    // A tensor that is only passed on has its error from the row that made it.
    const std::set<TensorId>& sources = pairing.pairs.at(row.tensor).sources;
    const bool passes_on = row.isolated->sqnr_db >= kExactSqnr && sources.size() == 1 &&
                           row_of.contains(*sources.begin());
    row_of[row.tensor] = passes_on ? row_of.at(*sources.begin()) : k;
    for (const TensorId id : sources) {
      if (!row_of.contains(id) || passes_on) continue;
      const LayerAccuracy& source = report.rows[row_of.at(id)];
      const double drop =
          std::min(source.cumulative->sqnr_db, row.isolated->sqnr_db) - row.cumulative->sqnr_db;
      if (drop <= largest || source.isolated->sqnr_db >= kAsGoodAsExact) continue;
      largest = drop;
      found = row_of.at(id);
    }
  }
  return found;
}

std::set<size_t> ChooseSuspects(const Pairing& pairing, const AccuracyReport& report) {
  std::set<size_t> rows;
  for (size_t k = 0; k < std::min(kWorstLosses, report.ranking.size()); ++k)
    rows.insert(report.ranking[k]);
  if (const std::optional<BaselineComparison>& baseline = report.baseline) {
    for (size_t k = 0; k < std::min(kWorstFalls, baseline->leading.size()); ++k)
      rows.insert(baseline->regressions[baseline->leading[k]].row);
  }
  if (const std::optional<size_t> row = MostAmplified(pairing, report)) rows.insert(*row);
  // An input may be the root of larger losses than its own.
  for (size_t row = 0; row < report.rows.size() && !report.ranking.empty(); ++row) {
    const LayerAccuracy& input = report.rows[row];
    const Pair& worst = pairing.pairs.at(report.rows[report.ranking[0]].tensor);
    const bool ruins_its_reader = worst.sources.contains(input.tensor) && HasRuinedOutput(report);
    if (input.holds_input() &&
        (LosesBadly(input) || HasWideRange(report, input) || ruins_its_reader))
      rows.insert(row);
  }
  std::erase_if(rows, [&](size_t row) { return !report.rows[row].isolated; });
  return rows;
}

// The outputs of one form of the quantised model, against the float model's.
class OutputTally {
 public:
  OutputTally(const Pairing& pairing, const AccuracyReport& report)
      : pairing_(pairing), report_(report) {}

  // The form has the values in `changed`, and otherwise those in `actual`.
  void Add(const Values& exact, const Values& actual, const RealValues& changed) {
    for (const OutputAccuracy& output : report_.outputs) {
      if (!output.row) continue;
      const TensorId id = report_.rows[*output.row].tensor;
      const TensorId partner = pairing_.original.program().outputs[output.output];
      const Reals expected = Decode(CodingOf(pairing_.original.info(partner)), exact[partner]);
      const Reals found =
          changed.contains(id) ? changed.at(id) : pairing_.pairs.at(id).Read(actual[id]);
      Totals& totals = totals_[output.output];
      totals.loss.Add(expected, found, {});
      if (const std::optional<Classifier> classifier = Classifier::Of(pairing_.original, partner)) {
        totals.hits.Add(*classifier, expected, found, {});
        totals.predictions += classifier->per_frame;
      }
    }
  }

  std::vector<OutputGain> GainsOver(const OutputTally& as_it_is) const {
    std::vector<OutputGain> gains;
    for (const auto& [k, after] : totals_) {
      const Totals& before = as_it_is.totals_.at(k);
      const Loss whole = report_.rows[*report_.outputs[k].row].cumulative.value_or(Loss());
      const double gap = std::min(whole.sqnr_db, kAsGoodAsExact) - before.sqnr_db();
      gains.push_back({k, before.sqnr_db(), after.sqnr_db(), before.agreement(), after.agreement(),
                       std::abs(gap) <= kTypicalWithin});
    }
    std::ranges::stable_sort(gains, std::greater(), &OutputGain::decibels);
    return gains;
  }

 private:
  struct Totals {
    LossSums loss;
    PredictionSums hits;
    int64_t predictions = 0;

    double sqnr_db() const { return std::min(Sqnr(loss.signal, loss.noise), kAsGoodAsExact); }
    std::optional<double> agreement() const {
      if (predictions == 0) return std::nullopt;
      return static_cast<double>(hits.agreement.top1) / static_cast<double>(predictions);
    }
  };

  const Pairing& pairing_;
  const AccuracyReport& report_;
  std::map<size_t, Totals> totals_;
};

// The outputs if some tensors had their error removed, or a part of it.
class WhatIf {
 public:
  WhatIf(const Pairing& pairing, const AccuracyReport& report) : outputs_(pairing, report) {}

  void Start(ExactLayer layer) { layer_.emplace(std::move(layer)); }
  void AddFrame(const Values& exact, const Values& actual, LayerErrors& errors) {
    if (!layer_) return;
    if (const std::optional<RealValues> changed = layer_->Run(errors)) {
      outputs_.Add(exact, actual, *changed);
    } else {
      layer_.reset();
    }
  }
  // Empty if it was not started, or could not run.
  std::vector<OutputGain> GainsOver(const OutputTally& as_it_is) const {
    return layer_ ? outputs_.GainsOver(as_it_is) : std::vector<OutputGain>();
  }

 private:
  std::optional<ExactLayer> layer_;
  OutputTally outputs_;
};

// Values that a model keeps in variables would reach the next frame with their error.
bool RecallsValues(const Flow& flow) {
  return std::ranges::any_of(flow.program().layers, [&](const Layer& layer) {
    return std::ranges::any_of(layer.outputs, [&](TensorId id) { return flow.IsRecalled(id); });
  });
}

// Each user of a model with state needs a session of its own. Otherwise they share one.
class SessionPool {
 public:
  explicit SessionPool(const Flow& flow) : program_(flow.shared()) {}

  Session& Take() {
    if (sessions_.empty() || program_->state_bytes > 0) sessions_.emplace_back(program_);
    return sessions_.back();
  }
  void ResetState() {
    for (Session& session : sessions_) session.ResetState();
  }

 private:
  std::shared_ptr<const Program> program_;
  std::deque<Session> sessions_;
};

class Suspect {
 public:
  Suspect(const Pairing& pairing, const Sums& sums, const AccuracyReport& report, size_t row,
          SessionPool& sessions, SessionPool& float_sessions)
      : pairing_(pairing),
        report_(report),
        position_(row),
        id_(report.rows[row].tensor),
        pair_(pairing.pairs.at(id_)),
        sums_(sums.tensors.at(id_)),
        group_(GroupOf(pairing, sums, id_)),
        session_(sessions.Take()),
        float_session_(float_sessions.Take()),
        if_exact_(pairing, report),
        if_unclipped_(pairing, report) {
    // A layer that misreads this one's scale would be right if this one were.
    std::set<TensorId> exact = {id_};
    for (const LayerAccuracy& other : report.rows) {
      if (other.charged_to == row) exact.insert(other.tensor);
    }
    const bool is_explained = exact.size() > 1 || report.rows[row].charged_to;
    const Shape& shape = pairing.original.info(pair_.partner).shape;
    if (pair_.coding.affine && IsNarrow(pair_.coding.type) && !is_explained)
      sample_.emplace(sums_.isolated, pair_.coding, report.sampled_frames,
                      shape.empty() ? 1 : shape.back());
    if (sample_) FindParts();
    if (RecallsValues(pairing.original)) return;
    using enum ExactLayer::Removed;
    if_exact_.Start({pairing, float_sessions.Take(), exact, group_.members, kAllError});
    if (!pair_.layers.empty() && LosesBadly(report.rows[row]) &&
        2 * sums_.isolated.clip_noise > sums_.isolated.noise)
      if_unclipped_.Start({pairing, float_sessions.Take(), exact, group_.members, kClipping});
  }

  void AddFrame(const Values& exact, const Values& actual, LayerErrors& errors) {
    if (sample_ && !Sample(exact, actual)) sample_.reset();
    for (JoinedPart& part : parts_) {
      const Reals values = Decode({}, exact[part.tensor]);
      const Reals stored = Decode(pair_.coding, Encode(pair_.coding, values));
      part.sums.Add(values, stored, pair_.coding);
      part.sample.Add(values, stored, {});
    }
    if_exact_.AddFrame(exact, actual, errors);
    if_unclipped_.AddFrame(exact, actual, errors);
  }

  ExaminedRow Conclude(const OutputTally& as_it_is, std::vector<LayerAccuracy>& rows) const {
    LayerAccuracy& row = rows[position_];
    row.examined = true;
    row.if_exact = if_exact_.GainsOver(as_it_is);
    const auto is_its_fall = [&](const Regression& fall) {
      return fall.row == position_ && fall.metric == "isolated";
    };
    const bool fell =
        report_.baseline && std::ranges::any_of(report_.baseline->regressions, is_its_fall);
    if (!sample_ || sample_->empty()) return {position_, group_.members, fell};
    const CauseEvidence evidence{
        row, sums_, group_, *sample_, parts_, per_channel_ ? per_channel_->spread : 1, fell};
    row.cause = FindCause(report_, evidence);
    return {position_,
            group_.members,
            fell,
            Miscomputes(evidence),
            if_unclipped_.GainsOver(as_it_is),
            row.holds_input() ? FindWastedRange(report_, evidence) : std::nullopt};
  }

 private:
  void FindParts() {
    const Flow& flow = pairing_.original;
    const Layer* join = flow.producer(flow.root(pair_.partner));
    if (join == nullptr || !join->traits.moves_values || flow.Variables(*join).size() < 2) return;
    for (size_t k = 0; k < join->inputs.size(); ++k) {
      const TensorId part = join->inputs[k];
      const auto stands_for_it = [&](TensorId member) {
        return flow.root(pairing_.pairs.at(member).partner) == flow.root(part);
      };
      if (flow.varies(part) && flow.info(part).type == ElementType::kFloat32 &&
          std::ranges::none_of(group_.members, stands_for_it)) {
        parts_.emplace_back(k, part, pair_.coding, report_.sampled_frames);
      }
    }
  }

  // Runs both forms of the layer on the float model's values, as for its isolated figure.
  bool Sample(const Values& exact, const Values& actual) {
    if (pair_.layers.empty()) {
      const Coding coding = CodingOf(pairing_.original.info(pair_.partner));
      sample_->Add(Decode(coding, exact[pair_.partner]), pair_.Read(actual[id_]), {});
      return true;
    }
    Values given(actual.size());
    for (const size_t layer : pair_.layers) {
      for (const TensorId id : pairing_.quantized.layer(layer).inputs) {
        if (id == kNoTensor || !given[id].empty()) continue;
        given[id] = pair_.sources.contains(id) ? pairing_.Ideal(id, exact) : actual[id];
      }
      if (!RunAlone(session_, layer, actual, given)) return false;
    }
    if (sample_->empty()) per_channel_ = WithScalePerChannel(pairing_, id_, session_, exact);
    Reals altered;
    if (per_channel_) {
      const LayerDescription& layer = per_channel_->description;
      altered = pair_.Read(Evaluate(layer, {session_.Read(layer.inputs[0])}, given[id_].size(),
                                    session_.program().kernels));
    }
    const std::optional<Reals> expected = pairing_.Replay(pair_, exact, given, float_session_);
    if (expected) sample_->Add(*expected, pair_.Read(given[id_]), altered);
    return expected.has_value();
  }

  const Pairing& pairing_;
  const AccuracyReport& report_;
  size_t position_;
  TensorId id_;
  const Pair& pair_;
  const TensorSums& sums_;
  ScaleGroup group_;
  Session& session_;
  Session& float_session_;
  std::optional<ValueSample> sample_;
  std::deque<JoinedPart> parts_;
  std::optional<PerChannelLayer> per_channel_;
  WhatIf if_exact_, if_unclipped_;
};

}  // namespace

void ExamineSuspects(const Pairing& pairing, const Dataset& data, bool in_order, const Sums& sums,
                     AccuracyReport& report) {
  const std::set<size_t> rows = ChooseSuspects(pairing, report);
  if (rows.empty()) return;
  const int64_t count = report.sampled_frames =
      SampleSize(pairing.original.program(), data.frames());
  SessionPool sessions(pairing.quantized), float_sessions(pairing.original);
  std::deque<Suspect> suspects;
  for (const size_t row : rows)
    suspects.emplace_back(pairing, sums, report, row, sessions, float_sessions);

  Dataset::Reader reader(data);
  Session& float_session = float_sessions.Take();
  Session& session = sessions.Take();
  Values exact(float_session.program().tensors.size()), actual(session.program().tensors.size());
  LayerErrors errors(pairing, float_sessions.Take());
  OutputTally as_it_is(pairing, report);
  // One frame from each stretch of the data. A fixed stride would see one phase of periodic data.
  Random random("sampled frames");
  for (int64_t k = 0; k < count; ++k) {
    const Range stretch{k * data.frames() / count, (k + 1) * data.frames() / count - 1};
    const int64_t frame = in_order ? k : random.Within(stretch);
    if (!in_order || frame == data.FileOf(frame).first_frame) {
      float_sessions.ResetState();
      sessions.ResetState();
    }
    RunFloatFrame(reader, frame, float_session, exact);
    pairing.Feed(exact, actual);
    RunFrame(session, actual);
    as_it_is.Add(exact, actual, {});
    errors.StartFrame(exact, actual);
    for (Suspect& suspect : suspects) suspect.AddFrame(exact, actual, errors);
  }
  std::vector<ExaminedRow> examined;
  examined.reserve(suspects.size());
  for (const Suspect& suspect : suspects)
    examined.push_back(suspect.Conclude(as_it_is, report.rows));
  TraceCauses(pairing, examined, report);
}

}  // namespace bittrue::accuracy
