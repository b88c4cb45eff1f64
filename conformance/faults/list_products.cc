// Faults in a convolution's sums: how it reads its weights and its input, and how it adds up.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "conformance/faults/axes.h"
#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

using Weights = std::span<const int16_t>;
using Narrowing = int64_t (*)(int64_t, int);

Fault NarrowSumFault(int bits, Narrowing narrow, bool with_bias) {
  return OnConvolution(bits == 16 && with_bias ? "accumulator-16bit" : "accumulator-overflow",
                       fmt::format("sums {} at {} bits{}", narrow == Wrapped ? "wrap" : "saturate",
                                   bits, with_bias ? "" : ", before the bias is added"),
                       [=](Convolution& core, AlteredLayer& layer) {
                         layer.add_bias = [=](int64_t sum, int64_t bias) {
                           return with_bias ? narrow(sum + bias, bits) : narrow(sum, bits) + bias;
                         };
                         return bits < 32 || SizeOf(core.input_type) > 1;
                       });
}

// A kernel with 32-bit sums has the rounding that goes with them, too.
Fault WordSumFault(Rounding rounding) {
  const Fault wraps = NarrowSumFault(32, Wrapped, true);
  return OnConvolution(wraps.id, wraps.summary, [=](Convolution& core, AlteredLayer& layer) {
    return std::exchange(core.stage.rounding, rounding) == Rounding::kQ15 && wraps.alter(layer);
  });
}

// Groups of products are summed in 16 bits. A group of 0 is a running sum. `as_unsigned`: the
// input is a uint8, and its zero point comes off afterwards.
Fault NarrowProductsFault(std::string summary, size_t group, Narrowing narrow, bool as_unsigned) {
  return OnConvolution("accumulator-overflow", std::move(summary),
                       [=](Convolution& core, AlteredLayer& layer) {
                         const int32_t lift = core.input_type == ElementType::kInt8 ? 128 : 0;
                         layer.sum_products = [=](const WindowCells& cells, int32_t zero_point) {
                           const int32_t offset = as_unsigned ? lift : -zero_point;
                           int64_t sum = 0, part = 0;
                           for (size_t k = 0, held = 0; k < cells.stored.size(); ++k) {
                             part += int64_t{cells.stored[k] + offset} * cells.weights[k];
                             sum -= int64_t{offset + zero_point} * cells.weights[k];
                             if (group == 0) part = narrow(part, 16);
                             if (++held != group) continue;
                             sum += narrow(std::exchange(part, 0), 16);
                             held = 0;
                           }
                           return sum + narrow(part, 16);
                         };
                         return SizeOf(core.input_type) == 1;
                       });
}

// `change` takes and gives a byte as it is stored.
Fault StoredWeightsFault(std::string id, std::string summary,
                         const std::function<int(int stored, bool is_unsigned)>& change) {
  return OnConvolution(
      std::move(id), std::move(summary), [change](Convolution&, AlteredLayer& layer) {
        const LayerDescription& description = *layer.description;
        layer.weight_at = [change, zero_point = description.weight_zero_point,
                           is_unsigned = description.weight_type == ElementType::kUint8](
                              Weights weights, int64_t k) {
          return change(weights[k] + zero_point, is_unsigned) - zero_point;
        };
        return true;
      });
}

Fault ErasedWeightsFault(uint8_t byte) {
  Fault fault = StoredWeightsFault("weights-erased",
                                   fmt::format("every byte of the weights reads 0x{:02X}", byte),
                                   [byte](int, bool is_unsigned) {
                                     return is_unsigned ? int{byte} : static_cast<int8_t>(byte);
                                   });
  if (byte == 0) fault.kindred = {"input-misread"};  // One that finds only the zero point.
  return fault;
}

// The sizes of a layer's weights in the order OHWI, which is the description's.
Shape WeightShape(const ConvolutionGeometry& geometry) {
  return {geometry.output_channels, geometry.window.y.taps, geometry.window.x.taps,
          geometry.group_inputs()};
}

// `source_of` gives null where nothing moves.
Fault MovedWeightsFault(
    std::string id, std::string summary,
    const std::function<std::function<int64_t(int64_t)>(const ConvolutionGeometry&)>& source_of) {
  return OnConvolution(
      std::move(id), std::move(summary), [source_of](Convolution& core, AlteredLayer& layer) {
        const std::function<int64_t(int64_t)> source = source_of(core.geometry);
        layer.weight_at = [source](Weights weights, int64_t k) { return weights[source(k)]; };
        return source != nullptr;
      });
}

std::vector<int> AxesOf(std::string_view order) {
  std::vector<int> axes;
  for (const char letter : order)
    axes.push_back(static_cast<int>(std::string_view("OHWI").find(letter)));
  return axes;
}

Fault WeightOrderFault(const std::string& stored, const std::string& read) {
  return MovedWeightsFault("weights-reordered",
                           fmt::format("the weights are stored as {} and read as {}", stored, read),
                           [=](const ConvolutionGeometry& geometry) {
                             return Misordered(WeightShape(geometry), AxesOf(stored), AxesOf(read));
                           });
}

// Reverses the axes that `letters` names.
Fault TurnedWeightsFault(std::string summary, const char* letters) {
  return MovedWeightsFault(
      "weights-reordered", std::move(summary),
      [letters](const ConvolutionGeometry& geometry) -> std::function<int64_t(int64_t)> {
        const Shape shape = WeightShape(geometry);
        std::vector<Axis> axes;
        for (const int axis : AxesOf(letters)) {
          if (shape[axis] > 1) axes.push_back({"", shape[axis], Strides(shape)[axis]});
        }
        if (axes.empty()) return nullptr;
        return [axes](int64_t k) {
          for (const Axis& axis : axes) k = axis.Moved(k, axis.count - 1 - axis.SliceOf(k));
          return k;
        };
      });
}

// `move` takes and gives a position in the model's file, where a depthwise layer has HWO.
Fault FileOrderFault(std::string id, std::string summary,
                     const std::function<int64_t(int64_t, const ConvolutionGeometry&)>& move) {
  return Swept(MovedWeightsFault(
      std::move(id), std::move(summary), [move](const ConvolutionGeometry& geometry) {
        return [=](int64_t k) {
          const int64_t depth = geometry.depth(), channels = geometry.output_channels;
          const int64_t count = depth * channels;
          const bool by_tap = geometry.groups > 1 && geometry.group_inputs() == 1;
          const int64_t from =
              (move(by_tap ? k % depth * channels + k / depth : k, geometry) % count + count) %
              count;
          return by_tap ? from % channels * depth + from / channels : from;
        };
      }));
}

void ListWeightOrders(std::vector<Fault>& list) {
  list.insert(list.end(),
              {WeightOrderFault("HWIO", "OHWI"), WeightOrderFault("OHWI", "HWIO"),
               WeightOrderFault("OIHW", "OHWI"), WeightOrderFault("OHWI", "OIHW"),
               WeightOrderFault("OWHI", "OHWI"),
               TurnedWeightsFault("the kernel is turned by 180 degrees", "HW"),
               Swept(TurnedWeightsFault("the kernel is upside down", "H")),
               Swept(TurnedWeightsFault("the kernel is mirrored, left to right", "W")),
               Swept(TurnedWeightsFault("the weights' input channels are reversed", "I")),
               Swept(TurnedWeightsFault("the weights' output channels are reversed", "O"))});
  list[list.size() - 6].summary = "the kernel's rows and columns are exchanged";
  for (std::string order = "HIOW"; true;) {
    list.push_back(Swept(WeightOrderFault(order, "OHWI")));
    list.push_back(Swept(WeightOrderFault("OHWI", order)));
    list.push_back(Swept(WeightOrderFault(order, "HWOI")));
    if (!std::ranges::next_permutation(order).found) break;
  }
  for (const int late : {1, -1, 2, -2, 3, -3, 4, -4, 8, -8, 16, -16}) {
    list.push_back(
        FileOrderFault("weights-misread",
                       fmt::format("the weights are read {} too {}",
                                   Counted(std::abs(late), "place"), late > 0 ? "late" : "early"),
                       [late](int64_t k, const ConvolutionGeometry&) { return k + late; }));
  }
  for (const int late : {1, -1}) {
    list.push_back(Swept(MovedWeightsFault(
        "weights-reordered",
        fmt::format("each channel has the weights of the {}", late > 0 ? "next one" : "one before"),
        [late](const ConvolutionGeometry& geometry) {
          const Axis axis{"", geometry.output_channels, geometry.depth()};
          return [=](int64_t k) {
            return axis.Moved(k, (axis.SliceOf(k) + late + axis.count) % axis.count);
          };
        })));
  }
  for (const int word : {2, 4}) {
    list.push_back(FileOrderFault(
        "weights-reordered", fmt::format("each group of {} weights is reversed", word),
        [word](int64_t k, const ConvolutionGeometry&) { return k ^ (word - 1); }));
  }
}

void ListWeightValues(std::vector<Fault>& list) {
  list.push_back(StoredWeightsFault(
      "weights-misread",
      "the weights are read with the other sign, as uint8 for int8 or the reverse",
      [](int stored, bool is_unsigned) {
        return is_unsigned ? int{static_cast<int8_t>(stored)} : static_cast<uint8_t>(stored);
      }));
  const auto add = [&](std::string summary, const std::function<int(int, bool)>& change) {
    list.push_back(Swept(StoredWeightsFault("weights-misread", std::move(summary), change)));
  };
  add("the weights are negated", [](int stored, bool) { return -stored; });
  for (int bit = 0; bit < 8; ++bit) {
    const auto as_stored = [](int byte, bool is_unsigned) {
      return is_unsigned ? int{static_cast<uint8_t>(byte)} : static_cast<int8_t>(byte);
    };
    add(fmt::format("bit {} of every weight is 0", bit),
        [=](int stored, bool is_unsigned) { return as_stored(stored & ~(1 << bit), is_unsigned); });
    add(fmt::format("bit {} of every weight is 1", bit),
        [=](int stored, bool is_unsigned) { return as_stored(stored | 1 << bit, is_unsigned); });
    if (bit > 1 && bit < 5)
      add(fmt::format("the weights lose their low {} bits", bit),
          [=](int stored, bool) { return stored >> bit << bit; });
  }
  add("the top bit of every weight is inverted", [](int stored, bool is_unsigned) {
    return is_unsigned ? stored ^ 0x80 : static_cast<int8_t>(stored ^ 0x80);
  });
}

Fault InputLayoutInLayerFault() {
  return Swept(OnConvolution(
      "input-misread", "the input is read with its channels on the other axis (CHW, HWC)",
      [](Convolution& core, AlteredLayer& layer) {
        const int64_t pixels = core.geometry.window.InputPixel(1, 0, 0);
        const int64_t rows = layer.description->planar ? pixels : core.geometry.input_channels;
        layer.alter_input = [rows, size = SizeOf(core.input_type)](Bytes& bytes) {
          bytes = Transposed(bytes, rows, size);
        };
        return core.geometry.window.batches == 1 && pixels > 1 && core.geometry.input_channels > 1;
      }));
}

Fault InputSignInLayerFault() {
  return OnConvolution(
      "input-misread", "the input is read with the other sign, as uint8 for int8 or the reverse",
      [](Convolution& core, AlteredLayer&) {
        using enum ElementType;
        const ElementType own =
            std::exchange(core.input_type, core.input_type == kUint8 ? kInt8 : kUint8);
        return SizeOf(own) == 1;
      });
}

Fault NoProductsFault() {
  return OnConvolution("products-missing", "each sum has only its bias",
                       [](Convolution&, AlteredLayer& layer) {
                         layer.weight_at = [](Weights, int64_t) { return 0; };
                         return true;
                       });
}

}  // namespace

void ListProductFaults(std::vector<Fault>& list) {
  for (const Narrowing narrow : {Wrapped, Saturated})
    list.push_back(Usual(NarrowSumFault(16, narrow, true), {Need::kSums}));
  for (const uint8_t byte : {0x00, 0xFF})
    list.push_back(Usual(ErasedWeightsFault(byte), {Need::kSums}));
  for (const int bits :
       {32, 16, 24, 20, 18, 17, 15, 14, 13, 12, 11, 10, 9, 8, 19, 21, 22, 23, 28, 31}) {
    for (const Narrowing narrow : {Wrapped, Saturated}) {
      for (const bool with_bias : {true, false}) {
        const Fault fault = NarrowSumFault(bits, narrow, with_bias);
        if (bits != 16 || !with_bias) list.push_back(bits % 16 == 0 ? fault : Swept(fault));
      }
    }
  }
  list.insert(
      list.end(),
      {NarrowProductsFault(
           "sums of two uint8 x int8 products saturate at 16 bits, as with vpmaddubsw", 2,
           Saturated, true),
       Swept(NarrowProductsFault("the running sum saturates at 16 bits", 0, Saturated, false)),
       Swept(NarrowProductsFault("each product wraps at 16 bits", 1, Wrapped, false)),
       Swept(NarrowProductsFault("each product saturates at 16 bits", 1, Saturated, false)),
       WordSumFault(Rounding::kDouble), WordSumFault(Rounding::kSingle), InputSignInLayerFault(),
       InputLayoutInLayerFault()});
  for (const size_t group : {2, 4, 8, 16}) {
    for (const Narrowing narrow : {Wrapped, Saturated}) {
      list.push_back(
          Swept(NarrowProductsFault(fmt::format("sums of {} products {} at 16 bits", group,
                                                narrow == Wrapped ? "wrap" : "saturate"),
                                    group, narrow, false)));
    }
  }
  list.push_back(NoProductsFault());
  ListWeightOrders(list);

  ListWeightValues(list);
}

}  // namespace bittrue
