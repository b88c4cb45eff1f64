#include "sim/ethosu/forwarding.h"

#include "base/first_fit.h"

namespace bittrue::ethosu {
namespace {

// Results that need more at one time are not forwarded.
constexpr size_t kMostForwardedBytes = size_t{256} << 20;

struct ResultRow {
  int task = 0, y = 0;
};

// The rows of results that memory certainly still holds, by their addresses.
class IntactRows {
 public:
  void Forget(Interval bytes) {
    auto row = rows_.upper_bound(bytes.first);
    if (row != rows_.begin() && std::prev(row)->second.first > bytes.first) --row;
    while (row != rows_.end() && row->first < bytes.end) row = rows_.erase(row);
  }
  void ForgetAll() { rows_.clear(); }

  void Add(Interval bytes, ResultRow row) {
    Forget(bytes);
    rows_[bytes.first] = {bytes.end, row};
  }

  const ResultRow* StartingAt(Address address) const {
    const auto found = rows_.find(address);
    return found == rows_.end() ? nullptr : &found->second.second;
  }

 private:
  std::map<Address, std::pair<Address, ResultRow>> rows_;  // With their ends.
};

// Whether a row of `input` is the first pixels of a row of `result`, if both start at one address.
bool HasRowsOf(const FeatureMap& input, const FeatureMap& result) {
  return input.width0 >= input.width && input.width <= result.width &&
         input.depth == result.depth && input.element_size() == result.element_size() &&
         input.bricks == result.bricks && input.pixel_stride() == result.pixel_stride() &&
         (!input.bricks || input.depth <= 16 || input.stride_c == result.stride_c);
}

class Forwarder {
 public:
  Forwarder(const Stream& stream, std::span<const Task> tasks)
      : stream_(stream), tasks_(tasks), states_(tasks.size()), is_read_(stream.outlasts) {}

  Routes Run() {
    for (int task = 0; task < std::ssize(tasks_); ++task) Follow(task);
    Routes routes(tasks_.size());
    routes.bytes = Allocate();
    if (routes.bytes > kMostForwardedBytes) return Routes(tasks_.size());
    const Region region{-1, AddressIn(kForwarded), static_cast<int64_t>(routes.bytes)};
    for (int task = 0; task < std::ssize(tasks_); ++task)
      routes.of_task[task] = RouteOf(task, region);
    return routes;
  }

 private:
  struct State {
    std::array<std::optional<ResultRow>, 3> inputs;  // The first row of each that is forwarded.
    int last_reader = -1;                            // Of its forwarded result.
    int above = -1, below = -1;  // Tasks whose results must adjoin this one's, for some reader.
    int64_t offset = 0;
  };

  const FeatureMap& ResultOf(int task) const { return tasks_[task].op->output; }

  void Follow(int task) {
    const Operation& op = *tasks_[task].op;
    Places places = PlacesOf(op);
    bool reads_memory = op.is_transfer();
    for (size_t k = 0; k < places.inputs.size(); ++k) {
      const FeatureMap*& input = places.inputs[k];
      if (input == nullptr || SpaceOf(input->region.start) == kConstants) continue;
      if ((states_[task].inputs[k] = Connect(task, *input))) {
        input = nullptr;
      } else {
        reads_memory = true;
      }
    }
    if (reads_memory) NoteReads(task, places);
    op.is_transfer() ? Overwrite(op.transfer) : Write(task, places);
  }

  // Its sources must write to memory, but for those that none of `places` can reach.
  void NoteReads(int task, const Places& places) {
    const auto is_reached = [&](const Operation& source) {
      if (places.output == nullptr || !source.is_kernel()) return true;
      return std::ranges::any_of(places.inputs, [&](const FeatureMap* input) {
        return input != nullptr && input->Hull().Meets(source.output.Hull());
      });
    };
    for (const int member : tasks_[task].members) {
      for (const int source : stream_.sources[member].operations)
        is_read_[source] = is_read_[source] || is_reached(stream_.operations[source]);
    }
  }

  void Overwrite(const Transfer& transfer) {
    const Transfer::End& target = transfer.target;
    if (target.indexed || transfer.rows > 1 || transfer.columns > 1) return rows_.ForgetAll();
    const Address start = target.region.start + target.offset;
    rows_.Forget({start, start + transfer.bytes});
  }

  void Write(int task, const Places& places) {
    const FeatureMap& map = ResultOf(task);
    if (WritesInPlace(*tasks_[task].op, places) || !map.HasDistinctElements())
      return map.ForEachTile([&](const Box& tile) { rows_.Forget(map.Hull(tile)); });
    for (int y = 0; y < map.height; ++y)
      rows_.Add(map.Hull({y, 0, 0, y + 1, map.width, map.depth}), {task, y});
  }

  // The row of a result with which `input` starts, if each of its rows is intact and can lie
  // straight below the one before.
  std::optional<ResultRow> Connect(int reader, const FeatureMap& input) {
    std::vector<ResultRow> firsts;  // From each result.
    const ResultRow* before = nullptr;
    for (int y = 0; y < input.height; ++y) {
      const ResultRow* row = rows_.StartingAt(input.region.start + input.OffsetOf(y, 0, 0));
      if (row == nullptr || !HasRowsOf(input, ResultOf(row->task)) ||
          (before != nullptr && !CanFollow(*before, *row)))
        return std::nullopt;
      if (before == nullptr || before->task != row->task) firsts.push_back(*row);
      before = row;
    }
    if (input.elements() == 0) return std::nullopt;
    for (size_t i = 0; i < firsts.size(); ++i) {
      states_[firsts[i].task].last_reader = reader;
      if (i == 0) continue;
      states_[firsts[i].task].above = firsts[i - 1].task;
      states_[firsts[i - 1].task].below = firsts[i].task;
    }
    return firsts[0];
  }

  bool CanFollow(ResultRow upper, ResultRow lower) const {
    if (upper.task == lower.task) return lower.y == upper.y + 1;
    const int below = states_[upper.task].below, above = states_[lower.task].above;
    return upper.task < lower.task && upper.y + 1 == ResultOf(upper.task).height && lower.y == 0 &&
           ResultOf(upper.task).width == ResultOf(lower.task).width &&
           (below == lower.task || (below < 0 && above < 0));
  }

  // Adjoining results have one block, from the first writer to the last reader. Returns the peak.
  size_t Allocate() {
    FirstFit space;
    std::multimap<int, std::pair<size_t, size_t>> blocks;  // By their last readers.
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      for (; !blocks.empty() && blocks.begin()->first < task; blocks.erase(blocks.begin()))
        space.Free(blocks.begin()->second.first, blocks.begin()->second.second);
      if (states_[task].last_reader < 0 || states_[task].above >= 0) continue;
      size_t bytes = 0;
      int last_reader = 0;
      for (int part = task; part >= 0; part = states_[part].below) {
        states_[part].offset = static_cast<int64_t>(bytes);
        bytes += ResultOf(part).bytes();
        last_reader = std::max(last_reader, states_[part].last_reader);
      }
      bytes = RoundUp(bytes, kScratchAlignment);
      const size_t start = space.Take(bytes);
      for (int part = task; part >= 0; part = states_[part].below)
        states_[part].offset += static_cast<int64_t>(start);
      blocks.emplace(last_reader, std::pair(start, bytes));
    }
    return space.peak();
  }

  Route RouteOf(int task, const Region& region) const {
    const auto view = [&](const FeatureMap& map, ResultRow first) {
      FeatureMap rows = FeatureMap::Dense(region, states_[first.task].offset, map.type, map.height,
                                          ResultOf(first.task).width, map.depth);
      rows.bases[0] += first.y * rows.stride_y;
      rows.width = map.width;
      return rows;
    };
    const Operation& op = *tasks_[task].op;
    const State& state = states_[task];
    Route route;
    for (size_t k = 0; k < route.inputs.size(); ++k) {
      if (state.inputs[k]) route.inputs[k] = view(*PlacesOf(op).inputs[k], *state.inputs[k]);
    }
    if (state.last_reader >= 0) route.output = view(op.output, {task, 0});
    // The plan takes some kernels for writers of table memory, so it may miss who reads a table.
    const bool is_optional = route.output || (stream_.constant[tasks_[task].members[0]] &&
                                              SpaceOf(op.transfer.target.region.start) != kTables);
    route.must_write = !is_optional || std::ranges::any_of(tasks_[task].members,
                                                           [&](int i) { return is_read_[i]; });
    return route;
  }

  const Stream& stream_;
  std::span<const Task> tasks_;
  std::vector<State> states_;
  std::vector<bool> is_read_;  // By operation: from the modelled memory.
  IntactRows rows_;
};

}  // namespace

Places Route::PlacesOf(const Operation& op) const {
  Places places = ethosu::PlacesOf(op);
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k]) places.inputs[k] = &*inputs[k];
  }
  if (output) places.output = &*output;
  return places;
}

Routes Forward(const Stream& stream, std::span<const Task> tasks) {
  return Forwarder(stream, tasks).Run();
}

}  // namespace bittrue::ethosu
