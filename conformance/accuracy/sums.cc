#include "conformance/accuracy/sums.h"

#include "base/error.h"
#include "base/hash.h"

namespace bittrue::accuracy {
namespace {

// Its number rises whenever a struct that is copied here changes.
constexpr std::string_view kPartStamp = "bittrue accuracy part 1\n";
constexpr size_t kChecksumBytes = 64;

static_assert(sizeof(LossSums) == 80 && sizeof(PredictionSums) == 64, "they have no padding");

template <class T>
void PackValue(const T& value, std::string& packed) {
  static_assert(std::is_trivially_copyable_v<T>);
  packed.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

void PackText(const std::string& text, std::string& packed) {
  PackValue<uint64_t>(text.size(), packed);
  packed += text;
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : rest_(packed) {}

  template <class T>
  T Value() {
    return LoadAt<T>(Take(sizeof(T)).data());
  }
  uint64_t Count() { return Value<uint64_t>(); }
  std::string Text() { return std::string(Take(Count())); }

 private:
  std::string_view Take(size_t bytes) {
    Require(bytes <= rest_.size(), "a part is cut short");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

void Sums::Merge(const Sums& other) {
  for (const auto& [id, from] : other.tensors) {
    TensorSums& to = tensors[id];
    to.cumulative.Merge(from.cumulative);
    to.isolated.Merge(from.isolated);
    to.isolable &= from.isolable;
    if (from.cumulative_map) to.cumulative_map = from.cumulative_map;
    if (from.isolated_map) to.isolated_map = from.isolated_map;
  }
  for (const auto& [k, from] : other.outputs) outputs[k].Merge(from);
  digest = Sha256(AsBytes(digest + other.digest));
}

std::string Part::Pack() const {
  std::string packed;
  PackText(fingerprint, packed);
  PackValue(first_frame, packed);
  PackValue<uint64_t>(chunks.size(), packed);
  for (const Sums& chunk : chunks) {
    PackValue<uint64_t>(chunk.tensors.size(), packed);
    for (const auto& [id, sums] : chunk.tensors) {
      PackValue<int32_t>(id, packed);
      PackValue(sums.cumulative, packed);
      PackValue(sums.isolated, packed);
      PackValue<uint8_t>(sums.isolable ? 1 : 0, packed);
    }
    PackValue<uint64_t>(chunk.outputs.size(), packed);
    for (const auto& [k, sums] : chunk.outputs) {
      PackValue<uint64_t>(k, packed);
      PackValue(sums, packed);
    }
    PackText(chunk.digest, packed);
  }
  PackValue<uint64_t>(watched_hazards.size(), packed);
  for (const size_t k : watched_hazards) PackValue<uint64_t>(k, packed);
  return std::string(kPartStamp) + Sha256(AsBytes(packed)) + packed;
}

Part Part::Unpack(std::string_view packed) {
  const size_t start = kPartStamp.size() + kChecksumBytes;
  Require(
      packed.starts_with(kPartStamp) && packed.size() >= start &&
          packed.substr(kPartStamp.size(), kChecksumBytes) == Sha256(AsBytes(packed.substr(start))),
      "a part is damaged, or comes from another release of bittrue");
  Unpacker from(packed.substr(start));
  Part part{from.Text(), from.Value<int64_t>()};
  for (uint64_t chunks = from.Count(); chunks > 0; --chunks) {
    Sums& chunk = part.chunks.emplace_back();
    for (uint64_t left = from.Count(); left > 0; --left) {
      TensorSums& sums = chunk.tensors[from.Value<int32_t>()];
      sums = {from.Value<LossSums>(), from.Value<LossSums>(), from.Value<uint8_t>() != 0};
    }
    for (uint64_t left = from.Count(); left > 0; --left) {
      PredictionSums& sums = chunk.outputs[from.Count()];
      sums = from.Value<PredictionSums>();
    }
    chunk.digest = from.Text();
  }
  for (uint64_t left = from.Count(); left > 0; --left) part.watched_hazards.push_back(from.Count());
  return part;
}

}  // namespace bittrue::accuracy
