// Writing a command stream, and putting it into a driver payload.
#pragma once

#include <map>
#include <vector>

#include "formats/ethosu/commands.h"

namespace bittrue::ethosu {

// The last command that wrote each register.
using RegisterFile = std::map<Code, Command>;

// The command that gives a register an address, a length or a stride.
Command WideCommand(Code code, int64_t value);
void SetField(Command& command, const Field& field, int value);

class StreamWriter {
 public:
  explicit StreamWriter(const Npu& npu) : chain_(npu) {}

  const RegisterFile& registers() const { return registers_; }

  // Before a kernel operation, it repeats the registers that a chain makes stale.
  void Put(const Command& command);
  // Writes those of them that hold something else.
  void Set(const RegisterFile& registers);
  // Ends the stream, and gives `payload` with it in place of its own.
  Bytes Finish(ByteSpan payload);

 private:
  std::vector<uint32_t> words_;
  RegisterFile registers_;
  ChainRegisters chain_;
};

}  // namespace bittrue::ethosu
