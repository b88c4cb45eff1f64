#include "conformance/targets/tflite/runtimes.h"

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/targets/tflite/memory_plan.h"

namespace bittrue::checks {
namespace {

using enum Severity;
using tflite::Defect;

struct RuleTable {
  std::string_view id;  // After the runtime's name.
  std::span<const KernelRule> (*rules)();
  std::string_view advice;
  Severity severity = kError;
  std::string_view verb = "needs";
};

constexpr RuleTable kRuleTables[] = {
    {"type", TypeRules, kConvertAgain},
    {"operand", OperandRules, kConvertAgain},
    {"option", OptionRules, kConvertAgain},
    {"quantization", ScaleRules,
     "Quantise the model with the TensorFlow Lite converter, which meets this requirement."},
    {"assumed-quantization", AssumedScales,
     "The kernel ignores the different value in the file. Quantise the model again.", kWarning,
     "takes for granted"},
};

std::string RuleId(const KernelCall& call, const RuleTable& table) {
  const bool lite = call.On(CpuRuntime::kLite);
  // It has had an id of its own since before the tables.
  if (lite && table.id == "option" && call.Is("CONCATENATION")) return "concatenation-activation";
  return fmt::format("{}-{}", lite ? "litert" : "tflm", table.id);
}

bool IsRegistered(const Node& node, const CheckRequest& request) {
  return std::ranges::any_of(request.custom_ops, [&](const std::string& list) {
    // A name may itself hold a comma.
    return node.name() == "CUSTOM:" + list ||
           std::ranges::any_of(SplitAt(list, ", "), [&](std::string_view name) {
             return node.name() == fmt::format("CUSTOM:{}", name) ||
                    (name == "Flex" && node.name().starts_with("CUSTOM:Flex"));
           });
  });
}

// LiteRT reads every tensor before it looks at an operator.
std::vector<Finding> LiteTensorFindings(const CheckSubject& subject) {
  const graph::Model& model = *subject.tflite;
  std::vector<Finding> findings;
  const auto refuse = [&](int graph, int index, const char* id, const std::string& cause,
                          const char* advice) {
    findings.push_back(AtTensor(model, graph, index,
                                {id, kError, cause + ", so LiteRT refuses the model", advice}));
  };
  for (const auto& [kind, place, cause] : subject.defects) {
    if (kind == Defect::kQuantizedAxis) {
      refuse(place.subgraph, place.index, "quantized-dimension", cause,
             "Set quantized_dimension to an axis that the tensor has. TFLite Micro ignores it.");
    } else if (kind == Defect::kNoZeroPoint || kind == Defect::kZeroPointCount) {
      refuse(place.subgraph, place.index, "litert-tensor", cause, "Give each scale a zero point.");
    } else if (kind == Defect::kInBufferZero &&
               IsConstant(model.subgraphs[place.subgraph].tensors[place.index])) {
      refuse(place.subgraph, place.index, "litert-tensor",
             "its data is in buffer 0, which stands for none",
             "Move the data to a buffer of its own.");
    }
  }
  for (int graph = 0; graph < std::ssize(model.subgraphs); ++graph) {
    for (int index = 0; index < std::ssize(model.subgraphs[graph].tensors); ++index) {
      const graph::Tensor& tensor = model.subgraphs[graph].tensors[index];
      if (tensor.is_variable && IsConstant(tensor)) {
        refuse(graph, index, "litert-tensor", "it is a variable and has data",
               "Clear is_variable, or give it no buffer.");
      }
      const Quantization& quantization = tensor.info.quantization;
      const int64_t scales = std::ssize(quantization.channels);
      if (scales > 1 && Range{0, tensor.info.rank() - 1}.Contains(quantization.axis) &&
          scales != SizeAt(tensor, quantization.axis)) {
        refuse(graph, index, "litert-tensor",
               fmt::format("it has {} scales for {} channels", scales,
                           SizeAt(tensor, quantization.axis)),
               "Give it one scale, or one for each channel.");
      }
    }
  }
  return findings;
}

}  // namespace

std::vector<Finding> RuntimeFindings(CpuRuntime runtime, const CheckSubject& subject,
                                     const CheckRequest& request, const Node& node) {
  if (!node.IsReadable()) return {};
  const KernelCall call(runtime, subject, node);
  std::vector<Finding> findings;
  const auto has_kernel = runtime == CpuRuntime::kLite ? CheckLiteKernel : CheckMicroKernel;
  if (has_kernel(call, IsRegistered(node, request), findings)) {
    for (const RuleTable& table : kRuleTables) {
      for (const KernelRule& rule : table.rules()) {
        if (!rule.Covers(call) || rule.holds(call)) continue;
        findings.push_back(
            {RuleId(call, table), table.severity,
             fmt::format("{}'s {} {} {}", call.runtime_name(), node.name(), table.verb, rule.need),
             std::string(rule.advice.empty() ? table.advice : rule.advice), "",
             std::string(rule.need)});
      }
    }
  }
  return Mapped(findings, [&](const Finding& finding) { return node.Locate(finding); });
}

std::vector<Finding> RuntimeFindings(CpuRuntime runtime, const CheckSubject& subject,
                                     const CheckRequest& request) {
  std::vector<Finding> findings = PlanFindings(*subject.tflite);
  if (runtime == CpuRuntime::kLite) {
    for (Finding& finding : findings) {
      finding.severity = kWarning;
      finding.message += ". LiteRT ignores the plan";
    }
    Append(findings, LiteTensorFindings(subject));
  }
  for (const Node& node : NodesOf(*subject.tflite))
    Append(findings, RuntimeFindings(runtime, subject, request, node));
  return findings;
}

}  // namespace bittrue::checks
