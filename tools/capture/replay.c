/* Stands in for firmware in the tests: prints its standard input through the capture header.
 * Usage: replay layer|tensor|input|output INDEX OUTPUT MOST_BYTES */
#include <stdio.h>
#include <stdlib.h>

#include "bittrue_capture.h"

static void WriteLine(const char* line) { fputs(line, stdout); }

int main(int argc, char** argv) {
  static uint8_t data[1 << 20];
  if (argc != 5) return 2;
  const size_t bytes = fread(data, 1, sizeof data, stdin);
  const uint32_t index = (uint32_t)atoi(argv[2]);
  const size_t most = argv[4][0] == 'a' ? BITTRUE_ALL_DATA : (size_t)atoi(argv[4]);
  if (argv[1][0] == 'l') BittrueCaptureLayer(WriteLine, index, atoi(argv[3]), data, bytes, most);
  if (argv[1][0] == 't') BittrueCaptureTensor(WriteLine, index, data, bytes, most);
  if (argv[1][0] == 'i') BittrueCaptureInput(WriteLine, index, data, bytes, most);
  if (argv[1][0] == 'o') BittrueCaptureOutput(WriteLine, index, data, bytes, most);
  return 0;
}
