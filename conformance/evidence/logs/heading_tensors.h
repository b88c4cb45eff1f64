// Which of a model's tensors a heading can mean, and how well a block's size fits each.
#pragma once

#include "conformance/evidence/logs/log_context.h"
#include "conformance/evidence/tensor_finder.h"

namespace bittrue {

// The words that name a model's tensors and kinds of operator.
class Names {
 public:
  explicit Names(const Program& program);

  bool Contains(std::string_view word) const { return IsOperator(word) || !Tensors(word).empty(); }
  bool IsOperator(std::string_view word) const;
  std::vector<TensorId> Tensors(std::string_view word) const;
  // False if the words name another kind of operator.
  bool Allow(const std::vector<std::string>& words, const Layer& layer) const;

 private:
  TensorFinder finder_;
  std::set<std::string> kinds_;
};

class HeadingTensors {
 public:
  using Ids = std::vector<TensorId>;
  enum class Fit { kNone, kPossible, kExact };
  // What the numbers in a log's headings count.
  enum class Counting { kOperators, kOperatorsFrom1, kTensors, kOutputsFrom1 };
  struct Candidates {
    Ids ids;
    std::string why_none;
    bool holds_no_data = false;  // It names what no layer computes, such as a variable's handle.
  };

  HeadingTensors(const LogContext& context, const Names& names);

  // Every layer's outputs, in order.
  const Ids& slots() const { return slots_; }
  const Layer* WriterOf(TensorId id) const {
    return writers_.contains(id) ? writers_.at(id) : nullptr;
  }
  // The model's inputs or outputs, as the heading says.
  const Ids& Ends(const Heading& heading) const {
    return heading.role == Role::kInput ? program_.inputs : program_.outputs;
  }
  Ids NamedTensors(const Heading& heading) const;
  // The outputs of the layers of the kind that it names.
  const Ids& OfKind(const Heading& heading) const;
  // For a heading with an index or a tensor's name.
  const Candidates& CandidatesOf(const LogBlock& block, Counting counting) const;

  Fit FitOf(const LogBlock& block, TensorId id) const;
  // A time, an address, a count or a class, unless its tensor is as small.
  bool IsOneNumber(const LogBlock& block) const;
  // It takes no turn among the blocks that follow the order of the layers or the outputs.
  bool IsAside(const LogBlock& block) const;

 private:
  using Role = Heading::Role;
  using Caveat = Heading::Caveat;

  Candidates WithIndex(int64_t index) const;
  Candidates InFile(int64_t op, int64_t index) const;
  Candidates OfLayer(const Heading& heading, int64_t index) const;
  Candidates OfHeading(const LogBlock& block, Counting counting) const;

  const LogContext& context_;
  const Program& program_;
  const Log& log_;
  const Names& names_;
  std::multimap<int64_t, const Layer*> layers_;
  std::map<int64_t, TensorId> tensors_;
  std::map<TensorId, const Layer*> writers_;
  Ids slots_;
  bool tensors_count_outputs_ = false;  // As in "Output tensor 0".
  // A log repeats its headings.
  mutable std::map<std::pair<int, Counting>, Candidates> candidates_;
  mutable std::map<std::string, Ids> named_;
  mutable std::map<std::vector<std::string>, Ids> of_kind_;
};

}  // namespace bittrue
