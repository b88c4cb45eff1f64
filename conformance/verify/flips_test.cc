// Flips one bit of a parameter, in a source or in its build, and asks `verify`. Whether a flip that
// it lets pass could change anything is settled by brute force, without any of its proofs. Which
// layer an NPU operation belongs to comes from Vela's debug database.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/testing/dice.h"
#include "base/testing/files.h"
#include "conformance/verify/verify.h"
#include "formats/ethosu/debug_database.h"
#include "formats/tflite/reader.h"
#include "sim/description.h"
#include "sim/ethosu/plan.h"
#include "sim/load/load.h"

namespace bittrue {
namespace {

using testing::Dice;

// Some bytes of a file that hold parameters of one kind.
struct Site {
  size_t offset = 0, bytes = 0;
  std::set<int> layers;  // Of the source; -1 where the database does not say.
};
using Sites = std::map<std::string, std::vector<Site>>;

struct Build {
  Path folder;
  std::array<Bytes, 2> files;  // The source, and the compiled model.
  std::array<std::shared_ptr<const Program>, 2> programs;
  std::array<Sites, 2> sites;
};

std::shared_ptr<const Program> CompileFile(const Bytes& file) {
  return ParseModel(file, "model.tflite")->Compile({.all_intermediates = true});
}

// Parameters that several operations share are one site.
void AddSite(std::vector<Site>& sites, size_t offset, size_t bytes, std::optional<int> layer) {
  auto site = std::ranges::find(sites, offset, &Site::offset);
  if (site == sites.end()) site = sites.insert(site, {offset, bytes});
  site->layers.insert(layer.value_or(-1));
}

size_t OffsetIn(const Bytes& file, ByteSpan part) { return AsText(file).find(AsText(part)); }

Sites SourceSites(const Bytes& file) {
  const auto model = tflite::ReadModel(file);
  const graph::Subgraph& graph = model->subgraphs[0];
  Sites sites;
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    const graph::Operator& op = graph.operators[index];
    if (op.name != "CONV_2D" && op.name != "DEPTHWISE_CONV_2D" && op.name != "FULLY_CONNECTED")
      continue;
    const auto add = [&](const char* kind, ByteSpan data) {
      const size_t at = OffsetIn(file, data);
      if (!data.empty() && at != std::string::npos && at == AsText(file).rfind(AsText(data)))
        AddSite(sites[kind], at, data.size(), index);
    };
    const graph::Tensor& weights = graph.tensors[op.inputs[1]];
    add("source weight", weights.data);
    if (op.inputs.size() > 2 && op.inputs[2] >= 0)
      add("source bias", graph.tensors[op.inputs[2]].data);
    std::vector<float> scales;
    for (const Affine& channel : weights.info.quantization.channels)
      scales.push_back(channel.scale);
    add("source scale", AsBytes(scales));
  }
  return sites;
}

Sites CompiledSites(const Bytes& file, const ethosu::DebugDatabase& database) {
  using namespace ethosu;
  const auto plan = MakePlan(tflite::ReadModel(file));
  Sites sites;
  size_t number = 0;
  for (const auto& [id, stream] : plan->streams) {
    const StreamOrigins& origins = database.streams.at(number++);
    const Payload& payload = stream.call->payload;
    const auto layer_at = [&](int64_t offset) {
      const auto origin = origins.lower_bound(offset);
      return origin != origins.end() && origin->second ? std::optional(origin->second->index)
                                                       : std::nullopt;
    };
    const size_t constants = OffsetIn(file, stream.call->constants);
    std::vector<const Transfer*> transfers;
    for (const Operation& op : stream.operations) {
      if (op.is_transfer()) transfers.insert(transfers.begin(), &op.transfer);
      const auto add = [&](const char* kind, const Extent& extent, int64_t first, int64_t bytes) {
        Address at = extent.region.start + extent.offset;
        for (const Transfer* transfer : transfers) {
          const int64_t into = at - transfer->target.region.start - transfer->target.offset;
          if (into >= 0 && into < transfer->bytes)
            at = transfer->source.region.start + transfer->source.offset + into;
        }
        if (SpaceOf(at) == kConstants && bytes > 0)
          AddSite(sites[kind], constants + OffsetOf(at) + first, bytes, layer_at(op.offset));
      };
      for (const Extent& extent : op.weight_streams) add("weight", extent, 0, extent.bytes);
      if (const auto& table = op.activation.table_extent) add("table", *table, 0, table->bytes);
      const int bias = !payload.npu.is_u85() ? 5 : op.accumulator_bits == 32 ? 4 : 6;
      const int multiplier = bias == 6 ? 2 : 4;
      for (const Extent& extent : op.scale_streams) {
        for (int64_t record = 0; record < op.depth / std::ssize(op.scale_streams);
             record += 1 + op.depth / 16) {
          add("bias", extent, 10 * record, bias);
          add("scale", extent, 10 * record + bias, multiplier);
          add("shift", extent, 10 * record + bias + multiplier, 1);
        }
      }
    }
  }
  return sites;
}

std::vector<Build> BuildsIn(const Path& root) {
  std::vector<Build> builds;
  for (const Path& folder : testing::Subfolders(root)) {
    if (!exists(folder / "debug.xml") || !exists(folder / "source.tflite")) continue;
    const ethosu::DebugDatabase database =
        ethosu::ReadDebugDatabase(ReadFile(folder / "debug.xml"));
    if (database.streams.empty()) continue;
    Build& build = builds.emplace_back(
        Build{folder, {ReadFile(folder / "source.tflite"), ReadFile(folder / "model.tflite")}});
    build.programs = {CompileFile(build.files[0]), CompileFile(build.files[1])};
    build.sites = {SourceSites(build.files[0]), CompiledSites(build.files[1], database)};
  }
  return builds;
}

// A window that is larger than the image has taps that only ever lie over padding.
Convolution WithoutIdleTaps(Convolution core) {
  const ConvolutionGeometry& geometry = core.geometry;
  std::vector<bool> used(geometry.taps());
  geometry.window.ForEachOutput([&](int64_t, int batch, int row, int column) {
    geometry.window.ForEachTap(batch, row, column, [&](int tap, int64_t) { used[tap] = true; });
  });
  for (size_t i = 0; i < core.weights.size(); ++i) {
    if (!used[i % geometry.depth() / geometry.group_inputs()]) core.weights[i] = 0;
  }
  return core;
}

// Tries each sum between the ends that the weights reach, as far as the output is not saturated.
bool SomeSumDiffers(const Convolution& a, const Convolution& b) {
  const int64_t depth = a.geometry.depth();
  for (int channel = 0; channel < a.geometry.output_channels; ++channel) {
    const auto weights = [&](const Convolution& core) {
      return std::span(core.weights).subspan(channel * depth, depth);
    };
    const bool same_weights = std::ranges::equal(weights(a), weights(b));
    if (same_weights && a.bias[channel] == b.bias[channel] &&
        a.stage.multiplier(channel) == b.stage.multiplier(channel))
      continue;
    const auto at = [&](const Convolution& core, int64_t sum) {
      return core.stage.Apply(sum + core.bias[channel], channel);
    };
    const auto reach = [&](const Convolution& core, bool up) {
      const Range stored = RangeOf(core.input_type);
      int64_t sum = 0;
      for (const int64_t weight : weights(core))
        sum += weight * (((weight > 0) == up ? stored.max : stored.min) - core.input_zero_point);
      return sum;
    };
    const std::set ends = {at(a, reach(a, false)), at(a, reach(a, true)), at(b, reach(b, false)),
                           at(b, reach(b, true))};
    if (ends.size() > 1 && !same_weights) return true;
    const int64_t step =
        std::max<int64_t>(1, std::accumulate(weights(a).begin(), weights(a).end(), int64_t{0},
                                             [](int64_t x, int64_t y) { return std::gcd(x, y); }));
    for (int64_t sum = reach(a, false), last = reach(a, true); ends.size() > 1 && sum <= last;
         sum += step) {
      if (at(a, sum) != at(b, sum)) return true;
    }
  }
  return false;
}

bool SomeSumDiffers(const std::shared_ptr<const Program>& a,
                    const std::shared_ptr<const Program>& b) {
  const Session ours(a), theirs(b);
  return !std::ranges::equal(a->layers, b->layers, [&](const Layer& x, const Layer& y) {
    return x.macs == 0 || !x.describe ||
           (y.describe && !SomeSumDiffers(WithoutIdleTaps(*x.describe(ours).convolution()),
                                          WithoutIdleTaps(*y.describe(theirs).convolution())));
  });
}

// Runs both builds' layers for these operators of the source, on random inputs.
bool SomeInputDiffers(const Build& build, const Bytes& flipped, const std::set<int>& layers,
                      Dice& dice) {
  constexpr int64_t kElements = 1 << 19, kMostRuns = 10'000;
  const testing::ScratchFolder folder;
  const auto named = [&](const Bytes& file) {
    return LoadModel({.model = folder.Write("model.tflite", file).string(),
                      .source = (build.folder / "source.tflite").string()})
        ->Compile({});
  };
  const std::array programs = {named(build.files[1]), named(flipped)};
  if (programs[0]->layers.size() != programs[1]->layers.size()) return true;
  std::array<Session, 2> sessions = {Session(programs[0]), Session(programs[1])};
  for (size_t position = 0; position < programs[0]->layers.size(); ++position) {
    const Layer& layer = programs[0]->layers[position];
    const int before = position == 0 ? -1 : programs[0]->layers[position - 1].index;
    if (layer.outputs.empty() || !std::ranges::any_of(layers, [&](int index) {
          return index == -1 || index == layer.index || (before < index && index < layer.index);
        }))
      continue;
    const int64_t runs =
        std::min(kMostRuns, 8 + kElements / programs[0]->info(layer.outputs[0]).elements());
    for (int64_t run = 0; run < runs; ++run) {
      std::map<TensorId, Bytes> inputs;
      for (const TensorId id : layer.inputs)
        inputs[id] = dice.Data(programs[0]->info(id).type, programs[0]->info(id).elements());
      for (Session& session : sessions)
        session.RunLayer(position, [&](TensorId id) { return ByteSpan(inputs.at(id)); });
      if (!std::ranges::equal(sessions[0].Read(layer.outputs[0]),
                              sessions[1].Read(layer.outputs[0])))
        return true;
    }
  }
  return false;
}

// The layers that a report blames, each with those that were judged as one with it.
std::vector<std::set<int>> Blamed(const Verification& result) {
  const ComparisonReport& report = result.comparison;
  std::vector<int> named = report.faulty_layers();
  if (report.first_mismatch() != nullptr) named.push_back(report.first_mismatch()->layer->index);
  for (const Cause& cause : result.diagnosis.causes)
    named.insert(named.end(), cause.layers.begin(), cause.layers.end());
  std::vector<std::set<int>> groups;
  for (const int index : named) {
    std::set<int>& group = groups.emplace_back(std::set{index});
    for (const TensorComparison& row : report.layers) {
      if (row.proof && row.proof->judged_with &&
          (row.proof->judged_with == index || row.layer->index == index))
        group.insert({row.layer->index, *row.proof->judged_with});
    }
  }
  return groups;
}

struct FlipCounts {
  int caught = 0, with_parameter = 0, missed = 0, harmless = 0, out_of_reach = 0, refused = 0;
};

void Flip(const std::vector<Build>& builds, int flips, int seed) {
  Dice dice(seed);
  const auto any_of = [&](const auto& list) -> const auto& {
    return *std::next(list.begin(), dice.Int(0, static_cast<int>(list.size()) - 1));
  };
  std::map<std::string, FlipCounts> kinds;
  for (int done = 0; done < flips;) {
    const Build& build = any_of(builds);
    const size_t side = dice.OneIn(3) ? 0 : 1;
    if (build.sites[side].empty()) continue;
    const auto& [kind, sites] = any_of(build.sites[side]);
    if (sites.empty()) continue;
    const Site& site = any_of(sites);
    Bytes file = build.files[side];
    const auto offset =
        static_cast<size_t>(site.offset + dice.Between(0, static_cast<int64_t>(site.bytes) - 1));
    const int bit = dice.Int(0, 7);
    file.at(offset) ^= 1U << bit;
    const std::string what =
        fmt::format("{}: a {}, bit {} of byte {}", build.folder.string(), kind, bit, offset);
    FlipCounts& counts = kinds[kind];
    ++done;
    std::array programs = build.programs;
    try {
      programs[side] = CompileFile(file);
    } catch (const Error&) {
      ++counts.refused;  // Such as a negative scale.
      continue;
    }
    const Verification result = Verify(programs[0], programs[1], {.diagnose = Recompile()});
    if (result.comparison.verdict() != Verdict::kMatch) {
      EXPECT_EQ(result.comparison.verdict(), Verdict::kMismatch) << what;
      ++counts.caught;
      counts.with_parameter +=
          std::ranges::count(result.diagnosis.causes, "parameter-differs", &Cause::id) > 0 ? 1 : 0;
      for (const std::set<int>& group :
           site.layers.contains(-1) ? std::vector<std::set<int>>() : Blamed(result))
        EXPECT_THAT(group, ::testing::Contains(::testing::AnyOfArray(site.layers))) << what;
    } else if (std::ranges::any_of(result.comparison.notes, [](const std::string& note) {
                 return note.ends_with("no earlier layer can give");
               })) {
      ++counts.out_of_reach;  // Another test checks the bounds on values on real frames.
    } else if (SomeSumDiffers(build.programs[side], programs[side]) ||
               (side == 1 && SomeInputDiffers(build, file, site.layers, dice))) {
      ++counts.missed;
      fmt::print("missed {}\n", what);
    } else {
      ++counts.harmless;
    }
  }
  FlipCounts all;
  for (const auto& [kind, counts] : kinds) {
    fmt::print(
        "{:>14}: {} caught ({} by parameter), {} missed, {} change nothing, {} out of reach, {} "
        "refused\n",
        kind, counts.caught, counts.with_parameter, counts.missed, counts.harmless,
        counts.out_of_reach, counts.refused);
    all.caught += counts.caught;
    all.missed += counts.missed;
  }
  EXPECT_GE(all.caught, flips / 2);
  EXPECT_GE(all.caught, 99 * all.missed);
}

TEST(Flips, AreCaughtInTheirLayer) { Flip(BuildsIn(testing::SourcePath("vectors/ethosu")), 80, 1); }

using FlipsData = testing::DataTest;

// `make test-flips` runs it. BITTRUE_BUILDS may name a folder of further builds.
TEST_F(FlipsData, DISABLED_AreCaughtInRealNetworks) {
  std::vector<Build> builds = BuildsIn(DataPath("ethosu"));
  const char* more = std::getenv("BITTRUE_BUILDS");
  for (const Path& root :
       {testing::SourcePath("vectors/ethosu"), Path(more == nullptr ? "" : more)}) {
    if (!root.empty()) std::ranges::move(BuildsIn(root), std::back_inserter(builds));
  }
  Flip(builds, 2000, GTEST_FLAG_GET(random_seed));
}

}  // namespace
}  // namespace bittrue
