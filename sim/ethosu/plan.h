// A compiled model, followed through one frame without any data. No address depends on data, so
// this finds every operation's parameters, what it reads from whom, and nearly all hazards.
#pragma once

#include <set>

#include "sim/ethosu/history.h"
#include "sim/ethosu/layout.h"

namespace bittrue::ethosu {

// Where some bytes come from.
struct Sources {
  std::set<int> operations;    // Of the same stream.
  std::set<int> tensors;       // Inputs of the call.
  std::set<WriterId> earlier;  // Operations of earlier streams, outside those inputs.
  bool other = false;          // Anything else that is not constant.
};

struct Stream {
  Id id;  // Of its operator.
  const Call* call = nullptr;
  std::vector<Operation> operations;
  std::vector<Sources> sources;  // For each operation, of its data.
  std::vector<bool> constant;    // For each operation: it only moves constants.
  // For each operation: the CPU or a later stream reads some of what it writes, or the frame ends
  // with that in memory.
  std::vector<bool> outlasts;
  // The tensors that are whole once it has run. A device has only the arena, so these need not be
  // the outputs that its operator lists.
  std::map<int, Sources> output_sources;
  WriterId first_writer = kNobody;  // That of operation 0; the others follow.
};

// An operation that reads bytes which nothing wrote. Its result may not depend on them.
struct UnwrittenRead {
  Hazard hazard;
  ByteSet bytes;
};

struct Plan {
  std::shared_ptr<const graph::Model> model;
  Layout layout;
  std::map<Id, Stream> streams;
  History history;  // As of the end of the frame.
  std::map<int, WriterId>
      produced;  // For each placed tensor of the main graph, the last writer then.
  // By the operator that reads them, with the application last: tensors whose bytes have changed.
  std::map<int, std::vector<int>> overwritten;
  std::vector<Hazard> hazards;
  std::vector<UnwrittenRead> unwritten_reads;
  bool carries_state = false;
  std::map<Address, Bytes> initial_state;

  // As large as the file says, or as the streams use if that is more.
  int64_t arena_bytes() const { return std::max(layout.arena_bytes, history.size(kArena)); }
  // What a device needs of that at one time.
  int64_t peak_arena_bytes() const;
  int64_t fast_scratch_bytes() const {
    return std::max(layout.fast_scratch_bytes, history.size(kFastScratch));
  }
};

// The keys of its output_sources, in the order of its operator's list.
std::vector<int> OutputsOf(const Stream& stream);

// The stream of the main graph that has this writer, if any does.
const Stream* StreamOf(const Plan& plan, WriterId writer);

std::shared_ptr<const Plan> MakePlan(std::shared_ptr<const graph::Model> model);

}  // namespace bittrue::ethosu
