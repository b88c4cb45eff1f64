#include <algorithm>
#include <set>

#include "conformance/evidence/logs/subjects.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

int AddHeading(Log& log, Heading heading) {
  log.headings.push_back(std::move(heading));
  return static_cast<int>(log.headings.size()) - 1;
}

LogBlock AddRows(Log& log, LogBlock block, const RowWriter& rows) {
  block.text = static_cast<uint32_t>(log.text.size());
  block.row_bytes = static_cast<uint32_t>(rows.packed.size());
  block.crc_bytes = 0;
  block.numbers = rows.numbers;
  log.text += rows.packed;
  return block;
}

LogBlock Joined(Log& log, const std::vector<LogBlock>& blocks) {
  if (blocks.size() == 1) return blocks[0];
  RowWriter rows;
  for (const LogBlock& block : blocks)
    log.RowsOf(block).ForEach([&](const LogRow& row) { rows.Add(row); });
  LogBlock all = blocks.back();
  all.line = blocks[0].line;
  if (blocks[0].frame != all.frame) all.frame = -1;
  return AddRows(log, all, rows);
}

// A table with a row for each layer, perhaps after the layer's number. Empty if it is none.
std::vector<LogBlock> RowsAsLayers(Log& log, const LogBlock& all, const std::set<int64_t>& sizes) {
  std::set<int64_t> lengths;
  bool plain = true, numbered = true;
  int64_t count = 0;
  log.RowsOf(all).ForEach([&](const LogRow& row) {
    const int64_t length = CountNumbers(row.values);
    if (row.line < all.last_line) lengths.insert(length);
    plain &= sizes.contains(length);
    numbered &= sizes.contains(length - 1);
    ++count;
  });
  if (count < 3 || lengths.size() < 2 || (!plain && !numbered)) return {};
  std::vector<LogBlock> blocks;
  const std::string packed(log.RowsOf(all).packed);
  LogRows{packed}.ForEach([&](LogRow row) {
    if (!plain) TakeNumber(row.values);
    RowWriter one;
    one.Add({row.line, row.values});
    blocks.push_back(AddRows(log, {row.line, row.line, all.heading}, one));
  });
  return blocks;
}

}  // namespace

bool HeadUnheadedBlocks(LogContext& context, TensorId named, bool singled_out) {
  using Role = Heading::Role;
  Log& log = context.log;
  const Program& program = context.program;
  std::vector<LogBlock> own, columns, others;
  bool has_role = false;
  for (const LogBlock& block : log.blocks) {
    const Heading& heading = log.HeadingOf(block);
    if (heading.caveat > Heading::Caveat::kRemark) continue;
    if (heading.indexed() || !heading.names.empty() || heading.slot) return false;
    has_role |= heading.role == Role::kOutput && (block.numbers > 1 || block.crc_bytes > 0);
  }
  const bool names_an_output = std::ranges::count(program.outputs, named) > 0;
  const bool takes_name =
      named != kNoTensor && !(names_an_output && (has_role || log.text_lines > 3));
  if (has_role || (named == kNoTensor && !singled_out)) return takes_name;
  for (const LogBlock& block : log.blocks) {
    const Heading& heading = log.HeadingOf(block);
    const bool is_own = !heading.identifies() && heading.caveat <= Heading::Caveat::kRemark;
    (heading.caveat == Heading::Caveat::kColumn ? columns : is_own ? own : others).push_back(block);
  }
  if (own.empty()) return false;

  std::set<int64_t> sizes;
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs)
      sizes.insert({program.info(id).elements(), static_cast<int64_t>(program.info(id).bytes())});
  }
  const auto is_tensor = [&](const LogBlock& block) {
    return block.numbers == 0 ? log.HeadingOf(block).words.empty()
                              : (block.numbers > 1 && sizes.contains(block.numbers)) ||
                                    IsElided(log.RowsOf(block));
  };
  // Among many messages, only the sizes tell which numbers are the model's.
  const bool bare = log.text_lines <= 3 || takes_name;
  const auto longest = std::ranges::max(own, {}, &LogBlock::numbers);
  const auto is_other = [&](const LogBlock& block) {
    return !bare ? !is_tensor(block) || block.numbers < 8
                 : log.HeadingOf(block).words != log.HeadingOf(longest).words &&
                       block.numbers < 8 && !is_tensor(block);
  };
  std::ranges::copy_if(own, std::back_inserter(others), is_other);
  if (!bare && std::ranges::count_if(own, std::not_fn(is_other)) < 3) return false;
  std::erase_if(own, is_other);
  const bool by_frame = std::ranges::all_of(
      own, [&](const LogBlock& block) { return block.frame >= 0 && block.numbers > 1; });
  if (bare && !by_frame && !std::ranges::all_of(own, is_tensor) && longest.numbers > 0)
    own = {Joined(log, own)};
  bool guessed = !bare;
  if (own.size() == 1 && !takes_name) {
    if (std::vector<LogBlock> layers = RowsAsLayers(log, own[0], sizes); !layers.empty())
      own = std::move(layers);
    // A tensor's worth may also be an inner layer.
    guessed |= !log.HeadingOf(own[0]).words.empty() && !is_tensor(own[0]);
  }
  own.insert(own.end(), columns.begin(), columns.end());
  std::map<int, int> headings;
  for (LogBlock& block : own) {
    const auto [entry, is_new] = headings.try_emplace(block.heading);
    Heading heading = log.HeadingOf(block);
    heading.role = Role::kOutput;
    heading.loose = guessed || (block.numbers == 0 && !takes_name);
    if (heading.caveat != Heading::Caveat::kColumn) heading.words.clear();
    if (is_new) entry->second = AddHeading(log, std::move(heading));
    block.heading = entry->second;
    others.push_back(block);
  }
  std::ranges::stable_sort(others, {}, &LogBlock::line);
  log.blocks = std::move(others);
  return takes_name;
}

}  // namespace bittrue
