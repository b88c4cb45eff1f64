// The standard format is a series of slices. Each holds Golomb-Rice codes of palette indices and,
// optionally, of the runs of zeros between them. Quotients and remainders are interleaved in
// rounds.

#include <array>
#include <bit>
#include <utility>

#include "base/error.h"
#include "formats/ethosu/weight_order.h"

namespace bittrue::ethosu {
namespace {

// Least significant bit first.
class BitReader {
 public:
  explicit BitReader(ByteSpan bytes) : bytes_(bytes) {}

  size_t remaining() const { return bytes_.size() * 8 - position_; }
  void SkipToByte() { position_ = RoundUp<size_t>(position_, 8); }
  void Seek(size_t bit) { position_ = bit; }

  // At most 24 bits.
  int Take(int count) {
    if (static_cast<size_t>(count) > remaining()) Fail("the weight stream ends inside a slice");
    const size_t byte = position_ / 8;
    uint32_t word = 0;
    if (byte + 4 <= bytes_.size()) {
      word = LoadAt<uint32_t>(&bytes_[byte]);
    } else {
      for (size_t i = byte; i < bytes_.size(); ++i) word |= uint32_t{bytes_[i]} << (8 * (i - byte));
    }
    const auto value = static_cast<int>((word >> (position_ % 8)) & ((1U << count) - 1));
    position_ += count;
    return value;
  }

 private:
  ByteSpan bytes_;
  size_t position_ = 0;
};

int16_t WeightOf(int code) { return static_cast<int16_t>(code % 2 == 0 ? code / 2 : -(code / 2)); }

struct Palette {
  int offset = 0;  // Added to the codes beyond it.
  int size = 0;
  int bits = 0;
  std::array<int, 32> codes{};
};

// One of a slice's two lists of numbers: quotient * 2^bits + remainder.
struct RiceList {
  int wanted = 0;
  int bits = 0;
  std::vector<int> values;  // Completed quotients; the first `whole` have their remainders.
  int whole = 0;
  int open = 0;

  int count() const { return static_cast<int>(values.size()); }
  void Complete() { values.push_back(std::exchange(open, 0)); }
  void ReadRemainders(BitReader& reader, int up_to) {
    for (; whole < std::min(up_to, wanted); ++whole) {
      values[whole] = std::min(values[whole], 1 << 20) << bits | reader.Take(bits);
    }
  }
};

constexpr int kNoRuns = 6;
constexpr int kNoSlice = 7;
constexpr int kFixedWidth = 7;
constexpr int kSlots = 12;

void ReadBody(BitReader& reader, bool fixed_width, bool truncated, RiceList& indices,
              RiceList& runs) {
  for (bool more = true; more;) {
    const int indices_before = indices.count();
    const int runs_before = runs.count();
    const bool has_indices =
        indices_before < indices.wanted && (runs.wanted == 0 || indices_before - runs_before < 8);
    const bool has_runs = runs_before < runs.wanted && indices_before >= runs_before;
    more = has_indices || has_runs;

    const int flags = has_indices && !fixed_width ? reader.Take(kSlots) : 0;
    const int run_slots = !has_runs ? 0 : runs.bits == 3 ? 8 : kSlots;
    for (int slot = 0, ones = reader.Take(run_slots); slot < run_slots; ++slot, ones >>= 1) {
      ones % 2 != 0 ? static_cast<void>(++runs.open) : runs.Complete();
    }
    const int index_slots = !has_indices ? 0 : fixed_width && indices.bits > 5 ? 8 : kSlots;
    int extras = reader.Take(std::popcount(static_cast<unsigned>(flags)));
    for (int slot = 0; slot < index_slots; ++slot) {
      const int flag = (flags >> slot) & 1;
      const int worth = flag + (flag & extras);
      extras >>= flag;
      indices.open += worth;
      if (worth < 2 || truncated) indices.Complete();
    }
    // Remainders lag their quotients by a round.
    indices.ReadRemainders(reader, indices_before);
    runs.ReadRemainders(reader, runs_before);
  }
}

void ReadSlice(BitReader& reader, int run_bits, Palette& palette, size_t limit,
               std::vector<int16_t>& weights) {
  RiceList indices{reader.Take(15) + 1, reader.Take(3)};
  const bool truncated = reader.Take(1) != 0;
  const bool new_palette = reader.Take(1) != 0;
  Require((run_bits <= 3 || run_bits == kNoRuns) && indices.bits != 6 &&
              (new_palette || palette.bits > 0),
          "the weight stream has an invalid slice header");
  if (new_palette) {
    palette = {reader.Take(5), reader.Take(5), reader.Take(3) + 2};
    if (palette.size > 0) ++palette.size;
    for (int i = 0; i < palette.size; ++i) palette.codes[i] = reader.Take(palette.bits);
  }
  const bool fixed_width = indices.bits == kFixedWidth;
  if (fixed_width) {
    indices.bits =
        palette.size > 0 ? static_cast<int>(std::bit_width(palette.size - 1U)) : palette.bits;
  }
  RiceList runs{run_bits == kNoRuns ? 0 : indices.wanted + (new_palette ? 1 : 0), run_bits};
  indices.values.reserve(indices.wanted + kSlots);
  ReadBody(reader, fixed_width, truncated, indices, runs);
  Require(indices.whole == indices.wanted && runs.whole == runs.wanted,
          "the weight stream has an incomplete slice");

  int next_run = 0;
  const auto add_zeros = [&] {
    if (next_run < runs.wanted && weights.size() <= limit)
      weights.resize(weights.size() + runs.values[next_run++]);
  };
  if (new_palette) add_zeros();
  for (int i = 0; i < indices.wanted; ++i) {
    const int index = indices.values[i];
    const int code =
        index < palette.size ? palette.codes[index] : index - palette.size + palette.offset;
    if (code >= 512) Fail("the weight stream holds a weight outside -255..255");
    weights.push_back(WeightOf(code));
    add_zeros();
  }
}

}  // namespace

std::vector<int16_t> DecodeWeights(ByteSpan stream, size_t limit) {
  std::vector<int16_t> weights;
  weights.reserve(std::min(limit, stream.size() * 8));
  BitReader reader(stream);
  Palette palette;
  while (reader.remaining() >= 3 && weights.size() <= limit) {
    const int run_bits = reader.Take(3);
    run_bits == kNoSlice ? reader.SkipToByte()
                         : ReadSlice(reader, run_bits, palette, limit, weights);
  }
  return weights;
}

std::vector<int16_t> DecodeFastWeights(ByteSpan stream) {
  if (stream.empty()) return {};
  Require(stream.size() >= 32, "the weight stream ends inside its header");
  BitReader reader(stream);
  const bool raw = reader.Take(1) != 0;
  const bool small = reader.Take(1) != 0;
  reader.Seek(104);
  const auto adjustment = static_cast<int8_t>(reader.Take(8));
  std::array<int16_t, 16> palette{};
  for (int16_t& weight : palette) weight = WeightOf(reader.Take(9));

  const int bits = raw ? 8 : small ? 2 : 4;
  std::vector<int16_t> weights(reader.remaining() / bits);
  for (int16_t& weight : weights) {
    const int value = reader.Take(bits);
    weight = raw ? static_cast<int16_t>(static_cast<int8_t>(value) - adjustment) : palette[value];
  }
  return weights;
}

}  // namespace bittrue::ethosu
