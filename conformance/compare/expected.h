// What a device is compared with: a simulation, or a second set of dumps.
#pragma once

#include "conformance/evidence/evidence.h"

namespace bittrue {

struct ComparisonReport;

class Expected {
 public:
  // All of a tensor's values, or else what a dump has of them.
  struct Values {
    ByteSpan whole;
    const Observation* part = nullptr;
    const Dump* dump = nullptr;  // Null in a simulation.
  };

  Expected(std::shared_ptr<const Program> program, int64_t frames)
      : program_(std::move(program)), frames_(frames) {}
  virtual ~Expected() = default;

  const std::shared_ptr<const Program>& program() const { return program_; }
  int64_t frames() const { return frames_; }

  // Frames come in order, from 0. Once one has started, its inputs and constants are there.
  virtual void StartFrame(int64_t frame) = 0;
  // A layer's outputs are there while it is observed.
  virtual void Run(const Session::Observer& observer) = 0;
  // Each must match. There are none where a recording lacks the tensor.
  virtual std::vector<Values> Of(TensorId id) = 0;
  // Null for a recording.
  virtual Session* session() { return nullptr; }
  // Compares what belongs to no tensor: scales after each frame, and arenas after the last.
  virtual void EndFrame(const Evidence& evidence, int64_t frame, ComparisonReport& report) = 0;
  virtual void Finish(const Evidence& evidence, ComparisonReport& report) = 0;

 private:
  std::shared_ptr<const Program> program_;
  int64_t frames_;
};

class Simulation : public Expected {
 public:
  Simulation(const std::shared_ptr<const Program>& program, const Inputs& inputs, int threads = 1);

  void StartFrame(int64_t frame) override { inputs_.Feed(frame, session_); }
  void Run(const Session::Observer& observer) override { session_.Run(observer); }
  std::vector<Values> Of(TensorId id) override { return {{session_.Read(id)}}; }
  Session* session() override { return &session_; }
  void EndFrame(const Evidence& evidence, int64_t frame, ComparisonReport& report) override;
  void Finish(const Evidence& evidence, ComparisonReport& report) override;

 private:
  const Inputs& inputs_;
  Session session_;
};

// Its program may be an outline, since nothing runs.
class Recording : public Expected {
 public:
  Recording(std::shared_ptr<const Program> program, int64_t frames, Evidence recorded);

  void StartFrame(int64_t frame) override { frame_ = frame; }
  void Run(const Session::Observer& observer) override;
  std::vector<Values> Of(TensorId id) override;
  void EndFrame(const Evidence& evidence, int64_t frame, ComparisonReport& report) override;
  void Finish(const Evidence& evidence, ComparisonReport& report) override;

 private:
  Evidence recorded_;
  std::map<TensorId, DumpCursor> cursors_;
  std::vector<Observation> current_;  // Of the tensor that was asked for last.
  int64_t frame_ = 0;
};

// For a debugger's dump of the tensor arena, taken after the last frame.
// Compares the bytes that layers wrote with those of `expected`, and ignores the rest. What is left
// of a layer's output counts as evidence of that layer, unless it has a dump of its own.
void CompareArena(const Path& dump, ByteSpan expected, ComparisonReport& report);

}  // namespace bittrue
