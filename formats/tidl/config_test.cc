#include "formats/tidl/config.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/testing/errors.h"

namespace bittrue::tidl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

Config Read(const std::string& lines) {
  return ReadConfig(AsBytes(
      lines + "\nnetBinFile = \"a b.bin\" # note\ninWidth=2\ninHeight = +3\ninNumChannels\t= 1"));
}

TEST(TidlConfig, ReadsEveryKindOfValueAsEditorsSaveIt) {
  const Config config = Read(
      "\xEF\xBB\xBF# title\r\n\r\n  numFrames = 1\r\nnumFrames = 4 # wins\r\nenableTrace = true\r\n"
      "layerIndex2LayerGroupId = { {12, 2},{13,3} , {12, 4} }\r\ninData = in#1.y\n");
  EXPECT_EQ(std::tuple(config.frames, config.trace, config.height), std::tuple(4, true, 3));
  EXPECT_EQ(std::pair(config.network_file, config.input_file),
            (std::pair<std::string, std::string>("a b.bin", "in#1.y")));
  EXPECT_THAT(config.layer_groups, ElementsAre(Pair(12, 2), Pair(13, 3)));
  EXPECT_THAT(config.warnings, ElementsAre());
}

TEST(TidlConfig, WarnsWhereABoardWouldSurprise) {
  const Config config = Read("rawImage = 1\nquantMargin = 1.5\noutData = out.bin\r\n");
  EXPECT_EQ(config.margin, 1);
  EXPECT_EQ(config.output_file, "out.bin");
  EXPECT_THAT(config.warnings, ElementsAre(HasSubstr("PC simulator"), HasSubstr("'.5'"),
                                           HasSubstr("line 3: a board takes the blanks")));
}

TEST(TidlConfig, NamesTheLineAndTheCause) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"numframes = 1", "line 1 ('numframes = 1'): keys are case-sensitive: write numFrames"},
           {"heapSize = 1", "unknown key"},
           {"numFrames: 1", "expected key = value"},
           {"numFrames = 4294967296", "fits 32 bits"},
           {"enableTrace = True", "true or false"},
           {"inData = \"\"", "expected a path"},
           {"layerIndex2LayerGroupId = { {1, 2}, }", "expected pairs"},
           {"quantHistoryParam1 = 101", "from 0 to 100"},
           {"inConvType = 0 0", "a subgraph needs"},
           {std::string("n\0u\0", 4), "UTF-16"}}) {
    EXPECT_THAT(testing::ErrorOf([&text = line] { Read(text); }), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace bittrue::tidl
