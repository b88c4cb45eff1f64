// libFuzzer's entry points. `--target=NAME` picks what is fuzzed, and `--unpack=FOLDER` only writes
// an input's files there, to try them on the program.

#include <cstdlib>

#include "base/hash.h"
#include "base/limits.h"
#include "base/process.h"
#include "tools/fuzz/mutate.h"
#include "tools/fuzz/targets.h"

namespace bittrue::fuzz {
namespace {

// Low enough that whatever passes them runs in a moment, even under the sanitizers.
constexpr char kFuzzLimits[] =
    "file-bytes=4M,text-bytes=1M,unpacked-bytes=1M,tensor-elements=256K,memory=8M,operators=4K,"
    "work=16M,loop-work=1M,loop-iterations=200,frames=16,npu-commands=64K,npu-elements=128K,"
    "npu-memory=1M,repeated-bytes=32K";

Target chosen_target = nullptr;
const char* unpack_folder = nullptr;

void Initialize(std::span<char*> arguments) {
  for (const std::string_view argument : arguments) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--unpack=")) unpack_folder = value.data();
    if (argument.starts_with("--target=")) chosen_target = Targets().at(std::string(value));
  }
  Require(chosen_target != nullptr || unpack_folder != nullptr, "expected --target=NAME");
  limits::Set(kFuzzLimits);
}

void Try(ByteSpan input) {
  const Bundle files = Unpack(input);
  if (unpack_folder != nullptr) return WriteBundle(files, unpack_folder);
  if (files.empty()) return;
  const TemporaryFolder folder;
  try {
    WriteBundle(files, folder.path());
    chosen_target({files, folder.path(), Crc32(input)});
  } catch (const Error& error) {
    if (error.cause().empty()) std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  Initialize({*argv, static_cast<size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Try({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Bundle files = Unpack({data, size});
  Mutate(files, seed);
  const Bytes packed = Pack(files);
  if (packed.empty() || packed.size() > max_size) return size;
  std::copy(packed.begin(), packed.end(), data);
  return packed.size();
}

}  // namespace bittrue::fuzz
