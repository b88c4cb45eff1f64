// Choices that are the same on every compiler and standard library. The standard fixes the engine's
// sequence but not its distributions, so none is used. Never draw twice in one call's arguments or
// around one operator: their order is unspecified.
#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "quant/element_type.h"

namespace bittrue {

class Random {
 public:
  // FNV-1a of the text.
  explicit Random(std::string_view seed) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char c : seed) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
    engine_.seed(hash);
  }

  // Both ends are included.
  int64_t Within(Range range) {
    const auto count = static_cast<uint64_t>(range.max - range.min) + 1;
    return range.min + static_cast<int64_t>(static_cast<__uint128_t>(engine_()) * count >> 64);
  }
  int Int(int min, int max) { return static_cast<int>(Within({min, max})); }
  size_t Index(size_t count) { return Within({0, static_cast<int64_t>(count) - 1}); }
  bool OneIn(int count) { return Int(1, count) == 1; }
  double Real(double min, double max) {
    return min + (max - min) * 0x1p-53 * static_cast<double>(engine_() >> 11);
  }

  template <class T>
  void Shuffle(std::vector<T>& values) {
    for (size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[Index(i)]);
  }

 private:
  std::mt19937_64 engine_;
};

// The choices of case `number` in a family. Each named choice is dealt from a shuffled deck, so a
// family has every value about equally often, in changing company.
class Chooser {
 public:
  Chooser(std::string family, int number)
      : family_(std::move(family)), number_(number), random_(family_ + std::to_string(number)) {}

  int Pick(std::string_view name, std::initializer_list<int> values) {
    const int value = values.begin()[Deal(name, values.size())];
    Record(name, std::to_string(value));
    return value;
  }
  std::string_view Pick(std::string_view name, std::initializer_list<const char*> words) {
    const std::string_view word = words.begin()[Deal(name, words.size())];
    Record(name, word);
    return word;
  }
  bool Flag(std::string_view name) { return Pick(name, {"no", "yes"}) == "yes"; }

  Random& random() { return random_; }
  // "stride 2, padding same"
  const std::string& choices() const { return choices_; }

 private:
  size_t Deal(std::string_view name, size_t count) const {
    std::vector<size_t> deck(count);
    for (size_t i = 0; i < count; ++i) deck[i] = i;
    Random(family_ + std::string(name) + std::to_string(number_ / count)).Shuffle(deck);
    return deck[number_ % count];
  }
  void Record(std::string_view name, std::string_view value) {
    choices_.append(choices_.empty() ? "" : ", ").append(name).append(" ").append(value);
  }

  std::string family_;
  size_t number_;
  Random random_;
  std::string choices_;
};

}  // namespace bittrue
