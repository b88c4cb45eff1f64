#include "conformance/evidence/logs/subjects.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/logs/unheaded_blocks.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

// One spelling for CONV_2D, Conv2D, conv2d_3 and conv1.
std::string KindOf(std::string_view word) {
  static const std::map<std::string, std::string> kSynonyms = {
      {"averagepool", "avgpool"},  {"poolaverage", "avgpool"},     {"poolmax", "maxpool"},
      {"concatenation", "concat"}, {"convolution", "conv"},        {"dense", "fc"},
      {"fullyconnected", "fc"},    {"depthwiseconv", "depthwise"}, {"dwconv", "depthwise"},
      {"dw", "depthwise"}};
  std::string kind = PlainForm(word);
  std::erase(kind, '_');
  kind.resize(kind.find_last_not_of(kDecimalDigits) + 1);
  if (kind.ends_with("2d")) kind.resize(kind.size() - 2);
  const auto synonym = kSynonyms.find(kind);
  return synonym == kSynonyms.end() ? kind : synonym->second;
}

class SubjectFinder {
  using Role = Heading::Role;
  using Caveat = Heading::Caveat;
  using Standing = BlockSubject::Standing;
  using Ids = std::vector<TensorId>;
  enum class Fit { kNone, kPossible, kExact };
  // What the numbers in a log's headings count.
  enum class Counting { kOperators, kOperatorsFrom1, kTensors, kOutputsFrom1 };
  struct Candidates {
    Ids ids;
    std::string why_none;
    bool holds_no_data = false;  // It names what no layer computes, such as a variable's handle.
  };

 public:
  SubjectFinder(LogContext& context, const Names& names, MatchBy match)
      : context_(context),
        program_(context.program),
        log_(context.log),
        names_(names),
        match_(match) {
    for (const Layer& layer : program_.layers) {
      layers_.emplace(layer.index, &layer);
      for (const TensorId id : layer.outputs) writers_.emplace(slots_.emplace_back(id), &layer);
    }
    for (TensorId id = 0; id < std::ssize(program_.tensors); ++id)
      tensors_.emplace(program_.tensors[id].index, id);
  }

  std::vector<BlockSubject> Find(TensorId named, bool singled_out) {
    const bool slots_count_layers = std::ranges::any_of(log_.blocks, [&](const LogBlock& block) {
      const Heading& heading = log_.HeadingOf(block);
      return !heading.indexed() && heading.role == Role::kOutput &&
             heading.slot >= std::ssize(program_.outputs) && !IsAside(block);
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
                 !NamedTensors(heading).empty()) {
        subjects_[i] = Choose(i, CandidatesOf(log_.blocks[i], counting_));
      } else if (IsAside(log_.blocks[i]) && heading.identifies()) {
        subjects_[i] = Choose(i, {heading.names.empty() ? Ends(heading) : OfKind(heading)});
      } else if (heading.identifies() && (heading.names.empty() || heading.role != Role::kInput)) {
        (!heading.names.empty()         ? by_kind
         : heading.role == Role::kInput ? inputs
                                        : outputs)
            .push_back(i);
      }
    }
    Keep(by_kind, InLayerOrder(by_kind));
    if (program_.renumbers_layers && match_ == MatchBy::kAuto) WeighFileNumbering();
    const bool outputs_are_layers = MatchOutputs(outputs);
    // Beside unnumbered outputs of layers, the inputs are those layers' too.
    if (inputs.size() <= program_.inputs.size() || !outputs_are_layers)
      Keep(inputs, InTurn(inputs, program_.inputs));
    for (size_t i = 0; i < subjects_.size(); ++i) {
      if (HeadingOf(i).caveat == Caveat::kNone && !IsAside(log_.blocks[i]))
        stated_.insert(subjects_[i].tensor);
    }
    for (size_t i = 0; i < subjects_.size(); ++i) Settle(i);
    return std::move(subjects_);
  }

 private:
  const Heading& HeadingOf(size_t i) const { return log_.HeadingOf(log_.blocks[i]); }
  const Ids& Ends(const Heading& heading) const {
    return heading.role == Role::kInput ? program_.inputs : program_.outputs;
  }

  // A time, an address, a count or a class, unless its tensor is as small.
  bool IsOneNumber(const LogBlock& block) const {
    return block.numbers == 1 && block.crc_bytes == 0 && block.on_heading &&
           !log_.HeadingOf(block).indices &&
           !(log_.unfinished && block.last_line == log_.last_line);
  }
  // It takes no turn among the blocks that follow the order of the layers or the outputs.
  bool IsAside(const LogBlock& block) const {
    const Heading& heading = log_.HeadingOf(block);
    const auto fits = [&](TensorId id) { return FitOf(block, id) == Fit::kExact; };
    return heading.caveat > Caveat::kRemark ||
           ((IsOneNumber(block) || (heading.loose && block.numbers < 8 && block.crc_bytes == 0)) &&
            (heading.loose || std::ranges::none_of(Ends(heading), fits)));
  }

  Fit FitOf(const LogBlock& block, TensorId id) const {
    const Heading& heading = log_.HeadingOf(block);
    const TensorInfo& tensor = program_.info(id);
    const int64_t elements = tensor.elements(), numbers = block.numbers;
    const auto bytes = static_cast<int64_t>(tensor.bytes());
    const auto in_words = [&] {
      const bool may_be = numbers > 0 && (numbers == DivideUp<int64_t>(bytes, 2) ||
                                          numbers == DivideUp<int64_t>(bytes, 4) ||
                                          numbers == DivideUp<int64_t>(bytes, 8));
      return may_be &&
             NotationsOf(log_.RowsOf(block), heading, tensor, context_.habits)[0].NumbersFor(
                 tensor) == numbers;
    };
    if ((numbers == elements || numbers == bytes || in_words()) && numbers > 0 && !heading.first &&
        !heading.last)
      return Fit::kExact;
    if (!heading.shape.empty()) {
      double stated = 1;
      for (const int64_t size : heading.shape) stated *= static_cast<double>(size);
      return stated == static_cast<double>(elements) ? Fit::kExact : Fit::kNone;
    }
    if (heading.size == elements || heading.size == bytes) return Fit::kExact;
    // A size may also be that of the part that was printed.
    if (heading.size && *heading.size != numbers) return Fit::kNone;
    return numbers <= bytes + 16 || (elements > 0 && numbers % elements == 0 &&
                                     numbers / elements <= context_.frames)
               ? Fit::kPossible
               : Fit::kNone;
  }

  Ids NamedTensors(const Heading& heading) const {
    for (const std::string& word : heading.names) {
      const auto [entry, is_new] = named_.try_emplace(word);
      if (is_new) entry->second = names_.Tensors(word);
      const auto is_written = [&](TensorId id) { return writers_.contains(id); };
      if (is_new && std::ranges::any_of(entry->second, is_written))
        std::erase_if(entry->second, std::not_fn(is_written));
      if (!entry->second.empty()) return entry->second;
    }
    return {};
  }

  const Ids& OfKind(const Heading& heading) const {
    const auto [entry, is_new] = of_kind_.try_emplace(heading.names);
    for (size_t k = 0; is_new && k < slots_.size(); ++k) {
      if (names_.Allow(heading.names, *writers_.at(slots_[k]))) entry->second.push_back(slots_[k]);
    }
    return entry->second;
  }

  static Ids Nth(const Ids& ids, int64_t n) {
    return n >= 0 && n < std::ssize(ids) ? Ids{ids[n]} : Ids{};
  }

  Candidates WithIndex(int64_t index) const {
    const auto found = tensors_.find(index);
    if (found == tensors_.end()) return {{}, fmt::format("there is no tensor {}", index)};
    return {{found->second}};
  }

  Candidates OfLayer(const Heading& heading, int64_t index) const {
    Candidates found{{}, fmt::format("there is no layer {}", index)};
    const Ids named = NamedTensors(heading);
    for (auto [entry, end] = layers_.equal_range(index); entry != end; ++entry) {
      const Layer& layer = *entry->second;
      Ids own = heading.role == Role::kInput ? layer.inputs : layer.outputs;
      found.holds_no_data = own.empty();
      const auto is_it = [&](TensorId id) { return program_.tensors[id].index == heading.tensor; };
      if (heading.tensor &&
          (*heading.tensor >= std::ssize(own) || std::ranges::any_of(own, is_it))) {
        std::erase_if(own, std::not_fn(is_it));
      } else if (heading.slot || heading.tensor || heading.role == Role::kInput) {
        own = Nth(own, heading.slot.value_or(heading.tensor.value_or(0)));
      }
      if (!named.empty() && !std::ranges::all_of(heading.names, [&](const std::string& word) {
            return names_.IsOperator(word);
          }))
        std::erase_if(own, [&](TensorId id) { return std::ranges::count(named, id) == 0; });
      found.why_none = fmt::format("the rest of its heading does not fit {}", Describe(layer));
      if (names_.Allow(heading.names, layer))
        found.ids.insert(found.ids.end(), own.begin(), own.end());
    }
    return found;
  }

  Candidates OfHeading(const LogBlock& block, Counting counting) const {
    const Heading& heading = log_.HeadingOf(block);
    if (heading.layer || heading.number) {
      const int64_t number = heading.layer.value_or(heading.number.value_or(0));
      if (counting == Counting::kOutputsFrom1)
        return {Nth(program_.outputs, number - 1), "the model has no such output"};
      if (counting == Counting::kTensors) return WithIndex(number);
      return OfLayer(heading, number - (counting == Counting::kOperatorsFrom1 ? 1 : 0));
    }
    const Candidates indexed = heading.tensor ? WithIndex(*heading.tensor) : Candidates();
    if (const Ids named = NamedTensors(heading); !named.empty())
      return !indexed.ids.empty() && std::ranges::count(named, indexed.ids[0]) > 0
                 ? indexed
                 : Candidates{named};
    // "Output tensor 0" counts the model's outputs, unless tensor 0 is one of a layer.
    const bool fits = !indexed.ids.empty() &&
                      writers_.contains(indexed.ids[0]) == (heading.role == Role::kOutput) &&
                      program_.tensors[indexed.ids[0]].storage == Storage::kArena &&
                      FitOf(block, indexed.ids[0]) == Fit::kExact;
    if (heading.tensor &&
        (heading.role == Role::kUnstated || fits || *heading.tensor >= std::ssize(Ends(heading))))
      return indexed;
    return {Nth(Ends(heading), heading.tensor.value_or(heading.slot.value_or(0))),
            "the model has no such input or output"};
  }

  const Candidates& CandidatesOf(const LogBlock& block, Counting counting) const {
    const auto [entry, is_new] = candidates_.try_emplace({block.heading, counting});
    if (!is_new) return entry->second;
    Candidates& found = entry->second = OfHeading(block, counting);
    found.holds_no_data |= std::erase_if(found.ids, [&](TensorId id) {
                             return program_.tensors[id].storage == Storage::kNone;
                           }) > 0;
    if (std::erase_if(found.ids, [&](TensorId id) {
          return program_.tensors[id].storage == Storage::kState;
        }) > 0)
      found.why_none = "it is a variable, not a layer's output";
    return found;
  }

  BlockSubject Fail(size_t i, std::string why) {
    if (reasons_.size() < 10000) reasons_[i] = std::move(why);
    return {};
  }

  BlockSubject Choose(size_t i, const Candidates& candidates) {
    const LogBlock& block = log_.blocks[i];
    const Heading& heading = HeadingOf(i);
    if (candidates.ids.empty() && candidates.holds_no_data) dataless_.insert(block.heading);
    if (candidates.ids.empty()) return Fail(i, candidates.why_none);
    Ids ids = candidates.ids;
    Fit best = Fit::kNone;
    for (const TensorId id : ids) best = std::max(best, FitOf(block, id));
    if (ids.size() > 1) std::erase_if(ids, [&](TensorId id) { return FitOf(block, id) < best; });
    if (best == Fit::kNone && (heading.size || !heading.shape.empty()) &&
        heading.caveat == Caveat::kNone)
      return Fail(i, fmt::format("its size is not that of tensor {}, {}",
                                 program_.tensors[ids[0]].index, Describe(program_.info(ids[0]))));
    const bool sure =
        ((counting_is_sure_ || (!heading.layer && !heading.number)) && ids.size() == 1) &&
        (candidates.ids.size() == 1 || best == Fit::kExact);
    if (ids.size() == 1 || IsAside(block))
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
    for (const TensorId id : ids) best = std::max(best, FitOf(block, id));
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
      if (!IsAside(block) && sample.size() <= slots_.size() && seen.insert(block.heading).second)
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
        Add(scores[k].second, *block, CandidatesOf(*block, scores[k].first).ids);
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
      if (heading.counted && won.exact < 2 &&
          won.agreeing < std::min<int64_t>(2, std::ssize(sample)))
        heading.number.reset();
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
      const auto fits = [&](TensorId id) { return FitOf(block, id) == Fit::kExact; };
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
      if (HeadingOf(i).layer && HeadingOf(i).role != Role::kInput && !IsAside(log_.blocks[i]))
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
          heading.names.empty() || std::ranges::count(OfKind(heading), slots_[slot]) > 0;
      return allowed ? FitOf(log_.blocks[indices[k]], slots_[slot]) : Fit::kNone;
    };
    std::vector<BlockSubject> subjects(indices.size());
    const bool all_there =
        !slots_.empty() && indices.size() % slots_.size() == 0 &&
        std::ranges::all_of(std::views::iota(size_t{0}, indices.size()),
                            [&](size_t k) { return fit(k, k % slots_.size()) != Fit::kNone; }) &&
        (indices.empty() || context_.Agrees(log_.blocks[indices[0]], slots_[0]) ||
         std::ranges::none_of(
             slots_, [&](TensorId id) { return context_.Agrees(log_.blocks[indices[0]], id); }));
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

  bool IsConstantOfItsLayer(const LogBlock& block, TensorId id) const {
    return writers_.contains(id) &&
           std::ranges::any_of(writers_.at(id)->inputs, [&](TensorId input) {
             return program_.tensors[input].storage == Storage::kConstant &&
                    ((FitOf(block, input) == Fit::kExact && FitOf(block, id) != Fit::kExact) ||
                     context_.Agrees(block, input));
           });
  }

  void Leave(size_t i, Account::Use use, std::string_view why) {
    subjects_[i] = {};
    context_.Leave(use, log_.blocks[i].line, log_.blocks[i].last_line, why);
  }

  // A block with no heading of its own is known by its size alone.
  void SettleStray(size_t i) {
    const LogBlock& block = log_.blocks[i];
    const Heading& heading = HeadingOf(i);
    const auto fits = [&](TensorId id) { return FitOf(block, id) == Fit::kExact; };
    const auto output = std::ranges::find_if(
        program_.outputs, [&](TensorId id) { return fits(id) && !stated_.contains(id); });
    const bool may_be_own =
        heading.caveat <= Caveat::kRemark && std::ranges::none_of(program_.inputs, fits);
    if (heading.caveat <= Caveat::kRemark && output != program_.outputs.end() &&
        block.numbers >= 4) {
      subjects_[i] = {*output, Standing::kGuessed};
      return;
    }
    const bool untitled = heading.words.empty();
    const auto is_like = [&](TensorId id) {
      return fits(id) && (untitled || block.numbers > 256 || context_.Resembles(block, id));
    };
    if (may_be_own && block.numbers >= 8 &&
        ((untitled && block.numbers >= 32) || std::ranges::any_of(slots_, is_like)))
      return Leave(i, Account::Use::kUnread,
                   "no heading says which tensor these values are; see --heading");
    Leave(i, Account::Use::kNoise, "numbers that no heading ties to a tensor");
  }

  // Weighs the words that may make a block something else than its tensor's values.
  void Settle(size_t i) {
    using enum Account::Use;
    const LogBlock& block = log_.blocks[i];
    const Heading& heading = HeadingOf(i);
    BlockSubject& subject = subjects_[i];
    const TensorId id = subject.tensor;
    if (!heading.identifies()) return SettleStray(i);
    if (heading.caveat == Caveat::kStale)
      return Leave(i, kNoise, "what a buffer held before the inference");
    const bool exact = id != kNoTensor && (subject.joined || FitOf(block, id) == Fit::kExact);
    if (IsOneNumber(block) && (!exact || (heading.loose && stated_.contains(id))))
      return Leave(i, kNoise, "one number, and no tensor's values");
    if (id == kNoTensor) {
      if (dataless_.contains(block.heading)) return Leave(i, kNoise, "that tensor holds no values");
      const bool claims = !IsAside(block) && (heading.role != Role::kInput || block.crc_bytes > 0);
      const auto reason = reasons_.find(i);
      return Leave(i, claims ? kUnread : kNoise,
                   reason == reasons_.end() || reason->second.empty() ? "its heading fits no tensor"
                                                                      : reason->second);
    }
    const bool shown = stated_.contains(id);
    if (heading.caveat == Caveat::kColumn) {
      subject.standing = Standing::kIfAgrees;
    } else if (heading.caveat == Caveat::kExpected) {
      const bool harmless = shown || !exact || !heading.indexed() || context_.Agrees(block, id);
      Leave(i, harmless ? kNoise : kUnread,
            harmless ? "expected values, and not the device's"
                     : "it is headed as expected values, but differs from the simulation");
    } else if (heading.caveat == Caveat::kConstant || heading.caveat == Caveat::kRemark) {
      if (IsConstantOfItsLayer(block, id) || (shown && !exact) ||
          (heading.caveat == Caveat::kConstant && (shown || !heading.indexed())))
        return Leave(i, kNoise, "not what a layer wrote");
      if (shown || heading.caveat == Caveat::kConstant) subject.standing = Standing::kIfAgrees;
      if (!exact && subject.standing == Standing::kStated) subject.standing = Standing::kGuessed;
    } else if (IsAside(block)) {
      const bool labelled = !log_.RowsOf(block).Take().value_or(LogRow{}).label.empty() &&
                            heading.role == Role::kOutput && !heading.indexed();
      if (shown ? !exact || block.numbers < 8 : !exact && !labelled)
        return Leave(i, kNoise, "a summary, and no tensor's values");
      const bool is_result = heading.caveat == Caveat::kNone && exact && block.numbers > 1;
      if (!is_result) subject.standing = shown ? Standing::kIfAgrees : Standing::kGuessed;
    } else if (heading.loose && !exact) {
      subject.standing = Standing::kGuessed;
    }
  }

  LogContext& context_;
  const Program& program_;
  Log& log_;
  const Names& names_;
  MatchBy match_;
  std::multimap<int64_t, const Layer*> layers_;
  std::map<int64_t, TensorId> tensors_;
  std::map<TensorId, const Layer*> writers_;
  Ids slots_;  // Every layer's outputs, in order.
  Counting counting_ = Counting::kOperators;
  bool counting_is_sure_ = true;
  mutable std::map<std::pair<int, Counting>, Candidates> candidates_;  // By heading.
  mutable std::map<std::string, Ids> named_;
  mutable std::map<std::vector<std::string>, Ids> of_kind_;
  std::vector<BlockSubject> subjects_;
  std::map<size_t, std::string> reasons_;  // Why a block has no tensor.
  std::set<int> dataless_;                 // Headings.
  std::set<TensorId> stated_;              // Those with a block that no word casts doubt on.
};

}  // namespace

Names::Names(const Program& program) : finder_(program) {
  for (const Layer& layer : program.layers) kinds_.insert(KindOf(layer.op));
  kinds_.erase("output");
}

bool Names::IsOperator(std::string_view word) const { return kinds_.contains(KindOf(word)); }

std::vector<TensorId> Names::Tensors(std::string_view word) const {
  return finder_.ByName({std::string(word)}, {});
}

bool Names::Allow(const std::vector<std::string>& words, const Layer& layer) const {
  bool objection = false;
  for (const std::string& word : words) {
    if (!IsOperator(word)) continue;
    if (KindOf(word) == KindOf(layer.op)) return true;
    objection |= Tensors(word).empty();
  }
  return !objection;
}

std::vector<BlockSubject> FindSubjects(LogContext& context, const Names& names, MatchBy match,
                                       TensorId named, bool singled_out) {
  return SubjectFinder(context, names, match).Find(named, singled_out);
}

}  // namespace bittrue
