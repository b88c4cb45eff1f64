// Layer dumps as TIDL names them, <prefix><id>_<width>x<height>, and files of packed frames.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/dumps/tensor_file.h"

namespace bittrue {

struct TraceName {
  enum class Kind {
    kBoard,     // .bin
    kImporter,  // .y, where signed values are offset by 128.
    kInfo,      // .info
  };

  Kind kind = Kind::kBoard;
  int64_t id = 0;
  std::string plane;  // As TracePlane() spells it.
};

std::optional<TraceName> ParseTraceName(const Path& path);

// "<width>x<height>" of a tensor in CHW order, with the width in bytes.
std::string TracePlane(const TensorInfo& tensor);

struct TraceInfo {
  int64_t q = 0;
  Range range;
};

TraceInfo ReadTraceInfo(ByteSpan file);
std::string WriteTraceInfo(const TraceInfo& info);

// A file whose every frame holds all of `tensors`, one after another. What follows the first
// `enough` frames need not be whole ones.
std::vector<Frames> OpenPackedFrames(const Path& path, const std::vector<TensorInfo>& tensors,
                                     std::optional<int64_t> enough = {});

}  // namespace bittrue
