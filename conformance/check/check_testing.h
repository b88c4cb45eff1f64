// Small models, and the findings in them, for the tests of `check`.
#pragma once

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "conformance/targets/table/table.h"

namespace bittrue::checks_testing {

using Strings = std::vector<std::string>;

inline std::string Float(const std::string& shape) {
  return "type: FLOAT32, shape: [" + shape + "]";
}

inline std::string Quantized(const std::string& shape, const std::string& scale = "1",
                             int zero_point = 0, const std::string& type = "INT8") {
  return fmt::format("type: {}, shape: [{}], quantization: {{scales: [{}], zero_points: [{}]}}",
                     type, shape, scale, zero_point);
}

inline std::string Buffer(size_t count, int byte) {
  return "{data: [" + Join(Strings(count, std::to_string(byte)), ", ") + "]}";
}

inline CheckReport CheckFile(const Path& file, const std::string& target = "",
                             CheckRequest request = {}) {
  request.model = file;
  request.target = target;
  CheckReport report = CheckOnTarget(request);
  static const std::set<std::string> kIds = FindingIds();
  for (const Finding& finding : report.findings)
    EXPECT_TRUE(kIds.contains(finding.id)) << finding.id;
  return report;
}

inline CheckReport CheckBytes(const Bytes& file, const std::string& target = "",
                              const CheckRequest& request = {}) {
  const testing::ScratchFolder folder;
  return CheckFile(folder.Write("model.tflite", file), target, request);
}

// Each as "id" or "id@layer".
inline Strings Found(const CheckReport& report, Severity severity = Severity::kError) {
  Strings found;
  for (const Finding& finding : report.findings) {
    if (finding.severity == severity)
      found.push_back(finding.id + (finding.layer ? fmt::format("@{}", *finding.layer) : ""));
  }
  return found;
}

inline Strings Errors(const Bytes& file, const std::string& target = "") {
  return Found(CheckBytes(file, target));
}

// Tensor 0 is the input, and the last is the output.
inline Bytes Graph(const Strings& codes, const Strings& tensors, const Strings& operators,
                   const std::string& buffers = "") {
  return testing::TfliteFromText(
      fmt::format("codes: [{{builtin: {}}}], buffers: [{{}}, {}], subgraphs: [{{tensors: [{{{}}}], "
                  "inputs: [0], outputs: [{}], operators: [{{{}}}]}}]",
                  Join(codes, "}, {builtin: "), buffers, Join(tensors, "}, {"), tensors.size() - 1,
                  Join(operators, "}, {")));
}

}  // namespace bittrue::checks_testing
