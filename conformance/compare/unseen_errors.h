// How far a right device may be from the simulation, through rules that are not modelled.
#pragma once

#include <map>
#include <optional>

#include "sim/session.h"

namespace bittrue {

// Of the layer alone, for the values that the session has just given it.
std::optional<ErrorBound> OwnBound(const Layer& layer, const Session& session);

// The tensors that may hold such an error, and whose values the device did not show.
class UnseenErrors {
 public:
  explicit UnseenErrors(const Program& program) : program_(program) {}

  void StartFrame() { is_unlimited_.clear(); }
  void Add(TensorId id, bool is_unlimited) { is_unlimited_[id] = is_unlimited; }
  void AddToState(bool is_unlimited) { in_state_ = is_unlimited || in_state_.value_or(false); }
  // Any error in that tensor then lasts to later frames.
  void CarryIntoState(TensorId id);
  bool contains(TensorId id) const { return is_unlimited_.contains(id); }

  // `bound`, with what the errors in the layer's inputs and state may add to that output.
  std::optional<ErrorBound> Widened(std::optional<ErrorBound> bound, const Layer& layer,
                                    TensorId output) const;

 private:
  const Program& program_;
  std::map<TensorId, bool> is_unlimited_;
  std::optional<bool> in_state_;  // Whether it is unlimited, if there is one.
};

}  // namespace bittrue
