/* Prints a CRC-32 of each output, and the bytes of one that differs. Each line is a record with a
 * checksum of its own, so that damage in transit is not taken for a wrong result. */
#include <string.h>

#include "bittrue_suite.h"

#ifndef BITTRUE_MOST_OUTPUTS
#define BITTRUE_MOST_OUTPUTS 64
#endif

enum { kBytesPerLine = 24, kLongestName = 100, kLongestLine = kLongestName + 72 };

static char line[kLongestLine];
static uint32_t line_length;

/* As zlib's crc32(). */
static uint32_t add_to_crc(uint32_t crc, const uint8_t* data, uint32_t size) {
  crc = ~crc;
  for (uint32_t i = 0; i < size; ++i) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
  }
  return ~crc;
}

static void put_text(const char* text) {
  for (int i = 0; i < kLongestName && text[i] != '\0'; ++i) line[line_length++] = text[i];
}

static void put_hex(uint32_t value, int digits) {
  while (digits-- > 0) line[line_length++] = "0123456789abcdef"[(value >> (4 * digits)) & 15];
}

static void put_number(uint32_t value) {
  int digits = 1;
  while (digits < 8 && value >> (4 * digits) != 0) ++digits;
  put_text(",");
  put_hex(value, digits);
}

static void begin_record(const char* kind, const char* name) {
  line_length = 0;
  put_text("@bt1,");
  put_text(kind);
  put_text(name);
}

static void end_record(void) {
  const uint32_t crc = add_to_crc(0, (const uint8_t*)line, line_length);
  put_text("*");
  put_hex(crc, 4);
  put_text("\n");
  line[line_length] = '\0';
  bittrue_board_print(line);
}

static void print_data(uint32_t k, uint32_t offset, const uint8_t* data, uint32_t size) {
  for (uint32_t done = 0; done < size; done += kBytesPerLine) {
    begin_record("data", "");
    put_number(k);
    put_number(offset + done);
    put_text(",");
    for (uint32_t i = done; i < size && i < done + kBytesPerLine; ++i) put_hex(data[i], 2);
    end_record();
  }
}

static int print_error(const bittrue_case* test, const char* stage, int status) {
  begin_record("error,", test->name);
  put_text(stage);
  put_number((uint32_t)status);
  end_record();
  return 1;
}

/* Returns 1 if the case failed. */
static int run_case(const bittrue_case* test) {
  uint32_t crcs[BITTRUE_MOST_OUTPUTS] = {0};
  uint8_t differs[BITTRUE_MOST_OUTPUTS] = {0};
  int failed = 0;
  begin_record("begin,", test->name);
  end_record();
  if (test->output_count > BITTRUE_MOST_OUTPUTS) return print_error(test, ",outputs", 1);
  int status = bittrue_board_load(test);
  if (status != 0) return print_error(test, ",load", status);

  for (uint32_t frame = 0; frame < test->frames; ++frame) {
    for (uint32_t k = 0; k < test->input_count; ++k) {
      const bittrue_frames input = test->inputs[k];
      memcpy(bittrue_board_input(k), input.data + frame * input.frame_bytes, input.frame_bytes);
    }
    status = bittrue_board_invoke();
    if (status != 0) return print_error(test, ",invoke", status);
    for (uint32_t k = 0; k < test->output_count; ++k) {
      const bittrue_frames expected = test->expected[k];
      const uint32_t offset = frame * expected.frame_bytes;
      const uint8_t* output = (const uint8_t*)bittrue_board_output(k);
      crcs[k] = add_to_crc(crcs[k], output, expected.frame_bytes);
      if (!differs[k] && memcmp(output, expected.data + offset, expected.frame_bytes) != 0) {
        differs[k] = 1;
        failed = 1;
        print_data(k, 0, expected.data, offset); /* The earlier frames were equal to these. */
      }
      if (differs[k]) print_data(k, offset, output, expected.frame_bytes);
    }
  }

  for (uint32_t k = 0; k < test->output_count; ++k) {
    begin_record("output,", test->name);
    put_number(k);
    put_number(test->output_count);
    put_number(test->frames * test->expected[k].frame_bytes);
    put_number(crcs[k]);
    end_record();
  }
  return failed;
}

uint32_t bittrue_run_suite(uint32_t first) {
  uint32_t failures = 0;
  for (uint32_t i = 0; bittrue_cases[i].name != NULL; ++i) {
    if (i >= first) failures += (uint32_t)run_case(&bittrue_cases[i]);
  }
  return failures;
}
