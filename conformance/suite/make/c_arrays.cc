#include "conformance/suite/make/c_arrays.h"

#include <cctype>

#include "base/error.h"
#include "base/manifest.h"
#include "conformance/suite/board/sources.h"

namespace bittrue::suite {
namespace {

constexpr char kCasesSource[] = "bittrue_cases.c";
constexpr std::pair<const char*, std::string_view> kRunnerSources[] = {
    {"bittrue_suite.h", kBoardHeader}, {"bittrue_runner.c", kBoardRunner}};

constexpr char kPortOpening[] = "// Written by bittrue, for its runner.\n";

constexpr std::string_view kPreamble = R"(#include <stdint.h>

#ifndef BITTRUE_ALIGNED
#define BITTRUE_ALIGNED __attribute__((aligned(16)))
#endif
)";

constexpr std::string_view kSelection = R"(
/* Define these to build a part of the suite, where it does not fit the board. */
#ifndef BITTRUE_FIRST_CASE
#define BITTRUE_FIRST_CASE 0
#endif
#ifndef BITTRUE_LAST_CASE
#define BITTRUE_LAST_CASE INT32_MAX
#endif
#define BITTRUE_HAS_ANY(first, last) (BITTRUE_FIRST_CASE <= (last) && (first) <= BITTRUE_LAST_CASE)
#define BITTRUE_HAS(n) BITTRUE_HAS_ANY(n, n)
)";

std::string Identifier(std::string_view text) {
  std::string name = text.empty() || std::isdigit(static_cast<uint8_t>(text[0])) != 0 ? "n" : "";
  for (const char c : text) name += std::isalnum(static_cast<uint8_t>(c)) != 0 ? c : '_';
  return name;
}

std::string Array(const std::string& name, ByteSpan data) {
  constexpr size_t kBytesPerLine = 24;
  std::string text =
      fmt::format("\nenum {{ {0}_bytes = {1} }};\nBITTRUE_ALIGNED static const uint8_t {0}[] = {{",
                  name, data.size());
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

// The inputs, then the outputs.
std::string FrameList(const Case& test, const std::string& prefix) {
  std::string text = fmt::format("\nstatic const bittrue_frames {}_frames[] = {{\n", prefix);
  for (const auto& [stem, data] :
       {std::pair{"input", &test.inputs}, {"expected", &test.expected}}) {
    for (size_t k = 0; k < data->size(); ++k) {
      text += fmt::format("  {{{}_{}_{}, {}}},\n", prefix, stem, k,
                          (*data)[k].size() / test.info.frames);
    }
  }
  return text + "};\n";
}

}  // namespace

std::string CaseAsCArrays(const Case& test, std::string_view prefix) {
  return fmt::format(
      "/* Written by bittrue. Values are little-endian, with frames joined. */\n{}{}", kPreamble,
      Arrays(test, Identifier(prefix)));
}

std::string_view CaseSelection() { return kSelection; }

BoardWriter::BoardWriter(const Path& folder, const OutputGuard& guard,
                         std::unique_ptr<BoardPort> port)
    : folder_(folder, guard), file_(folder_.Open(kCasesSource)), port_(std::move(port)) {
  Append(fmt::format("/* Written by bittrue. */\n#include \"bittrue_suite.h\"\n\n{}{}", kPreamble,
                     kSelection));
}

void BoardWriter::Add(const Case& test) {
  Require(test.name == Identifier(test.name) && test.info.frames > 0,
          "a case for a board needs a plain name and a number of frames");
  if (port_) port_->Add(test);
  const std::string prefix = fmt::format("case{}", count_);
  const std::string condition = fmt::format("#if BITTRUE_HAS({})\n", count_++);
  Append("\n" + condition + Arrays(test, prefix) + FrameList(test, prefix) + "#endif\n");
  table_ += condition + fmt::format(
                            "  {{\"{0}\", {1}_model, {1}_model_bytes, {2}, {3}, {4}, {1}_frames, "
                            "{1}_frames + {3}}},\n"
                            "#endif\n",
                            test.name, prefix, test.info.frames, test.inputs.size(),
                            test.expected.size());
}

void BoardWriter::Finish() {
  Append("\nconst bittrue_case bittrue_cases[] = {\n" + table_ +
         "  {0, 0, 0, 0, 0, 0, 0, 0},\n};\n");
  for (const auto& [name, text] : kRunnerSources) folder_.Write(name, AsBytes(text));
  if (port_) {
    for (const auto& [name, text] : port_->Files())
      folder_.Write(name, AsBytes(kPortOpening + text));
  }
  folder_.Commit();
}

std::vector<Path> BoardWriter::UnlistedOwnFiles(const Path& folder) {
  if (exists(folder / Manifest::kName)) return {};
  std::vector<Path> names;
  if (IsEmptyOrOpensWith(folder / kCasesSource, kSourceOpening)) names.emplace_back(kCasesSource);
  for (const auto& [name, text] : kRunnerSources) {
    if (is_regular_file(folder / name) && AsText(ReadFile(folder / name)) == text)
      names.emplace_back(name);
  }
  for (const Path& file : std::filesystem::directory_iterator(folder)) {
    if (is_regular_file(file) && file_size(file) > 0 && IsEmptyOrOpensWith(file, kPortOpening))
      names.push_back(file.filename());
  }
  return names;
}

void BoardWriter::Append(std::string_view text) {
  file_.Write(size_, AsBytes(text));
  size_ += text.size();
}

}  // namespace bittrue::suite
