#include "sim/inputs.h"

#include <gmock/gmock.h>
#include <stb_image_write.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using enum ElementType;

void Append(void* file, void* data, int size) {
  auto* bytes = static_cast<Bytes*>(file);
  bytes->insert(bytes->end(), static_cast<uint8_t*>(data), static_cast<uint8_t*>(data) + size);
}

// One row of RGB pixels.
Bytes Png(const Bytes& pixels) {
  Bytes file;
  stbi_write_png_to_func(Append, &file, static_cast<int>(pixels.size() / 3), 1, 3, pixels.data(),
                         0);
  return file;
}

TEST(Image, PixelsAsTheyAreOrLess128) {
  const Bytes png = Png({0, 100, 255});
  EXPECT_THAT(ImageToTensor(png, {"", kUint8, {1, 1, 1, 3}}, {}), ElementsAre(0, 100, 255));
  EXPECT_THAT(ImageToTensor(png, {"", kInt8, {1, 1, 1, 3}}, {}), ElementsAre(128, 228, 127));
  EXPECT_THAT(ImageToTensor(png, {"", kUint8, {1, 1, 3}}, {.channel_order = "bgr"}),
              ElementsAre(255, 100, 0));
}

TEST(Image, MeanAndScaleGiveRealValues) {
  const TensorInfo tensor{"", kInt8, {1, 1, 1, 3}, {{{0.25F, 3}}}};
  EXPECT_THAT(ImageToTensor(Png({10, 24, 255}), tensor, {.mean = {10, 20, 30}, .scale = {0.5F}}),
              ElementsAre(3, 11, 127));
}

TEST(Image, IsResizedOnlyOnRequest) {
  const Bytes png = Png({0, 0, 0, 200, 200, 200});
  const TensorInfo tensor{"", kUint8, {1, 1, 4, 1}};
  EXPECT_THAT(testing::ErrorOf([&] { ImageToTensor(png, tensor, {}); }),
              HasSubstr("expected an image 4 wide and 1 high, found 2 by 1"));
  EXPECT_THAT(ImageToTensor(png, tensor, {"nearest"}), ElementsAre(0, 0, 200, 200));
  EXPECT_THAT(ImageToTensor(png, tensor, {"bilinear"}), ElementsAre(0, 50, 150, 200));
}

TEST(Image, ReadsJpeg) {
  Bytes jpeg;
  stbi_write_jpg_to_func(Append, &jpeg, 8, 8, 3, Bytes(192, 90).data(), 100);
  const Bytes data = ImageToTensor(jpeg, {"", kFloat32, {1, 8, 8, 3}}, {});
  std::vector<float> values(192);
  std::memcpy(values.data(), data.data(), data.size());
  EXPECT_THAT(values, Each(FloatNear(90, 1)));
}

TEST(Image, DamageIsReported) {
  Bytes png = Png({1, 2, 3});
  png.resize(40);
  EXPECT_THAT(testing::ErrorOf([&] {
                ImageToTensor(png, {"", kUint8, {1, 1, 1, 3}}, {});
              }),
              HasSubstr("found a damaged one"));
}

TEST(Inputs, NeedAFileEachWithEqualFrames) {
  const testing::ScratchFolder folder;
  const std::vector<TensorInfo> tensors(2, {"", kInt8, {2}});
  const Path one = folder.Write("one.bin", Bytes(2));
  const Path two = folder.Write("two.bin", Bytes(4));
  EXPECT_THAT(testing::ErrorOf([&] { Inputs::Open({one}, tensors); }),
              HasSubstr("expected 2 input files (int8 2; int8 2), found 1"));
  EXPECT_THAT(testing::ErrorOf([&] {
                Inputs::Open({one, two}, tensors);
              }),
              HasSubstr("two.bin: expected 1 frame, as in"));
}

}  // namespace
}  // namespace bittrue
