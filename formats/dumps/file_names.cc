#include "formats/dumps/file_names.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"

namespace bittrue {
namespace {

struct NamePart {
  std::string_view text;
  std::optional<int64_t> number;
  size_t end = 0;
};

// The runs of letters and the runs of digits in a plain form.
std::vector<NamePart> Tokens(std::string_view plain) {
  std::vector<NamePart> tokens;
  for (size_t start = 0, end = 0; start < plain.size(); start = end) {
    end = start + 1;
    if (plain[start] == '_') continue;
    while (end < plain.size() && plain[end] != '_' && IsDigit(plain[end]) == IsDigit(plain[start]))
      ++end;
    const std::string_view text = plain.substr(start, end - start);
    tokens.push_back({text, ParseInteger(text), end});
  }
  return tokens;
}

using IndexField = std::optional<int64_t> DumpName::*;

IndexField FieldOf(std::string_view word) {
  const auto among = [&](std::initializer_list<std::string_view> words) {
    return std::count(words.begin(), words.end(), word) > 0;
  };
  if (among({"op", "operator", "layer", "node"})) return &DumpName::layer;
  if (among({"tensor", "t"})) return &DumpName::tensor;
  if (among({"input", "in"})) return &DumpName::model_input;
  if (among({"output", "out", "expected"})) return &DumpName::model_output;
  return nullptr;
}

// "1" or "out1" after a layer's index picks an output; a closing "tensor_34" does too.
void ReadSuffix(std::span<const NamePart> rest, DumpName& name) {
  if (rest.empty()) return;
  const bool numbered = rest.back().number.has_value();
  if (rest.size() == (numbered ? 2 : 1) &&
      (FieldOf(rest[0].text) == &DumpName::model_input || rest[0].text == "ifm")) {
    name.of_input = true;
    name.slot = rest.back().number;
  }
  if (!numbered) return;
  const IndexField last = rest.size() >= 2 ? FieldOf(rest[rest.size() - 2].text) : nullptr;
  if (last == &DumpName::tensor) name.tensor = rest.back().number;
  if (last == &DumpName::model_output || rest.size() == 1) name.slot = rest.back().number;
}

}  // namespace

std::string PlainForm(std::string_view name) {
  std::string plain = Folded(name);
  size_t size = 0;
  for (const char c : plain) {
    if (IsLetter(c) || IsDigit(c) || static_cast<unsigned char>(c) >= 0x80) {
      plain[size++] = c;
    } else if (size > 0 && plain[size - 1] != '_') {
      plain[size++] = '_';
    }
  }
  plain.resize(size > 0 && plain[size - 1] == '_' ? size - 1 : size);
  return plain;
}

bool HasArrayExtension(const Path& path) {
  static const std::set<std::string> kExtensions = {"", ".bin", ".dat", ".npy", ".raw"};
  return kExtensions.contains(Lowercase(path.extension().string()));
}

std::optional<DumpName> ParseDumpName(const Path& path) {
  if (!HasArrayExtension(path)) return std::nullopt;
  DumpName name{path.stem().string()};
  const std::string plain = PlainForm(name.stem);
  const std::vector<NamePart> tokens = Tokens(plain);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const IndexField field = i == 0 ? &DumpName::number : FieldOf(tokens[i - 1].text);
    if (!tokens[i].number || field == nullptr) continue;
    // "conv1_output_0" names a layer's output, not the model's.
    const bool names_an_end = field == &DumpName::model_input || field == &DumpName::model_output;
    if (names_an_end && std::any_of(tokens.begin(), tokens.begin() + static_cast<ptrdiff_t>(i),
                                    [](const NamePart& token) { return token.number; })) {
      continue;
    }
    name.*field = tokens[i].number;
    name.rest = PlainForm(plain.substr(tokens[i].end));
    name.only_index = i <= 1 && name.rest.empty();
    if (name.layer || name.number) ReadSuffix(std::span(tokens).subspan(i + 1), name);
    return name;
  }
  const IndexField field = FieldOf(plain);
  name.only_index = field == &DumpName::model_input || field == &DumpName::model_output;
  if (name.only_index) name.*field = 0;
  return name;
}

Owner OwnerOf(const DumpFile& file) {
  static const std::set<std::string_view> kSure = {"expect", "gold", "truth"};
  static const std::set<std::string_view> kOfValues = {
      "data",  "values", "outputs", "layers", "tensors", "results", "dump",
      "dumps", "bin",    "npy",     "raw",    "txt",     "csv",     "npz"};
  const std::string folder = PlainForm(file.path.parent_path().filename().string());
  if (folder.starts_with("expected") || folder.starts_with("golden")) return Owner::kExpected;
  Owner owner = Owner::kDevice;
  for (const Path& part : file.relative) {
    const std::string plain = PlainForm(part.string());
    if (Contains(plain, "expected") || Contains(plain, "golden") || Contains(plain, "exp_out") ||
        (Contains(plain, "out") && PlainForm(part.stem().string()).ends_with("_exp") &&
         !Contains(plain, "layer")))
      return Owner::kExpected;
    const std::vector<NamePart> tokens = Tokens(plain);
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (kSure.contains(tokens[i].text)) return Owner::kExpected;
      if (tokens[i].text != "ref" && tokens[i].text != "reference") continue;
      if (i + 1 == tokens.size() || tokens[i + 1].number ||
          FieldOf(tokens[i + 1].text) != nullptr || kOfValues.contains(tokens[i + 1].text))
        return Owner::kExpected;
      owner = Owner::kUnclear;
    }
  }
  return owner;
}

bool IsSideFile(const Path& path) {
  static const std::set<std::string> kExtensions = {".md5", ".sha1", ".sha256", ".sha512",
                                                    ".sum", ".crc",  ".crc32",  ".identifier"};
  static const std::set<std::string> kSubjects = {"shape", "dims", "dtype",    "scale", "scales",
                                                  "quant", "meta", "metadata", "info",  "params"};
  const std::string stem = path.stem().string();
  const std::string rest = ParseDumpName(stem + ".bin").value_or(DumpName{}).rest;
  return kExtensions.contains(Lowercase(path.extension().string())) || kSubjects.contains(rest) ||
         (stem.ends_with("SUMS") && !path.has_extension());
}

std::optional<FrameInPath> FindFrameInPath(const Path& path) {
  static const std::set<std::string_view> kWords = {"frame",      "f",    "run",       "inference",
                                                    "invocation", "iter", "iteration", "sample",
                                                    "image",      "img",  "step",      "batch"};
  const std::string stem = path.stem().string();
  const Path folder = path.parent_path();
  for (const std::string& part :
       {stem, folder.filename().string(), folder.parent_path().filename().string()}) {
    const std::string plain = PlainForm(part);
    const std::vector<NamePart> tokens = Tokens(plain);
    const bool in_name = part == stem;
    if (!in_name && tokens.size() == 1 && tokens[0].number)
      return FrameInPath{*tokens[0].number, stem};
    for (size_t i = 1; i < tokens.size(); ++i) {
      const std::string_view word = tokens[i - 1].text;
      if (!tokens[i].number || !kWords.contains(word) ||
          (word == "f" && (*tokens[i].number == 32 || *tokens[i].number == 16)))
        continue;
      const std::string rest =
          plain.substr(0, tokens[i - 1].end - word.size()) + plain.substr(tokens[i].end);
      return FrameInPath{*tokens[i].number, in_name ? PlainForm(rest) : stem, word == "frame"};
    }
  }
  return std::nullopt;
}

std::vector<DumpFile> ListDumpFiles(const std::vector<Path>& paths) {
  namespace fs = std::filesystem;
  std::vector<DumpFile> files;
  for (const Path& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      const InputFile readable(path);
      files.push_back({path, path.filename(), true});
      continue;
    }
    std::map<Path, bool> found;  // Whether each is regular.
    std::set<Path> linked = {fs::canonical(path, error)};
    for (fs::recursive_directory_iterator
             entry(path, fs::directory_options::follow_directory_symlink, error),
         end;
         !error && entry != end; entry.increment(error)) {
      std::error_code dangling;
      const bool is_folder = entry->is_directory(dangling);
      // A link may lead back to a folder that has been listed.
      if (entry->path().filename().string().starts_with('.') ||
          (is_folder && !linked.insert(fs::canonical(entry->path(), dangling)).second)) {
        entry.disable_recursion_pending();
      } else if (!is_folder) {
        found.emplace(entry->path(), entry->is_regular_file(dangling));
      }
    }
    InFile(path.string(), [&] { Require(!error, "cannot list the folder: {}", error.message()); });
    for (const auto& [file, is_regular] : found)
      files.push_back({file, file.lexically_relative(path), false, is_regular});
  }
  return files;
}

}  // namespace bittrue
