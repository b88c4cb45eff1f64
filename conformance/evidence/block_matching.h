// Which tensor each block of a log is.
#pragma once

#include <functional>

#include "conformance/evidence/printed_values.h"
#include "conformance/evidence/tensor_finder.h"

namespace bittrue {

// The names of a program's tensors and operators, as a log may spell them.
class Names {
 public:
  explicit Names(const Program& program);

  bool Contains(std::string_view word) const { return IsOperator(word) || !Tensors(word).empty(); }
  bool IsOperator(std::string_view word) const;
  std::vector<TensorId> Tensors(std::string_view word) const;
  // False if some of the words name operators, but none this layer's.
  bool Allow(const std::vector<std::string>& words, const Layer& layer) const;

 private:
  TensorFinder finder_;
  std::set<std::string> kinds_;
};

struct BlockMatch {
  TensorId tensor = kNoTensor;
  std::string why_none;
  bool doubtful = false;  // It claims to be a tensor, so leaving it out forbids a match.
};

struct BlockMatches {
  std::vector<BlockMatch> blocks;
  std::vector<std::string> notes;
};

// Whether a block holds exactly the simulation's values of a tensor in a frame.
using AgreementTest = std::function<bool(const LogBlock&, TensorId, int64_t frame)>;

// Headings such as "out_7" may be reread as layers' numbers. `match` settles what a bare
// number counts. `agrees` only decides between readings that the sizes leave open.
BlockMatches MatchBlocks(const Program& program, const Names& names, std::vector<LogBlock>& blocks,
                         const std::vector<PrintedAmount>& amounts, int64_t frames, MatchBy match,
                         const AgreementTest& agrees);

}  // namespace bittrue
