// A model's inputs, from the files that users have.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/include/bittrue/options.h"
#include "formats/dumps/tensor_file.h"
#include "formats/dumps/text_array.h"
#include "sim/session.h"

namespace bittrue {

// One input's frames from a file of values: raw, .npy or text.
// Integers must be stored values. Floats are quantised, unless they can only be stored values.
// Adds to `notes` what the user may not expect. Fails where two readings are plausible.
Frames OpenInputFile(const Path& path, const TensorInfo& tensor, std::vector<std::string>& notes);

// Null unless the file is text: by its content, and by its name where raw values could be like it.
std::optional<TextArray> ReadTextInput(const Path& path, const TensorInfo& tensor);

// Whether it is neither text nor .npy. For a file that may hold several tensors, or part of a
// frame.
bool IsRawInput(const Path& path, const TensorInfo& tensor);

// One frame of `tensor`, which must be [height][width][1, 3 or 4 channels], with or without batch.
// It is resized with half-pixel centres, as by tf.image.resize.
Bytes ImageToTensor(ByteSpan file, const TensorInfo& tensor, const api::ImageOptions& options);

class Inputs {
 public:
  // Each must have the same number of frames.
  explicit Inputs(std::vector<Frames> inputs);
  // An image, or a file of values as for OpenInputFile(), for each of `tensors`.
  static Inputs Open(const std::vector<Path>& paths, const std::vector<TensorInfo>& tensors,
                     const api::ImageOptions& image = {});

  int64_t frames() const { return repeated_frames_.value_or(stored_frames()); }
  // Gives this many frames from now on, going back to the first whenever the files end.
  void Repeat(int64_t frames) { repeated_frames_ = frames; }
  // How files were read, where the user may not expect it. Each names its file.
  const std::vector<std::string>& notes() const { return notes_; }
  void RequireFit(const Program& program) const;
  // For each input, `count` frames joined.
  std::vector<Bytes> Read(int64_t first, int64_t count) const;
  void Feed(int64_t frame, Session& session) const;
  // From now on Feed also fills this tensor, which a layer that is not simulated would write.
  void Supply(TensorId id, std::function<Bytes(int64_t frame)> values) {
    supplied_[id] = std::move(values);
  }
  std::set<TensorId> supplied() const;

 private:
  int64_t stored_frames() const { return inputs_.empty() ? 1 : inputs_[0].count(); }
  void ReadInto(size_t k, int64_t first, std::span<uint8_t> bytes) const;

  std::vector<Frames> inputs_;
  std::optional<int64_t> repeated_frames_;
  std::vector<std::string> notes_;
  std::map<TensorId, std::function<Bytes(int64_t)>> supplied_;
};

// Each output over all frames.
std::vector<Bytes> Simulate(const std::shared_ptr<const Program>& program, const Inputs& inputs);

}  // namespace bittrue
