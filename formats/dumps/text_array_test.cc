#include "formats/dumps/text_array.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;

class TextOfArray : public ::testing::Test {
 protected:
  // The values, or "bytes" and those, or the error.
  std::string Read(std::string_view text, bool hexadecimal = false) const {
    try {
      const TextArray array = ReadTextArray(text, tensor, hexadecimal);
      const NumberArray numbers{array.type.value_or(NumberType{NumberType::Kind::kUnsigned, 1}),
                                array.data};
      std::string printed = array.type ? "" : " bytes";
      for (size_t i = 0; i < numbers.size(); ++i) printed += fmt::format(" {:g}", numbers.Real(i));
      return printed.substr(1);
    } catch (const Error& error) {
      return error.what();
    }
  }

  TensorInfo tensor{"", ElementType::kInt8, {1, 2, 3}};
};

TEST_F(TextOfArray, LiteralsOfC) {
  EXPECT_EQ(Read("int8_t x[] = {(int8_t)200, (signed char) -2, 010, 4L, INT8_C(5), (-6),};"),
            "-56 -2 8 4 5 -6");
  EXPECT_EQ(Read("std::array<int8_t, 6> x{static_cast<int8_t>(0x80), +2, 3u, 0xff, -0x5, 6};"),
            "-128 2 3 -1 -5 6");
  EXPECT_EQ(Read("#define IMAGE {1, 2, 3, \\\n 4, 5, 6}"), "1 2 3 4 5 6");
  EXPECT_EQ(Read("float x[2][3] = {{1.f, .5F, 1e1f}, {4, 5, 6}};"), "1 0.5 10 4 5 6");
}

TEST_F(TextOfArray, WhatACompilerWouldWorkOutIsRefused) {
  EXPECT_THAT(Read("int x[] = {1, 2,\n3, 4, 5, 3 + 3};"), HasSubstr("line 2: expected a number"));
  EXPECT_THAT(Read("int x[] = {1, 2, 3, 4, 5 -6};"), HasSubstr("expected a comma before '-6'"));
  EXPECT_THAT(Read("int x[] = {1, 2, 3, 4, 5, LAST};"), HasSubstr("found 'LAST'"));
  EXPECT_THAT(Read("int x[12] = {1, 2, 3, 4, 5, 6};"), HasSubstr("12 values, as it declares"));
  EXPECT_THAT(Read("int x[] = {\n#if A\n1,2,3,4,5,6,\n#else\n1,2,3,4,5,7,\n#endif\n};"),
              HasSubstr("line 4: expected a number, found '#else'"));
}

TEST_F(TextOfArray, OnlyOneArrayMayFit) {
  const std::string first = "int a[] = {1, 2, 3, 4, 5, 6};\n";
  EXPECT_EQ(Read(first + "int b[] = {1, 2};\nstruct S s = {6, a};"), "1 2 3 4 5 6");
  EXPECT_THAT(Read(first + "int b[] = {6, 5, 4, 3, 2, 1};"),
              HasSubstr("several arrays fit int8 1x2x3: 'a' on line 1 (6 values), 'b' on line 2"));
  EXPECT_THAT(Read("int a[] = {1, 2};"), HasSubstr("found 'a' on line 1 (2 values)"));
}

TEST_F(TextOfArray, ListsMustBeWholeAndOfTheShape) {
  EXPECT_EQ(Read("[[1 2 3]\n [4 5 6]]\n[[6 5 4]\n [3 2 1]]"), "1 2 3 4 5 6 6 5 4 3 2 1");
  EXPECT_EQ(Read("[np.int8(1), np.int8(2), 3, 4, 5, 6]"), "1 2 3 4 5 6");
  EXPECT_THAT(Read("[[1, 2], [3, 4], [5, 6]]"), HasSubstr("(3x2 values)"));
  EXPECT_THAT(Read("[[1, 2, 3, 4], [5, 6]]"), HasSubstr("expected a row of 4"));
  EXPECT_THAT(Read("[1 2 3 ... 4 5 6]"), HasSubstr("left out"));
  EXPECT_THAT(Read("[1, 2, 3, 4, 5, 6"), HasSubstr("cut short"));
  EXPECT_THAT(Read("[1, 2, 3,, 4, 5, 6]"), HasSubstr("expected a number before ','"));
  EXPECT_THAT(Read("[[x, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6]]"),
              HasSubstr("from line 1, expected a number, found 'x'"));
}

TEST_F(TextOfArray, Tables) {
  EXPECT_EQ(Read("shape: [1, 2, 3]\n7 2 3\n4 5 6\n"), "7 2 3 4 5 6");
  EXPECT_EQ(Read("x [m/s]\ty\tz\n0,5\t2\t3\n\t\t\n4\t5\t6,5\n"), "0.5 2 3 4 5 6.5");
  EXPECT_EQ(Read("index,x,y,z\n1,4,5,6\n0,1,2,3\n"), "1 2 3 4 5 6");
  EXPECT_EQ(Read("x,y,z,Index\n4,5,6,1.0\n1,2,3,0.0\n"), "1 2 3 4 5 6");
  EXPECT_THAT(Read("i,x,y,z\n0,1,2,3\n1,4,5,\n"), HasSubstr("line 3: expected 4 cells"));
  EXPECT_THAT(Read("1,n/a\n1,2,3,4,5,6\n"), HasSubstr("line 1: expected a number, found 'n/a'"));
  EXPECT_EQ(Read("0,1,2,3,4,5\n"), "0 1 2 3 4 5");
  EXPECT_EQ(Read("0,1,2\n7,8,9\n4,5,6\n"), "7 8 9 4 5 6");
  EXPECT_THAT(Read("1,2,3\n4,,6\n"), HasSubstr("line 2: the cell after '4' is empty"));
  EXPECT_THAT(Read("1,2,3\n4,5-,6\n"), HasSubstr("line 2: expected a number, found '5-'"));
  EXPECT_THAT(Read("1,x,3,4,5,6\n7,2,3,4,5,6\n"), HasSubstr("line 1: expected a number"));
  EXPECT_THAT(Read("index,x,y,z\n0,4,5,6\n0,1,2,3\n"), HasSubstr("each index from 0 to 1 once"));
}

TEST_F(TextOfArray, ColumnsAreNotTakenForFrames) {
  EXPECT_THAT(Read("0,9\n1,9\n2,9\n3,9\n4,9\n5,9\n"), HasSubstr("could be an index or values"));
  EXPECT_THAT(Read("10,9\n20,9\n30,9\n40,9\n50,9\n60,9\n"), HasSubstr("any one of its 2 columns"));
  EXPECT_THAT(Read("0,5\n0,25\n1,5\n1,5\n2,5\n2,5\n"), HasSubstr("any one of its 2 columns"));
  EXPECT_THAT(Read("0,1,2,3,4,5\n9,9,9,9,9,9\n"), HasSubstr("could be a heading or values"));
}

TEST_F(TextOfArray, Hexadecimal) {
  EXPECT_EQ(Read("1 2 a ff 10 0"), "bytes 1 2 10 255 16 0");
  EXPECT_EQ(Read("10 20 30 40 50 60"), "10 20 30 40 50 60");
  EXPECT_EQ(Read("10 20 30 40 50 60", true), "bytes 16 32 48 64 80 96");
  EXPECT_THAT(Read("01 20 30 40 50 60"), HasSubstr("decimal or hexadecimal"));
  EXPECT_THAT(Read("0a0b 0c0d 0e0f"), HasSubstr("the order of their bytes"));
  EXPECT_THAT(Read("0a0b0c0d0e0"), HasSubstr("found 11 digits"));
  tensor = {"", ElementType::kInt16, {2}};
  EXPECT_EQ(Read("ff80 0102"), "bytes 128 255 2 1");
  EXPECT_EQ(Read("0xff80, 0xffffff80"), "-128 -128");
  EXPECT_EQ(Read("unsigned char x[] = {0x80, 0xff, 0x02, 0x01};"), "bytes 128 255 2 1");
  tensor.type = ElementType::kFloat32;
  EXPECT_EQ(Read("uint32_t x[] = {0x3f800000, 0};"), "bytes 0 0 128 63 0 0 0 0");
  EXPECT_EQ(Read("-0 1"), "-0 1");
}

}  // namespace
}  // namespace bittrue
