#include "formats/dumps/image.h"

#include <stb_image.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "quant/tensor.h"

namespace bittrue {

bool IsImagePath(const Path& path) {
  const std::string extension = Lowercase(path.extension().string());
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Image DecodeImage(ByteSpan file, int channels) {
  // The library reads more formats, some with no signature to tell them from noise.
  Require(AsText(file).starts_with("\x89PNG") || AsText(file).starts_with("\xFF\xD8"),
          "expected a PNG or JPEG image, found other data");
  const int size = static_cast<int>(std::min<size_t>(file.size(), INT32_MAX));
  Image image;
  int stored_channels = 0;
  if (stbi_info_from_memory(file.data(), size, &image.width, &image.height, &stored_channels) !=
      0) {
    CheckedShape({image.height, image.width, channels});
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
