#include "formats/dumps/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/text.h"

namespace bittrue::npy {
namespace {

// No header of a plain array is longer.
constexpr size_t kMaxHeaderBytes = (1 << 16) + 12;

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::string_view kHeaderBlanks = " \t\r\n";

// Other writers than NumPy may use any spelling that numpy.dtype takes. "l" has no fixed size.
struct DtypeNames {
  std::string_view code, letter, name;
};
// In the order of ElementType, and then those that no tensor has.
constexpr std::array<DtypeNames, 12> kDtypeNames = {{{"i1", "b", "int8"},
                                                     {"u1", "B", "uint8"},
                                                     {"i2", "h", "int16"},
                                                     {"u2", "H", "uint16"},
                                                     {"i4", "i", "int32"},
                                                     {"u4", "I", "uint32"},
                                                     {"i8", "q", "int64"},
                                                     {"b1", "?", "bool"},
                                                     {"f4", "f", "float32"},
                                                     {"u8", "Q", "uint64"},
                                                     {"f2", "e", "float16"},
                                                     {"f8", "d", "float64"}}};

// The text of a key's value in the header's Python dictionary, from its first character.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  Require(colon != std::string_view::npos, "expected '{}' in the .npy header", key);
  return Trimmed(dictionary.substr(colon + 1), kHeaderBlanks);
}

std::string_view Enclosed(std::string_view value, std::string_view opening,
                          std::string_view closing) {
  const size_t end = value.find_first_of(closing, 1);
  Require(value.find_first_of(opening) == 0 && end != std::string_view::npos,
          "expected a plain array, found the .npy header field {}", value.substr(0, 40));
  return value.substr(1, end - 1);
}

std::vector<int64_t> ReadShape(std::string_view list) {
  std::vector<int64_t> shape;
  while (!Trimmed(list, kHeaderBlanks).empty()) {
    std::string item(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    // Python 2 wrote 3L.
    const int64_t size = ParseInteger(Trimmed(item, " \t\r\nL")).value_or(-1);
    Require(size >= 0, "expected a size in the .npy shape, found '{}'", Snippet(item));
    shape.push_back(size);
  }
  return shape;
}

void ReadType(std::string_view code, Header& header) {
  header.type_name = code;
  header.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto* found = std::ranges::find_if(kDtypeNames, [&](const DtypeNames& type) {
    return code == type.code || code == type.letter || code == type.name;
  });
  if (found == kDtypeNames.end()) return;
  header.type_name = found->name;
  header.element_bytes = found->code[1] - '0';
  const auto type = static_cast<ElementType>(found - kDtypeNames.begin());
  if (type <= ElementType::kFloat32) header.type = type;
}

}  // namespace

bool HasMagic(ByteSpan file) { return AsText(file).starts_with(kMagic); }

Header ReadHeader(ByteSpan file) {
  Require(HasMagic(file), "expected a .npy file, which starts with \\x93NUMPY, found other data");
  Require(file.size() >= 12, "expected a .npy header, found only {} bytes", file.size());
  const int version = file[6];
  Require(version >= 1 && version <= 3 && file[7] == 0,
          "expected .npy version 1.0, 2.0 or 3.0, found {}.{}", version, file[7]);
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? LoadAt<uint16_t>(&file[8]) : LoadAt<uint32_t>(&file[8]);
  Require(length <= file.size() - start, "expected a .npy header of {} bytes, found {}", length,
          file.size() - start);
  const std::string_view dictionary = AsText(file.subspan(start, length));

  Header header;
  ReadType(Enclosed(ValueOf(dictionary, "descr"), "'\"", "'\""), header);
  const std::string_view order = ValueOf(dictionary, "fortran_order");
  header.fortran_order = order.starts_with("True");
  Require(header.fortran_order || order.starts_with("False"),
          "expected True or False for 'fortran_order' in the .npy header, found {}",
          Snippet(order.substr(0, order.find(','))));
  header.shape = ReadShape(Enclosed(ValueOf(dictionary, "shape"), "(", ")"));
  header.data_offset = start + length;
  return header;
}

Header ReadHeader(const InputFile& file, ByteSpan head) {
  const bool is_whole =
      head.size() >= 12 && head[6] == 1 && LoadAt<uint16_t>(&head[8]) <= head.size() - 10;
  return is_whole ? ReadHeader(head) : ReadHeader(file.Head(kMaxHeaderBytes));
}

bool HasAxesOf(std::vector<int64_t> found, Shape expected) {
  const int64_t elements = ElementCount(expected);
  const bool batched = expected.size() > 1 && expected[0] > 1;
  std::erase(found, 1);
  std::erase(expected, 1);
  if (found.size() <= 1 || (found.size() == 2 && found[1] == elements)) return true;
  // Frames may also be joined along the batch axis.
  const size_t exact = expected.size() - (batched ? 1 : 0);
  return found.size() >= expected.size() &&
         std::equal(expected.rbegin(), expected.rbegin() + static_cast<ptrdiff_t>(exact),
                    found.rbegin()) &&
         (!batched || found[found.size() - expected.size()] % expected[0] == 0);
}

std::string Describe(const Header& header) {
  return fmt::format(
      "{} {}", Snippet(header.type_name),
      header.shape.empty() ? "scalar" : fmt::to_string(fmt::join(header.shape, "x")));
}

int64_t CountFrames(const Header& header, size_t data_bytes, const TensorInfo& tensor) {
  if (header.element_bytes == 0) Fail("expected {}, found {}", Describe(tensor), Describe(header));
  auto declared = static_cast<double>(header.element_bytes);
  for (const int64_t size : header.shape) declared *= static_cast<double>(size);
  if (declared != static_cast<double>(data_bytes)) {
    Fail("expected {:.0f} bytes of data for its own header ({}), found {}", declared,
         Describe(header), data_bytes);
  }
  const size_t frame_bytes = tensor.elements() * header.element_bytes;
  const bool whole =
      frame_bytes == 0 ? data_bytes == 0 : data_bytes > 0 && data_bytes % frame_bytes == 0;
  if (!whole || !HasAxesOf(header.shape, tensor.shape))
    Fail("expected {}, or whole frames of it, found {}", Describe(tensor), Describe(header));
  return frame_bytes == 0 ? 1 : static_cast<int64_t>(data_bytes / frame_bytes);
}

Bytes ReadValues(const Header& header, ByteSpan file) {
  const size_t size = header.element_bytes;
  Require(size > 0, "expected an array of numbers, found {}", Snippet(header.type_name));
  const ByteSpan data = file.subspan(header.data_offset);
  auto declared = static_cast<double>(size);
  for (const int64_t length : header.shape) declared *= static_cast<double>(length);
  Require(declared == static_cast<double>(data.size()),
          "expected {:.0f} bytes of data for its own header, found {}", declared, data.size());
  if (!header.fortran_order && !header.big_endian) return ToBytes(data);
  std::vector<int64_t> shape = header.shape;
  std::erase(shape, 1);  // A header may have thousands.
  const size_t count = data.size() / size;
  Bytes result(data.size());
  for (size_t index = 0; index < count; ++index) {
    size_t source = index;
    if (header.fortran_order) {
      // The same coordinates, with the first axis running fastest.
      source = 0;
      size_t rest = index;
      for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        source = source * shape[axis] + rest % shape[axis];
      }
    }
    uint8_t* element = &result[index * size];
    std::copy_n(&data[source * size], size, element);
    if (header.big_endian) std::reverse(element, element + size);
  }
  return result;
}

Bytes WriteHeader(ElementType type, const std::vector<int64_t>& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += fmt::format("{},", size);
  std::string dictionary = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                                       SizeOf(type) == 1 ? '|' : '<',
                                       kDtypeNames[static_cast<size_t>(type)].code, sizes);
  constexpr size_t kStart = 10;
  dictionary.resize(RoundUp<size_t>(kStart + dictionary.size() + 1, 64) - kStart, ' ');
  dictionary.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size() % 256),
                                          static_cast<char>(dictionary.size() / 256)};
  return ToBytes(AsBytes(std::string(kMagic) + version_and_length + dictionary));
}

}  // namespace bittrue::npy
