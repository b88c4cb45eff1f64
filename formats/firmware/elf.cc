#include <gelf.h>

#include <map>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "formats/firmware/image.h"

namespace bittrue::firmware {
namespace {

class ElfReader {
 public:
  explicit ElfReader(ByteSpan file) : file_(file), copy_(file.begin(), file.end()) {
    static const unsigned kVersion = elf_version(EV_CURRENT);
    if (kVersion != EV_NONE) elf_.reset(elf_memory(copy_.data(), copy_.size()));
    Expect(elf_ && gelf_getehdr(elf_.get(), &header_) != nullptr);
    // The library takes a table that is cut off for an empty one.
    Expect(header_.e_shoff + uint64_t{header_.e_shnum} * header_.e_shentsize <= file.size());
  }

  Image Read() {
    std::vector<Elf_Scn*> symbol_tables;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
      const GElf_Shdr header = HeaderOf(section);
      if (header.sh_type == SHT_SYMTAB) symbol_tables.push_back(section);
      if (header.sh_type != SHT_PROGBITS || (header.sh_flags & SHF_ALLOC) == 0) continue;
      parts_[elf_ndxscn(section)] = image_.parts.size();
      AddPart(header.sh_offset, header.sh_size, header.sh_addr);
    }
    if (!symbol_tables.empty()) ReadSymbols(symbol_tables[0]);
    if (image_.parts.empty()) ReadSegments();
    return std::move(image_);
  }

 private:
  static void Expect(bool sound) {
    Require(sound, "expected a whole ELF file, found one that is truncated or damaged");
  }

  static GElf_Shdr HeaderOf(Elf_Scn* section) {
    GElf_Shdr header{};
    Expect(gelf_getshdr(section, &header) != nullptr);
    return header;
  }

  void AddPart(uint64_t offset, uint64_t bytes, uint64_t address) {
    Expect(offset <= file_.size() && bytes <= file_.size() - offset);
    total_bytes_ += bytes;
    Expect(total_bytes_ <= 2 * file_.size());
    image_.parts.push_back({file_.subspan(offset, bytes), address});
  }

  // All that a stripped image still has.
  void ReadSegments() {
    for (int index = 0; index < header_.e_phnum; ++index) {
      GElf_Phdr segment{};
      Expect(gelf_getphdr(elf_.get(), index, &segment) != nullptr);
      if (segment.p_type == PT_LOAD) AddPart(segment.p_offset, segment.p_filesz, segment.p_vaddr);
    }
  }

  void ReadSymbols(Elf_Scn* table) {
    constexpr size_t kLongestName = 1024;
    const GElf_Word names = HeaderOf(table).sh_link;
    Elf_Data* data = elf_getdata(table, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; data != nullptr && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const auto part = parts_.find(symbol.st_shndx);
      const int type = GELF_ST_TYPE(symbol.st_info);
      if (part == parts_.end() || (type != STT_OBJECT && type != STT_NOTYPE)) continue;
      const Image::Part& holder = image_.parts[part->second];
      const uint64_t offset = symbol.st_value - (header_.e_type == ET_REL ? 0 : holder.address);
      const char* name = elf_strptr(elf_.get(), names, symbol.st_name);
      // Arm's tools mark the start of data with "$d".
      if (name == nullptr || name[0] == '$' || offset >= holder.data.size()) continue;
      image_.symbols.push_back({std::string(name, strnlen(name, kLongestName)), part->second,
                                offset,
                                std::min<uint64_t>(symbol.st_size, holder.data.size() - offset)});
    }
  }

  ByteSpan file_;
  std::vector<char> copy_;  // The library may write to what it reads.
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
  GElf_Ehdr header_{};
  Image image_{Image::Form::kElf};
  std::map<size_t, size_t> parts_;  // By section.
  uint64_t total_bytes_ = 0;
};

}  // namespace

bool IsElf(ByteSpan file) { return AsText(file).starts_with(ELFMAG); }

Image ReadElf(ByteSpan file) { return ElfReader(file).Read(); }

}  // namespace bittrue::firmware
