#include "conformance/accuracy/dataset.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "formats/dumps/image.h"
#include "formats/dumps/npy.h"

namespace bittrue::accuracy {
namespace {

namespace fs = std::filesystem;

std::string ExtensionOf(const Path& path) { return Lowercase(path.extension().string()); }

// Without --mean and --scale, a pixel is the stored value of an 8-bit input, as in `run`.
Coding PixelCoding(const Coding& stored) {
  if (!stored.affine || SizeOf(stored.type) != 1) return {ElementType::kUint8};
  const auto lowest = static_cast<int32_t>(RangeOf(stored.type).min);
  return {ElementType::kUint8, Affine{stored.affine->scale, stored.affine->zero_point - lowest}};
}

// No tensor has NumPy's default type, so Frames cannot open it.
Frames NarrowedDoubles(const Path& path, const npy::Header& header, const TensorInfo& tensor) {
  const auto file = std::make_shared<const InputFile>(path);
  const size_t frame_bytes = tensor.elements() * sizeof(double);
  const size_t bytes = file->size() - header.data_offset;
  double declared = sizeof(double);
  for (const int64_t size : header.shape) declared *= static_cast<double>(size);
  Require(declared == static_cast<double>(bytes) && bytes > 0 && frame_bytes > 0 &&
              bytes % frame_bytes == 0 && npy::HasAxesOf(header.shape, tensor.shape),
          "expected whole frames of {}, found {} bytes of float64 {}", ToString(tensor.shape),
          bytes, fmt::join(header.shape, "x"));
  // Only an array in the usual order can be read a frame at a time.
  std::optional<Frames> reordered;
  if (header.fortran_order || header.big_endian)
    reordered = Frames::InMemory(npy::ReadValues(header, ReadFile(path)), frame_bytes);
  const auto read = [=, offset = header.data_offset, reals = Reals()](int64_t frame) mutable {
    Bytes doubles(frame_bytes);
    reordered ? reordered->ReadInto(frame, doubles)
              : file->Read(offset + frame * frame_bytes, doubles);
    reals.resize(frame_bytes / sizeof(double));
    for (size_t i = 0; i < reals.size(); ++i)
      reals[i] = static_cast<float>(LoadAt<double>(doubles.data(), i));
    return AsBytes(reals);
  };
  return Frames::Generated(static_cast<int64_t>(bytes / frame_bytes), frame_bytes / 2, read);
}

// Integers are stored values, as in a .npy of the quantised input's type.
std::pair<Frames, Coding> FromText(const NumberArray& numbers, const Dataset::Port& port,
                                   bool normalized) {
  const bool to_float = port.stored.type == ElementType::kFloat32;
  if (!numbers.type.is_float() && !normalized && !to_float) {
    StoredValues stored = AsStored(numbers, port.stored.type);
    Require(static_cast<bool>(stored), "expected stored values, but its {}", stored.fault);
    const size_t frame_bytes = port.info.elements() * SizeOf(port.stored.type);
    return {Frames::InMemory(std::move(stored.values), frame_bytes), port.stored};
  }
  return {Frames::InMemory(ToBytes(AsBytes(NearestFloats(numbers))),
                           port.info.elements() * sizeof(float)),
          Coding{}};
}

void Normalize(Reals& reals, const api::ImageOptions& options, const Shape& shape) {
  const size_t channels = shape.empty() ? 1 : shape.back();
  for (const std::vector<float>* list : {&options.mean, &options.scale}) {
    Require(list->size() <= 1 || list->size() == channels,
            "expected 1 or {} values for --mean and --scale, found {}", channels, list->size());
  }
  if (options.mean.empty() && options.scale.empty()) return;
  for (size_t i = 0; i < reals.size(); ++i) {
    if (!options.mean.empty()) reals[i] -= options.mean[i % options.mean.size()];
    if (!options.scale.empty()) reals[i] *= options.scale[i % options.scale.size()];
  }
}

}  // namespace

bool IsDataPath(const Path& path) {
  const std::string extension = ExtensionOf(path);
  return IsImagePath(path) || extension == ".npy" || extension == ".bin" || extension == ".raw" ||
         extension == ".dat";
}

bool NaturallyBefore(std::string_view a, std::string_view b) {
  // A number sorts by its length, then by its digits.
  const auto take = [](std::string_view& text) {
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    std::string_view token = text.substr(0, std::max<size_t>(digits, 1));
    text.remove_prefix(token.size());
    if (digits == 0) return std::tuple(static_cast<uint8_t>(token[0]), size_t{0}, token);
    token.remove_prefix(std::min(token.find_first_not_of('0'), token.size()));
    return std::tuple(uint8_t{'0'}, token.size(), token);
  };
  std::string_view x = a, y = b;
  while (!x.empty() && !y.empty()) {
    const auto first = take(x), second = take(y);
    if (first != second) return first < second;
  }
  return x.empty() && y.empty() ? a < b : x.empty();
}

Dataset::Dataset(const DataOptions& options, std::vector<Port> ports)
    : options_(options), ports_(std::move(ports)), files_(ports_.size()) {
  Require(!ports_.empty(), "expected a model with an input, found none");
  Require(ports_.size() == options.paths.size() || (ports_.size() == 1 && !options.paths.empty()),
          "expected a file or folder for each of the float model's {}, found {}",
          Counted(std::ssize(ports_), "input"), options.paths.size());
  for (size_t k = 0; k < options.paths.size(); ++k) {
    const size_t input = std::min(k, ports_.size() - 1);
    InFile(options.paths[k].string(), [&] {
      AddFiles(input, options.paths[k]);
      const int64_t count = files_[input].back().first_frame + files_[input].back().frames;
      Require(count == frames(), "expected {}, as in {}, found {}", Counted(frames(), "frame"),
              options.paths[0].string(), count);
    });
  }
  for (size_t input = 0; input < ports_.size(); ++input) {
    const std::optional<Affine> pixel = PixelCoding(ports_[input].stored).affine;
    if (normalizes() || !pixel || !IsImagePath(files_[input][0].path)) continue;
    notes_.push_back(fmt::format(
        "Without --mean and --scale, the float model gets (pixel - {}) * {:.6g}, which is what the "
        "quantised input makes of a pixel",
        pixel->zero_point, pixel->scale));
  }
}

std::vector<std::string> Dataset::ListFolder(const Path& folder) {
  std::vector<std::string> names;
  std::string first_skipped;
  int64_t skipped = 0;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const Path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (IsDataPath(path) && !entry->is_directory()) {
      if (!IsAmong(path, options_.not_data)) names.push_back(path.string());
    } else if ((!entry->is_directory() || entry->is_symlink()) &&
               !IsAmong(path, options_.not_data)) {
      if (skipped++ == 0 || path.string() < first_skipped) first_skipped = path.string();
    }
  }
  Require(!names.empty(),
          "expected .png, .jpg, .bmp, .ppm, .npy, .bin, .raw or .dat files, found {}",
          skipped == 0 ? "none" : "only others, such as " + first_skipped);
  if (skipped > 0) {
    notes_.push_back(fmt::format("Not read, being no image or array: {}, such as {}",
                                 Counted(skipped, "file"), first_skipped));
  }
  std::sort(names.begin(), names.end(), NaturallyBefore);
  order_is_doubtful_ |= !std::is_sorted(names.begin(), names.end());
  return names;
}

void Dataset::AddFiles(size_t input, const Path& path) {
  std::vector<DataFile>& files = files_[input];
  const bool is_folder = options_.arrays.empty() && fs::is_directory(path);
  for (std::string& name : is_folder ? ListFolder(path) : std::vector{path.string()}) {
    const int64_t count = IsImagePath(name) ? 1 : Open(input, name).frames.count();
    const int64_t first = files.empty() ? 0 : files.back().first_frame + files.back().frames;
    files.push_back({std::move(name), first, count});
  }
}

const DataFile& Dataset::FileOf(int64_t frame, size_t input) const {
  return *std::prev(std::ranges::partition_point(
      files_[input], [frame](const DataFile& file) { return file.first_frame <= frame; }));
}

Dataset::Source Dataset::Open(size_t input, const Path& path) const {
  return InFile(path.string(), [&]() -> Source {
    const Port& port = ports_[input];
    if (!options_.arrays.empty()) return {options_.arrays[input], CodingOf(port.info), true};
    TensorInfo tensor{.type = ElementType::kFloat32, .shape = port.info.shape};
    if (IsImagePath(path)) {
      api::ImageOptions image = options_.image;
      if (const std::optional<Affine> pixel = PixelCoding(port.stored).affine;
          pixel && !normalizes()) {
        image.mean = {static_cast<float>(pixel->zero_point)};
        image.scale = {pixel->scale};
      }
      return {Frames::InMemory(ImageToTensor(ReadFile(path), tensor, image), tensor.bytes())};
    }
    Require(ExtensionOf(path) != ".npz", "an archive cannot be streamed; save its array as .npy");
    const InputFile file(path);
    const std::optional<TextArray> text = ReadTextInput(path, port.info);
    if (text && text->type) {
      auto [frames, coding] = FromText({*text->type, text->data}, port, normalizes());
      return {std::move(frames), coding, true};
    }
    const size_t size = text ? text->data.size() : file.size();
    const bool is_raw = !npy::HasMagic(file.Head(8));
    if (!is_raw) {
      const npy::Header header = npy::ReadHeader(file);
      if (header.type_name == "float64") return {NarrowedDoubles(path, header, tensor), {}, true};
      tensor.type = header.type.value_or(port.info.type);
    } else {
      const bool fits = size % std::max<size_t>(port.info.bytes(), 1) == 0;
      const size_t stored_bytes =
          std::max<size_t>(port.info.elements() * SizeOf(port.stored.type), 1);
      const bool stored = options_.raw_is_quantized || (!fits && size % stored_bytes == 0);
      tensor.type = stored ? port.stored.type : port.info.type;
    }
    Source source{text ? Frames::InMemory(text->data, tensor.bytes()) : Frames::Open(path, tensor),
                  {tensor.type},
                  true,
                  is_raw && tensor.type != port.stored.type};
    if (normalizes()) return source;
    if (tensor.type == ElementType::kUint8) source.coding = PixelCoding(port.stored);
    if (tensor.type == port.stored.type) source.coding = port.stored;
    if (tensor.type == port.info.type) source.coding = CodingOf(port.info);
    return source;
  });
}

Bytes Dataset::Reader::Read(size_t input, int64_t frame) {
  const DataFile& file = data_.FileOf(frame, input);
  auto& [open_file, source] = open_[input];
  if (open_file != &file) source = data_.Open(input, file.path);
  open_file = &file;
  return InFile(file.path, [&, &from = source] {
    const TensorInfo& info = data_.ports_[input].info;
    Bytes stored = from.frames.Read(frame - file.first_frame);
    if (info.type != ElementType::kFloat32 && !info.quantized() && from.coding == CodingOf(info))
      return stored;
    Reals reals = Decode(from.coding, stored);
    if (from.normalize) Normalize(reals, data_.options_.image, info.shape);
    // Integers that are misread as floats soon come to such a value.
    const auto wild = std::ranges::find_if(reals, [](float x) { return !(std::abs(x) <= 1e30F); });
    Require(wild == reals.end(), "frame {}: expected numbers of at most 1e30, found {:g}{}",
            frame - file.first_frame, wild == reals.end() ? 0 : *wild,
            from.may_be_stored
                ? ". If this is a raw file of the quantised model's type, give --raw-is-quantised"
                : "");
    return Encode(CodingOf(info), reals);
  });
}

void RunFloatFrame(Dataset::Reader& reader, int64_t frame, Session& session, Values& values) {
  const std::vector<TensorId>& inputs = session.program().inputs;
  for (size_t k = 0; k < inputs.size(); ++k) values[inputs[k]] = reader.Read(k, frame);
  AtPlace(fmt::format("frame {}", frame - reader.data().FileOf(frame).first_frame),
          [&] { RunFrame(session, values); });
}

}  // namespace bittrue::accuracy
