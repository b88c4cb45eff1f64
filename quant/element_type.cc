#include "quant/element_type.h"

#include <array>
#include <limits>

#include "base/bytes.h"

namespace bittrue {
namespace {

struct Traits {
  std::string_view name;
  size_t size;
  Range range;
};

template <class T>
constexpr Traits Integer(std::string_view name) {
  return {name, sizeof(T), {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}};
}

// In the order of the enumeration.
constexpr std::array kTraits = {
    Integer<int8_t>("int8"),     Integer<uint8_t>("uint8"), Integer<int16_t>("int16"),
    Integer<uint16_t>("uint16"), Integer<int32_t>("int32"), Integer<uint32_t>("uint32"),
    Integer<int64_t>("int64"),   Integer<bool>("bool"),     Traits{"float32", sizeof(float), {}}};

}  // namespace

std::string_view Name(ElementType type) { return kTraits[static_cast<size_t>(type)].name; }
size_t SizeOf(ElementType type) { return kTraits[static_cast<size_t>(type)].size; }
Range RangeOf(ElementType type) { return kTraits[static_cast<size_t>(type)].range; }

int64_t LoadInteger(ElementType type, const void* data, size_t index) {
  return VisitType(type, [&]<class T>(T) { return static_cast<int64_t>(LoadAt<T>(data, index)); });
}

double LoadReal(ElementType type, const void* data, size_t index) {
  return VisitType(type, [&]<class T>(T) { return static_cast<double>(LoadAt<T>(data, index)); });
}

void StoreInteger(ElementType type, void* data, size_t index, int64_t value) {
  VisitType(type, [&]<class T>(T) {
    const auto stored = static_cast<T>(value);
    std::memcpy(static_cast<uint8_t*>(data) + index * sizeof(T), &stored, sizeof(T));
  });
}

}  // namespace bittrue
