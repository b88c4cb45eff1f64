// Reading dump files. It takes files and folders of any form, and gives the Evidence that they
// hold of a program's tensors. `compare`, `bisect` and `suite run` call it. gatherer.cc has the
// table of forms, and hands text to evidence/logs/.
#pragma once

#include "conformance/evidence/evidence.h"
#include "conformance/evidence/logs/log_evidence.h"

namespace bittrue {

// Reads files, or folders of them, in any of the forms in docs/formats.md. Fails on a binary file
// that is matched but has the wrong type or size, or more frames than `inputs`. A simulation of
// `inputs` settles what the files leave open: where a line was lost, and the order of axes.
Evidence ReadEvidence(const std::shared_ptr<const Program>& program, const Inputs& inputs,
                      const std::vector<Path>& paths, const ReadOptions& options = {});

// ReadEvidence without a simulation. A `second` set of dumps may stand in for it. What neither
// settles is left unread.
Evidence GatherEvidence(const Program& program, const std::vector<Path>& paths, int64_t frames,
                        const ReadOptions& options = {}, const Evidence* second = nullptr);

// The first step of both, which leaves the guesses and the order of axes unsettled.
Evidence GatherFiles(const Program& program, const std::vector<DumpFile>& files, int64_t frames,
                     const ReadOptions& options, Expectation& expectation);

// What a file that only one runtime writes says of the run.
struct RuntimeFile {
  std::string arithmetic;
  std::optional<Inputs> inputs;
};
std::optional<RuntimeFile> FindRuntimeFile(const std::vector<Path>& paths);

}  // namespace bittrue
