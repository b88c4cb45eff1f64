#include "tools/api/commands/judging.h"

#include "conformance/diagnose/report.h"
#include "conformance/targets/table/table.h"
#include "tools/api/commands/loading.h"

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

std::vector<std::string> WordsToLoad(const api::ModelOptions& options) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& option, const std::string& value) {
    if (value.starts_with('-')) {
      words.push_back(option + "=" + value);
    } else if (!value.empty()) {
      words.insert(words.end(), {option, value});
    }
  };
  add("--source", options.source);
  add("--debug-db", options.debug_db);
  add("--modules", options.modules);
  add("--method", options.method);
  add("--weights", options.stream.weights);
  add("--embedded", options.embedded);
  add("--npu", options.stream.npu);
  add("--arithmetic", options.arithmetic);
  for (const api::Shape& shape : options.input_shapes)
    add("--input-shape", ToString(CheckedShape(shape)));
  add("--params", options.tidl.params);
  add("--root", options.tidl.root);
  if (options.tidl.group) add("--group", std::to_string(*options.tidl.group));
  if (options.tidl.pipeline) words.emplace_back("--pipeline");
  return words;
}

Result Conclude(DiagnosedComparison diagnosed, const api::ModelOptions& options,
                const Reports& reports) {
  const auto report = Shared(std::move(diagnosed));
  return Conclude(ResultOf(report), report->comparison, options, reports);
}

Result Conclude(Result result, const ComparisonReport& comparison, const api::ModelOptions& options,
                const Reports& reports) {
  reports.Write(result.document, result);
  if (reports.wants_overlay() && !TargetOf(*comparison.program).runs_source_models &&
      options.source.empty() && options.debug_db.empty()) {
    result.messages.emplace_back(
        "warning: these layers are not numbered as a .tflite file's operators are, so the "
        "overlay fits none. For a compiled model, give --source");
  }
  const Verdict verdict = comparison.verdict();
  result.status = verdict == Verdict::kMatch      ? Status::kDone
                  : verdict == Verdict::kMismatch ? Status::kFound
                                                  : Status::kNoVerdict;
  if (verdict == Verdict::kInconclusive) result.messages.push_back(comparison.WhyInconclusive());
  return result;
}

}  // namespace bittrue::commands
