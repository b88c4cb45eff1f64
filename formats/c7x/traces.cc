#include "formats/c7x/traces.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace bittrue::c7x {
namespace {

constexpr size_t kAxes = 6;
constexpr size_t kRowAxis = 4;

// Takes a number of at least `digits` digits off the end of `text`, and `mark` from before it.
std::optional<int> TakeLast(std::string_view& text, size_t digits, std::string_view mark) {
  size_t start = text.find_last_not_of("0123456789") + 1;
  if (text.size() - start < digits) return std::nullopt;
  // An id may stand right after a base that ends in digits, and never needs more than four.
  if (mark.empty() &&
      ParseInteger(text.substr(start, text.size() - start - digits)).value_or(0) != 0)
    start = text.size() - digits;
  const int64_t value = ParseInteger(text.substr(start)).value_or(INT64_MAX);
  if (value > INT32_MAX || !text.substr(0, start).ends_with(mark)) return std::nullopt;
  text = text.substr(0, start - mark.size());
  return static_cast<int>(value);
}

// `digits` are those of the sizes before W and H.
bool ParseSizes(std::string_view text, const std::vector<size_t>& digits, TraceName& name) {
  const std::optional<int> height = TakeLast(text, 5, "x");
  const std::optional<int> width = TakeLast(text, 5, "_");
  if (!height || !width) return false;
  Shape shape = {*height, *width};
  for (auto count = digits.rbegin(); count != digits.rend(); ++count) {
    const std::optional<int> size = TakeLast(text, *count, "_");
    if (!size) return false;
    shape.insert(shape.begin(), *size);
  }
  const std::optional<int> id = TakeLast(text, 4, "");
  if (!id) return false;
  name.base = text;
  name.id = *id;
  name.shape = SixAxes(shape);
  return true;
}

struct Joint {
  size_t axis = kRowAxis;
  Shape shape;
};

std::optional<Joint> FindJoint(const std::vector<Band>& bands, const Shape& whole) {
  std::optional<Joint> first;
  for (const size_t axis : {kRowAxis, size_t{3}, size_t{0}}) {
    Joint joint{axis, bands[0].shape};
    int64_t size = 0;
    bool fits = true;
    for (const Band& band : bands) {
      joint.shape[axis] = band.shape[axis];
      fits &= joint.shape == band.shape;
      size += band.shape[axis];
    }
    if (!fits || size > limits::kTensorElements.value()) continue;
    joint.shape[axis] = static_cast<int>(size);
    if (joint.shape == SixAxes(whole)) return joint;
    if (!first) first = joint;
  }
  return first;
}

size_t ElementBytes(const InputFile& file, const Shape& shape) {
  const auto elements =
      static_cast<size_t>(ElementCount(CheckedShape({shape.begin(), shape.end()})));
  for (const size_t bytes : {1, 2, 4, 8}) {
    if (file.size() == elements * bytes && elements > 0) return bytes;
  }
  Fail(
      "its name gives {} elements, which do not fill its {} bytes. It is cut short, or it holds "
      "batch items that were packed side by side",
      elements, file.size());
}

}  // namespace

Shape SixAxes(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], 1, 1, shape[1], shape[2], shape[3]} : shape;
}

std::optional<TraceName> ParseTraceName(std::string_view file_name) {
  using enum TraceName::Kind;
  TraceName name;
  std::string_view text = file_name;
  if (const size_t end = text.find('_', 4);
      Lowercase(text.substr(0, 4)) == "c7x_" && end != std::string_view::npos) {
    const int64_t core = ParseInteger(text.substr(4, end - 4)).value_or(-1);
    if (core >= 0 && core < 100) {
      name.core = static_cast<int>(core);
      text.remove_prefix(end + 1);
    }
  }
  for (const auto& [ending, kind] :
       {std::pair<std::string_view, TraceName::Kind>{"_paded.y", kPadded},
        {"_float.bin", kFloat},
        {".y", kInteger}}) {
    if (!Lowercase(text).ends_with(ending)) continue;
    text.remove_suffix(ending.size());
    name.kind = kind;
    // The long form first, since a base may end in a number.
    if (ParseSizes(text, {4, 4, 5, 5}, name) || ParseSizes(text, {5, 5}, name)) return name;
    break;
  }
  return std::nullopt;
}

std::optional<Shape> JoinedShape(const std::vector<Band>& bands, const Shape& whole) {
  const std::optional<Joint> joint = FindJoint(bands, whole);
  return joint ? std::optional(joint->shape) : std::nullopt;
}

Trace ReadTrace(const std::vector<Band>& bands, const Shape& whole) {
  const std::optional<Joint> joint = FindJoint(bands, whole);
  if (!joint) Fail("the cores' files beside {} do not join", bands[0].path.string());
  Trace trace{joint->shape, 0, {}, joint->axis == kRowAxis};
  size_t offset = 0;
  for (const Band& band : bands) {
    InFile(band.path.string(), [&] {
      const InputFile file(band.path);
      const size_t bytes = ElementBytes(file, band.shape);
      if (trace.element_bytes == 0) {
        trace.element_bytes = bytes;
        trace.data.resize(ElementCount(CheckedShape({trace.shape.begin(), trace.shape.end()})) *
                          bytes);
      }
      Require(bytes == trace.element_bytes, "its elements have {} bytes, and another core's {}",
              bytes, trace.element_bytes);
      const Bytes data = file.Head(file.size());
      const size_t run = ElementCount(band.shape, joint->axis, kAxes) * bytes;
      const size_t pitch = ElementCount(trace.shape, joint->axis, kAxes) * bytes;
      for (size_t i = 0; i < data.size() / run; ++i)
        std::copy_n(&data[i * run], run, &trace.data[i * pitch + offset]);
      offset += run;
    });
  }
  return trace;
}

}  // namespace bittrue::c7x
