#include "conformance/evidence/files/array_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "conformance/evidence/guesses.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/raw_content.h"

namespace bittrue {
namespace {

class ArrayOpener {
 public:
  ArrayOpener(ArraySource file, const TensorInfo& tensor, int64_t most_frames)
      : file_(std::move(file)),
        tensor_(tensor),
        most_frames_(most_frames),
        frame_bytes_(tensor.bytes()),
        input_(file_.content ? nullptr : std::make_unique<InputFile>(file_.path)),
        size_(input_ ? input_->size() : file_.content->size()),
        head_(Head(1 << 12)) {}

  OpenedArray Open(const std::optional<Shape>& transposed_shape) {
    if (npy::HasMagic(head_) || Lowercase(file_.path.extension().string()) == ".npy")
      return OpenNpy(transposed_shape);
    if (HasHexRecords(head_)) {
      limits::kTextBytes.Check(size_, "the text");
      file_.content = std::make_shared<const Bytes>(ReadHexRecords(AsText(Content())));
      size_ = file_.content->size();
    }
    return OpenRaw();
  }

 private:
  struct Reading {
    std::string form;  // Follows "read as".
    Bytes values;
  };

  // Where the frames lie among padding.
  struct PaddedLayout {
    size_t frames, stride;
  };

  Bytes Head(size_t count) const {
    return file_.content ? ToBytes(ByteSpan(*file_.content).first(std::min(count, size_)))
                         : input_->Head(count);
  }

  ByteSpan Content() {
    if (!file_.content) file_.content = std::make_shared<const Bytes>(ReadFile(file_.path));
    Require(file_.content->size() == size_, "it changed while it was read");
    return *file_.content;
  }

  // How many frames of `bytes` each the file is; 0 unless they are whole, and few enough.
  size_t FramesOf(size_t bytes) const {
    const bool fits = size_ % bytes == 0 && static_cast<int64_t>(size_ / bytes) <= most_frames_;
    return fits ? size_ / bytes : 0;
  }

  std::string TooManyFrames(size_t found_bytes) const {
    return fmt::format("expected {} of {} bytes ({}), as many as the input has, found {} bytes",
                       Counted(most_frames_, "frame"), frame_bytes_, Describe(tensor_),
                       found_bytes);
  }

  // Adds the ways in which `numbers` are values of `tensor`, and returns why the last is none.
  static std::string AddReadings(const NumberArray& numbers, const TensorInfo& tensor,
                                 const std::string& prefix, std::vector<Reading>& readings) {
    const std::string name = prefix + numbers.type.name();
    StoredValues stored = AsStored(numbers, tensor.type);
    if (stored) readings.push_back({"stored values in " + name, std::move(stored.values)});
    if (!numbers.type.is_float() || !tensor.quantized()) return stored.fault;
    StoredValues real = AsDequantized(numbers, tensor);
    if (real) readings.push_back({"dequantised values in " + name, std::move(real.values)});
    return real.fault;
  }

  OpenedArray Choose(std::vector<Reading> readings) const {
    // A device runs every frame of the input.
    const auto incomplete = [&](const Reading& reading) {
      return static_cast<int64_t>(reading.values.size() / frame_bytes_) < most_frames_;
    };
    if (!std::ranges::all_of(readings, incomplete)) std::erase_if(readings, incomplete);
    for (const Reading& other : readings) {
      if (other.values == readings[0].values) continue;
      return Doubt(fmt::format("it could be {}, or {}", readings[0].form, other.form));
    }
    return {.frames = Frames::InMemory(std::move(readings[0].values), frame_bytes_),
            .note = "read as " + readings[0].form};
  }

  OpenedArray Doubt(const std::string& cause) const {
    return {.doubt = fmt::format("{}; save the stored values as a .npy of {}", cause,
                                 Describe(tensor_))};
  }

  OpenedArray OpenNpy(const std::optional<Shape>& transposed_shape) {
    const npy::Header header =
        input_ ? npy::ReadHeader(*input_, head_) : npy::ReadHeader(*file_.content);
    TensorInfo saved = tensor_;
    const bool transposed = transposed_shape && !npy::HasAxesOf(header.shape, tensor_.shape) &&
                            npy::HasAxesOf(header.shape, *transposed_shape);
    if (transposed) saved.shape = *transposed_shape;
    const int64_t count = npy::CountFrames(header, size_ - header.data_offset, saved);
    if (count > most_frames_) Fail("{}", TooManyFrames(count * frame_bytes_));

    OpenedArray opened;
    if (header.type == tensor_.type) {
      opened.frames = file_.content ? Frames::Parse(*file_.content, saved)
                                    : Frames::Open(*input_, head_, saved);
    } else if (frame_bytes_ == 0) {
      opened.frames = Frames::InMemory({}, 0);
    } else {
      const Bytes data = npy::ReadValues(header, Content());
      const NumberType type = NumberType::Of(header);
      std::vector<Reading> readings;
      const std::string fault = AddReadings({type, data}, saved, "", readings);
      Require(!readings.empty(), "expected {}, found {}, whose {}", Describe(tensor_),
              Describe(header), fault);
      opened = Choose(std::move(readings));
      // A type that cannot hold all of the tensor's values may have another zero point or scale.
      opened.guessed = !type.is_float() && type.bytes <= SizeOf(tensor_.type);
    }
    opened.transposed = transposed;
    return opened;
  }

  OpenedArray OpenRaw() {
    if (frame_bytes_ == 0 && size_ == 0) return {Frames::InMemory({}, 0)};
    const std::string wrong_size =
        fmt::format("expected {} bytes ({}), or whole frames of that size, found {}", frame_bytes_,
                    Describe(tensor_), Counted(static_cast<int64_t>(size_), "byte"));
    Require(frame_bytes_ > 0 && size_ >= frame_bytes_, "{}", wrong_size);
    if (FramesOf(frame_bytes_) > 0) return OpenOwnType();

    using enum NumberType::Kind;
    std::vector<Reading> readings = PaddedReadings(true);
    std::string fault;
    for (const NumberType type : {NumberType{kSigned, 8}, {kFloat, 8}, {kSigned, 4}, {kFloat, 4}}) {
      if (type.bytes <= SizeOf(tensor_.type) || FramesOf(type.bytes * tensor_.elements()) == 0 ||
          (tensor_.type == ElementType::kFloat32 && !type.is_float()))
        continue;
      const std::string why = AddReadings({type, Content()}, tensor_, "raw ", readings);
      if (!why.empty() && Foreign().type.value_or(NumberType{}) == type)
        fault = fmt::format("; as {}, its {}", type.name(), why);
    }
    // Padding may hold whatever was in memory. But whole frames too many are no padding.
    const bool whole = size_ % frame_bytes_ == 0;
    if (readings.empty() && !whole) {
      readings = PaddedReadings(false);
      if (readings.empty() && !PaddedLayouts().empty())
        return Doubt("what follows the values could be padding, or further frames");
    }
    Require(!readings.empty(), "{}{}", whole ? TooManyFrames(size_) : wrong_size, fault);
    OpenedArray opened = Choose(std::move(readings));
    opened.guessed = true;
    return opened;
  }

  ForeignContent Foreign() const {
    return FindForeignContent(Head(kRawSampleBytes), size_, tensor_);
  }

  OpenedArray OpenOwnType() {
    using Confidence = ForeignContent::Confidence;
    const auto count = static_cast<int64_t>(size_ / frame_bytes_);
    const bool complete = count == most_frames_;
    const ForeignContent foreign = count > 1 ? Foreign() : ForeignContent{};
    const std::string frames = fmt::format("{} of {}", Counted(count, "frame"), Name(tensor_.type));
    if (foreign.confidence >= (complete ? Confidence::kCertain : Confidence::kLikely))
      return Doubt(fmt::format("it has the size of {}, but holds {}", frames, foreign.name()));

    OpenedArray opened{file_.content ? Frames::InMemory(*file_.content, frame_bytes_)
                                     : Frames::Open(*input_, head_, tensor_)};
    // Where the evidence is weaker, the simulation decides.
    std::string rival = foreign.confidence == Confidence::kNone ? "" : foreign.name();
    if (rival.empty() && !complete && count > 1 && !PaddedReadings(true).empty())
      rival = "fewer frames and padding";
    opened.guessed = !rival.empty();
    if (opened.guessed) opened.note = fmt::format("read as {}, but could be {}", frames, rival);
    return opened;
  }

  // Each frame is padded to an alignment, or all of them together are.
  std::vector<PaddedLayout> PaddedLayouts() const {
    std::vector<PaddedLayout> layouts;
    const size_t joined = std::min(size_ / frame_bytes_, static_cast<size_t>(most_frames_));
    size_t last_stride = frame_bytes_;
    bool padded_once = false;
    for (size_t alignment = 4; alignment <= kLargestAlignment; alignment *= 2) {
      const size_t stride = RoundUp(frame_bytes_, alignment);
      if (stride > last_stride && FramesOf(stride) > 0)
        layouts.push_back({FramesOf(stride), stride});
      last_stride = stride;
      padded_once |= RoundUp(joined * frame_bytes_, alignment) == size_;
    }
    // Without every frame of the input, the end of the last one is not known.
    if (padded_once && joined > 1 && static_cast<int64_t>(joined) == most_frames_ &&
        joined * frame_bytes_ < size_)
      layouts.push_back({joined, frame_bytes_});
    return layouts;
  }

  // The padding must be one byte throughout if `filled`, and otherwise too short for a frame.
  std::vector<Reading> PaddedReadings(bool filled) {
    std::vector<Reading> readings;
    for (const auto [frames, stride] : PaddedLayouts()) {
      const ByteSpan content = Content();
      const size_t gap = size_ - (frames - 1) * stride - frame_bytes_;
      // Only zeros are more likely padding than whole frames of one value.
      const uint8_t fill = size_ % frame_bytes_ == 0 ? 0 : content.back();
      Bytes values;
      bool fits = filled || gap < frame_bytes_;
      for (size_t frame = 0; frame < frames && fits; ++frame) {
        const ByteSpan slot =
            content.subspan(frame * stride, frame + 1 < frames ? stride : frame_bytes_ + gap);
        const ByteSpan own = slot.first(frame_bytes_);
        values.insert(values.end(), own.begin(), own.end());
        fits = !filled || std::ranges::all_of(slot.subspan(frame_bytes_),
                                              [&](uint8_t byte) { return byte == fill; });
      }
      if (!fits) continue;
      readings.push_back(
          {fmt::format("{}, {} {} of padding", Counted(static_cast<int64_t>(frames), "frame"),
                       frames > 1 && stride > frame_bytes_ ? "each with" : "and then",
                       Counted(static_cast<int64_t>(gap), "byte")),
           std::move(values)});
    }
    return readings;
  }

  ArraySource file_;
  const TensorInfo& tensor_;
  int64_t most_frames_;
  size_t frame_bytes_;
  std::unique_ptr<InputFile> input_;  // Null for a member of an archive.
  size_t size_;
  Bytes head_;
};

}  // namespace

OpenedArray OpenArray(const ArraySource& file, const TensorInfo& tensor,
                      const std::optional<Shape>& transposed_shape, int64_t most_frames) {
  return InFile(file.path.string(),
                [&] { return ArrayOpener(file, tensor, most_frames).Open(transposed_shape); });
}

}  // namespace bittrue
