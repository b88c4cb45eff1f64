#include "conformance/case/case.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "base/manifest.h"
#include "base/output_folder.h"
#include "base/text.h"
#include "sim/load/load.h"
#include "sim/model_editor.h"

namespace bittrue::suite {
namespace {

namespace fs = std::filesystem;

bool Exists(const Path& path) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path, unreadable));
}

bool IsBundle(const Path& path) {
  std::error_code unreadable;
  return Lowercase(path.extension().string()) == ".bpte" && is_regular_file(path, unreadable);
}

std::string NumberedName(std::string_view stem, size_t k) {
  return fmt::format("{}_{}.bin", stem, k);
}

std::vector<std::string> NumberedFiles(const Path& folder, std::string_view stem) {
  std::vector<std::string> names;
  while (Exists(folder / NumberedName(stem, names.size())))
    names.push_back(NumberedName(stem, names.size()));
  return names;
}

// Whether it looks like a case that has lost its case.json. Models also lie in folders that have
// nothing to do with cases, so without a case's data one counts only beside cases.
bool ResemblesCase(const Path& folder, bool beside_cases) {
  if (Exists(folder / NumberedName("expected", 0))) return true;
  if (!beside_cases && !Exists(folder / NumberedName("input", 0))) return false;
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator(folder, unreadable), [](const auto& entry) {
    const std::string name = Lowercase(entry.path().filename().string());
    return name.ends_with(".tflite") || name.ends_with(".pte") || name.starts_with("model.") ||
           name == "net.bin";
  });
}

// With their dumps, which may be folders.
std::vector<Path> FilesOfCases(const std::vector<Path>& folders) {
  std::vector<Path> files;
  for (const Path& folder : folders) {
    if (IsBundle(folder)) files.push_back(folder);
    try {
      const CaseInfo info = ReadCaseInfo(folder);
      Append(files, FilesOfCase(folder, info));
      for (const std::string& name : info.dumps) files.push_back(folder / name);
    } catch (const Error&) {
      continue;  // A run reports this case as unreadable.
    }
  }
  return files;
}

// Those of `others` that resemble a case, and hold neither a case nor a file of one.
std::vector<Path> LostCases(std::vector<Path> others, const std::vector<Path>& cases) {
  std::set<Path> parents, used;
  for (const Path& folder : cases) parents.insert(folder.parent_path());
  std::erase_if(others, [&](const Path& folder) {
    return !ResemblesCase(folder, parents.contains(folder.parent_path()));
  });
  if (others.empty()) return {};
  std::error_code unreadable;
  for (const std::vector<Path>& paths : {cases, FilesOfCases(cases)}) {
    for (const Path& path : paths) {
      Path up = weakly_canonical(path, unreadable);
      while (used.insert(up).second) up = up.parent_path();
    }
  }
  std::erase_if(others,
                [&](const Path& folder) { return used.contains(canonical(folder, unreadable)); });
  return others;
}

void WriteNumbered(OutputFolder& folder, std::string_view stem, const std::vector<Bytes>& data) {
  folder.Discard("", fmt::format("{}_+([0-9]).bin", stem));
  for (size_t k = 0; k < data.size(); ++k) folder.Write(NumberedName(stem, k), data[k]);
}

Case ReadBundle(const Path& path) {
  const std::unique_ptr<Model> model = LoadModel(path);
  const std::shared_ptr<const graph::Model> graph = model->stored_graph();
  InFile(path.string(), [&] {
    Require(graph != nullptr && !graph->tests.inputs.empty(),
            "expected a bundled program with tests, found no test");
    Require(graph->tests.fault.empty(), "{}", graph->tests.fault);
  });
  Case test{.files = FilesOfModel(*graph),
            .inputs = graph->tests.inputs,
            .expected = graph->tests.expected};
  test.info.target = model->Outline()->target;
  test.info.model = fmt::format("model{}", graph->extension);
  test.info.oracle = "The outputs that the program was bundled with";
  return test;
}

}  // namespace

std::vector<Path> FindCases(const Path& root) {
  return InFile(root.string(), [&] {
    if (IsBundle(root) || Exists(root / kCaseFile)) return std::vector{root};
    Require(!Exists(root / kHalfReplacedMark),
            "`suite make` was killed while it replaced this suite; make it again");
    std::vector<Path> folders, others;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
         entry.increment(error)) {
      const bool hidden = entry->path().filename().string().starts_with('.');
      const bool is_case =
          !hidden && (IsBundle(entry->path()) || Exists(entry->path() / kCaseFile));
      // Such a case would be left out in silence.
      Require(Lowercase(entry->path().filename().string()) != kCaseFile,
              "{} is not found under that name; rename it to {}", entry->path().string(),
              kCaseFile);
      if (is_case) folders.push_back(entry->path());
      if (is_case || hidden) {
        entry.disable_recursion_pending();
      } else if (std::error_code broken; entry->is_directory(broken)) {
        others.push_back(entry->path());
      }
    }
    Require(!error, "cannot list the cases: {}", error.message());
    Require(!folders.empty(), "expected folders that hold a {}, found none", kCaseFile);
    Append(folders, LostCases(std::move(others), folders));
    std::sort(folders.begin(), folders.end());
    return folders;
  });
}

std::string CaseName(const Path& root, const Path& folder) {
  const Path relative = folder.lexically_relative(root);
  if (relative == "." && IsBundle(folder)) return folder.filename().string();
  return (relative == "." ? fs::weakly_canonical(folder / ".").filename() : relative).string();
}

Path Bundles::Unpacked(const Path& found) {
  if (!IsBundle(found)) return found;
  try {
    Path folder = folders_.emplace_back().path() / found.filename();
    WriteCase(ReadBundle(found), folder);
    return folder;
  } catch (const Error&) {
    return found;  // Reading it as a case says what is wrong.
  }
}

CaseInfo ReadCaseInfo(const Path& folder) {
  if (IsBundle(folder)) ReadBundle(folder);
  InFile(folder.string(), [&] {
    Require(Exists(folder / kCaseFile),
            "this folder has a case's files, but no {}; restore that, or move the folder out of "
            "the suite",
            kCaseFile);
  });
  CaseInfo info = ReadCaseJson(folder / kCaseFile);
  if (info.inputs.empty()) info.inputs = NumberedFiles(folder, "input");
  if (info.expected.empty()) info.expected = NumberedFiles(folder, "expected");
  return info;
}

std::vector<Path> FilesOfCase(const Path& folder, const CaseInfo& info) {
  std::vector<Path> files;
  const std::vector<std::string> parts = {kCaseFile, info.model, info.source, info.network,
                                          info.params};
  for (const auto* names : {&parts, &info.inputs, &info.expected}) {
    for (const std::string& name : *names) {
      if (!name.empty()) files.push_back(folder / name);
    }
  }
  return files;
}

std::vector<Path> FilesOfSuite(const Path& root) { return FilesOfCases(FindCases(root)); }

Case ReadCase(const Path& folder) {
  Case test{CaseName(folder, folder), ReadCaseInfo(folder)};
  const CaseInfo& info = test.info;
  for (const std::string& name : {info.model, info.source, info.network, info.params}) {
    if (!name.empty()) test.files[name] = ReadFile(folder / name);
  }
  for (const std::string& name : info.inputs) test.inputs.push_back(ReadFile(folder / name));
  for (const std::string& name : info.expected) test.expected.push_back(ReadFile(folder / name));
  return test;
}

std::vector<Path> UnlistedOwnFiles(const Path& folder, std::string_view generator) {
  if (Exists(folder / Manifest::kName) || !Exists(folder / kCaseFile)) return {};
  try {
    const Case test = ReadCase(folder);
    const CaseInfo& info = test.info;
    if (!info.oracle.starts_with(kOwnOracle) || !info.generator.starts_with(generator) ||
        info.generator.empty() != generator.empty() ||
        CaseJson(info) != AsText(ReadFile(folder / kCaseFile))) {
      return {};
    }
    const LoadedCase loaded = LoadCase(folder, info);
    if (Simulate(loaded.program, loaded.inputs) != test.expected) return {};
    std::vector<Path> names;
    for (const Path& file : FilesOfCase(folder, info)) {
      if (file != folder / file.filename()) return {};
      names.push_back(file.filename());
    }
    if (Exists(folder / kCaseHeader) && IsEmptyOrOpensWith(folder / kCaseHeader, kSourceOpening))
      names.emplace_back(kCaseHeader);
    return names;
  } catch (const Error&) {
    return {};
  }
}

void WriteCase(const Case& test, const Path& folder, const OutputGuard& guard) {
  for (const auto& [name, content] : test.files) {
    Require(Path(name).filename() == name, "'{}' lies outside its case's folder", Printable(name));
  }
  OutputFolder files(folder, guard);
  files.Adopt(UnlistedOwnFiles(folder, test.info.generator));
  files.DiscardOwnFiles();
  for (const auto& [name, content] : test.files) files.Write(name, content);
  WriteNumbered(files, "input", test.inputs);
  WriteNumbered(files, "expected", test.expected);
  files.Write(kCaseFile, AsBytes(CaseJson(test.info)));
  files.Commit();
}

LoadedCase LoadCase(const Path& folder, const CaseInfo& info, CompileOptions options) {
  api::ModelOptions load;
  if (!info.source.empty()) load.source = folder / info.source;
  // Only the configurations of AM57x hold paths.
  const std::string target = Lowercase(info.target);
  if (target.starts_with("tidl") && target != "tidl-c7x") load.tidl.root = folder;
  if (!info.params.empty()) load.tidl.params = folder / info.params;
  std::unique_ptr<Model> model = LoadModel(folder / info.model, load);

  const auto paths = Mapped(info.inputs, [&](const std::string& name) { return folder / name; });
  return InFile((folder / kCaseFile).string(), [&] {
    Inputs inputs = model->OpenInputs(paths, {});
    Require(info.frames == 0 || info.frames == inputs.frames(),
            "expected {}, but the inputs hold {}", Counted(info.frames, "frame"), inputs.frames());
    if (options.arithmetic.empty()) options.arithmetic = info.profile;
    options.first_frame = inputs.Read(0, 1);
    options.frames = inputs.frames();
    std::shared_ptr<const Program> program = model->Compile(options);
    return LoadedCase{std::move(model), std::move(program), std::move(inputs)};
  });
}

}  // namespace bittrue::suite
