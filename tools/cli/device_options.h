// The options of the commands that drive a device.
#pragma once

#include "conformance/device/device.h"
#include "tools/cli/command.h"

namespace bittrue::cli {

struct DeviceArguments {
  // No argument can be this. An empty command, as from an unset variable, must not pass for none.
  static constexpr std::string_view kNone{"\0", 1};

  std::string command{kNone}, keep;
  double seconds = Device::kDefaultSeconds;
};

inline std::optional<Path> GivenPath(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional<Path>(text);
}

// --device comes first.
inline Options DeviceOptions(DeviceArguments& device) {
  return {
      {"--device", &device.command,
       "'CMD {case} {out}': runs the case in one folder, and writes output_<k>.bin to the other"},
      {"--timeout", &device.seconds, "Seconds after which a run is killed (default: 300)"},
      {"--keep", &device.keep, "A folder that keeps what the device wrote"}};
}

}  // namespace bittrue::cli
