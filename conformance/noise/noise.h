// Verifying a model that its compiler quantised anew, so that no value need equal the source's. It
// takes both models and what the target knows of the compiled layers' precision, runs each layer
// beside the source's on the same values, and fails one whose error its scales do not explain. The
// command `verify` calls it.
#pragma once

#include "conformance/accuracy/pairing.h"
#include "conformance/diagnose/diagnose.h"
#include "conformance/noise/precision.h"
#include "formats/graph/model.h"

namespace bittrue {

struct NoiseOptions {
  std::optional<Inputs> inputs;   // The source's. Without them it makes frames of its own:
  std::optional<int64_t> frames;  // this many, or as many as are cheap.
  uint32_t seed = 1;
  CompareOptions compare;
  bool diagnose = true;
  noise::CompilerFacts facts;
  accuracy::Namesakes (*namesakes)(const Program& source, const Program& compiled) = nullptr;
};

// What became of one output of a source layer. Errors are in steps of the compiled tensor.
struct LayerNoise {
  // From least to most in need of attention.
  enum class Standing { kOnCpu, kFused, kWithin, kNotJudged, kBeyond };

  Standing standing = Standing::kNotJudged;
  std::vector<const Layer*> compiled;  // The layers that stand for it.
  std::string remark;                  // Why it was not judged, or how it is wrong.
  bool measured = false;
  // Of the value that uses the greatest share of its allowance. Rounding counts towards no share.
  double error = 0, allowance = 0, used = 0;
  double rms = 0;        // On the source's own inputs, as is the next.
  double saturated = 0;  // The share of results other than 0 that lie beyond the compiled range.
};

std::string_view Name(LayerNoise::Standing standing);

struct NoiseVerification : DiagnosedComparison {
  std::shared_ptr<const Program> compiled;
  std::vector<LayerNoise> noise;  // For each of the comparison's layers.
};

// `source` is the program of `graph`, and the report's layers are its. `compiled` may have layers
// that are marked as unsupported.
NoiseVerification VerifyWithinNoise(const std::shared_ptr<const graph::Model>& graph,
                                    const std::shared_ptr<const Program>& source,
                                    const std::shared_ptr<const Program>& compiled,
                                    const NoiseOptions& options);

}  // namespace bittrue
