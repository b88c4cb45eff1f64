// From a judge's report to a command's result.
#pragma once

#include "conformance/report/json_text.h"
#include "conformance/report/writers.h"
#include "tools/api/commands/commands.h"

namespace bittrue::commands {

inline Result ResultOf(std::function<std::string()> json,
                       const std::function<report::Document()>& document) {
  return {.text = [document](const TextStyle& style) { return Terminal(document(), style); },
          .json = std::move(json),
          .document = document};
}

// The report's ToJson and ToDocument are called only on demand. `options` are for the second.
template <class Report, class... Options>
Result ResultOf(const std::shared_ptr<const Report>& report, const Options&... options) {
  return ResultOf([report] { return JsonText(ToJson(*report)); },
                  [report, options...] { return ToDocument(*report, options...); });
}

}  // namespace bittrue::commands
