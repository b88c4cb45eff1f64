#include "formats/dumps/image.h"

#include <stb_image.h>

#include <memory>
#include <set>

#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"
#include "quant/tensor.h"

namespace bittrue {
namespace {

// The library takes the missing end of a bitmap for black.
void RequireWholeBitmap(ByteSpan file) {
  Require(file.size() >= 30, "expected a whole image, found only {} bytes", file.size());
  const int64_t offset = LoadAt<uint32_t>(&file[10]), header = LoadAt<uint32_t>(&file[14]);
  const bool os2 = header == 12;
  const int64_t width = os2 ? LoadAt<uint16_t>(&file[18]) : LoadAt<int32_t>(&file[18]);
  const int64_t height = os2 ? LoadAt<uint16_t>(&file[20]) : LoadAt<int32_t>(&file[22]);
  const int bits = LoadAt<uint16_t>(&file[os2 ? 24 : 28]);
  const int64_t palette = offset - 14 - header;
  Require(width > 0 && height != 0 && palette >= (bits <= 8 ? 4 : 0) && !(os2 && bits <= 8),
          "expected a whole image, found a damaged or unusual BMP header");
  Require(os2 || file.size() < 34 || (file[30] != 1 && file[30] != 2),
          "a BMP with run-length coding is not read; save it without");
  CheckedShape({std::abs(height), width});
  const int64_t bytes = offset + RoundUp<int64_t>(width * bits, 32) / 8 * std::abs(height);
  Require(std::ssize(file) >= bytes, "expected a whole image of {} bytes, found {}", bytes,
          file.size());
}

// A PGM or PPM file as the library can be trusted with it: in binary, whole, and up to 255.
Bytes PlainPortableMap(std::string_view text) {
  const char kind = text[1];
  text.remove_prefix(2);
  const auto next_number = [&] {
    while (text.find_first_of(" \t\r\n#") == 0)
      text.remove_prefix(text[0] == '#' ? std::min(text.find_first_of("\r\n"), text.size()) : 1);
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n#"));
    text.remove_prefix(word.size());
    const int64_t number = ParseInteger(word).value_or(-1);
    Require(number >= 0, "expected a whole image, found '{}' in place of a number", Snippet(word));
    return number;
  };
  const int64_t width = next_number(), height = next_number(), white = next_number();
  Require(white == 255, "expected an image whose values go up to 255, found {}", white);
  const bool grey = kind == '2' || kind == '5';
  const size_t count = ElementCount(CheckedShape({height, width, grey ? 1 : 3}));
  Require(count > 0, "expected an image, found one of {} by {}", width, height);
  std::string plain = fmt::format("P{}\n{} {}\n255\n", grey ? 5 : 6, width, height);
  if (kind < '5') {
    for (size_t i = 0; i < count; ++i) {
      const int64_t value = next_number();
      Require(value <= white, "expected pixels up to 255, found {}", value);
      plain += static_cast<char>(value);
    }
  } else {
    // One blank ends the header. After CR LF, every pixel would be off by one byte.
    text.remove_prefix(text.starts_with("\r\n") && text.size() == count + 2 ? 2 : !text.empty());
    Require(text.size() >= count, "expected a whole image of {} bytes after its header, found {}",
            count, text.size());
    plain += text.substr(0, count);
    text.remove_prefix(count);
  }
  Require(Trimmed(text, " \t\r\n").empty(), "expected one image, found {} more bytes after it",
          text.size());
  return ToBytes(AsBytes(plain));
}

}  // namespace

bool IsImagePath(const Path& path) {
  static const std::set<std::string> kExtensions = {".bmp", ".jpeg", ".jpg", ".pgm",
                                                    ".png", ".pnm",  ".ppm"};
  return kExtensions.contains(Lowercase(path.extension().string()));
}

Image DecodeImage(ByteSpan file, int channels) {
  // The library reads more formats, some with no signature to tell them from noise.
  const std::string_view signature = AsText(file).substr(0, 2);
  Bytes plain;
  if (signature == "BM") {
    RequireWholeBitmap(file);
  } else if (signature == "P2" || signature == "P3" || signature == "P5" || signature == "P6") {
    plain = PlainPortableMap(AsText(file));
    file = plain;
  } else {
    Require(AsText(file).starts_with("\x89PNG") || signature == "\xFF\xD8",
            "expected a PNG, JPEG, BMP, PPM or PGM image, found other data");
  }
  const int size = static_cast<int>(std::min<size_t>(file.size(), INT32_MAX));
  Image image;
  int stored_channels = 0;
  if (stbi_info_from_memory(file.data(), size, &image.width, &image.height, &stored_channels) !=
      0) {
    // A bitmap whose rows go from the top down has a negative height.
    CheckedShape({std::abs(int64_t{image.height}), image.width, channels});
  }
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_memory(file.data(), size, &image.width, &image.height, &stored_channels,
                            channels),
      stbi_image_free);
  if (!pixels) Fail("expected a whole image, found a damaged one ({})", stbi_failure_reason());
  image.pixels.assign(pixels.get(),
                      pixels.get() + ElementCount({image.height, image.width, channels}));
  return image;
}

}  // namespace bittrue
