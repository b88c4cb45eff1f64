// The user's own installation of Arm's compiler.
#pragma once

#include <string>
#include <vector>

#include "base/process.h"
#include "conformance/device/command_line.h"

namespace bittrue::suite {

class Vela {
 public:
  // `command` may have options. Fails unless it runs.
  Vela(const std::string& command, const std::string& accelerator);

  // "Vela 5.2.0 --accelerator-config ethos-u55-128"
  const std::string& description() const { return description_; }
  // Refuses a model that Vela rejects or leaves on the CPU. Threads may call this at once.
  Bytes Compile(ByteSpan model) const;

 private:
  CommandLine command_;
  std::vector<std::string> words_;
  std::string description_;
};

}  // namespace bittrue::suite
