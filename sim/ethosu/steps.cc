#include "sim/ethosu/steps.h"

#include "base/error.h"
#include "sim/ethosu/advice.h"

namespace bittrue::ethosu {
namespace {

Hazard FaultOf(const Operation& op) {
  if (op.is_transfer()) {
    return {
        "index_out_of_range",
        fmt::format("{} meets an index outside 0..{}", op.Describe(), op.transfer.largest_index),
        op.offset};
  }
  return {"accumulator_overflow",
          fmt::format("a sum of {} overflows the {} bits that the command at offset {} selects, "
                      "and what the NPU then does is unknown",
                      op.Describe(), op.accumulator_bits, op.accumulator_set_at),
          op.offset, op.accumulator_set_at};
}

size_t Corner(const Assembly& assembly, const Piece& piece) {
  return ((int64_t{piece.y} * assembly.width + piece.x) * assembly.depth + piece.c) *
         SizeOf(assembly.type());
}

// A hazard may mean that a map leaves its region, which the proofs do not allow for.
bool TakesShortcuts(const Plan& plan, InstructionSet set) {
  return set != InstructionSet::kReference && plan.hazards.empty();
}

// Then the frame's writes are those that the plan has followed, each once.
bool IsStraight(const Plan& plan) {
  return !plan.carries_state && plan.streams.rbegin()->first.first == 0;
}

}  // namespace

std::shared_ptr<const Routines> MakeRoutines(const Plan& plan, const Assemblies& assemblies,
                                             InstructionSet set) {
  auto routines = std::make_shared<Routines>();
  ComputationMaker maker(set);
  for (const auto& [id, stream] : plan.streams) {
    const bool is_quick = TakesShortcuts(plan, set) && id.first == 0;
    std::vector<Task> tasks =
        TasksOf(stream, is_quick ? assemblies.at(id.second) : std::span<const Assembly>());
    Routes routes = is_quick && IsStraight(plan) ? Forward(stream, tasks) : Routes(tasks.size());
    Schedule& schedule = (*routines)[id];
    schedule.forwarded_bytes = routes.bytes;
    schedule.of_operation.resize(stream.operations.size());
    for (size_t i = 0; i < tasks.size(); ++i) {
      Schedule::Entry& entry =
          schedule.entries.emplace_back(std::move(tasks[i]), routes.of_task[i], maker);
      for (const int index : entry.task.members) schedule.of_operation[index] = &entry;
    }
  }
  return routines;
}

Schedule::Entry::Entry(Task its_task, const Route& its_route, ComputationMaker& maker)
    : task(std::move(its_task)),
      route(its_route),
      computation(maker.Make(*task.op, task.slices)),
      alone(*task.op, computation, PlacesOf(*task.op)),
      in_frame(*task.op, computation, route.PlacesOf(*task.op)) {}

StepMaker::StepMaker(const Plan& plan, const Routines& routines, Program& program)
    : routines_(routines), program_(program) {
  size_t end = 0;
  for (int space = kArena; space < kSpaces; ++space) {
    (*starts_)[space] = end;
    end += RoundUp<size_t>(space == kArena ? plan.arena_bytes() : plan.history.size(space), 64);
  }
  memory_ = program.AddTensor(
      {{"arena", ElementType::kUint8}, -1, plan.carries_state ? Storage::kState : Storage::kArena});
  program.pinned.push_back(memory_);
  for (const auto& [id, stream] : plan.streams) {
    for (const Schedule::Entry& entry : routines.at(id).entries) {
      if (!entry.alone.may_fault()) continue;
      Hazard hazard = FaultOf(*entry.task.op);
      hazard.advice = AdviceFor(hazard);
      program.watched_hazards.push_back({std::move(hazard), memory_, end});
      fault_flags_[&entry.task] = end++;
    }
  }
  program.tensors[memory_].info.shape = CheckedShape({static_cast<int64_t>(end)});
  Bytes initial;
  for (const auto& [address, bytes] : plan.initial_state) {
    initial.resize(std::max(initial.size(), Position(address) + bytes.size()));
    std::copy(bytes.begin(), bytes.end(), initial.data() + Position(address));
  }
  program.tensors[memory_].data = program.Keep(std::move(initial));
}

auto StepMaker::Binder(const Stream& stream) const {
  // Nothing writes through it: a region of constants has no size for writing.
  auto* constants = const_cast<uint8_t*>(stream.call->constants.data());
  return [starts = starts_, constants](const void* data, void* forwarded = nullptr) {
    return Memory{static_cast<uint8_t*>(const_cast<void*>(data)), starts.get(), constants,
                  static_cast<uint8_t*>(forwarded)};
  };
}

Step StepMaker::StepOf(const Stream& stream, const Task& task, const Routine& routine,
                       size_t forwarded_bytes) const {
  const auto run = [&routine, &op = *task.op, forwarded_bytes, bind = Binder(stream),
                    flag = routine.may_fault() ? fault_flags_.at(&task)
                                               : 0](const Operands& operands) {
    auto* scratch = static_cast<uint8_t*>(operands.scratch);
    try {
      if (!routine.Run(bind(operands.outputs[0], scratch), scratch + forwarded_bytes,
                       operands.workers))
        operands.Output<uint8_t>()[flag] = 1;
    } catch (Error& error) {
      error.AddPlace(op.Describe());
      throw;
    }
  };
  return {{run, forwarded_bytes + routine.scratch_bytes()}, {}, {memory_}};
}

int StepMaker::LastOfTask(const Stream& stream, int operation) const {
  return routines_.at(stream.id).of_operation[operation]->task.members.back();
}

void StepMaker::Run(const Stream& stream, int operation, std::vector<Step>& steps) const {
  if (operation != LastOfTask(stream, operation)) return;
  const Schedule& schedule = routines_.at(stream.id);
  const Schedule::Entry& entry = *schedule.of_operation[operation];
  steps.push_back(StepOf(stream, entry.task, entry.in_frame, schedule.forwarded_bytes));
  if (const std::optional<FeatureMap>& result = entry.route.output) {
    const auto write = [&map = entry.task.op->output, from = result->start(),
                        bind = Binder(stream)](const Operands& operands) {
      const Memory memory = bind(operands.outputs[0], operands.scratch);
      Scatter(map, memory, memory.At(from));
    };
    steps.push_back({{write, schedule.forwarded_bytes}, {}, {memory_}});
  }
  steps.back().only_when_observed = !entry.route.must_write;
}

Step StepMaker::RunAlone(const Stream& stream, int operation) const {
  const Schedule::Entry& entry = *routines_.at(stream.id).of_operation[operation];
  return StepOf(stream, entry.task, entry.alone, 0);
}

Step StepMaker::Store(TensorId tensor, Address address) const {
  const auto store = [at = Position(address),
                      bytes = program_.info(tensor).bytes()](const Operands& operands) {
    std::copy_n(operands.Input<uint8_t>(), bytes, operands.Output<uint8_t>() + at);
  };
  return {{store}, {tensor}, {memory_}};
}

Step StepMaker::Load(TensorId tensor, Address address) const {
  const auto load = [at = Position(address),
                     bytes = program_.info(tensor).bytes()](const Operands& operands) {
    std::copy_n(operands.Input<uint8_t>() + at, bytes, operands.Output<uint8_t>());
  };
  return {{load}, {memory_}, {tensor}};
}

Step StepMaker::Inject(const Stream& stream, TensorId tensor, const Assembly& assembly,
                       const Piece& piece) const {
  const auto inject = [&assembly, &piece, bind = Binder(stream)](const Operands& operands) {
    Scatter(piece.map, bind(operands.outputs[0]),
            operands.Input<uint8_t>() + Corner(assembly, piece), {assembly.width, assembly.depth});
  };
  return {{inject}, {tensor}, {memory_}};
}

Step StepMaker::Collect(const Stream& stream, TensorId tensor, const Assembly& assembly,
                        std::span<const Piece> pieces) const {
  const auto collect = [&assembly, pieces, bind = Binder(stream)](const Operands& operands) {
    const Memory memory = bind(operands.inputs[0]);
    for (const Piece& piece : pieces) {
      Gather(piece.map, memory, operands.Output<uint8_t>() + Corner(assembly, piece),
             {assembly.width, assembly.depth});
    }
  };
  return {
      .kernel = {collect}, .inputs = {memory_}, .outputs = {tensor}, .only_when_observed = true};
}

}  // namespace bittrue::ethosu
