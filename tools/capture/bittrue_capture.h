/* Prints tensors from firmware, in a form that `bittrue compare` reads. See docs/capture.md.
 *
 * C99 and C++. It allocates nothing, keeps no state and calls no library. A call takes about 150
 * bytes of stack. Tensors are printed as they lie in memory, which must be little-endian. */
#ifndef BITTRUE_CAPTURE_H_
#define BITTRUE_CAPTURE_H_

#include <stddef.h>
#include <stdint.h>

/* Sends one line, which ends in a newline, to the console. */
typedef void (*BittrueWriteLine)(const char* line);

/* How many of a tensor's bytes to print after its checksum. Any number in between will do too. */
#define BITTRUE_CRC_ONLY ((size_t)0)
#define BITTRUE_ALL_DATA SIZE_MAX

/* zlib's CRC-32, bit by bit, which needs no table. */
static inline uint32_t BittrueCrc32(const void* data, size_t bytes) {
  const uint8_t* byte = (const uint8_t*)data;
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < bytes; ++i) {
    crc ^= byte[i];
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1u) != 0 ? 0xEDB88320u : 0u);
  }
  return ~crc;
}

static inline char* BittrueAppendText(char* end, const char* text) {
  while (*text != '\0') *end++ = *text++;
  return end;
}

static inline char* BittrueAppendDecimal(char* end, uint32_t value) {
  uint32_t unit = 1;
  while (value / unit >= 10) unit *= 10;
  for (; unit > 0; unit /= 10) *end++ = (char)('0' + value / unit % 10);
  return end;
}

static inline char* BittrueAppendHex(char* end, uint32_t value, int digits) {
  while (digits-- > 0) *end++ = "0123456789abcdef"[(value >> (4 * digits)) & 15u];
  return end;
}

static inline void BittrueSend(BittrueWriteLine write, char* line, char* end) {
  end[0] = '\n';
  end[1] = '\0';
  write(line);
}

/* A heading of `kind` and `index`, and then of `part` and `number` unless that is negative. Each
 * row of data starts with its offset, so that a lost one is known for what it is. */
static inline void BittrueCapturePart(BittrueWriteLine write, const char* kind, uint32_t index,
                                      const char* part, int number, const void* data, size_t bytes,
                                      size_t most_bytes) {
  enum { kRowBytes = 32 };
  char line[112]; /* Holds a row, and a heading whose numbers have ten digits each. */
  const size_t printed = most_bytes < bytes ? most_bytes : bytes;
  char* end = BittrueAppendDecimal(BittrueAppendText(line, kind), index);
  if (number >= 0) end = BittrueAppendDecimal(BittrueAppendText(end, part), (uint32_t)number);
  end = BittrueAppendDecimal(BittrueAppendText(end, " bytes="), (uint32_t)bytes);
  end = BittrueAppendHex(BittrueAppendText(end, " crc32=0x"), BittrueCrc32(data, bytes), 8);
  if (printed > 0 && printed < bytes) {
    end = BittrueAppendDecimal(BittrueAppendText(end, " first "), (uint32_t)printed);
    end = BittrueAppendText(end, " bytes");
  }
  BittrueSend(write, line, printed > 0 ? BittrueAppendText(end, " hex") : end);
  for (size_t row = 0; row < printed; row += kRowBytes) {
    end = BittrueAppendText(BittrueAppendHex(line, (uint32_t)row, 8), ":");
    for (size_t i = row; i < printed && i < row + kRowBytes; ++i)
      end = BittrueAppendHex(BittrueAppendText(end, " "), ((const uint8_t*)data)[i], 2);
    BittrueSend(write, line, end);
  }
}

static inline void BittrueCapture(BittrueWriteLine write, const char* kind, uint32_t index,
                                  int output, const void* data, size_t bytes, size_t most_bytes) {
  BittrueCapturePart(write, kind, index, " output ", output, data, bytes, most_bytes);
}

/* Output number `output` of the operator with index `layer`. */
static inline void BittrueCaptureLayer(BittrueWriteLine write, uint32_t layer, int output,
                                       const void* data, size_t bytes, size_t most_bytes) {
  BittrueCapture(write, "layer ", layer, output, data, bytes, most_bytes);
}

/* A tensor, by its index in the model. */
static inline void BittrueCaptureTensor(BittrueWriteLine write, uint32_t tensor, const void* data,
                                        size_t bytes, size_t most_bytes) {
  BittrueCapture(write, "tensor ", tensor, -1, data, bytes, most_bytes);
}

/* One of the model's own inputs. Call it before the inference, which may overwrite it. */
static inline void BittrueCaptureInput(BittrueWriteLine write, uint32_t input, const void* data,
                                       size_t bytes, size_t most_bytes) {
  BittrueCapture(write, "input ", input, -1, data, bytes, most_bytes);
}

/* One of the model's own outputs. */
static inline void BittrueCaptureOutput(BittrueWriteLine write, uint32_t output, const void* data,
                                        size_t bytes, size_t most_bytes) {
  BittrueCapture(write, "output ", output, -1, data, bytes, most_bytes);
}

#endif /* BITTRUE_CAPTURE_H_ */
