#include "base/output_folder.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include "testing/errors.h"
#include "testing/files.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Outputs : public ::testing::Test {
 protected:
  // "name=content" for each file, and "name/" for each folder.
  std::vector<std::string> Listing() const {
    std::vector<std::string> entries;
    for (const Path& path : FilesUnder(root)) {
      entries.push_back(path.lexically_relative(root).string() +
                        (is_directory(path) ? "/" : "=" + testing::ReadText(path)));
    }
    std::sort(entries.begin(), entries.end());
    return entries;
  }

  static ByteSpan Text(std::string_view text) { return AsBytes(text); }

  testing::ScratchFolder scratch;
  Path root = scratch.path();
};

TEST_F(Outputs, NothingChangesWithoutACommit) {
  scratch.Write("a", Text("old"));
  {
    OutputFolder folder(root);
    folder.Discard("", "*");
    folder.Write("a", Text("new"));
    folder.Write("deep/er/b", Text("new"));
  }
  EXPECT_THAT(Listing(), ElementsAre("a=old"));
}

TEST_F(Outputs, ACommitRemovesStaleFilesButNoInput) {
  for (const char* name : {"n_1", "n_2", "n_3", "n_notes"}) scratch.Write(name, Text("old"));
  OutputFolder folder(root, {root / "n_3"});
  folder.Discard("", "n_+([0-9])");
  folder.Write("n_1", Text("new"));
  EXPECT_THAT(testing::ErrorOf([&] { folder.Open("n_3"); }), HasSubstr("overwrite an input"));
  folder.Commit();
  EXPECT_THAT(Listing(), ElementsAre("n_1=new", "n_3=old", "n_notes=old"));
}

TEST_F(Outputs, NoNameOrLinkLeadsOutOfTheFolder) {
  const Path outside = scratch.Write("outside", Text("old"));
  create_directory(root / "out");
  create_symlink(outside, root / "out/link");
  OutputFolder folder(root / "out");
  for (const Path& name : {outside, Path("../outside"), Path("a/../../outside")})
    EXPECT_THAT(testing::ErrorOf([&] { folder.Open(name); }), HasSubstr("outside this folder"));
  folder.Write("link", Text("new"));
  folder.Commit();
  EXPECT_THAT(Listing(), ElementsAre("out/", "out/link=new", "outside=old"));
}

TEST_F(Outputs, AFileNamedByItselfIsWrittenThroughALink) {
  create_symlink(scratch.Write("target", Text("old")), root / "link");
  WriteFile(root / "link", Text("new"));
  EXPECT_THAT(Listing(), ElementsAre("link=new", "target=new"));
}

TEST_F(Outputs, TheLongestNameWorksAndALongerOneFailsAtOnce) {
  WriteFile(root / std::string(255, 'x'), Text("new"));
  EXPECT_THAT(Listing(), ElementsAre(std::string(255, 'x') + "=new"));
  EXPECT_THAT(testing::ErrorOf([&] { OutputFile(root / std::string(256, 'x')); }),
              HasSubstr("too long"));
}

// So few descriptors are left that most files need a temporary name.
void LimitOpenFiles() {
  const rlimit few{32, 32};
  setrlimit(RLIMIT_NOFILE, &few);
}

TEST_F(Outputs, ThereMayBeMoreFilesThanDescriptors) {
  const auto write = [&] {
    LimitOpenFiles();
    OutputFolder folder(root);
    for (int k = 100; k < 200; ++k) folder.Write(std::to_string(k), Text("new"));
    folder.Commit();
    _exit(0);
  };
  EXPECT_EXIT(write(), ::testing::ExitedWithCode(0), "");
  EXPECT_THAT(Listing(), ::testing::AllOf(::testing::SizeIs(100),
                                          ::testing::Each(::testing::MatchesRegex("1..=new"))));
}

}  // namespace
}  // namespace bittrue
