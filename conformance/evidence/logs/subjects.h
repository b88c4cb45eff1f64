// Which tensor each block of a log holds, and the steps from there to dumps.
#pragma once

#include "conformance/evidence/logs/heading_tensors.h"
#include "conformance/evidence/logs/log_context.h"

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

  void Doubt() { standing = std::max(standing, Standing::kGuessed); }
};

// One for each block. `named` is the tensor that the file's name gives, if any, and `singled_out`
// says that the user named the file. It may regroup blocks that have no heading.
std::vector<BlockSubject> FindSubjects(LogContext& context, const Names& names, MatchBy match,
                                       TensorId named, bool singled_out);

// A block may be weights, expected values or a summary, and not the device's values at all.
// Lowers the standing of doubtful blocks, and puts those without a tensor in the account.
// `reasons` says why the search found none for a block.
void WeighCaveats(LogContext& context, const HeadingTensors& tensors,
                  const std::map<size_t, std::string>& reasons,
                  std::vector<BlockSubject>& subjects);

// A text whose values have no headings: a file named after a tensor, or one given by itself.
// Heads such values as outputs, and regroups them to suit. Returns true if they are those of
// `named`, the tensor that the file's name gives. That may be kNoTensor.
bool HeadUnheadedBlocks(LogContext& context, TensorId named, bool singled_out);

// Makes dumps of every block that has a tensor. `named_frame` is the one that the file's name
// gives.
void CutBlocks(LogContext& context, const std::vector<BlockSubject>& subjects,
               std::optional<int64_t> named_frame);

}  // namespace bittrue
