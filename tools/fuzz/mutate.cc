#include "tools/fuzz/mutate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <random>

#include "base/error.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/writer.h"
#include "tools/fuzz/messages.h"

// libFuzzer's own mutations, which are guided by the comparisons that it has seen.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace bittrue::fuzz {
namespace {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Change(Bundle& files) {
    // The larger of two draws, since small companions have less to go wrong.
    auto file = Any(files);
    if (const auto other = Any(files); other->second.size() > file->second.size()) file = other;
    if (file->first == kCaseEntry) return;
    if (files.size() > 1 && OneIn(200)) {
      files.erase(file);
    } else if (file->first.starts_with("dump/") || file->first.starts_with("traces/")) {
      OneIn(8) ? Rename(files, file) : ChangeFile(file->second);
    } else {
      ChangeFile(file->second);
    }
  }

 private:
  size_t Below(size_t count) { return random_() % count; }
  bool OneIn(size_t count) { return Below(count) == 0; }
  template <class Items>
  auto Any(Items& items) -> decltype(items.begin()) {
    return std::next(items.begin(), static_cast<ptrdiff_t>(Below(items.size())));
  }

  uint32_t Word(uint32_t old) {
    static constexpr std::array<uint32_t, 10> kEdges = {
        0, 1, UINT32_MAX, INT32_MAX, 1U << 31, 0x7F800000, 0x7FC00000, 0x7F7FFFFF, 0x800000, 65535};
    switch (Below(6)) {
      case 0:
        return *Any(kEdges);
      case 1:
        return Below(20);
      case 2:
        return old + Below(9) - 4;
      case 3:
        return (1U << Below(32)) - Below(2);
      case 4:
        return old ^ 1U << Below(32);
      default:
        return OneIn(2) ? -old : old * 2;
    }
  }

  static void ChangeFreely(Bytes& data) {
    const size_t size = data.size();
    data.resize(size + 256);
    data.resize(LLVMFuzzerMutate(data.data(), size, data.size()));
  }

  void ChangeNumber(Bytes& data) {
    static constexpr std::array<std::string_view, 10> kNumbers = {"0",
                                                                  "-1",
                                                                  "2147483647",
                                                                  "4294967296",
                                                                  "9223372036854775807",
                                                                  "-9223372036854775808",
                                                                  "1e308",
                                                                  "nan",
                                                                  "100000",
                                                                  "99999999999999999999"};
    std::string text(AsText(data));
    const size_t first = text.find_first_of("0123456789", Below(text.size()));
    if (first == std::string::npos) return;
    const size_t length = text.find_first_not_of("0123456789", first) - first;
    text.replace(first, length, OneIn(2) ? *Any(kNumbers) : std::to_string(Below(20)));
    data = ToBytes(AsBytes(text));
  }

  void ChangeLine(Bytes& data) {
    std::string text(AsText(data));
    const auto line_start = [&] { return text.rfind('\n', Below(text.size())) + 1; };
    const size_t first = line_start();
    const std::string line = text.substr(first, text.find('\n', first) - first + 1);
    OneIn(2) ? text.insert(line_start(), line) : text.erase(first, line.size());
    data = ToBytes(AsBytes(text));
  }

  void ChangeText(Bytes& data) {
    if (OneIn(3)) return ChangeNumber(data);
    OneIn(4) ? ChangeLine(data) : ChangeFreely(data);
  }

  void Rename(Bundle& files, Bundle::iterator file) {
    const size_t stem = file->first.rfind('/') + 1;
    Bytes name = ToBytes(AsBytes(file->first).subspan(stem));
    ChangeText(name);
    std::erase_if(name, [](uint8_t c) { return c == '/' || c == 0; });
    if (std::all_of(name.begin(), name.end(), [](uint8_t c) { return c == '.'; })) return;
    Bytes data = file->second;
    const std::string path = file->first.substr(0, stem) + std::string(AsText(name));
    if (!OneIn(4)) files.erase(file);
    files[path] = std::move(data);
  }

  // Binary formats hold offsets, so the size stays. Long runs of zeros are mostly unread.
  void ChangeInPlace(std::span<uint8_t> data) {
    size_t at = 0;
    for (int attempt = OneIn(20) ? 1 : 500; attempt > 0; --attempt) {
      at = Below(data.size() / 4) * 4;
      const auto near = data.subspan(at - std::min<size_t>(at, 32));
      if (std::any_of(near.begin(), near.begin() + std::min(std::ssize(near), ptrdiff_t{64}),
                      [](uint8_t byte) { return byte != 0; })) {
        break;
      }
    }
    if (OneIn(3)) {
      const size_t size = std::min<size_t>(data.size() - at, 4 << Below(4));
      LLVMFuzzerMutate(&data[at], size, size);
    } else if (OneIn(4)) {
      // A command's parameter, or a small field of a table.
      const auto half = static_cast<uint16_t>(Word(LoadAt<uint16_t>(&data[at + 2])));
      std::memcpy(&data[at + 2], &half, sizeof(half));
    } else {
      const uint32_t word = OneIn(6) ? LoadAt<uint32_t>(data.data(), Below(data.size() / 4))
                                     : Word(LoadAt<uint32_t>(&data[at]));
      std::memcpy(&data[at], &word, sizeof(word));
    }
  }

  void ChangeTensor(graph::Model& model, graph::Tensor& tensor) {
    Shape& shape = tensor.info.shape;
    std::vector<Affine>& channels = tensor.info.quantization.channels;
    const size_t kind = Below(8);
    if (kind == 0) shape.insert(shape.begin() + static_cast<int>(Below(shape.size() + 1)), 1);
    if (kind == 1 && !shape.empty()) shape.erase(Any(shape));
    if (kind >= 2 && kind <= 3 && !shape.empty())
      *Any(shape) = static_cast<int>(Below(OneIn(2) ? 3 : 40));
    if (kind == 4) tensor.info.type = static_cast<ElementType>(Below(9));
    if (kind == 5) channels.resize(Below(3));
    if (kind == 6 && !channels.empty()) {
      float& scale = Any(channels)->scale;
      scale = OneIn(2) ? std::ldexp(scale, static_cast<int>(Below(81)) - 40)
                       : std::bit_cast<float>(Word(std::bit_cast<uint32_t>(scale)));
    }
    tensor.dynamic.resize(shape.size());
    if (tensor.data.empty() == (kind != 7) || tensor.info.bytes() > 1 << 15) {
      tensor.data = {};
      return;
    }
    Bytes& data = model.storage.emplace_back(ToBytes(tensor.data));
    data.resize(tensor.info.bytes());
    tensor.data = data;
  }

  void ChangeOperator(graph::Operator& op, size_t tensors) {
    std::vector<int>& operands = OneIn(4) ? op.outputs : op.inputs;
    if (operands.empty() || OneIn(4)) return operands.push_back(static_cast<int>(Below(tensors)));
    if (OneIn(4)) return operands.pop_back();
    *Any(operands) = static_cast<int>(Below(tensors + 1)) - 1;
  }

  // A rank or a type changes along with the data's size, which no change of bytes achieves.
  bool ChangeGraph(Bytes& file) {
    try {
      const auto original = tflite::ReadModel(file);
      graph::Model model{original->subgraphs, original->description, original->metadata};
      graph::Subgraph& graph = *Any(model.subgraphs);
      if (graph.tensors.empty() || graph.operators.empty()) return false;
      const bool all = OneIn(4);
      const std::minstd_rand start = random_;
      if (all) {
        // Operands must often agree.
        for (graph::Tensor& tensor : graph.tensors) {
          random_ = start;
          if (tensor.data.empty()) ChangeTensor(model, tensor);
        }
      } else if (OneIn(5)) {
        ChangeOperator(*Any(graph.operators), graph.tensors.size());
      } else {
        ChangeTensor(model, *Any(graph.tensors));
      }
      file = tflite::WriteModel(model);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void ChangeFile(Bytes& data) {
    const std::string_view text = AsText(data);
    if (data.size() < 16 || OneIn(30)) return ChangeFreely(data);
    if (onnx::StartsLikeModel(data) && !OneIn(8) &&
        ChangeOnnxField(
            data, [&] { return random_(); }, [&](uint32_t old) { return Word(old); }))
      return;
    if (text.substr(0, 64).find('\0') == std::string_view::npos) return ChangeText(data);
    if (text.starts_with("\x93NUMPY") && OneIn(2)) return ChangeArrayHeader(data);
    // A payload follows its length.
    if (const size_t payload = text.find("COP"); payload != std::string_view::npos) {
      const size_t length = payload < 4 ? 0 : LoadAt<uint32_t>(&data[payload - 4]);
      if (length >= 4 && length <= data.size() - payload && OneIn(2))
        return ChangeInPlace(std::span(data).subspan(payload, length));
    } else if (tflite::HasIdentifier(data) && OneIn(3) && ChangeGraph(data)) {
      return;
    }
    ChangeInPlace(data);
  }

  void ChangeArrayHeader(Bytes& data) {
    constexpr int kStart = 10;
    const int end = kStart + LoadAt<uint16_t>(&data[kStart - 2]);
    if (end == kStart || end > std::ssize(data)) return;
    Bytes header(data.begin() + kStart, data.begin() + end);
    ChangeText(header);
    const auto length = static_cast<uint16_t>(header.size());
    std::memcpy(&data[kStart - 2], &length, sizeof(length));
    data.insert(data.erase(data.begin() + kStart, data.begin() + end), header.begin(),
                header.end());
  }

  std::minstd_rand random_;
};

}  // namespace

void Mutate(Bundle& files, unsigned seed) {
  if (!files.empty()) Mutator(seed).Change(files);
}

}  // namespace bittrue::fuzz
