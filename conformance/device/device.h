// A user's command as a device: it reads a case's folder and writes output_<k>.bin to another. This
// takes the command and a case, and gives the outputs or how the command failed. `bisect` and
// `suite run` call it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/output_folder.h"
#include "base/process.h"
#include "conformance/device/command_line.h"
#include "conformance/evidence/account.h"

namespace bittrue {

// Why a device gave no outputs that can be compared.
struct DeviceFailure {
  // The device declined the model, which is no fault of its arithmetic.
  static constexpr char kUnsupported[] = "unsupported";

  std::string kind;  // That, "crash", "timeout", "no-output" or "wrong-size".
  std::string message;
};

struct DeviceResult {
  // Each with its whole frames joined, which may be too few or none. Empty after a failure.
  std::vector<Bytes> outputs;
  std::optional<DeviceFailure> failure;
  std::optional<DeviceFailure> shortfall;  // Of the first output that lacks frames.
  Account account;  // Outputs that the model does not have, and printed failures.
  std::string log;  // The end of what the command printed, with its arguments masked.
  Path folder;      // That it was read from.
  std::shared_ptr<const TemporaryFolder> scratch;  // Holds that folder, after a command's run.
};

// output_<k>.bin for each of `expected`, which has so many frames. It is a failure if all are
// missing, or one ends inside a frame or is larger than an alignment explains.
DeviceResult ReadOutputs(const Path& folder, const std::vector<Bytes>& expected, int64_t frames);

// Whether a line of a device's log tells of a crash or a failed call.
bool TellsOfFailure(std::string_view line);

// The last few lines of a log that are not empty, made printable.
std::vector<std::string> LastLines(std::string_view log);

inline constexpr char kKeepCommand[] = "keep";  // In manifests.

// Copies all that a device wrote, in place of what was kept of an earlier run.
void KeepOutputs(const Path& out, OutputFolder& kept);

class Device {
 public:
  // {case} and {out} in the command stand for the two folders.
  Device(std::string_view command, double seconds);

  const CommandLine& command() const { return command_; }
  // Those that the command names.
  std::vector<Path> files() const;
  // The outputs go to a new temporary folder, which `keep` gets to see. Fails only if the command
  // cannot be started. Threads may call this at once.
  DeviceResult Run(const Path& case_folder, const std::vector<Bytes>& expected, int64_t frames,
                   const std::function<void(const Path& out)>& keep = {}) const;

 private:
  CommandLine command_;
  double seconds_;
};

}  // namespace bittrue
