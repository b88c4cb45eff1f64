#include "base/limits.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>

#include "base/text.h"

namespace bittrue::limits {
namespace {

constexpr char kLimitsVariable[] = "BITTRUE_LIMITS";

int64_t ParseLimit(const std::string& text, const Limit& limit) {
  const int64_t value = text == "default" ? limit.standard : ParseAmount(text).value_or(0);
  Require(value >= 1 && value <= limit.highest,
          "expected a number from 1 to {} for the limit {}, with or without K, M, G or T, found "
          "'{}'",
          limit.highest, limit.name, text);
  return value;
}

class Values {
 public:
  Values() {
    for (const Limit* limit :
         {&kFileBytes, &kTextBytes, &kRepeatedBytes, &kUnpackedBytes, &kRank, &kTensorElements,
          &kMemory, &kOperators, &kSubgraphDepth, &kWork, &kLoopWork, &kLoopIterations, &kFrames,
          &kNpuCommands, &kNpuElements, &kNpuMemory, &kEmbeddedModels}) {
      values_[limit] = limit->standard;
    }
    if (const char* settings = std::getenv(kLimitsVariable))
      AtPlace(kLimitsVariable, [&] { Set(settings); });
  }

  static Values& OfProcess() {
    static Values values;
    return values;
  }

  int64_t Get(const Limit& limit) const { return values_.at(&limit); }

  void Set(std::string_view settings) {
    std::string text = Lowercase(settings);
    std::erase(text, ' ');
    std::replace(text.begin(), text.end(), '_', '-');
    for (const std::string_view setting : SplitAt(text, ",")) SetOne(std::string(setting));
  }

 private:
  void SetOne(const std::string& setting) {
    std::vector<std::string> names;
    for (auto& [limit, value] : values_) {
      names.emplace_back(limit->name);
      if (!setting.starts_with(names.back() + "=")) continue;
      value = ParseLimit(setting.substr(limit->name.size() + 1), *limit);
      return;
    }
    std::sort(names.begin(), names.end());
    Fail("expected NAME=VALUE with one of the limits {}, found '{}'", Join(names, ", "), setting);
  }

  std::map<const Limit*, std::atomic<int64_t>> values_;
};

}  // namespace

int64_t Limit::value() const { return Values::OfProcess().Get(*this); }

void Limit::Throw(fmt::string_view what, fmt::format_args args) const {
  const std::string remedy =
      value() < highest
          ? fmt::format("raise it with --limit {0}=N or {1}={0}=N", name, kLimitsVariable)
          : fmt::format("the limit {} can be no higher", name);
  throw Exceeded(fmt::format("{} exceeds the limit of {} {}; {}", fmt::vformat(what, args), value(),
                             unit, remedy));
}

void Set(std::string_view settings) { Values::OfProcess().Set(settings); }

}  // namespace bittrue::limits
