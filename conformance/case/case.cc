#include "conformance/case/case.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/lines.h"
#include "base/output_folder.h"
#include "base/text.h"
#include "conformance/report/json_reading.h"

namespace bittrue::suite {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kCaseSchema = 1;
constexpr size_t kMostDescriptionBytes = 1 << 20;

// In the order in which they are written.
constexpr std::pair<const char*, std::string CaseInfo::*> kTextFields[] = {
    {"target", &CaseInfo::target},       {"profile", &CaseInfo::profile},
    {"model", &CaseInfo::model},         {"source", &CaseInfo::source},
    {"network", &CaseInfo::network},     {"params", &CaseInfo::params},
    {"oracle", &CaseInfo::oracle},       {"compiler", &CaseInfo::compiler},
    {"generator", &CaseInfo::generator}, {"note", &CaseInfo::note}};

constexpr std::pair<const char*, std::vector<std::string> CaseInfo::*> kListFields[] = {
    {"inputs", &CaseInfo::inputs}, {"expected", &CaseInfo::expected}, {"dumps", &CaseInfo::dumps}};

bool Exists(const Path& path) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path, unreadable));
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

Json ParseObject(const Path& path) {
  const InputFile file(path);
  Require(file.size() <= kMostDescriptionBytes, "expected at most {} bytes, found {}",
          kMostDescriptionBytes, file.size());
  const Json written = ParseJsonObject(PlainText(file.Head(file.size())));
  // Unknown keys are passed over, which must not happen to "Dumps" or "Profile".
  Json json = Json::object();
  for (const auto& [key, value] : written.items()) {
    if (value.is_null()) continue;
    Require(json.emplace(Lowercase(Trimmed(key)), value).second, "\"{}\" is given twice", key);
  }
  return json;
}

std::string TextOf(const Json& value, std::string_view key) {
  Require(value.is_string(), "expected text for \"{}\", found {}", key, value.type_name());
  return value.get<std::string>();
}

CaseInfo InfoOf(const Json& json) {
  const Json schema = json.value("schema", Json());
  Require(schema.is_number(), "expected \"schema\": {}, found {}", kCaseSchema,
          schema.is_null() ? "none" : Snippet(schema.dump()));
  if (schema != kCaseSchema)
    Refuse("schema {} is not supported, only {}", schema.dump(), kCaseSchema);
  CaseInfo info;
  for (const auto& [key, field] : kTextFields) {
    if (json.contains(key)) info.*field = TextOf(json[key], key);
  }
  for (const auto& [key, field] : kListFields) {
    if (!json.contains(key)) continue;
    // A single value counts as a list of one.
    for (const Json& name : json[key]) (info.*field).push_back(TextOf(name, key));
  }
  if (json.contains("frames")) {
    Require(json["frames"].is_number_unsigned() && json["frames"] > 0 && json["frames"] < INT32_MAX,
            "expected a positive whole number for \"frames\"");
    info.frames = json["frames"];
  }
  const Json tolerance = json.value("tolerance", Json(0));
  Require(tolerance.is_number() && tolerance >= 0, "expected 0 or more for \"tolerance\"");
  info.tolerance = tolerance;
  return info;
}

std::string InfoText(const CaseInfo& info) {
  std::string text = fmt::format("{{\n  \"schema\": {}", kCaseSchema);
  const auto add = [&](std::string_view key, const Json& value) {
    text += fmt::format(",\n  \"{}\": {}", key,
                        value.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  for (const auto& [key, field] : kTextFields) {
    if (!(info.*field).empty()) add(key, info.*field);
  }
  if (info.frames > 0) add("frames", info.frames);
  if (info.tolerance > 0) add("tolerance", info.tolerance);
  if (!info.dumps.empty()) add("dumps", info.dumps);
  return text + "\n}\n";
}

void WriteNumbered(OutputFolder& folder, std::string_view stem, const std::vector<Bytes>& data) {
  folder.Discard("", fmt::format("{}_+([0-9]).bin", stem));
  for (size_t k = 0; k < data.size(); ++k) folder.Write(NumberedName(stem, k), data[k]);
}

}  // namespace

std::vector<Path> FindCases(const Path& root) {
  return InFile(root.string(), [&] {
    if (Exists(root / kCaseFile)) return std::vector{root};
    Require(!Exists(root / kHalfReplacedMark),
            "`suite make` was killed while it replaced this suite; make it again");
    std::vector<Path> folders;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
         entry.increment(error)) {
      const bool hidden = entry->path().filename().string().starts_with('.');
      const bool is_case = !hidden && Exists(entry->path() / kCaseFile);
      // Such a case would be left out in silence.
      Require(Lowercase(entry->path().filename().string()) != kCaseFile,
              "{} is not found under that name; rename it to {}", entry->path().string(),
              kCaseFile);
      if (is_case) folders.push_back(entry->path());
      if (is_case || hidden) entry.disable_recursion_pending();
    }
    Require(!error, "cannot list the cases: {}", error.message());
    Require(!folders.empty(), "expected folders that hold a {}, found none", kCaseFile);
    std::sort(folders.begin(), folders.end());
    return folders;
  });
}

std::string CaseName(const Path& root, const Path& folder) {
  const Path relative = folder.lexically_relative(root);
  return (relative == "." ? fs::weakly_canonical(folder / ".").filename() : relative).string();
}

CaseInfo ReadCaseInfo(const Path& folder) {
  const Path path = folder / kCaseFile;
  CaseInfo info = InFile(path.string(), [&] { return InfoOf(ParseObject(path)); });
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

std::vector<Path> FilesOfSuite(const Path& root) {
  std::vector<Path> files;
  for (const Path& folder : FindCases(root)) {
    try {
      const CaseInfo info = ReadCaseInfo(folder);
      for (Path& file : FilesOfCase(folder, info)) files.push_back(std::move(file));
      for (const std::string& name : info.dumps) files.push_back(folder / name);
    } catch (const Error&) {
      continue;  // A run reports this case as unreadable.
    }
  }
  return files;
}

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

void WriteCase(const Case& test, const Path& folder) {
  for (const auto& [name, content] : test.files) {
    Require(Path(name).filename() == name, "'{}' lies outside its case's folder", Printable(name));
  }
  OutputFolder files(folder);
  files.Discard("", kCaseFile);
  for (const auto& [name, content] : test.files) files.Write(name, content);
  WriteNumbered(files, "input", test.inputs);
  WriteNumbered(files, "expected", test.expected);
  files.Write(kCaseFile, AsBytes(InfoText(test.info)));
  files.Commit();
}

LoadedCase LoadCase(const Path& folder, const CaseInfo& info, CompileOptions options) {
  LoadOptions load;
  if (!info.source.empty()) load.source = folder / info.source;
  if (Lowercase(info.target).starts_with("tidl")) load.tidl.root = folder;
  if (!info.params.empty()) load.tidl.parameter_file = folder / info.params;
  std::unique_ptr<Model> model = Model::Load(folder / info.model, load);

  std::vector<Path> paths;
  paths.reserve(info.inputs.size());
  for (const std::string& name : info.inputs) paths.push_back(folder / name);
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

std::vector<Bytes> Simulate(const std::shared_ptr<const Program>& program, const Inputs& inputs) {
  inputs.RequireFit(*program);
  Session session(program);
  std::vector<Bytes> outputs(program->outputs.size());
  for (int64_t frame = 0; frame < inputs.frames(); ++frame) {
    inputs.Feed(frame, session);
    session.Run();
    for (size_t k = 0; k < outputs.size(); ++k) {
      const ByteSpan output = session.Output(k);
      outputs[k].insert(outputs[k].end(), output.begin(), output.end());
    }
  }
  return outputs;
}

}  // namespace bittrue::suite
