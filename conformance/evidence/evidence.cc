#include "conformance/evidence/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/lists.h"
#include "conformance/evidence/account.h"
#include "layers/ssd.h"

namespace bittrue {
namespace {

void ClearAfterEnd(std::span<uint8_t> list) {
  using Record = std::array<float, SsdDetection::kRecordFloats>;
  bool ended = false;
  for (size_t at = 0; at < list.size(); at += sizeof(Record)) {
    ended |= LoadAt<float>(&list[at]) < 0;
    if (ended) std::memcpy(&list[at], Record{-1}.data(), sizeof(Record));
  }
}

}  // namespace

std::string Location::ToString() const {
  return line == 0 ? file : fmt::format("{}:{}", file, line);
}

void Account::AddNoise(Location location, std::string reason) {
  items.push_back({Use::kNoise, std::move(location), std::move(reason)});
}

void Account::AddUnread(Location location, std::string reason) {
  items.push_back({Use::kUnread, std::move(location), std::move(reason)});
}

void Account::Append(const Account& other) {
  bittrue::Append(items, other.items);
  bittrue::Append(failures, other.failures);
  bittrue::Append(gaps, other.gaps);
  bittrue::Append(transcripts, other.transcripts);
  noise_lines += other.noise_lines;
}

std::vector<const Account::Item*> Account::With(Use use) const {
  std::vector<const Item*> found;
  for (const Item& item : items) {
    if (item.use == use) found.push_back(&item);
  }
  return found;
}

std::string_view Name(Account::Use use) {
  return std::array{"used", "noise", "unread"}[static_cast<size_t>(use)];
}

DumpCursor::DumpCursor(const std::vector<Dump>& dumps) {
  for (const Dump& dump : dumps) by_start_.push_back(&dump);
  std::ranges::stable_sort(by_start_, {}, &Dump::first_frame);
}

const std::vector<const Dump*>& DumpCursor::At(int64_t frame) {
  if (frame < std::exchange(frame_, frame)) {
    next_ = 0;
    current_.clear();
  }
  for (; next_ < by_start_.size() && by_start_[next_]->first_frame <= frame; ++next_)
    current_.push_back(by_start_[next_]);
  std::erase_if(current_, [&](const Dump* dump) { return dump->end_frame() <= frame; });
  return current_;
}

void ClearUnusedDetections(const Program& program, Evidence& evidence) {
  for (auto& [id, dumps] : evidence.dumps) {
    if (!program.traces || !program.traces->detection_lists.contains(id)) continue;
    for (Dump& dump : dumps) {
      if (dump.observations) {
        auto series = std::make_shared<ObservationSeries>(program.info(id));
        for (int64_t frame = dump.first_frame; frame < dump.end_frame(); ++frame) {
          Observation seen = dump.Observe(frame);
          if (seen.whole()) ClearAfterEnd(seen.values);
          series->Append(seen);
        }
        dump.observations = std::move(series);
      } else {
        Bytes bytes = dump.frames.Read(0, dump.frames.count());
        const size_t size = dump.frames.frame_bytes();
        for (size_t at = 0; at < bytes.size(); at += size)
          ClearAfterEnd(std::span(bytes).subspan(at, size));
        dump.frames = Frames::InMemory(std::move(bytes), size);
      }
    }
  }
}

std::string DescribeTensor(const Program& program, TensorId id) {
  std::string tensor = fmt::format("tensor {}", program.tensors[id].index);
  for (const Layer& layer : program.layers) {
    if (std::ranges::count(layer.outputs, id) > 0) return Describe(layer) + ", " + tensor;
  }
  return tensor;
}

}  // namespace bittrue
