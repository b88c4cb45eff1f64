#include "conformance/targets/c7x/target.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

TEST(C7xTarget, AnEmptyFolderLacksItsListOfNodes) {
  const testing::ScratchFolder folder;
  const CheckReport report = Check({folder.path()}, {}, "am69a", {C7xTarget().check});
  EXPECT_EQ(report.findings.at(0).id, "c7x-allowed-nodes-missing");
}

TEST(C7xTarget, KnowsItsTracesByTheirNames) {
  const testing::ScratchFolder folder;
  api::CompareRequest request;
  request.dumps = {folder.Write("layer_0.bin", Bytes(4))};
  request.heading = "layer";
  EXPECT_FALSE(C7xTarget().open_traces(request));
  request.dumps.push_back(folder.Write("tidl_trace0001_00001_00001_00002x00002.y", Bytes(4)));
  EXPECT_THAT(testing::ErrorOf([&] { C7xTarget().open_traces(request); }),
              ::testing::HasSubstr("take no --heading"));
  request.heading.clear();
  EXPECT_TRUE(C7xTarget().open_traces(request));
}

}  // namespace
}  // namespace bittrue
