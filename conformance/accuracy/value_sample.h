// Some values of one layer, run by itself, from which follows what it would lose if it were
// quantised otherwise.
//
// Its noise has three parts: clipping, rounding to the output's steps, and the rest, which is what
// it errs by beyond the best value that it could store. Another range or type changes the first two
// alone. Each part is measured over all frames, and the sample says by what factor it would change.
#pragma once

#include <functional>

#include "conformance/accuracy/loss.h"

namespace bittrue::accuracy {

// Sums of squares over all frames.
struct NoiseParts {
  double clipping = 0, other = 0;

  double total() const { return clipping + other; }
};

// The narrowest coding of a type that holds these values and 0. As converters choose it, 16 bits
// are symmetric.
Coding CodingFor(ElementType type, Extremes values);

class ValueSample {
 public:
  // The values near 0, apart from the few large ones.
  struct Bulk {
    Extremes values;
    double sqnr_db = 0, cured_sqnr_db = 0;  // As it is, and in a range of its own.
    size_t channels = 0;                    // How many, if it is made of whole ones.
  };
  struct Value {
    float expected, found;
    size_t channel;
  };

  // `whole` is the layer's isolated loss over all frames, and must outlive this. `coding` must
  // have a scale. The channels lie along the last axis.
  ValueSample(const LossSums& whole, const Coding& coding, int64_t frames, size_t channels = 1);

  // One of the frames. `altered` is the output of another form of the layer, or always empty.
  void Add(const Reals& expected, const Reals& found, const Reals& altered);
  bool empty() const { return expected_.empty(); }
  size_t size() const { return expected_.size(); }
  size_t channels() const { return channels_; }
  Value operator[](size_t i) const { return {expected_[i], found_[i], channel_of_[i]}; }

  NoiseParts AsItIs() const { return {whole_.clip_noise, whole_.noise - whole_.clip_noise}; }
  NoiseParts StoredAs(const Coding& coding) const;
  NoiseParts Altered() const;
  // `share` is of the values that are not 0. Null if there are too few to tell.
  std::optional<Bulk> BulkOf(double share) const;
  // The channels whose values span at most `width`. Null unless they are half of all, or more.
  std::optional<Bulk> NarrowChannels(double width) const;

 private:
  Bulk BulkWhere(const std::function<bool(size_t)>& belongs) const;
  NoiseParts NoiseOf(const Reals& found, const Coding& coding) const;
  Reals Stored(const Coding& coding) const;
  double Extrapolated(double whole, double before, double after) const;

  const LossSums& whole_;
  Coding coding_;
  size_t per_frame_, channels_, position_ = 0;
  std::vector<size_t> channel_of_;
  Reals expected_, found_, altered_;
};

}  // namespace bittrue::accuracy
