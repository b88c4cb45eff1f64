#pragma once

#include "sim/model.h"
#include "tools/cli/arguments.h"

namespace bittrue::cli {

struct Job {
  std::shared_ptr<const Program> program;
  Inputs inputs;
};

std::unique_ptr<Model> LoadModel(const Arguments& arguments);
CompileOptions OptionsOf(const Arguments& arguments);
CompileOptions OptionsOf(const Arguments& arguments, const Inputs& inputs);
std::shared_ptr<const Program> LoadProgram(const Arguments& arguments);
// `given` stands in for the input files.
Job LoadJob(const Arguments& arguments, std::optional<Inputs> given = std::nullopt);

}  // namespace bittrue::cli
