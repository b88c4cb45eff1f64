#include "conformance/evidence/guesses.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "base/error.h"
#include "base/hash.h"

namespace bittrue {
namespace {

// Each is compared with every frame. Further ones share the outcome.
constexpr size_t kMostSuspects = 64;

constexpr const char* kLaterInferencesDiffer =
    "the first inference matches, but later ones do not. If they had other inputs, give those too. "
    "If not, one likely cause is an input that was set once and then overwritten: fill it before "
    "every inference";

struct Suspect {
  TensorId tensor = kNoTensor;
  Dump* dump = nullptr;
  int64_t frame = 0;  // The first that differs.
  std::string doubt;
};

void FindOtherFrames(const Program& program, int64_t frames, Expectation& expectation,
                     std::vector<Suspect*> suspects) {
  const size_t tested = std::min(suspects.size(), kMostSuspects);
  std::vector<std::pair<Observation, std::optional<WrongTail>>> seen;
  for (size_t k = 0; k < tested; ++k) {
    const Suspect& each = *suspects[k];
    auto& [observation, tail] = seen.emplace_back(each.dump->Observe(each.frame), std::nullopt);
    // Only a log loses its middle.
    if (each.dump->line > 0)
      tail.emplace(observation, program.info(each.tensor), expectation.Of(each.tensor, each.frame));
  }
  std::set<std::string> unordered;

  for (int64_t frame = 0; frame < frames && tested > 0; ++frame) {
    for (size_t k = 0; k < tested; ++k) {
      Suspect& each = *suspects[k];
      if (frame == each.frame || !each.doubt.empty()) continue;
      const ByteSpan other = expectation.Of(each.tensor, frame);
      if (other.empty() ||
          !(seen[k].second ? seen[k].second->IsFrom(other)
                           : seen[k].first.Agrees(program.info(each.tensor), other)))
        continue;
      each.doubt = fmt::format(
          "it was taken for frame {}, but has values of frame {}: the device is stuck or was "
          "reset, or frames are missing; {}",
          each.frame, frame,
          each.dump->line > 0 ? "print 'frame N' before each inference"
                              : "put frame_N in its path");
      unordered.insert(each.dump->source);
    }
  }
  for (size_t k = 0; k < suspects.size(); ++k) {
    Suspect& each = *suspects[k];
    if (each.doubt.empty() &&
        (k >= tested ? !unordered.empty() : unordered.contains(each.dump->source)))
      each.doubt = "it differs, but the order of the frames is not certain";
  }
}

constexpr size_t kMostSplices = 8, kLongestRun = 12;
constexpr int64_t kFramesAhead = 8;

// A tensor that is left without a dump goes too.
void DropDumps(Evidence& evidence, const std::function<bool(const Dump&)>& is_dropped) {
  for (auto& [id, dumps] : evidence.dumps) {
    std::vector<Dump> kept;
    for (Dump& dump : dumps) {
      if (!is_dropped(dump)) kept.push_back(std::move(dump));
    }
    dumps = std::move(kept);
  }
  std::erase_if(evidence.dumps, [](const auto& entry) { return entry.second.empty(); });
}

struct WrongRun {
  int64_t frame = 0;
  Bytes bytes;  // From the first wrong one on.
  // Right values come before it, or the block is only a part. Otherwise a stuck or skipped layer
  // looks the same.
  bool within = false;
};

// Null if it is too short or too even to be known again, or if a checksum vouches for it.
std::optional<WrongRun> RunOf(const Observation& seen, const TensorInfo& tensor,
                              ByteSpan expected) {
  if (seen.crc32 || seen.values.size() != expected.size()) return std::nullopt;
  const auto known = [&](size_t at) {
    return seen.known.empty() || seen.known[at / SizeOf(tensor.type)];
  };
  size_t first = 0, errors = 0;
  while (first < expected.size() && (!known(first) || seen.values[first] == expected[first]))
    ++first;
  WrongRun run{.within = first > 0 || !seen.whole()};
  for (size_t at = first; at < expected.size() && known(at) && run.bytes.size() < kLongestRun;
       ++at) {
    run.bytes.push_back(seen.values[at]);
    errors += seen.values[at] != expected[at] ? 1 : 0;
  }
  const size_t distinct = std::set(run.bytes.begin(), run.bytes.end()).size();
  if (errors <= SizeOf(tensor.type) || distinct < 2 || distinct * 2 < run.bytes.size())
    return std::nullopt;
  return run;
}

bool IsFoundElsewhere(const WrongRun& run, const Program& program, int64_t frames,
                      Expectation& expectation) {
  for (int64_t frame = run.frame; frame < std::min(frames, run.frame + kFramesAhead); ++frame) {
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs) {
        const ByteSpan other = expectation.Of(id, frame);
        // A short run is found in a long tensor by chance.
        if (other.empty() || (run.bytes.size() < 6 && other.size() > 8 * run.bytes.size()))
          continue;
        if (memmem(other.data(), other.size(), run.bytes.data(), run.bytes.size()) != nullptr)
          return true;
      }
    }
  }
  return false;
}

}  // namespace

bool AreRelated(const Observation& seen, const TensorInfo& tensor, ByteSpan expected,
                double share) {
  if (seen.values.empty() || expected.empty()) return false;
  std::vector<bool> held = seen.known;
  held.resize(tensor.elements(), true);
  for (const Observation::Bounds& bounds : seen.bounds) held[bounds.element] = true;
  // Most of a tensor may be one value, on which any two agree.
  std::map<double, int64_t> counts;
  double low = INFINITY, high = -INFINITY;
  for (size_t i = 0; i < held.size(); ++i) {
    const double value = LoadReal(tensor.type, expected.data(), i);
    if (!std::isfinite(value)) continue;
    if (counts.size() < 256 || counts.contains(value)) ++counts[value];
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const auto usual =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  const double reach = (high - low) * share;
  const double near = tensor.type == ElementType::kFloat32 ? reach : std::floor(reach);
  int64_t telling = 0, close = 0;
  for (size_t i = 0; i < held.size() && usual != counts.end(); ++i) {
    const double want = LoadReal(tensor.type, expected.data(), i),
                 have = LoadReal(tensor.type, seen.values.data(), i);
    if (!held[i] || (want == usual->first && have == want && usual->second > 1)) continue;
    ++telling;
    close += std::abs(want - have) <= near ? 1 : 0;
  }
  return close >= 3 && close * 2 >= telling;
}

WrongTail::WrongTail(Observation seen, const TensorInfo& tensor, ByteSpan expected)
    : seen_(std::move(seen)), tensor_(tensor) {
  const size_t size = SizeOf(tensor.type);
  const auto known = [&](size_t at) { return seen_.known.empty() || seen_.known[at / size]; };
  const size_t bytes = std::min(seen_.values.size(), expected.size());
  while (first_ < bytes && (!known(first_) || seen_.values[first_] == expected[first_])) ++first_;
  for (end_ = first_ -= first_ % size; end_ < bytes && known(end_);) end_ += size;
}

bool WrongTail::IsFrom(ByteSpan other) const {
  if (seen_.values.empty() && seen_.crc32) return Crc32(other) == seen_.crc32;
  if (other.size() == tensor_.bytes() && seen_.Agrees(tensor_, other)) return true;
  const ByteSpan tail = ByteSpan(seen_.values).subspan(first_, end_ - first_);
  if (tail.empty() || tail.size() > other.size() || seen_.crc32) return false;
  // A short one is found anywhere by chance.
  if (tail.size() >= (other.size() <= 256 ? 3 : 8))
    return memmem(other.data(), other.size(), tail.data(), tail.size()) != nullptr;
  return std::ranges::equal(tail, other.last(tail.size())) ||
         (end_ <= other.size() && std::ranges::equal(tail, other.subspan(first_, tail.size())));
}

bool IsPadding(size_t used, size_t size, size_t frame_bytes, bool uniform) {
  const size_t padding = size - used;
  bool aligned = false;
  for (size_t alignment = 2; alignment <= kLargestAlignment; alignment *= 2)
    aligned |= RoundUp(used, alignment) == size;
  return padding == 0 || (aligned && (uniform || padding < frame_bytes)) ||
         (uniform && padding < kLargestAlignment && padding % frame_bytes != 0);
}

void DoubtGuesses(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence) {
  std::vector<Suspect> suspects;
  for (auto& [id, dumps] : evidence.dumps) {
    for (Dump& dump : dumps) {
      if (!dump.guess.empty() || dump.frame_is_assumed)
        suspects.push_back({id, &dump, dump.first_frame});
    }
  }
  std::ranges::stable_sort(suspects, {}, &Suspect::frame);
  std::vector<Suspect*> unordered;
  for (Suspect& each : suspects) {
    const TensorInfo& tensor = program.info(each.tensor);
    // A reading that one frame bears out holds for the others.
    bool borne_out = false;
    for (; each.frame < each.dump->end_frame(); ++each.frame) {
      const ByteSpan expected = expectation.Of(each.tensor, each.frame);
      const Observation seen = each.dump->Observe(each.frame);
      if (expected.size() != tensor.bytes()) break;
      if (seen.Agrees(tensor, expected)) {
        // A file that stops early may seem to have padded frames, which the first does not show.
        const int64_t agreeing = each.frame - each.dump->first_frame + 1;
        borne_out =
            tensor.bytes() * agreeing >= 4 && (agreeing > 1 || each.dump->end_frame() == frames);
        continue;
      }
      // Similar inputs give similar outputs, but hardly equal ones.
      const double share = each.dump->follows_a_match ? 0 : kNearShare;
      if (!each.dump->guess.empty() && !borne_out && !AreRelated(seen, tensor, expected, share)) {
        each.doubt = each.dump->follows_a_match
                         ? kLaterInferencesDiffer
                         : "its values are unrelated to the simulation's, and " + each.dump->guess;
      } else if (each.dump->frame_is_assumed) {
        unordered.push_back(&each);
      }
      break;
    }
  }
  // One guess cut a file into its outputs, so it holds for all of them or for none.
  std::map<std::string, std::string> of_file;
  for (const Suspect& each : suspects) {
    if (!each.doubt.empty() && each.dump->line == 0) of_file.emplace(each.dump->source, each.doubt);
  }
  for (Suspect& each : suspects) {
    if (each.doubt.empty() && of_file.contains(each.dump->source))
      each.doubt = of_file[each.dump->source];
  }
  FindOtherFrames(program, frames, expectation, unordered);
  std::set<const Dump*> doubted;
  std::map<std::string, Location> later_inferences;  // One item for each log.
  for (const Suspect& each : suspects) {
    if (each.doubt.empty()) continue;
    doubted.insert(each.dump);
    const Location own = each.dump->location();
    if (each.doubt != kLaterInferencesDiffer) {
      evidence.account.AddUnread(own, each.doubt);
      continue;
    }
    Location& all = later_inferences.emplace(own.file, own).first->second;
    all = {own.file, std::min(all.line, own.line), std::max(all.last_line, own.last_line)};
  }
  for (const auto& [file, lines] : later_inferences)
    evidence.account.AddUnread(lines, kLaterInferencesDiffer);
  DropDumps(evidence, [&](const Dump& dump) { return doubted.contains(&dump); });
}

void DoubtSplices(const Program& program, int64_t frames, Expectation& expectation,
                  Evidence& evidence) {
  std::vector<WrongRun> runs;
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      for (int64_t frame = dump.first_frame; dump.wrong_in_log && frame < dump.end_frame();
           ++frame) {
        std::optional<WrongRun> run =
            RunOf(dump.Observe(frame), program.info(id), expectation.Of(id, frame));
        if (!run || runs.size() == kMostSplices) return;
        runs.emplace_back(std::move(*run)).frame = frame;
      }
    }
  }
  if (std::ranges::none_of(runs, &WrongRun::within)) return;
  for (const WrongRun& run : runs) {
    if (!IsFoundElsewhere(run, program, frames, expectation)) return;
  }
  for (const auto& [id, dumps] : evidence.dumps) {
    for (const Dump& dump : dumps) {
      if (!dump.wrong_in_log) continue;
      evidence.account.AddUnread(
          dump.location(),
          "its wrong values are those expected at other positions, so the log may have lost or "
          "repeated some; print a checksum beside them");
    }
  }
  DropDumps(evidence, &Dump::wrong_in_log);
}

}  // namespace bittrue
