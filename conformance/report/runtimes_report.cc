#include "conformance/report/runtimes_report.h"

#include <fmt/core.h>

#include "conformance/report/json_parts.h"

namespace bittrue {

report::Json ToJson(const std::vector<RuntimesOfModels>& families) {
  report::Json list = report::Json::array();
  for (const RuntimesOfModels& family : families) {
    for (const RuntimeFacts& facts : family.runtimes) {
      list.push_back({{"name", facts.arithmetic},
                      {"models", family.models},
                      {"runtime", facts.runtime},
                      {"releases", facts.releases},
                      {"basis", Name(facts.basis)},
                      {"evidence", facts.evidence}});
    }
  }
  return {{"schema", 1}, {"arithmetics", list}};
}

report::Document ToDocument(const std::vector<RuntimesOfModels>& families) {
  report::Document document;
  for (const RuntimesOfModels& family : families) {
    Table table({"arithmetic", "runtime", "releases", "evidence"});
    for (const RuntimeFacts& facts : family.runtimes)
      table.Add({facts.arithmetic, facts.runtime, facts.releases, facts.evidence});
    document.AddDigest({fmt::format("For {}:", family.models), std::move(table), ""});
  }
  document.AddDigest(
      {"The first of each list is the default. QEMU is an emulator, and no evidence for silicon.",
       "If you are not sure, run `compare` without --arithmetic: it names those that fit."});
  return document;
}

}  // namespace bittrue
