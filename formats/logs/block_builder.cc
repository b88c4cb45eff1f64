#include "formats/logs/block_builder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/lines.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

using Caveat = Heading::Caveat;

constexpr size_t kMostPrinters = 32;

bool StartsAnew(std::string_view label) { return ConsistsOf(DigitsOf(label), "0,"); }

// One long string of hexadecimal digits becomes its bytes, so that it can be counted and cut.
std::string WithBytesApart(std::string_view values) {
  std::string apart;
  for (std::string_view number; !(number = TakeNumber(values)).empty();) {
    const std::string_view digits = DigitsOf(number);
    if (!ConsistsOf(digits, kHexDigits) || (digits.size() % 2 != 0 && digits.size() < 9)) return "";
    for (size_t at = 0; at + 1 < digits.size(); at += 2) apart.append(digits.substr(at, 2)) += ' ';
  }
  return apart;
}

}  // namespace

void BlockBuilder::Add(const LogLine& line, Statement said) {
  if (line.number != std::exchange(seen_line_, line.number)) ++lines_seen_;
  const Heading& heading = said.heading;
  const bool has_rows = !streams_.empty();
  if (LacksItsValues(line, said)) {
    said.values = kUnreadableValues;
    said.count = 2;
    said.heads = true;
    Close();
  }
  if (paired_ && said.heads && heading.caveat == Caveat::kExpected && heading.indices &&
      heading.SameSubject(open_.heading) && !StartsAnew(said.label)) {
    label_ = said.label;
    return;
  }
  const bool holds = said.count > (heading.indices && said.further ? 0 : 1) || !said.crc.empty() ||
                     heading.indexed();
  const bool stranger =
      has_rows && open_.heading.identifies() && !line.tag.empty() && line.tag != tag_;
  if (said.heads && !holds && (said.further || stranger)) {
    if (said.further || said.count == 0) return;
    said.heads = false;
  }
  if (said.heads && Continues(line, said)) {
    if (!said.label.empty() && !heading.first) open_.heading.first.reset();
    open_.heading.repeated |= said.count > 0;
    label_ = said.label;
    if (last_stream_ != nullptr) last_stream_->last_line = line.number;
    if (said.count > 0) AddRow(line, said, true);
  } else if (said.heads) {
    Open(line, said);
  } else if (!said.crc.empty()) {
    // "firmware crc: ..." is a block's only if nothing came between.
    const int last = std::max(heading_seen_, last_stream_ ? last_stream_->last_seen : 0);
    const bool own =
        open_.crc.empty() &&
        (open_.heading.limited || open_.heading.indexed() || lines_seen_ <= last + 4) &&
        (heading.words.empty() || (open_.heading.indexed() && lines_seen_ == last + 1));
    if (heading.caveat == Caveat::kExpected) return;
    if (!own) Close();
    if (!own || line_ == 0) open_.heading.words = heading.words;
    line_ = line_ == 0 ? line.number : line_;
    crc_line_ = line.number;
    Describe(said);
    if (!own && !heading.words.empty()) Close();
  } else if (said.count > 0 || !said.values.empty()) {
    if (said.frame) StartFrame(line, said);
    if (said.frame && said.label.empty() && said.frame != open_.frame)
      said.label = std::to_string(*said.frame);
    AddRow(line, said, false);
    if (said.count == 1 && !said.counter.empty()) title_ = std::move(said);
  } else if (said.frame && !said.further) {
    AddEvent({LogEvent::Kind::kFrame, line.number, static_cast<int>(*said.frame)});
  } else if (!said.further) {
    if (!has_rows && line.tag == tag_ && heading.words.empty()) Describe(said);
    AddText(line);
    // A title sends the rows below it elsewhere, and "data:" brings them back.
    if (said.opens && HasLetter(line.text))
      route_ = {"", said.actual ? "" : heading.words, heading.caveat};
    title_seen_ = lines_seen_;
    title_ = std::move(said);
  }
}

void BlockBuilder::AddText(const LogLine& line) {
  if (line.number != std::exchange(seen_line_, line.number)) ++lines_seen_;
  const bool brackets = ConsistsOf(line.text, "[]{}(),; \t");
  if (brackets && last_stream_ != nullptr && last_stream_->depth > 0) {
    AddRow(line, {.values = line.text}, false);
  } else if (brackets && open_.heading.declared && Contains(line.text, "}")) {
    Close();
  } else if (HasLetter(line.text)) {
    ++log_.text_lines;
    // Without a heading, nothing says that the rows after a message go on from those before.
    if (!open_.heading.identifies() && (last_stream_ == nullptr || last_stream_->depth <= 0) &&
        streams_.contains({tag_, route_.words, route_.caveat}))
      Close();
  }
}

void BlockBuilder::AddEvent(LogEvent event) {
  if (open_.heading.repeated || event.kind != LogEvent::Kind::kFrame ||
      !open_.heading.identifies() || (last_stream_ != nullptr && last_stream_->on_heading))
    Close();
  // Only the last of several counts.
  const bool idle = !log_.events.empty() && log_.events.back().kind == event.kind &&
                    streams_.empty() && open_.crc.empty() &&
                    (log_.blocks.empty() || log_.blocks.back().line < log_.events.back().line);
  if (idle) log_.events.pop_back();
  log_.events.push_back(event);
}

// A table's column of frames.
void BlockBuilder::StartFrame(const LogLine& line, const Statement& said) {
  if (said.frame == open_.frame || !said.heading.words.empty() || said.further ||
      (said.count < 2 && !said.heading.indices) ||
      (!streams_.empty() && (!open_.frame || line.tag != tag_)))
    return;
  if (!streams_.empty()) {
    const Heading heading = open_.heading;
    Close();
    open_.heading = heading;
    line_ = line.number;
    heading_seen_ = lines_seen_;
  }
  open_.frame = said.frame;
}

// A heading that had values before, and now has "[]", or a word that may be another notation.
bool BlockBuilder::LacksItsValues(const LogLine& line, const Statement& said) const {
  const size_t colon = line.text.substr(0, 64).find(": ");
  if (wordings_.empty() || said.further || said.count > 1 || !said.crc.empty() ||
      colon == std::string_view::npos ||
      !wordings_.contains(std::string(line.text.substr(0, colon))))
    return false;
  const std::string_view rest = Trimmed(line.text.substr(colon + 2));
  return rest == "[]" || rest.starts_with('<') ||
         (said.count == 0 && rest.size() >= 12 &&
          rest.find_first_of(" ._") == std::string_view::npos);
}

// A heading may stand before each row of its tensor, or before each chunk.
bool BlockBuilder::Continues(const LogLine& line, const Statement& said) const {
  const Heading& heading = said.heading;
  if (!heading.SameSubject(open_.heading) || said.frame != open_.frame || streams_.empty() ||
      heading.caveat != open_.heading.caveat || !said.crc.empty() ||
      (line.tag != tag_ && said.count > 0))
    return false;
  if (!said.label.empty())
    return !StartsAnew(said.label) ||
           (heading.indices && (heading.limited || (shuffled_ && !has_start_)));
  const auto main = streams_.find({tag_});
  return said.count > 0 && !ended_ && !heading.first && !heading.last && main != streams_.end() &&
         main->second.on_heading &&
         (open_.heading.repeated ||
          (main->second.rows.count == 1 && !ConsistsOf(line.next, "0123456789-, \t"))) &&
         said.wording == open_.wording && heading.hex == open_.heading.hex &&
         heading.real == open_.heading.real;
}

void BlockBuilder::Open(const LogLine& line, Statement& said) {
  const Heading& heading = said.heading;
  const Heading& last = open_.heading;
  const bool empty = streams_.empty() && open_.crc.empty();
  // "Layer 3", then "type: CONV_2D" or "tensor 20".
  const bool adds = empty && last.indexed() && !heading.layer && !heading.number &&
                    !(heading.tensor && last.tensor) && lines_seen_ <= heading_seen_ + 4 &&
                    (heading.tensor || heading.role == Heading::Role::kUnstated) &&
                    (heading.names.empty() || last.names.empty());
  if (adds) {
    Describe(said);
  } else {
    const bool child = !heading.indexed() && heading.names.empty();
    std::optional<Heading> parent = !child ? std::nullopt : parent_;
    if (child && last.layer && MainPrinter() == nullptr && open_.crc.empty()) parent = last;
    const bool listing = empty && last.indexed();
    // "Expected:", and then "output: 1 2 3".
    const bool under_title = title_.opens && title_.heading.caveat == Caveat::kExpected &&
                             title_seen_ + 1 == lines_seen_ && !said.actual;
    Close();
    parent_ = std::move(parent);
    listing_ = listing;
    open_ = {.heading = said.heading,
             .frame = said.frame,
             .crc = said.crc,
             .wording = said.wording,
             .opens = said.opens};
    if (under_title) open_.heading.caveat = Caveat::kExpected;
    if (said.count > 1 && heading.role == Heading::Role::kOutput && !heading.indexed() &&
        wordings_.size() < 100)
      wordings_.emplace(line.text.substr(0, std::min<size_t>(line.text.find(": "), 64)));
    line_ = line.number;
    crc_line_ = said.crc.empty() ? 0 : line.number;
    tag_ = line.tag;
  }
  heading_seen_ = lines_seen_;
  label_ = said.label;
  if (!said.values.empty()) AddRow(line, said, true);
}

void BlockBuilder::Describe(const Statement& said) {
  Heading& heading = open_.heading;
  const Heading& more = said.heading;
  for (const auto field : {&Heading::tensor, &Heading::size, &Heading::first, &Heading::last}) {
    if (!(heading.*field)) heading.*field = more.*field;
  }
  if (said.heads) heading.names.insert(heading.names.end(), more.names.begin(), more.names.end());
  if (said.heads && more.role != Heading::Role::kUnstated) heading.role = more.role;
  if (heading.shape.empty()) heading.shape = more.shape;
  if (open_.crc.empty()) open_.crc = said.crc;
  for (const auto flag : {&Heading::crc_is_named, &Heading::first_in_bytes, &Heading::hex,
                          &Heading::real, &Heading::declared})
    heading.*flag |= more.*flag;
}

void BlockBuilder::AddRow(const LogLine& line, const Statement& said, bool on_heading) {
  const Heading& heading = said.heading;
  if (said.actual && heading.words.empty() && !on_heading &&
      open_.heading.caveat == Caveat::kExpected && !streams_.empty()) {
    streams_.clear();
    last_stream_ = nullptr;
    route_ = {};
    open_.heading.caveat = Caveat::kNone;
    paired_ = open_.heading.indices;
  }
  const bool plain = on_heading || said.actual ||
                     (heading.words.empty() && heading.caveat == Caveat::kNone && !said.further);
  Printer printer{"", heading.words, heading.caveat, said.further};
  if (plain) printer = on_heading || said.actual ? Printer() : route_;
  printer.tag = line.tag;
  if (plain && ended_ && last_stream_ != nullptr && !open_.heading.identifies()) Close();
  // "Output size: 10" heads nothing that comes much later, nor a printout, which has its own shape.
  const Heading& own = open_.heading;
  if (plain && !on_heading && own.size && !own.indexed() && !own.slot && own.names.empty() &&
      open_.crc.empty() && MainPrinter() == nullptr &&
      (lines_seen_ > heading_seen_ + 2 ||
       (said.values.starts_with("[[") && own.shape.empty() && !open_.opens)))
    Close();
  if (!open_.heading.identifies() && plain) tag_ = line.tag;
  if (!on_heading && (plain || said.count > 1))
    Count(said.counter.empty() || said.counter == "row" || said.counter == "line" ? title_ : said);
  if (plain && streams_.empty() && !open_.heading.identifies())
    open_.heading.words = title_.heading.words;
  title_ = {};

  // Where rows have a stamp or a label, one without either is the rest of the row before.
  const bool wrapped = last_stream_ != nullptr && plain && !on_heading && !line.stamped &&
                       said.label.empty() && label_.empty() && last_stream_->labelled &&
                       last_stream_->last_seen + 1 == lines_seen_ &&
                       (!streams_.contains(printer) || &streams_[printer] == last_stream_);
  if (streams_.size() >= kMostPrinters && !streams_.contains(printer)) {
    std::erase_if(streams_, [&](const auto& entry) {
      return entry.second.rows.numbers < 4 && !entry.first.words.empty() &&
             &entry.second != last_stream_;
    });
    if (streams_.size() >= kMostPrinters) Close();
  }
  const bool extends = wrapped || (said.count == 0 && last_stream_ != nullptr && !on_heading);
  Stream& stream = extends ? *last_stream_ : streams_[printer];
  std::string_view rest = said.values;
  const std::string bytes = DigitsOf(TakeNumber(rest)).size() > 16 ||
                                    (open_.heading.hex && said.count == 1 && !heading.indices)
                                ? WithBytesApart(said.values)
                                : "";
  open_.heading.hex |= (!bytes.empty() || heading.hex) && plain;
  const std::string_view values = bytes.empty() ? said.values : bytes;
  const std::string_view end = Trimmed(values, " ,;");
  const bool closes = end.ends_with(']') || end.ends_with('}');
  if (extends) {
    stream.rows.Extend(values);
    stream.last_line = line.number;
  } else {
    const bool adjoins =
        (stream.rows.count > 0 ? stream.last_seen : heading_seen_) + 1 >= lines_seen_;
    const std::string& label = said.label.empty() ? label_ : said.label;
    if (stream.rows.count == 0) {
      stream.first_line = line.number;
      stream.on_heading = on_heading;
      stream.declared = heading.declared;
      // The last of a list of layers heads nothing, nor does a title from long before.
      const int between = lines_seen_ - heading_seen_ - 1;
      if (plain && open_.crc.empty() && open_.heading.identifies() && !open_.heading.declared &&
          (listing_ ? between > 1 : between > 3 && open_.heading.loose))
        open_.heading.caveat = std::max(open_.heading.caveat, Caveat::kSummary);
    }
    stream.rows.Add({line.number, values, label, !adjoins, said.remark && !closes, said.split});
    stream.indices = (heading.indices || paired_) && (stream.indices || stream.rows.count == 1);
    if (plain && heading.indices) {
      const int64_t index = ReadIndex(label).value_or(0);
      shuffled_ |= index < std::exchange(index_, index) && stream.rows.count > 1;
      has_start_ |= index == 0;
    }
    stream.labelled = line.stamped || !said.label.empty();
    label_ = said.remark ? label : "";
  }
  if (said.further && !said.remark) label_.clear();
  stream.last_seen = lines_seen_;
  stream.depth +=
      static_cast<int>(std::ranges::count(values, '[') - std::ranges::count(values, ']'));
  if (!plain) return;
  last_stream_ = &stream;
  ended_ = stream.depth <= 0 &&
           (closes || end.ends_with(kEllipsis) || (on_heading && Contains(end, kEllipsis)));
  if (open_.heading.declared && Contains(values, "}")) Close();
}

void BlockBuilder::Count(const Statement& said) {
  const bool headed = open_.heading.identifies() && open_.heading.role != Heading::Role::kInput;
  if (said.counter.empty() || headed || countings_.size() > 1000) return;
  Counting& counting = countings_[said.counter];
  counting.steps += counting.count++ > 0 && said.counter_value == counting.last + 1 ? 1 : 0;
  counting.last = said.counter_value;
}

std::string BlockBuilder::Counter() const {
  std::string best;
  int64_t most = 0;
  for (const auto& [word, counting] : countings_) {
    if (numbered_ || counting.steps * 3 < counting.count || counting.steps <= most) continue;
    best = word;
    most = counting.steps;
  }
  return best;
}

// Rows without words belong to the heading. Otherwise the busiest printer's do.
const BlockBuilder::Printer* BlockBuilder::MainPrinter() const {
  const auto rank = [&](const std::pair<const Printer, Stream>& entry) {
    const auto& [printer, stream] = entry;
    const bool plain = printer.words.empty() && (printer.tag == tag_ || printer.tag.empty());
    const bool near = stream.indices ||
                      (stream.rows.numbers >= 8 &&
                       (open_.crc.empty() || stream.rows.numbers > 4 * stream.rows.count)) ||
                      (stream.first_line <= line_ + 1 && open_.crc.empty());
    const bool may_be = printer.caveat == Caveat::kNone && !printer.further &&
                        (plain || (open_.heading.identifies() && near && stream.rows.numbers > 1));
    return std::tuple(may_be, plain, stream.rows.numbers);
  };
  const auto best = std::ranges::max_element(streams_, {}, rank);
  return best != streams_.end() && std::get<0>(rank(*best)) ? &best->first : nullptr;
}

void BlockBuilder::Emit(const Heading& heading, const Stream& stream, const std::string& crc,
                        int line, bool unclosed) {
  const auto [entry, is_new] = heading_ids_.try_emplace(heading, log_.headings.size());
  if (is_new) log_.headings.push_back(heading);
  if (parent_ && heading.identifies()) children_.emplace_back(log_.blocks.size(), *parent_);
  begun_ |= heading.identifies() || heading.words.empty();
  numbered_ |= heading.layer || heading.tensor;
  log_.blocks.push_back({.line = line,
                         .last_line = std::max({line, stream.rows.line, stream.last_line,
                                                crc.empty() ? 0 : crc_line_}),
                         .heading = entry->second,
                         .frame = static_cast<int>(open_.frame.value_or(-1)),
                         .numbers = stream.rows.numbers,
                         .text = static_cast<uint32_t>(log_.text.size()),
                         .row_bytes = static_cast<uint32_t>(stream.rows.packed.size()),
                         .crc_bytes = static_cast<uint8_t>(crc.size()),
                         .on_heading = stream.on_heading,
                         .unclosed = unclosed || stream.depth != 0});
  log_.text.append(crc).append(stream.rows.packed);
}

void BlockBuilder::Close(bool unclosed) {
  const Printer* printer = MainPrinter();
  const Stream none;
  const Stream& main = printer != nullptr ? streams_[*printer] : none;
  const bool headed = open_.heading.identifies();
  if (main.rows.numbers > 0 || !open_.crc.empty()) {
    Heading heading = open_.heading;
    heading.indices = main.indices;
    if (printer != nullptr && !printer->words.empty() &&
        main.rows.rows().Take().value_or(LogRow{}).label.empty())
      heading.caveat =
          std::max(heading.caveat, main.rows.numbers < 8 ? Caveat::kSummary : Caveat::kRemark);
    Emit(heading, main, open_.crc, line_ > 0 ? line_ : main.first_line, unclosed);
  }
  for (const auto& [other, stream] : streams_) {
    if (&stream == &main || stream.rows.numbers == 0) continue;
    Heading heading{.caveat = other.caveat,
                    .words = other.words,
                    .declared = stream.declared || open_.heading.declared};
    // A further column shares the rows' lines, or follows at once in the same notation.
    const bool follows = !other.further && other.tag == tag_ &&
                         stream.first_line == main.rows.line + 1 &&
                         Contains(stream.rows.packed, ".") == Contains(main.rows.packed, ".");
    const bool beside = stream.rows.numbers == main.rows.numbers &&
                        (stream.first_line <= main.rows.line || follows);
    if (other.caveat == Caveat::kNone ? beside && (headed || other.further)
                                      : headed && printer == nullptr) {
      heading = open_.heading;
      heading.words = other.words;
      heading.caveat = other.caveat == Caveat::kNone ? Caveat::kColumn : other.caveat;
      heading.real = heading.hex = false;
      heading.size.reset();
      heading.shape.clear();
    } else if (stream.rows.numbers < 2 || other.further) {
      continue;
    } else if (other.words.empty()) {
      heading.words = other.tag;
    }
    heading.indices = other.further ? main.indices : stream.indices;
    Emit(heading, stream, "", stream.first_line, false);
  }
  open_ = {};
  streams_.clear();
  route_ = {};
  label_.clear();
  last_stream_ = nullptr;
  line_ = crc_line_ = heading_seen_ = 0;
  ended_ = listing_ = paired_ = shuffled_ = has_start_ = false;
}

void BlockBuilder::Finish() {
  Close(open_.heading.declared);
  // "output:" is a layer's only where several layers have one.
  std::set<int64_t> parents;
  for (const auto& [block, parent] : children_) parents.insert(parent.layer.value_or(-1));
  for (const auto& [block, parent] : children_) {
    if (parents.size() < 2) break;
    Heading heading = log_.HeadingOf(log_.blocks[block]);
    heading.layer = parent.layer;
    heading.names = parent.names;
    const auto [entry, is_new] = heading_ids_.try_emplace(heading, log_.headings.size());
    if (is_new) log_.headings.push_back(heading);
    log_.blocks[block].heading = entry->second;
  }
  std::ranges::stable_sort(log_.blocks, {}, &LogBlock::line);
}

}  // namespace bittrue
