// What `inspect` and `run` report of a program. Neither judges anything.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/report/document.h"
#include "formats/firmware/embedded.h"
#include "sim/runner.h"

namespace bittrue {

struct ProgramInspection {
  std::shared_ptr<const Program> program;  // Null if none of the file's models was picked.
  std::vector<std::string> commands;       // The lines of a disassembly, if one is wanted.
  std::string file;
  std::vector<firmware::EmbeddedModel> embedded;
};

nlohmann::ordered_json ToJson(const ProgramInspection& inspection);
report::Document ToDocument(const ProgramInspection& inspection);

struct RunReport {
  std::shared_ptr<const Program> program;
  RunResult result;
  bool with_layers = false;
};

nlohmann::ordered_json ToJson(const RunReport& run);
report::Document ToDocument(const RunReport& run);

}  // namespace bittrue
