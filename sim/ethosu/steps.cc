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

}  // namespace

std::shared_ptr<const Routines> MakeRoutines(const Plan& plan, InstructionSet set) {
  auto routines = std::make_shared<Routines>();
  RoutineMaker maker(set);
  for (const auto& [id, stream] : plan.streams) {
    std::vector<Routine>& list = (*routines)[id];
    for (const Operation& op : stream.operations) list.push_back(maker.Make(op));
  }
  return routines;
}

StepMaker::StepMaker(const Plan& plan, const Routines& routines, Program& program)
    : routines_(routines), program_(program) {
  size_t end = 0;
  for (int space = kArena; space < kSpaces; ++space) {
    starts_[space] = end;
    end += RoundUp<size_t>(space == kArena ? plan.arena_bytes() : plan.history.size(space), 64);
  }
  memory_ = program.AddTensor(
      {{"arena", ElementType::kUint8}, -1, plan.carries_state ? Storage::kState : Storage::kArena});
  program.pinned.push_back(memory_);
  for (const auto& [id, stream] : plan.streams) {
    for (size_t i = 0; i < stream.operations.size(); ++i) {
      if (!routines.at(id)[i].may_fault) continue;
      Hazard hazard = FaultOf(stream.operations[i]);
      hazard.advice = AdviceFor(hazard);
      program.watched_hazards.push_back({std::move(hazard), memory_, end});
      fault_flags_[&routines.at(id)[i]] = end++;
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
  return [starts = starts_, constants](const void* data) {
    Memory memory;
    for (int space = kArena; space < kSpaces; ++space)
      memory.spaces[space] = static_cast<uint8_t*>(const_cast<void*>(data)) + starts[space];
    memory.spaces[kConstants] = constants;
    return memory;
  };
}

Step StepMaker::Run(const Stream& stream, int operation) const {
  const Routine& routine = routines_.at(stream.id)[operation];
  const auto run =
      [&routine, bind = Binder(stream), place = stream.operations[operation].Describe(),
       flag = routine.may_fault ? fault_flags_.at(&routine) : 0](const Operands& operands) {
        const bool sound = AtPlace(place, [&] {
          return routine.run(bind(operands.outputs[0]), static_cast<uint8_t*>(operands.scratch),
                             operands.workers);
        });
        if (!sound) operands.Output<uint8_t>()[flag] = 1;
      };
  return {{run, routine.scratch_bytes}, {}, {memory_}};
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
                        const Piece& piece) const {
  const auto collect = [&assembly, &piece, bind = Binder(stream)](const Operands& operands) {
    Gather(piece.map, bind(operands.inputs[0]),
           operands.Output<uint8_t>() + Corner(assembly, piece), {assembly.width, assembly.depth});
  };
  return {
      .kernel = {collect}, .inputs = {memory_}, .outputs = {tensor}, .only_when_observed = true};
}

}  // namespace bittrue::ethosu
