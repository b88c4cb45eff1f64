// The rows that several commands share, and ways to combine rows. Only option_table.cc uses them.
// A row is {flags, Python's keyword, field, help, traits}.
#pragma once

#include "tools/api/commands/option_table.h"

namespace bittrue::commands {

inline constexpr unsigned kArgument = kPath | kRequired | kUnlisted;
inline constexpr Option kJsonRow{kJsonFlag, "", {}, "Print the report as JSON, and nothing else"};
inline constexpr std::string_view kNoSimulation =
    "has no effect with --against, which replaces the simulation";

Options Joined(std::initializer_list<Options> parts);
Options Grouped(std::string_view heading, Options options);
Options OnlyIf(bool applies, std::string_view otherwise, Options options);
// A program's request has every field of ModelOptions. This adds those that have no row yet.
Options WithOtherModelRows(api::ModelOptions& model, Options options);
// The same for a command that uses only some of those, and refuses the rest.
Options WithOtherModelRows(api::ModelOptions& model, std::initializer_list<Field> used,
                           Options options);
Option ForceRow(bool& force);
Option KernelsRow(std::string& kernels);
Option ThreadsRow(api::ModelOptions& model);
Option InputShapeRow(api::ModelOptions& model);
Option StoredRangesRow(api::TidlOptions& tidl);
Option InputArraysRow(api::InputOptions& inputs);
Option ModulesRow(api::ModelOptions& model);
Options ModelFileRows(api::ModelOptions& model);
Options FirmwareRows(api::ModelOptions& model);
Options TidlFileRows(api::TidlOptions& tidl);
Options TidlFrameRows(api::TidlOptions& tidl);
// For every command that loads a model in order to run it.
Options SimulationRows(api::ModelOptions& model, bool simulates = true);
// With `scales_arrays`, --mean and --scale are for other data than images too.
Options ImageRows(api::InputOptions& inputs, bool scales_arrays = false);
Options InputFileRows(api::InputOptions& inputs);
// For every command that runs a model on inputs.
Options RunningRows(api::ModelOptions& model, api::InputOptions& inputs, bool simulates = true);
Options ReportRows(api::ReportOptions& options);
// For every command that compares something with a run of the model.
Options JudgingRows(api::JudgingOptions& judging, bool simulates = true);
Options DeviceRows(api::DeviceOptions& options, unsigned traits_of_device = 0);
Options BatchRows(BatchOptions& batch, std::string_view seed_help);
Options SuiteVerdictRows(api::SuiteVerdictOptions& options);

}  // namespace bittrue::commands
