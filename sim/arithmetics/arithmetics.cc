#include "sim/arithmetics/arithmetics.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"

namespace bittrue::graph {

struct ArithmeticRow {
  Arithmetic (*define)(const Arithmetic& base);
  std::string_view base;
  // Confirmed only with cases in vectors/ from the runtime itself. With a name alone, it serves
  // only as a base.
  RuntimeFacts facts;
};

// A row also declares its function, so that a runtime needs no header.
#define BITTRUE_ROW(Define, base_name, ...)             \
  {                                                     \
    Arithmetic Define(const Arithmetic& base);          \
    rows.push_back({Define, base_name, {__VA_ARGS__}}); \
  }

// The first is the default. Diagnosis tries them in this order.
static std::vector<ArithmeticRow> ArithmeticRows() {
  constexpr std::string_view kX86 = "tested against its x86 wheel",
                             kArm = "tested against its Arm wheel in QEMU",
                             kFirmware = "tested on Cortex-M in QEMU",
                             kSource = "read from its source; untested";
  std::vector<ArithmeticRow> rows;
  BITTRUE_ROW(TensorFlow, "", "tflite", "TensorFlow Lite, reference kernels", "2.19", kX86);
  BITTRUE_ROW(Micro, "tflite", "tflm", "TFLite Micro, reference kernels", "October 2026", kX86);
  BITTRUE_ROW(Micro2025, "tflm", "tflm-2025", "TFLite Micro, reference kernels", "to August 2026",
              kFirmware);
  BITTRUE_ROW(CmsisNn, "tflm-2025", "cmsis-nn", "TFLite Micro with CMSIS-NN", "7.0, June 2026",
              kFirmware);
  BITTRUE_ROW(Xnnpack, "tflite-optimized", "xnnpack", "TensorFlow Lite, XNNPACK on x86", "2.19",
              kX86);
  BITTRUE_ROW(Optimized, "tflite", "tflite-optimized", "TensorFlow Lite, optimised on x86", "2.19",
              kX86);
  BITTRUE_ROW(LiteRt, "tflite", "litert", "LiteRT, reference kernels", "1.3 to 2.3", kX86);
  BITTRUE_ROW(LiteRt24, "litert", "litert-2.4", "LiteRT, reference kernels", "2.4", kX86);
  BITTRUE_ROW(Xnnpack24, "litert-2.4-optimized", "litert-2.4-xnnpack", "LiteRT, XNNPACK on x86",
              "2.4", kX86);
  BITTRUE_ROW(Optimized24, "litert-2.4", "litert-2.4-optimized", "LiteRT, optimised on x86", "2.4",
              kX86);
  BITTRUE_ROW(XnnpackArm64, "litert-2.4-optimized-arm64", "litert-2.4-xnnpack-arm64",
              "LiteRT, XNNPACK on larger Arm cores", "2.4", kArm);
  BITTRUE_ROW(XnnpackOnSmallCores, "litert-2.4-xnnpack-arm64", "litert-2.4-xnnpack-armv8.0",
              "LiteRT, XNNPACK on Cortex-A53, A55", "2.4", kArm);
  BITTRUE_ROW(OptimizedArm64, "litert-2.4-optimized", "litert-2.4-optimized-arm64",
              "LiteRT, optimised on 64-bit Arm", "2.4", kArm);
  BITTRUE_ROW(TensorFlow29, "tflite", "tflite-2.9", "TensorFlow Lite, reference kernels",
              "2.9 and before", kX86);
  BITTRUE_ROW(CmsisNnRoundingOnce, "cmsis-nn", "cmsis-nn-single-rounding",
              "CMSIS-NN, built for single rounding", "7.0, June 2026", kFirmware);
  BITTRUE_ROW(RoundingOnce, "tflm", "tflm-single-rounding",
              "TFLite Micro, built for single rounding", "October 2026",
              "tested against an August x86 build");
  BITTRUE_ROW(RoundingOnce, "tflite", "tflite-single-rounding",
              "TensorFlow Lite, built the same way", "2.19", kSource, Basis::kDocumented);
  BITTRUE_ROW(OptimizedAvx2, "tflite-optimized", "tflite-optimized-avx2",
              "TensorFlow Lite, optimised for AVX2", "2.19", kSource, Basis::kDocumented);
  BITTRUE_ROW(C7x, "tflite", "tidl-c7x", "The model as TI's importer has it", "11.2",
              "read from TI's documents; untested", Basis::kDocumented);
  BITTRUE_ROW(Helium, "cmsis-nn", "cmsis-nn-helium");
  BITTRUE_ROW(PythonStandIns, "cmsis-nn", "executorch-python");
  BITTRUE_ROW(OnnxRuntimeAsStored, "", "onnxruntime-unoptimized");
  BITTRUE_ROW(OnnxRuntime, "onnxruntime-unoptimized", "onnxruntime");
  return rows;
}

#undef BITTRUE_ROW

namespace {

Arithmetic FromRow(const std::vector<ArithmeticRow>& rows, std::string_view name) {
  const auto is_named = [&](const ArithmeticRow& row) { return row.facts.arithmetic == name; };
  const ArithmeticRow& row = rows.at(std::ranges::find_if(rows, is_named) - rows.begin());
  Arithmetic arithmetic = row.define(row.base.empty() ? Arithmetic() : FromRow(rows, row.base));
  arithmetic.name = row.facts.arithmetic;
  arithmetic.basis = row.facts.basis;
  return arithmetic;
}

// Each is built when it is first asked for, and keeps its address.
const Arithmetic& BuiltArithmetic(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string_view, Arithmetic> built;
  const std::lock_guard lock(mutex);
  if (!built.contains(name)) built.emplace(name, FromRow(ArithmeticRows(), name));
  return built.at(name);
}

}  // namespace

std::vector<RuntimeFacts> ListedRuntimes() {
  std::vector<RuntimeFacts> listed;
  for (const ArithmeticRow& row : ArithmeticRows()) {
    if (!row.facts.runtime.empty()) listed.push_back(row.facts);
  }
  return listed;
}

std::vector<RuntimeFacts> ExecuTorchRuntimes() {
  return {
      {"cmsis-nn", "ExecuTorch, with CMSIS-NN for cortex_m", "1.6", "tested against its x86 wheel"},
      {"cmsis-nn-helium", "The same, on a core with Helium", "1.6",
       "read from its source; untested", Basis::kDocumented},
      {"cmsis-nn-single-rounding", "The same, built for single rounding", "1.6",
       "read from its source; untested", Basis::kDocumented},
      {"executorch-python", "Its Python stand-ins for cortex_m", "1.6",
       "tested against its x86 wheel"}};
}

std::vector<RuntimeFacts> OnnxRuntimes() {
  return {{"onnxruntime", "ONNX Runtime on x86 with VNNI", "1.32", "tested against its x86 wheel"},
          {"onnxruntime-unoptimized", "The same, with ORT_DISABLE_ALL", "1.32",
           "tested against its x86 wheel"}};
}

std::vector<std::string> ArithmeticNames(const std::vector<RuntimeFacts>& runtimes) {
  return Mapped(runtimes, [](const RuntimeFacts& one) { return std::string(one.arithmetic); });
}

const Arithmetic& FindArithmetic(std::string_view name) {
  static const std::vector<RuntimeFacts> kAll = [] {
    std::vector<RuntimeFacts> all = ListedRuntimes();
    Append(all, ExecuTorchRuntimes());
    Append(all, OnnxRuntimes());
    return all;
  }();
  for (const RuntimeFacts& facts : kAll) {
    if (name.empty() || Lowercase(name) == facts.arithmetic)
      return BuiltArithmetic(facts.arithmetic);
  }
  Fail("expected an arithmetic for this model ({}), found '{}'", Join(ArithmeticNames(), ", "),
       name);
}

}  // namespace bittrue::graph
