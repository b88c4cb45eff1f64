#include "sim/ethosu/ordering.h"

#include "base/error.h"

namespace bittrue::ethosu {
namespace {

int64_t BlockCount(const Operation& op) {
  return int64_t{DivideUp(op.height, op.block[0])} * DivideUp(op.width, op.block[1]) *
         DivideUp(op.depth, op.block[2]);
}

// Blocks advance by depth, then width, then height.
Box BlockAt(const Operation& op, int64_t index) {
  const int64_t deep = DivideUp(op.depth, op.block[2]);
  const int64_t wide = DivideUp(op.width, op.block[1]);
  const auto y = static_cast<int>(index / deep / wide * op.block[0]);
  const auto x = static_cast<int>(index / deep % wide * op.block[1]);
  const auto c = static_cast<int>(index % deep * op.block[2]);
  return {y,
          x,
          c,
          std::min(y + op.block[0], op.height),
          std::min(x + op.block[1], op.width),
          std::min(c + op.block[2], op.depth)};
}

// The input cells under outputs [first, end). A job sees only the first 8 positions of a kernel.
std::pair<int, int> CellsUnder(const WindowAxis& axis, int upscale, int first, int end) {
  const int extent = std::min(static_cast<int>(axis.Span(1)), 8);
  const int low = std::max(first * axis.stride - axis.padding, 0);
  const int high = std::clamp((end - 1) * axis.stride - axis.padding + extent, 0, axis.input);
  return upscale == 0 ? std::pair(low, high) : std::pair(low / 2, DivideUp(high, 2));
}

// The input channels of one job, where an output needs them all; otherwise 0.
int SliceDepth(const Operation& op, const Npu& npu) {
  if (op.code == code::kConv) return InputBlockDepth(op.layout, npu);
  if (op.code != code::kPool || op.mode != kPoolReduceSum) return 0;
  return npu.is_u85() ? 32 : static_cast<int>(32 / op.operands[0].map->element_size());
}

// A job is one block of the output, from one slice of the input's channels.
ByteSet JobReads(const Operation& op, int64_t job, const Npu& npu) {
  const int slice = SliceDepth(op, npu);
  const int slices = slice == 0 ? 1 : DivideUp(op.operands[0].map->depth, slice);
  ByteSet reads;
  if (job / slices >= BlockCount(op) || op.code == code::kResize) return reads;
  const Box block = BlockAt(op, job / slices);
  for (const FeatureMap* map : InputMaps(op)) {
    Box box = block;
    const bool first_operand = op.operands[0].map && map == &*op.operands[0].map;
    if (first_operand && op.code != code::kElementwise) {
      std::tie(box.y, box.end_y) = CellsUnder(op.window.y, op.upscale, block.y, block.end_y);
      std::tie(box.x, box.end_x) = CellsUnder(op.window.x, op.upscale, block.x, block.end_x);
    } else if (op.code == code::kConv && !op.weights &&
               map != (op.initial ? &*op.initial : nullptr)) {
      box = {0, block.c, 0, 1, block.end_c, 0};  // Weights, a column for each output channel.
    } else {
      if (map->height == 1) std::tie(box.y, box.end_y) = std::pair(0, 1);
      if (map->width == 1) std::tie(box.x, box.end_x) = std::pair(0, 1);
      if (map->depth == 1) std::tie(box.c, box.end_c) = std::pair(0, 1);
    }
    if (slice != 0 && (first_operand || box.end_c == 0)) {
      box.c = static_cast<int>(job % slices) * slice;
      box.end_c = std::min(box.c + slice, map->depth);
    }
    reads.Add(*map, box);
  }
  return reads;
}

ByteSet LastBlocks(const Operation& op, int count) {
  ByteSet writes;
  for (int64_t index = std::max<int64_t>(BlockCount(op) - count, 0); index < BlockCount(op);
       ++index) {
    writes.Add(op.output, op.rearranges() ? op.output.whole() : BlockAt(op, index));
  }
  return writes;
}

}  // namespace

void OrderingCheck::Wait(const Operation& op) {
  Queue& queue = op.code == code::kDmaWait ? transfers_ : kernels_;
  while (std::ssize(queue) > op.mode) queue.pop_front();
  if (kernels_.empty()) in_chain_ = false;
}

void OrderingCheck::CheckConflicts(const Unfinished& later, const Queue& queue, const char* kind,
                                   const char* wait) {
  struct Conflict {
    const char *suffix, *does, *did;
    ByteSet Unfinished::*later, Unfinished::*earlier;
  };
  constexpr std::array<Conflict, 3> kConflicts = {
      {{"RAW", "reads", "writing", &Unfinished::reads, &Unfinished::writes},
       {"WAW", "writes", "writing", &Unfinished::writes, &Unfinished::writes},
       {"WAR", "writes", "reading", &Unfinished::writes, &Unfinished::reads}}};
  for (const std::vector<Unfinished>& entry : queue) {
    for (const Unfinished& earlier : entry) {
      for (const Conflict& conflict : kConflicts) {
        const std::optional<Address> shared =
            (later.*conflict.later).FirstShared(earlier.*conflict.earlier);
        if (!shared) continue;
        hazards_.push_back(
            {fmt::format("{}_{}", kind, conflict.suffix),
             fmt::format("{} {} {} while {} may still be {} it: a {} is missing",
                         later.op->Describe(), conflict.does, DescribeAddress(*shared),
                         earlier.op->Describe(), conflict.did, wait),
             later.op->offset, earlier.op->offset});
        return;
      }
    }
  }
}

// With the dependency b, job j may run while the last b - j blocks of the kernel before are
// unwritten.
void OrderingCheck::CheckBlockDependency(const Operation& op, const Operation& head,
                                         const Operation& previous) {
  const int dependency = head.block_dependency;
  if (dependency > 0 && npu_.shram_kib == 16 && previous.activation.table_extent &&
      !op.activation.table_extent) {
    hazards_.push_back(
        {"blockdep_lut",
         fmt::format("{} has BLOCKDEP {}, so it may overwrite the table that {} is still using",
                     op.Describe(), dependency, previous.Describe()),
         op.offset, previous.offset});
  }
  // A chained operation starts its first block only after the head's last slice.
  const int slice = &op == &head ? 0 : SliceDepth(head, npu_);
  const int slices = slice == 0 ? 1 : DivideUp(head.operands[0].map->depth, slice);
  for (int job = slices - 1; job < dependency; job += slices) {
    const auto shared =
        JobReads(op, job / slices, npu_).FirstShared(LastBlocks(previous, dependency - job));
    if (!shared) continue;
    hazards_.push_back(
        {"blockdep_RAW",
         fmt::format("{} has BLOCKDEP {}, so its job {} may read {} before {} has written it",
                     op.Describe(), dependency, job, DescribeAddress(*shared), previous.Describe()),
         op.offset, previous.offset});
    return;
  }
}

void OrderingCheck::Issue(const Operation& op, const Accesses& accesses) {
  Unfinished entry{&op, accesses.data, accesses.writes};
  entry.reads.Add(accesses.parameters);
  entry.writes.Add(accesses.spoils);
  // Issuing one more than a queue holds proves that its oldest has finished.
  if (op.is_transfer()) {
    const size_t depth = npu_.is_u85() ? 4 : npu_.product == Product::kU65 ? 2 : 1;
    if (transfers_.size() == depth) transfers_.pop_front();
    CheckConflicts(entry, kernels_, "kernel_wait", "KERNEL_WAIT");
    CheckConflicts(entry, transfers_, "dma_wait", "DMA_WAIT");
    transfers_.push_back({std::move(entry)});
    return;
  }
  CheckConflicts(entry, transfers_, "dma_wait", "DMA_WAIT");
  if (!in_chain_) {
    if (kernels_.size() == 2) kernels_.pop_front();
    kernels_.emplace_back();
  }
  kernels_.back().push_back(std::move(entry));
  in_chain_ = SpaceOf(op.output.region.start) >= kChain;
  if (kernels_.size() < 2) return;
  const Operation& previous = *kernels_.front().back().op;
  if (!previous.continues()) CheckBlockDependency(op, *kernels_.back().front().op, previous);
}

}  // namespace bittrue::ethosu
