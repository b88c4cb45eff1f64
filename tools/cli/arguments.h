// The parsed command line. Only arguments.cc knows the parsing library.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conformance/compare/compare.h"
#include "sim/inputs.h"
#include "sim/tidl/options.h"

namespace bittrue::cli {

enum ExitStatus { kDone = 0, kFound = 1, kBadCall = 2, kNoVerdict = 3 };

struct Arguments {
  ExitStatus (*command)(const Arguments&) = nullptr;

  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> input_shapes;
  std::string source, debug_database;
  ImageOptions image;
  std::string arithmetic;
  std::string kernels = "auto";
  int threads = 1;
  bool json = false;
  tidl::Options tidl;

  // run
  std::string output;
  bool layers = false;
  bool board_names = false;

  // inspect
  bool commands = false;
  std::optional<std::string> dot;  // Empty for standard output.
  std::string convert;

  // verify
  std::string compiled;
  uint32_t seed = 1;

  // compare
  std::vector<std::string> arena_dumps;
  std::vector<std::string> dumps;
  std::vector<std::string> tolerances;
  MatchBy match = MatchBy::kAuto;
  bool require_all = false;

  // timeline
  std::string log;
};

// A status in place of the arguments if all is said: help, the version, or what is wrong.
std::variant<Arguments, ExitStatus> ParseArguments(int argc, const char* const* argv);

ExitStatus CompareCommand(const Arguments& arguments);
ExitStatus InspectCommand(const Arguments& arguments);
ExitStatus RunCommand(const Arguments& arguments);
ExitStatus TimelineCommand(const Arguments& arguments);
ExitStatus VerifyCommand(const Arguments& arguments);

// Prints a comparison, and gives its status.
ExitStatus Conclude(const ComparisonReport& report, const Arguments& arguments);

}  // namespace bittrue::cli
