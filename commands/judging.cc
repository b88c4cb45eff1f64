#include "commands/judging.h"

#include "commands/loading.h"
#include "conformance/report/json.h"
#include "conformance/report/text.h"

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

Result Conclude(ComparisonReport comparison, const api::ModelOptions& options,
                const Reports& reports) {
  const auto report = Shared(std::move(comparison));
  Result result{.text = [report](const TextStyle& style) { return ComparisonText(*report, style); },
                .json = [report] { return ComparisonJson(*report); }};
  reports.Write([report] { return ToDocument(*report); }, result);
  if (reports.wants_overlay() && report->program->target != "tflite" && options.source.empty() &&
      options.debug_db.empty()) {
    result.messages.emplace_back(
        "warning: these layers are not numbered as a .tflite file's operators are, so the "
        "overlay fits none. For a compiled model, give --source");
  }
  if (report->verdict() == Verdict::kMatch) return result;
  const bool found = report->verdict() == Verdict::kMismatch || !report->hazards.empty();
  result.status = found ? Status::kFound : Status::kNoVerdict;
  if (!found) result.messages.push_back(report->WhyInconclusive());
  return result;
}

}  // namespace bittrue::commands
