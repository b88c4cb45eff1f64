#include "formats/firmware/embedded.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "formats/dumps/text_numbers.h"
#include "formats/ethosu/payload.h"
#include "formats/executorch/reader.h"
#include "formats/tflite/reader.h"

namespace bittrue::firmware {
namespace {

using Kind = EmbeddedModel::Kind;

struct Mark {
  std::string_view text;
  size_t offset;  // From the model's start.
  Kind kind;
};
constexpr std::array<Mark, 4> kMarks = {{{"TFL3", 4, Kind::kTflite},
                                         {"ET12", 4, Kind::kExecuTorch},
                                         {"COP1", 0, Kind::kCommandStream},
                                         {"COP2", 0, Kind::kCommandStream}}};

// A runtime holds the identifiers too, to check models with. Before them stands no offset of a root
// table, which has a short table of offsets.
bool HasRootTable(ByteSpan bytes) {
  const int64_t root = LoadAt<uint32_t>(bytes.data());
  if (root < 8 || root % 4 != 0 || root > 1 << 16 || root + 4 > std::ssize(bytes)) return false;
  const auto back = LoadAt<int32_t>(&bytes[root]);
  if (back == -1 && root <= 64) return true;  // Erased flash follows the start of a model.
  const int64_t offsets = root - back;
  if (offsets < 8 || offsets % 2 != 0) return false;
  return offsets + 2 > std::ssize(bytes) || LoadAt<uint16_t>(&bytes[offsets]) <= 64;
}

size_t StreamSize(ByteSpan bytes) {
  const size_t size = ethosu::PayloadSize(bytes);
  const bool stops = size >= 4 && LoadAt<uint16_t>(&bytes[size - 4]) == 0;
  return stops ? size : 0;
}

size_t FlatBufferSize(Kind kind, ByteSpan bytes) {
  // FlatBuffers reads its fields in place.
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % 8 == 0;
  const Bytes copy = is_aligned ? Bytes() : ToBytes(bytes);
  return (kind == Kind::kTflite ? tflite::StoredSize : executorch::StoredSize)(is_aligned ? bytes
                                                                                          : copy);
}

class ModelFinder {
 public:
  explicit ModelFinder(const Image& image) : image_(image) {
    for (const Image::Symbol& symbol : image.symbols)
      symbols_.emplace(std::pair(symbol.part, symbol.offset), &symbol);
  }

  std::vector<EmbeddedModel> Find() {
    for (size_t part = 0; part < image_.parts.size(); ++part) {
      if (const Image::Part& holder = image_.parts[part]; holder.is_unread)
        models_.push_back({.kind = Kind::kUnreadArray, .line = holder.line, .fault = holder.fault});
      const std::string_view text = AsText(image_.parts[part].data);
      std::map<size_t, Kind> starts;
      for (const Mark& mark : kMarks) {
        for (size_t at = mark.offset; (at = text.find(mark.text, at)) != std::string::npos; ++at) {
          starts.emplace(at - mark.offset, mark.kind);
          limits::kOperators.Check(starts.size(), "the number of models' identifiers");
        }
      }
      size_t last_start = 0, end = 0;
      for (const auto& [start, kind] : starts) {
        const size_t count = models_.size();
        const size_t size = start < end ? 0 : Take(part, start, kind);
        if (models_.size() == count) continue;
        // One array may hold several models.
        if (end > 0 && last_start + models_[count - 1].content.size() > start)
          models_[count - 1].content.resize(end - last_start);
        last_start = start;
        end = start + size;
      }
    }
    std::ranges::stable_sort(models_, {}, &EmbeddedModel::line);
    return std::move(models_);
  }

 private:
  // Returns its size.
  size_t Take(size_t part, size_t start, Kind kind) {
    const Image::Part& holder = image_.parts[part];
    const ByteSpan rest = holder.data.subspan(start);
    const bool is_array = image_.form == Image::Form::kSource;
    const bool is_stream = kind == Kind::kCommandStream;
    size_t size = is_stream ? StreamSize(rest) : 0;
    if (!(is_array && start == 0) && (is_stream ? size == 0 : !HasRootTable(rest))) return 0;
    limits::kEmbeddedModels.Check(models_.size() + 1, "the number of models");
    if (!is_stream) size = FlatBufferSize(kind, rest);

    EmbeddedModel& model = models_.emplace_back(EmbeddedModel{.kind = kind, .line = holder.line});
    if (!is_array) model.address = holder.address + start;
    size_t stated = 0;
    for (auto [symbol, end] = symbols_.equal_range({part, start}); symbol != end; ++symbol) {
      if (symbol->second->name.empty() && !is_array) continue;
      // A linker script's marks have no size.
      const bool is_own = symbol->second->bytes > 0;
      model.names.insert(is_own ? model.names.begin() : model.names.end(), symbol->second->name);
      stated = std::max(stated, symbol->second->bytes);
    }
    if (!holder.fault.empty()) {
      model.fault = holder.fault;
    } else if (size == 0 || (stated > 0 && stated + 3 < size)) {
      model.fault = "it is truncated or damaged";
    } else {
      model.content = ToBytes(rest.first(stated > 0 && !is_stream ? stated : size));
    }
    // The stream in a damaged model is no model of its own.
    return model.fault.empty() ? size : is_array ? rest.size() : stated;
  }

  const Image& image_;
  std::multimap<std::pair<size_t, size_t>, const Image::Symbol*> symbols_;
  std::vector<EmbeddedModel> models_;
};

std::optional<uint64_t> AddressIn(std::string_view choice) {
  const std::optional<TextNumber> number = ParseTextNumber(choice);
  return number && number->hex_digits > 0 ? std::optional<uint64_t>(number->whole) : std::nullopt;
}

// C++ stores app::model as _ZN3app5modelE, with an L before the last length if it is not external.
bool IsMangled(std::string_view name, std::string_view plain) {
  size_t at = name.starts_with("_Z") ? 0 : std::string::npos;
  for (size_t start = 0, end = 0; end < plain.size() && at != std::string::npos; start = end + 2) {
    end = std::min(plain.find("::", start), plain.size());
    at = name.find(fmt::format("{}{}", end - start, plain.substr(start, end - start)), at);
  }
  return at != std::string::npos && !plain.empty();
}

// The items with exactly that name, or else those whose name contains it.
template <class Item, class NamesOf>
std::vector<const Item*> Named(const std::vector<Item>& items, std::string_view choice,
                               NamesOf names_of) {
  std::vector<const Item*> equal, containing;
  for (const Item& item : items) {
    const std::vector<std::string> names = names_of(item);
    const auto contains = [&](const std::string& n) { return Contains(n, choice); };
    const auto is_it = [&](const std::string& name) {
      return name == choice || IsMangled(name, choice);
    };
    if (std::ranges::any_of(names, is_it)) equal.push_back(&item);
    if (std::ranges::any_of(names, contains)) containing.push_back(&item);
  }
  return equal.empty() ? containing : equal;
}

std::string Abridged(std::vector<std::string> entries) {
  constexpr size_t kMost = 12;
  if (entries.size() <= kMost) return entries.empty() ? "none" : Join(entries, "; ");
  entries.resize(kMost);
  return Join(entries, "; ") + "; and more";
}

}  // namespace

std::string EmbeddedModel::Place() const {
  const std::string place =
      address ? fmt::format("at 0x{:X}", *address) : fmt::format("on line {}", line);
  return names.empty() || names[0].empty() ? place
                                           : fmt::format("'{}' {}", Printable(names[0]), place);
}

std::string_view Name(Kind kind) {
  return std::array{"TFLite model", "ExecuTorch program", "command stream",
                    "array"}[static_cast<size_t>(kind)];
}

bool MayHoldModel(ByteSpan bytes) {
  return std::ranges::any_of(kMarks,
                             [&](const Mark& mark) { return Contains(AsText(bytes), mark.text); });
}

std::vector<EmbeddedModel> FindModels(const Image& image) { return ModelFinder(image).Find(); }

const EmbeddedModel& ChooseModel(const std::vector<EmbeddedModel>& models,
                                 std::string_view choice) {
  const std::optional<int64_t> position = ParseInteger(choice);
  const std::optional<uint64_t> address = AddressIn(choice);
  std::vector<const EmbeddedModel*> chosen;
  std::vector<std::string> entries;
  for (const EmbeddedModel& model : models) {
    if (choice.empty() || position == std::ssize(entries) || (address && address == model.address))
      chosen.push_back(&model);
    entries.push_back(fmt::format("{}: {} {}", entries.size(), Name(model.kind), model.Place()));
  }
  if (!choice.empty() && !position && !address)
    chosen = Named(models, choice, [](const EmbeddedModel& model) { return model.names; });
  Require(chosen.size() == 1 || !choice.empty(), "it holds {} models; pick one with --embedded. {}",
          models.size(), Abridged(entries));
  Require(chosen.size() == 1, "expected one model for --embedded {}, found {}. It holds {}",
          Printable(choice), chosen.size(), Abridged(entries));
  const EmbeddedModel& model = *chosen[0];
  Require(model.fault.empty(), "the {} {}: {}", Name(model.kind), model.Place(), model.fault);
  return model;
}

Bytes ChooseData(const Image& image, std::string_view choice, std::string_view option) {
  const bool has_arrays = image.form == Image::Form::kSource;
  const std::optional<uint64_t> address = AddressIn(choice);
  if (address || (choice.empty() && !has_arrays)) {
    for (const Image::Part& part : image.parts) {
      const uint64_t offset = address.value_or(part.address) - part.address;
      const bool fits = address ? !has_arrays && offset < part.data.size()
                                : image.parts.size() == 1 && image.form != Image::Form::kElf;
      if (fits) return ToBytes(part.data.subspan(offset));
    }
    Fail("expected the name or the address of an array in it for {}, found {}", option,
         choice.empty() ? "none" : Printable(choice) + ", where it holds nothing");
  }
  std::vector<Image::Symbol> arrays;
  std::vector<std::string> names;
  for (const Image::Symbol& symbol : image.symbols) {
    if (symbol.bytes == 0 ||
        ethosu::IsPayload(image.parts[symbol.part].data.subspan(symbol.offset)))
      continue;
    arrays.push_back(symbol);
    names.push_back(Printable(symbol.name));
  }
  const auto chosen =
      Named(arrays, choice, [](const Image::Symbol& s) { return std::vector{s.name}; });
  for (const Image::Part& part : image.parts)
    Require(!part.is_unread || !choice.empty(), "the array on line {}: {}", part.line, part.fault);
  Require(chosen.size() == 1, "expected one array{}, found {}. Name one with {}: {}",
          choice.empty() ? "" : fmt::format(" named '{}'", Printable(choice)), chosen.size(),
          option, Abridged(names));
  const Image::Part& part = image.parts[chosen[0]->part];
  Require(part.fault.empty(), "{}", part.fault);
  return ToBytes(part.data.subspan(chosen[0]->offset, chosen[0]->bytes));
}

}  // namespace bittrue::firmware
