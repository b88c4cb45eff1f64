
#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/raw_content.h"
#include "layers/unary.h"
#include "sim/inputs.h"

namespace bittrue {
namespace {

using ContentConfidence = ForeignContent::Confidence;

bool IsNpyInput(const InputFile& file) {
  return npy::HasMagic(file.Head(8)) || Lowercase(file.path().extension().string()) == ".npy";
}

bool IsTextInput(const InputFile& file, const TensorInfo& tensor) {
  static const std::set<std::string> kText = {".c",   ".cc",  ".cpp",  ".csv", ".h",  ".hex",
                                              ".hpp", ".inc", ".json", ".tsv", ".txt"};
  // Most raw files are known by their first bytes.
  const Bytes start = file.Head(1 << 12);
  if (HasHexRecords(start)) return true;
  const std::string extension = Lowercase(file.path().extension().string());
  const bool fits_raw = tensor.bytes() > 0 && file.size() % tensor.bytes() == 0;
  // Its comments may be in any language, and a serial line leaves stray bytes.
  if (kText.contains(extension) && !fits_raw) return file.size() > 0;
  if (!HasOnlyText(start)) return false;
  const Bytes sample = file.Head(kRawSampleBytes);
  if (!HasOnlyText(sample)) return false;
  if (kText.contains(extension)) return true;
  if (file.size() == tensor.bytes()) return false;  // No text is as short as the raw values.
  const ForeignContent content = FindForeignContent(sample, file.size(), tensor);
  if (content.confidence >= ContentConfidence::kLikely) return !content.type;
  if (extension == ".bin" || extension == ".raw") return false;
  if (!fits_raw && extension != ".dat") return true;
  // It is too short to tell by its characters.
  try {
    return sample.size() == file.size() && content.confidence != ContentConfidence::kNone &&
           !ReadTextArray(ConsoleText(AsText(sample)), tensor).data.empty();
  } catch (const Error&) {
    return false;
  }
}

struct QuantizedInput {
  Bytes stored;
  size_t clamped = 0;
};

// As the model's own QUANTIZE would, on the reference kernels.
QuantizedInput QuantizeInput(const NumberArray& numbers, const TensorInfo& tensor) {
  const std::vector<float> reals = NearestFloats(numbers);
  const std::vector<Affine>& channels = tensor.quantization.channels;
  const int64_t inner = ElementsPerScale(tensor);
  const Range range = RangeOf(tensor.type);
  QuantizedInput result{Bytes(reals.size() * SizeOf(tensor.type))};
  for (size_t i = 0; i < reals.size(); ++i) {
    if (std::isnan(reals[i])) Fail("its {}, which cannot be quantised", numbers.Quote(i));
    const Affine affine = channels[i / inner % channels.size()];
    // A range such as 0 to 1 may end one step beyond the last stored value.
    const double steps = double{reals[i]} / affine.scale + affine.zero_point;
    const bool beyond = steps < static_cast<double>(range.min) - 1.5 ||
                        steps > static_cast<double>(range.max) + 1.5;
    result.clamped += beyond ? 1 : 0;
  }
  RunOnce(ReferenceKernel(FloatConversion{FloatConversion::Kind::kQuantize, tensor.type,
                                          std::ssize(reals), channels, inner}),
          {reals.data()}, {result.stored.data()});
  return result;
}

Bytes StoredInput(const NumberArray& numbers, const TensorInfo& tensor,
                  std::vector<std::string>& notes) {
  if (tensor.type == ElementType::kFloat32) return ToBytes(AsBytes(NearestFloats(numbers)));
  StoredValues stored = AsStored(numbers, tensor.type);
  const std::vector<Affine>& channels = tensor.quantization.channels;
  const bool scaled = IsNarrow(tensor.type) && tensor.quantized() &&
                      std::ranges::all_of(channels, [](Affine each) { return each.scale > 0; });
  if (!numbers.type.is_float() || !scaled) {
    Require(static_cast<bool>(stored), "expected stored values of {}, but its {}{}",
            Describe(tensor), stored.fault,
            scaled ? ". Give real values as floats, and pixels as an image" : "");
    return std::move(stored.values);
  }
  QuantizedInput real = QuantizeInput(numbers, tensor);
  const bool plausibly_real = real.clamped * 10 < numbers.size();
  if (stored && (!plausibly_real || stored.values == real.stored)) {
    notes.push_back(fmt::format("its floats are all values of {}, and are taken as the stored ones",
                                Name(tensor.type)));
    return std::move(stored.values);
  }
  const std::string affine = channels.size() > 1
                                 ? "the input's scales and zero points"
                                 : fmt::format("the scale {} and zero point {}", channels[0].scale,
                                               channels[0].zero_point);
  Require(!stored,
          "its floats are all whole numbers, so they could be stored values, or real ones to "
          "quantise with {}. Save the stored values as integers",
          affine);
  bool whole = true;
  for (size_t i = 0; i < numbers.size() && whole; ++i) whole = numbers.Integer(i).has_value();
  Require(
      plausibly_real || !whole,
      "its floats are all whole numbers, but its {}, and as real values {} of {} lie beyond what "
      "{} can hold. If they are pixels, give the image",
      stored.fault, real.clamped, numbers.size(), affine);
  notes.push_back(fmt::format(
      "its floats were quantised with {}{}", affine,
      real.clamped == 0 ? ""
                        : fmt::format("; {} of {} were clamped", real.clamped, numbers.size())));
  return std::move(real.stored);
}

Frames OpenNpyInput(const InputFile& file, const TensorInfo& tensor,
                    std::vector<std::string>& notes) {
  const npy::Header header = npy::ReadHeader(file);
  if (header.type == tensor.type) return Frames::Open(file.path(), tensor);
  npy::CountFrames(header, file.size() - header.data_offset, tensor);
  const NumberType type = NumberType::Of(header);
  // uint8 for int8 could be pixels or bytes, and int8 for float32 another model's stored values.
  const bool of_reals = tensor.quantized() || tensor.type == ElementType::kFloat32;
  Require(type.is_float() || type.bytes > SizeOf(tensor.type) || !of_reals,
          "expected {}, found {}, which may have another zero point or scale. Save it as {}",
          Describe(tensor), Describe(header), Name(tensor.type));
  const Bytes data = npy::ReadValues(header, ReadFile(file.path()));
  return Frames::InMemory(StoredInput({type, data}, tensor, notes), tensor.bytes());
}

// Null if the file, of which `sample` is the start, is to be cut into frames.
std::optional<NumberType> WiderTypeOf(ByteSpan sample, size_t bytes, const TensorInfo& tensor,
                                      std::vector<std::string>& notes) {
  Require(tensor.bytes() == 0 ? bytes == 0 : bytes > 0 && bytes % tensor.bytes() == 0,
          "expected {} bytes ({}), or whole frames of that size, found {}", tensor.bytes(),
          Describe(tensor), Counted(static_cast<int64_t>(bytes), "byte"));
  if (bytes == tensor.bytes()) return std::nullopt;
  const ForeignContent content = FindForeignContent(sample, bytes, tensor);
  if (content.confidence == ContentConfidence::kCertain && content.type) {
    notes.push_back("it is read as raw " + content.name());
    return content.type;
  }
  const std::string frames =
      fmt::format("{} of {}", Counted(static_cast<int64_t>(bytes / tensor.bytes()), "frame"),
                  Name(tensor.type));
  Require(content.confidence < ContentConfidence::kLikely,
          "its size fits frames of {}, but it seems to hold {}. Save it as .npy, which states its "
          "type",
          Name(tensor.type), content.name());
  // Too few values to tell, of a type that programs often write.
  const bool few_floats = content.type && content.type->is_float() &&
                          bytes == content.type->bytes * tensor.elements() && tensor.elements() > 2;
  if (few_floats)
    notes.push_back(fmt::format("it is read as {}, but could be {}", frames, content.name()));
  return std::nullopt;
}

}  // namespace

std::optional<TextArray> ReadTextInput(const Path& path, const TensorInfo& tensor) {
  return InFile(path.string(), [&]() -> std::optional<TextArray> {
    const InputFile file(path);
    if (IsNpyInput(file) || !IsTextInput(file, tensor)) return std::nullopt;
    limits::kTextBytes.Check(file.size(), "the text");
    return ReadTextArray(ConsoleText(AsText(ReadFile(path))), tensor,
                         Lowercase(path.extension().string()) == ".hex");
  });
}

bool IsRawInput(const Path& path, const TensorInfo& tensor) {
  const InputFile file(path);
  return !IsNpyInput(file) && !IsTextInput(file, tensor);
}

Frames OpenInputFile(const Path& path, const TensorInfo& tensor, std::vector<std::string>& notes) {
  return InFile(path.string(), [&] {
    const InputFile file(path);
    if (IsNpyInput(file)) return OpenNpyInput(file, tensor, notes);
    std::optional<TextArray> array = ReadTextInput(path, tensor);
    if (!array) {
      const auto wider = WiderTypeOf(file.Head(kRawSampleBytes), file.size(), tensor, notes);
      if (!wider) return Frames::Open(path, tensor);
      array = {wider, ReadFile(path)};
    } else if (!array->type) {
      const size_t bytes = array->data.size();
      const ByteSpan sample = ByteSpan(array->data).first(std::min(bytes, kRawSampleBytes));
      array->type = AtPlace("the bytes that it spells out",
                            [&] { return WiderTypeOf(sample, bytes, tensor, notes); });
    }
    if (!array->note.empty()) notes.push_back(array->note);
    return Frames::InMemory(array->type ? StoredInput({*array->type, array->data}, tensor, notes)
                                        : std::move(array->data),
                            tensor.bytes());
  });
}

}  // namespace bittrue
