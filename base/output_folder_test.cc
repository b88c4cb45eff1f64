#include "base/output_folder.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <future>

#include "base/hash.h"
#include "base/manifest.h"
#include "base/testing/errors.h"
#include "base/testing/files.h"

namespace bittrue {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Outputs : public ::testing::Test {
 protected:
  // "name=content" for each file, and "name/" for each folder. Manifests are left out.
  std::vector<std::string> Listing() const {
    std::vector<std::string> entries;
    for (const Path& path : FilesUnder(root)) {
      if (path.filename() == Manifest::kName) continue;
      entries.push_back(path.lexically_relative(root).string() +
                        (is_directory(path) ? "/" : "=" + testing::ReadText(path)));
    }
    std::sort(entries.begin(), entries.end());
    return entries;
  }

  static ByteSpan Text(std::string_view text) { return AsBytes(text); }

  // Writes n_1, in place of all files of such names. Returns the error.
  std::string Replace(std::string_view text, const OutputGuard& guard) const {
    return testing::ErrorOf([&] {
      OutputFolder folder(root, guard);
      folder.Discard("", "n_+([0-9])");
      folder.Write("n_1", Text(text));
      folder.Commit();
    });
  }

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

TEST_F(Outputs, ForceRemovesStaleFilesButNoInput) {
  for (const char* name : {"n_1", "n_2", "n_3", "n_notes"}) scratch.Write(name, Text("old"));
  EXPECT_THAT(Replace("new", {"run", true, {root / "n_1"}}), HasSubstr("overwrite an input"));
  const OutputGuard guard("run", true, {root / "n_3"});
  EXPECT_EQ(Replace("new", guard), "no error");
  EXPECT_THAT(Listing(), ElementsAre("n_1=new", "n_3=old", "n_notes=old"));
  EXPECT_THAT(guard.Messages(), ElementsAre("--force replaced " + (root / "n_1").string(),
                                            "removed " + (root / "n_2").string()));
}

TEST_F(Outputs, OnlyItsOwnUnchangedOrEmptyFilesGo) {
  const OutputGuard guard("run", false);
  for (const char* name : {"n_1", "n_2"}) scratch.Write(name, Text(""));
  EXPECT_EQ(Replace("first", guard), "no error");
  EXPECT_EQ(Replace("second", guard), "no error");
  EXPECT_THAT(Replace("third", {"extract", false}), HasSubstr("n_1: there is no record"));
  const Path stranger = scratch.Write("n_7", Text("board"));
  EXPECT_THAT(Replace("third", guard), HasSubstr("n_7: there is no record"));
  EXPECT_THAT(Listing(), ElementsAre("n_1=second", "n_7=board"));
  remove(stranger);
  scratch.Write("n_1", Text("edited"));
  EXPECT_THAT(Replace("third", guard), HasSubstr("has changed since"));
  EXPECT_THAT(Listing(), ElementsAre("n_1=edited"));
}

TEST_F(Outputs, AFileWithTheSameBytesStaysAnothers) {
  scratch.Write("n_1", Text("right"));
  EXPECT_EQ(Replace("right", {}), "no error");
  EXPECT_THAT(Replace("other", {}), HasSubstr("--force"));
  EXPECT_THAT(Listing(), ElementsAre("n_1=right"));
}

TEST_F(Outputs, AManifestOfAnEarlierReleaseStillCounts) {
  scratch.Write("n_1", Text("old"));
  scratch.Write(Manifest::kName, Text("# Written by bittrue: SHA-256, command, file\n" +
                                      Sha256(Text("old")) + " run n_1\n"));
  EXPECT_EQ(Replace("new", {"run", false}), "no error");
  EXPECT_THAT(Listing(), ElementsAre("n_1=new"));
}

TEST_F(Outputs, AManifestReachesNothingOutsideItsFolder) {
  const Path outside = scratch.Write("outside", Text("old"));
  Manifest manifest(root / "out");
  for (const Path& name : {outside, Path("../outside")})
    manifest.Set(name, "run", Xxh128OfFile(outside));
  scratch.Write(std::string("out/") + Manifest::kName, Text(manifest.Text()));
  OutputFolder folder(root / "out", {"run", true});
  folder.DiscardOwnFiles();
  folder.Commit();
  EXPECT_THAT(Listing(), ElementsAre("out/", "outside=old"));
}

TEST_F(Outputs, ThreadsThatShareAFolderKeepEachOthersRecords) {
  std::vector<std::future<void>> writers(8);
  for (size_t k = 0; k < writers.size(); ++k) {
    writers[k] = std::async(std::launch::async, [&, k] {
      WriteGuardedFiles({{root / std::to_string(k), {1}}}, {"probe", false});
    });
  }
  for (std::future<void>& writer : writers) writer.get();
  EXPECT_EQ(Manifest(root).Names("probe").size(), writers.size());
}

TEST_F(Outputs, NoNameOrLinkLeadsOutOfTheFolder) {
  const Path outside = scratch.Write("outside", Text("old"));
  create_directory(root / "out");
  create_symlink(outside, root / "out/link");
  OutputFolder folder(root / "out", {"run", true});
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
