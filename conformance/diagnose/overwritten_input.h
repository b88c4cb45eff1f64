// An input that firmware fills once, though its runtime gives that memory to later tensors. The
// first inference is right, and each later one reads what the one before left there.
#pragma once

#include "conformance/compare/resumption.h"
#include "conformance/diagnose/diagnose.h"

namespace bittrue {

// One memory plan. It is called as each layer ends, and puts into the model's inputs what the layer
// has written over them.
using InputReuse = std::function<void(const Session&, size_t layer, std::vector<Bytes>& inputs)>;

// Writes the part of `written` that falls on `buffer`. Both offsets are in one arena.
void CopyOverlap(ByteSpan written, int64_t written_at, Bytes& buffer, int64_t buffer_at);

struct OverwrittenInput {
  ObservedRun run;  // With a frame of the given input for each inference.
  Cause cause;
};

// Null unless one of the plans that `reuse` gives, in any arithmetic, reproduces all the evidence,
// and the inputs as given do not. `read` reads the same files for other inputs.
std::optional<OverwrittenInput> FindOverwrittenInput(
    const ObservedRun& run, const std::function<std::vector<InputReuse>(const Program&)>& reuse,
    const EvidenceReader& read, const Recompile& recompile);

// It takes the place of the causes that are less sure.
void AddOverwrittenInput(Cause cause, Diagnosis& diagnosis);

}  // namespace bittrue
