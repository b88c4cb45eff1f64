// Branches, loops, composites and resource variables. A called subgraph's steps join its caller's
// layer.
#include "sim/graph/op.h"
#include "sim/graph/operators.h"

namespace bittrue::graph {
namespace {

using Values = std::vector<Value*>;

Values InputsFrom(const Op& op, int first) {
  Values values;
  for (int i = first; i < op.input_count(); ++i) values.push_back(&op.InValue(i));
  return values;
}

// Copies data; a handle passes on its name instead.
void Pass(const Op& op, const Value& from, Value& to) {
  Require(from.stored->is_resource == to.stored->is_resource, "a resource is passed as a tensor");
  if (!to.stored->is_resource) return op.EmitCopy(from.id, to.id);
  if (!to.resource.empty() && to.resource != from.resource) {
    Refuse("a handle that names different variables at run time is not supported");
  }
  to.resource = from.resource;
}

// Lowers a subgraph on `arguments` and gives `use` its results.
void Call(const Op& op, int subgraph, const Values& arguments,
          const std::function<void(const Values&)>& use, bool passes_constants = false) {
  AtPlace(fmt::format("subgraph {}", subgraph), [&] {
    Graph callee(op.graph().lowering(), subgraph, op.graph().depth() + 1);
    Require(callee.input_count() == arguments.size(), "expected {} arguments, found {}",
            callee.input_count(), arguments.size());
    for (size_t k = 0; k < arguments.size(); ++k) {
      Value& parameter = callee.BindInput(k, op.program().info(arguments[k]->id).shape);
      const ProgramTensor& argument = op.program().tensors[arguments[k]->id];
      ProgramTensor& bound = op.program().tensors[parameter.id];
      if (passes_constants && argument.storage == Storage::kConstant &&
          argument.info.type == bound.info.type) {
        bound.storage = Storage::kConstant;
        bound.data = argument.data;
      } else {
        Pass(op, *arguments[k], parameter);
      }
      if (passes_constants) parameter.known = arguments[k]->known;
    }
    callee.LowerOperators();
    use(callee.Outputs());
  });
}

void StoreOutputs(Op& op, const Values& results) {
  Require(std::ssize(results) == op.output_count(), "expected {} results, found {}",
          op.output_count(), results.size());
  for (int k = 0; k < op.output_count(); ++k) {
    if (!op.OutValue(k).defined) op.SetShape(op.program().info(results[k]->id).shape, k);
    Pass(op, *results[k], op.OutValue(k));
  }
}

// A jump whose target is set by LandHere(), taken always or unless `condition` holds.
size_t EmitJump(const Op& op, const std::vector<TensorId>& condition = {}) {
  for (const TensorId id : condition) {
    const TensorInfo& info = op.program().info(id);
    Require(info.type == ElementType::kBool && info.elements() == 1,
            "expected one bool as the condition, found {}", Describe(info));
  }
  Step& jump = op.program().steps.emplace_back();
  jump.inputs = condition;
  jump.jump = 0;
  return op.program().steps.size() - 1;
}

void LandHere(const Op& op, size_t jump) {
  op.program().steps[jump].jump = op.program().steps.size();
}

void LowerIf(Op& op) {
  const auto store = [&](const Values& results) { StoreOutputs(op, results); };
  const size_t to_else = EmitJump(op, {op.InValue(0).id});
  Call(op, op.options().subgraphs[0], InputsFrom(op, 1), store);
  const size_t to_end = EmitJump(op);
  LandHere(op, to_else);
  Call(op, op.options().subgraphs[1], InputsFrom(op, 1), store);
  LandHere(op, to_end);
}

// The operator's outputs serve as the loop's variables.
void LowerWhile(Op& op) {
  StoreOutputs(op, InputsFrom(op, 0));
  Values variables;
  for (int k = 0; k < op.output_count(); ++k) variables.push_back(&op.OutValue(k));
  const size_t top = op.program().steps.size();
  const int64_t work_before = op.program().work;
  size_t to_end = 0;
  Call(op, op.options().subgraphs[0], variables, [&](const Values& results) {
    Require(results.size() == 1, "expected one result of a condition, found {}", results.size());
    to_end = EmitJump(op, {results[0]->id});
  });
  Call(op, op.options().subgraphs[1], variables,
       [&](const Values& results) { StoreOutputs(op, results); });
  Step& back = op.program().steps[EmitJump(op)];
  back.jump = top;
  back.loop_work = op.program().work - work_before;
  LandHere(op, to_end);
}

// Weights and axes that it hands to its decomposition stay constants there.
void LowerComposite(Op& op) {
  Require(op.options().subgraphs[0] != 0, "expected the subgraph of its decomposition, found none");
  Call(
      op, op.options().subgraphs[0], InputsFrom(op, 0),
      [&](const Values& results) { StoreOutputs(op, results); }, true);
}

void LowerCallOnce(Op& op) {
  const TensorInfo flag{"", ElementType::kBool};
  const TensorId pending =
      op.program().AddTensor({flag, -1, Storage::kState, op.program().Keep({1})});
  const size_t to_end = EmitJump(op, {pending});
  Call(op, op.options().subgraphs[0], {}, [](const Values&) {});
  op.EmitCopy(op.AddConstant(flag, {0}), pending);
  LandHere(op, to_end);
}

void LowerHandle(Op& op) {
  Require(op.OutValue(0).stored->is_resource, "expected a resource as the output");
  op.SetShape({});
  op.OutValue(0).resource = op.options().resource.empty() ? "/" : op.options().resource;
}

const std::string& VariableName(const Op& op) {
  Require(!op.InValue(0).resource.empty(), "expected input 0 to come from VAR_HANDLE");
  return op.InValue(0).resource;
}

void LowerAssign(Op& op) {
  const TensorInfo& value = op.In(1);
  const auto [variable, is_new] = op.graph().lowering().resources.try_emplace(VariableName(op));
  if (is_new) variable->second = op.program().AddTensor({value, -1, Storage::kState});
  op.EmitCopy(op.InId(1), variable->second);
}

void LowerRead(Op& op) {
  const auto& resources = op.graph().lowering().resources;
  const auto variable = resources.find(VariableName(op));
  Require(variable != resources.end(), "the variable '{}' is read before it is assigned",
          VariableName(op));
  op.SupportType(op.Out(), op.program().info(variable->second).type);
  op.SetShape(op.program().info(variable->second).shape);
  op.EmitCopy(variable->second, op.OutId());
}

}  // namespace

OperatorTable ControlFlowOperators() {
  return {
      {"ASSIGN_VARIABLE", LowerAssign},       {"CALL_ONCE", LowerCallOnce}, {"IF", LowerIf},
      {"READ_VARIABLE", LowerRead},           {"VAR_HANDLE", LowerHandle},  {"WHILE", LowerWhile},
      {"STABLEHLO_COMPOSITE", LowerComposite}};
}

}  // namespace bittrue::graph
