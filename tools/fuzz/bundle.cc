#include "tools/fuzz/bundle.h"

#include <zip.h>

#include <algorithm>
#include <fstream>

#include "base/error.h"

namespace bittrue::fuzz {
namespace {

constexpr size_t kLargestFile = 1 << 20;

void AppendCount(Bytes& packed, size_t count) {
  for (int byte = 0; byte < 4; ++byte) packed.push_back(static_cast<uint8_t>(count >> 8 * byte));
}

size_t TakeCount(ByteSpan& rest) {
  const size_t count = rest.size() < 4 ? 0 : LoadAt<uint32_t>(rest.data());
  rest = rest.subspan(std::min<size_t>(rest.size(), 4));
  return count;
}

bool IsSafe(const std::string& name) {
  const auto plain = [](unsigned char c) { return c > ' ' && c < 127; };
  return !name.empty() && name.size() < 200 && !name.starts_with('/') && !name.ends_with('/') &&
         name.find("..") == std::string::npos && std::all_of(name.begin(), name.end(), plain);
}

void AddMember(const Path& path, ByteSpan data) {
  zip_t* archive = zip_open(path.parent_path().c_str(), ZIP_CREATE, nullptr);
  Require(archive != nullptr, "cannot write {}", path.string());
  zip_source_t* source = zip_source_buffer(archive, data.data(), data.size(), 0);
  const int64_t index = zip_file_add(archive, path.filename().c_str(), source, 0);
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  Require(zip_close(archive) == 0, "cannot write {}", path.string());
}

}  // namespace

Bytes Pack(const Bundle& files) {
  const std::string gap(32, '\0');
  Bytes packed;
  for (const auto& [name, data] : files) {
    packed.insert(packed.end(), name.c_str(), name.c_str() + name.size() + 1);
    std::string_view rest = AsText(data);
    for (size_t zeros = 1; zeros > 0;) {
      const size_t literal = std::min(rest.find(gap), rest.size());
      AppendCount(packed, literal);
      packed.insert(packed.end(), rest.begin(), rest.begin() + literal);
      rest.remove_prefix(literal);
      for (zeros = 0; rest.substr(zeros).starts_with(gap);) zeros += gap.size();
      AppendCount(packed, zeros);
      rest.remove_prefix(zeros);
    }
  }
  return packed;
}

Bundle Unpack(ByteSpan packed) {
  Bundle files;
  for (size_t end = 0; (end = AsText(packed).find('\0')) != std::string_view::npos;) {
    const std::string name(AsText(packed.first(end)));
    packed = packed.subspan(end + 1);
    Bytes data;
    for (size_t zeros = 1; zeros > 0;) {
      const size_t literal = TakeCount(packed);
      if (literal > packed.size()) return files;
      data.insert(data.end(), packed.data(), packed.data() + literal);
      packed = packed.subspan(literal);
      zeros = TakeCount(packed);
      if (data.size() + zeros > kLargestFile) return files;
      data.resize(data.size() + zeros);
    }
    if (IsSafe(name)) files[name] = std::move(data);
  }
  return files;
}

void WriteBundle(const Bundle& files, const Path& folder) {
  for (const auto& [name, data] : files) {
    if (name == kCaseEntry) continue;
    const Path path = folder / name;
    const bool member = path.parent_path().extension() == ".npz";
    create_directories((member ? path.parent_path() : path).parent_path());
    if (member) {
      AddMember(path, data);
    } else {
      // Not WriteFile(), which takes care that a fuzzer has no time for.
      std::ofstream(path, std::ios::binary) << AsText(data);
    }
  }
}

}  // namespace bittrue::fuzz
