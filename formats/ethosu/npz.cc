#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "formats/dumps/npy.h"
#include "formats/dumps/zip.h"
#include "formats/ethosu/containers.h"

namespace bittrue::ethosu {
namespace {

// The members about quantisation are pickled, and are never read.
class Archive {
 public:
  explicit Archive(ByteSpan file) : members_(ReadZip(file)) {}

  bool Has(const std::string& name) const { return members_.contains(name + ".npy"); }

  // Stored as one string or as an array of bytes.
  Bytes Data(const std::string& name) const {
    const auto [header, file] = Find(name);
    return ToBytes(file.subspan(header.data_offset));
  }

  // The Python core stores an array, and Regor a string.
  bool IsByPythonCore() const { return Find("cmd_data").first.type.has_value(); }

  // An empty list has a float type.
  std::vector<int64_t> Integers(const std::string& name) const {
    const npy::Header header = Find(name).first;
    const Bytes data = AtPlace(name, [&] { return npy::ReadValues(header, Find(name).second); });
    if (data.empty()) return {};
    const ElementType type = header.type.value_or(ElementType::kFloat32);
    Require(type != ElementType::kFloat32, "expected integers in {}, found {}", name,
            header.type_name);
    std::vector<int64_t> values(data.size() / SizeOf(type));
    for (size_t i = 0; i < values.size(); ++i) values[i] = LoadInteger(type, data.data(), i);
    return values;
  }

  int64_t Integer(const std::string& name) const {
    const std::vector<int64_t> values = Integers(name);
    Require(values.size() == 1, "expected one number in {}, found {}", name, values.size());
    return values[0];
  }

  int Region(const std::string& role, int usual) const {
    const std::string name = role + "_region";
    return Has(name) ? AtPlace(name, [&] { return CheckedRegion(Integer(name)); }) : usual;
  }

  std::vector<PlacedTensor> Tensors(const std::string& role) const {
    if (role == "variable" && !Has("variable_offset")) return {};
    const std::vector<int64_t> offsets = Integers(role + "_offset");
    const std::vector<int64_t> regions = Integers(role + "_region");
    const std::vector<int64_t> sizes = Integers(role + "_elem_size");
    const std::vector<int64_t> shapes = Integers(role + "_shape");
    const ptrdiff_t count = std::ssize(offsets);
    if (count == 0) return {};
    Require(
        std::ssize(regions) == count && std::ssize(sizes) == count && shapes.size() % count == 0,
        "the lists about each {} differ in length", role);
    std::vector<PlacedTensor> tensors;
    for (ptrdiff_t k = 0, rank = std::ssize(shapes) / count; k < count; ++k) {
      Shape shape = CheckedShape({shapes.begin() + k * rank, shapes.begin() + (k + 1) * rank});
      while (shape.size() > 4 && shape[0] == 1) shape.erase(shape.begin());  // Padding to rank 6.
      tensors.push_back(
          {{fmt::format("{}_{}", role, k), TypeOfSize(sizes[k]), shape}, regions[k], offsets[k]});
    }
    return tensors;
  }

 private:
  std::pair<npy::Header, ByteSpan> Find(const std::string& name) const {
    Require(Has(name), "expected Vela's raw output, found an archive without {}.npy", name);
    const ByteSpan member = members_.at(name + ".npy");
    const npy::Header header = AtPlace(name, [&] { return npy::ReadHeader(member); });
    return {header, member};
  }

  std::map<std::string, Bytes> members_;
};

}  // namespace

bool IsNpz(ByteSpan file) {
  return AsText(file).starts_with("PK\3\4") && Contains(AsText(file), "cmd_data");
}

BareStream ReadNpz(ByteSpan file) {
  const Archive archive(file);
  BareStream stream{archive.Data("cmd_data"),    archive.Data("weight_data"),
                    archive.Region("weight", 0), {},
                    archive.Tensors("input"),    archive.Tensors("output"),
                    archive.Tensors("variable"), !archive.IsByPythonCore()};
  for (const auto& [name, usual] :
       {std::pair<std::string, int>{"scratch", 1}, {"scratch_fast", 2}}) {
    const int64_t bytes = archive.Integer(name + "_shape");
    Require(bytes >= 0, "expected a size in {}_shape, found {}", name, bytes);
    if (bytes == 0) continue;  // Its region is then any number.
    int64_t& size = stream.region_bytes[archive.Region(name, usual)];
    size = std::max(size, bytes);
  }
  return stream;
}

}  // namespace bittrue::ethosu
