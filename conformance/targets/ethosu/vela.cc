#include "conformance/targets/ethosu/vela.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "conformance/device/device.h"
#include "formats/tflite/reader.h"
#include "sim/ethosu/layout.h"

namespace bittrue::suite {
namespace {

constexpr double kSeconds = 600;

std::string LastLine(const ProcessResult& result) {
  const std::vector<std::string> lines = LastLines(result.output);
  return result.timed_out ? "its time ran out"
         : lines.empty()  ? "it printed nothing"
                          : lines.back();
}

}  // namespace

Vela::Vela(const std::string& command, const std::string& accelerator)
    : command_(command), words_(command_.words()) {
  AtPlace("Ethos-U cases need Vela (pip install ethos-u-vela, or --vela COMMAND)", [&] {
    std::vector<std::string> query = words_;
    query.emplace_back("--version");
    const ProcessResult result = RunProcess(query, kSeconds);
    Require(!result.timed_out && result.status == 0 && result.signal == 0,
            "{} failed on --version: {}", command_.program(), command_.Masked(LastLine(result)));
    words_.insert(words_.end(), {"--accelerator-config", accelerator});
    const auto options = std::find_if(words_.begin(), words_.end(), [](const std::string& word) {
      return word.starts_with("--");
    });
    description_ = fmt::format("Vela {} {}", LastLine(result), Join({options, words_.end()}, " "));
  });
}

Bytes Vela::Compile(ByteSpan model) const {
  const TemporaryFolder folder;
  const Path source = folder.path() / "source.tflite",
             compiled = folder.path() / "source_vela.tflite";
  WriteFile(source, model);
  std::vector<std::string> words = words_;
  words.insert(words.end(), {"--output-dir", folder.path().string(), source.string()});
  const ProcessResult result = RunProcess(words, kSeconds);
  if (result.timed_out || result.status != 0 || result.signal != 0 ||
      !std::filesystem::exists(compiled))
    Refuse("Vela failed: {}", command_.Masked(LastLine(result)));
  Bytes file = ReadFile(compiled);
  if (!ethosu::HasCalls(*tflite::ReadModel(file))) Refuse("Vela leaves it on the CPU");
  return file;
}

}  // namespace bittrue::suite
