#include "conformance/evidence/files/other_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/dumps/file_names.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/zip.h"
#include "formats/logs/numbers.h"
#include "sim/runner.h"

namespace bittrue {

Bytes ReadDumpText(const Path& path) {
  InFile(path.string(), [&] { limits::kTextBytes.Check(InputFile(path).size(), "the text"); });
  return ReadFile(path);
}

bool PacksDumps(const Path& path) {
  if (Lowercase(path.extension().string()) != ".zip") return false;
  try {
    return std::ranges::any_of(ReadZip(ReadFile(path)), [](const auto& member) {
      return ParseDumpName(member.first).value_or(DumpName{}).claims_a_tensor();
    });
  } catch (const Error&) {
    return false;
  }
}

std::optional<size_t> SizeOfRecords(const Path& path) {
  try {
    if (!HasHexRecords(InputFile(path).Head(4096))) return std::nullopt;
    return ReadHexRecords(AsText(ReadDumpText(path))).size();
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool IsAReportOrADescription(std::string_view text) {
  const std::string_view first = text.substr(0, text.find('\n')), head = text.substr(0, 1024);
  if (Contains(first, " arithmetic") && Contains(text, "\nVerdict: ")) return true;
  if (first.starts_with("kind,item,status,")) return true;
  if (head.starts_with("{\n  \"schema\": ") && Contains(text, "\n  \"verdict\": ")) return true;
  return text.size() < 256 && head.starts_with('{') && Contains(head, "\"shape\"") &&
         std::ranges::count(head, '[') == 1 && !Contains(head, "data\"");
}

void AccountForTheSimulator(const Program& program, Evidence& evidence) {
  const auto are_simulated = [&](const auto& is_chosen) {
    std::vector<Path> files;
    for (const auto& [id, dumps] : evidence.dumps) {
      if (!is_chosen(id)) continue;
      for (const Dump& dump : dumps) {
        if (dump.line != 0) return false;
        files.emplace_back(dump.source);
      }
    }
    return AreWrittenByRun(files);
  };
  for (const TensorId id : program.outputs) {
    const auto own = evidence.dumps.find(id);
    if (own == evidence.dumps.end() || !are_simulated([&](TensorId other) { return other == id; }))
      continue;
    const bool has_device = !are_simulated(
        [&](TensorId other) { return std::ranges::count(program.inputs, other) == 0; });
    const std::string& source = own->second[0].source;
    if (has_device)
      return evidence.account.AddUnread(
          {source}, "`bittrue run` wrote it, but the files beside it are a device's; remove it");
    return evidence.notes.push_back(source + " was written by `bittrue run`, and not by a device");
  }
}

}  // namespace bittrue
