/* Firmware in C with its own five board functions, whose runtime can only copy: enough for RESHAPE.
 * With CAPTURE it prints the first case's tensors instead of running the suite. */
#include <string.h>

#include "bittrue_capture.h"
#include "bittrue_suite.h"
#include "board.h"

/* What a faulty device does to its output. */
#ifndef SPOIL
#define SPOIL
#endif

static uint8_t input[1 << 16], output[1 << 16];
static uint32_t bytes;

int bittrue_board_load(const bittrue_case* test) {
  bytes = test->inputs[0].frame_bytes;
  return bytes > sizeof input;
}

int bittrue_board_invoke(void) {
  memcpy(output, input, bytes);
  SPOIL;
  return 0;
}

void* bittrue_board_input(uint32_t k) { return k == 0 ? input : NULL; }
const void* bittrue_board_output(uint32_t k) { return k == 0 ? output : NULL; }
void bittrue_board_print(const char* line) { SerialWrite(line); }

int main(void) {
#ifdef CAPTURE
  const bittrue_case* test = &bittrue_cases[0];
  bittrue_board_load(test);
  for (uint32_t frame = 0; frame < test->frames; ++frame) {
    memcpy(input, test->inputs[0].data + frame * bytes, bytes);
    BittrueCaptureInput(SerialWrite, 0, input, bytes, BITTRUE_CRC_ONLY);
    bittrue_board_invoke();
    BittrueCaptureLayer(SerialWrite, 0, 0, output, bytes, BITTRUE_ALL_DATA);
  }
#else
  bittrue_run_suite(0);
#endif
  return 0;
}
