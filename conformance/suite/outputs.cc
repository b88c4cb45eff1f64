#include "conformance/suite/outputs.h"

#include <algorithm>

#include "base/error.h"
#include "conformance/compare/uninitialised.h"

namespace bittrue::suite {
namespace {

std::string OutputSource(size_t k) { return fmt::format("output_{}", k); }

const Layer* WriterOf(const Program& program, TensorId id) {
  const auto writer = std::ranges::find_if(program.layers, [&](const Layer& layer) {
    return std::ranges::count(layer.outputs, id) > 0;
  });
  return writer == program.layers.end() ? nullptr : &*writer;
}

// The outline does not say what its outputs are computed from.
void ExcuseUninitialised(const Program& program, ComparisonReport& report) {
  for (size_t k = 0; k < report.layers.size(); ++k) {
    TensorComparison& row = report.layers[k];
    if (!row.cumulative.differ() || !FollowsFromUninitialised(program, program.outputs[k]))
      continue;
    row.cumulative = {.compared = row.cumulative.compared, .unmodelled = row.cumulative.errors};
    row.isolated.reset();
    report.unfinished = fmt::format(
        "output {} differs, but that may follow from the cells that {} leaves uninitialised", k,
        Describe(*FirstToLeaveUninitialised(program)));
  }
}

}  // namespace

Evidence OutputEvidence(const Program& program, const std::vector<Bytes>& outputs) {
  Evidence evidence;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const TensorId id = program.outputs[k];
    if (outputs[k].empty()) continue;
    evidence.dumps[id].push_back(
        {OutputSource(k), Frames::InMemory(outputs[k], program.info(id).bytes())});
  }
  ClearUnusedDetections(program, evidence);
  return evidence;
}

ExpectedOutputs::ExpectedOutputs(const Program* program, int64_t frames,
                                 const std::vector<Bytes>& values)
    : program_(program), frames_(program == nullptr ? 1 : frames), values_(values) {}

std::shared_ptr<const Program> ExpectedOutputs::Outline(bool frames_joined) const {
  auto outline = std::make_shared<Program>();
  for (size_t k = 0; k < values_.size(); ++k) {
    const TensorId original = program_ == nullptr ? kNoTensor : program_->outputs[k];
    TensorInfo info =
        program_ == nullptr ? TensorInfo{"", ElementType::kUint8} : program_->info(original);
    if (program_ == nullptr || frames_joined)
      info.shape = CheckedShape({static_cast<int64_t>(values_[k].size() / SizeOf(info.type))});
    const TensorId id = outline->AddTensor({std::move(info), -1, Storage::kArena});
    const Layer* writer = program_ == nullptr ? nullptr : WriterOf(*program_, original);
    outline->outputs.push_back(id);
    outline->layers.push_back({.index = writer == nullptr ? 0 : writer->index,
                               .op = writer == nullptr ? "unknown" : writer->op,
                               .outputs = {id}});
    if (!frames_joined && program_ != nullptr)
      outline->tensors[id].uninitialised = program_->tensors[original].uninitialised;
    // A list of detections counts only up to its end.
    if (!frames_joined && program_ != nullptr && program_->traces &&
        program_->traces->detection_lists.contains(original)) {
      if (!outline->traces) outline->traces.emplace();
      outline->traces->detection_lists.insert(id);
    }
  }
  return outline;
}

ComparisonReport ExpectedOutputs::CompareValues(const std::vector<Bytes>& outputs, Account account,
                                                const CompareOptions& options) const {
  const std::shared_ptr<const Program> outline = Outline(false);
  Recording expected(outline, frames_, OutputEvidence(*outline, values_));
  Evidence evidence = OutputEvidence(*outline, outputs);
  evidence.account = std::move(account);
  ComparisonReport report = Compare(expected, evidence, options);
  if (program_ != nullptr) ExcuseUninitialised(*program_, report);
  return report;
}

ComparisonReport ExpectedOutputs::CompareChecksums(const std::vector<LoggedOutput>& outputs,
                                                   Account account) const {
  const std::shared_ptr<const Program> outline = Outline(true);
  Recording expected(outline, 1, OutputEvidence(*outline, values_));
  Evidence evidence{.account = std::move(account)};
  for (size_t k = 0; k < outputs.size(); ++k) {
    const TensorId id = outline->outputs[k];
    if (outputs[k].bytes == 0) continue;
    const auto series = std::make_shared<ObservationSeries>(outline->info(id));
    series->Append({.crc32 = outputs[k].crc32});
    evidence.dumps[id].push_back({.source = OutputSource(k), .observations = series});
  }
  return Compare(expected, evidence);
}

}  // namespace bittrue::suite
