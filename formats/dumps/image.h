#pragma once

#include "base/files.h"

namespace bittrue {

struct Image {
  int height = 0;
  int width = 0;
  Bytes pixels;  // [height][width][channels]
};

// By its extension, since raw data may start with any bytes.
bool IsImagePath(const Path& path);

// PNG, JPEG, BMP, PPM or PGM, converted to 1 (grey), 3 (RGB) or 4 (RGBA) channels.
Image DecodeImage(ByteSpan file, int channels);

}  // namespace bittrue
