#include "conformance/evidence/logs/subjects.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace bittrue {
namespace {

class SubjectFinder {
  using Role = Heading::Role;
  using Caveat = Heading::Caveat;
  using Standing = BlockSubject::Standing;
  using Ids = HeadingTensors::Ids;
  using Fit = HeadingTensors::Fit;
  using Counting = HeadingTensors::Counting;
  using Candidates = HeadingTensors::Candidates;

 public:
  SubjectFinder(LogContext& context, const Names& names, MatchBy match)
      : context_(context),
        program_(context.program),
        log_(context.log),
        tensors_(context, names),
        match_(match) {}

  std::vector<BlockSubject> Find(TensorId named, bool singled_out) {
    const bool slots_count_layers = std::ranges::any_of(log_.blocks, [&](const LogBlock& block) {
      const Heading& heading = log_.HeadingOf(block);
      return !heading.indexed() && heading.role == Role::kOutput &&
             heading.slot >= std::ssize(program_.outputs) && !tensors_.IsAside(block);
    });
    for (Heading& heading : log_.headings) {
      if (slots_count_layers && !heading.indexed() && heading.role == Role::kOutput)
        heading.number = std::exchange(heading.slot, std::nullopt);
    }
    ChooseCounting(slots_count_layers);
    const bool takes_name = HeadUnheadedBlocks(context_, named, singled_out);
    subjects_.resize(log_.blocks.size());
    std::vector<size_t> by_kind, outputs, inputs;
    for (size_t i = 0; i < log_.blocks.size(); ++i) {
      const Heading& heading = HeadingOf(i);
      if (takes_name && heading.role == Role::kOutput) {
        subjects_[i] = {named, Standing::kStated};
      } else if (heading.indexed() || (heading.slot && heading.names.empty()) ||
                 !tensors_.NamedTensors(heading).empty()) {
        subjects_[i] = Choose(i, tensors_.CandidatesOf(log_.blocks[i], counting_));
      } else if (tensors_.IsAside(log_.blocks[i]) && heading.identifies()) {
        subjects_[i] =
            Choose(i, {heading.names.empty() ? tensors_.Ends(heading) : tensors_.OfKind(heading)});
      } else if (heading.identifies() && (heading.names.empty() || heading.role != Role::kInput)) {
        (!heading.names.empty()         ? by_kind
         : heading.role == Role::kInput ? inputs
                                        : outputs)
            .push_back(i);
      }
    }
    Keep(by_kind, InLayerOrder(by_kind));
    // Outputs may count from 1, and a few numbers after a lone operator's kind may be its timings.
    const bool has_slot_0 = std::ranges::any_of(log_.headings, [](const Heading& heading) {
      return heading.slot == 0 && heading.role == Role::kOutput;
    });
    for (size_t i = 0; i < subjects_.size(); ++i) {
      const bool from_1 =
          !has_slot_0 && HeadingOf(i).slot && !HeadingOf(i).indexed() && HeadingOf(i).names.empty();
      const bool lone = by_kind.size() < std::min<size_t>(3, slots_.size()) &&
                        std::ranges::count(by_kind, i) > 0 && log_.blocks[i].numbers < 8;
      if ((from_1 || lone) && log_.blocks[i].crc_bytes == 0 &&
          subjects_[i].standing == Standing::kStated)
        subjects_[i].standing = Standing::kGuessed;
    }
    if (program_.renumbers_layers && match_ == MatchBy::kAuto) WeighFileNumbering();
    const bool outputs_are_layers = MatchOutputs(outputs);
    // Beside unnumbered outputs of layers, the inputs are those layers' too.
    if (inputs.size() <= program_.inputs.size() || !outputs_are_layers)
      Keep(inputs, InTurn(inputs, program_.inputs));
    WeighCaveats(context_, tensors_, reasons_, subjects_);
    return std::move(subjects_);
  }

 private:
  const Heading& HeadingOf(size_t i) const { return log_.HeadingOf(log_.blocks[i]); }
  BlockSubject Fail(size_t i, std::string why) {
    if (reasons_.size() < 10000) reasons_[i] = std::move(why);
    return {};
  }

  BlockSubject Choose(size_t i, const Candidates& candidates) {
    const LogBlock& block = log_.blocks[i];
    const Heading& heading = HeadingOf(i);
    if (candidates.ids.empty() && candidates.holds_no_data) return {.holds_no_data = true};
    if (candidates.ids.empty()) return Fail(i, candidates.why_none);
    Ids ids = candidates.ids;
    Fit best = Fit::kNone;
    for (const TensorId id : ids) best = std::max(best, tensors_.FitOf(block, id));
    if (ids.size() > 1)
      std::erase_if(ids, [&](TensorId id) { return tensors_.FitOf(block, id) < best; });
    if (best == Fit::kNone && (heading.size || !heading.shape.empty()) &&
        heading.caveat == Caveat::kNone)
      return Fail(i, fmt::format("its size is not that of tensor {}, {}",
                                 program_.tensors[ids[0]].index, Describe(program_.info(ids[0]))));
    const bool sure =
        ((counting_is_sure_ || (!heading.layer && !heading.number)) && ids.size() == 1) &&
        (candidates.ids.size() == 1 || best == Fit::kExact);
    if (ids.size() == 1 || tensors_.IsAside(block))
      return {ids[0], sure ? Standing::kStated : Standing::kGuessed};
    // A layer's outputs, printed one after another under the same heading.
    size_t before = 0;
    while (before < std::min<size_t>(i, 1024) &&
           log_.blocks[i - before - 1].heading == block.heading)
      ++before;
    if (heading.indexed() &&
        (before > 0 || (i + 1 < log_.blocks.size() && log_.blocks[i + 1].heading == block.heading)))
      return {ids[before % ids.size()], Standing::kGuessed};
    return Fail(i, fmt::format("it could be tensor {} or tensor {}", program_.tensors[ids[0]].index,
                               program_.tensors[ids[1]].index));
  }

  struct Score {
    int64_t misfits = 0, exact = 0, agreeing = 0;
  };

  void Add(Score& score, const LogBlock& block, const Ids& ids) const {
    Fit best = Fit::kNone;
    for (const TensorId id : ids) best = std::max(best, tensors_.FitOf(block, id));
    score.misfits += best == Fit::kNone ? 1 : 0;
    score.exact += best == Fit::kExact ? 1 : 0;
    score.agreeing +=
        best != Fit::kNone &&
                std::ranges::any_of(ids, [&](TensorId id) { return context_.Agrees(block, id); })
            ? 1
            : 0;
  }

  Score ScoreOf(const std::vector<size_t>& indices,
                const std::function<BlockSubject(size_t)>& subject) const {
    Score sum;
    for (size_t k = 0; k < indices.size(); ++k) {
      const TensorId id = subject(k).tensor;
      if (!subject(k).joined) Add(sum, log_.blocks[indices[k]], id == kNoTensor ? Ids{} : Ids{id});
    }
    return sum;
  }

  // Whether `a` is clearly the better reading. One block may agree by chance.
  static bool Beats(const Score& a, const Score& b) {
    if (std::abs(a.agreeing - b.agreeing) > 1) return a.agreeing > b.agreeing;
    return a.misfits != b.misfits ? a.misfits < b.misfits : a.exact > b.exact + 1;
  }

  // Settled once for the log, on its first inference.
  void ChooseCounting(bool may_count_outputs) {
    std::vector<const LogBlock*> sample;
    std::set<int> seen;
    bool has_zero = false, says_layer = false;
    for (const LogBlock& block : log_.blocks) {
      const Heading& heading = log_.HeadingOf(block);
      if (!heading.layer && !heading.number) continue;
      has_zero |= heading.layer == 0 || heading.number == 0;
      says_layer |= heading.layer.has_value();
      if (!tensors_.IsAside(block) && sample.size() <= slots_.size() &&
          seen.insert(block.heading).second)
        sample.push_back(&block);
    }
    counting_ = match_ == MatchBy::kTensor ? Counting::kTensors : Counting::kOperators;
    if (match_ != MatchBy::kAuto || sample.empty() || (has_zero && says_layer)) return;
    std::vector<std::pair<Counting, Score>> scores = {{counting_, {}}};
    if (may_count_outputs) scores.insert(scores.begin(), {Counting::kOutputsFrom1, {}});
    if (!has_zero) scores.emplace_back(Counting::kOperatorsFrom1, Score());
    if (!says_layer) scores.emplace_back(Counting::kTensors, Score());
    size_t best = 0;
    for (size_t k = 0; k < scores.size(); ++k) {
      for (const LogBlock* block : sample)
        Add(scores[k].second, *block, tensors_.CandidatesOf(*block, scores[k].first).ids);
      if (Beats(scores[k].second, scores[best].second)) best = k;
    }
    const Score won = scores[best].second;
    counting_ = scores[best].first;
    // "layer 7" means layer 7, unless something speaks for another reading.
    const bool plain = says_layer && counting_ == Counting::kOperators;
    counting_is_sure_ = std::ranges::all_of(scores, [&](const auto& other) {
      return other.first == counting_ || (other.second.agreeing <= won.agreeing &&
                                          (plain || (Beats(won, other.second) && won.misfits == 0 &&
                                                     std::max(won.exact, won.agreeing) > 1)));
    });
    if (counting_ == Counting::kOperatorsFrom1 && sample.size() == 1 &&
        won.exact + won.agreeing == 0)
      counting_ = Counting::kOperators;
    if (counting_ == Counting::kOperatorsFrom1)
      context_.evidence.notes.push_back(
          context_.file + ": its headings count layers from 1; this report counts from 0");
    for (Heading& heading : log_.headings) {
      if (!heading.counted || won.exact >= 2 ||
          won.agreeing >= std::min<int64_t>(2, std::ssize(sample)))
        continue;
      heading.number.reset();
      if (heading.words.empty() && !heading.identifies()) heading.words = "numbered ";
    }
  }

  std::vector<BlockSubject> InTurn(const std::vector<size_t>& indices, const Ids& ids) {
    int64_t elements = 0, bytes = 0;
    for (const TensorId id : ids) {
      elements += program_.info(id).elements();
      bytes += static_cast<int64_t>(program_.info(id).bytes());
    }
    // Unless each is there in every inference, a lost one would shift the rest.
    const bool complete =
        ids.size() == 1 || std::cmp_equal(indices.size(), ids.size() * context_.frames);
    std::vector<BlockSubject> subjects;
    for (size_t k = 0, turn = 0; k < indices.size() && !ids.empty(); ++k) {
      const LogBlock& block = log_.blocks[indices[k]];
      const auto fits = [&](TensorId id) { return tensors_.FitOf(block, id) == Fit::kExact; };
      const bool any = std::ranges::any_of(ids, fits);
      for (size_t tries = 0; any && !fits(ids[turn % ids.size()]) && tries < ids.size(); ++tries)
        ++turn;
      if (ids.size() > 1 && !any && elements > 0 && block.numbers > 0 &&
          (block.numbers % elements == 0 || block.numbers >= bytes)) {
        subjects.push_back({ids[0], Standing::kStated, true});
        continue;
      }
      BlockSubject& subject =
          subjects.emplace_back(Choose(indices[k], {{ids[turn++ % ids.size()]}}));
      if (subject.tensor != kNoTensor && !complete && std::ranges::count_if(ids, fits) != 1)
        subject.standing = Standing::kGuessed;
    }
    subjects.resize(indices.size());
    return subjects;
  }

  // Returns true if they are the outputs of layers, and not the model's.
  bool MatchOutputs(const std::vector<size_t>& indices) {
    const std::vector<BlockSubject> in_turn = InTurn(indices, program_.outputs);
    Keep(indices, in_turn);
    const std::vector<size_t> sample(
        indices.begin(), indices.begin() + std::min(std::ssize(indices), std::ssize(slots_)));
    const auto score = [&](const std::vector<BlockSubject>& subjects) {
      return ScoreOf(sample, [&](size_t k) { return subjects[k]; });
    };
    const Score as_outputs = score(in_turn);
    const bool as_many = std::cmp_equal(indices.size(), program_.outputs.size() * context_.frames);
    if (as_outputs.exact == std::ssize(sample) ||
        (as_many && as_outputs.misfits == 0 && as_outputs.agreeing > 0))
      return false;
    const Score as_layers = score(InLayerOrder(sample));
    const bool all_layers = !as_many && indices.size() % std::max<size_t>(slots_.size(), 1) == 0 &&
                            as_layers.agreeing >= as_outputs.agreeing && as_layers.misfits == 0 &&
                            as_outputs.agreeing < 2;
    if (!all_layers && !(Beats(as_layers, as_outputs) && as_layers.exact + as_layers.agreeing > 0))
      return false;
    Keep(indices, InLayerOrder(indices));
    return true;
  }

  // Firmware numbers the operators of the file, of which one may be many layers.
  void WeighFileNumbering() {
    std::vector<size_t> numbered;
    for (size_t i = 0; i < subjects_.size(); ++i) {
      if (HeadingOf(i).layer && HeadingOf(i).role != Role::kInput &&
          !tensors_.IsAside(log_.blocks[i]))
        numbered.push_back(i);
    }
    std::vector<size_t> sample = numbered;
    sample.resize(std::min(sample.size(), slots_.size()));
    const int64_t as_numbered =
        ScoreOf(sample, [&](size_t k) { return subjects_[sample[k]]; }).agreeing;
    if (as_numbered == std::ssize(sample)) return;
    const std::vector<BlockSubject> in_order = InLayerOrder(sample);
    const int64_t as_ordered = ScoreOf(sample, [&](size_t k) { return in_order[k]; }).agreeing;
    if (as_ordered > as_numbered) return Keep(numbered, InLayerOrder(numbered));
    for (const size_t i : numbered) {
      if (as_numbered == 0 && sample.size() < slots_.size() && subjects_[i].tensor != kNoTensor)
        subjects_[i].standing = Standing::kGuessed;
    }
  }

  // Blocks come in the order of their layers, but some layers may have been left out.
  std::vector<BlockSubject> InLayerOrder(const std::vector<size_t>& indices) {
    const auto fit = [&](size_t k, size_t slot) {
      const Heading& heading = HeadingOf(indices[k]);
      const bool allowed =
          heading.names.empty() || std::ranges::count(tensors_.OfKind(heading), slots_[slot]) > 0;
      return allowed ? tensors_.FitOf(log_.blocks[indices[k]], slots_[slot]) : Fit::kNone;
    };
    std::vector<BlockSubject> subjects(indices.size());
    bool all_fit = !slots_.empty() && indices.size() % slots_.size() == 0;
    for (size_t k = 0; all_fit && k < indices.size(); ++k)
      all_fit = fit(k, k % slots_.size()) != Fit::kNone;
    const bool all_there =
        all_fit && (indices.empty() || context_.Agrees(log_.blocks[indices[0]], slots_[0]) ||
                    std::ranges::none_of(slots_, [&](TensorId id) {
                      return context_.Agrees(log_.blocks[indices[0]], id);
                    }));
    int64_t run = 0;
    for (size_t k = 0, next = 0; k < indices.size() && !slots_.empty(); ++k) {
      if (all_there) {
        subjects[k] = {slots_[k % slots_.size()], Standing::kStated};
        continue;
      }
      // The nearest that agrees, in this inference or the next, and otherwise the nearest that
      // fits.
      std::pair<int, size_t> best = {0, 0};
      int64_t exact = 0;
      for (size_t at = next; at < next + slots_.size() && best.first < 3; ++at) {
        const Fit found = fit(k, at % slots_.size());
        if (found == Fit::kNone) continue;
        exact += found == Fit::kExact ? 1 : 0;
        const int64_t frame = (run + (at < slots_.size() ? 0 : 1)) % context_.frames;
        const int rank = context_.Agrees(log_.blocks[indices[k]], slots_[at % slots_.size()], frame)
                             ? 3
                             : static_cast<int>(found);
        if (rank > best.first) best = {rank, at};
      }
      if (best.first == 0) {
        Fail(indices[k], "no layer has this kind and size");
        continue;
      }
      run += best.second < slots_.size() ? 0 : 1;
      next = best.second % slots_.size() + 1;
      subjects[k] = {slots_[next - 1],
                     best.first == 2 && exact == 1 ? Standing::kStated : Standing::kGuessed};
    }
    return subjects;
  }

  void Keep(const std::vector<size_t>& indices, const std::vector<BlockSubject>& subjects) {
    for (size_t k = 0; k < indices.size(); ++k) subjects_[indices[k]] = subjects[k];
  }

  LogContext& context_;
  const Program& program_;
  Log& log_;
  const HeadingTensors tensors_;
  const Ids& slots_ = tensors_.slots();
  MatchBy match_;
  Counting counting_ = Counting::kOperators;
  bool counting_is_sure_ = true;
  std::vector<BlockSubject> subjects_;
  std::map<size_t, std::string> reasons_;  // Why a block has no tensor.
};

}  // namespace

std::vector<BlockSubject> FindSubjects(LogContext& context, const Names& names, MatchBy match,
                                       TensorId named, bool singled_out) {
  return SubjectFinder(context, names, match).Find(named, singled_out);
}

}  // namespace bittrue
