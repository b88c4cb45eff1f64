#include "conformance/targets/tidl/target.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "conformance/evidence/files/read.h"
#include "formats/dumps/trace_dump.h"

namespace bittrue {
namespace {

Path FirstTidlCase() { return testing::Subfolders(testing::SourcePath("vectors/tidl")).at(0); }

TEST(TidlTarget, ChecksANetworkForTheNamedCore) {
  CheckRequest request;
  request.model = FirstTidlCase() / "net.bin";
  const auto check = [&](const char* name) {
    return Check(OpenSubject(request), request, name, {TidlTarget().check});
  };
  EXPECT_EQ(check("tidl").placement.at(0).unit, "EVE or DSP");
  EXPECT_EQ(check("tidl-eve").placement.at(0).unit, "EVE");
  EXPECT_EQ(check("tidl-dsp").placement.at(0).unit, "DSP");
  request.param_heap = 1;
  EXPECT_THAT(check("tidl").findings,
              ::testing::Contains(::testing::Field(&Finding::id, "tidl-parameter-heap")));
}

TEST(TidlTarget, ReadsTheBoardsNames) {
  const suite::LoadedCase test =
      suite::LoadCase(FirstTidlCase(), suite::ReadCaseInfo(FirstTidlCase()));
  const TensorId id = test.program->layers.at(0).outputs.at(0);
  const ProgramTensor& tensor = test.program->tensors[id];
  const testing::ScratchFolder dumps;
  dumps.Write(fmt::format("trace_dump_{}_{}.y", tensor.index, TracePlane(tensor.info)),
              Bytes(tensor.info.bytes()));
  dumps.Write("trace_dump_999_1x1.y", Bytes(1));
  const Evidence evidence =
      GatherEvidence(*test.program, {dumps.path()}, 1, {.target_files = TidlTarget().read_file});
  EXPECT_EQ(evidence.dumps.at(id).size(), 1);
  EXPECT_EQ(evidence.account.With(Account::Use::kUnread).size(), 1);
  EXPECT_THROW(GatherEvidence(*test.program, {dumps.path()}, 1), std::logic_error);
}

}  // namespace
}  // namespace bittrue
