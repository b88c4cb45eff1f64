// Narrowing a fault down, on a device that shows only a model's outputs. It takes a ModelEditor and
// a device, runs probes there, and gives the first layer that is wrong. `bisect` calls this, and
// `probe` and `extract` call extract.h, which makes the smaller models.
#pragma once

#include "conformance/device/device.h"
#include "conformance/diagnose/diagnose.h"
#include "conformance/report/table.h"
#include "sim/model_editor.h"

namespace bittrue {

struct BisectOptions {
  CompareOptions comparison;
  // After the search, look at every earlier layer, and run the first wrong one alone.
  bool check = true;
  std::optional<Path> keep;  // Gets run_<n>/case and run_<n>/out.
  OutputGuard guard;
  Progress progress;
  TargetFileReader target_files = nullptr;  // For what the device leaves beside its outputs.
};

struct BisectRun {
  enum class Purpose { kWhole, kSearch, kCheck, kAlone };

  Purpose purpose = Purpose::kWhole;
  std::vector<int> layers, wrong_layers;  // Indices of those whose outputs it exposed.
  std::optional<DeviceFailure> failure;
  std::string log;
  bool is_excused = false;  // Some values differ, within the bounds of inexact rules.
};

std::string_view Name(BisectRun::Purpose purpose);

struct BisectReport {
  std::vector<BisectRun> runs;
  Evidence evidence;            // Of all runs but that of a layer alone.
  ComparisonReport comparison;  // Of that evidence. Its notes say what the runs showed.
  Diagnosis diagnosis;          // For the caller to fill.
  std::shared_ptr<const TemporaryFolder> files;  // Those that the evidence is read from.
};

BisectReport Bisect(const ModelEditor& editor, const Inputs& inputs, const Device& device,
                    const BisectOptions& options = {});

}  // namespace bittrue
