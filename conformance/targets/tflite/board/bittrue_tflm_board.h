// The runner's five board functions, for TFLite Micro. Include this in one C++ file of the
// firmware, and call bittrue_run_suite(0). Before it, you may define:
//
//   BITTRUE_BOARD_PRINT(line)  Writes a line to the console. Without it, MicroPrintf does.
//   BITTRUE_BOARD_RESOLVER     Your own op resolver, in place of one with the cases' operators.
//   BITTRUE_ARENA_BYTES        Another size for the arena.
//   BITTRUE_ARENA_ATTRIBUTES   Such as a section that the NPU can reach.
#ifndef BITTRUE_TFLM_BOARD_H_
#define BITTRUE_TFLM_BOARD_H_

#include <tensorflow/lite/micro/micro_interpreter.h>
#include <tensorflow/lite/micro/micro_log.h>
#include <tensorflow/lite/micro/micro_mutable_op_resolver.h>

#include <cstring>
#include <new>

#include "bittrue_suite.h"
#include "bittrue_tflm_needs.h"

#ifndef BITTRUE_BOARD_PRINT
#ifdef TF_LITE_STRIP_ERROR_STRINGS
#error "MicroPrintf prints nothing in this build: define BITTRUE_BOARD_PRINT(line)"
#endif
#define BITTRUE_BOARD_PRINT(line) MicroPrintf("%s", line)
#endif

#ifndef BITTRUE_ARENA_ATTRIBUTES
#define BITTRUE_ARENA_ATTRIBUTES
#endif

namespace bittrue_tflm {

alignas(16) static uint8_t arena[BITTRUE_ARENA_BYTES] BITTRUE_ARENA_ATTRIBUTES;
alignas(tflite::MicroInterpreter) static uint8_t storage[sizeof(tflite::MicroInterpreter)];
// Null unless its tensors are allocated. Before that its destructor would follow pointers that the
// arena does not hold yet.
static tflite::MicroInterpreter* interpreter = nullptr;

static const tflite::MicroOpResolver& Resolver() {
#ifdef BITTRUE_BOARD_RESOLVER
  return BITTRUE_BOARD_RESOLVER;
#else
  static tflite::MicroMutableOpResolver<BITTRUE_OPERATOR_KINDS> resolver;
  static bool is_filled = false;
  if (!is_filled) BittrueAddOperators(resolver);
  is_filled = true;
  return resolver;
#endif
}

// The runner copies and reads as many bytes as the case has.
static bool HasSizesOf(const bittrue_case& test) {
  bool same = interpreter->inputs_size() == test.input_count &&
              interpreter->outputs_size() == test.output_count;
  for (uint32_t k = 0; same && k < test.input_count; ++k)
    same = interpreter->input(k)->bytes == test.inputs[k].frame_bytes;
  for (uint32_t k = 0; same && k < test.output_count; ++k)
    same = interpreter->output(k)->bytes == test.expected[k].frame_bytes;
  return same;
}

static int Load(const bittrue_case& test) {
  if (interpreter != nullptr) interpreter->~MicroInterpreter();
  interpreter = nullptr;
  // Zeros, or an earlier case's results, would hide what a kernel leaves unwritten.
  std::memset(arena, 0xA5, sizeof arena);
  tflite::MicroAllocator* allocator = tflite::MicroAllocator::Create(arena, sizeof arena);
  tflite::MicroResourceVariables* variables =
      BITTRUE_VARIABLES > 0 ? tflite::MicroResourceVariables::Create(allocator, BITTRUE_VARIABLES)
                            : nullptr;
  tflite::MicroInterpreter* fresh = new (storage)
      tflite::MicroInterpreter(tflite::GetModel(test.model), Resolver(), allocator, variables);
  const TfLiteStatus status = fresh->AllocateTensors();
  if (status != kTfLiteOk) return status;
  interpreter = fresh;
  return HasSizesOf(test) ? 0 : -1;
}

}  // namespace bittrue_tflm

// NOLINTBEGIN(misc-definitions-in-headers): a source file would collide with the user's own five,
// in builds that compile a whole folder.
int bittrue_board_load(const bittrue_case* test) { return bittrue_tflm::Load(*test); }
int bittrue_board_invoke(void) { return bittrue_tflm::interpreter->Invoke(); }
void* bittrue_board_input(uint32_t k) { return bittrue_tflm::interpreter->input(k)->data.data; }
const void* bittrue_board_output(uint32_t k) {
  return bittrue_tflm::interpreter->output(k)->data.data;
}
void bittrue_board_print(const char* line) { BITTRUE_BOARD_PRINT(line); }
// NOLINTEND(misc-definitions-in-headers)

#endif  // BITTRUE_TFLM_BOARD_H_
