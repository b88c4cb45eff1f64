// Faults in where a window lies, and in what it finds beyond the image.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "conformance/faults/lists.h"

namespace bittrue {
namespace {

using PixelAt = decltype(AlteredLayer::pixel_at);

int TotalPadding(const WindowAxis& axis) {
  return static_cast<int>(std::max<int64_t>(axis.Span(axis.output) - axis.input, 0));
}

bool IsPadded(const WindowAxis& axis) { return axis.padding + TotalPadding(axis) > 0; }

// Null for a transposed layer, and for a pooling that has a rule of its own for edges.
Window* PlainWindow(AlteredLayer& layer) {
  Window* window = layer.window();
  const bool plain = window != nullptr && window->y.spacing == 1 && window->x.spacing == 1 &&
                     (layer.pooling() == nullptr || !layer.pooling()->reciprocal);
  return plain ? window : nullptr;
}

bool ShiftPadding(AlteredLayer& layer) {
  Window* window = layer.window();
  if (window == nullptr) return false;
  bool moved = false;
  for (WindowAxis* axis : {&window->y, &window->x}) {
    if (axis->spacing != 1 || TotalPadding(*axis) != 2 * axis->padding + 1) continue;
    ++axis->padding;
    moved = true;
  }
  return moved;
}

// The sum of (x - z) * w, with x = 0 over the padding, is the sum of x * w less z * the sum of w.
bool PadWithStoredZero(Convolution& core, AlteredLayer& layer) {
  const Window& window = core.geometry.window;
  if (core.input_zero_point == 0 || !(IsPadded(window.y) || IsPadded(window.x))) return false;
  for (int channel = 0; channel < std::ssize(core.bias); ++channel) {
    for (const int16_t weight : layer.WeightsOf(channel))
      core.bias[channel] -= int64_t{core.input_zero_point} * weight;
  }
  core.input_zero_point = 0;
  return true;
}

Fault DilationFault(bool recomputes) {
  return OnConvolution("dilation-ignored",
                       fmt::format("the taps are adjacent, with the padding of the {} kernel",
                                   recomputes ? "undilated" : "dilated"),
                       [recomputes](Convolution& core, AlteredLayer&) {
                         bool dilated = false;
                         Window& window = core.geometry.window;
                         for (WindowAxis* axis : {&window.y, &window.x}) {
                           if (std::exchange(axis->dilation, 1) == 1 || axis->taps == 1) continue;
                           dilated = true;
                           if (recomputes) axis->padding = TotalPadding(*axis) / 2;
                         }
                         return dilated;
                       });
}

Fault PaddingFault(std::string summary, const PixelAt& pixel_at) {
  return OnLayer("padding-differs", std::move(summary), [pixel_at](AlteredLayer& layer) {
    const Window* window = PlainWindow(layer);
    layer.pixel_at = pixel_at;
    return window != nullptr && (IsPadded(window->y) || IsPadded(window->x));
  });
}

// `fold` brings a coordinate back into an axis of `size` cells.
Fault FoldedPaddingFault(std::string summary, int (*fold)(int at, int size)) {
  return PaddingFault(std::move(summary), [fold](const Window& window, int batch, int y, int x) {
    return PixelInside(window, batch, fold(y, window.y.input), fold(x, window.x.input));
  });
}

// With no test of the column, the address runs on into the row beside, and at one corner out of the
// tensor. `tests_row`: rows beyond the image are still padding.
Fault RunOnFault(const char* summary, bool left, bool right, bool tests_row) {
  return PaddingFault(summary, [=](const Window& window, int batch, int y, int x) {
    const int width = window.x.input, rows = x < 0 && left ? -1 : x >= width && right ? 1 : 0;
    const auto has_row = [&](int row) { return row >= 0 && row < window.y.input; };
    if (tests_row && !has_row(y)) return int64_t{-1};
    if (has_row(y) && !has_row(y + rows) && window.y.output > 2) return kOutsideTensor;
    return PixelInside(window, batch, y + rows, x - rows * width);
  });
}

// The edge is taken to lie one cell too far in.
Fault EarlyEdgeFault(const char* cells, int top, int bottom, int left, int right) {
  return Swept(OnLayer("padding-differs", fmt::format("the input's {} is taken for padding", cells),
                       [=](AlteredLayer& layer) {
                         layer.pixel_at = [=](const Window& window, int batch, int y, int x) {
                           const bool inside = y >= top && y < window.y.input - bottom &&
                                               x >= left && x < window.x.input - right;
                           return inside ? window.InputPixel(batch, y, x) : -1;
                         };
                         const Window* window = PlainWindow(layer);
                         return window != nullptr && window->y.input > top + bottom &&
                                window->x.input > left + right;
                       }));
}

Fault WindowFault(std::string summary, const std::function<void(Window&, bool pools)>& change) {
  return OnLayer("window-differs", std::move(summary), [change](AlteredLayer& layer) {
    Window* window = PlainWindow(layer);
    if (window == nullptr || window->y.input * window->x.input == 1) return false;
    const Window before = *window;
    change(*window, layer.pooling() != nullptr);
    layer.pixel_at = PixelInside;
    const auto same = [](const WindowAxis& a, const WindowAxis& b) {
      return (a.stride == b.stride || a.output == 1) && a.padding == b.padding &&
             (a.dilation == b.dilation || a.taps == 1) && a.taps == b.taps;
    };
    return !same(window->y, before.y) || !same(window->x, before.x);
  });
}

Fault OffsetFault(int down, int right) {
  std::vector<std::string> ways;
  if (down != 0)
    ways.push_back(Counted(std::abs(down), "row") + (down > 0 ? " too low" : " too high"));
  if (right != 0) {
    ways.push_back(Counted(std::abs(right), "column") +
                   (right > 0 ? " too far right" : " too far left"));
  }
  const Fault fault =
      WindowFault("every window lies " + Join(ways, " and "), [=](Window& window, bool) {
        window.y.padding -= down;
        window.x.padding -= right;
      });
  return std::abs(down) + std::abs(right) == 1 ? fault : Swept(fault);
}

// `change` goes to the axes in `along`: 1 for rows, 2 for columns.
Fault AxisFault(const std::string& what, int along, bool repads,
                const std::function<void(WindowAxis&, bool pools)>& change) {
  constexpr std::array kAlong = {"", " from row to row", " from column to column", ""};
  return WindowFault(fmt::format("{}{}{}", what, kAlong[along],
                                 repads ? ", with the padding that SAME gives for that" : ""),
                     [=](Window& window, bool pools) {
                       for (const int bit : {1, 2}) {
                         WindowAxis& axis = bit == 1 ? window.y : window.x;
                         if ((along & bit) == 0) continue;
                         change(axis, pools);
                         const int outputs = (axis.input + axis.stride - 1) / axis.stride;
                         const int64_t over = axis.Span(outputs) - axis.input;
                         if (repads)
                           axis.padding = static_cast<int>(std::max<int64_t>(over, 0) / 2);
                       }
                     });
}

void ListGeometries(std::vector<Fault>& list) {
  for (int down = -2; down <= 2; ++down) {
    for (int right = -2; right <= 2; ++right) {
      if (down != 0 || right != 0) list.push_back(OffsetFault(down, right));
    }
  }
  list.push_back(AxisFault("there is no padding before the image", 3, false,
                           [](WindowAxis& axis, bool) { axis.padding = 0; }));
  list.push_back(Swept(AxisFault("the padding is half the kernel", 3, false,
                                 [](WindowAxis& axis, bool) { axis.padding = axis.taps / 2; })));
  list.push_back(
      Swept(WindowFault("the paddings of rows and columns are exchanged", [](Window& window, bool) {
        std::swap(window.y.padding, window.x.padding);
      })));
  list.push_back(
      Swept(WindowFault("the strides of rows and columns are exchanged", [](Window& window, bool) {
        std::swap(window.y.stride, window.x.stride);
      })));
  for (const bool repads : {false, true}) {
    for (const int along : {3, 1, 2}) {
      for (int size = 1; size <= 4; ++size) {
        const Fault stride = AxisFault(fmt::format("the stride is {}", size), along, repads,
                                       [size](WindowAxis& axis, bool) { axis.stride = size; });
        list.push_back(size == 1 && along == 3 && !repads ? stride : Swept(stride));
        if (size > 1) {
          list.push_back(
              Swept(AxisFault(fmt::format("the dilation is {}", size), along, repads,
                              [size](WindowAxis& axis, bool) { axis.dilation = size; })));
        }
      }
      for (const int more : {-1, 1}) {
        list.push_back(Swept(
            AxisFault(fmt::format("the window is one cell too {}", more < 0 ? "short" : "long"),
                      along, repads, [more](WindowAxis& axis, bool pools) {
                        if (pools) axis.taps = std::max(axis.taps + more, 1);
                      })));
      }
    }
  }
}

}  // namespace

Fault PaddingValueFault(int32_t value) {
  Fault fault =
      PaddingFault(fmt::format("the padding holds the stored value {}", value), PixelInside);
  fault.alter = [value, alter = fault.alter](AlteredLayer& layer) {
    layer.padding_value = value;
    const Convolution* core = layer.convolution();
    return alter(layer) && (core == nullptr || RangeOf(core->input_type).Contains(value));
  };
  return fault;
}

void ListWindowFaults(std::vector<Fault>& list) {
  using enum Need;
  list.insert(
      list.end(),
      {Usual(OnLayer("padding-shifted", "the odd row and column of padding go top and left",
                     ShiftPadding),
             {kWindow}),
       Usual(OnConvolution("padding-value",
                           "the padding holds the stored value 0, not the zero point",
                           PadWithStoredZero),
             {kAffineScales, kConvolution}),
       Usual(DilationFault(false), {kConvolution}), Usual(DilationFault(true), {kConvolution}),
       FoldedPaddingFault("the padding repeats the edge",
                          [](int at, int size) { return std::clamp(at, 0, size - 1); }),
       FoldedPaddingFault(
           "the padding mirrors the image, without the edge itself",
           [](int at, int size) { return at < size ? std::abs(at) : 2 * (size - 1) - at; }),
       Swept(FoldedPaddingFault("the padding mirrors the image, the edge included",
                                [](int at, int size) {
                                  return at < 0 ? -1 - at : at < size ? at : 2 * size - 1 - at;
                                })),
       Swept(FoldedPaddingFault("the padding wraps round to the other edge",
                                [](int at, int size) { return (at + size) % size; })),
       EarlyEdgeFault("first row", 1, 0, 0, 0), EarlyEdgeFault("last row", 0, 1, 0, 0),
       EarlyEdgeFault("first column", 0, 0, 1, 0), EarlyEdgeFault("last column", 0, 0, 0, 1),
       EarlyEdgeFault("last row and column", 0, 1, 0, 1),
       EarlyEdgeFault("first row and column", 1, 0, 1, 0)});
  for (const bool tests_row : {true, false}) {
    list.insert(
        list.end(),
        {RunOnFault("the padding at the right is missing, so the next row's first pixels are read",
                    false, true, tests_row),
         RunOnFault("the padding at the left is missing, so the last pixels of the row before are "
                    "read",
                    true, false, tests_row),
         RunOnFault(
             "the padding at the left and right is missing, so the neighbouring rows are read",
             true, true, tests_row)});
  }
  ListGeometries(list);
}

}  // namespace bittrue
