#include "conformance/accuracy/labels.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "formats/dumps/npy.h"

namespace bittrue::accuracy {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Names = std::vector<std::string>;

class LabelsTest : public ::testing::Test {
 protected:
  std::vector<int32_t> Read(std::string_view text,
                            const Names& names = {"val/a.png", "val/b c.png", "val/d.png"}) {
    std::vector<DataFile> files;
    for (const std::string& name : names) files.push_back({name, std::ssize(files), 1});
    if (!options_.from_folders) options_.file = scratch_.Write("labels.txt", AsBytes(text));
    return ReadLabels(options_, files, 1, 4).classes;
  }
  std::string ErrorReading(std::string_view text) {
    return testing::ErrorOf([&] { Read(text); });
  }
  void NameClasses() {
    options_.classes = scratch_.Write(
        "classes.txt", AsBytes("n1 tench, Tinca\r\nwhite shark\r\nHen\r\nn4 kite\r\n"));
  }

  testing::ScratchFolder scratch_;
  LabelOptions options_;
};

TEST_F(LabelsTest, AsPeopleSaveThem) {
  for (const char* text : {
           "3\n0\n2\n",
           "\xEF\xBB\xBFlabel\r\n3\r\n\r\n0\r\n2",
           "3\r0\r2\r",
           "3, 0, 2",
           "# savetxt\n3.000e+00\n0.000e+00\n2.000e+00\n",
           "Run of 2024\n\n3\n0\n2\n",
           ",label\n0,3\n1,0\n2,2\n",
           "1;3\n2;0\n3;2\n",
           "[3, 0, 2]",
           R"({"d.png": 2, "a.png": 3, "b c.png": "0"})",
           "d.png 2\nb c.png   0\nother.png 1\na.png 3\n",
           "Validation set;\n;\nFile;Class\nA.PNG;3,0\n\"b c.png\";0,0\nd.png;2,0\n",
           "3\ta\n0\tb c\n2\td\n",
           "C:\\set\\val\\a.png,3,\nC:\\set\\val\\b c.png,0,\nC:\\set\\val\\d.png,2,\n",
           "width,file,Class ID\n1,a.png,3\n1,b c.png,0\n1,d.png,2\n",
           "0,a.png,3\n1,b c.png,0\n2,d.png,2\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(EXPECT_THAT(Read(text), ElementsAre(3, 0, 2)));
  }
}

TEST_F(LabelsTest, NumberedFilesAreNotTakenForClasses) {
  const Names names = {"1.npy", "2.npy", "3.npy"};
  EXPECT_THAT(Read("3\n1\n2\n", names), ElementsAre(3, 1, 2));
  EXPECT_THAT(Read("3,1,2", names), ElementsAre(3, 1, 2));
  EXPECT_THAT(Read("3,1\n1,2\n2,2\n", names), ElementsAre(2, 2, 1));
  EXPECT_THAT(Read("label,id\n2,1\n3,2\n1,3\n", names), ElementsAre(2, 3, 1));
  EXPECT_THAT(Read("2 1.npy\n3 2.npy\n1 3.npy\n", names), ElementsAre(2, 3, 1));
}

TEST_F(LabelsTest, ByTheNamesOfClassesOrFolders) {
  options_.from_folders = true;
  EXPECT_THAT(Read("", {"v/d/1.png", "v/b/1.png", "v/a/1.png", "v/c/1.png"}),
              ElementsAre(3, 1, 0, 2));
  EXPECT_THAT(Read("", {"v/3/1.png", "v/01/1.png"}), ElementsAre(3, 1));
  EXPECT_THAT(ErrorReading(""), HasSubstr("a folder for each of 4 classes, found 1"));
  NameClasses();
  EXPECT_THAT(Read("", {"v/hen/1.png", "v/n4/1.png"}), ElementsAre(2, 3));
  options_.from_folders = false;
  EXPECT_THAT(Read("white shark\nn4\nHEN\n"), ElementsAre(1, 3, 2));
  EXPECT_THAT(Read("a.png white shark\nb c.png kite\nd.png hen\n"), ElementsAre(1, 3, 2));
  EXPECT_THAT(Read("hen/1.png,hen\nn4/1.png,0\n", {"v/n4/1.png", "v/hen/1.png"}),
              ElementsAre(0, 2));
}

TEST_F(LabelsTest, FromArraysOfClassesOrScores) {
  const auto array = [](ElementType type, const std::vector<int64_t>& shape, ByteSpan data) {
    return std::string(AsText(npy::WriteHeader(type, shape))).append(AsText(data));
  };
  EXPECT_THAT(Read(array(ElementType::kInt64, {3, 1}, AsBytes(std::vector<int64_t>{3, 0, 2}))),
              ElementsAre(3, 0, 2));
  EXPECT_THAT(Read(array(ElementType::kUint8, {3, 2}, Bytes{0, 1, 1, 0, 0, 1})),
              ElementsAre(1, 0, 1));
  EXPECT_THAT(ErrorReading(array(ElementType::kUint8, {3}, Bytes{0})),
              HasSubstr("3 bytes of data"));
}

TEST_F(LabelsTest, WhatIsDoubtfulIsAnError) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "an empty file"},
           {"[3, 0, 2,]", "expected JSON"},
           {std::string("3\0\n\0", 4), "UTF-16"},
           {"3\n0\n", "expected 3 labels, one for each prediction, found 2"},
           {"3\n0.5\n2\n", "line 2: expected a class's number, found '0.5'"},
           {"3\n\n4\n2\n", "line 3: expected a class from 0 to 3, found 4"},
           {"tench\nshark\nhen\n", "--classes"},
           {"a.png,hen\nb c.png,hen\nd.png,hen\n", "--classes"},
           {"a.png,3\nd.png,2\n", "no line names the input val/b c.png"},
           {"a.png,3\nb c.png,\nd.png,2\n", "line 2"},
           {"x.png,3\ny.png,0\nz.png,2\n", "line 1: expected the name of an input file"},
           {"x,3\ny,0\nz,2\n", "line 1: expected the name of an input file"},
           {"a.png,3\nb c.png,0\nd.png,2\na.png,1\n", "lines 1 and 4 give different classes"},
           {"a.png,3,1\nb c.png,0,1\nd.png,2,1\n", "2 columns could be the class"},
           {std::string(100, '[') + std::string(100, ']'), "levels of nesting"},
       }) {
    EXPECT_THAT(ErrorReading(text), ::testing::AllOf(HasSubstr("labels.txt"), HasSubstr(cause)))
        << text;
  }
  options_.offset = -1;
  EXPECT_THAT(Read("4\n1\n3\n"), ElementsAre(3, 0, 2));
}

TEST(Dataset, NumbersInNamesSortAsNumbers) {
  Names names = {"b", "a10.png", "a2.png", "a02.png", "a.png", "a2_1.png", "10", "9"};
  std::sort(names.begin(), names.end(), NaturallyBefore);
  EXPECT_THAT(names,
              ElementsAre("9", "10", "a.png", "a02.png", "a2.png", "a2_1.png", "a10.png", "b"));
}

}  // namespace
}  // namespace bittrue::accuracy
