#include "conformance/suite/c_arrays.h"

#include <fmt/core.h>

#include <cctype>

namespace bittrue::suite {
namespace {

constexpr std::string_view kPreamble = R"(#include <stdint.h>

#ifndef BITTRUE_ALIGNED
#define BITTRUE_ALIGNED __attribute__((aligned(16)))
#endif
)";

std::string Identifier(std::string_view text) {
  std::string name = text.empty() || std::isdigit(static_cast<uint8_t>(text[0])) != 0 ? "n" : "";
  for (const char c : text) name += std::isalnum(static_cast<uint8_t>(c)) != 0 ? c : '_';
  return name;
}

std::string Array(const std::string& name, ByteSpan data) {
  constexpr size_t kBytesPerLine = 24;
  std::string text = fmt::format(
      "\nenum {{ {0}_bytes = {1} }};\nBITTRUE_ALIGNED static const uint8_t {0}[] = {{", name,
      data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    text += (i % kBytesPerLine == 0 ? "\n  " : "") + std::to_string(data[i]) + ",";
  }
  return text + (data.empty() ? "0};\n" : "\n};\n");  // C has no empty array.
}

std::string Arrays(const Case& test, const std::string& prefix) {
  std::string text;
  const CaseInfo& info = test.info;
  for (const auto& [part, file] :
       {std::pair{"_model", info.model}, {"_network", info.network}, {"_params", info.params}}) {
    if (!file.empty()) text += Array(prefix + part, test.files.at(file));
  }
  for (size_t k = 0; k < test.inputs.size(); ++k)
    text += Array(fmt::format("{}_input_{}", prefix, k), test.inputs[k]);
  for (size_t k = 0; k < test.expected.size(); ++k)
    text += Array(fmt::format("{}_expected_{}", prefix, k), test.expected[k]);
  return text;
}

}  // namespace

std::string CaseAsCArrays(const Case& test, std::string_view prefix) {
  return fmt::format("/* Written by bittrue. Values are little-endian, with frames joined. */\n{}{}",
                     kPreamble, Arrays(test, Identifier(prefix)));
}

}  // namespace bittrue::suite
