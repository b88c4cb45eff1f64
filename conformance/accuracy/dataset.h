// The frames that both models are given, read one at a time from folders of images and arrays.
#pragma once

#include "conformance/accuracy/flow.h"
#include "conformance/accuracy/loss.h"
#include "sim/inputs.h"

namespace bittrue::accuracy {

struct DataOptions {
  // A file or folder for each input of the float model. A model with one input takes any number.
  std::vector<Path> paths;
  api::ImageOptions image;
  bool raw_is_quantized = false;
  std::vector<Path> not_data;  // Files that may lie among the data, such as the labels.
  // If any: one for each input, in its own type. `paths` are then only their names.
  std::vector<Frames> arrays;
};

struct DataFile {
  std::string path;
  int64_t first_frame = 0, frames = 0;
};

class Dataset {
 public:
  struct Port {
    TensorInfo info;  // The float model's input.
    Coding stored;    // How the quantised model stores it.
  };

  // Checks the type and size of every array.
  Dataset(const DataOptions& options, std::vector<Port> ports);

  int64_t frames() const { return files().back().first_frame + files().back().frames; }
  // Those of the first input, in the order in which they run.
  const std::vector<DataFile>& files() const { return files_[0]; }
  const DataFile& FileOf(int64_t frame, size_t input = 0) const;
  // Whether sorting by letters and not by numbers, 10 before 2, would give another order.
  bool order_is_doubtful() const { return order_is_doubtful_; }
  const std::vector<std::string>& notes() const { return notes_; }
  bool normalizes() const { return !options_.image.mean.empty() || !options_.image.scale.empty(); }

 private:
  struct Source {
    Frames frames;
    Coding coding;
    bool normalize = false;      // --mean and --scale are still to apply.
    bool may_be_stored = false;  // It has no header, and was taken for the float model's type.
  };

 public:
  // One for each thread. It keeps a file of each input open.
  class Reader {
   public:
    explicit Reader(const Dataset& data) : data_(data), open_(data.ports_.size()) {}
    // As the float model's input takes it.
    Bytes Read(size_t input, int64_t frame);
    const Dataset& data() const { return data_; }

   private:
    const Dataset& data_;
    std::vector<std::pair<const DataFile*, Source>> open_;
  };

 private:
  void AddFiles(size_t input, const Path& path);
  std::vector<std::string> ListFolder(const Path& folder);
  Source Open(size_t input, const Path& path) const;

  DataOptions options_;
  std::vector<Port> ports_;
  std::vector<std::vector<DataFile>> files_;
  std::vector<std::string> notes_;
  bool order_is_doubtful_ = false;
};

// Runs the float model on a frame, and keeps its inputs and every layer's outputs in `values`.
void RunFloatFrame(Dataset::Reader& reader, int64_t frame, Session& session, Values& values);

// By its extension.
bool IsDataPath(const Path& path);
// Runs of digits compare as numbers.
bool NaturallyBefore(std::string_view a, std::string_view b);

}  // namespace bittrue::accuracy
