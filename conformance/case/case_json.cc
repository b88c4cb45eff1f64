// The text of case.json.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "conformance/case/case.h"
#include "conformance/report/json_reading.h"

namespace bittrue::suite {
namespace {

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

constexpr std::string_view kKeysWithEffect[] = {"schema",    "target",  "profile",  "model",
                                                "source",    "network", "params",   "frames",
                                                "tolerance", "inputs",  "expected", "dumps"};

// How many letters must be added, dropped or changed.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t k = 1; k < row.size(); ++k) {
      const size_t changed = diagonal + (letter == b[k - 1] ? 0 : 1);
      diagonal = std::exchange(row[k], std::min({changed, row[k] + 1, row[k - 1] + 1}));
    }
  }
  return row.back();
}

// Empty if the key resembles none.
std::string_view IntendedKey(std::string_view key) {
  // The names of these fields on the command line, and in full.
  if (key == "arithmetic") return "profile";
  if (key == "parameters") return "params";
  for (const std::string_view known : kKeysWithEffect) {
    const std::string_view singular =
        known.substr(0, known.size() - (known.ends_with('s') ? 1 : 0));
    const size_t distance = std::min(EditDistance(key, known), EditDistance(key, singular));
    const bool swapped = distance == 2 && (std::ranges::is_permutation(key, known) ||
                                           std::ranges::is_permutation(key, singular));
    if (distance <= (known.size() > 6 ? 2 : 1) || swapped) return known;
  }
  return "";
}

bool NamesData(const Json& value, const Path& folder) {
  static const std::set<std::string> kExtensions = {".bin", ".raw", ".npy", ".npz",
                                                    ".log", ".csv", ".hex"};
  if (!value.is_string()) return false;
  const Path path = folder / value.get<std::string>();
  std::error_code other;
  return is_directory(path, other)
             ? !value.get<std::string>().empty()
             : kExtensions.contains(Lowercase(path.extension().string())) && exists(path, other);
}

// Other keys are the user's own, and are passed over.
void RequireNoLostField(const std::string& key, const Json& value, const Path& folder) {
  if (std::ranges::count(kKeysWithEffect, key) > 0 || key.starts_with("x-")) return;
  if (std::ranges::any_of(kTextFields, [&](const auto& field) { return field.first == key; }))
    return;
  const std::string_view intended = IntendedKey(key);
  Require(intended.empty(),
          R"(there is no key "{}"; is it meant to be "{}"? Start a key of your own with "x-")",
          Snippet(key), intended);
  for (const Json& item : value) {
    Require(
        !NamesData(item, folder),
        R"(there is no key "{}", so the data that it names would not be used; expected "inputs", "expected" or "dumps". Start a key of your own with "x-")",
        Snippet(key));
  }
}

Json ParseObject(const Path& path) {
  const InputFile file(path);
  Require(file.size() <= kMostDescriptionBytes, "expected at most {} bytes, found {}",
          kMostDescriptionBytes, file.size());
  const Bytes content = file.Head(file.size());
  ParseJsonObject(PlainText(content));
  // The library would keep the last of two equal keys.
  Json json = Json::object();
  std::string key;
  const auto take = [&](int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth == 1 && event == Event::key) {
      key = Lowercase(Trimmed(value.get<std::string>()));
    } else if (depth == 1 && event != Event::object_start && event != Event::array_start &&
               !value.is_null()) {
      Require(json.emplace(key, value).second, "\"{}\" is given twice", key);
      RequireNoLostField(key, value, path.parent_path());
    }
    return true;
  };
  std::ignore = Json::parse(PlainText(content), take);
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
  info.lists_dumps = json.contains("dumps");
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

}  // namespace

CaseInfo ReadCaseJson(const Path& path) {
  return InFile(path.string(), [&] { return InfoOf(ParseObject(path)); });
}

std::string CaseJson(const CaseInfo& info) {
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

}  // namespace bittrue::suite
