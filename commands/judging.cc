#include "commands/judging.h"

#include "commands/loading.h"
#include "conformance/diagnose/report.h"
#include "conformance/report/json_text.h"
#include "conformance/report/writers.h"

namespace bittrue::commands {

CompareOptions CompareOptionsOf(const api::JudgingOptions& options, const Reports& reports,
                                const Progress& progress) {
  return {.tolerances = options.tolerances,
          .require_all = options.require_all,
          .progress = progress,
          .map_differences = reports.wants_maps(),
          .threads = options.threads};
}

Recompile Recompiler(const api::ModelOptions& options, const std::optional<Inputs>& inputs) {
  return [&options, inputs](const std::string& arithmetic) {
    CompileOptions compile =
        inputs ? CompileOptionsOf(options, *inputs) : CompileOptionsOf(options);
    compile.arithmetic = arithmetic;
    return LoadModel(options)->Compile(compile);
  };
}

Result Conclude(DiagnosedComparison diagnosed, const api::ModelOptions& options,
                const Reports& reports) {
  const auto report = Shared(std::move(diagnosed));
  const ComparisonReport& comparison = report->comparison;
  Result result{
      .text = [report](const TextStyle& style) { return Terminal(ToDocument(*report), style); },
      .json = [report] { return JsonText(ToJson(*report)); }};
  reports.Write([report] { return ToDocument(*report); }, result);
  if (reports.wants_overlay() && comparison.program->target != "tflite" && options.source.empty() &&
      options.debug_db.empty()) {
    result.messages.emplace_back(
        "warning: these layers are not numbered as a .tflite file's operators are, so the "
        "overlay fits none. For a compiled model, give --source");
  }
  const Verdict verdict = comparison.hazards.empty() ? comparison.verdict() : Verdict::kMismatch;
  result.status = verdict == Verdict::kMatch      ? Status::kDone
                  : verdict == Verdict::kMismatch ? Status::kFound
                                                  : Status::kNoVerdict;
  if (verdict == Verdict::kInconclusive) result.messages.push_back(comparison.WhyInconclusive());
  return result;
}

}  // namespace bittrue::commands
