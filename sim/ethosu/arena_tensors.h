// The graph's tensors in the arena, through one frame. A device has only the arena, so what a
// stream gives follows from what it writes, whatever its operator lists.
#pragma once

#include "sim/ethosu/history.h"
#include "sim/ethosu/plan.h"

namespace bittrue::ethosu {

// It is told of each access in the order of time, and fills in the plan.
class ArenaTensors {
 public:
  ArenaTensors(Plan& plan, Writers& writers);

  // By the CPU.
  void Store(Id tensor, const std::string& writer);
  void ReadOnCpu(const std::vector<int>& tensors, int reader, const std::string& name);
  void EndFrame();
  // Adds a hazard unless a tensor of the main graph is as it was written.
  bool CheckIntact(int tensor, const std::string& reader);

  // Before a decoded stream's operations are followed, and after.
  void BeginStream(const Stream& stream);
  void EndStream(Stream& stream);
  // For bytes that an operation of that stream reads.
  Sources SourcesOf(const ByteSet& bytes, const Stream& stream, ByteSet& unwritten);
  void CheckOverrun(const ByteSet& bytes, const std::string& reader);

 private:
  // A tensor of the main graph that streams write, and that nothing has read yet.
  struct OpenTensor {
    Stream* owner = nullptr;  // The last that wrote some of it.
    WriterId begun = kNobody;
    ByteSet holes, unwritten;
  };

  const graph::Tensor& TensorOf(Id id) const;
  // Empty for a tensor that is not in the arena.
  ByteSet BytesOf(Id tensor);
  void FindReaders();
  void StartVariable(Id id);
  void ReportOverwriting(WriterId writer, int tensor, Address address, const std::string& reader);
  void NoteUnwrittenOutput(Id tensor, const Stream* stream, const ByteSet& unwritten);
  void Close(int tensor);
  std::set<int> ContinuedBy(const Stream& stream);
  void TakeOver(int tensor, Stream& stream, bool is_listed);
  bool IsNominal(int tensor, const Stream& stream);

  Plan& plan_;
  const graph::Model& model_;
  History& history_;
  Writers& writers_;
  std::map<int, int> last_reader_;  // By tensor of the main graph: an operator's index.
  std::set<int> read_on_cpu_, nominal_;
  std::map<int, OpenTensor> open_;
  // Of the stream being followed: its whole inputs, the tensors that it adds to, and the transfers
  // that were reported.
  std::vector<int> inputs_;
  std::set<int> continued_;
  std::set<std::optional<int64_t>> overruns_;
};

}  // namespace bittrue::ethosu
