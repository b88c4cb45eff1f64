#include "conformance/evidence/files/text_files.h"

#include "base/lines.h"
#include "base/text.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/npy.h"
#include "formats/logs/lines.h"
#include "formats/logs/words.h"

namespace bittrue {

bool IsTextFile(const Path& path, const std::string& extension,
                const std::set<size_t>& tensor_sizes) {
  static const std::set<std::string> kUsual = {".c",   ".cap", ".cc",  ".cpp", ".csv", ".h",
                                               ".hex", ".inc", ".log", ".tsv", ".txt"};
  static const std::set<std::string> kBinary = {".bin", ".raw", ".npy"};
  if (kBinary.contains(extension)) return false;
  const InputFile input(path);
  const Bytes head = input.Head(1 << 16);
  // Intel HEX may be cut within its first record.
  if (HasHexRecords(head) || (extension == ".hex" && AsText(head).starts_with(':'))) return false;
  return kUsual.contains(extension) ||
         (LooksLikeText(head) && !npy::HasMagic(head) &&
          AsText(head).find_first_of("\r\n,") != std::string_view::npos &&
          (extension == ".json" || !tensor_sizes.contains(input.size())));
}

bool IsConsoleExtension(std::string_view extension) {
  return extension.empty() || IsOneOf(extension, ".cap .log .out .txt");
}

bool IsSourceExtension(std::string_view extension) {
  return extension.starts_with(".c") && extension != ".csv" && extension != ".cap";
}

bool MayHoldPrintedValues(std::string_view stem, std::string_view extension) {
  const bool is_prose = stem.starts_with("readme") || stem.starts_with("note") ||
                        stem.starts_with("licen") || stem.starts_with("cmake") ||
                        extension == ".md";
  return !is_prose &&
         (IsConsoleExtension(extension) || IsSourceExtension(extension) ||
          IsOneOf(extension, ".csv .h .hex .inc .jsonl .tsv") || KeyOf(stem) == Key::kOutput);
}

}  // namespace bittrue
