// A conformance case: a folder with case.json, the model's files, input_<k>.bin and
// expected_<k>.bin. A suite is a folder of cases. This takes such a folder and gives its files or
// its program, or writes one. narrow/ and suite/ call it. docs/formats.md describes the fields.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/output_guard.h"
#include "base/process.h"
#include "sim/model.h"

namespace bittrue::suite {

inline constexpr char kCaseFile[] = "case.json";
inline constexpr char kCaseHeader[] = "case.h";  // The same case as C arrays.
// How bittrue's C source starts, as a pattern, and how the oracle of its cases starts.
inline constexpr char kSourceOpening[] = "/[*] Written by bittrue.";
inline constexpr char kOwnOracle[] = "bittrue's simulation";
// In a suite's folder for the moment in which new cases take the place of earlier ones.
inline constexpr char kHalfReplacedMark[] = ".replaced";

// What case.json says. File names are relative to the case's folder, or absolute.
struct CaseInfo {
  std::string target = "tflite";
  std::string profile;  // Empty for the model's default arithmetic.
  std::string model = "model.tflite";
  std::string source;           // What Vela compiled.
  std::string network, params;  // Of TIDL.
  int64_t frames = 0;           // 0 if the inputs alone say.
  double tolerance = 0;         // For float outputs.
  std::string oracle, compiler, generator, note;
  // Reading fills the first two with the numbered files, unless case.json lists others.
  std::vector<std::string> inputs, expected, dumps;
  bool lists_dumps = false;  // Even if the list is empty.
};

// A case with its data in memory.
struct Case {
  std::string name;
  CaseInfo info;
  std::map<std::string, Bytes> files;   // Those that `info` names as parts of the model.
  std::vector<Bytes> inputs, expected;  // Each with its frames joined.
};

// The folders at or below `root` that hold a case.json and are not hidden, in order. Fails if there
// is none. Folders that seem to have lost theirs are among them, and fail when they are read.
std::vector<Path> FindCases(const Path& root);
// The path from `root` to a case's folder, or the folder's own name where they are the same.
std::string CaseName(const Path& root, const Path& folder);

// FindCases() also gives .bpte files, each of which is a case. This makes folders of them, which
// last as long as it does.
class Bundles {
 public:
  // Any other path stays as it is.
  Path Unpacked(const Path& found);

 private:
  std::deque<TemporaryFolder> folders_;
};

// With the numbered files that lie in the folder.
CaseInfo ReadCaseInfo(const Path& folder);
// Only the file. Fails on a key that seems meant to have an effect, but has none.
CaseInfo ReadCaseJson(const Path& path);
// Leaves the lists of inputs and expected outputs to the files' numbered names.
std::string CaseJson(const CaseInfo& info);

// case.json, the model's files, the inputs and the expected outputs.
std::vector<Path> FilesOfCase(const Path& folder, const CaseInfo& info);
// Those of all readable cases, wherever they lie, and their dumps, which may be folders.
std::vector<Path> FilesOfSuite(const Path& root);
Case ReadCase(const Path& folder);
// Copies and archives often lack hidden files, and so the manifest. A case without one is still
// bittrue's own if it says so, with this generator or none, and still expects what its model gives.
// Returns the names of its files if so.
std::vector<Path> UnlistedOwnFiles(const Path& folder, std::string_view generator);
// An earlier case stays until all files are whole, and case.json comes last. Data gets the numbered
// names.
void WriteCase(const Case& test, const Path& folder, const OutputGuard& guard = {});

// A case that is ready to simulate.
struct LoadedCase {
  std::unique_ptr<Model> model;
  std::shared_ptr<const Program> program;
  Inputs inputs;
};

// With the case's profile, unless `options` names an arithmetic.
LoadedCase LoadCase(const Path& folder, const CaseInfo& info, CompileOptions options = {});

}  // namespace bittrue::suite
