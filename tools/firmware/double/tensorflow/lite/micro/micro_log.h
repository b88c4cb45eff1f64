#pragma once

#include "board.h"

// Only for the format "%s". As in TFLite Micro, it adds a line ending.
inline void MicroPrintf(const char* /*format*/, const char* text) {
  SerialWrite(text);
  SerialWrite("\r\n");
}
