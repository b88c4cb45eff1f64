#include "conformance/evidence/files/array_file.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/testing/dice.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/case/case.h"
#include "formats/dumps/raw_content.h"

namespace bittrue {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class SavedArray : public ::testing::Test {
 protected:
  template <class T>
  Bytes As(double scale = 1, int zero_point = 0) const {
    std::vector<T> numbers;
    for (const uint8_t byte : stored)
      numbers.push_back(static_cast<T>((static_cast<int8_t>(byte) - zero_point) * scale));
    return ToBytes(AsBytes(numbers));
  }
  static Bytes Npy(const char* type, const char* shape, const Bytes& data) {
    const std::string text =
        fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}\n", type, shape);
    return Joined(
        {ToBytes(AsBytes(fmt::format("\x93NUMPY\1{0}{1:c}{0}{2}", '\0', text.size(), text))),
         data});
  }
  static Bytes Joined(const std::vector<Bytes>& parts) {
    Bytes all;
    for (const Bytes& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
  }
  static Bytes ValuesOf(const OpenedArray& opened) {
    EXPECT_EQ(opened.doubt, "");
    return opened.doubt.empty() ? opened.frames.Read(0, opened.frames.count()) : Bytes{};
  }
  // A file and a member of an archive must fare alike.
  OpenedArray Open(const Bytes& file, int64_t frames = 1) {
    const Shape transposed = {1, 5, 2};
    OpenedArray opened = OpenArray({folder.Write("t.bin", file)}, tensor, transposed, frames);
    const OpenedArray member =
        OpenArray({"a.npz/t", std::make_shared<const Bytes>(file)}, tensor, transposed, frames);
    EXPECT_EQ(member.doubt, opened.doubt);
    EXPECT_EQ(member.note, opened.note);
    if (opened.doubt.empty()) {
      EXPECT_EQ(ValuesOf(member), ValuesOf(opened));
    }
    return opened;
  }
  std::string ErrorOf(const Bytes& file, int64_t frames = 1) {
    return testing::ErrorOf([&] { Open(file, frames); });
  }

  testing::ScratchFolder folder;
  TensorInfo tensor{"", ElementType::kInt8, {1, 2, 5}, {{{0.3F, -7}}}};
  Bytes stored = {0xE8, 0xF4, 0xEC, 3, 0xB8, 0x80, 0x9C, 26, 127, 68};
  const Bytes other = {1, 200, 3, 90, 5, 60, 170, 8, 9, 10};
};

TEST_F(SavedArray, StatedTypesAreNoGuess) {
  for (const Bytes& file :
       {stored, Npy("|i1", "10,", stored), Npy("<i2", "2, 5", As<int16_t>()),
        Npy("<i8", "1, 2, 5", As<int64_t>()), Npy("<f4", "10,", As<float>()),
        Npy("<f4", "10,", As<float>(0.3F, -7)), Npy("<f8", "10,", As<double>(0.3, -7)),
        ToBytes(AsBytes(":0A000000E8F4EC03B8809C1A7F447A\n:00000001FF\n"))}) {
    const OpenedArray opened = Open(file);
    EXPECT_EQ(ValuesOf(opened), stored) << opened.note;
    EXPECT_FALSE(opened.guessed || opened.transposed) << opened.note;
  }
  EXPECT_TRUE(Open(Npy("<i4", "1, 5, 2", As<int32_t>())).transposed);
  tensor.shape = {2};
  EXPECT_EQ(ValuesOf(Open(Npy("<f2", "2,", {0x90, 0x55, 0, 0xD8}))), (Bytes{89, 0x80}));
}

TEST_F(SavedArray, RawFilesOfWiderTypesAreGuesses) {
  for (const Bytes& file :
       {As<int32_t>(), As<int64_t>(), As<float>(), As<float>(0.3F, -7), As<double>(0.3F, -7)}) {
    const OpenedArray opened = Open(file);
    EXPECT_EQ(ValuesOf(opened), stored) << opened.note;
    EXPECT_TRUE(opened.guessed);
    EXPECT_EQ(ValuesOf(Open(Joined({file, file}), 2)), Joined({stored, stored})) << opened.note;
  }
}

TEST_F(SavedArray, NothingIsRounded) {
  EXPECT_THAT(ErrorOf(Npy("<i2", "10,", As<int16_t>(2))),
              HasSubstr("found int16 10, whose element 4 is -144, which is no int8"));
  for (const float error : {0.1F, 1e-4F, NAN, INFINITY, 300 * 0.3F}) {
    Bytes reals = As<float>(0.3F, -7);
    const float wrong = LoadAt<float>(reals.data(), 3) + error;
    std::memcpy(&reals[12], &wrong, 4);
    EXPECT_THAT(ErrorOf(Npy("<f4", "10,", reals)),
                AllOf(HasSubstr("element 3 is"), HasSubstr("no dequantised value")));
    EXPECT_THAT(ErrorOf(reals), HasSubstr("as many as the input has, found 40 bytes"));
  }
  tensor = {"", ElementType::kFloat32, {1}};
  EXPECT_EQ(ValuesOf(Open(Npy("<f8", "1,", ToBytes(AsBytes(std::vector<double>{0.1F}))))),
            ToBytes(AsBytes(std::vector{0.1F})));
  EXPECT_THAT(ErrorOf(Npy("<f8", "1,", ToBytes(AsBytes(std::vector{0.1})))),
              HasSubstr("0.1, which is no float32"));
}

TEST_F(SavedArray, TwoReadingsAreADoubt) {
  stored = {0, 3, 6, 9, 12, 0, 3, 6, 9, 12};
  EXPECT_THAT(Open(Npy("<f4", "10,", As<float>())).doubt,
              AllOf(HasSubstr("stored values in float32, or dequantised values in float32"),
                    HasSubstr("save the stored values as a .npy of int8 1x2x5")));
  tensor.quantization.channels = {{1, 0}};
  EXPECT_EQ(ValuesOf(Open(Npy("<f4", "10,", As<float>()))), stored);
}

TEST_F(SavedArray, PaddingEndsAtAnAlignment) {
  for (const size_t padding : {2, 6, 22, 54}) {
    for (const Bytes& fill : {Bytes(padding), Bytes(padding, 0xA5)}) {
      EXPECT_EQ(ValuesOf(Open(Joined({stored, fill}))), stored);
      EXPECT_EQ(ValuesOf(Open(Joined({stored, fill, other, fill}), 2)), Joined({stored, other}));
    }
  }
  EXPECT_EQ(ValuesOf(Open(Joined({stored, {1, 2, 3, 4, 5, 6}}))), stored);
  EXPECT_EQ(ValuesOf(Open(Joined({stored, other, Bytes(12)}), 2)), Joined({stored, other}));
  EXPECT_THAT(ErrorOf(Joined({stored, Bytes(118)})), HasSubstr("or whole frames of that size"));
  EXPECT_THAT(ErrorOf(Joined({stored, Bytes(1)})), HasSubstr("found 11 bytes"));
}

TEST_F(SavedArray, FurtherFramesAreNoPadding) {
  EXPECT_THAT(ErrorOf(Joined({stored, other, other, other})), HasSubstr("expected 1 frame of 10"));
  EXPECT_THAT(Open(Joined({stored, other, other, Bytes(2)})).doubt, HasSubstr("further frames"));
  tensor.shape = {4};
  EXPECT_THAT(ErrorOf({1, 2, 3, 4, 128, 128, 128, 128}), HasSubstr("expected 1 frame of 4"));
}

TEST_F(SavedArray, TheWrongSizeIsRefusedUnread) {
  // Reading it would fail with another message, since it exceeds the limit on files.
  for (const Bytes& start : {stored, Npy("<i8", "2000000000, 10", {})}) {
    const Path path = folder.Write("large.bin", start);
    std::filesystem::resize_file(path, start.size() + 160'000'000'000);
    EXPECT_THAT(testing::ErrorOf([&] { OpenArray({path}, tensor, std::nullopt, 4); }),
                HasSubstr("large.bin: expected 4 frames of 10 bytes"));
  }
}

TEST_F(SavedArray, TextFloatsAndWiderIntegersAreNotCutIntoFrames) {
  std::string decimal, hexadecimal;
  for (const uint8_t byte : Joined({stored, other})) hexadecimal += fmt::format("{:02x}", byte);
  for (const uint8_t byte : stored) decimal += fmt::format("{:4}\n", static_cast<int8_t>(byte));
  for (const int64_t frames : {4, 9}) {
    EXPECT_THAT(Open(As<int32_t>(), frames).doubt,
                HasSubstr("the size of 4 frames of int8, but holds int32 values"));
    EXPECT_THAT(Open(As<float>(0.3F, -7), frames).doubt, HasSubstr("holds float32 values"));
    EXPECT_THAT(Open(ToBytes(AsBytes(hexadecimal)), frames).doubt, HasSubstr("holds text"));
    EXPECT_THAT(Open(ToBytes(AsBytes(decimal)), frames + 1).doubt, HasSubstr("holds text"));
  }
  // These could be right frames, if every frame of the input is there.
  stored = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  for (const Bytes& file : {As<int32_t>(), As<float>(0.0123)}) {
    EXPECT_TRUE(Open(file, 4).guessed);
    EXPECT_THAT(Open(file, 9).doubt, HasSubstr("but holds"));
  }
}

TEST_F(SavedArray, ConstantPrintableAndSmallTensorsAreNotDoubted) {
  testing::Dice dice(1);
  for (int trial = 0; trial < 20000; ++trial) {
    tensor.shape = {dice.Pick({1, 1, 7}), dice.Pick({1, 2, 3, 4, 8, 10, 64})};
    const int frames = dice.Pick({2, 4, 8});
    const int low = dice.OneIn(2) ? dice.Int(0, 255) : dice.Pick({0, 10, 32, 44, 48, 254});
    const int spread = dice.Pick({0, 1, 3, 10, 40, 90});
    const bool clamped = dice.OneIn(2);
    Bytes file(frames * tensor.bytes());
    for (uint8_t& byte : file) byte = low + std::max(dice.Int(clamped ? -spread : 0, spread), 0);
    const OpenedArray opened =
        OpenArray({"t", std::make_shared<const Bytes>(file)}, tensor, std::nullopt, frames);
    ASSERT_EQ(ValuesOf(opened), file) << "trial " << trial;
  }
}

// Every input and layer, repeated so that each wider type fits the size.
void ExpectNoTensorLooksForeign(const Path& root, bool shipped) {
  for (const Path& folder : suite::FindCases(root)) {
    suite::CaseInfo info;
    for (const Path& input : testing::NumberedFiles(folder, "input")) info.inputs.push_back(input);
    const suite::LoadedCase test =
        suite::LoadCase(folder, shipped ? suite::ReadCaseInfo(folder) : info);
    const Program& program = *test.program;
    Session session(test.program);
    std::map<TensorId, Bytes> files;
    const auto keep = [&](const std::vector<TensorId>& ids) {
      for (const TensorId id : ids) {
        if (program.tensors[id].storage != Storage::kArena) continue;
        const ByteSpan values = session.Read(id);
        files[id].insert(files[id].end(), values.begin(), values.end());
      }
    };
    for (int64_t frame = 0; frame < test.inputs.frames(); ++frame) {
      test.inputs.Feed(frame, session);
      keep(program.inputs);
      session.Run([&](size_t layer) { keep(program.layers[layer].outputs); });
    }
    for (const auto& [id, once] : files) {
      Bytes file;
      for (int k = 0; k < 8 && file.size() < kRawSampleBytes; ++k)
        file.insert(file.end(), once.begin(), once.end());
      const ForeignContent found = FindForeignContent(file, once.size() * 8, program.info(id));
      EXPECT_LT(found.confidence, ForeignContent::Confidence::kLikely)
          << folder << ", tensor " << program.tensors[id].index << ", "
          << Describe(program.info(id)) << ": " << found.name();
    }
  }
}

TEST(RawTensors, OfTheShippedCasesAreNotDoubted) {
  for (const char* set : {"vectors/tflite", "vectors/runtimes", "vectors/ethosu", "vectors/tidl"})
    ExpectNoTensorLooksForeign(testing::SourcePath(set), true);
}

class RealRawTensors : public testing::DataTest {};

TEST_F(RealRawTensors, AreNotDoubted) {
  ExpectNoTensorLooksForeign(DataPath("tflite/corpus"), false);
}

}  // namespace
}  // namespace bittrue
