#include "formats/dumps/trace_dump.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/dumps/npy.h"

namespace bittrue {
namespace {

// Removes the digits at the end of `text`, and returns their value.
std::optional<int64_t> TakeLastNumber(std::string_view& text) {
  const size_t start = text.find_last_not_of("0123456789") + 1;
  const std::optional<int64_t> number = ParseInteger(text.substr(start));
  text = text.substr(0, start);
  return number;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

}  // namespace

std::optional<TraceName> ParseTraceName(const Path& path) {
  using Kind = TraceName::Kind;
  constexpr std::array<std::pair<std::string_view, Kind>, 3> kEndings = {
      {{".bin", Kind::kBoard}, {".y", Kind::kImporter}, {".info", Kind::kInfo}}};
  const std::string name = Lowercase(path.filename().string());
  for (const auto& [ending, kind] : kEndings) {
    std::string_view rest = name;
    if (!TakeSuffix(rest, ending)) continue;
    const std::optional<int64_t> height = TakeLastNumber(rest);
    const auto width = TakeSuffix(rest, "x") ? TakeLastNumber(rest) : std::nullopt;
    const auto id = TakeSuffix(rest, "_") ? TakeLastNumber(rest) : std::nullopt;
    if (height && width && id) return TraceName{kind, *id, fmt::format("{}x{}", *width, *height)};
  }
  return std::nullopt;
}

std::string TracePlane(const TensorInfo& tensor) {
  return fmt::format("{}x{}", tensor.shape.back() * SizeOf(tensor.type),
                     tensor.shape.at(tensor.shape.size() - 2));
}

TraceInfo ReadTraceInfo(ByteSpan file) {
  constexpr std::array<std::string_view, 3> kKeys = {"dataQ", "minValue", "maxValue"};
  std::map<std::string_view, int64_t> values;
  for (const TextLine& line : ReadLines(file)) {
    if (line.text.starts_with('#')) continue;
    const size_t end = std::min(line.text.find_first_of(":= \t"), line.text.size());
    const auto* key = std::ranges::find(kKeys, Lowercase(line.text.substr(0, end)), Lowercase);
    const auto value = ParseInteger(Trimmed(line.text.substr(end), ":= \t"));
    Require(key != kKeys.end() && value && RangeOf(ElementType::kInt32).Contains(*value),
            "line {}: expected dataQ, minValue or maxValue with a 32-bit integer, found '{}'",
            line.number, Snippet(line.text));
    Require(values.emplace(*key, value.value_or(0)).second, "line {}: {} is given twice",
            line.number, *key);
  }
  for (const std::string_view key : kKeys) Require(values.contains(key), "{} is missing", key);
  return {values["dataQ"], {values["minValue"], values["maxValue"]}};
}

std::string WriteTraceInfo(const TraceInfo& info) {
  return fmt::format("dataQ: {}\nminValue: {}\nmaxValue: {}\n", info.q, info.range.min,
                     info.range.max);
}

std::vector<Frames> OpenPackedFrames(const Path& path, const std::vector<TensorInfo>& tensors,
                                     std::optional<int64_t> enough) {
  return InFile(path.string(), [&] {
    const InputFile file(path);
    size_t frame_bytes = 0;
    for (const TensorInfo& tensor : tensors) frame_bytes += tensor.bytes();
    const auto whole = static_cast<int64_t>(file.size() / frame_bytes);
    const bool cut = enough && whole >= *enough && file.size() % frame_bytes != 0;
    if (tensors.size() == 1 && (!cut || npy::HasMagic(file.Head(8)))) {
      return std::vector{Frames::Open(path, tensors[0])};
    }
    Require(cut || (whole > 0 && file.size() % frame_bytes == 0),
            "expected whole frames of {} bytes ({} tensors, one after another), found {} bytes",
            frame_bytes, tensors.size(), file.size());
    const int64_t count = std::min(whole, enough.value_or(whole));
    std::vector<Frames> all;
    size_t offset = 0;
    for (const TensorInfo& tensor : tensors) {
      const size_t bytes = tensor.bytes();
      Bytes data(count * bytes);
      for (int64_t frame = 0; frame < count; ++frame) {
        file.Read(frame * frame_bytes + offset, std::span(data).subspan(frame * bytes, bytes));
      }
      all.push_back(Frames::InMemory(std::move(data), bytes));
      offset += bytes;
    }
    return all;
  });
}

}  // namespace bittrue
