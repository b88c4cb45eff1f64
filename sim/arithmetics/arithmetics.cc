#include "sim/arithmetics/arithmetics.h"

#include <algorithm>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"

namespace bittrue::graph {

struct ArithmeticRow {
  Arithmetic (*define)(const Arithmetic& base);
  std::string_view name, base;
  Basis basis;         // Confirmed only with cases in vectors/ from the runtime itself.
  bool listed = true;  // Otherwise it serves only as a base.
};

// A row also declares its function, so that a runtime needs no header.
#define BITTRUE_ROW(Define, ...)               \
  {                                            \
    Arithmetic Define(const Arithmetic& base); \
    rows.push_back({Define, __VA_ARGS__});     \
  }

// The first is the default. Diagnosis tries them in this order.
static std::vector<ArithmeticRow> ArithmeticRows() {
  using enum Basis;
  std::vector<ArithmeticRow> rows;
  BITTRUE_ROW(TensorFlow, "tflite", "", kConfirmed);
  BITTRUE_ROW(Micro, "tflm", "tflite", kConfirmed);
  BITTRUE_ROW(Xnnpack, "xnnpack", "tflite-optimized", kConfirmed);
  BITTRUE_ROW(Optimized, "tflite-optimized", "tflite", kConfirmed);
  BITTRUE_ROW(LiteRt, "litert", "tflite", kConfirmed);
  BITTRUE_ROW(LiteRt24, "litert-2.4", "litert", kConfirmed);
  BITTRUE_ROW(Optimized24, "litert-2.4-optimized", "litert-2.4", kConfirmed, /*listed=*/false);
  BITTRUE_ROW(Xnnpack24, "litert-2.4-xnnpack", "litert-2.4-optimized", kConfirmed);
  BITTRUE_ROW(Micro2025, "tflm-2025", "tflm", kConfirmed);
  BITTRUE_ROW(CmsisNn, "cmsis-nn", "tflm-2025", kConfirmed);
  BITTRUE_ROW(CmsisNnRoundingOnce, "cmsis-nn-single-rounding", "cmsis-nn", kConfirmed);
  BITTRUE_ROW(RoundingOnce, "tflm-single-rounding", "tflm", kConfirmed);
  BITTRUE_ROW(RoundingOnce, "tflite-single-rounding", "tflite", kDocumented);
  BITTRUE_ROW(OptimizedAvx2, "tflite-optimized-avx2", "tflite-optimized", kDocumented);
  BITTRUE_ROW(C7x, "tidl-c7x", "tflite", kDocumented);
  return rows;
}

#undef BITTRUE_ROW

namespace {

Arithmetic FromRow(const std::vector<ArithmeticRow>& rows, std::string_view name) {
  const ArithmeticRow& row =
      rows.at(std::ranges::find(rows, name, &ArithmeticRow::name) - rows.begin());
  Arithmetic arithmetic = row.define(row.base.empty() ? Arithmetic() : FromRow(rows, row.base));
  arithmetic.name = row.name;
  arithmetic.basis = row.basis;
  return arithmetic;
}

const std::vector<Arithmetic>& ListedArithmetics() {
  static const std::vector<Arithmetic> kAll = [] {
    const std::vector<ArithmeticRow> rows = ArithmeticRows();
    std::vector<Arithmetic> all;
    for (const ArithmeticRow& row : rows) {
      if (row.listed) all.push_back(FromRow(rows, row.name));
    }
    return all;
  }();
  return kAll;
}

}  // namespace

std::vector<std::string> ArithmeticNames() {
  return Mapped(ListedArithmetics(), [](const Arithmetic& one) { return std::string(one.name); });
}

const Arithmetic& FindArithmetic(std::string_view name) {
  for (const Arithmetic& arithmetic : ListedArithmetics()) {
    if (name.empty() || Lowercase(name) == arithmetic.name) return arithmetic;
  }
  Fail("expected an arithmetic for this model ({}), found '{}'", Join(ArithmeticNames(), ", "),
       name);
}

}  // namespace bittrue::graph
