// Vela's known faults by which two things get one place in memory, one thing gets two, or things
// happen in the wrong order.
#include "conformance/targets/ethosu/vela_faults.h"
#include "sim/ethosu/accesses.h"

namespace bittrue::vela {
namespace {

ethosu::ByteSet BytesOfMap(const ethosu::FeatureMap& map) {
  ethosu::ByteSet bytes;
  bytes.Add(map, map.whole());
  return bytes;
}

// Empty for a tensor of the compiled model's main graph that is not in the arena.
ethosu::ByteSet ArenaBytes(const ethosu::Plan& plan, int tensor) {
  ethosu::ByteSet bytes;
  const auto size = static_cast<int64_t>(plan.model->subgraphs[0].tensors[tensor].info.bytes());
  if (const auto address = plan.layout.AddressOf(0, tensor)) bytes.Add({*address, *address + size});
  return bytes;
}

bool WritesInto(const ethosu::Operation& op, const ethosu::ByteSet& bytes, const Suspect& s) {
  std::vector<Hazard> known;
  return ethosu::AccessesOf(op, s.npu(), known).writes.FirstShared(bytes).has_value();
}

bool ReadsFrom(const ethosu::Operation& op, const ethosu::ByteSet& bytes, const Suspect& s) {
  std::vector<Hazard> known;
  return ethosu::AccessesOf(op, s.npu(), known).data.FirstShared(bytes).has_value();
}

// The reads and assignments of each resource variable, in order.
std::map<std::string, std::vector<std::string>> UsesOfVariables(const graph::Subgraph& graph) {
  std::map<int, std::string> names;
  std::map<std::string, std::vector<std::string>> uses;
  for (const graph::Operator& op : graph.operators) {
    if (op.name == "VAR_HANDLE" && !op.outputs.empty()) names[op.outputs[0]] = op.options.resource;
    if (Suspect::Is(&op, {"READ_VARIABLE", "ASSIGN_VARIABLE"}) && !op.inputs.empty())
      uses[names[op.inputs[0]]].push_back(op.name);
  }
  return uses;
}

// Where the NPU keeps resource variables, each subgraph has tensors named after them.
std::set<std::pair<int, ethosu::Address>> PlacesOfVariable(const ethosu::Plan& plan,
                                                           const std::string& name, bool in_main) {
  const std::string suffix = ":" + name.substr(name.find('/') + 1);  // Without its container.
  std::set<std::pair<int, ethosu::Address>> places;
  for (const auto& [id, address] : plan.layout.addresses) {
    const TensorInfo& info = plan.model->subgraphs[id.first].tensors[id.second].info;
    if ((id.first == 0) == in_main && info.name.ends_with(suffix))
      places.emplace(id.second, address);
  }
  return places;
}

bool VariableStartsElsewhere(const Suspect& s) {
  if (!s.Is({"READ_VARIABLE"})) return false;
  return std::ranges::any_of(UsesOfVariables(s.graph), [&](const auto& entry) {
    const auto used = PlacesOfVariable(s.plan, entry.first, true);
    const auto started = PlacesOfVariable(s.plan, entry.first, false);
    return !used.empty() && !started.empty() && used.begin()->second != started.begin()->second;
  });
}

// A variable is used before CALL_ONCE, and this changes what it holds.
bool InitialiserComesLate(const graph::Model& model) {
  const graph::Subgraph& main = model.subgraphs[0];
  const auto call = std::ranges::find(main.operators, "CALL_ONCE", &graph::Operator::name);
  if (call == main.operators.end()) return false;
  const auto is_before = [&](const char* name) {
    return std::ranges::find(main.operators, name, &graph::Operator::name) < call;
  };
  // Until then, each byte of a variable holds its zero point.
  const auto is_not_blank = [](const graph::Tensor& tensor) {
    const int32_t blank = tensor.info.zero_point();
    return std::ranges::any_of(tensor.data,
                               [&](uint8_t byte) { return byte != static_cast<uint8_t>(blank); });
  };
  return is_before("ASSIGN_VARIABLE") ||
         (is_before("READ_VARIABLE") &&
          std::ranges::any_of(model.subgraphs.at(call->options.subgraphs[0]).tensors,
                              is_not_blank));
}

bool VariablesAreOutOfOrder(const Suspect& s) {
  if (!s.Is({"READ_VARIABLE"})) return false;
  const auto on_cpu = UsesOfVariables(s.plan.model->subgraphs[0]);
  for (const auto& [name, uses] : UsesOfVariables(s.graph)) {
    if (on_cpu.contains(name) && on_cpu.at(name) != uses) return true;
    const auto places = PlacesOfVariable(s.plan, name, true);
    if (places.empty() || uses[0] != "READ_VARIABLE") continue;
    const ethosu::ByteSet bytes = ArenaBytes(s.plan, places.begin()->first);
    bool is_assigned_first = false;
    // The main graph's streams come first.
    s.Any([&](const ethosu::Operation& op) {
      return ReadsFrom(op, bytes, s) || (is_assigned_first = WritesInto(op, bytes, s));
    });
    if (is_assigned_first) return true;
  }
  return InitialiserComesLate(*s.plan.model);
}

bool StateIsNeverWritten(const Suspect& s) {
  if (!s.Is({"UNIDIRECTIONAL_SEQUENCE_LSTM"})) return false;
  for (const auto& [id, call] : s.plan.layout.calls) {
    for (const int tensor : call.inputs) {
      if (id.first != 0 || !s.plan.model->subgraphs[0].tensors[tensor].is_variable) continue;
      const ethosu::ByteSet bytes = ArenaBytes(s.plan, tensor);
      if (s.Any([&](const ethosu::Operation& op) { return ReadsFrom(op, bytes, s); }) &&
          !s.Any([&](const ethosu::Operation& op) { return WritesInto(op, bytes, s); }))
        return true;
    }
  }
  return false;
}

// Two tensors in NHCWB16 that one operation reads start apart, and yet share bytes.
bool OperandsOverlap(const Suspect& s) {
  return s.Any([&](const ethosu::Operation& op) {
    const auto& first = op.operands[0].map;
    const auto& second = op.operands[1].map;
    return op.code == ethosu::code::kElementwise && first && second && first->bricks &&
           second->bricks && first->start() != second->start() &&
           std::cmp_equal(op.output.elements(), s.In().info.elements()) &&
           BytesOfMap(*first).FirstShared(BytesOfMap(*second));
  });
}

// One stream writes an input of the suspect in NHCWB16, and a later one reads it as NHWC.
bool StreamsDisagreeOnLayout(const Suspect& s) {
  const auto is_input = [&](const ethosu::FeatureMap& map) {
    for (size_t k = 0; k < s.op.inputs.size(); ++k) {
      const Shape& shape = s.In(k).info.shape;
      if (shape.size() == 4 && shape[2] == map.width && shape[3] == map.depth) return true;
    }
    return false;
  };
  std::set<std::tuple<ethosu::Address, int>> left_in_bricks;
  for (const auto& [id, stream] : s.plan.streams) {
    std::set<ethosu::Address> inputs, outputs;
    for (const auto& [tensors, places] :
         {std::pair{&stream.call->inputs, &inputs}, std::pair{&stream.call->outputs, &outputs}}) {
      for (const int tensor : *tensors)
        places->insert(s.plan.layout.AddressOf(id.first, tensor).value_or(-1));
    }
    std::map<ethosu::Address, const ethosu::FeatureMap*> last_written;
    for (const ethosu::Operation& op : stream.operations) {
      if (!op.is_kernel()) continue;
      for (const ethosu::FeatureMap* map : ethosu::InputMaps(op)) {
        if (!map->bricks && map->depth != 16 && inputs.contains(map->start()) &&
            !last_written.contains(map->start()) &&
            left_in_bricks.contains({map->start(), map->depth}) && is_input(*map))
          return true;
      }
      last_written[op.output.start()] = &op.output;
    }
    for (const auto& [start, map] : last_written) {
      if (map->bricks && outputs.contains(start)) left_in_bricks.emplace(start, map->depth);
    }
  }
  return false;
}

}  // namespace

std::span<const SignedFault> MemoryFaults() {
  static const std::vector<SignedFault> kAll = {
      {{"variables", "", "4.1-5.2", "Resource variables",
        "a variable is assigned before its old value is read, or used before CALL_ONCE",
        "Pass the state as an input and an output of the model."},
       VariablesAreOutOfOrder},
      {{"variable_addresses", "", "5.2", "Several resource variables on U85",
        "CALL_ONCE writes their first values at each other's addresses",
        "Pass the state as an input and an output of the model."},
       VariableStartsElsewhere},
      {{"lstm_state_lost", "", "4.3-5.0", "UNIDIRECTIONAL_SEQUENCE_LSTM with dedicated SRAM",
        "the state is copied to fast scratch and never back, so each frame starts afresh"},
       StateIsNeverWritten},
      {{"reshaped_temporaries", "", "4.3-4.5", "PRELU before a RESHAPE",
        "its temporary tensors are sized as the reshaped one, and overlap"},
       OperandsOverlap},
      {{"bricks_between_streams", "3.0", "",
        "A tensor is read by the NPU both before and after a CPU operator",
        "one stream writes it in NHCWB16, and the next reads it as NHWC"},
       StreamsDisagreeOnLayout},
  };
  return kAll;
}

}  // namespace bittrue::vela
