// Two operations on lists that the standard library gains only with C++23.
#pragma once

#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

namespace bittrue {

template <class T, class Items>
void Append(std::vector<T>& list, const Items& items) {
  list.insert(list.end(), std::begin(items), std::end(items));
}

// What `convert`, which may be a member, gives for each item in turn.
template <class Items, class Convert>
auto Mapped(const Items& items, Convert convert) {
  std::vector<std::decay_t<std::invoke_result_t<Convert, decltype(*std::begin(items))>>> list;
  list.reserve(std::size(items));
  for (const auto& item : items) list.push_back(std::invoke(convert, item));
  return list;
}

}  // namespace bittrue
