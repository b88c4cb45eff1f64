// From a plan to a Program: the streams' operations as steps, between the CPU's operators, with the
// chosen assemblies as layers.
#pragma once

#include "sim/ethosu/naming.h"
#include "sim/ethosu/steps.h"
#include "sim/model.h"
#include "sim/model_editor.h"

namespace bittrue::ethosu {

struct Parts {
  std::shared_ptr<const Plan> plan;
  std::shared_ptr<const Assemblies> assemblies;
  std::shared_ptr<const Routines> routines;
};

// A program with what it was made from.
struct Lowered {
  Parts parts;
  std::shared_ptr<Program> program;
  std::map<TensorId, Key> keys;  // Of the tensors that hold assemblies.
  TensorId memory = kNoTensor;
  std::function<size_t(Address)> position;  // In that tensor.
};

Lowered Lower(const Parts& parts, const Naming& naming, const std::string& file,
              const CompileOptions& options);

std::unique_ptr<ModelEditor> MakeEditor(Lowered lowered);

}  // namespace bittrue::ethosu
