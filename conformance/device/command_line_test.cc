#include "conformance/device/command_line.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(CommandLine, IsNamedByItsProgram) {
  for (const char* command : {"sh a", "/bin/sh a", "env A=1 B='x y' sh a", "/usr/bin/env -i sh"})
    EXPECT_THAT(CommandLine(command).name(), ::testing::MatchesRegex("sh .command [0-9a-f]{12}."));
  for (const char* command : {"env -u hunter2 sh", "env -S 'A=hunter2 sh'", "env A=x hunter2 sh"})
    EXPECT_EQ(CommandLine(command).program(), "env");
  EXPECT_EQ(CommandLine("sh  'a'").name(), CommandLine("sh a").name());
  EXPECT_NE(CommandLine("sh 'a b'").name(), CommandLine("sh a b").name());
  for (const char* command : {"A=hunter2 sh", "'sh --token hunter2'"}) {
    EXPECT_THAT(testing::ErrorOf([&] { CommandLine{command}; }),
                ::testing::AllOf(HasSubstr("command"), Not(HasSubstr("hunter2"))));
  }
}

TEST(CommandLine, MasksAnEchoedToken) {
  for (const std::string token : {"hunter2", "swordfish", "Ab9/x+Qz", "0451"}) {
    for (const char* form :
         {"env KEY={} sh", "run --token {}", "run --token={}", "run -p{}", "run {}",
          "run https://me:{}@board.example/x", "sh -c 'KEY={} run'", "sh -c 'run -t \"{}\" | cat'",
          "run -H 'X-Key: {}'", "run 'https://board.example/?key={}&case={{case}}'"}) {
      const CommandLine command(fmt::format(fmt::runtime(form), token));
      EXPECT_EQ(command.Masked("bad \"" + token + "\"\n"), "bad \"***\"\n") << form;
    }
  }
}

TEST(CommandLine, LeavesTheRestOfALog) {
  const CommandLine command("sh -c 'echo dying; run --fast -j 1 {case}/model.tflite' test");
  const char* log = "dying\nsh: 1: latest /a/model.tflite: --fast is unknown\n";
  EXPECT_EQ(command.Masked(log), log);
}

TEST(CommandLine, WatchesTheFilesThatItNames) {
  const testing::ScratchFolder scratch;
  const Path image = scratch.Write("firmware 1.elf", AsBytes("old"));
  for (const char* form : {"sh '{}'", "sh '--image={}'", "sh -c 'flash \"{}\" && go'"}) {
    FileWatch watch(CommandLine(fmt::format(fmt::runtime(form), image.string())).files());
    const FileHashes before = watch.Hashes();
    EXPECT_EQ(UnchangedFiles(before, watch.Hashes()).size(), 1) << form;
    WriteFile(image, Bytes(file_size(image) + 1));
    EXPECT_THAT(UnchangedFiles(before, watch.Hashes()), ::testing::IsEmpty());
  }
}

}  // namespace
}  // namespace bittrue
