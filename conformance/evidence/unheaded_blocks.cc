#include "conformance/evidence/unheaded_blocks.h"

#include <algorithm>
#include <set>

#include "conformance/evidence/printed_values.h"
#include "formats/logs/log_numbers.h"

namespace bittrue {
namespace {

using Role = Heading::Role;

// Fewer values than this, among other messages, may be any message's.
constexpr int64_t kTelling = 8;

// Cuts the rows into the outputs, frame after frame. Returns nothing if they do not come out even.
std::vector<LogBlock> CutIntoOutputs(const Program& program, int64_t frames, const LogBlock& all) {
  const PrintedAmount amount = AmountOf(all);
  int64_t elements = 0, bytes = 0;
  for (const TensorId id : program.outputs) {
    elements += program.info(id).elements();
    bytes += static_cast<int64_t>(program.info(id).bytes());
  }
  const bool in_bytes = amount.hex_bytes == amount.numbers && amount.numbers >= bytes;
  const int64_t frame = in_bytes ? bytes : elements;
  if (frame == 0 || amount.numbers < frame) return {};
  std::vector<std::pair<std::string_view, int64_t>> numbers;
  for (const LogRow& row : all.rows) {
    for (const std::string_view number : SplitAt(row.values, kValueSeparators))
      numbers.emplace_back(number, row.line);
  }
  // pandas heads its columns with their numbers.
  const auto columns = std::ssize(SplitAt(all.rows[0].values, kValueSeparators));
  if (std::ssize(numbers) % frame == columns && numbers[0].first == "0" &&
      numbers[columns - 1].first == std::to_string(columns - 1))
    numbers.erase(numbers.begin(), numbers.begin() + columns);
  // A memory dump runs on into padding, which is all one value.
  int64_t used = std::ssize(numbers);
  while (in_bytes && used > frame && numbers[used - 1].first == numbers.back().first) --used;
  used = RoundUp(used, frame);
  if (used > std::ssize(numbers) || used > frames * frame) return {};
  std::vector<LogBlock> blocks;
  for (int64_t at = 0, k = 0; at < used; k = (k + 1) % std::ssize(program.outputs)) {
    const TensorInfo& tensor = program.info(program.outputs[k]);
    const int64_t end = at + (in_bytes ? static_cast<int64_t>(tensor.bytes()) : tensor.elements());
    if (end == at) continue;
    blocks.push_back({numbers[at].second,
                      "",
                      {.role = Role::kOutput, .slot = k},
                      true,
                      false,
                      {{numbers[at].second}}});
    for (; at < end; ++at) blocks.back().rows[0].values += std::string(numbers[at].first) + " ";
  }
  return blocks;
}

bool IsOneOfSizes(const LogBlock& block, const std::set<int64_t>& sizes) {
  const PrintedAmount amount = AmountOf(block);
  return amount.elided || sizes.contains(amount.numbers) || sizes.contains(amount.hex_bytes);
}

std::set<int64_t> SizesOf(const Program& program, const std::vector<TensorId>& ids) {
  std::set<int64_t> sizes;
  for (const TensorId id : ids)
    sizes.insert({program.info(id).elements(), static_cast<int64_t>(program.info(id).bytes())});
  sizes.erase(0);
  return sizes;
}

// Marks those of the given sizes, unless any other is too long to be a stray message.
bool ListBySize(std::vector<LogBlock>& blocks, const std::set<int64_t>& sizes, int64_t fewest) {
  int64_t fitting = 0;
  for (const LogBlock& block : blocks) {
    if (IsOneOfSizes(block, sizes)) {
      ++fitting;
    } else if (AmountOf(block).numbers >= kTelling) {
      return false;
    }
  }
  if (fitting < fewest) return false;
  for (LogBlock& block : blocks) block.listed = IsOneOfSizes(block, sizes);
  return true;
}

// A table with a row for each layer, perhaps after the layer's number.
std::vector<LogBlock> RowsAsBlocks(const LogBlock& all) {
  std::vector<LogBlock> blocks;
  bool numbered = all.rows.size() > 2;
  for (const LogRow& row : all.rows) {
    blocks.push_back({row.line, "", {}, false, false, {row}});
    const std::vector<std::string_view> numbers = SplitAt(row.values, kValueSeparators);
    const std::optional<int64_t> first = row.labels.empty()
                                             ? ReadIndex(numbers.empty() ? "" : numbers[0])
                                             : ReadIndex(row.labels[0]);
    numbered &=
        first &&
        (blocks.size() == 1 ? *first <= 1 : *first - 1 == blocks[blocks.size() - 2].heading.number);
    blocks.back().heading.number = first;
  }
  for (LogBlock& block : blocks) {
    std::string& values = block.rows[0].values;
    if (numbered && block.rows[0].labels.empty())
      values.erase(0, values.find_first_of(kValueSeparators, values.find_first_of(kDecimalDigits)));
    if (!numbered) block.heading.number.reset();
  }
  return blocks;
}

}  // namespace

void GroupUnheadedBlocks(const Program& program, int64_t frames, bool bare,
                         std::vector<LogBlock>& blocks) {
  if (std::all_of(blocks.begin(), blocks.end(),
                  [](const LogBlock& block) { return block.rows.empty(); })) {
    for (LogBlock& block : blocks) block.listed = true;  // Checksums alone.
    return;
  }
  std::vector<TensorId> written;
  for (const Layer& layer : program.layers)
    written.insert(written.end(), layer.outputs.begin(), layer.outputs.end());
  LogBlock all{blocks[0].line};
  for (const LogBlock& block : blocks) {
    if (bare || blocks.size() == 1 || AmountOf(block).numbers >= kTelling ||
        &block == &blocks.back())
      all.rows.insert(all.rows.end(), block.rows.begin(), block.rows.end());
  }
  // Rows of a long tensor may each have an output's size, but then no bracket or gap parts them.
  if (ListBySize(blocks, SizesOf(program, program.outputs), 1)) return;
  const std::set<int64_t> sizes = SizesOf(program, written);
  if (blocks.size() > 2 && ListBySize(blocks, sizes, 3)) return;
  std::vector<LogBlock> rows = RowsAsBlocks(all);
  const bool ragged =
      rows.size() > 2 && std::any_of(rows.begin(), rows.end() - 1, [&](const LogBlock& row) {
        return AmountOf(row).numbers != AmountOf(rows[0]).numbers;
      });
  if (ragged && ListBySize(rows, sizes, std::ssize(rows))) {
    blocks = std::move(rows);
  } else if (std::vector<LogBlock> outputs = CutIntoOutputs(program, frames, all);
             !outputs.empty() &&
             (outputs.size() == program.outputs.size() || !IsOneOfSizes(all, sizes))) {
    blocks = std::move(outputs);
  } else if (program.outputs.size() == 1 && bare && AmountOf(all).numbers > 1 &&
             AmountOf(all).numbers < program.info(program.outputs[0]).elements() &&
             !IsOneOfSizes(all, sizes)) {
    all.heading.role = Role::kOutput;
    all.listed = true;
    blocks = {all};
  }
}

}  // namespace bittrue
