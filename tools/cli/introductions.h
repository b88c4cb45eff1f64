#pragma once

#include <string_view>
#include <vector>

namespace bittrue::cli {

struct Introduction {
  struct Example {
    std::string_view purpose;
    std::string_view words;  // After the program's name.
  };

  std::string_view summary;  // One line, without a full stop.
  std::string_view details;
  std::vector<Example> examples;
  std::string_view common_options;  // Long flags, with spaces. The help lists these first.
};

// A path is such as "bittrue suite run".
const Introduction& IntroductionOf(std::string_view path);

}  // namespace bittrue::cli
