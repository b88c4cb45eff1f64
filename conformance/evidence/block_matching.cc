#include "conformance/evidence/block_matching.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

using Role = Heading::Role;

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

enum class Fit { kNone, kPossible, kExact };

// What the numbers in a log's headings count.
enum class Counting { kOperators, kOperatorsFrom1, kTensors, kOutputsFrom1 };

struct Slot {
  const Layer* layer = nullptr;
  TensorId tensor = kNoTensor;
};

class Matcher {
 public:
  Matcher(const Program& program, const Names& names, std::vector<LogBlock>& blocks,
          const std::vector<PrintedAmount>& amounts, int64_t frames, const AgreementTest& agrees)
      : program_(program),
        names_(names),
        blocks_(blocks),
        amounts_(amounts),
        frames_(frames),
        agrees_(agrees) {
    for (const Layer& layer : program.layers) {
      layers_.emplace(layer.index, &layer);
      for (const TensorId id : layer.outputs) {
        slots_.push_back({&layer, id});
        writers_[id] = &layer;
      }
    }
    for (TensorId id = 0; id < std::ssize(program.tensors); ++id) {
      const Storage storage = program.tensors[id].storage;
      if (storage == Storage::kArena || storage == Storage::kConstant)
        tensors_.emplace(program.tensors[id].index, id);
    }

    result_.blocks.resize(blocks.size());
  }

  BlockMatches Match(MatchBy match) {
    const bool slots_count_layers =
        std::any_of(blocks_.begin(), blocks_.end(), [&](const LogBlock& block) {
          return !block.heading.indexed() && block.heading.role == Role::kOutput &&
                 block.heading.slot >= std::ssize(program_.outputs);
        });
    std::vector<size_t> numbered, by_kind, outputs, inputs;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      Heading& heading = blocks_[i].heading;
      if (slots_count_layers && !heading.indexed() && heading.role == Role::kOutput)
        heading.number = std::exchange(heading.slot, std::nullopt);
      if (heading.role == Role::kForeign) {
        result_.blocks[i].why_none = "it is not what a layer wrote";
      } else if (heading.layer || heading.number) {
        numbered.push_back(i);
      } else if (heading.tensor || (heading.slot && heading.names.empty()) ||
                 !NamedTensors(heading).empty()) {
        result_.blocks[i] = Direct(i);
      } else if (!heading.names.empty() && heading.role != Role::kInput) {
        by_kind.push_back(i);
      } else if (heading.role == Role::kInput && heading.names.empty()) {
        inputs.push_back(i);
      } else if (heading.role == Role::kOutput || blocks_[i].listed) {
        outputs.push_back(i);
      } else {
        result_.blocks[i].why_none = "no heading says which tensor it is";
      }
    }
    if (!numbered.empty()) MatchNumbered(numbered, match, slots_count_layers);
    Keep(by_kind, InLayerOrder(by_kind));
    if (!outputs.empty()) MatchOutputs(outputs);
    // Beside unnumbered outputs of layers, the inputs are those layers' too.
    if (inputs.size() <= program_.inputs.size() || !outputs_are_layers_)
      Keep(inputs, InTurn(inputs, program_.inputs));
    return std::move(result_);
  }

 private:
  using Matches = std::vector<BlockMatch>;

  Fit FitOf(size_t i, TensorId id) const {
    const Heading& heading = blocks_[i].heading;
    const PrintedAmount& amount = amounts_[i];
    const int64_t elements = program_.info(id).elements();
    const auto bytes = static_cast<int64_t>(program_.info(id).bytes());
    const bool whole =
        amount.numbers == elements || amount.numbers == bytes || amount.hex_bytes == bytes;
    if (whole && !heading.first && !heading.last) return Fit::kExact;
    if (!heading.shape.empty()) {
      double stated = 1;
      for (const int64_t size : heading.shape) stated *= static_cast<double>(size);
      return stated == static_cast<double>(elements) ? Fit::kExact : Fit::kNone;
    }
    if (heading.size == elements || heading.size == bytes) return Fit::kExact;
    // A size may also be that of the part that was printed.
    if (heading.size && *heading.size != amount.numbers) return Fit::kNone;
    return amount.numbers <= bytes || (elements > 0 && amount.numbers % elements == 0 &&
                                       amount.numbers / elements <= frames_)
               ? Fit::kPossible
               : Fit::kNone;
  }

  std::vector<TensorId> NamedTensors(const Heading& heading) const {
    for (const std::string& word : heading.names) {
      if (std::vector<TensorId> ids = names_.Tensors(word); !ids.empty()) return ids;
    }
    return {};
  }

  BlockMatch Choose(size_t i, std::vector<TensorId> ids, std::string why_none) const {
    std::erase_if(ids, [&](TensorId id) {
      return program_.tensors[id].storage == Storage::kNone ||
             program_.tensors[id].storage == Storage::kState;
    });
    if (ids.empty()) return {kNoTensor, std::move(why_none), true};
    const TensorId any = ids[0];
    Fit best = Fit::kNone;
    for (const TensorId id : ids) best = std::max(best, FitOf(i, id));
    std::erase_if(ids, [&](TensorId id) { return FitOf(i, id) < best; });
    const Heading& heading = blocks_[i].heading;
    if (best == Fit::kNone && (heading.size || !heading.shape.empty()))
      return {kNoTensor,
              fmt::format("its size is not that of tensor {}, {}", program_.tensors[any].index,
                          Describe(program_.info(any))),
              true};
    if (ids.size() == 1) return {ids[0]};
    // A layer's outputs, printed one after another under the same heading.
    size_t before = 0;
    while (before < i && blocks_[i - before - 1].heading.SameSubject(heading)) ++before;
    const bool repeats =
        before > 0 || (i + 1 < blocks_.size() && blocks_[i + 1].heading.SameSubject(heading));
    if (repeats && heading.indexed()) return {ids[before % ids.size()]};
    return {kNoTensor,
            fmt::format("it could be tensor {} or tensor {}", program_.tensors[ids[0]].index,
                        program_.tensors[ids[1]].index),
            true};
  }

  std::vector<TensorId> WithIndex(int64_t index) const {
    const auto found = tensors_.find(index);
    return found == tensors_.end() ? std::vector<TensorId>{} : std::vector{found->second};
  }

  static std::vector<TensorId> Nth(const std::vector<TensorId>& ids, int64_t n) {
    return n >= 0 && n < std::ssize(ids) ? std::vector{ids[n]} : std::vector<TensorId>{};
  }

  BlockMatch Direct(size_t i) const {
    const Heading& heading = blocks_[i].heading;
    const std::vector<TensorId>& ends =
        heading.role == Role::kInput ? program_.inputs : program_.outputs;
    if (const std::vector<TensorId> named = NamedTensors(heading); !named.empty()) {
      const std::vector<TensorId> indexed = WithIndex(heading.tensor.value_or(-2));
      const bool both = !indexed.empty() && std::count(named.begin(), named.end(), indexed[0]) > 0;
      return Choose(i, both ? indexed : named, "that tensor holds no layer's output");
    }
    if (!heading.tensor)
      return Choose(i, Nth(ends, heading.slot.value_or(0)),
                    "the model has no such input or output");
    // "Output tensor 0" counts the model's outputs, unless tensor 0 is one of a layer.
    const std::vector<TensorId> ids = WithIndex(*heading.tensor);
    const bool fits =
        !ids.empty() && writers_.contains(ids[0]) == (heading.role == Role::kOutput) &&
        program_.tensors[ids[0]].storage == Storage::kArena && FitOf(i, ids[0]) == Fit::kExact;
    if (heading.role != Role::kUnstated && !fits && *heading.tensor < std::ssize(ends))
      return Choose(i, Nth(ends, *heading.tensor), "");
    return Choose(i, ids, fmt::format("there is no tensor {}", *heading.tensor));
  }

  BlockMatch Numbered(size_t i, Counting counting) const {
    const Heading& heading = blocks_[i].heading;
    const int64_t number = heading.layer.value_or(heading.number.value_or(0));
    if (counting == Counting::kOutputsFrom1)
      return Choose(i, Nth(program_.outputs, number - 1), "the model has no such output");
    if (counting == Counting::kTensors)
      return Choose(i, WithIndex(number), fmt::format("there is no tensor {}", number));
    const int64_t index = number - (counting == Counting::kOperatorsFrom1 ? 1 : 0);
    std::vector<TensorId> ids;
    std::string why = fmt::format("there is no layer {}", index);
    const std::vector<TensorId> named = NamedTensors(heading);
    for (auto [entry, end] = layers_.equal_range(index); entry != end; ++entry) {
      const Layer& layer = *entry->second;
      std::vector<TensorId> own = heading.role == Role::kInput ? layer.inputs : layer.outputs;
      if (heading.tensor &&
          (*heading.tensor >= std::ssize(own) || std::ranges::any_of(own, [&](TensorId id) {
            return program_.tensors[id].index == *heading.tensor;
          }))) {
        std::erase_if(own,
                      [&](TensorId id) { return program_.tensors[id].index != *heading.tensor; });
      } else if (heading.slot || heading.tensor || heading.role == Role::kInput) {
        own = Nth(own, heading.slot.value_or(heading.tensor.value_or(0)));
      }
      if (!named.empty() &&
          std::none_of(heading.names.begin(), heading.names.end(), [&](const std::string& word) {
            return names_.IsOperator(word) && !names_.Tensors(word).empty();
          }))
        std::erase_if(own,
                      [&](TensorId id) { return std::count(named.begin(), named.end(), id) == 0; });
      why = fmt::format("the rest of its heading does not fit {}", Describe(layer));
      if (names_.Allow(heading.names, layer)) ids.insert(ids.end(), own.begin(), own.end());
    }
    return Choose(i, ids, why);
  }

  struct Score {
    int64_t misfits = 0, exact = 0;
  };

  Score ScoreOf(const std::vector<size_t>& indices, const Matches& matches) const {
    Score score;
    for (size_t k = 0; k < indices.size(); ++k) {
      const Fit fit =
          matches[k].tensor == kNoTensor ? Fit::kNone : FitOf(indices[k], matches[k].tensor);
      score.misfits += fit == Fit::kNone ? 1 : 0;
      score.exact += fit == Fit::kExact ? 1 : 0;
    }
    return score;
  }

  int64_t Agreeing(const std::vector<size_t>& indices, const Matches& matches) const {
    int64_t count = 0;
    for (size_t k = 0; k < std::min(indices.size(), slots_.size()); ++k)
      count += matches[k].tensor != kNoTensor && agrees_(blocks_[indices[k]], matches[k].tensor, 0)
                   ? 1
                   : 0;
    return count;
  }

  // Above 0 if `a` is clearly the better reading, below 0 if `b` is. One block may agree by chance.
  int64_t Lead(const std::vector<size_t>& indices, const Matches& a, const Matches& b) const {
    const Score of_a = ScoreOf(indices, a), of_b = ScoreOf(indices, b);
    if (of_a.misfits != of_b.misfits && std::abs(of_a.misfits - of_b.misfits) > 1)
      return of_b.misfits - of_a.misfits;
    if (const int64_t lead = Agreeing(indices, a) - Agreeing(indices, b); std::abs(lead) > 1)
      return lead;
    if (of_a.misfits != of_b.misfits) return of_b.misfits - of_a.misfits;
    return std::abs(of_a.exact - of_b.exact) > 1 ? of_a.exact - of_b.exact : 0;
  }

  void MatchNumbered(const std::vector<size_t>& indices, MatchBy match, bool may_count_outputs) {
    const bool bare = std::none_of(indices.begin(), indices.end(),
                                   [&](size_t i) { return blocks_[i].heading.layer; });
    std::vector<Counting> countings = {match == MatchBy::kTensor ? Counting::kTensors
                                                                 : Counting::kOperators};
    const bool has_zero = std::any_of(indices.begin(), indices.end(), [&](size_t i) {
      return blocks_[i].heading.layer == 0 || blocks_[i].heading.number == 0;
    });
    if (match == MatchBy::kAuto && !has_zero) countings.push_back(Counting::kOperatorsFrom1);
    if (match == MatchBy::kAuto && bare) countings.push_back(Counting::kTensors);
    if (may_count_outputs) countings.insert(countings.begin(), Counting::kOutputsFrom1);
    Matches best;
    Counting chosen = countings[0];
    bool tied = false;
    for (const Counting counting : countings) {
      Matches matches;
      for (const size_t i : indices) matches.push_back(Numbered(i, counting));
      const int64_t lead = best.empty() ? 1 : Lead(indices, matches, best);
      // Counting from 1 needs more than an absence of objections: a layer may simply not exist.
      const bool unproven = counting == Counting::kOperatorsFrom1 &&
                            ScoreOf(indices, matches).misfits == 0 && indices.size() == 1 &&
                            blocks_[indices[0]].heading.names.empty() &&
                            ScoreOf(indices, matches).exact == 0;
      tied |= lead == 0 && counting == Counting::kTensors && chosen != Counting::kOutputsFrom1 &&
              ScoreOf(indices, best).misfits == 0;
      if (lead <= 0 || unproven) continue;
      best = std::move(matches);
      chosen = counting;
    }
    if (tied)
      best.assign(
          indices.size(),
          {kNoTensor, "its number may count operators or tensors; say which with --match", true});
    if (blocks_[indices[0]].guessed && !blocks_[indices[0]].rows.empty() &&
        ScoreOf(indices, best).exact < 2 && Agreeing(indices, best) == 0)
      best.assign(indices.size(), {kNoTensor, "no heading says which tensor it is"});
    if (chosen == Counting::kOperatorsFrom1 && !tied)
      result_.notes.emplace_back("its headings count layers from 1; this report counts from 0");
    Keep(indices, best);
  }

  Matches InTurn(const std::vector<size_t>& indices, const std::vector<TensorId>& ids) const {
    Matches matches;
    const bool even = !ids.empty() && indices.size() % ids.size() == 0;
    for (size_t k = 0; k < indices.size(); ++k)
      matches.push_back(Choose(indices[k], even ? std::vector{ids[k % ids.size()]} : ids,
                               "the model has no such tensor"));
    return matches;
  }

  void MatchOutputs(const std::vector<size_t>& indices) {
    Matches matches = InTurn(indices, program_.outputs);
    if (indices.size() > program_.outputs.size() || ScoreOf(indices, matches).misfits > 0) {
      const Matches layers = InLayerOrder(indices);
      const int64_t lead =
          indices.size() > 1 || blocks_[indices[0]].listed ? Lead(indices, layers, matches) : -1;
      outputs_are_layers_ =
          lead > 0 || (lead == 0 && indices.size() == slots_.size() &&
                       std::ssize(indices) != frames_ * std::ssize(program_.outputs) &&
                       blocks_[indices.front()].heading.crc != blocks_[indices.back()].heading.crc);
      if (outputs_are_layers_) matches = layers;
    }
    // A checksum that nothing names may be the firmware's own.
    const bool unnamed = blocks_[indices[0]].title.empty() && blocks_[indices[0]].rows.empty();
    if (unnamed && !outputs_are_layers_ && Agreeing(indices, matches) == 0)
      matches.assign(indices.size(),
                     {kNoTensor, "no heading says which tensor this checksum is of"});
    Keep(indices, matches);
  }

  bool Suits(size_t i, size_t slot) const {
    const LogBlock& block = blocks_[i];
    const Fit fit = FitOf(i, slots_[slot].tensor);
    const bool needs_size = block.title.empty() && !block.rows.empty() && !amounts_[i].elided;
    return names_.Allow(block.heading.names, *slots_[slot].layer) &&
           (needs_size ? fit == Fit::kExact : fit != Fit::kNone);
  }

  // Blocks come in the order of their layers, but some layers may have been left out.
  Matches InLayerOrder(const std::vector<size_t>& indices) const {
    Matches matches(indices.size(),
                    {kNoTensor, "no layer of this kind and size follows the one before", true});
    for (size_t begin = 0, run = 0; begin < indices.size(); ++run) {
      size_t end = begin;
      for (size_t slot = 0; slot < slots_.size() && end < indices.size(); ++slot)
        end += Suits(indices[end], slot) ? 1 : 0;
      std::vector<size_t> latest(end - begin);
      for (size_t k = end, slot = slots_.size(); k > begin;) {
        if (Suits(indices[k - 1], --slot)) latest[--k - begin] = slot;
      }
      size_t next = 0;
      for (size_t k = begin; k < end; ++k) {
        std::vector<size_t> open;
        for (; next <= latest[k - begin]; ++next) {
          if (Suits(indices[k], next)) open.push_back(next);
        }
        const auto agreeing = open.size() == 1
                                  ? open.begin()
                                  : std::find_if(open.begin(), open.end(), [&](size_t slot) {
                                      return agrees_(blocks_[indices[k]], slots_[slot].tensor,
                                                     static_cast<int64_t>(run) % frames_);
                                    });
        // A block that agrees with none is wrong whichever it is. The earliest casts doubt on most.
        const auto exact = std::find_if(open.begin(), open.end(), [&](size_t slot) {
          return FitOf(indices[k], slots_[slot].tensor) == Fit::kExact;
        });
        next = (agreeing != open.end() ? *agreeing : exact != open.end() ? *exact : open[0]) + 1;
        matches[k] = {slots_[next - 1].tensor};
        if (agreeing == open.end())
          matches[k].why_none =
              "it agrees with none of the layers that it could be, and was taken for the earliest";
      }
      begin = std::max(end, begin + 1);
    }
    return matches;
  }

  void Keep(const std::vector<size_t>& indices, const Matches& matches) {
    for (size_t k = 0; k < indices.size(); ++k) result_.blocks[indices[k]] = matches[k];
    const auto guess = std::find_if(matches.begin(), matches.end(), [](const BlockMatch& each) {
      return each.tensor != kNoTensor && !each.why_none.empty();
    });
    if (guess != matches.end())
      result_.notes.push_back(fmt::format("the block on line {} has no index; {}",
                                          blocks_[indices[guess - matches.begin()]].line,
                                          guess->why_none));
  }

  const Program& program_;
  const Names& names_;
  std::vector<LogBlock>& blocks_;
  const std::vector<PrintedAmount>& amounts_;
  int64_t frames_;
  const AgreementTest& agrees_;
  std::multimap<int64_t, const Layer*> layers_;
  std::map<int64_t, TensorId> tensors_;
  std::map<TensorId, const Layer*> writers_;
  std::vector<Slot> slots_;  // Every layer's outputs, in order.

  bool outputs_are_layers_ = false;
  BlockMatches result_;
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

BlockMatches MatchBlocks(const Program& program, const Names& names, std::vector<LogBlock>& blocks,
                         const std::vector<PrintedAmount>& amounts, int64_t frames, MatchBy match,
                         const AgreementTest& agrees) {
  return Matcher(program, names, blocks, amounts, frames, agrees).Match(match);
}

}  // namespace bittrue
