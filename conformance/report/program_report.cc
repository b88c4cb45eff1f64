#include "conformance/report/program_report.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/document_parts.h"
#include "conformance/report/json_parts.h"

namespace bittrue {
namespace {

using report::Json;

Json TensorList(const Program& program, const std::vector<TensorId>& ids) {
  return Mapped(ids, [&](TensorId id) { return report::TensorFields(program, id); });
}

void AddDynamicFields(const Program& program, const RunResult& result, Json& json) {
  for (const std::string& doubt : result.doubts) json["warnings"].push_back(doubt);
  if (result.scales.empty() || !json.contains("layers")) return;
  auto row = json["layers"].begin();
  for (const Layer& layer : program.layers) {
    for (const TensorId id : layer.outputs) {
      const ScaleRecord& record = result.scales.at(id);
      Json& fields = *row++;
      fields["data_q"] = record.q == 0 ? Json() : Json(record.q);
      if (!program.scales.tensors.at(id).stored) continue;
      fields["multiplier"] = record.multiplier;
      fields["range"] = report::RangeJson(record.measured);
    }
  }
}

Table EndsTable(const Program& program) {
  Table table({"", ">tensor", "type", "shape", ">scale", ">zero point", "name"});
  for (const auto& [role, ids] :
       {std::pair{"input", &program.inputs}, std::pair{"output", &program.outputs}}) {
    for (size_t k = 0; k < ids->size(); ++k) {
      const ProgramTensor& tensor = program.tensors[(*ids)[k]];
      const std::vector<Affine>& scales = tensor.info.quantization.channels;
      table.Add({fmt::format("{} {}", role, k), tensor.index, tensor.type_name(),
                 ToString(tensor.info.shape), scales.size() == 1 ? Format(scales[0].scale) : "-",
                 scales.size() == 1 ? std::to_string(scales[0].zero_point) : "-",
                 Shorten(tensor.info.name)});
    }
  }
  return table;
}

Table::Cells LayerCells(const Program& program, const Layer& layer, TensorId id) {
  if (id == kNoTensor) return {layer.index, layer.op, "-", "-", "-", Name(layer.basis)};
  const TensorInfo& info = program.info(id);
  return {layer.index,          layer.op,         program.tensors[id].index, Name(info.type),
          ToString(info.shape), Name(layer.basis)};
}

std::string FirstValues(const TensorInfo& tensor, const Bytes& data) {
  constexpr int64_t kShown = 12;
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.elements(), kShown); ++i)
    values.push_back(Format(LoadNumber(tensor.type, data.data(), i)));
  if (tensor.elements() <= kShown) return Join(values, " ");
  int64_t largest = 0;
  VisitType(tensor.type, [&]<class T>(T) {
    const T* first = reinterpret_cast<const T*>(data.data());
    largest = std::max_element(first, first + tensor.elements()) - first;
  });
  return fmt::format("{} ... (largest: {} at {})", Join(values, " "),
                     Format(LoadNumber(tensor.type, data.data(), largest)), largest);
}

Json EmbeddedJson(const std::vector<firmware::EmbeddedModel>& models) {
  Json list = Json::array();
  for (const firmware::EmbeddedModel& model : models) {
    const bool is_whole = model.fault.empty();
    list.push_back({{"number", list.size()},
                    {"kind", Name(model.kind)},
                    {"names", model.names},
                    {"address", model.address ? Json(*model.address) : Json()},
                    {"line", model.address ? Json() : Json(model.line)},
                    {"bytes", is_whole ? Json(model.content.size()) : Json()},
                    {"sha256", is_whole ? Json(Sha256(model.content)) : Json()},
                    {"fault", is_whole ? Json() : Json(model.fault)}});
  }
  return list;
}

void AddEmbedded(const ProgramInspection& inspection, report::Document& document) {
  if (inspection.embedded.empty()) return;
  Table table({">number", "kind", "place", ">bytes", "SHA-256"});
  int number = 0;
  for (const firmware::EmbeddedModel& model : inspection.embedded) {
    const bool is_whole = model.fault.empty();
    table.Add({number++, Name(model.kind), model.Place(),
               is_whole ? std::to_string(model.content.size()) : "",
               is_whole ? Sha256(model.content).substr(0, 16) : model.fault});
  }
  document.AddDigest({fmt::format("{} holds {}", inspection.file, Counted(number, "model")), "",
                      std::move(table), ""});
  if (inspection.program) return;
  document.AddNote(
      "Pick one with --embedded and its number, name or address. A command stream also needs "
      "--weights, --stream-input and --stream-output");
}

}  // namespace

Json ToJson(const ProgramInspection& inspection) {
  if (!inspection.program)
    return {
        {"schema", 1}, {"model", inspection.file}, {"embedded", EmbeddedJson(inspection.embedded)}};
  const Program& program = *inspection.program;
  const auto index_of = [&](TensorId id) { return program.tensors[id].index; };
  Json layers = Json::array();
  for (const Layer& layer : program.layers) {
    Json row =
        report::LayerFields(program, layer, layer.outputs.empty() ? kNoTensor : layer.outputs[0]);
    row["inputs"] = Mapped(layer.inputs, index_of);
    row["outputs"] = Mapped(layer.outputs, index_of);
    row["macs"] = layer.macs;
    layers.push_back(row);
  }
  Json json = report::ProgramFields(program);
  json.update({{"inputs", TensorList(program, program.inputs)},
               {"outputs", TensorList(program, program.outputs)},
               {"layers", layers},
               {"macs", program.macs()},
               {"memory",
                {{"constants", program.constant_bytes()},
                 {"activations", program.arena_bytes},
                 {"state", program.state_bytes}}},
               {"hazards", report::HazardsJson(program.hazards)}});
  report::AddFacts(program.facts, json);
  if (!inspection.embedded.empty()) json["embedded"] = EmbeddedJson(inspection.embedded);
  if (!inspection.commands.empty()) json["commands"] = inspection.commands;
  return json;
}

report::Document ToDocument(const ProgramInspection& inspection) {
  report::Document document;
  AddEmbedded(inspection, document);
  if (!inspection.program) return document;
  const Program& program = *inspection.program;
  const bool has_modules =
      std::ranges::any_of(program.layers, [](const Layer& layer) { return !layer.module.empty(); });
  Table table({">layer", "operator", ">tensor", "type", "shape", "basis", ">MACs", "name",
               has_modules ? "module" : ""});
  for (const Layer& layer : program.layers) {
    const TensorId id = layer.outputs.empty() ? kNoTensor : layer.outputs[0];
    Table::Cells cells = LayerCells(program, layer, id);
    cells.emplace_back(layer.macs > 0 ? std::to_string(layer.macs) : "");
    if (id != kNoTensor) cells.emplace_back(Shorten(program.info(id).name));
    if (id != kNoTensor && has_modules) cells.emplace_back(Shorten(layer.module));
    if (layer.outputs.size() > 1) cells[2] += fmt::format(" +{}", layer.outputs.size() - 1);
    table.Add(cells);
  }
  document.AddDigest({fmt::format("{}: {}, {}, {} MACs a frame", program.file, program.target,
                                  Counted(std::ssize(program.layers), "layer"), program.macs())});
  AddFacts(program.facts, document);
  AddWarnings(program.warnings, document);
  document.AddDigest({"",
                      EndsTable(program),
                      "",
                      std::move(table),
                      {"  basis: whether the layer's simulation is confirmed by outside tests, "
                       "only documented, or assumed",
                       Tone::kFaint},
                      {"  MACs: multiply-accumulates", Tone::kFaint},
                      ""});
  for (const Layer& layer : program.layers) {
    if (layer.not_simulated.empty()) continue;
    document.AddNote(
        {fmt::format("Cannot run {}: {}", Describe(layer), layer.not_simulated), Tone::kWarning});
  }
  document.AddNote(
      fmt::format("Simulated with {} bytes of constants, {} of activations and {} of state",
                  program.constant_bytes(), program.arena_bytes, program.state_bytes));
  if (!inspection.commands.empty()) document.AddDigest({""});
  document.AddNotes(inspection.commands);
  AddHazards(program.hazards, document);
  return document;
}

Json ToJson(const RunReport& run) {
  const Program& program = *run.program;
  const RunResult& result = run.result;
  Json json = report::ProgramFields(program);
  json["frames"] = result.frames;
  json["outputs"] = TensorList(program, program.outputs);
  if (run.with_layers) {
    Json& rows = json["layers"] = Json::array();
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        rows.push_back(report::LayerFields(program, layer, id));
        rows.back()["sha256"] = result.layer_hashes.at(id);
      }
    }
  }
  json["hazards"] = report::HazardsJson(result.hazards);
  AddDynamicFields(program, result, json);
  return json;
}

report::Document ToDocument(const RunReport& run) {
  const Program& program = *run.program;
  const RunResult& result = run.result;
  report::Document document;
  document.AddDigest(
      {fmt::format("{}: {}, {} arithmetic, {} kernels", program.file,
                   Counted(result.frames, "frame"), program.arithmetic, Name(program.kernels))});
  AddWarnings(program.warnings, document);
  document.AddDigest({""});
  if (!result.layer_hashes.empty()) {
    Table layers({">layer", "operator", ">tensor", "type", "shape", "basis", "SHA-256 starts"});
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        Table::Cells cells = LayerCells(program, layer, id);
        cells.emplace_back(result.layer_hashes.at(id).substr(0, 16));
        layers.Add(cells);
      }
    }
    document.AddDigest({std::move(layers), ""});
  }
  Table outputs({">output", "tensor", result.frames > 1 ? "values in the first frame" : "values"});
  for (size_t k = 0; k < program.outputs.size(); ++k) {
    const TensorInfo& info = program.info(program.outputs[k]);
    outputs.Add({k, Describe(info), FirstValues(info, result.outputs[k])});
  }
  if (!program.outputs.empty()) document.AddDigest({std::move(outputs)});
  AddWarnings(result.doubts, document);
  AddHazards(result.hazards, document);
  return document;
}

}  // namespace bittrue
