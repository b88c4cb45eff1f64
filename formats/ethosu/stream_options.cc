
#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/dumps/text_numbers.h"
#include "formats/ethosu/containers.h"
#include "formats/ethosu/payload.h"

namespace bittrue::ethosu {
namespace {

// The words of an option's value, each with what follows its "=".
std::vector<std::pair<std::string, std::string>> Settings(std::string_view text) {
  std::string plain = Lowercase(text);
  std::erase(plain, ' ');
  std::vector<std::pair<std::string, std::string>> settings;
  for (const std::string_view cell : SplitCells(plain)) {
    const size_t equals = std::min(cell.find('='), cell.size());
    settings.emplace_back(cell.substr(0, equals), cell.substr(std::min(equals + 1, cell.size())));
  }
  return settings;
}

int64_t WholeNumber(const std::string& text, std::string_view what) {
  const std::optional<TextNumber> number = ParseTextNumber(text);
  Require(number && number->whole && std::abs(number->real) <= INT32_MAX,
          "expected a whole number as the {}, found '{}'", what, Printable(text));
  return *number->whole;
}

std::optional<ElementType> TypeNamed(const std::string& word) {
  using enum ElementType;
  for (const ElementType type : {kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kBool}) {
    if (Name(type) == word) return type;
  }
  return std::nullopt;
}

PlacedTensor ParseEnd(const std::string& text, std::string name) {
  PlacedTensor tensor{{std::move(name)}};
  Affine affine;
  std::set<std::string> given;
  for (auto [key, value] : Settings(text)) {
    if (key == "zero_point") key = "zero-point";
    if (key == "region") {
      tensor.region = CheckedRegion(WholeNumber(value, key));
    } else if (key == "offset") {
      tensor.offset = ParseSize(value, key);
    } else if (key == "zero-point") {
      affine.zero_point = static_cast<int32_t>(WholeNumber(value, key));
    } else if (key == "scale") {
      affine.scale =
          static_cast<float>(std::min(ParseTextNumber(value).value_or(TextNumber()).real, 1e30));
      Require(affine.scale > 0, "expected a scale above 0, found '{}'", Printable(value));
    } else if (const std::optional<ElementType> type = TypeNamed(key); type && value.empty()) {
      tensor.info.type = *type;
      key = "type";
    } else {
      Require(value.empty() && key.find_first_not_of("0123456789x") == std::string::npos,
              "expected a shape, an integer type, or region=, offset=, scale= or zero-point=, "
              "found '{}'",
              Printable(key));
      tensor.info.shape = ParseShape(key);
      key = "shape";
    }
    Require(given.insert(key).second, "it has more than one {}; a shape is written as 1x8x8x16",
            key);
  }
  for (const char* needed : {"shape", "type", "region"}) {
    Require(given.contains(needed), "it has no {}; write it as 1x8x8x16,int8,region=1,offset=0",
            needed);
  }
  Require(tensor.info.elements() > 0, "it has no elements");
  Require(given.contains("scale") == given.contains("zero-point"),
          "it needs both scale= and zero-point=, or neither");
  Require(RangeOf(tensor.info.type).Contains(affine.zero_point), "{} has no zero point {}",
          Name(tensor.info.type), affine.zero_point);
  if (given.contains("scale")) tensor.info.quantization.channels = {affine};
  return tensor;
}

std::vector<PlacedTensor> ParseEnds(const std::vector<std::string>& texts, std::string_view role) {
  Require(!texts.empty(),
          "a bare command stream needs --stream-{}, such as 1x8x8x16,int8,region=1,offset=0", role);
  std::vector<PlacedTensor> tensors;
  tensors.reserve(texts.size());
  for (const std::string& text : texts) {
    tensors.push_back(AtPlace(fmt::format("--stream-{} {}", role, Printable(text)), [&] {
      return ParseEnd(text, fmt::format("{}_{}", role, tensors.size()));
    }));
  }
  return tensors;
}

void ParseRegions(const std::vector<std::string>& texts, BareStream& stream) {
  std::set<int> given;
  int with_weights = 0;
  for (const std::string& text : texts) {
    AtPlace("--region " + Printable(text), [&] {
      for (const auto& [key, value] : Settings(text)) {
        const int region = CheckedRegion(WholeNumber(key, "region"));
        Require(given.insert(region).second, "region {} is given twice", region);
        if (value == "weights") {
          Require(++with_weights == 1, "only one region can hold the weights");
          stream.constants_region = region;
        } else {
          stream.region_bytes[region] = ParseSize(value, "a region without the weights");
        }
      }
    });
  }
  Require(with_weights > 0 || !given.contains(0),
          "region 0 holds the weights, unless --region N=weights names another");
}

// A size that the user gives is a claim about the device, which the ends must not outgrow.
void RequireRoom(const PlacedTensor& tensor, const BareStream& stream) {
  const int64_t room = stream.region_bytes[tensor.region];
  const int64_t end = tensor.offset + static_cast<int64_t>(tensor.info.bytes());
  Require(room == kAsUsed || end <= room, "{} ends at byte {} of region {}, which has {}",
          tensor.info.name, end, tensor.region, room);
}

}  // namespace

BareStream DescribedStream(ByteSpan commands, Bytes weights, const api::StreamOptions& options) {
  Require(
      IsPayload(commands) || !options.npu.empty(),
      "it does not start with COP1 or COP2; if it holds only commands, name their NPU with --npu");
  BareStream stream{ToBytes(commands), std::move(weights)};
  stream.region_bytes.fill(kAsUsed);
  ParseRegions(options.regions, stream);
  stream.inputs = ParseEnds(options.inputs, "input");
  stream.outputs = ParseEnds(options.outputs, "output");
  for (const auto* ends : {&stream.inputs, &stream.outputs}) {
    for (const PlacedTensor& tensor : *ends) RequireRoom(tensor, stream);
  }
  return stream;
}

}  // namespace bittrue::ethosu
