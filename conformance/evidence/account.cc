#include "conformance/evidence/account.h"

#include <fmt/core.h>

#include <array>

namespace bittrue {

std::string Location::ToString() const {
  return line == 0 ? file : fmt::format("{}:{}", file, line);
}

void Account::AddNoise(Location location, std::string reason) {
  items.push_back({Use::kNoise, std::move(location), std::move(reason)});
}

void Account::AddUnread(Location location, std::string reason) {
  items.push_back({Use::kUnread, std::move(location), std::move(reason)});
}

void Account::Append(Account other) {
  const auto append = [](auto& to, auto& from) {
    to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
  };
  append(items, other.items);
  append(failures, other.failures);
  append(gaps, other.gaps);
  append(transcripts, other.transcripts);
  noise_lines += other.noise_lines;
}

std::vector<const Account::Item*> Account::With(Use use) const {
  std::vector<const Item*> found;
  for (const Item& item : items) {
    if (item.use == use) found.push_back(&item);
  }
  return found;
}

std::string_view Name(Account::Use use) {
  constexpr std::array<std::string_view, 3> kNames = {"used", "noise", "unread"};
  return kNames[static_cast<size_t>(use)];
}

}  // namespace bittrue
