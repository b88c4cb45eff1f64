#include "formats/tidl/config.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <variant>

#include "base/error.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/tidl/layer_check.h"

namespace bittrue::tidl {
namespace {

using Target = std::variant<int*, bool*, std::string*, std::map<int, int>*, std::vector<int>*,
                            std::vector<float>*>;

std::map<std::string_view, Target> KeysOf(Config& config) {
  return {{"numFrames", &config.frames},
          {"inWidth", &config.width},
          {"inHeight", &config.height},
          {"inNumChannels", &config.channels},
          {"preProcType", &config.preprocessing},
          {"inData", &config.input_file},
          {"outData", &config.output_file},
          {"netBinFile", &config.network_file},
          {"paramsBinFile", &config.parameter_file},
          {"enableTrace", &config.trace},
          {"quantHistoryParam1", &config.early_history},
          {"quantHistoryParam2", &config.late_history},
          {"quantMargin", &config.margin},
          {"layerIndex2LayerGroupId", &config.layer_groups},
          {"inConvType", &config.subgraph_inputs.conversion},
          {"inIsSigned", &config.subgraph_inputs.is_signed},
          {"inIsNCHW", &config.subgraph_inputs.is_nchw},
          {"inScaleF2Q", &config.subgraph_inputs.scale},
          {"outConvType", &config.subgraph_outputs.conversion},
          {"outIsSigned", &config.subgraph_outputs.is_signed},
          {"outIsNCHW", &config.subgraph_outputs.is_nchw},
          {"outScaleF2Q", &config.subgraph_outputs.scale}};
}

constexpr std::array<std::string_view, 12> kSimulatorKeys = {"inElementType",
                                                             "layersGroupId",
                                                             "noZeroCoeffsPercentage",
                                                             "outputNetBinFile",
                                                             "randInput",
                                                             "randParams",
                                                             "rawImage",
                                                             "readQ",
                                                             "runFullNet",
                                                             "traceDumpBaseName",
                                                             "updateNetWithStats",
                                                             "writeQ"};

// Reads a value from the start of a text and leaves the rest, as TI's parser does.
class ValueReader {
 public:
  explicit ValueReader(std::string_view text) : rest_(Trimmed(text)) {}

  std::string_view rest() const { return rest_; }
  bool unquoted_path() const { return unquoted_path_; }

  void Read(int* value) { Require(TakeNumber(*value), "expected an integer that fits 32 bits"); }

  void Read(bool* value) {
    *value = Take("true");
    Require(*value || Take("false"), "expected true or false, in lower case");
  }

  void Read(std::string* path) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of("\" \t"), rest_.size()));
    *path = rest_.substr(0, rest_.find('"'));
    Require(!path->empty(), "expected a path");
    rest_.remove_prefix(path->size());
    unquoted_path_ = !Take("\"");
  }

  void Read(std::map<int, int>* groups) {
    constexpr std::string_view kExpected = "expected pairs like { {12, 2}, {13, 2} }";
    groups->clear();
    Require(Take("{"), "{}", kExpected);
    for (bool more = true; more; more = Take(",")) {
      int layer = 0;
      int group = 0;
      Require(Take("{") && TakeNumber(layer) && Take(",") && TakeNumber(group) && Take("}"), "{}",
              kExpected);
      groups->emplace(layer, group);  // The first pair for a layer wins.
    }
    Require(Take("}"), "{}", kExpected);
  }

  template <class Number>
  void Read(std::vector<Number>* list) {
    list->clear();
    for (Number value{}; TakeNumber(value);) list->push_back(value);
    Require(!list->empty(), "expected numbers with spaces between them");
  }

 private:
  bool Take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_ = Trimmed(rest_.substr(token.size()));
    return true;
  }

  template <class Number>
  bool TakeNumber(Number& value) {
    const std::string_view digits = rest_.substr(rest_.starts_with('+') ? 1 : 0);
    const auto [stop, status] = std::from_chars(digits.begin(), digits.end(), value);
    if (status == std::errc()) rest_ = Trimmed({stop, digits.end()});
    return status == std::errc();
  }

  std::string_view rest_;
  bool unquoted_path_ = false;
};

void ReadEntry(const TextLine& line, Config& config) {
  const auto warn = [&](const std::string& message, bool refused = false) {
    config.warnings.push_back(fmt::format("configuration line {}: {}", line.number, message));
    if (refused) config.refusals.push_back(config.warnings.back());
  };
  const size_t equals = line.text.find('=');
  Require(equals != std::string_view::npos, "expected key = value, or a comment after #");
  const std::string_view key = Trimmed(line.text.substr(0, equals));
  if (std::ranges::count(kSimulatorKeys, key) > 0) {
    return warn(fmt::format("{} is a key of TI's PC simulator; it is ignored here, and a board "
                            "rejects the file",
                            key),
                true);
  }
  const auto keys = KeysOf(config);
  for (const auto& known : keys) {
    Require(known.first == key || Lowercase(known.first) != Lowercase(key),
            "keys are case-sensitive: write {}", known.first);
  }
  Require(keys.contains(key), "unknown key");
  ValueReader reader(line.text.substr(equals + 1));
  std::visit([&](auto* target) { reader.Read(target); }, keys.at(key));
  if (!reader.rest().empty() && !reader.rest().starts_with('#')) {
    warn(fmt::format("'{}' after the value of {} is ignored, as on a board", Snippet(reader.rest()),
                     key));
  }
  if (reader.unquoted_path() && !line.untrimmed.ends_with(line.text)) {
    warn(fmt::format("a board takes the blanks or carriage return after {} as part of the path; "
                     "put the path in quotes",
                     key),
         /*refused=*/key != "outData");  // That file need not exist.
  }
}

void CheckSubgraphEnds(const SubgraphEnds& ends, std::string_view side) {
  const size_t count = ends.conversion.size();
  Require(count > 0 && ends.is_signed.size() == count && ends.is_nchw.size() == count &&
              ends.scale.size() == count,
          "a subgraph needs {0}ConvType, {0}IsSigned, {0}IsNCHW and {0}ScaleF2Q, each with one "
          "value per tensor",
          side);
}

void CheckValues(const Config& config) {
  Require(!config.network_file.empty(), "netBinFile is missing");
  RequireWithin(config.frames, "numFrames", 0, INT32_MAX);
  CheckHistory(config);
  if (!config.subgraph_inputs.conversion.empty() || !config.subgraph_outputs.conversion.empty()) {
    CheckSubgraphEnds(config.subgraph_inputs, "in");
    CheckSubgraphEnds(config.subgraph_outputs, "out");
    return;
  }
  Require(config.width > 0 && config.height > 0 && config.channels > 0,
          "expected inWidth, inHeight and inNumChannels above 0, found {}, {} and {}", config.width,
          config.height, config.channels);
}

}  // namespace

void CheckHistory(const Config& config) {
  RequireWithin(config.early_history, "quantHistoryParam1", 0, 100);
  RequireWithin(config.late_history, "quantHistoryParam2", 0, 100);
  RequireWithin(config.margin, "quantMargin", 0, 1000);
}

bool LooksLikeConfig(ByteSpan file) {
  std::string text = Lowercase(AsText(file.first(std::min<size_t>(file.size(), 1 << 16))));
  // UTF-16 is recognised so that reading it can say what is wrong. A binary starts with other
  // control characters than its zero bytes.
  std::erase(text, '\0');
  const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < 0x1A); };
  Config unused;
  return std::ranges::none_of(text, is_binary) &&
         std::ranges::any_of(KeysOf(unused), [&](const auto& key) {
           return text.find(Lowercase(key.first)) != std::string::npos;
         });
}

Config ReadConfig(ByteSpan file) {
  Config config;
  for (const TextLine& line : ReadLines(file)) {
    if (line.text.starts_with('#')) continue;
    AtPlace(fmt::format("line {} ('{}')", line.number, Snippet(line.text)),
            [&] { ReadEntry(line, config); });
  }
  CheckValues(config);
  return config;
}

}  // namespace bittrue::tidl
