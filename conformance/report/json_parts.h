// What the JSON of several judges shares. docs/reports.md gives the fields, which may be added to
// but never changed.
#pragma once

#include "conformance/report/json_text.h"
#include "sim/program.h"

namespace bittrue::report {

using Json = nlohmann::ordered_json;

// Stays a number, so that scripts can compare it: infinity becomes the largest double.
Json Magnitude(double value);
Json RangeJson(Range range);
Json HazardsJson(const std::vector<Hazard>& hazards);

// With these every report on a model starts.
Json ProgramFields(const Program& program);
Json TensorFields(const Program& program, TensorId id);
Json LayerFields(const Program& program, const Layer& layer, TensorId id);
void AddFacts(const std::vector<Fact>& facts, Json& json);

}  // namespace bittrue::report
