// Generating a suite. It takes a target's drafts, or the layers of a user's model, steers their
// inputs, and writes a folder of cases with the simulator's outputs. `suite make` calls it.
#pragma once

#include <functional>
#include <optional>

#include "base/progress.h"
#include "conformance/case/case.h"
#include "conformance/suite/make/c_arrays.h"
#include "formats/graph/model.h"
#include "sim/model_editor.h"

namespace bittrue::suite {

// Rises whenever the same options give other cases.
inline constexpr int kSuiteVersion = 2;

inline constexpr char kMakeCommand[] = "suite-make";  // In manifests.

// A case that is yet to be made. `draw` gives its model, and any inputs that the user's own model
// gives it. Threads may draw several at once.
struct Draft {
  std::string name;
  std::function<Case()> draw;
};

// The user's own installation of a target's compiler.
struct Compiler {
  std::string name;
  std::string description;  // With its release and options.
  std::string source_file;  // What a case calls the model that was compiled.
  // Refuses a model that it cannot compile. Threads may call this at once.
  std::function<Bytes(ByteSpan model)> compile;
};

// What a target contributes to its suite.
struct SuiteTarget {
  std::string name;
  std::string arithmetic;  // Its default.
  std::string
      source_target;  // The Program::target of the models that are drawn, or compiled, for it.
  std::function<std::vector<Draft>(uint32_t seed)> drafts;  // Another seed gives other cases.

  // The rest is optional. The graph of such a model lets frames be aimed at more operators.
  std::shared_ptr<const graph::Model> (*read_graph)(const Bytes& file) = nullptr;
  // Fails unless the command runs.
  std::function<Compiler(const std::string& command)> open_compiler;
  // For a model that names other files of its case.
  std::shared_ptr<const Program> (*load)(const Case& test, const CompileOptions&) = nullptr;
  // Where only the first frame's values are certain: makes an extracted layer run just that one.
  void (*keep_one_frame)(Case& test) = nullptr;
  std::unique_ptr<BoardPort> (*board_port)() = nullptr;
  std::string why_no_c_arrays;
};

struct MakeOptions {
  SuiteTarget target;
  std::string arithmetic;  // Empty for the target's own.
  uint32_t seed = 1;
  std::vector<std::string> filters;  // Of the cases' names.
  bool c_arrays = false;
  std::string compiler;  // The command, with any options. Empty for the usual one.
  int jobs = 1;
  Progress progress;

  // Its layers take the place of the recipes. Without inputs it is run on a random frame.
  const Model* from = nullptr;
  std::optional<Inputs> from_inputs;
  OutputGuard guard{kMakeCommand, false};
};

struct SkippedCase {
  std::string name, reason;
};

struct MadeSuite {
  std::string target;
  std::vector<std::string> cases;
  int64_t frames = 0, bytes = 0;
  std::vector<SkippedCase> skipped;
  std::vector<std::string> assumed;      // Cases whose expected values rest on an assumed rule.
  std::string compiler;                  // Its name, if one ran.
  std::vector<std::string> miscompiled;  // Cases that it made to differ from their source.
  std::string sha256;                    // Over the names and files of all cases.
};

// `folder` must be new or empty, or hold only an earlier generated suite, which is replaced. The
// cases appear once all are made.
MadeSuite MakeSuite(const MakeOptions& options, const Path& folder);

}  // namespace bittrue::suite
