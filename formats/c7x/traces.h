// The layer traces that inference writes from debug_level 3.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "quant/tensor.h"

namespace bittrue::c7x {

struct TraceName {
  enum class Kind { kInteger, kFloat, kPadded };

  Kind kind = Kind::kInteger;
  int core = 0;  // From 1, or 0 for a name without one.
  std::string base;
  int id = 0;   // The data id, and not the layer's index.
  Shape shape;  // N, D1, D2, C, H, W, in either form.
};

// Null for any other name.
std::optional<TraceName> ParseTraceName(std::string_view file_name);

// N, C, H, W as N, 1, 1, C, H, W. Any other rank stays.
Shape SixAxes(const Shape& shape);

// The file of one core.
struct Band {
  Path path;
  int core = 0;
  Shape shape;
};

struct Trace {
  Shape shape;
  size_t element_bytes = 1;
  Bytes data;
  bool joined_by_rows = true;  // False if bands were joined along another axis, which is assumed.
};

// The shape of `bands` joined in their order: along H, unless only C or N fits them or `whole`.
// Null if no axis fits.
std::optional<Shape> JoinedShape(const std::vector<Band>& bands, const Shape& whole = {});

// Fails unless the files' sizes fit their names.
Trace ReadTrace(const std::vector<Band>& bands, const Shape& whole = {});

}  // namespace bittrue::c7x
