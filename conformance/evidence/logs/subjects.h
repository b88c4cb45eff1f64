// Which tensor each block of a log holds.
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

struct BlockSubject {
  enum class Standing : uint8_t {
    kNone,  // It is in the account already, as noise or unread.
    kStated,
    kGuessed,   // If its values are unrelated to the simulation's, the guess is at fault.
    kIfAgrees,  // It may be something else, so it can confirm but not contradict.
  };

  TensorId tensor = kNoTensor;
  Standing standing = Standing::kNone;
  bool joined = false;  // It holds all of the model's inputs or outputs, from `tensor` on.
};

// One for each block. `named` is the tensor that the file's name gives, if any, and `singled_out`
// says that the user named the file. It may regroup blocks that have no heading.
std::vector<BlockSubject> FindSubjects(LogContext& context, const Names& names, MatchBy match,
                                       TensorId named, bool singled_out);

}  // namespace bittrue
