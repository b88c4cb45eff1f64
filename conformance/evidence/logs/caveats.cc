#include <algorithm>

#include "conformance/evidence/logs/subjects.h"

namespace bittrue {
namespace {

struct CaveatWeigher {
  using Role = Heading::Role;
  using Caveat = Heading::Caveat;
  using Standing = BlockSubject::Standing;
  using Fit = HeadingTensors::Fit;

  bool IsConstantOfItsLayer(const LogBlock& block, TensorId id) const {
    return tensors.WriterOf(id) != nullptr &&
           std::ranges::any_of(tensors.WriterOf(id)->inputs, [&](TensorId input) {
             return program.tensors[input].storage == Storage::kConstant &&
                    ((tensors.FitOf(block, input) == Fit::kExact &&
                      tensors.FitOf(block, id) != Fit::kExact) ||
                     context.Agrees(block, input));
           });
  }

  void Leave(size_t i, Account::Use use, std::string_view why) {
    subjects[i] = {};
    context.Leave(use, log.blocks[i].line, log.blocks[i].last_line, why);
  }

  // A block with no heading of its own is known by its size alone.
  void SettleStray(size_t i) {
    const LogBlock& block = log.blocks[i];
    const Heading& heading = log.HeadingOf(block);
    const auto fits = [&](TensorId id) { return tensors.FitOf(block, id) == Fit::kExact; };
    const auto output = std::ranges::find_if(
        program.outputs, [&](TensorId id) { return fits(id) && !stated.contains(id); });
    const bool may_be_own =
        heading.caveat <= Caveat::kRemark && std::ranges::none_of(program.inputs, fits);
    if (heading.caveat <= Caveat::kRemark && output != program.outputs.end() &&
        block.numbers >= 4) {
      subjects[i] = {*output, Standing::kGuessed};
      return;
    }
    const bool untitled = heading.words.empty();
    static const std::set<std::string> kDevices = {"npu ", "hw ",    "hardware ",
                                                   "dut ", "board ", "accelerator "};
    const bool names_the_device = kDevices.contains(heading.words);
    // A second copy of an output, such as "NPU:" after "CPU output:", must agree in every frame.
    for (const TensorId id : program.outputs) {
      if (untitled || heading.caveat > Caveat::kRemark || block.numbers < 4 || !fits(id) ||
          heading.declared ||
          !(names_the_device || copies.contains({block.heading, id}) ||
            context.Resembles(block, id)))
        continue;
      copies.emplace(block.heading, id);
      subjects[i] = {id, Standing::kIfAgrees};
      return;
    }
    const auto is_like = [&](TensorId id) {
      return fits(id) && (untitled || block.numbers > 256 || context.Resembles(block, id));
    };
    if (may_be_own && block.numbers >= 8 &&
        ((untitled && block.numbers >= 32 && stated.upper_bound(kNoTensor) != stated.end()) ||
         std::ranges::any_of(tensors.slots(), is_like)))
      return Leave(i, Account::Use::kUnread,
                   "no heading says which tensor these values are; see --heading");
    Leave(i, Account::Use::kNoise, "numbers that no heading ties to a tensor");
  }

  // "Motor output" beside "Output", "Output (every 64th)", and "Op 2 inputs: 2 7 1".
  bool MayBeSomethingElse(const LogBlock& block, TensorId id, bool exact) const {
    const Heading& heading = log.HeadingOf(block);
    if (block.crc_bytes > 0 && !heading.loose) return false;
    const bool worded = !heading.words.empty() && !heading.indexed() && heading.names.empty();
    if (exact) return worded && plainly_stated.contains(id);
    const bool short_of_it = block.numbers < program.info(id).elements();
    return heading.loose || (worded && short_of_it && !heading.first && !heading.last) ||
           (heading.role == Role::kInput && block.numbers < 8);
  }

  // Weighs the words that may make a block something else than its tensor's values.
  void Settle(size_t i) {
    using enum Account::Use;
    const LogBlock& block = log.blocks[i];
    const Heading& heading = log.HeadingOf(block);
    BlockSubject& subject = subjects[i];
    const TensorId id = subject.tensor;
    if (!heading.identifies()) return SettleStray(i);
    if (heading.caveat == Caveat::kStale)
      return Leave(i, kNoise, "what a buffer held before the inference");
    const bool exact =
        id != kNoTensor && (subject.joined || tensors.FitOf(block, id) == Fit::kExact);
    if (tensors.IsOneNumber(block) && (!exact || (heading.loose && stated.contains(id))))
      return Leave(i, kNoise, "one number, and no tensor's values");
    if (id == kNoTensor) {
      if (subject.holds_no_data) return Leave(i, kNoise, "that tensor holds no values");
      const bool claims =
          !tensors.IsAside(block) && (heading.role != Role::kInput || block.crc_bytes > 0);
      const auto reason = reasons.find(i);
      return Leave(i, claims ? kUnread : kNoise,
                   reason == reasons.end() || reason->second.empty() ? "its heading fits no tensor"
                                                                     : reason->second);
    }
    const bool shown = stated.contains(id);
    if (heading.caveat == Caveat::kColumn) {
      subject.standing = Standing::kIfAgrees;
    } else if (heading.caveat == Caveat::kExpected) {
      const bool harmless = shown || !exact || !heading.indexed() || context.Agrees(block, id);
      Leave(i, harmless ? kNoise : kUnread,
            harmless ? "expected values, and not the device's"
                     : "it is headed as expected values, but differs from the simulation");
    } else if (heading.caveat == Caveat::kConstant || heading.caveat == Caveat::kRemark) {
      if (IsConstantOfItsLayer(block, id) || (shown && !exact) ||
          (heading.caveat == Caveat::kConstant && (shown || !heading.indexed()) &&
           !(exact && (heading.role == Role::kOutput || context.Resembles(block, id)))))
        return Leave(i, kNoise, "taken for something other than the layer's output");
      if (shown || heading.caveat == Caveat::kConstant) subject.standing = Standing::kIfAgrees;
      if ((!exact || heading.loose) && subject.standing == Standing::kStated)
        subject.standing = Standing::kGuessed;
    } else if (tensors.IsAside(block)) {
      const bool labelled = !log.RowsOf(block).Take().value_or(LogRow{}).label.empty() &&
                            heading.role == Role::kOutput && !heading.indexed();
      if (shown ? !exact || block.numbers < 8 : !exact && !labelled)
        return Leave(i, kNoise, "a summary, and no tensor's values");
      const bool is_result = heading.caveat == Caveat::kNone && exact && block.numbers > 1;
      if (!is_result) subject.standing = shown ? Standing::kIfAgrees : Standing::kGuessed;
    } else if (MayBeSomethingElse(block, id, exact)) {
      subject.standing = Standing::kGuessed;
    }
  }

  LogContext& context;
  const HeadingTensors& tensors;
  const std::map<size_t, std::string>& reasons;
  std::vector<BlockSubject>& subjects;
  const Log& log = context.log;
  const Program& program = context.program;
  std::set<TensorId> stated;          // Those with a block that no word casts doubt on.
  std::set<TensorId> plainly_stated;  // And whose heading has no unknown word.
  std::set<std::pair<int, TensorId>>
      copies;  // Headings that have shown an output under another name.
};

}  // namespace

void WeighCaveats(LogContext& context, const HeadingTensors& tensors,
                  const std::map<size_t, std::string>& reasons,
                  std::vector<BlockSubject>& subjects) {
  CaveatWeigher weigher{context, tensors, reasons, subjects};
  for (size_t i = 0; i < subjects.size(); ++i) {
    const LogBlock& block = context.log.blocks[i];
    const Heading& heading = context.log.HeadingOf(block);
    if (heading.caveat != Heading::Caveat::kNone || tensors.IsAside(block)) continue;
    weigher.stated.insert(subjects[i].tensor);
    if (heading.words.empty()) weigher.plainly_stated.insert(subjects[i].tensor);
  }
  for (size_t i = 0; i < subjects.size(); ++i) weigher.Settle(i);
}

}  // namespace bittrue
