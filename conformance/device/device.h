// A user's command as a device: it reads a case's folder and writes output_<k>.bin to another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"

namespace bittrue {

// Why a device gave no outputs that can be compared.
struct DeviceFailure {
  std::string kind;  // "crash", "timeout", "no-output" or "wrong-size"
  std::string message;
};

struct DeviceResult {
  std::vector<Bytes> outputs;  // Each with its frames joined. Empty after a failure.
  std::optional<DeviceFailure> failure;
  std::string log;  // The end of what the command printed.
};

// output_<k>.bin for each of `expected`, whose size it must have.
DeviceResult ReadOutputs(const Path& folder, const std::vector<Bytes>& expected);

// The last few lines of a log that are not empty, made printable.
std::vector<std::string> LastLines(std::string_view log);

// The words of a command that name files, such as its script.
std::vector<Path> FilesOfCommand(std::string_view command);

// Splits at blanks, with a shell's quotes and backslashes but none of its expansions.
std::vector<std::string> SplitCommand(std::string_view command);

class Device {
 public:
  // {case} and {out} in the command stand for the two folders.
  Device(std::string command, double seconds);

  const std::string& command() const { return command_; }
  // The outputs go to a temporary folder or, in place of earlier ones, to `keep`. Fails only if the
  // command cannot be started. Threads may call this at once.
  DeviceResult Run(const Path& case_folder, const std::vector<Bytes>& expected,
                   const std::optional<Path>& keep = std::nullopt) const;

 private:
  std::string command_;
  std::vector<std::string> words_;
  double seconds_;
};

}  // namespace bittrue
