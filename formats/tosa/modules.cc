#include "formats/tosa/modules.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/limits.h"

namespace bittrue::tosa {
namespace {

// The order of the keys is that of the calls.
using Json = nlohmann::ordered_json;

// Discarded if it is no JSON. Only what names a module is kept: the library copies values by
// recursion, and searches an object's keys one by one.
Json ParseRecords(std::string_view text) {
  constexpr int kDeepest = 6, kMostKeys = 4096;
  std::array<int, kDeepest + 2> keys{};
  const auto keeps = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepest) return false;
    if (event == Json::parse_event_t::object_start) keys[depth + 1] = 0;
    return event != Json::parse_event_t::key ||
           (++keys[depth] <= kMostKeys && value != "stack_trace" && value != "node_trace");
  };
  return Json::parse(text, keeps, false);
}

const Json& Member(const Json& object, const char* key) {
  static const Json kMissing;
  const auto found = object.find(key);
  return found == object.end() ? kMissing : *found;
}

std::string StringOf(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

// The stack has a path and a class for each module, the innermost last.
std::string ModuleOf(const Json& record) {
  const Json& stack = Member(Member(record, "torch_info"), "nn_module_stack");
  if (!stack.is_object() || stack.empty()) return "";
  const Json& innermost = stack.back();
  return innermost.is_array() && !innermost.empty() ? StringOf(innermost[0]) : "";
}

}  // namespace

Modules ReadModules(const Path& debug_file) {
  return InFile(debug_file.string(), [&] {
    limits::kTextBytes.Check(InputFile(debug_file).size(), "the text");
    const Json records = ParseRecords(AsText(ReadFile(debug_file)));
    Require(records.is_array(), "expected ExecuTorch's debug.json, which is a list, found {}",
            records.is_discarded() ? "invalid JSON" : "other JSON");
    Modules modules;
    for (const Json& record : records) {
      const Json& own = Member(record, "tosa_info");
      const std::string tensor = StringOf(Member(own, "node_name"));
      const std::string op = StringOf(Member(own, "operator_name"));  // "Op.CONV2D"
      if (!tensor.empty()) modules[tensor] = {op.substr(op.find('.') + 1), ModuleOf(record)};
    }
    Require(!modules.empty(), "expected ExecuTorch's debug.json, found no entry with 'tosa_info'");
    return modules;
  });
}

std::string ModuleAt(std::string_view location) {
  return location.starts_with('{') ? ModuleOf(ParseRecords(location)) : "";
}

}  // namespace bittrue::tosa
