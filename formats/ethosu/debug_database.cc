#include "formats/ethosu/debug_database.h"

#include <algorithm>
#include <pugixml.hpp>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue::ethosu {
namespace {

using Columns = std::map<std::string, std::string>;

std::vector<Columns> ReadTable(const pugi::xml_document& document, const char* name) {
  std::vector<std::vector<std::string>> cells;
  const char* text =
      document.child("debug").find_child_by_attribute("table", "name", name).text().get();
  ForEachLine(text, [&](const TextLine& line) {
    if (!line.text.empty()) cells.push_back(SplitCsv(line.text));
  });
  std::vector<Columns> rows;
  for (size_t i = 1; i < cells.size(); ++i) {
    Columns& row = rows.emplace_back();
    for (size_t j = 0; j < std::min(cells[0].size(), cells[i].size()); ++j)
      row[cells[0][j]] = cells[i][j];
  }
  return rows;
}

// -1 where it is missing.
int64_t Number(const Columns& row, const char* column) {
  return row.contains(column) ? ParseInteger(row.at(column)).value_or(-1) : -1;
}

std::map<int64_t, int64_t> Pairs(const std::vector<Columns>& rows, const char* key,
                                 const char* value) {
  std::map<int64_t, int64_t> pairs;
  for (const Columns& row : rows) pairs[Number(row, key)] = Number(row, value);
  return pairs;
}

std::map<int64_t, SourceOperator> SourceOperators(const std::vector<Columns>& rows) {
  constexpr int kMaxIndex = 1 << 24;
  std::map<int64_t, SourceOperator> operators;
  for (const Columns& row : rows) {
    const int64_t index = Number(row, "ext_key");
    if (index < 0 || index > kMaxIndex || !row.contains("operator")) continue;
    const auto size = [&](const char* axis) {
      return std::clamp<int64_t>(Number(row, axis), 1, 1 << 20);
    };
    operators[Number(row, "id")] = {static_cast<int>(index), row.at("operator"),
                                    size("ofm_w") * size("ofm_h") * size("ofm_d")};
  }
  return operators;
}

// Vela's Python core does not record that it has fused a RELU into the operator that it lists
// just before. That operator's commands may then give the output of either.
void ForgetHostsOfRelus(const std::map<int64_t, SourceOperator>& operators,
                        std::vector<StreamOrigins>& streams) {
  std::set<int> queued, hosts;
  for (const StreamOrigins& origins : streams) {
    for (const auto& [offset, origin] : origins) queued.insert(origin ? origin->index : -1);
  }
  const SourceOperator* before = nullptr;
  for (const auto& [id, op] : operators) {
    if (before != nullptr && op.name.starts_with("Relu") && !queued.contains(op.index) &&
        before->elements == op.elements) {
      hosts.insert(before->index);
    }
    before = &op;
  }
  for (StreamOrigins& origins : streams) {
    for (auto& [offset, origin] : origins) {
      if (origin && hosts.contains(origin->index)) origin.reset();
    }
  }
}

}  // namespace

DebugDatabase ReadDebugDatabase(ByteSpan file) {
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(file.data(), file.size());
  Require(parsed, "expected Vela's debug database, found invalid XML at byte {}: {}", parsed.offset,
          parsed.description());
  const std::vector<Columns> queue = ReadTable(document, "queue");
  const std::vector<Columns> source_rows = ReadTable(document, "source");
  // Without that column the rows are in the order of Vela's walk, which is not the model's.
  Require(source_rows.empty() || source_rows[0].contains("ext_key"),
          "it has no column 'ext_key', which Vela writes from 3.12 on, so it does not tell the "
          "source's operators apart; use the source model to name the layers");
  const auto operators = SourceOperators(source_rows);
  Require(!operators.empty(),
          "expected Vela's debug database, with the table 'source' and its column 'ext_key'");
  auto source_of_optimised = Pairs(ReadTable(document, "optimised"), "id", "source_id");
  const std::vector<Columns> scheduled = ReadTable(document, "perf");
  auto source_of_scheduled = Pairs(scheduled, "id", "source_id");
  std::map<int64_t, std::string> written;
  for (const Columns& row : scheduled)
    written[Number(row, "id")] = row.contains("name") ? row.at("name") : "";
  std::map<int64_t, double> written_elements;
  for (const Columns& row : ReadTable(document, "perf_debug")) {
    double& elements = written_elements[Number(row, "id")] = 1;
    for (const char* axis : {"ofm_shape_n", "ofm_shape_h", "ofm_shape_w", "ofm_shape_c"})
      elements *= static_cast<double>(Number(row, axis));
  }

  // A group lists what is fused or chained to its head. A member with no command of its own is
  // fused into the last before it that has one.
  std::set<int64_t> queued;
  for (const Columns& row : queue) queued.insert(Number(row, "scheduled_id"));
  std::map<int64_t, int64_t> host_in_group, last_fused;
  for (const auto& [member, group] : Pairs(ReadTable(document, "group"), "id", "group_id")) {
    int64_t& host = host_in_group.try_emplace(group, group).first->second;
    (queued.contains(member) ? host : last_fused[host]) = member;
  }

  std::map<int64_t, StreamOrigins> streams;
  for (const Columns& row : queue) {
    const auto fused = last_fused.find(Number(row, "scheduled_id"));
    const auto& sources = fused == last_fused.end() ? source_of_optimised : source_of_scheduled;
    const auto source =
        sources.find(fused == last_fused.end() ? Number(row, "optimised_id") : fused->second);
    std::optional<SourceOperator>& origin =
        streams[Number(row, "cmdstream_id")][Number(row, "offset")];
    if (source == sources.end() || !operators.contains(source->second)) continue;
    origin = operators.at(source->second);
    const int64_t last = fused == last_fused.end() ? Number(row, "scheduled_id") : fused->second;
    origin->tensor = written[last];
    origin->tensor_elements =
        written_elements[written_elements.contains(last) ? last : Number(row, "scheduled_id")];
    const auto own = source_of_optimised.find(Number(row, "optimised_id"));
    const bool has_host = own != source_of_optimised.end() && operators.contains(own->second);
    const SourceOperator& host = operators.at(has_host ? own->second : source->second);
    origin->host_index = host.index;
    origin->host = host.name;
  }
  DebugDatabase database;
  for (auto& [id, origins] : streams) database.streams.push_back(std::move(origins));
  ForgetHostsOfRelus(operators, database.streams);
  for (const auto& [id, op] : operators) {
    database.source_operators = std::max(database.source_operators, op.index + 1);
    database.of_tosa |= op.name == "Const";  // TFLite's constants are no operators.
  }
  return database;
}

}  // namespace bittrue::ethosu
