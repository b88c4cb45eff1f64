// The options that several commands share, and how a command's result is shown.
#pragma once

#include <memory>

#include "base/progress.h"
#include "tools/api/commands/commands.h"
#include "tools/cli/command.h"

namespace bittrue::cli {

template <class Request>
struct Arguments : Request {
  bool json = false;
};

Option JsonOption(bool& json);
Option ForceOption(bool& force);
Option KernelsOption(std::string& kernels);
Option ThreadsOption(api::ModelOptions& arguments);
Option InputShapeOption(api::ModelOptions& arguments);
// --params, --root, --group and --pipeline.
Options TidlFileOptions(api::TidlOptions& tidl);
Options FirmwareOptions(api::ModelOptions& arguments);
// MODEL, --source and --debug-db.
Options ModelOptions(api::ModelOptions& arguments);
// --json, --arithmetic, --kernels, --input-shape, and a TIDL network's files.
Options SimulationOptions(api::ModelOptions& arguments, bool& json);
// -i, --threads, a TIDL network's frames, and PictureOptions().
Options InputOptions(api::InputOptions& inputs, api::ModelOptions& arguments);
Options PictureOptions(api::ImageOptions& image);
Options JudgingOptions(api::JudgingOptions& arguments);
// The report files, and --force.
Options ReportOptions(api::ReportOptions& arguments);
// --device comes first.
Options DeviceOptions(api::DeviceOptions& arguments);

// Does the work under a progress bar, and prints its result.
ExitStatus Show(const std::function<commands::Result(const Progress&)>& work, bool json);

template <class Request>
std::function<ExitStatus()> Action(const std::shared_ptr<Arguments<Request>>& arguments) {
  return [arguments] {
    return Show([&](const Progress& progress) { return commands::Execute(*arguments, progress); },
                arguments->json);
  };
}

}  // namespace bittrue::cli
