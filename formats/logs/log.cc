#include "formats/logs/log.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "formats/logs/log_dialects.h"
#include "formats/logs/log_numbers.h"
#include "formats/logs/log_pattern.h"
#include "formats/logs/log_rows.h"

namespace bittrue {
namespace {

using Role = Heading::Role;

// A line split into its words and its values.
struct Line {
  const LogLine* source = nullptr;
  std::string_view lead, values;
  size_t count = 0;  // Of values.
  Heading heading;
  std::vector<std::pair<std::string, int64_t>> counters;
  bool is_heading = false, is_row = false;
  std::string shape;  // Of its tag and lead.
};

size_t WordsIn(std::string_view text) { return SplitAt(text, " \t").size(); }

// "output[7] = -5" gives an element, not output 7. Returns where that index starts.
size_t StartOfElementIndex(std::string_view lead) {
  const std::string_view text = Trimmed(lead, " \t:=");
  const size_t open = text.rfind('[');
  if (!text.ends_with(']') || open == std::string_view::npos) return lead.size();
  const std::string word = Lowercase(Trimmed(text.substr(0, open)));
  const bool counts_layers =
      word.ends_with("op") || word.ends_with("layer") || word.ends_with("node");
  return counts_layers ? lead.size() : text.data() - lead.data() + open;
}

Line Classify(const LogLine& source, const Vocabulary& vocabulary, const LineMatcher& pattern) {
  const std::string_view text = WithoutGutter(source.text);
  size_t from = StartOfValues(text);
  Line line{&source};
  const auto count_from = [&](size_t at) {
    return SplitAt(text.substr(at), kValueSeparators).size();
  };
  bool introduced = true;
  const std::optional<PatternMatch> match = pattern ? pattern(text) : std::nullopt;
  if (match) from = std::max(from, match->end);
  if (HasLetter(text.substr(0, from))) {
    const size_t index = count_from(from) == 1 ? StartOfElementIndex(text.substr(0, from)) : from;
    const bool element = index < from;
    ParsedLine parsed =
        ParseHeading(index < from ? text.substr(0, index) : text, index, vocabulary);
    from = std::max(from, parsed.values_from);
    line.heading = std::move(parsed.heading);
    line.counters = std::move(parsed.counters);
    introduced = parsed.introduces_values || element;
  }
  line.lead = text.substr(0, from);
  line.values = text.substr(from);
  line.count = count_from(from);
  const std::string_view end = Trimmed(line.lead);
  const bool opens = !end.empty() && IsOneOf(end.back(), ":=]>|/)");
  Heading& heading = line.heading;
  if (match) {
    heading.layer = heading.tensor = heading.slot = std::nullopt;
    heading.number = ReadIndex(match->subject);
    if (!heading.number && !match->subject.empty()) heading.names = {match->subject};
    if (heading.role != Role::kOutput || !heading.number) heading.role = Role::kUnstated;
  }
  // "output" alone, in a sentence, heads nothing.
  const bool weak =
      !heading.indexed() && !heading.slot && (heading.names.empty() || heading.names[0].size() < 8);
  const bool describes =
      heading.size || heading.first || !heading.shape.empty() || !heading.crc.empty();
  line.is_heading = match || text.starts_with(kListedTensor) ||
                    (heading.identifies() &&
                     (!weak || describes || opens || line.count > 1 || text.ends_with('{') ||
                      (introduced && WordsIn(Trimmed(text, " -=*#/>")) <= 3)));
  if (line.is_heading) {
    const bool single = line.count == 1 && !opens && !IsOneOf(line.values[0], ",;");
    if (single || (!introduced && !match && line.count < 5)) line.count = 0;
  } else {
    line.is_row = line.count > 0 && (opens || WordsIn(end) <= 1 || !HasLetter(end)) &&
                  (!describes || line.count > 1);
    if (!line.is_row) line.count = 0;
  }
  line.shape = source.tag + "/" + ShapeOfLead(line.lead);
  return line;
}

// The word, such as "step" or "L", whose number goes up by one from block to block.
std::string FindCounter(const std::vector<Line>& lines) {
  struct Use {
    int64_t last = 0, steps = 0, count = 0;
  };
  std::map<std::string, Use> uses;
  bool headed = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    size_t next = i + 1;
    while (next < lines.size() && next < i + 4 && lines[next].count == 0 &&
           lines[next].counters.empty())
      ++next;
    const bool heads = line.count == 0 && next < lines.size() && lines[next].is_row;
    if (!heads && line.count < 2 && line.heading.crc.empty()) continue;
    if (line.heading.layer || line.heading.tensor) return "";
    // Under a heading, a counter before values counts rows.
    if (!headed || !line.is_row) {
      for (const auto& [word, number] : line.counters) {
        Use& use = uses[word];
        if (use.count > 0 && number == use.last) continue;
        use.steps += use.count++ > 0 && number == use.last + 1 ? 1 : 0;
        use.last = number;
      }
    }
    headed |= line.is_heading && heads && line.heading.role != Role::kInput;
  }
  std::string best;
  int64_t most = 0;
  for (const auto& [word, use] : uses) {
    if (word == "row" || word == "line" || use.steps * 2 < use.count || use.steps <= most) continue;
    best = word;
    most = use.steps;
  }
  return best;
}

// Where rows have a stamp or a label, those without either may be the rest of the one before.
bool BareRowsAreWrapped(const std::vector<Line>& lines) {
  int64_t runs = 0, wrapped = 0;
  const auto bare = [](const Line& line) {
    return line.is_row && line.lead.empty() && !line.source->stamped;
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!bare(lines[i]) || (i > 0 && bare(lines[i - 1]))) continue;
    ++runs;
    wrapped += i > 0 && lines[i - 1].is_row ? 1 : 0;
  }
  return wrapped * 5 >= runs * 4;
}

class Assembler {
 public:
  explicit Assembler(const std::vector<Line>& lines) : wraps_(BareRowsAreWrapped(lines)) {
    for (const Line& line : lines) {
      if (line.is_row) weights_[line.shape] += line.values.size();
      if (line.is_row || line.count > 1 || !line.heading.crc.empty())
        tags_.insert(line.source->tag);
    }
  }

  void Add(const Line& line) {
    const bool bare = line.is_row && line.lead.empty() && !line.source->stamped;
    // hexdump ends with an offset alone.
    if (bare && line.count == 1 && line.values.size() >= 6 && ConsistsOf(line.values, kHexDigits) &&
        !rows_.empty() && !rows_.back().row.labels.empty())
      return;
    if (bare && wraps_ && after_row_) {
      rows_.back().row.values += " " + std::string(line.values);
      rows_.back().count += line.count;
      return;
    }
    after_row_ = false;
    const bool stranger =
        !line.source->tag.empty() && !tags_.contains(line.source->tag) && !rows_.empty();
    if (line.is_heading && !stranger) {
      AddHeading(line);
    } else if (line.is_row) {
      if (!headed() && (interrupted_ || closed_)) Close();
      block_.heading.Complete({.size = line.heading.size,
                               .first = line.heading.first,
                               .crc = line.heading.crc,
                               .crc_is_named = line.heading.crc_is_named});
      AddRow(line);
      after_row_ = true;
    } else if (line.lead.empty() && !rows_.empty() && !Trimmed(line.values).empty()) {
      rows_.back().row.values += line.values;  // Brackets alone.
      closed_ = line.values.find('}') != std::string_view::npos;
    } else {
      AddText(line);
    }
  }

  Log Finish() {
    Close();
    // "output:" is a layer's only where several layers have one.
    std::set<int64_t> parents;
    for (const auto& [block, parent] : children_) parents.insert(parent.layer.value_or(-1));
    for (auto& [block, parent] : children_) {
      if (parents.size() < 2) break;
      log_.blocks[block].heading.Complete({.layer = parent.layer, .names = parent.names});
    }
    return std::move(log_);
  }

 private:
  struct Row {
    LogRow row;
    std::string shape;
    size_t count = 0;
  };

  bool headed() const { return !block_.title.empty(); }

  void AddRow(const Line& line) {
    std::vector<std::string> labels =
        line.heading.offset.empty() ? LabelsIn(line.lead) : std::vector{line.heading.offset};
    if (labels.empty() && !pending_offset_.empty()) labels = {pending_offset_};
    pending_offset_.clear();
    const bool first = line.is_heading && rows_.empty();
    rows_.push_back(
        {{line.source->number, opening_ + std::string(line.values), std::move(labels), first},
         line.is_heading ? "" : line.shape,
         line.count});
    opening_.clear();
    interrupted_ = false;
    depth_ += std::count(line.values.begin(), line.values.end(), '[') -
              std::count(line.values.begin(), line.values.end(), ']');
    closed_ = depth_ <= 0 && Trimmed(line.values, " ,;)").ends_with(']');
  }

  void AddHeading(const Line& line) {
    const Heading& heading = line.heading;
    const bool same = headed() && heading.identifies() && heading.SameSubject(block_.heading);
    const bool resumes = !heading.offset.empty() && ReadInteger(heading.offset, 10) != 0;
    const bool repeated = line.count > 0 && line.shape == heading_shape_ && !rows_.empty() &&
                          rows_.back().shape.empty() && !heading.first && !heading.last &&
                          heading.crc.empty() &&
                          (heading.indexed() || heading.role != Role::kUnstated ||
                           LabelsIn(line.lead) != rows_.front().row.labels);
    const bool adds = headed() && rows_.empty() && block_.heading.crc.empty() && !heading.layer &&
                      !heading.number && !block_.listed &&
                      (block_.heading.layer || block_.heading.number ||
                       (block_.heading.tensor && heading.role == Role::kUnstated)) &&
                      !(heading.tensor && block_.heading.tensor) &&
                      (heading.role == Role::kUnstated || heading.tensor) &&
                      line.source->number <= block_.line + 4;
    if (adds) {
      block_.heading.Complete(heading);
    } else if (!same || !(resumes || repeated)) {
      const bool child =
          !heading.indexed() && heading.names.empty() && heading.role != Role::kUnstated;
      if (headed() && block_.heading.layer && rows_.empty() && block_.heading.crc.empty())
        parent_ = block_.heading;
      Close();
      if (!child) parent_.reset();
      block_ = {line.source->number, std::string(Trimmed(line.lead).substr(0, 80)), heading,
                line.lead.starts_with(kListedTensor)};
      if (block_.title.empty()) block_.title = "?";
      heading_shape_ = line.shape;
      heading_tag_ = line.source->tag;
    }
    pending_offset_ = heading.offset;
    if (line.count > 0) AddRow(line);
  }

  void AddText(const Line& line) {
    const std::string_view text = Trimmed(line.source->text);
    interrupted_ = depth_ <= 0;
    if (line.lead.empty() && text.starts_with('[')) opening_ += text;
    if (!HasLetter(text)) return;
    ++log_.other_lines;
    const Heading& more = line.heading;
    if (!more.crc.empty()) {
      // "firmware crc: ..." is a layer's only if nothing came between.
      const int64_t reach = Lowercase(Trimmed(text, " \"-")).starts_with('c') ? 4 : 1;
      if (!block_.heading.crc.empty() || (headed() && line.source->number > last_line() + reach))
        Close();
      if (!headed() && rows_.empty()) block_.line = line.source->number;
      block_.heading.Complete({.crc = more.crc, .crc_is_named = more.crc_is_named});
    } else if (headed() && rows_.empty() && line.source->tag == heading_tag_ &&
               !more.identifies()) {
      block_.heading.Complete(more);
    } else if (!rows_.empty() && IsOneOf(text.back(), ":={") && WordsIn(text) > 0 &&
               text.find("===") == std::string_view::npos) {
      Close();  // A heading that we cannot read.
    }
  }

  int64_t last_line() const { return rows_.empty() ? block_.line : rows_.back().row.line; }

  // In "layer 3 [1, 8, 8, 4]", the numbers are a shape if rows follow them.
  void TakeShape() {
    if (rows_.size() < 2 || !rows_[0].row.on_heading || rows_[1].shape.empty() ||
        rows_[0].count > 8)
      return;
    const std::string_view text = Trimmed(rows_[0].row.values, " :");
    if (!IsOneOf(text.back(), "])") || !ConsistsOf(text, "0123456789, []()") ||
        text.starts_with("[["))
      return;
    std::vector<int64_t> sizes;
    for (const std::string_view size : SplitAt(text, kValueSeparators))
      sizes.push_back(ParseInteger(size).value_or(0));
    if (sizes.size() == 1) block_.heading.Complete({.size = sizes[0]});
    if (sizes.size() > 1) block_.heading.Complete({.shape = sizes});
    rows_.erase(rows_.begin());
  }

  // Other messages end in numbers too. A block's rows are those of the log's busiest printer.
  void Close() {
    TakeShape();
    std::map<std::string, size_t> counts;
    for (const Row& row : rows_)
      counts[row.shape] += std::max(row.count, row.row.values.size() / 16);
    const auto rank = [&](const std::string& shape) {
      const bool plain = !HasLetter(shape.substr(shape.find('/')));
      const bool own =
          plain && (!headed() || block_.listed || shape.starts_with(heading_tag_ + "/"));
      return std::tuple(own || counts[shape] >= 4, weights_[shape], own, counts[shape]);
    };
    std::string best;
    for (const Row& row : rows_) {
      if (!row.shape.empty() && row.shape != best && (best.empty() || rank(row.shape) > rank(best)))
        best = row.shape;
    }
    if (!best.empty() && !std::get<0>(rank(best)) && (weights_[best] < 64 || !headed()))
      best.clear();
    // One labelled row, unlike any other and far from the heading, is some other message.
    for (const Row& row : rows_) {
      if (row.shape == best && headed() && HasLetter(best.substr(best.find('/') + 1)) &&
          weights_[best] == row.row.values.size() && row.row.line > block_.line + 2)
        best.clear();
    }
    // After a heading that holds values, only plain rows continue them.
    if (counts.contains("") && HasLetter(best.substr(best.find('/') + 1))) best.clear();
    for (Row& row : rows_) {
      if (row.shape.empty() || row.shape == best) block_.rows.push_back(std::move(row.row));
    }
    if (!block_.rows.empty() || !block_.heading.crc.empty()) {
      if (!headed() && !block_.rows.empty()) block_.line = block_.rows[0].line;
      if (parent_ && headed() && !block_.heading.indexed())
        children_.emplace_back(log_.blocks.size(), *parent_);
      log_.blocks.push_back(std::move(block_));
    }
    block_ = {};
    rows_.clear();
    depth_ = 0;
  }

  bool wraps_;
  std::map<std::string, size_t> weights_;  // How much each form of row prints in all.
  std::set<std::string> tags_;             // Those that print values.
  Log log_;
  LogBlock block_;
  std::vector<Row> rows_;
  std::string heading_shape_, heading_tag_, pending_offset_, opening_;
  std::optional<Heading> parent_;  // A layer's heading with no values of its own.
  std::vector<std::pair<size_t, Heading>> children_;
  int64_t depth_ = 0;
  bool after_row_ = false, interrupted_ = false, closed_ = false;
};

}  // namespace

Log ReadLog(std::string_view text, const LogOptions& options) {
  const LineMatcher pattern =
      options.heading_pattern.empty() ? nullptr : CompileHeadingPattern(options.heading_pattern);
  const std::vector<LogLine> cleaned = RewriteDialects(CleanLines(text));
  Vocabulary vocabulary{options.is_name};
  std::vector<Line> lines;
  lines.reserve(cleaned.size());
  for (const LogLine& line : cleaned) lines.push_back(Classify(line, vocabulary, pattern));
  if (!pattern) vocabulary.counter = FindCounter(lines);
  for (size_t i = 0; i < lines.size() && !vocabulary.counter.empty(); ++i) {
    if (!lines[i].counters.empty()) lines[i] = Classify(cleaned[i], vocabulary, pattern);
  }
  Assembler assembler(lines);
  for (const Line& line : lines) assembler.Add(line);
  Log log = assembler.Finish();
  log.lines = cleaned.empty() ? 0 : cleaned.back().number - (cleaned.back().text.empty() ? 1 : 0);
  for (LogBlock& block : log.blocks)
    block.guessed = !vocabulary.counter.empty() && block.heading.number;
  if (!log.blocks.empty() && !log.blocks.back().rows.empty() && IsOneOf(text.back(), kHexDigits)) {
    LogRow& last = log.blocks.back().rows.back();
    last.may_be_cut = last.line == log.lines;
  }
  return log;
}

}  // namespace bittrue
