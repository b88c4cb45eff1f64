#include "conformance/evidence/logs/inferences.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/guesses.h"

namespace bittrue {
namespace {

constexpr int kMostWarmUps = 16;
constexpr size_t kMostGaps = 10000;

// A float that one layer dequantised has only so many values, which the digits may not tell apart.
void DiscountCoarseFloats(const Program& program, TensorId id, PlacedValues& placed) {
  if (placed.seen.bounds.empty() || program.info(id).type != ElementType::kFloat32) return;
  double step = 0;
  for (const Layer& layer : program.layers) {
    if (layer.outputs == std::vector{id} && !layer.inputs.empty() &&
        program.info(layer.inputs[0]).quantized())
      step = program.info(layer.inputs[0]).quantization.channels[0].scale;
  }
  for (Observation::Bounds& bounds : placed.seen.bounds) {
    if (step == 0 || !bounds.counts || bounds.high - bounds.low < step) continue;
    bounds.counts = false;
    ++placed.undetermined;
  }
}

}  // namespace

Inferences::Inferences(LogContext& context, std::optional<int64_t> named_frame)
    : context_(context), program_(context.program), named_frame_(named_frame) {
  for (const Layer& layer : program_.layers) {
    for (const TensorId id : layer.outputs) slots_.emplace(order_.emplace_back(id), slots_.size());
  }
  std::set<int64_t> numbers;
  for (const LogEvent& event : context.log.events) {
    if (event.kind == LogEvent::Kind::kFrame &&
        (numbers.empty() || event.frame <= 1 || event.frame == context.frames))
      numbers.insert(event.frame);
  }
  for (const LogBlock& block : context.log.blocks) {
    if (block.frame >= 0 && (block.frame <= 1 || block.frame == context.frames))
      numbers.insert(block.frame);
  }
  base_ = !numbers.contains(0) && (numbers.contains(1) || numbers.contains(context.frames)) ? 1 : 0;
}

void Inferences::Add(LogPiece piece) {
  const std::vector<LogEvent>& events = context_.log.events;
  std::optional<int64_t> marker;
  bool reset = false, warm_up = false;
  for (; next_event_ < events.size() && events[next_event_].line <= piece.line; ++next_event_) {
    const LogEvent& event = events[next_event_];
    if (event.kind == LogEvent::Kind::kFrame) marker = event.frame;
    warm_up =
        event.kind == LogEvent::Kind::kWarmUp || (warm_up && event.kind != LogEvent::Kind::kReset);
    reset |= event.kind == LogEvent::Kind::kReset;
  }
  const std::pair key(piece.printer, piece.subject.tensor);
  const bool has_layers = std::ranges::any_of(
      pieces_.rbegin(), pieces_.rend(),
      [&](const LogPiece& each) { return slots_.contains(each.subject.tensor); });
  // "Reset" may also be printed within an inference, whose layers then go on.
  const bool goes_back =
      has_layers &&
      (!slots_.contains(key.second) || !slots_.contains(pieces_.back().subject.tensor) ||
       slots_[key.second] <= slots_[pieces_.back().subject.tensor]);
  if (!pieces_.empty() &&
      (shown_.contains(key) || key == first_key_ || piece.frame != pieces_.back().frame ||
       piece.ordinal != pieces_.back().ordinal || (reset && goes_back)))
    EndInference(reset);
  if (pieces_.empty()) {
    reset_ = reset;
    labelled_warm_up_ = warm_up;
    marker_.reset();
    if (count_ == 0) first_key_ = key;
  }
  if (marker && (pieces_.empty() || !has_layers)) marker_ = marker;
  shown_.insert(key);
  pieces_.push_back(std::move(piece));
}

// What the log says comes first, and then what follows from the order.
std::vector<int64_t> Inferences::CandidateFrames() {
  std::vector<int64_t> frames;
  const auto add = [&](int64_t frame) {
    if (frame >= 0 && frame < context_.frames && std::ranges::count(frames, frame) == 0)
      frames.push_back(frame);
  };
  // A number that is printed after its inference is missing before the first.
  if (count_ == 0) has_markers_ = marker_.has_value() || labelled_warm_up_;
  if (pieces_[0].ordinal >= 0) {
    add(pieces_[0].ordinal);
  } else if (pieces_[0].frame >= 0) {
    add(pieces_[0].frame - base_);
  } else if (marker_ && has_markers_ && marker_ != last_marker_) {
    add(*marker_ - base_);
  }
  last_marker_ = marker_;
  stated_frame_ = frames.empty() ? std::nullopt : std::optional(frames[0]);
  if (count_ == 0 && named_frame_) add(*named_frame_);
  follows_markers_ &= !frames.empty();
  if (reset_) add(0);
  add(next_frame_ % context_.frames);
  if (leading_ > 0) add(0);
  return frames;
}

Inferences::Trial Inferences::Try(int64_t frame,
                                  const std::function<ByteSpan(TensorId)>& expected) const {
  Trial trial{frame};
  for (const LogPiece& piece : pieces_) {
    const TensorId id = piece.subject.tensor;
    trial.placements.push_back(
        Place(piece.printout, program_.info(id), context_.habits, expected(id)));
    trial.agreeing += trial.placements.back().agrees() ? 1 : 0;
  }
  return trial;
}

bool Inferences::IsOfZeros() const {
  return context_.expectation.is_simulated() &&
         std::ranges::any_of(std::array{false, true}, [&](bool real) {
           return Try(0, [&](TensorId id) {
                    return context_.expectation.OfZeros(id, real);
                  }).agreeing == pieces_.size();
         });
}

// Where lines are lost up to the middle of a later tensor, its end follows this one's start.
bool Inferences::IsOfAnotherTensor(size_t k, const Observation& seen, int64_t frame) const {
  const TensorId id = pieces_[k].subject.tensor;
  const auto next =
      k + 1 < pieces_.size() ? slots_.find(pieces_[k + 1].subject.tensor) : slots_.end();
  // A checksum that says only "output" may be any layer's.
  const Heading& heading = *pieces_[k].printout.heading;
  const bool any_layer =
      seen.values.empty() && !heading.indexed() && !heading.slot && heading.names.empty();
  const size_t first = slots_.contains(id) && !any_layer ? slots_.at(id) + 1 : 0;
  const size_t end = next == slots_.end() || next->second < first ? order_.size() : next->second;
  if (first >= end) return false;
  const WrongTail tail(seen, program_.info(id), context_.Expected(id, frame));
  return std::any_of(
      order_.begin() + static_cast<ptrdiff_t>(first), order_.begin() + static_cast<ptrdiff_t>(end),
      [&](TensorId later) {
        return std::ranges::none_of(
                   pieces_, [&](const LogPiece& piece) { return piece.subject.tensor == later; }) &&
               tail.IsFrom(context_.Expected(later, frame));
      });
}

void Inferences::EndInference(bool is_last) {
  if (reset_) since_reset_ = leading_ = 0;
  resets_ += reset_ && count_ > 0 ? 1 : 0;
  Trial best;
  const std::vector<int64_t> frames = CandidateFrames();
  for (const int64_t frame : frames) {
    Trial trial = Try(frame, [&](TensorId id) { return context_.Expected(id, frame); });
    if (frame == frames[0] ||
        (trial.agreeing > best.agreeing && trial.agreeing * 2 > pieces_.size()))
      best = std::move(trial);
    if (best.agreeing == pieces_.size()) break;
  }
  if (stated_frame_ && best.frame != *stated_frame_ &&
      (follows_markers_ || pieces_[0].frame >= 0) && !has_warm_up_ && !labelled_warm_up_ &&
      !reset_ && leading_ == 0 && first_right_ == 0) {
    context_.Leave(Account::Use::kUnread, pieces_[0].line, pieces_.back().last_line,
                   fmt::format("it is numbered as frame {}, but has the values of frame {}",
                               *stated_frame_, best.frame));
  }
  follows_markers_ &= best.frame == frames[0];
  last_agreed_ = std::ranges::none_of(best.placements, &PlacedValues::differs);
  Kind kind = best.agreeing == 0 ? Kind::kAllWrong : Kind::kWrong;
  has_warm_up_ |= labelled_warm_up_;
  if (count_ == 0) first_agreed_ = last_agreed_ && best.agreeing > 0;
  if (last_agreed_) {
    if (right_frames_.size() < size_t{1} << 16) right_frames_.insert(best.frame);
    if (leading_ > 0 && best.frame == 0) first_right_ = static_cast<int>(count_) + 1;
    leading_ = 0;
  } else if (leading_ == since_reset_ && leading_ < kMostWarmUps) {
    const bool zeros = IsOfZeros();
    zeros_are_labelled_ &= !zeros || has_warm_up_;
    kind = zeros ? Kind::kOfZeros : Kind::kLeading;
    ++leading_;
  }
  size_t outputs = 0;
  for (size_t k = 0; k < pieces_.size(); ++k) {
    outputs += std::ranges::count(program_.outputs, pieces_[k].subject.tensor);
    Attach(k, std::move(best.placements[k]), best.frame, kind);
  }
  most_outputs_ = std::max(most_outputs_, outputs);
  regular_ &= count_ == 0 || pieces_.size() == pieces_before_;
  pieces_before_ = pieces_.size();
  if (is_last && pieces_[0].frame < 0 && pieces_[0].ordinal < 0)
    fewest_outputs_ = std::min(fewest_outputs_, {outputs, pieces_.back().last_line});
  next_frame_ = best.frame + 1;
  ++count_;
  context_.evidence.inferences = std::max(context_.evidence.inferences, ++since_reset_);
  pieces_.clear();
  shown_.clear();
}

void Inferences::Attach(size_t k, PlacedValues placed, int64_t frame, Kind kind) {
  using enum Account::Use;
  const LogPiece& piece = pieces_[k];
  const Heading& heading = *piece.printout.heading;
  const TensorId id = piece.subject.tensor;
  const auto leave = [&](Account::Use use, std::string_view why) {
    context_.Leave(use, piece.line, piece.last_line, why);
  };
  // Firmware prints its input before it is scaled, and after the inference has overwritten it.
  const bool loose_input =
      heading.role == Heading::Role::kInput && !heading.indexed() && !piece.printout.crc32;
  if (loose_input && placed.seen.values.empty())
    return leave(kNoise, "not the stored values of the model's input");
  if (heading.caveat == Heading::Caveat::kColumn)
    columns_agree_ = columns_agree_.value_or(true) && !placed.differs && placed.doubt.empty();
  if (piece.subject.standing == BlockSubject::Standing::kIfAgrees &&
      (placed.differs || !placed.doubt.empty())) {
    return leave(
        kUnread,
        heading.caveat == Heading::Caveat::kColumn
            ? "an extra column of values differs from the simulation; keep only the device's column"
            : "it differs from the simulation, but its heading may mean something else "
              "than the layer's output");
  }
  if (placed.differs && program_.state_bytes > 0 && since_reset_ >= context_.frames)
    return leave(kUnread,
                 "the model has state, and -i has no frame for this inference; give the input of "
                 "every inference");
  if (placed.differs && IsOfAnotherTensor(k, placed.seen, frame))
    return leave(kUnread,
                 "its wrong values are those of another layer, so lines may have been lost");
  if (!placed.doubt.empty()) leave(kUnread, placed.doubt);
  // In a damaged block, they may be the tensor's own from further on.
  if (placed.differs && !placed.doubt.empty() &&
      WrongTail(placed.seen, program_.info(id), context_.Expected(id, frame))
          .IsFrom(context_.Expected(id, frame)))
    return;
  const bool covered = placed.seen.crc32.has_value();
  const bool is_output = std::ranges::count(program_.outputs, id) > 0;
  std::vector<Gap>& gaps = context_.evidence.account.gaps;
  for (size_t h = 0; h < placed.holes.size() && gaps.size() < kMostGaps; ++h)
    gaps.push_back({id, frame, placed.holes[h].first, placed.holes[h].count, context_.file,
                    placed.holes[h].line});
  if (context_.evidence.incomplete.empty() && !placed.breaks_off && is_output && !covered &&
      !placed.holes.empty())
    context_.evidence.incomplete =
        fmt::format("{}:{}: values of an output were lost", context_.file, placed.holes[0].line);
  if (placed.breaks_off)
    context_.evidence.incomplete =
        fmt::format("{} breaks off within a tensor, on line {}", context_.file, piece.last_line);
  if (placed.seen.values.empty() && !covered) return;
  DiscountCoarseFloats(program_, id, placed);
  undetermined_ += placed.undetermined;
  any_wrong_ |= placed.differs && !loose_input;
  if (kind < Kind::kOfZeros && piece.subject.standing == BlockSubject::Standing::kGuessed)
    kind = Kind::kGuessed;
  Keep(piece, placed, frame,
       !placed.differs                         ? Kind::kAgrees
       : loose_input && kind != Kind::kOfZeros ? Kind::kInput
                                               : kind);
}

void Inferences::Keep(const LogPiece& piece, const PlacedValues& placed, int64_t frame, Kind kind) {
  const TensorId id = piece.subject.tensor;
  if (context_.outcomes)
    context_.Record(piece.line, fmt::format("{}, frame {}", DescribeTensor(program_, id), frame));
  const auto open = open_series_.find({id, kind});
  Series* series = open == open_series_.end() ? nullptr : &series_[open->second];
  if (kind == Kind::kAgrees && context_.expectation.is_simulated()) {
    std::vector<int64_t>& agreed = agreed_[id];
    agreed.resize(std::max<size_t>(agreed.size(), frame + 1), -1);
    // A repetition that shows nothing new only lengthens its dump.
    if (series != nullptr && placed.compared <= agreed[frame] &&
        (placed.seen.values.empty() || series->dump.end_frame() > frame + 1 ||
         !series->observations->At(series->observations->size() - 1).values.empty())) {
      series->dump.last_line = piece.last_line;
      return;
    }
    agreed[frame] = std::max(agreed[frame], placed.compared);
  }
  if (series == nullptr || series->dump.end_frame() != frame) {
    open_series_[{id, kind}] = series_.size();
    const auto observations = std::make_shared<ObservationSeries>(program_.info(id));
    series = &series_.emplace_back(
        Series{id, kind, {context_.file, {}, frame, observations, piece.line}, observations});
  }
  series->observations->Append(placed.seen);
  series->dump.last_line = piece.last_line;
}

void Inferences::Conclude(Series& series) {
  using enum Account::Use;
  Dump& dump = series.dump;
  const auto leave = [&](Account::Use use, std::string_view why) {
    context_.Leave(use, dump.line, dump.last_line, why);
  };
  const bool surplus = count_ > context_.frames;
  const bool leads = series.kind == Kind::kLeading || series.kind == Kind::kOfZeros;
  if (series.kind == Kind::kOfZeros && first_right_ > 0) {
    if (zeros_are_labelled_) return leave(kNoise, "a warm-up on an input of zeros");
    return leave(kUnread,
                 fmt::format("the first inference is that of an input of zeros, and inference {} "
                             "matches; if it is a warm-up, print that word before it",
                             first_right_));
  }
  if (series.kind != Kind::kAgrees) {
    const bool zeros_first = std::ranges::any_of(
        series_.begin(), series_.begin() + std::min<ptrdiff_t>(std::ssize(series_), 64),
        [](const Series& each) { return each.kind == Kind::kOfZeros; });
    if (has_warm_up_ && leads && (first_right_ > 0 || count_ == 1))
      return leave(kUnread, "it may be the warm-up, whose input is not known");
    if (program_.state_bytes > 0 && surplus && (has_warm_up_ || zeros_first))
      return leave(
          kUnread,
          "a warm-up has changed the model's state; give its input too, as the first frame");
    if (series.kind == Kind::kInput && !any_wrong_)
      return leave(kUnread,
                   "it differs from the given input, though all else agrees; was it printed after "
                   "the inference?");
    if (columns_agree_.value_or(false))
      return leave(kUnread,
                   "it differs from the simulation, but another column of values agrees; keep only "
                   "the device's column");
  }
  if (series.kind == Kind::kGuessed)
    dump.guess = "its heading does not settle which tensor it is; see --heading and --match";
  if ((series.kind == Kind::kAllWrong || leads) && surplus &&
      std::ssize(right_frames_) >= std::min<int64_t>(context_.frames, 1 << 16)) {
    dump.guess = "it may be an inference on another input than those given";
    dump.follows_a_match = first_agreed_ && context_.frames == 1;
  }
  if (series.kind != Kind::kAgrees && dump.guess.empty() && context_.frames > 1 &&
      !follows_markers_ &&
      (!regular_ || count_ < context_.frames ||
       (count_ > context_.frames && series.observations->At(0).values.empty())))
    dump.guess = "its frame is not certain, since tensors or inferences are missing";
  const bool in_order =
      regular_ && count_ == context_.frames && resets_ == 0 && (follows_markers_ || last_agreed_);
  const bool stated = follows_markers_ && (named_frame_ || context_.log.events.empty());
  dump.frame_is_assumed =
      series.kind != Kind::kAgrees && context_.frames > 1 && !in_order && !stated;
  dump.wrong_in_log = series.kind != Kind::kAgrees;
  context_.evidence.dumps[series.tensor].push_back(std::move(dump));
}

void Inferences::Finish() {
  if (!pieces_.empty()) EndInference(true);
  for (Series& series : series_) Conclude(series);
  Evidence& evidence = context_.evidence;
  if (fewest_outputs_.first < most_outputs_ && evidence.incomplete.empty())
    evidence.incomplete =
        fmt::format("{} has an inference that stops before its outputs, on line {}", context_.file,
                    fewest_outputs_.second);
  if (count_ > context_.frames && first_right_ == 0 && !follows_markers_) {
    evidence.notes.push_back(
        fmt::format("{}: it holds {} inferences, and the input {}; the device is taken to have "
                    "repeated the input",
                    context_.file, count_, Counted(context_.frames, "frame")));
  }
  if (undetermined_ > 0) {
    evidence.notes.push_back(fmt::format(
        "{}: {} too few digits to tell the stored value, and so not compared; print more digits",
        context_.file, Counted(undetermined_, "value") + (undetermined_ == 1 ? " has" : " have")));
  }
}

}  // namespace bittrue
