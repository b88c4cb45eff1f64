#include "formats/dumps/zip.h"

#include <zip.h>

#include <memory>

#include "base/error.h"
#include "base/limits.h"

namespace bittrue {

std::map<std::string, Bytes> ReadZip(ByteSpan file) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    Fail("expected a whole ZIP archive, found {} bytes that are truncated or damaged", file.size());
  }
  std::map<std::string, Bytes> members;
  double unpacked = 0;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    Require(zip_stat_index(archive.get(), index, 0, &entry) == 0, "member {} is damaged", index);
    unpacked += static_cast<double>(entry.size);
    limits::kUnpackedBytes.Check(unpacked, "the unpacked archive");
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
        zip_fopen_index(archive.get(), index, 0), zip_fclose);
    // Asking for one byte more reaches the end, where the checksum is verified.
    Bytes data(entry.size + 1);
    Require(member &&
                std::cmp_equal(zip_fread(member.get(), data.data(), data.size()), entry.size) &&
                zip_fread(member.get(), &data.back(), 1) == 0,
            "the member {} is damaged", entry.name);
    data.pop_back();
    members[entry.name] = std::move(data);
  }
  return members;
}

}  // namespace bittrue
