// Writing a command stream, and putting it into a driver payload.
#pragma once

#include <map>
#include <vector>

#include "formats/ethosu/commands.h"

namespace bittrue::ethosu {

// The last command that wrote each register.
using RegisterFile = std::map<Code, Command>;

inline bool WritesRegister(const Command& command) { return command.code > code::kPmuMask; }

// The command that gives a register an address, a length or a stride.
Command WideCommand(Code code, int64_t value);
void SetField(Command& command, const Field& field, int value);

class StreamWriter {
 public:
  const RegisterFile& registers() const { return registers_; }

  void Put(const Command& command);
  // Writes those of them that hold something else.
  void Set(const RegisterFile& registers);
  // Ends the stream, and gives `payload` with it in place of its own.
  Bytes Finish(ByteSpan payload);

 private:
  std::vector<uint32_t> words_;
  RegisterFile registers_;
};

}  // namespace bittrue::ethosu
