#include "base/manifest.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace bittrue {
namespace {

std::string WithoutBlanks(std::string_view text) {
  std::string rest(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  std::erase_if(rest, [](unsigned char c) { return std::isspace(c) != 0; });
  return rest;
}

// A line end in a name must not start another entry.
std::string KeyOf(const Path& name) { return Printable(name.lexically_normal().string()); }

}  // namespace

bool IsEmptyOrOpensWith(const Path& path, std::string_view opening) {
  // "new/../a.log" exists only once its folder has been made.
  std::error_code unreadable;
  const Path place = exists(path, unreadable) ? path : weakly_canonical(path, unreadable);
  if (!exists(place, unreadable)) return true;
  const InputFile file(place);
  std::string head = WithoutBlanks(AsText(file.Head(opening.size() + 100)));
  // A character that was cut in two would make fnmatch fail.
  while (!head.empty() && static_cast<uint8_t>(head.back()) >= 0x80) head.pop_back();
  return file.size() == 0 ||
         fnmatch((WithoutBlanks(opening) + "*").c_str(), head.c_str(), FNM_EXTMATCH) == 0;
}

void RequireReplaceable(const Path& path, std::string_view opening, bool force) {
  InFile(path.string(), [&] {
    Require(force || IsEmptyOrOpensWith(path, opening),
            "expected a new or empty file, or an earlier one of this kind that bittrue wrote; "
            "choose another name, or give --force to replace it");
  });
}

Manifest::Manifest(Path folder, const Path& only) : folder_(std::move(folder)) {
  if (std::error_code absent; !is_regular_file(folder_ / kName, absent)) return;
  const Bytes file = ReadFile(folder_ / kName);
  const std::string ending = KeyOf(only);
  for (std::string_view rest = AsText(file); !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    const std::string_view line = rest.substr(0, end - (end > 0 && rest[end - 1] == '\r' ? 1 : 0));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (line.starts_with('#') || !line.ends_with(ending)) continue;
    const size_t first = line.find(' '), second = line.find(' ', first + 1);
    if (second == std::string_view::npos) continue;
    const Path name = line.substr(second + 1);
    if (name.is_absolute() || std::ranges::count(name, "..") > 0) continue;
    Set(name, std::string(line.substr(first + 1, second - first - 1)),
        std::string(line.substr(0, first)));
  }
}

bool Manifest::Has(const Path& name, std::string_view command) const {
  const auto entry = entries_.find(KeyOf(name));
  return entry != entries_.end() && entry->second.command == command;
}

bool Manifest::IsUnchanged(const Path& name, std::string_view command) const {
  std::error_code absent;
  const auto entry = entries_.find(KeyOf(name));
  const Path path = folder_ / name;
  if (entry == entries_.end() || entry->second.command != command ||
      !is_regular_file(symlink_status(path, absent)))
    return false;
  constexpr size_t kSha256Digits = 64;
  const std::string& hash = entry->second.hash;
  return hash == (hash.size() == kSha256Digits ? Sha256OfFile(path) : Xxh128OfFile(path));
}

std::vector<Path> Manifest::Names(std::string_view command) const {
  std::vector<Path> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.command == command) names.emplace_back(name);
  }
  return names;
}

void Manifest::Set(const Path& name, const std::string& command, const std::string& xxh128) {
  entries_[KeyOf(name)] = {xxh128, command};
}

void Manifest::Forget(const Path& name) { entries_.erase(KeyOf(name)); }

void Manifest::ForgetMissingFiles() {
  std::error_code absent;
  std::erase_if(entries_,
                [&](const auto& entry) { return !exists(folder_ / entry.first, absent); });
}

std::string Manifest::Text() const {
  std::string text = "# Written by bittrue: XXH128, command, file\n";
  for (const auto& [name, entry] : entries_)
    text += fmt::format("{} {} {}\n", entry.hash, entry.command, name);
  return text;
}

}  // namespace bittrue
