#include "formats/ethosu/stream_writer.h"

#include "base/error.h"

namespace bittrue::ethosu {
namespace {

template <class T>
void AddTo(Bytes& bytes, size_t offset, int64_t amount) {
  const auto sum = static_cast<T>(LoadAt<T>(&bytes[offset]) + amount);
  std::memcpy(&bytes[offset], &sum, sizeof(sum));
}

}  // namespace

Command WideCommand(Code code, int64_t value) {
  return {0, code, static_cast<int>((value >> 32) & 255), static_cast<uint32_t>(value)};
}

void SetField(Command& command, const Field& field, int value) {
  command.parameter &= ~(((1 << field.bits) - 1) << field.low);
  command.parameter |= value << field.low;
}

void StreamWriter::Put(const Command& command) {
  if (command.is_kernel()) {
    for (const Code code : chain_.Stale()) Put(registers_.at(code));
  }
  chain_.Follow(command);
  constexpr uint32_t kHasData = 1U << 14;
  const bool wide = command.code >= kWide;
  words_.push_back(static_cast<uint32_t>(command.parameter) << 16 | (wide ? kHasData : 0) |
                   command.code % kWide);
  if (wide) words_.push_back(command.data);
  if (command.writes_register()) registers_[command.code] = command;
}

void StreamWriter::Set(const RegisterFile& registers) {
  for (const auto& [code, command] : registers) {
    const auto held = registers_.find(code);
    if (held == registers_.end() || held->second.parameter != command.parameter ||
        held->second.data != command.data) {
      Put({0, code, command.parameter, command.data});
    }
  }
}

Bytes StreamWriter::Finish(ByteSpan payload) {
  Put({0, code::kStop, 0xFFFF});
  const Payload old = ReadPayload(payload);
  const size_t start = old.stream.data() - payload.data();
  Bytes bytes = ToBytes(payload.first(start));
  for (const ByteSpan part : {AsBytes(words_), payload.subspan(start + old.stream.size())})
    bytes.insert(bytes.end(), part.begin(), part.end());
  if (old.format == "COP1") {
    // The word before the stream has its length in words: the top byte, then the low half.
    const auto count = static_cast<uint32_t>(words_.size());
    if (count >> 24 != 0) Refuse("a stream of {} words does not fit a driver payload", count);
    const uint32_t action = bytes[start - 4] | (count >> 16) << 8 | count << 16;
    std::memcpy(&bytes[start - 4], &action, sizeof(action));
  } else {
    const int64_t growth = std::ssize(bytes) - std::ssize(payload);
    AddTo<uint64_t>(bytes, 8, growth);   // The size of the payload,
    AddTo<uint32_t>(bytes, 20, growth);  // and of its first entry.
  }
  return bytes;
}

}  // namespace bittrue::ethosu
