#include "formats/c7x/text_files.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue::c7x {
namespace {

constexpr size_t kMaxTextBytes = 64 << 20;

template <class Visit>
void ForEachRow(const Path& path, Visit visit) {
  InFile(path.string(), [&] {
    const Bytes file = ReadTextFile(path);
    for (const TextLine& line : ReadLines(file))
      AtPlace(fmt::format("line {}", line.number), [&] { visit(line.text); });
  });
}

// Takes the text before the first separator off `rest`.
std::string_view Take(std::string_view& rest, std::string_view separators = " \t") {
  const size_t end = std::min(rest.find_first_of(separators), rest.size());
  const std::string_view first = Trimmed(rest.substr(0, end));
  rest = Trimmed(rest.substr(std::min(end + 1, rest.size())));
  return first;
}

int Index(std::string_view text) {
  const std::optional<int64_t> value = ParseInteger(text);
  if (!value || *value < 0 || *value > INT32_MAX)
    Fail("expected a whole number from 0, found '{}'", Snippet(text));
  return static_cast<int>(*value);
}

}  // namespace

Bytes ReadTextFile(const Path& path) {
  const InputFile file(path);
  InFile(path.string(), [&] {
    Require(file.size() <= kMaxTextBytes, "it has {} bytes; the limit for text is {}", file.size(),
            kMaxTextBytes);
  });
  return file.Head(file.size());
}

NodeGroups ReadAllowedNodes(const Path& path) {
  std::vector<int> numbers;
  ForEachRow(path, [&](std::string_view rest) {
    while (!rest.empty()) numbers.push_back(Index(Take(rest)));
  });
  return InFile(path.string(), [&] {
    Require(!numbers.empty(), "it is empty");
    NodeGroups groups;
    std::set<int> seen;
    auto next = numbers.begin() + 1;
    while (std::ssize(groups) < numbers[0]) {
      Require(next != numbers.end() && *next < numbers.end() - next,
              "it announces {}, but ends within number {}", Counted(numbers[0], "subgraph"),
              groups.size() + 1);
      Require(*next > 0, "subgraph {} has no node", groups.size());
      for (const int node : groups.emplace_back(next + 1, next + 1 + *next))
        Require(seen.insert(node).second, "it lists node {} twice", node);
      next += 1 + *next;
    }
    Require(next == numbers.end(), "it has {} left over after its {}",
            Counted(numbers.end() - next, "number"), Counted(numbers[0], "subgraph"));
    return groups;
  });
}

OnnxMetadata ReadOnnxMetadata(const Path& path) {
  std::optional<int> nodes;
  std::map<int, std::string> names;
  std::map<int, OnnxMetadata::Ends> ends;
  ForEachRow(path, [&](std::string_view value) {
    Require(value.find('=') != std::string_view::npos, "expected key=value, found '{}'",
            Snippet(value));
    std::string_view key = Take(value, "=");
    const std::string_view first = Take(key, ":");
    if (Lowercase(first) == "numgraphnodes") nodes = Index(value);
    if (Lowercase(key) == "subgraphname") names[Index(first)] = value;
    const bool lists_inputs = Lowercase(key) == "indatanames";
    if (!lists_inputs && Lowercase(key) != "outdatanames") return;
    OnnxMetadata::Ends& own = ends[Index(first)];
    std::vector<std::string>& list = (lists_inputs ? own.inputs : own.outputs) = {};
    while (!value.empty()) list.emplace_back(Take(value, ","));
  });
  if (!nodes) InFile(path.string(), [] { Fail("expected a line numGraphNodes=N"); });
  OnnxMetadata metadata{nodes.value_or(0)};
  for (const auto& [k, name] : names) {
    metadata.subgraphs.push_back(name);
    metadata.ends.push_back(ends[k]);
  }
  return metadata;
}

std::map<int, GraphNode> ReadGraphInfo(const Path& path) {
  std::map<int, GraphNode> nodes;
  GraphNode* last = nullptr;
  ForEachRow(path, [&](std::string_view line) {
    constexpr std::string_view kRemark = "diagInfo";
    const size_t links = line.find("outputAdjNodes");
    if (links == std::string_view::npos) {
      if (last != nullptr)
        last->remark += fmt::format("{}{}", last->remark.empty() ? "" : " ", line);
      return;
    }
    // A name may be empty or hold spaces, so the operator is found from the right.
    std::string_view head = Trimmed(line.substr(0, links));
    last = &nodes[Index(Take(head))];
    const size_t op = head.find_last_of(" \t") + 1;
    *last = {std::string(Trimmed(head.substr(0, op))), std::string(head.substr(op))};
    if (const size_t remark = line.find(kRemark, links); remark != std::string_view::npos)
      last->remark = Trimmed(line.substr(remark + kRemark.size()));
  });
  if (nodes.empty()) InFile(path.string(), [] { Fail("it lists no node"); });
  return nodes;
}

std::vector<NamedLayer> ReadLayerInfo(const Path& path) {
  std::vector<NamedLayer> rows;
  std::set<int> ids;
  bool split_modes = true;
  ForEachRow(path, [&](std::string_view rest) {
    const int index = Index(Take(rest));
    const int id = Index(Take(rest));
    rows.push_back({index, id, std::string(rest), !ids.insert(id).second});
    split_modes &= ParseInteger(Take(rest)).has_value() && !rest.empty();
  });
  // A low-latency build has a number before every name. Names themselves may be numbers.
  for (NamedLayer& row : rows) {
    std::string_view name = row.name;
    if (split_modes) Take(name);
    row.name = std::string(name);
  }
  if (rows.empty()) InFile(path.string(), [] { Fail("it lists no layer"); });
  return rows;
}

std::map<int, LoggedLayer> ReadNetLog(const Path& path) {
  enum Column { kRow, kTypeCell, kOutputCount = 5, kInputs, kIdCell, kShape = 9, kColumns };
  std::map<int, LoggedLayer> layers;
  ForEachRow(path, [&](std::string_view rest) {
    std::vector<std::string_view> cells;
    while (!rest.empty()) cells.push_back(Take(rest, "|"));
    if (cells.size() < kColumns || !ParseInteger(cells[kRow]) || cells[kOutputCount] == "-1")
      return;
    std::string_view op = cells[kTypeCell];
    if (op.starts_with("TIDL_")) op.remove_prefix(5);
    if (op.ends_with("Layer")) op.remove_suffix(5);
    LoggedLayer layer{std::string(op)};
    while (!cells[kInputs].empty()) {
      if (const std::string_view id = Take(cells[kInputs]); id != "x")
        layer.inputs.push_back(Index(id));
    }
    std::vector<int64_t> shape;
    while (!cells[kShape].empty()) shape.push_back(Index(Take(cells[kShape])));
    layer.shape = CheckedShape(shape);
    layers.emplace(Index(cells[kIdCell]), std::move(layer));
  });
  return layers;
}

std::string FindSetting(const Path& path, std::string_view key) {
  std::string found;
  try {
    ForEachRow(path, [&](std::string_view value) {
      if (Lowercase(Take(value, "=:")) == Lowercase(key)) found = Trimmed(value, " '\"");
    });
  } catch (const Error&) {
    return "";
  }
  return found;
}

}  // namespace bittrue::c7x
