#include "formats/other_kinds.h"

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace bittrue {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes, kind, advice;
};

constexpr std::string_view kUnpack = "Unpack it, and give the model inside";
constexpr std::string_view kConvert = "Convert it to .tflite";
constexpr std::array<Signature, 6> kSignatures = {{
    {0, "version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`"},
    {0, "PK\3\4", "a zip archive",
     "If it holds a .tflite file, unpack that. A Keras or PyTorch model must be converted first"},
    {0, "\x1f\x8b\x08", "a gzip archive", kUnpack},
    {257, "ustar", "a tar archive", kUnpack},
    {0, "\x89HDF\r\n", "an HDF5 file, such as Keras saves", kConvert},
    {4, "FT01", "the external data of an ExecuTorch program",
     "Give the .pte file that goes with it"},
}};

}  // namespace

void RefuseOtherKinds(ByteSpan file) {
  static constexpr char kMessage[] = "this is {}, which bittrue does not read as a model. {}";
  for (const auto& [offset, bytes, kind, advice] : kSignatures) {
    if (file.size() >= offset && AsText(file).substr(offset).starts_with(bytes))
      Fail(kMessage, kind, advice);
  }
  const std::string head = Lowercase(AsText(file).substr(0, 512));
  if (head.find("<!doctype html") != std::string::npos || head.find("<html") != std::string::npos)
    Fail(kMessage, "a web page", "Download the raw file");
}

}  // namespace bittrue
