#include "conformance/evidence/logs/log_evidence.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/testing/files.h"
#include "base/testing/tflite_text.h"
#include "base/text.h"
#include "conformance/evidence/files/read.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Two layers negate 40 values, in two frames.
class AttachingLogs : public ::testing::Test {
 protected:
  static constexpr int kSize = 40;

  AttachingLogs() {
    for (int i = 0; i < 2 * kSize; ++i) input.push_back((i * i * 7919 % 1009) - 500);
  }

  // Ten values on each line.
  std::vector<std::string> Rows(int layer, int frame) const {
    std::vector<std::string> rows(kSize / 10);
    for (int i = 0; i < kSize; ++i)
      rows[i / 10] += fmt::format("{} ", input[(frame * kSize) + i] * (layer == 0 ? -1 : 1));
    return rows;
  }
  static std::string Block(const std::string& heading, const std::vector<std::string>& rows) {
    return fmt::format("{}\n{}\n", heading, fmt::join(rows, "\n"));
  }
  std::string Frame(int frame) const {
    return Block("layer 0:", Rows(0, frame)) + Block("layer 1:", Rows(1, frame));
  }

  // For each frame of each layer: "=" for all right, "~" for right in part, "x" for wrong, or ".".
  std::string Read(const std::string& text, const ReadOptions& options = {}) {
    const ByteSpan bytes = AsBytes(input);
    const Path file = folder.Write("input.bin", Bytes(bytes.begin(), bytes.end()));
    const Inputs inputs = Inputs::Open({file}, model->inputs());
    Evidence evidence =
        ReadEvidence(program, inputs, {folder.Write("uart.log", AsBytes(text))}, options);
    account = evidence.account;
    std::string marks = ".. ..";
    Session session(program);
    for (int frame = 0; frame < 2; ++frame) {
      inputs.Feed(frame, session);
      session.Run([&](size_t layer) {
        const TensorId id = program->layers[layer].outputs[0];
        char& mark = marks[(3 * layer) + frame];
        for (const Dump& dump : evidence.dumps[id]) {
          if (!dump.Holds(frame) || mark == 'x') continue;
          const Observation seen = dump.Observe(frame);
          mark = !seen.Agrees(program->info(id), session.Read(id)) ? 'x' : seen.whole() ? '=' : '~';
        }
      });
    }
    return marks;
  }
  std::vector<const Account::Item*> unread() const { return account.With(Account::Use::kUnread); }

  testing::ScratchFolder folder;
  std::unique_ptr<Model> model = ParseModel(testing::TfliteFromText(R"(
      codes: [{builtin: NEG}],
      subgraphs: [{
        tensors: [{shape: [40], type: INT32}, {type: INT32, name: "net/conv/bias_add"}, {type: INT32}],
        inputs: [0], outputs: [2],
        operators: [{inputs: [0], outputs: [1]}, {inputs: [1], outputs: [2]}]}])"),
                                            "m");
  std::shared_ptr<const Program> program = model->Compile({});
  std::vector<int32_t> input;
  Account account;
};

TEST_F(AttachingLogs, RepeatedHeadingsAreFrames) {
  EXPECT_EQ(Read("Booting, 2 cores\n" + Frame(0) + "took 12 ms\n" + Frame(1)), "== ==");
  EXPECT_THAT(unread(), IsEmpty());
  EXPECT_EQ(Read(Frame(0)), "=. =.");
}

TEST_F(AttachingLogs, AFrameThatComesTwiceDoesNotPassForTheNext) {
  EXPECT_THAT(Read(Frame(0) + Frame(0)), ::testing::Not(HasSubstr("==")));
}

TEST_F(AttachingLogs, AWrongBlockCountsWhateverItIsCalled) {
  std::vector<std::string> rows = Rows(0, 0);
  rows[2].insert(rows[2].size() - 1, "1");
  for (const char* heading : {"layer 0:", "tensor 1:", "net/conv/bias_add:"})
    EXPECT_EQ(Read(Block(heading, rows) + Block("layer 1:", Rows(1, 0))), "x. =.") << heading;
}

TEST_F(AttachingLogs, ALostRowLeavesTheOthersInTheirPlaces) {
  std::vector<std::string> rows = Rows(0, 0);
  for (int i = 0; i < 4; ++i) rows[i].insert(0, fmt::format("{}: ", i * 10));
  rows.erase(rows.begin() + 2);
  EXPECT_EQ(Read(Block("layer 0:", rows) + Block("layer 1:", Rows(1, 0))), "~. =.");
  ASSERT_THAT(account.gaps, SizeIs(1));
  EXPECT_EQ(account.gaps[0].first_element, 20);
  EXPECT_EQ(account.gaps[0].elements, 10);
}

TEST_F(AttachingLogs, ARowLostWithoutTraceIsNoErrorAndNoMatch) {
  std::vector<std::string> rows = Rows(0, 0);
  rows.erase(rows.begin() + 1);
  EXPECT_EQ(Read(Block("layer 0:", rows) + Block("layer 1:", Rows(1, 0))), "~. =.");
  ASSERT_THAT(unread(), SizeIs(1));
  EXPECT_THAT(unread()[0]->reason, HasSubstr("30 of 40 values"));
}

TEST_F(AttachingLogs, ValuesWithIndicesMayComeInAnyOrder) {
  std::vector<std::string> rows;
  for (int i = kSize - 1; i >= 0; --i) rows.push_back(fmt::format("[{}] = {}", i, input[i]));
  EXPECT_EQ(Read(Block("output 0:", rows)), ".. =.");
  EXPECT_THAT(unread(), IsEmpty());
}

TEST_F(AttachingLogs, ABlockOfNoLayerIsUnread) {
  EXPECT_EQ(Read(Frame(0) + Block("layer 7:", Rows(0, 0))), "=. =.");
  ASSERT_THAT(unread(), SizeIs(1));
  EXPECT_THAT(unread()[0]->location.ToString(), ::testing::EndsWith("uart.log:11"));
}

TEST_F(AttachingLogs, ACrashIsQuotedAndEachLineExplained) {
  EXPECT_EQ(Read(Frame(0) + "HardFault at 0x0800\n", {.show_log = true}), "=. =.");
  ASSERT_THAT(account.failures, SizeIs(1));
  EXPECT_EQ(account.failures[0].location.line, 11);
  EXPECT_EQ(account.failures[0].text, "HardFault at 0x0800");
  ASSERT_THAT(account.transcripts, SizeIs(1));
  ASSERT_THAT(account.transcripts[0].lines, SizeIs(11));
  EXPECT_THAT(account.transcripts[0].lines[5].reading, HasSubstr("layer 1"));
}

}  // namespace
}  // namespace bittrue
