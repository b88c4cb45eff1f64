// Streams that Vela wrote, with one thing changed.
#include <gmock/gmock.h>

#include <random>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "formats/ethosu/commands.h"
#include "sim/ethosu/memory.h"
#include "sim/load/load.h"
#include "sim/sample_inputs.h"

namespace bittrue::ethosu {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class Editable {
 public:
  explicit Editable(const Path& folder) : file_(ReadFile(folder / "model.tflite")) {
    constexpr std::string_view kMagic = "COP1";
    const auto found = std::search(file_.begin(), file_.end(), kMagic.begin(), kMagic.end());
    // The payload is a FlatBuffers vector, so its length stands before it.
    const Payload payload = ReadPayload({&*found, LoadAt<uint32_t>(&*found - 4, 0)});
    start_ = payload.stream.data() - file_.data();
    commands_ = ReadCommands(payload.stream, payload.npu);
  }

  const std::vector<Command>& commands() const { return commands_; }

  Editable With(const Command& command) const {
    Editable changed = *this;
    const int kind = command.code >= kWide ? 0x4000 : 0;
    const std::array<uint32_t, 2> words = {
        static_cast<uint32_t>(command.parameter) << 16 | kind | command.code % kWide, command.data};
    std::memcpy(&changed.file_[start_ + command.offset], words.data(), kind != 0 ? 8 : 4);
    return changed;
  }

  // Inverts bits of the word that names the NPU.
  Editable WithConfiguration(uint32_t inverted) const {
    Editable changed = *this;
    const size_t at = AsText(file_).find("COP1") + 8;
    const uint32_t word = LoadAt<uint32_t>(&file_[at]) ^ inverted;
    std::memcpy(&changed.file_[at], &word, sizeof(word));
    return changed;
  }

  std::vector<Hazard> Run() const { return Finished().Hazards(); }
  Bytes Output() const { return ToBytes(Finished().Output(0)); }

 private:
  Session Finished() const {
    const auto program = ParseModel(file_, "changed.tflite")->Compile({});
    Session session(program);
    SampleInputs(program, 1).Feed(0, session);
    session.Run();
    return session;
  }
  Bytes file_;
  int64_t start_ = 0;
  std::vector<Command> commands_;
};

std::vector<Editable> Cases(std::string_view prefix) {
  std::vector<Editable> cases;
  for (const Path& folder : testing::Subfolders(testing::SourcePath("vectors/ethosu"))) {
    if (folder.filename().string().starts_with(prefix)) cases.emplace_back(folder);
  }
  return cases;
}

// Changes each command with this code in turn, and lists the hazards' kinds and the errors.
std::vector<std::string> Findings(std::string_view prefix, Code code,
                                  const std::function<void(Command&)>& change) {
  std::vector<std::string> findings;
  for (const Editable& model : Cases(prefix)) {
    for (Command command : model.commands()) {
      if (command.code != code) continue;
      change(command);
      findings.push_back(testing::ErrorOf([&] {
        for (const Hazard& hazard : model.With(command).Run()) {
          findings.push_back(hazard.kind);
          if (code != code::kDmaWait && code != code::kKernelWait) continue;
          EXPECT_LT(hazard.earlier_offset, command.offset);
          EXPECT_GT(hazard.offset, command.offset);
        }
      }));
    }
  }
  return findings;
}

void Remove(Command& command) { command = {command.offset, code::kPmuMask}; }

TEST(Hazards, MissingDmaWait) {
  EXPECT_THAT(Findings("", code::kDmaWait, Remove), Contains("dma_wait_RAW"));
}

TEST(Hazards, MissingKernelWait) {
  EXPECT_THAT(Findings("", code::kKernelWait, Remove), Contains(HasSubstr("kernel_wait_")));
}

TEST(Hazards, LaxBlockDependency) {
  EXPECT_THAT(Findings("network", code::kBlockDep, [](Command& c) { c.parameter = 3; }),
              Contains("blockdep_RAW"));
}

TEST(Hazards, RegisterThatNothingWrote) {
  EXPECT_THAT(Findings("conv", kIfm.zero_point, Remove), Contains("unwritten_register"));
}

TEST(Hazards, MemoryThatNothingWrote) {
  EXPECT_THAT(Findings("network_u85", kOfm.bases, [](Command& c) { c.data /= 2; }),
              Contains("unwritten_memory"));
}

TEST(Hazards, AccessOutsideARegion) {
  const auto findings = Findings("conv", kIfm.bases, [](Command& c) { c.data += 1 << 24; });
  EXPECT_THAT(findings, Contains("out_of_region"));
}

TEST(Hazards, ShortWeightStream) {
  EXPECT_THAT(Findings("conv", code::kWeightBase + 1, [](Command& c) { c.data = 0; }),
              Contains("weight_stream_length"));
}

// The widths are those of the driver's headers. Vela's Python core pads a pool 301 wide by 150.
TEST(Hazards, NumberThatItsFieldCannotHold) {
  const auto findings = [](std::string_view prefix, Code code, int value) {
    return Findings(prefix, code, [value](Command& c) { c.parameter = value; });
  };
  const auto overflows = Contains("field_overflow");
  EXPECT_THAT(findings("max_pool", code::kPadLeft, 150), overflows);
  EXPECT_THAT(findings("max_pool", code::kPadRight, 150), ::testing::Not(overflows));
  EXPECT_THAT(findings("max_pool", code::kBlockDep, 4), overflows);
  EXPECT_THAT(findings("arg_min_bool_u85", code::kBlockDep, 4), ::testing::Not(overflows));
}

TEST(Hazards, MisalignedBricksAndWeights) {
  for (const Code code : {kOfm.bases, code::kWeightBase}) {
    EXPECT_THAT(Findings("network_u55-64", code, [](Command& c) { c.data += 8; }),
                Contains("misaligned"));
  }
}

TEST(Hazards, NarrowFields) {
  const auto overflows = Contains("field_overflow");
  const auto with_bit = [](int bit) { return [bit](Command& c) { c.parameter |= 1 << bit; }; };
  constexpr Code kInputBufferEnd = 0x10D;
  EXPECT_THAT(Findings("max_pool", kInputBufferEnd, with_bit(6)), overflows);
  EXPECT_THAT(Findings("network_u85", code::kIfmScale, with_bit(14)), overflows);
  EXPECT_THAT(Findings("network_u85", code::kDmaTargetRegion, with_bit(9)), overflows);
  EXPECT_THAT(
      Findings("network_u55-64", code::kScaleBase + 1, [](Command& c) { c.data += 1 << 20; }),
      overflows);
}

TEST(Hazards, ValuesAreThoseOfTheNumberThatTheNpuSees) {
  const Editable model = Cases("max_pool_2d_int8_u55").at(0);
  Command padding = *std::ranges::find(model.commands(), code::kPadLeft, &Command::code);
  padding.parameter += 128;
  EXPECT_EQ(model.With(padding).Output(), model.Output());
}

TEST(Hazards, TransfersOnU55MoveBlocksOf16Bytes) {
  const auto shift = [](Command& c) { c.data += 8; };
  for (const Code code : {code::kDmaSource, code::kDmaTarget, code::kDmaLength})
    EXPECT_THAT(Findings("network_u55", code, shift), Contains("misaligned"));
  EXPECT_THAT(Findings("tanh_int8_u85", code::kDmaSource, shift),
              ::testing::AllOf(::testing::Not(::testing::IsEmpty()),
                               ::testing::Not(Contains("misaligned"))));
}

TEST(Hazards, ChainNeedsItsRegistersAgain) {
  EXPECT_THAT(Findings("network_u85", kIfm.zero_point, Remove), Contains("chain_register"));
}

TEST(Hazards, OtherCountOfAxiPorts) {
  const Editable model = Cases("tanh_int8_u85").at(0);
  EXPECT_THAT(model.Run(), ::testing::IsEmpty());
  for (const int bit : {8, 10}) {
    const std::vector<Hazard> hazards = model.WithConfiguration(1U << bit).Run();
    ASSERT_EQ(hazards.size(), 1);
    EXPECT_EQ(hazards[0].kind, "axi_ports");
  }
}

TEST(Damage, OpcodesOfU65AreNoneOfU55) {
  const auto parallel = [](Command& c) { c = {c.offset, code::kParallelMode}; };
  EXPECT_THAT(Findings("max_pool_2d_int8_u55", code::kBlockDep, parallel),
              Contains(HasSubstr("expected an opcode of ethos-u55-64")));
}

TEST(Damage, UnknownOpcodeIsPlaced) {
  const Editable model = Cases("conv").at(0);
  const int64_t offset = model.commands().at(5).offset;
  EXPECT_THAT(testing::ErrorOf([&] {
                model.With({offset, 0x3F0}).Run();
              }),
              ::testing::AllOf(HasSubstr("bad input: changed.tflite"),
                               HasSubstr(fmt::format("offset {}", offset))));
}

TEST(Damage, EveryErrorNamesAnOffset) {
  std::mt19937 random(1);
  int errors = 0;
  for (const Editable& model : Cases("")) {
    for (int round = 0; round < 20; ++round) {
      Command command = model.commands()[random() % model.commands().size()];
      if (command.code >= kWide && round % 2 == 0) {
        command.data ^= 1U << random() % 32;
      } else {
        command.parameter ^= 1 << random() % 16;
      }
      const std::string error = testing::ErrorOf([&] { model.With(command).Run(); });
      if (error == "no error") continue;
      EXPECT_THAT(error, HasSubstr("offset"));
      ++errors;
    }
  }
  EXPECT_GT(errors, 20);
}

// A damaged memory plan can start a region at any byte.
TEST(DamagedPlan, WordsAtAnOddAddressAreNotUsedInPlace) {
  const auto words = [](int64_t region_start, int64_t offset) {
    return FeatureMap::Dense({3, AddressIn(kArena, region_start), 64}, offset, ElementType::kInt16,
                             2, 2, 2);
  };
  EXPECT_TRUE(words(16, 2).IsDense());
  EXPECT_FALSE(words(16, 1).IsDense());
  EXPECT_FALSE(words(17, 2).IsDense());
}

}  // namespace
}  // namespace bittrue::ethosu
