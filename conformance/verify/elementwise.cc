// Trying every value of an elementwise function. Outputs a period apart have the same function, so
// one run of the layer tries as many values as it has periods.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/verify/judging.h"
#include "conformance/verify/tracing.h"
#include "layers/walk.h"

namespace bittrue::verify {
namespace {

constexpr int64_t kMostCost = 1'500'000'000, kMostPairs = 1 << 16;

int64_t CountOf(ElementType type) { return RangeOf(type).max - RangeOf(type).min + 1; }

// The source's layers: copies, then functions and reshapes, then perhaps a rearrangement.
struct Function {
  std::vector<TensorId> operands;  // What the functions read of the copies or the inputs.
  TensorId result = kNoTensor;     // Of the last function.
  int index = 0;                   // Of its layer.
  bool is_reshaped = false, is_rearranged = false;
};

std::optional<Function> FindFunction(const Part& part, const Side& side) {
  Function function;
  std::vector<TensorId> computed;
  for (const size_t position : part.layers) {
    const Layer& layer = side.layer(position);
    const std::vector<TensorId> inputs = side.InputsOf(position);
    const auto is_computed = [&](TensorId id) { return std::ranges::count(computed, id) > 0; };
    if (layer.formula.copies && std::ranges::none_of(inputs, is_computed)) continue;
    if (layer.formula.copies) {
      if (inputs.size() != 1 || side.info(inputs[0]).bytes() != side.info(layer.outputs[0]).bytes())
        return std::nullopt;
      (layer.reshapes ? function.is_reshaped : function.is_rearranged) = true;
    } else if (layer.formula.period == 0 || function.is_rearranged) {
      return std::nullopt;
    } else {
      function.result = layer.outputs[0];
      function.index = layer.index;
      for (const TensorId id : inputs) {
        if (!is_computed(id) && std::ranges::count(function.operands, id) == 0)
          function.operands.push_back(id);
      }
    }
    Append(computed, layer.outputs);
  }
  std::ranges::stable_sort(function.operands, std::greater(),
                           [&](TensorId id) { return side.info(id).elements(); });
  return function.operands.empty() ? std::nullopt : std::optional(function);
}

// Of all its functions together; 0 if it does more. One of another size than the result, unless it
// only prepares the smaller operand, says nothing of which outputs are alike.
int64_t PeriodOf(const Part& part, const Side& side, int64_t elements, int64_t smaller) {
  int64_t period = 1;
  for (const size_t position : part.layers) {
    const Layer& layer = side.layer(position);
    if (layer.formula.copies) continue;
    if (layer.formula.period == 0) return 0;
    const int64_t own = side.info(layer.outputs[0]).elements();
    const bool fits = own == elements || (own == smaller && layer.formula.period == 1);
    period = std::lcm(period, fits ? layer.formula.period : elements);
    if (period >= elements) period = elements;
  }
  return elements % period == 0 ? period : elements;
}

// Whether each element of each operand can be chosen freely.
bool AreIndependent(const std::vector<Origins>& origins, const Function& function,
                    const Side& side) {
  if (origins.size() == 1 && origins[0].is_whole()) return true;
  std::vector<bool> taken;
  for (size_t k = 0; k < origins.size(); ++k) {
    for (int64_t i = 0, count = side.info(function.operands[k]).elements(); i < count; ++i) {
      const int64_t origin = origins[k].Of(i);
      if (origin == Origins::kConstant) return false;
      if (origin >= std::ssize(taken)) taken.resize(2 * origin + 1);
      if (taken[origin]) return false;
      taken[origin] = true;
    }
  }
  return true;
}

// Enumerates the operands' values. The second operand, which may be broadcast, steps through its
// values from run to run, and the first takes the next that has not met that one in its place of
// the period.
class Enumerator {
 public:
  Enumerator(std::vector<TensorInfo> operands, const Shape& result, int64_t period)
      : operands_(std::move(operands)),
        period_(period),
        firsts_(CountOf(operands_[0].type)),
        seconds_(operands_.size() == 1 ? 1 : CountOf(operands_[1].type)),
        next_(period * seconds_),
        open_(std::ssize(next_)) {
    const int64_t elements = operands_[0].elements();
    const bool broadcasts = operands_.back().elements() != elements;
    const Shape flat = {static_cast<int>(elements)};
    (broadcasts ? Walk::Broadcast({operands_[1].shape}, result) : Walk::Broadcast({flat}, flat))
        .ForEach([&](int64_t, const Walk::Offsets& at) {
          partner_.push_back(static_cast<int32_t>(at[0]));
        });
  }

  bool done() const { return open_ == 0; }
  int64_t cases() const { return firsts_ * seconds_; }

  const Values& Next() {
    values_.resize(operands_.size());
    const int64_t count = operands_.size() == 1 ? 0 : operands_[1].elements();
    const int64_t turns = std::max<int64_t>(count / period_, 1);
    second_.resize(count);
    // Few elements are spread over the values, so that they seldom repeat each other.
    for (int64_t j = 0; j < count; ++j)
      second_[j] = (j / period_ * std::max<int64_t>(seconds_ / turns, 1) + run_) % seconds_;
    if (count > 0) Store(1, second_);
    first_.resize(partner_.size());
    for (int64_t i = 0, place = 0; i < std::ssize(first_);
         ++i, place = place + 1 == period_ ? 0 : place + 1) {
      int32_t& next = next_[place * seconds_ + (count == 0 ? 0 : second_[partner_[i]])];
      // An odd factor scatters neighbours, which shows wrong addresses.
      first_[i] = (next * int64_t{40503} + place * 37) & (firsts_ - 1);
      open_ -= ++next == firsts_ ? 1 : 0;
    }
    Store(0, first_);
    ++run_;
    return values_;
  }

  // For an element of the first operand, that of operand k.
  int64_t ElementOf(size_t k, int64_t element) const {
    return k == 0 ? element : partner_[element];
  }

 private:
  void Store(size_t k, const std::vector<int64_t>& steps) {
    values_[k].resize(operands_[k].bytes());
    const int64_t lowest = RangeOf(operands_[k].type).min;
    VisitType(operands_[k].type, [&]<class T>(T) {
      T* to = reinterpret_cast<T*>(values_[k].data());
      for (const int64_t step : steps) *to++ = static_cast<T>(lowest + step);
    });
  }

  std::vector<TensorInfo> operands_;
  int64_t period_, firsts_, seconds_;
  std::vector<int32_t> next_;  // By place in the period and value of the second.
  int64_t open_, run_ = 0;
  std::vector<int32_t> partner_;  // For each element of the first, that of the second.
  std::vector<int64_t> first_, second_;
  Values values_;
};

// Of the source's last run, which gave the witness.
void NameValues(const Enumerator& enumerator, const Function& function, const Judge& judge,
                Witness& witness) {
  const Side& source = judge.source();
  const Difference& first = witness.found.first[0];
  const std::vector<int64_t> strides = Strides(source.info(judge.group().source.output).shape);
  const int64_t element =
      std::inner_product(strides.begin(), strides.end(), first.coordinates.begin(), int64_t{0});
  const auto text = [](const Number& number) {
    return std::visit([](auto value) { return fmt::format("{}", value); }, number);
  };
  std::vector<int64_t> values;
  for (const TensorId id : function.operands)
    values.push_back(LoadInteger(source.info(id).type, source.Read(id).data(),
                                 enumerator.ElementOf(values.size(), element)));
  witness.layer = function.index;
  witness.parameter = fmt::format("the result for the value{} {} is {} and should be {}",
                                  values.size() == 1 ? "" : "s", fmt::join(values, " and "),
                                  text(first.actual), text(first.expected));
}

}  // namespace

std::optional<Proof> ProveElementwise(Judge& judge) {
  const Group& group = judge.group();
  Side& source = judge.source();
  const std::optional<Function> function = FindFunction(group.source, source);
  if (!function || function->operands.size() > 2) return std::nullopt;
  const auto operands = Mapped(function->operands, [&](TensorId id) { return source.info(id); });
  const TensorInfo& result = source.info(function->result);
  const int64_t elements = result.elements(), smaller = operands.back().elements();
  int64_t cases = 1;
  for (const TensorInfo& operand : operands)
    cases *= SizeOf(operand.type) > 2 ? 2 * kMostPairs : CountOf(operand.type);
  if (cases > kMostPairs || elements == 0 || operands[0].elements() != elements ||
      (smaller != elements && function->is_reshaped))
    return std::nullopt;
  const int64_t ours = PeriodOf(group.source, source, elements, smaller);
  const int64_t theirs = PeriodOf(group.compiled, judge.compiled(), elements, smaller);
  if (ours == 0 || theirs == 0) return std::nullopt;
  const int64_t period = function->is_rearranged && theirs > 1 ? elements : std::lcm(ours, theirs);
  const int64_t cost = source.Cost(group.source) + judge.compiled().Cost(group.compiled);
  if (DivideUp(cases, elements / period) > kMostCost / cost) return std::nullopt;
  const std::vector<Origins> origins = Mapped(function->operands, [&](TensorId id) {
    return Origins(source.Within(group.source, id), source);
  });
  if (!AreIndependent(origins, *function, source)) return std::nullopt;

  Enumerator enumerator(operands, result.shape, period);
  Values inputs = InputsInFrame(group.source, source);
  std::optional<Witness> worst;
  bool is_whole = true;
  for (int64_t spent = 0; !enumerator.done() && spent <= 2 * kMostCost; spent += cost) {
    const Values& values = enumerator.Next();
    for (size_t k = 0; k < origins.size(); ++k) origins[k].Place(values[k], inputs);
    std::optional<Witness> witness = judge.Try(inputs);
    is_whole &= judge.compared();
    if (!witness || (worst && witness->found.max_abs <= worst->found.max_abs)) continue;
    if (!function->is_rearranged) NameValues(enumerator, *function, judge, *witness);
    worst = std::move(witness);
  }
  if (worst) return Proof{.witness = std::move(worst)};
  if (!enumerator.done() || !is_whole) return std::nullopt;
  return Proof{.standing = Proof::Standing::kProved,
               .how = fmt::format("for all {} {}", enumerator.cases(),
                                  operands.size() == 1 ? "values" : "pairs of values"),
               .bound = judge.tolerated()};
}

}  // namespace bittrue::verify
