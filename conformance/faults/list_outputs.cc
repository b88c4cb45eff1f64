// Faults in where values end up: those of a layer's output, and those of the model's input.
#include <algorithm>
#include <utility>

#include "conformance/faults/axes.h"
#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

Fault AsInput(Fault fault, std::string id, std::string summary) {
  return {std::move(id), std::move(summary), Fault::Kind::kInput, std::move(fault.alter)};
}

Fault SignFault() {
  return {"output-bits", "the top bit is inverted, as between int8 and uint8", Fault::Kind::kOutput,
          [](AlteredLayer& layer) {
            layer.alter_output = [](const LayerFrame&, Bytes& bytes) {
              for (uint8_t& byte : bytes) byte ^= 0x80;
            };
            return IsNarrow(layer.output.type) && SizeOf(layer.output.type) == 1;
          }};
}

Fault ByteOrderFault() {
  return {"output-bits", "the bytes of each value are in the other order", Fault::Kind::kOutput,
          [](AlteredLayer& layer) {
            const auto size = static_cast<ptrdiff_t>(SizeOf(layer.output.type));
            layer.alter_output = [size](const LayerFrame&, Bytes& bytes) {
              for (auto at = bytes.begin(); at != bytes.end(); at += size)
                std::reverse(at, at + size);
            };
            return size > 1;
          }};
}

Fault ReversalFault(Axis Axes::*which, std::string_view noun) {
  return {"output-moved", fmt::format("the {}s are in reverse order", noun), Fault::Kind::kOutput,
          [which](AlteredLayer& layer) {
            const Axis axis = Axes(layer.output, layer.channel_axis).*which;
            Rearrange(layer, [axis](int64_t i) {
              return axis.Moved(i, axis.count - 1 - axis.SliceOf(i));
            });
            return axis.count > 1;
          }};
}

Fault OfPictures(Fault fault) {
  fault.alter = [alter = fault.alter](AlteredLayer& layer) {
    return layer.output.rank() >= 3 && alter(layer);
  };
  return fault;
}

// `order` spells the last three axes with H, W and C. The tensor's own order is its target's.
Fault TranspositionFault(const std::string& order, bool written) {
  const auto alter = [=](AlteredLayer& layer) {
    const std::string own = layer.channel_axis == -3 ? "CHW" : "HWC";
    Shape sizes = layer.output.shape;
    sizes.insert(sizes.begin(), 3, 1);
    sizes.erase(sizes.begin(), sizes.end() - 3);
    std::vector<int> other;
    for (const char letter : order) other.push_back(static_cast<int>(own.find(letter)));
    const std::vector<int> plain = {0, 1, 2};
    auto source = Misordered(sizes, written ? other : plain, written ? plain : other);
    if (!source) return false;
    Rearrange(layer, std::move(source));
    return true;
  };
  return {"output-transposed",
          written ? fmt::format("the right values are written in the order {}", order)
                  : fmt::format("the right values are taken to be {}, and turned from that", order),
          Fault::Kind::kOutput, alter};
}

Fault InputLayoutFault() {
  return {"input-layout", "the input is stored with its channels on the other axis (CHW, HWC)",
          Fault::Kind::kInput, [](AlteredLayer& input) {
            return input.output.rank() >= 3 &&
                   TranspositionFault(input.channel_axis == -3 ? "HWC" : "CHW", true).alter(input);
          }};
}

Fault WordOrderFault(int64_t word) {
  return {"output-moved", fmt::format("each group of {} values is in reverse order", word),
          Fault::Kind::kOutput, [word](AlteredLayer& layer) {
            const int64_t whole = layer.output.elements() / word * word;
            Rearrange(layer, [=](int64_t i) { return i < whole ? i ^ (word - 1) : i; });
            return whole > 0;
          }};
}

// Accelerators keep blocks of channels together, for a row or for the whole picture.
Fault BrickFault(int brick, bool by_row) {
  return {"output-transposed",
          fmt::format("the right values are left in blocks of {} channels for each {}", brick,
                      by_row ? "row" : "picture"),
          Fault::Kind::kOutput, [=](AlteredLayer& layer) {
            const Axes axes(layer.output, layer.channel_axis);
            const auto channels = static_cast<int>(axes.channel.count);
            if (axes.channel.stride != 1 || channels % brick != 0) return false;
            const auto pixels = static_cast<int>(by_row ? axes.column.count : axes.pixel.count);
            auto source = Misordered({pixels, channels / brick, brick}, {1, 0, 2}, {0, 1, 2});
            if (!source) return false;
            Rearrange(layer, std::move(source));
            return true;
          }};
}

Fault TailFault(int multiple, bool zero_point) {
  const auto alter = [=](AlteredLayer& layer) {
    const TensorInfo& output = layer.output;
    const Convolution* core = layer.convolution();
    const Axis axis = layer.channels();
    const int32_t own = output.quantized() ? output.quantization.channels[0].zero_point
                        : core != nullptr  ? core->stage.zero_point
                                           : 0;
    const int64_t tail = axis.count / multiple * multiple;
    layer.alter_output = [=, type = output.type](const LayerFrame&, Bytes& bytes) {
      const auto elements = static_cast<int64_t>(bytes.size() / SizeOf(type));
      for (int64_t i = 0; i < elements; ++i) {
        if (axis.SliceOf(i) >= tail) StoreInteger(type, bytes.data(), i, zero_point ? own : 0);
      }
    };
    // Nothing but zero bytes is an unwritten buffer.
    return tail != axis.count && (zero_point ? own != 0 : tail != 0);
  };
  return Usual(OnLayer("channel-tail",
                       fmt::format("channels past the last multiple of {} hold {}", multiple,
                                   zero_point ? "the zero point" : "0x00"),
                       alter),
               zero_point ? std::vector{Need::kOutputStage, Need::kZeroPoints}
                          : std::vector{Need::kOutputStage});
}

}  // namespace

void ListInputFaults(std::vector<Fault>& list) {
  list.insert(
      list.end(),
      {Usual(AsInput(SignFault(), "input-sign",
                     "the input's top bit is inverted, as when uint8 is cast to int8"),
             {Need::kByteInput}),
       Usual(AsInput(OfPictures(ReversalFault(&Axes::channel, "channel")), "input-channel-order",
                     "the input's channels are reversed, as in BGR for RGB"),
             {}),
       Usual(InputLayoutFault(), {}),
       AsInput(OfPictures(ReversalFault(&Axes::row, "row")), "input-differs",
               "the input is upside down"),
       AsInput(ReversalFault(&Axes::column, "column"), "input-differs",
               "the input is mirrored, left to right"),
       AsInput(TranspositionFault("WHC", true), "input-differs",
               "the input's rows and columns are exchanged"),
       AsInput(ByteOrderFault(), "input-differs",
               "the bytes of each input value are in the other order"),
       AsInput(FillFault(0), "input-differs", "the input was never filled, and holds 0x00")});
}

void ListOutputFaults(std::vector<Fault>& list) {
  for (const int multiple : {8, 16}) {
    for (const bool zero_point : {true, false}) list.push_back(TailFault(multiple, zero_point));
  }
  for (const uint8_t byte : {0x55, 0xA5, 0x00}) list.push_back(Usual(FillFault(byte), {}));
  for (const char* order : {"CHW", "HWC", "WHC", "HCW", "CWH", "WCH"})
    list.push_back(TranspositionFault(order, true));
  for (const char* order : {"CHW", "HWC"}) list.push_back(TranspositionFault(order, false));
  for (const int brick : {4, 8, 16, 32}) {
    for (const bool by_row : {true, false}) list.push_back(Swept(BrickFault(brick, by_row)));
  }
  list.insert(list.end(),
              {ReversalFault(&Axes::channel, "channel"), ReversalFault(&Axes::row, "row"),
               ReversalFault(&Axes::column, "column"), Swept(ReversalFault(&Axes::pixel, "pixel")),
               SignFault(), ByteOrderFault()});
  for (const int64_t word : {2, 4, 8, 16}) list.push_back(Swept(WordOrderFault(word)));
}

}  // namespace bittrue
