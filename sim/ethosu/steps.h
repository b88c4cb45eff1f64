// The steps of a Program that work on the modelled memory, which is one tensor of that Program.
#pragma once

#include "sim/ethosu/assembly.h"
#include "sim/ethosu/execute.h"

namespace bittrue::ethosu {

// The routines of all operations, made once for every Program of one model.
using Routines = std::map<Id, std::vector<Routine>>;
std::shared_ptr<const Routines> MakeRoutines(const Plan& plan, InstructionSet set);

class StepMaker {
 public:
  // Adds the memory, and the hazards that only running can show, to `program`.
  StepMaker(const Plan& plan, const Routines& routines, Program& program);

  TensorId memory() const { return memory_; }
  // Where an address lies in that tensor. The arena comes first.
  size_t Position(Address address) const { return starts_[SpaceOf(address)] + OffsetOf(address); }

  Step Run(const Stream& stream, int operation) const;
  // Between a tensor and its place in memory.
  Step Store(TensorId tensor, Address address) const;
  Step Load(TensorId tensor, Address address) const;
  // Between an assembly's tensor and the place of one piece.
  Step Inject(const Stream& stream, TensorId tensor, const Assembly& assembly,
              const Piece& piece) const;
  Step Collect(const Stream& stream, TensorId tensor, const Assembly& assembly,
               const Piece& piece) const;

 private:
  // From the memory tensor's data to the memories of a stream.
  auto Binder(const Stream& stream) const;

  const Routines& routines_;
  const Program& program_;
  TensorId memory_;
  std::array<size_t, kSpaces> starts_{};
  std::map<const Routine*, size_t> fault_flags_;
};

}  // namespace bittrue::ethosu
