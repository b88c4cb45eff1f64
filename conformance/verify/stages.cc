// Where a compiler has split or merged convolutions, their windows no longer line up. Their
// channels still do, by their biases and multipliers. A channel that has no equal is compared with
// the one that it nearly equals.
#include <algorithm>
#include <set>

#include "base/lists.h"
#include "conformance/verify/judging.h"
#include "conformance/verify/window_form.h"
#include "conformance/verify/window_multipliers.h"
#include "conformance/verify/windows.h"

namespace bittrue::verify {
namespace {

struct Channel {
  WindowForm* form;
  int number;

  int64_t bias() const { return form->formula.core.bias[number]; }
  double multiplier() const { return form->Multiplier(number); }
  std::pair<int64_t, double> key() const { return {bias(), multiplier()}; }
  Range clamp() const { return form->formula.core.stage.range; }
};

// Of each layer with weights that nothing but copies come before.
std::vector<WindowForm> FirstForms(const Part& part, Side& side) {
  std::vector<WindowForm> forms;
  for (const size_t position : part.layers) {
    const Layer& layer = side.layer(position);
    if (layer.weight_digest == 0 || side.InputsOf(position).size() != 1) continue;
    std::optional<WindowForm> form =
        FormOf(side.Within(part, layer.outputs[0]), side, side.info(side.InputsOf(position)[0]),
               side.info(layer.outputs[0]).type);
    if (form && form->layer == position && !form->formula.derivations.empty())
      forms.push_back(std::move(*form));
  }
  return forms;
}

// Of each layer with weights, for their stages alone.
std::vector<WindowForm> AllStages(const Part& part, const Side& side) {
  std::vector<WindowForm> forms;
  for (const size_t position : part.layers) {
    const Layer& layer = side.layer(position);
    if (layer.weight_digest == 0 || !layer.formula.window) continue;
    std::optional<WindowFormula> formula = layer.formula.window(side.session(), nullptr);
    if (formula && !formula->own_stage) forms.push_back({position, position, std::move(*formula)});
  }
  return forms;
}

std::vector<Channel> ChannelsOf(std::vector<WindowForm>& forms) {
  std::vector<Channel> channels;
  for (WindowForm& form : forms) {
    for (int number = 0; number < form.geometry().output_channels; ++number)
      channels.push_back({&form, number});
  }
  return channels;
}

std::set<std::pair<int64_t, double>> KeysOf(const std::vector<Channel>& channels) {
  std::set<std::pair<int64_t, double>> keys;
  for (const Channel& channel : channels) keys.insert(channel.key());
  return keys;
}

// Two channels that share their bias or their multiplier. Those where both lack an equal come
// first.
std::vector<std::pair<Channel, Channel>> NearlyEqual(const std::vector<Channel>& ours,
                                                     const std::vector<Channel>& theirs) {
  constexpr size_t kMostTried = 6;
  const auto our_keys = KeysOf(ours), their_keys = KeysOf(theirs);
  std::vector<std::pair<Channel, Channel>> pairs;
  for (const int lacking : {2, 1}) {
    for (const Channel& a : ours) {
      const int own = their_keys.contains(a.key()) ? 0 : 1;
      for (auto b = theirs.begin();
           b != theirs.end() && own + 1 >= lacking && pairs.size() < kMostTried; ++b) {
        // A multiplier that all channels have says nothing, and then the number must fit.
        const bool fits = a.bias() == b->bias() || (a.multiplier() == b->multiplier() &&
                                                    (lacking == 2 || a.number == b->number ||
                                                     a.form->formula.derivations.at(0).size() > 1));
        if (fits && own + (our_keys.contains(b->key()) ? 0 : 1) == lacking)
          pairs.emplace_back(a, *b);
      }
    }
  }
  return pairs;
}

// Equal channels with another clamp, as a stripe may have. A few for each clamp.
std::vector<std::pair<Channel, Channel>> OtherwiseClamped(const std::vector<Channel>& ours,
                                                          const std::vector<Channel>& theirs) {
  constexpr int kMostOfOneClamp = 8;
  std::map<std::pair<int64_t, double>, Channel> by_key;
  for (const Channel& a : ours) by_key.emplace(a.key(), a);
  std::map<std::pair<int64_t, int64_t>, int> taken;
  std::vector<std::pair<Channel, Channel>> pairs;
  for (const Channel& b : theirs) {
    const auto a = by_key.find(b.key());
    const std::pair clamp(b.clamp().min, b.clamp().max);
    if (a != by_key.end() && clamp != std::pair(a->second.clamp().min, a->second.clamp().max) &&
        ++taken[clamp] <= kMostOfOneClamp)
      pairs.emplace_back(a->second, b);
  }
  return pairs;
}

}  // namespace

std::optional<Witness> FindWrongStage(Judge& judge, Random& random) {
  constexpr size_t kMostChannelPairs = 1 << 22;
  std::vector<WindowForm> our_forms = FirstForms(judge.group().source, judge.source());
  if (our_forms.empty()) return std::nullopt;
  std::vector<WindowForm> their_forms = AllStages(judge.group().compiled, judge.compiled());
  const std::vector<Channel> ours = ChannelsOf(our_forms), theirs = ChannelsOf(their_forms);
  const auto their_keys = KeysOf(theirs);
  for (WindowForm& form : our_forms) {
    AdoptDerivations(judge, form, [&](int channel, double multiplier) {
      return their_keys.contains({form.formula.core.bias[channel], multiplier});
    });
  }
  if (ours.size() * theirs.size() > kMostChannelPairs) return std::nullopt;
  std::vector<std::pair<Channel, Channel>> pairs = NearlyEqual(ours, theirs);
  Append(pairs, OtherwiseClamped(ours, theirs));
  std::optional<Witness> unnamed;
  for (const auto& [a, b] : pairs) {
    WindowForm altered = *a.form;
    Convolution& core = altered.formula.core;
    const OutputStage& stage = b.form->formula.core.stage;
    core.bias[a.number] = b.bias();
    core.stage.multipliers.assign(core.bias.size(), stage.multiplier(b.number));
    core.stage.rounding = stage.rounding_of(b.number);
    core.stage.range = stage.range;
    std::optional<Witness> witness =
        FindWitnessInChannel(judge, random, *a.form, altered, a.number);
    if (witness && !witness->parameter.empty()) return witness;
    if (witness) unnamed = std::move(witness);
  }
  return unnamed;
}

}  // namespace bittrue::verify
