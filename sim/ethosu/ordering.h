// Transfers and kernels run at once, and a kernel overlaps the one before it. This checks that a
// stream's waits and block dependencies keep conflicting accesses apart, by Vela's own rules.
#pragma once

#include <deque>

#include "sim/ethosu/accesses.h"

namespace bittrue::ethosu {

class OrderingCheck {
 public:
  OrderingCheck(const Npu& npu, std::vector<Hazard>& hazards) : npu_(npu), hazards_(hazards) {}

  // In the stream's order. The operations must outlive this.
  void Wait(const Operation& op);
  void Issue(const Operation& op, const Accesses& accesses);

 private:
  struct Unfinished {
    const Operation* op;
    ByteSet reads, writes;
  };
  // A kernel is one operation, or on U85 a chain of them.
  using Queue = std::deque<std::vector<Unfinished>>;

  void CheckConflicts(const Unfinished& later, const Queue& queue, const char* kind,
                      const char* wait);
  void CheckBlockDependency(const Operation& op, const Operation& head, const Operation& previous);

  Npu npu_;
  std::vector<Hazard>& hazards_;
  Queue kernels_, transfers_;
  bool in_chain_ = false;
};

}  // namespace bittrue::ethosu
