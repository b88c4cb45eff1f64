#include "tools/api/commands/option.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <type_traits>

#include "base/error.h"
#include "base/text.h"
#include "quant/tensor.h"

namespace bittrue::commands {
namespace {

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;
template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

template <class T>
constexpr ValueType ValueTypeOf() {
  using enum ValueType;
  if constexpr (std::is_same_v<T, std::optional<int64_t>>) {
    return kSize;
  } else if constexpr (std::is_same_v<T, std::vector<api::Shape>>) {
    return kShape;
  } else if constexpr (kIsList<T> || kIsOptional<T>) {
    return ValueTypeOf<typename T::value_type>();
  } else {
    return std::is_same_v<T, bool>                                 ? kSwitch
           : std::is_unsigned_v<T>                                 ? kUnsigned
           : std::is_integral_v<T>                                 ? kInteger
           : std::is_floating_point_v<T>                           ? kReal
           : std::is_same_v<T, std::string>                        ? kText
           : std::is_same_v<T, std::map<std::string, std::string>> ? kFileByFormat
                                                                   : kArray;
  }
}

// Whole numbers are decimal, even with the leading zeros of a file's name, unless they have 0x.
template <class T>
void StoreWord(const std::string& word, const std::string& name, T& field) {
  using enum ValueType;
  constexpr ValueType kType = ValueTypeOf<T>();
  [[maybe_unused]] char* end = nullptr;
  if constexpr (kType == kSize) {
    field = ParseSize(word, name);
  } else if constexpr (kType == kShape) {
    const Shape shape = ParseShape(word);
    field.emplace_back(shape.begin(), shape.end());
  } else if constexpr (kType == kFileByFormat) {
    field[name.substr(2)] = word;
  } else if constexpr (kType == kSwitch || kType == kArray) {
    Fail("{} takes no word", name);
  } else if constexpr (kIsList<T>) {
    StoreWord(word, name, field.emplace_back());
  } else if constexpr (kIsOptional<T>) {
    StoreWord(word, name, field.emplace());
  } else if constexpr (kType == kText) {
    field = word;
  } else if constexpr (kType == kReal) {
    field = static_cast<T>(std::strtold(word.c_str(), &end));
    Require(!word.empty() && *end == 0, "expected a number for {}, found '{}'", name,
            Printable(word));
  } else {
    errno = 0;
    const int64_t number =
        std::strtoll(word.c_str(), &end, word.find_first_of("xX") == std::string::npos ? 10 : 16);
    Require(!word.empty() && *end == 0, "expected a whole number for {}, found '{}'", name,
            Printable(word));
    Require(errno == 0 && std::in_range<T>(number), "{} is out of range for {}", Printable(word),
            name);
    field = static_cast<T>(number);
  }
}

// To repeat the default is to leave the option out: a program's request cannot tell the two apart.
bool IsGiven(const Field& field, const Field& standard) {
  const auto differs = [&]<class T>(T* value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return *value != *std::get<T*>(standard);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return !value->empty() && Lowercase(*value) != *std::get<T*>(standard);
    } else if constexpr (kIsOptional<T>) {
      return value->has_value();
    } else {
      return !value->empty();
    }
  };
  return std::visit(differs, field);
}

void RequireInRange(const Option& option) {
  const auto [least, most] = *option.range;
  const auto* plain = std::get_if<int*>(&option.field);
  const int value =
      plain != nullptr ? **plain : std::get<std::optional<int>*>(option.field)->value_or(least);
  Require(value >= least && value <= most, "expected {} to {} for {}, found {}", least, most,
          option.name(), value);
}

void RequireChoice(const Option& option) {
  const std::string& word = *std::get<std::string*>(option.field);
  const std::vector<std::string> choices = option.choices();
  Require(word.empty() || std::ranges::count(choices, Lowercase(word)) > 0,
          "expected one of {} for {}, found '{}'", Join(choices, ", "), option.name(),
          Printable(word));
}

}  // namespace

Option Option::Within(int least, int most) const {
  Option option = *this;
  option.range = {least, most};
  return option;
}

Option Option::OneOf(std::string_view allowed) const {
  Option option = *this;
  option.words = allowed;
  return option;
}

Option Option::InPython(std::string_view type) const {
  Option option = *this;
  option.python_type = type;
  return option;
}

Option Option::OnlyIf(bool applies, std::string_view otherwise) const {
  Option option = *this;
  if (!applies) option.objection = otherwise;
  return option;
}

ValueType Option::type() const {
  return std::visit([]<class T>(T* /*field*/) { return ValueTypeOf<T>(); }, field);
}

bool Option::is_list() const {
  return std::visit([]<class T>(T* /*field*/) { return kIsList<T>; }, field);
}

std::vector<std::string> Option::flags() const {
  return names.starts_with('-') ? SplitCsv(names) : std::vector<std::string>();
}

std::vector<std::string> Option::choices() const {
  return words.empty() ? std::vector<std::string>() : SplitCsv(words);
}

std::string Option::name() const {
  return std::string(names.empty() ? keyword : names.substr(names.rfind(',') + 1));
}

void Option::Store(const std::string& word) const {
  std::visit([&](auto* value) { StoreWord(word, name(), *value); }, field);
}

void RequireValid(const Options& options, const Options& defaults) {
  for (size_t k = 0; k < options.size(); ++k) {
    const Option& option = options[k];
    if (!option.objection.empty() && IsGiven(option.field, defaults[k].field))
      Fail("{} {}", option.name(), option.objection);
    if (option.range) RequireInRange(option);
    if (!option.words.empty()) RequireChoice(option);
  }
}

}  // namespace bittrue::commands
