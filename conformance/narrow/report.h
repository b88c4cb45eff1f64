// What `probe`, `extract` and `bisect` report.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "conformance/case/case.h"
#include "conformance/narrow/bisect.h"
#include "conformance/report/document.h"

namespace bittrue {

struct ProbeReport {
  std::shared_ptr<const Program> program;  // The original.
  std::vector<TensorId> outputs;           // Which of its tensors each output of the probe is.
  Path file;
  std::vector<std::string> options;  // The words that `compare` needs to load the same program.
};

nlohmann::ordered_json ToJson(const ProbeReport& probe);
report::Document ToDocument(const ProbeReport& probe);

struct ExtractionReport {
  suite::Case test;
  Path folder;
};

nlohmann::ordered_json ToJson(const ExtractionReport& extraction);
report::Document ToDocument(const ExtractionReport& extraction);

// The comparison's, with the runs added.
nlohmann::ordered_json ToJson(const BisectReport& bisection);
report::Document ToDocument(const BisectReport& bisection);

}  // namespace bittrue
