#include <fmt/core.h>

#include "base/text.h"
#include "conformance/report/text.h"

namespace bittrue {
namespace {

std::string Ends(const Program& program, const TextStyle& style) {
  Table table({"", ">tensor", "type", "shape", ">scale", ">zero point", "name"});
  for (const auto& [role, ids] :
       {std::pair{"input", &program.inputs}, std::pair{"output", &program.outputs}}) {
    for (size_t k = 0; k < ids->size(); ++k) {
      const ProgramTensor& tensor = program.tensors[(*ids)[k]];
      const std::vector<Affine>& scales = tensor.info.quantization.channels;
      table.Add({fmt::format("{} {}", role, k), std::to_string(tensor.index),
                 std::string(Name(tensor.info.type)), ToString(tensor.info.shape),
                 scales.size() == 1 ? Spell(scales[0].scale) : "-",
                 scales.size() == 1 ? std::to_string(scales[0].zero_point) : "-",
                 Shorten(tensor.info.name)});
    }
  }
  return table.Render(style);
}

std::vector<std::string> LayerCells(const Program& program, const Layer& layer, TensorId id) {
  std::vector<std::string> cells = {std::to_string(layer.index),   layer.op, "-", "-", "-",
                                    std::string(Name(layer.basis))};
  if (id == kNoTensor) return cells;
  cells[2] = std::to_string(program.tensors[id].index);
  cells[3] = Name(program.info(id).type);
  cells[4] = ToString(program.info(id).shape);
  return cells;
}

std::string FirstValues(const TensorInfo& tensor, const Bytes& data) {
  constexpr int64_t kShown = 12;
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.elements(), kShown); ++i)
    values.push_back(Spell(LoadNumber(tensor.type, data.data(), i)));
  if (tensor.elements() <= kShown) return Join(values, " ");
  int64_t largest = 0;
  VisitType(tensor.type, [&]<class T>(T) {
    const T* first = reinterpret_cast<const T*>(data.data());
    largest = std::max_element(first, first + tensor.elements()) - first;
  });
  return fmt::format("{} ... (largest: {} at {})", Join(values, " "),
                     Spell(LoadNumber(tensor.type, data.data(), largest)), largest);
}

}  // namespace

std::string FactsText(const std::vector<Fact>& facts) {
  std::string text;
  for (const Fact& fact : facts) {
    const auto spell = []<class T>(const T& value) -> std::string {
      if constexpr (std::is_same_v<T, std::vector<std::string>>) {
        return value.empty() ? "none" : Join(value, "; ");
      } else {
        return fmt::format("{}", value);
      }
    };
    text += fmt::format("{}: {}\n", fact.label, Printable(std::visit(spell, fact.value)));
  }
  return text;
}

std::string HazardsText(const std::vector<Hazard>& hazards, const TextStyle& style) {
  constexpr size_t kShown = 10;
  std::string text;
  for (size_t i = 0; i < std::min(hazards.size(), kShown); ++i) {
    text += fmt::format("{} {}\n", style.Paint(Tone::kBad, "Hazard (" + hazards[i].kind + "):"),
                        Printable(hazards[i].message));
  }
  if (hazards.size() > kShown)
    text += fmt::format("... and {} more, which --json lists\n", hazards.size() - kShown);
  return text;
}

std::string WarningLines(const std::vector<std::string>& warnings, const TextStyle& style) {
  std::string text;
  for (const std::string& warning : warnings)
    text += style.Paint(Tone::kWarning, "Warning: " + Printable(warning)) + "\n";
  return text;
}

std::string WarningsText(const Program& program, const TextStyle& style) {
  return WarningLines(program.warnings, style);
}

std::string InspectionText(const Program& program, const std::vector<std::string>& commands,
                           const TextStyle& style) {
  Table table({">layer", "operator", ">tensor", "type", "shape", "basis", ">MACs", "name"});
  for (const Layer& layer : program.layers) {
    const TensorId id = layer.outputs.empty() ? kNoTensor : layer.outputs[0];
    std::vector<std::string> cells = LayerCells(program, layer, id);
    cells.push_back(layer.macs > 0 ? std::to_string(layer.macs) : "");
    if (id != kNoTensor) cells.push_back(Shorten(program.info(id).name));
    if (layer.outputs.size() > 1) cells[2] += fmt::format(" +{}", layer.outputs.size() - 1);
    table.Add(cells);
  }
  std::string text = fmt::format(
      "{}: {}, {}, {} MACs a frame\n{}{}\n{}\n{}\n", Printable(program.file), program.target,
      Counted(std::ssize(program.layers), "layer"), program.macs(), FactsText(program.facts),
      WarningsText(program, style), Ends(program, style), table.Render(style));
  text += fmt::format("Simulated with {} bytes of constants, {} of activations and {} of state\n",
                      program.constant_bytes(), program.arena_bytes, program.state_bytes);
  if (!commands.empty()) text += fmt::format("\n{}\n", Join(commands, "\n"));
  return text + HazardsText(program.hazards, style);
}

std::string RunText(const Program& program, const RunResult& result, const TextStyle& style) {
  std::string text = fmt::format("{}: {}, {} arithmetic, {} kernels\n{}\n", Printable(program.file),
                                 Counted(result.frames, "frame"), program.arithmetic,
                                 Name(program.kernels), WarningsText(program, style));
  if (!result.layer_hashes.empty()) {
    Table layers({">layer", "operator", ">tensor", "type", "shape", "basis", "SHA-256 starts"});
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        std::vector<std::string> cells = LayerCells(program, layer, id);
        cells.push_back(result.layer_hashes.at(id).substr(0, 16));
        layers.Add(cells);
      }
    }
    text += layers.Render(style) + "\n";
  }
  Table outputs({">output", "tensor", result.frames > 1 ? "values in the first frame" : "values"});
  for (size_t k = 0; k < program.outputs.size(); ++k) {
    const TensorInfo& info = program.info(program.outputs[k]);
    outputs.Add({std::to_string(k), Describe(info), FirstValues(info, result.outputs[k])});
  }
  return text + outputs.Render(style) + WarningLines(result.doubts, style) +
         HazardsText(result.hazards, style);
}

}  // namespace bittrue
