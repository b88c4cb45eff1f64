/* Runs bittrue's conformance cases on a little-endian board with no file system. C99; it allocates
 * nothing. Build bittrue_runner.c and bittrue_cases.c, define the five bittrue_board_ functions,
 * call bittrue_run_suite(0), and give the log to `bittrue suite run DIR --results LOG`. */
#ifndef BITTRUE_SUITE_H_
#define BITTRUE_SUITE_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const uint8_t* data; /* All frames, joined. */
  uint32_t frame_bytes;
} bittrue_frames;

typedef struct {
  const char* name;
  const uint8_t* model; /* Aligned to 16 bytes. */
  uint32_t model_bytes;
  uint32_t frames, input_count, output_count;
  const bittrue_frames* inputs;
  const bittrue_frames* expected;
} bittrue_case;

/* Ends with a case that has no name. */
extern const bittrue_case bittrue_cases[];

/* Loads the model with its state reset. This and the next return 0 on success. */
int bittrue_board_load(const bittrue_case* test);
int bittrue_board_invoke(void);
/* Where input k goes, and where output k lies, in the order of the model's graph. */
void* bittrue_board_input(uint32_t k);
const void* bittrue_board_output(uint32_t k);
/* The line ends in a line feed. */
void bittrue_board_print(const char* line);

/* Runs bittrue_cases from position `first`, which lets a board go on after a crash. Returns how
 * many failed. */
uint32_t bittrue_run_suite(uint32_t first);

#ifdef __cplusplus
}
#endif

#endif /* BITTRUE_SUITE_H_ */
