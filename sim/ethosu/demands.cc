#include "sim/ethosu/demands.h"

#include "base/limits.h"
#include "formats/ethosu/containers.h"
#include "sim/ethosu/decode.h"

namespace bittrue::ethosu {
namespace {

template <class Visit>
void VisitCalls(const Layout& layout, Visit visit) {
  for (const auto& entry : layout.calls) {
    AtPlace(fmt::format("{} ({})", DescribeCall(entry.first), kOperatorName),
            [&] { visit(entry.second); });
  }
}

double WorkOfTransfer(const Transfer& transfer) {
  // An indexed end is followed to every column that it might reach.
  const double runs = transfer.rows * static_cast<double>(std::max<int64_t>(
                                          transfer.columns, transfer.largest_index + 1));
  return runs * static_cast<double>(limits::kStepWork + 16 * transfer.bytes);
}

}  // namespace

double WorkOf(const Operation& op) {
  if (op.is_transfer()) return limits::kStepWork + WorkOfTransfer(op.transfer);
  if (!op.is_kernel()) return 0;
  double elements = static_cast<double>(op.output.elements());
  for (const Operand& operand : op.operands) {
    if (operand.map) elements += static_cast<double>(operand.map->elements());
  }
  double work = static_cast<double>(op.macs());
  if (op.convolves()) work += static_cast<double>(limits::kTapWork * op.layout.count());
  if (op.code == code::kPool && op.operands[0].map) {
    // A tap costs as much again as eight of its channels.
    const double channels = std::max(op.operands[0].map->depth, op.depth) + 8;
    work +=
        channels * op.height * op.width * op.window.y.taps * op.window.x.taps * limits::kTapWork;
  }
  return limits::kStepWork + work + limits::kElementWork * elements;
}

void CheckDemands(const Layout& layout) {
  size_t words = 0;
  for (const auto& [id, call] : layout.calls) words += call.payload.stream.size() / 4;
  limits::kNpuCommands.Check(words, "the length of all command streams");

  int64_t operations = 0;
  VisitCalls(layout, [&](const Call& call) {
    for (const Command& command : ReadCommands(call.payload.stream, call.payload.npu))
      operations += command.code >= code::kConv && command.code < code::kPmuMask ? 1 : 0;
    limits::kOperators.Check(operations, "the number of NPU operations");
  });

  double work = 0;
  VisitCalls(layout, [&](const Call& call) {
    std::vector<Hazard> unused;
    for (const Operation& op : DecodeStream(call.payload, call.regions, unused)) {
      work += WorkOf(op);
      limits::kWork.Check(work, "with {}, the work of a frame", op.Describe());
    }
  });
}

std::string DescribeCall(Id id) {
  return fmt::format("operator {}{}", id.second,
                     id.first == 0 ? "" : fmt::format(" of subgraph {}", id.first));
}

}  // namespace bittrue::ethosu
