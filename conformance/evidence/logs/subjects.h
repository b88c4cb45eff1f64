// Which tensor each block of a log holds.
#pragma once

#include "conformance/evidence/logs/heading_tensors.h"

namespace bittrue {

struct BlockSubject {
  enum class Standing : uint8_t {
    kNone,  // It is in the account already, as noise or unread.
    kStated,
    kGuessed,   // If its values are unrelated to the simulation's, the guess is at fault.
    kIfAgrees,  // It may be something else, so it can confirm but not contradict.
  };

  TensorId tensor = kNoTensor;
  Standing standing = Standing::kNone;
  bool joined = false;         // It holds all of the model's inputs or outputs, from `tensor` on.
  bool holds_no_data = false;  // Its heading names what no layer computes.
};

// One for each block. `named` is the tensor that the file's name gives, if any, and `singled_out`
// says that the user named the file. It may regroup blocks that have no heading.
std::vector<BlockSubject> FindSubjects(LogContext& context, const Names& names, MatchBy match,
                                       TensorId named, bool singled_out);

}  // namespace bittrue
