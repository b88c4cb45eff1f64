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
Job LoadJob(const Arguments& arguments);

}  // namespace bittrue::cli
