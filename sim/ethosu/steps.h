// The steps of a Program that work on the modelled memory, which is one tensor of that Program.
#pragma once

#include "sim/ethosu/assembly.h"
#include "sim/ethosu/forwarding.h"

namespace bittrue::ethosu {

// The routines of one stream.
struct Schedule {
  struct Entry {
    Entry(Task its_task, const Route& its_route, ComputationMaker& maker);
    Entry(const Entry&) = delete;  // Its routines point into it.

    Task task;
    Route route;
    Computation computation;
    Routine alone;     // On the modelled memory only.
    Routine in_frame;  // With forwarding.
  };

  std::deque<Entry> entries;
  std::vector<const Entry*> of_operation;  // Null for one that does no work.
  size_t forwarded_bytes = 0;
};

// Made once for every Program of one model.
using Routines = std::map<Id, Schedule>;
std::shared_ptr<const Routines> MakeRoutines(const Plan& plan, const Assemblies& assemblies,
                                             InstructionSet set);

class StepMaker {
 public:
  // Adds the memory, and the hazards that only running can show, to `program`.
  StepMaker(const Plan& plan, const Routines& routines, Program& program);

  TensorId memory() const { return memory_; }
  // Where an address lies in that tensor. The arena comes first.
  size_t Position(Address address) const {
    return (*starts_)[SpaceOf(address)] + OffsetOf(address);
  }

  // The last of the operations that run as one with this one.
  int LastOfTask(const Stream& stream, int operation) const;
  // Adds an operation's steps in the frame. Those of a task come with its last operation.
  void Run(const Stream& stream, int operation, std::vector<Step>& steps) const;
  // Runs the operation's whole task, on the modelled memory alone.
  Step RunAlone(const Stream& stream, int operation) const;
  // Between a tensor and its place in memory.
  Step Store(TensorId tensor, Address address) const;
  Step Load(TensorId tensor, Address address) const;
  // Between an assembly's tensor and the places of its pieces.
  Step Inject(const Stream& stream, TensorId tensor, const Assembly& assembly,
              const Piece& piece) const;
  Step Collect(const Stream& stream, TensorId tensor, const Assembly& assembly,
               std::span<const Piece> pieces) const;

 private:
  // From the memory tensor's data to the memories of a stream.
  auto Binder(const Stream& stream) const;
  // Its scratch starts with so many bytes of forwarded results.
  Step StepOf(const Stream& stream, const Task& task, const Routine& routine,
              size_t forwarded_bytes) const;

  const Routines& routines_;
  const Program& program_;
  TensorId memory_;
  std::shared_ptr<Memory::Starts> starts_ = std::make_shared<Memory::Starts>();
  std::map<const Task*, size_t> fault_flags_;
};

}  // namespace bittrue::ethosu
