#include "conformance/evidence/logs/heading_tensors.h"

#include <algorithm>

#include "base/error.h"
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

std::vector<TensorId> Nth(const std::vector<TensorId>& ids, int64_t n) {
  return n >= 0 && n < std::ssize(ids) ? std::vector{ids[n]} : std::vector<TensorId>();
}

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

HeadingTensors::HeadingTensors(const LogContext& context, const Names& names)
    : context_(context), program_(context.program), log_(context.log), names_(names) {
  for (const Layer& layer : program_.layers) {
    layers_.emplace(layer.index, &layer);
    for (const TensorId id : layer.outputs) writers_.emplace(slots_.emplace_back(id), &layer);
  }
  for (TensorId id = 0; id < std::ssize(program_.tensors); ++id)
    tensors_.emplace(program_.tensors[id].index, id);
  tensors_count_outputs_ = std::ranges::any_of(log_.headings, [&](const Heading& heading) {
    const auto found = tensors_.find(heading.tensor.value_or(-1));
    return heading.role == Role::kOutput && !heading.layer && heading.tensor &&
           heading.tensor < std::ssize(program_.outputs) &&
           (found == tensors_.end() || !writers_.contains(found->second));
  });
}

bool HeadingTensors::IsOneNumber(const LogBlock& block) const {
  return block.numbers == 1 && block.crc_bytes == 0 && block.on_heading &&
         !log_.HeadingOf(block).indices && !(log_.unfinished && block.last_line == log_.last_line);
}

bool HeadingTensors::IsAside(const LogBlock& block) const {
  const Heading& heading = log_.HeadingOf(block);
  const auto fits = [&](TensorId id) { return FitOf(block, id) == Fit::kExact; };
  return heading.caveat > Caveat::kRemark ||
         ((IsOneNumber(block) || (heading.loose && block.numbers < 8 && block.crc_bytes == 0)) &&
          (heading.loose || std::ranges::none_of(Ends(heading), fits)));
}

HeadingTensors::Fit HeadingTensors::FitOf(const LogBlock& block, TensorId id) const {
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
  return numbers <= bytes + 16 ||
                 (elements > 0 && numbers % elements == 0 && numbers / elements <= context_.frames)
             ? Fit::kPossible
             : Fit::kNone;
}

HeadingTensors::Ids HeadingTensors::NamedTensors(const Heading& heading) const {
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

const HeadingTensors::Ids& HeadingTensors::OfKind(const Heading& heading) const {
  const auto [entry, is_new] = of_kind_.try_emplace(heading.names);
  for (size_t k = 0; is_new && k < slots_.size(); ++k) {
    if (names_.Allow(heading.names, *writers_.at(slots_[k]))) entry->second.push_back(slots_[k]);
  }
  return entry->second;
}

HeadingTensors::Candidates HeadingTensors::WithIndex(int64_t index) const {
  const auto found = tensors_.find(index);
  if (found == tensors_.end()) return {{}, fmt::format("there is no tensor {}", index)};
  return {{found->second}};
}

HeadingTensors::Candidates HeadingTensors::InFile(int64_t op, int64_t index) const {
  if (program_.file_tensors.empty()) return WithIndex(index);
  const auto found = program_.file_tensors.find({op, index});
  if (found == program_.file_tensors.end())
    return {{}, fmt::format("the model's file does not have tensor {} there", index)};
  return found->second == kNoTensor ? Candidates{.holds_no_data = true}
                                    : Candidates{{found->second}};
}

HeadingTensors::Candidates HeadingTensors::OfLayer(const Heading& heading, int64_t index) const {
  Candidates found{{}, fmt::format("there is no layer {}", index)};
  const Ids named = NamedTensors(heading);
  for (auto [entry, end] = layers_.equal_range(index); entry != end; ++entry) {
    const Layer& layer = *entry->second;
    Ids own = heading.role == Role::kInput ? layer.inputs : layer.outputs;
    found.holds_no_data = own.empty();
    const auto is_it = [&](TensorId id) { return program_.tensors[id].index == heading.tensor; };
    if (heading.tensor && (*heading.tensor >= std::ssize(own) || std::ranges::any_of(own, is_it))) {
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

HeadingTensors::Candidates HeadingTensors::OfHeading(const LogBlock& block,
                                                     Counting counting) const {
  const Heading& heading = log_.HeadingOf(block);
  if (heading.file_operator && heading.tensor)
    return InFile(*heading.file_operator, *heading.tensor);
  if (heading.layer || heading.number) {
    const int64_t number = heading.layer.value_or(heading.number.value_or(0));
    if (counting == Counting::kOutputsFrom1)
      return {Nth(program_.outputs, number - 1), "the model has no such output"};
    if (counting == Counting::kTensors) return WithIndex(number);
    return OfLayer(heading, number - (counting == Counting::kOperatorsFrom1 ? 1 : 0));
  }
  Candidates indexed = heading.tensor ? WithIndex(*heading.tensor) : Candidates();
  if (const Ids named = NamedTensors(heading); !named.empty())
    return !indexed.ids.empty() && std::ranges::count(named, indexed.ids[0]) > 0
               ? indexed
               : Candidates{named};
  // "Output tensor 0" counts the model's outputs, unless tensor 0 is one of a layer.
  const bool fits = !indexed.ids.empty() &&
                    !(tensors_count_outputs_ && heading.role == Role::kOutput) &&
                    writers_.contains(indexed.ids[0]) == (heading.role == Role::kOutput) &&
                    program_.tensors[indexed.ids[0]].storage == Storage::kArena &&
                    FitOf(block, indexed.ids[0]) == Fit::kExact;
  if (heading.tensor &&
      (heading.role == Role::kUnstated || fits || *heading.tensor >= std::ssize(Ends(heading))))
    return indexed;
  return {Nth(Ends(heading), heading.tensor.value_or(heading.slot.value_or(0))),
          "the model has no such input or output"};
}

const HeadingTensors::Candidates& HeadingTensors::CandidatesOf(const LogBlock& block,
                                                               Counting counting) const {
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

}  // namespace bittrue
