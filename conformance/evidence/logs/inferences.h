// Groups the pieces of a log into inferences, finds the frame of each, and makes dumps of them.
#pragma once

#include "conformance/evidence/logs/subjects.h"

namespace bittrue {

// One tensor in one inference.
struct LogPiece {
  Printout printout;
  std::shared_ptr<const std::string> rows;  // What its printout points to, unless that is the log.
  BlockSubject subject;
  int line = 0, last_line = 0;
  int printer = 0;   // A tensor that one printer shows again starts the next inference.
  int frame = -1;    // As its heading numbers it.
  int ordinal = -1;  // Its place in a block that holds every frame.
};

class Inferences {
 public:
  // `named_frame` is the one that the file's name gives.
  Inferences(LogContext& context, std::optional<int64_t> named_frame);

  // In the order of the log.
  void Add(LogPiece piece);
  void Finish();

 private:
  // Why a piece is kept apart until the whole log is known.
  enum class Kind : uint8_t { kAgrees, kWrong, kGuessed, kInput, kAllWrong, kLeading, kOfZeros };
  struct Series {
    TensorId tensor = kNoTensor;
    Kind kind = Kind::kAgrees;
    Dump dump;
    std::shared_ptr<ObservationSeries> observations;
  };
  struct Trial {
    int64_t frame = 0;
    std::vector<PlacedValues> placements;
    size_t agreeing = 0;
  };

  void EndInference(bool is_last);
  std::vector<int64_t> CandidateFrames();
  Trial Try(int64_t frame, const std::function<ByteSpan(TensorId)>& expected) const;
  bool IsOfZeros() const;
  bool IsOfAnotherTensor(size_t k, const Observation& seen, int64_t frame) const;
  void Attach(size_t k, PlacedValues placed, int64_t frame, Kind kind);
  void Keep(const LogPiece& piece, const PlacedValues& placed, int64_t frame, Kind kind);
  void Conclude(Series& series);

  LogContext& context_;
  const Program& program_;
  std::map<TensorId, size_t> slots_;  // Each layer's outputs, by their place in the order.
  std::vector<TensorId> order_;
  size_t next_event_ = 0;

  // The inference that is being gathered:
  std::vector<LogPiece> pieces_;
  std::set<std::pair<int, TensorId>> shown_;
  std::optional<int64_t> marker_, last_marker_;
  std::optional<int64_t> stated_frame_;  // As the log numbers it, if the input has that frame.
  bool reset_ = false, labelled_warm_up_ = false;

  std::pair<int, TensorId> first_key_;  // Of the log's first piece.
  std::optional<int64_t> named_frame_;
  int64_t base_ = 0;  // Of the log's frame numbers.
  int64_t next_frame_ = 0, count_ = 0, since_reset_ = 0, resets_ = 0;
  bool has_markers_ = false, follows_markers_ = true, last_agreed_ = false, any_wrong_ = false;
  bool first_agreed_ = false;
  int leading_ = 0;      // Inferences since the last reset, if none of them has agreed.
  int first_right_ = 0;  // The inference that agreed with frame 0 after such ones, from 1.
  bool has_warm_up_ = false, zeros_are_labelled_ = true;
  std::optional<bool> columns_agree_;
  std::set<int64_t> right_frames_;
  size_t most_outputs_ = 0, pieces_before_ = 0;
  bool regular_ = true;  // Each inference shows as many tensors.
  std::pair<size_t, int> fewest_outputs_ = {SIZE_MAX,
                                            0};  // In a last inference, and its last line.
  int64_t undetermined_ = 0;
  std::vector<Series> series_;
  std::map<std::pair<TensorId, Kind>, size_t> open_series_;
  std::map<TensorId, std::vector<int64_t>> agreed_;  // Elements, in each frame.
};

}  // namespace bittrue
