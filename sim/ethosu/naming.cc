#include "sim/ethosu/naming.h"

#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "formats/graph/traits.h"
#include "formats/tosa/attributes.h"
#include "formats/tosa/modules.h"
#include "sim/alignment.h"
#include "sim/ends.h"
#include "sim/ethosu/formula.h"
#include "sim/sample_inputs.h"
#include "sim/tosa/tosa_model.h"
#include "sim/unsupported.h"

namespace bittrue::ethosu {
namespace {

// Vela's name for an operator, as TFLite spells it.
std::string TfliteName(const std::string& name) {
  static const std::map<std::string, std::string> kIrregular = {
      {"AvgPool", "AVERAGE_POOL_2D"},
      {"Concat", "CONCATENATION"},
      {"ConcatTFLite", "CONCATENATION"},
      {"Conv2D", "CONV_2D"},
      {"Conv2DBackpropInput", "TRANSPOSE_CONV"},
      {"Conv2DBias", "CONV_2D"},
      {"DepthwiseConv2D", "DEPTHWISE_CONV_2D"},
      {"DepthwiseConv2DBias", "DEPTHWISE_CONV_2D"},
      {"MaxPool", "MAX_POOL_2D"},
      {"PadV2", "PADV2"},
      {"Sigmoid", "LOGISTIC"},
      {"TransposeConv2D", "TRANSPOSE_CONV"}};
  if (kIrregular.contains(name)) return kIrregular.at(name);
  std::string spelled;
  int previous = 0;
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0 && std::islower(previous) != 0) spelled += '_';
    if (std::isalnum(c) != 0) spelled += static_cast<char>(std::toupper(c));
    previous = c;
  }
  return spelled;
}

std::string TosaName(const std::string& name) {
  static const std::map<std::string, std::string> kIrregular = {
      {"ArgMax", "ARGMAX"},
      {"Asr", "ARITHMETIC_RIGHT_SHIFT"},
      {"AvgPool", "AVG_POOL2D"},
      {"Concat", "CONCAT"},
      {"Conv2D", "CONV2D"},
      {"Conv3D", "CONV3D"},
      {"DepthwiseConv2D", "DEPTHWISE_CONV2D"},
      {"Div", "INTDIV"},
      {"MatMul", "MATMUL"},
      {"MaxPool", "MAX_POOL2D"},
      {"Neg", "NEGATE"},
      {"TransposeConv2D", "TRANSPOSE_CONV2D"}};
  return kIrregular.contains(name) ? kIrregular.at(name) : TfliteName(name);
}

// A CLAMP is part of the layer before it, as it is in the source's own program. Vela makes up the
// names that start with #, gives some MATMULs that of a neighbour, and a part of a CONCAT that of
// the whole.
Label TosaLabel(const SourceOperator& origin, int64_t elements) {
  const std::string host = TosaName(origin.host), op = TosaName(origin.name);
  const bool is_host = origin.index == origin.host_index || op == "CLAMP" || op == "RESCALE";
  const bool is_named = !origin.tensor.starts_with('#') && host != "MATMUL" &&
                        origin.tensor_elements == static_cast<double>(elements);
  return {.index = is_host ? origin.host_index : origin.index,
          .op = is_host ? host : host + "+" + op,
          .name = is_named ? origin.tensor : ""};
}

bool RearrangesInTosa(const std::string& name) {
  const Traits traits = TraitsOf(std::string(tosa::kPrefix) + TosaName(name));
  return traits.moves_values && !traits.pools;
}

// Vela lists only one of the commands that it splits an operation into, so not all have an entry.
bool Describes(const StreamOrigins& origins, const Stream& stream) {
  std::set<int64_t> offsets;
  for (const Operation& op : stream.operations) offsets.insert(op.offset);
  const auto last = std::find_if(stream.operations.rbegin(), stream.operations.rend(),
                                 std::mem_fn(&Operation::is_kernel));
  return origins.contains(last->offset) &&
         std::all_of(origins.begin(), origins.end(),
                     [&](const auto& entry) { return offsets.contains(entry.first); });
}

// The database does not say how an operator that moves data lays out its parts, and the NPU holds
// true as -1. A convolution that ends in a copy has been rearranged too.
bool EndsInItsOutput(const std::string& op, const Operation& last) {
  static const std::set<std::string> kUnknowable = {
      "CAST",      "CONCATENATION", "EQUAL",       "EXPAND_DIMS", "GREATER",    "GREATER_EQUAL",
      "LESS",      "LESS_EQUAL",    "LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "MIRROR_PAD",
      "NOT_EQUAL", "PACK",          "PAD",         "PADV2",       "REDUCE_ALL", "REDUCE_ANY",
      "RESHAPE",   "SELECT",        "SELECT_V2",   "SLICE",       "SPLIT",      "SPLIT_V",
      "SQUEEZE",   "STRIDED_SLICE", "TILE",        "TRANSPOSE",   "UNPACK"};
  return Contains(op, "CONV") ? last.convolves() : !kUnknowable.contains(op);
}

// They enter the NPU through a comparison, and true stays -1 while they are only moved.
bool HasBooleans(const Plan& plan) {
  return std::ranges::any_of(plan.streams, [](const auto& entry) {
    return std::ranges::any_of(entry.second.operations, &Operation::compares);
  });
}

// Vela's legacy core does not record that it has fused a table into an operation.
bool EndsInAnothersTable(const std::string& op, const Operation& last) {
  return last.activation.function != Activation::Function::kNone &&
         (Contains(op, "CONV") || op.ends_with("POOL_2D") || op == "FULLY_CONNECTED" ||
          op == "ADD" || op == "SUB" || op == "MUL");
}

// A source operator's output is what its last operation is part of, if that has the right size.
void NameStream(const StreamOrigins& origins, const Stream& stream, bool has_booleans, bool of_tosa,
                const std::vector<Assembly>& assemblies, Naming& naming) {
  const auto origin_of = [&](int operation) {
    const auto found = origins.lower_bound(stream.operations[operation].offset);
    return found == origins.end() ? std::nullopt : found->second;
  };
  std::map<int, int> last_operation;
  for (int operation = 0; operation < std::ssize(stream.operations); ++operation) {
    const std::optional<SourceOperator> origin = origin_of(operation);
    if (!origin || !stream.operations[operation].is_kernel()) continue;
    last_operation[origin->index] = operation;
  }
  // Each element of a batch may be a tensor of its own, and then none is the whole output.
  const auto form_of = [&](const Assembly& a) {
    const int last = a.pieces.back().operation;
    return std::tuple(origin_of(last).value_or(SourceOperator{-1}).index,
                      std::string(stream.operations[last].name), a.type(), a.elements());
  };
  std::map<decltype(form_of(assemblies[0])), int> alike;
  for (const Assembly& assembly : assemblies)
    alike[form_of(assembly)] += assembly.kind == Assembly::Kind::kComputed ? 1 : 0;
  for (int i = 0; i < std::ssize(assemblies); ++i) {
    const Assembly& assembly = assemblies[i];
    const std::optional<SourceOperator> origin = origin_of(assembly.pieces.back().operation);
    if (assembly.kind != Assembly::Kind::kComputed || !origin) continue;
    const auto is_its = [&](const Piece& piece) {
      return origin_of(piece.operation).value_or(SourceOperator{-1}).index == origin->index;
    };
    if (last_operation[origin->index] != assembly.pieces.back().operation ||
        assembly.elements() % origin->elements != 0 ||
        !std::all_of(assembly.pieces.begin(), assembly.pieces.end(), is_its)) {
      continue;
    }
    const Operation& last = stream.operations[assembly.pieces.back().operation];
    const std::string op = TfliteName(origin->name);
    const bool is_certain = alike[form_of(assembly)] == 1 && EndsInItsOutput(op, last) &&
                            !(has_booleans && TraitsOf(op).moves_values) &&
                            !(of_tosa && RearrangesInTosa(origin->host));
    if (EndsInAnothersTable(op, last) || (!assembly.output && !is_certain)) continue;
    naming.labels[assembly.output ? Key{kGraphTensor, *assembly.output}
                                  : Key{stream.id.second, i}] = {
        of_tosa ? TosaLabel(*origin, assembly.elements()) : Label{origin->index, op}};
  }
}

// Each delegate's debug.json replaces the last one, so it may well be another's.
void AddModules(const std::string& debug_file, Naming& naming) {
  const tosa::Modules modules = tosa::ReadModules(debug_file);
  for (auto& [key, labels] : naming.labels) {
    for (Label& label : labels) {
      if (label.name.empty()) continue;
      InFile(debug_file, [&] {
        Require(modules.contains(label.name), "it belongs to another graph: it lacks '{}'",
                Printable(label.name));
      });
      label.module = modules.at(label.name).module;
    }
  }
}

// The layer of a TOSA source that does the work of a compiled one, if that is not `last`, whose
// output it has: the nearest that combines several values, on a way back that meets no other pair.
const Layer* HostOf(const Layer& last, const std::map<TensorId, const Layer*>& unpaired) {
  for (const Layer* layer = &last;;) {
    const Traits& traits = layer->traits;
    if (traits.pools || (!traits.elementwise && !traits.moves_values))
      return layer == &last ? nullptr : layer;
    const auto input =
        std::ranges::find_if(layer->inputs, [&](TensorId id) { return unpaired.contains(id); });
    if (input == layer->inputs.end()) return nullptr;
    layer = unpaired.at(*input);
  }
}

// Where two transposes cancel, a compiled layer that computes may be paired with the second. It
// then has the first claim to the work before both.
std::map<const Layer*, const Layer*> HostsOf(const Program& source, const Program& compiled,
                                             const std::map<TensorId, TensorId>& partners) {
  std::set<TensorId> computed;
  for (const Layer& layer : compiled.layers) {
    if (layer.macs > 0) computed.insert(layer.outputs.begin(), layer.outputs.end());
  }
  std::map<TensorId, const Layer*> not_computed, unpaired;
  std::map<const Layer*, const Layer*> hosts;
  std::set<const Layer*> claimed;
  for (const bool computes : {true, false}) {
    for (const Layer& layer : source.layers) {
      for (const TensorId id : layer.outputs) {
        const bool is_paired = partners.contains(id);
        const bool is_computed = is_paired && computed.contains(partners.at(id));
        const Layer* host = is_paired && is_computed == computes
                                ? HostOf(layer, computes ? not_computed : unpaired)
                                : nullptr;
        if (host != nullptr && (computes || !claimed.contains(host))) hosts[&layer] = host;
        if (computes && host != nullptr) claimed.insert(host);
        if (computes && !is_computed) not_computed[id] = &layer;
        if (!computes && !is_paired) unpaired[id] = &layer;
      }
    }
  }
  return hosts;
}

}  // namespace

std::string NameByEffect(const Operation& op) {
  const bool takes_one_cell = op.code == code::kPool && op.window.y.taps * op.window.x.taps == 1 &&
                              (op.mode == kPoolAverage || op.mode == kPoolSum);
  if (!takes_one_cell) return op.name;
  if (op.upscale != 0) return "UPSCALE";
  if (op.activation.function != Activation::Function::kNone) return "TABLE";
  return IsCopy(op) ? "COPY" : "RESCALE";
}

Naming NameByDatabase(const DebugDatabase& database, const Plan& plan, const Assemblies& assemblies,
                      const std::string& modules) {
  Require(modules.empty() || database.of_tosa,
          "--modules needs the names of a TOSA model, and this was not compiled from one");
  Naming naming{.choice = Naming::Choice::kLabelled, .first_free_index = database.source_operators};
  const bool has_booleans = HasBooleans(plan);
  auto origins = database.streams.begin();
  for (const auto& [index, list] : assemblies) {
    const Stream& stream = plan.streams.at({0, index});
    if (std::ranges::none_of(stream.operations, std::mem_fn(&Operation::is_kernel))) continue;
    // Transfers have no rows, so only a stream with a kernel operation needs any.
    Require(!database.streams.empty(),
            "its table 'queue' is empty, as Vela's legacy core may leave it; use the source model "
            "to name the layers");
    // Streams of other subgraphs may stand between.
    origins = std::find_if(origins, database.streams.end(),
                           [&](const StreamOrigins& o) { return Describes(o, stream); });
    Require(origins != database.streams.end() || !plan.layout.own_scratch || assemblies.size() == 1,
            "it describes one delegate at most, and this program has {}. Give --source a folder "
            "with their TOSA sources",
            assemblies.size());
    Require(origins != database.streams.end(),
            "it belongs to another build: it describes no stream like that of operator {}", index);
    NameStream(*origins++, stream, has_booleans, database.of_tosa, list, naming);
  }
  if (!modules.empty()) AddModules(modules, naming);
  return naming;
}

Naming NameBySource(const std::shared_ptr<const Program>& source,
                    const std::shared_ptr<const Program>& compiled,
                    const std::map<TensorId, Key>& keys) {
  RequireSameEnds(*source, *compiled);
  const std::shared_ptr<const Program> start = BeforeStop(source, 1);
  std::map<TensorId, TensorId> partners =
      Align(start, BeforeStop(compiled, 1), SampleInputs(start));
  // The same operators are unsupported in both, so those pair up in their order.
  auto twin = compiled->layers.begin();
  for (const Layer& layer : source->layers) {
    if (layer.basis != Basis::kUnsupported) continue;
    twin = std::ranges::find(twin, compiled->layers.end(), Basis::kUnsupported, &Layer::basis);
    if (twin == compiled->layers.end() || twin->op != layer.op) break;
    for (size_t k = 0; k < std::min(layer.outputs.size(), twin->outputs.size()); ++k)
      partners.emplace(layer.outputs[k], twin->outputs[k]);
    ++twin;
  }
  for (size_t k = 0; k < source->outputs.size() && source->stops_at; ++k)
    partners.emplace(source->outputs[k], compiled->outputs[k]);
  Naming naming{.choice = Naming::Choice::kLabelled,
                .source_tensors = true,
                .hazards = EndHazards(*source, *compiled)};
  const auto add = [&](TensorId own, TensorId partner, Label label) {
    label.info = source->info(own);
    label.tensor_index = source->tensors[own].index;
    naming.labels[keys.contains(partner) ? keys.at(partner) : Key{kGraphTensor, partner}].push_back(
        std::move(label));
  };
  for (size_t k = 0; k < source->inputs.size(); ++k)
    add(source->inputs[k], compiled->inputs[k], {-1});
  const std::map<const Layer*, const Layer*> hosts = source->target == tosa::kName
                                                         ? HostsOf(*source, *compiled, partners)
                                                         : std::map<const Layer*, const Layer*>();
  naming.first_free_tensor = static_cast<int>(source->tensors.size());
  for (const Layer& layer : source->layers) {
    naming.first_free_index = std::max(naming.first_free_index, layer.index + 1);
    for (const TensorId id : layer.outputs) {
      if (!partners.contains(id)) continue;
      const Layer* host = hosts.contains(&layer) ? hosts.at(&layer) : nullptr;
      add(id, partners.at(id),
          {.index = layer.index,
           .op = host != nullptr ? host->op + "+" + layer.op : layer.op,
           .module = (host != nullptr ? *host : layer).module});
    }
  }
  return naming;
}

}  // namespace bittrue::ethosu
