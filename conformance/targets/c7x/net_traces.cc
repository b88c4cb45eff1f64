// Traces against the simulation of their own nets.
#include <algorithm>
#include <cmath>

#include "base/lists.h"
#include "base/text.h"
#include "conformance/compare/resumption.h"
#include "conformance/evidence/expectation.h"
#include "conformance/evidence/files/read.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/trace_set.h"
#include "quant/multiplier.h"
#include "sim/offload/handover.h"

namespace bittrue::c7x {
namespace {

// Fails unless each float is one of the tensor's integers over its scale, as the trace writer has
// it.
Bytes IntegersBehind(const Bytes& floats, const Tensor& tensor) {
  const size_t count = floats.size() / sizeof(float);
  Bytes integers(count * SizeOf(tensor.type));
  for (size_t i = 0; i < count; ++i) {
    const double value = double{LoadAt<float>(floats.data(), i)} * tensor.scale + tensor.zero_point;
    const int64_t nearest = TruncateSaturating(std::round(value), RangeOf(tensor.type));
    if (!(std::abs(value - static_cast<double>(nearest)) < 0.05))
      Fail(
          "its floats are no {} values at the scale of data id {}, {}: it is damaged or of "
          "another net",
          Name(tensor.type), tensor.id, tensor.scale);
    StoreInteger(tensor.type, integers.data(), i, nearest);
  }
  return integers;
}

// A layer that writes a file of some name.
struct Writer {
  size_t net = 0;
  const ListedLayer* layer = nullptr;
  TensorId tensor = kNoTensor;  // Unset in a net that is not compared.

  bool has_floats() const { return layer->tensor && layer->tensor->type == ElementType::kFloat32; }
  bool has_integers() const { return layer->tensor && !has_floats(); }
};

struct Values {
  Writer writer;
  // Unless the base of its name has the subgraph's, these write the same file.
  std::vector<Writer> rivals;
  std::string source;
  Bytes data;
};

// The subgraphs of a folder. The program has the first few, which are in the order that they run.
struct TracedNets {
  std::vector<Subgraph> all;
  std::vector<int> first_indices;  // Of those few.
};

class NetMatcher {
 public:
  NetMatcher(const TracedNets& nets, const Program& program, TraceSet& traces)
      : nets_(nets), traces_(traces) {
    for (const auto& [files, writers] : FindWriters(program)) Add(*files, writers);
    for (size_t k = nets.first_indices.size(); k < nets.all.size(); ++k)
      traces.LeaveThoseOf(nets.all[k]);
    std::set<TensorId> from_nets;
    for (const bittrue::Layer& layer : program.layers) {
      if (layer.op != kHandoverOperator) continue;
      const TensorId from = layer.inputs[0], to = layer.outputs[0];
      if (program.tensors[to].index < nets.first_indices[0]) {
        on_cpu_.emplace(from, to);
        from_nets.insert(to);
      } else if (!from_nets.contains(from)) {
        on_cpu_.emplace(to, from);
      }
    }
  }

  // From the traces of the nets' inputs. One that another subgraph may have written will not do.
  Inputs TracedInputs(const Program& program) const {
    std::map<TensorId, Bytes> traced;
    for (const Values& values : values_) {
      if (!values.rivals.empty()) continue;
      for (auto& [id, data] : Readings(program, values)) traced.emplace(id, std::move(data));
    }
    std::vector<Frames> frames;
    for (const TensorId id : program.inputs) {
      if (!traced.contains(id) && nets_.all.size() == 1 && on_cpu_.empty())
        Fail("expected -i with the net's input, or a trace of data id {}",
             program.tensors[id].index);
      Require(traced.contains(id), "expected -i, since no trace is certain to hold the input '{}'",
              program.info(id).name);
      frames.push_back(Frames::InMemory(traced[id], program.info(id).bytes()));
    }
    return Inputs(std::move(frames));
  }

  Evidence Attach(const std::shared_ptr<const Program>& program, const Inputs& inputs) const {
    Evidence evidence{.account = traces_.Rest()};
    const std::set<const Values*> doubted = Doubted(program, inputs);
    for (const Values& values : values_) {
      if (doubted.contains(&values)) {
        evidence.account.AddUnread({values.source}, WhyDoubted(values));
        continue;
      }
      for (auto& [id, data] : Readings(*program, values)) {
        evidence.dumps[id].push_back({values.source,
                                      Frames::InMemory(std::move(data), program->info(id).bytes()),
                                      inputs.frames() - 1});
      }
    }
    return evidence;
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    std::set<size_t> seen;
    std::set<int> overwritten;
    for (const Values& values : values_) {
      seen.insert(values.writer.net);
      for (const Writer& rival : values.rivals) {
        if (rival.tensor != kNoTensor)
          overwritten.insert(nets_.first_indices[rival.net] + rival.layer->index);
      }
    }
    if (!overwritten.empty())
      notes.push_back(fmt::format(
          "Not seen: {}, since a later subgraph writes traces of the same names. A base name "
          "such as tidl_trace_<subgraph>_ keeps them apart.",
          FormatRanges("layer", {overwritten.begin(), overwritten.end()})));
    for (size_t k = 0; k < nets_.first_indices.size() && !on_cpu_.empty(); ++k) {
      if (!seen.contains(k))
        notes.push_back(
            fmt::format("Not seen: subgraph '{}', which has no trace.", nets_.all[k].files.name));
    }
    if (assumed_joins_)
      notes.emplace_back(
          "Some cores' files were joined along channels or batches, which is assumed.");
    return notes;
  }

 private:
  using Claim = std::pair<const TraceFiles*, std::vector<Writer>>;

  // For each file, its writers in the order of the nets. Integers come before floats.
  std::vector<Claim> FindWriters(const Program& program) {
    std::map<int, TensorId> by_index;
    for (TensorId id = 0; id < std::ssize(program.tensors); ++id)
      by_index.emplace(program.tensors[id].index, id);
    std::vector<Claim> claims;
    std::map<const TraceFiles*, size_t> places;
    for (size_t k = 0; k < nets_.all.size(); ++k) {
      for (const ListedLayer& layer : nets_.all[k].layers) {
        Writer writer{k, &layer};
        if (k < nets_.first_indices.size()) {
          const auto found = by_index.find(nets_.first_indices[k] + layer.id);
          if (found == by_index.end() || !layer.tensor) continue;
          writer.tensor = found->second;
        }
        for (const TraceFiles* files : traces_.Candidates(nets_.all, nets_.all[k], layer)) {
          if (places.emplace(files, claims.size()).second) claims.push_back({files, {}});
          claims[places[files]].second.push_back(writer);
        }
      }
    }
    // A float tensor has only a file of floats, and any other has one only from debug_level 4.
    const bool all_have_floats = std::ranges::any_of(claims, [](const Claim& claim) {
      return claim.first->floats && std::ranges::all_of(claim.second, &Writer::has_integers);
    });
    for (Claim& claim : claims) {
      const auto cannot = [&](const Writer& writer) {
        return claim.first->floats ? writer.has_integers() && !all_have_floats
                                   : writer.has_floats();
      };
      if (!std::ranges::all_of(claim.second, cannot)) std::erase_if(claim.second, cannot);
    }
    std::ranges::stable_sort(claims, {}, [](const Claim& claim) { return claim.first->floats; });
    return claims;
  }

  void Add(const TraceFiles& files, std::vector<Writer> writers) {
    const auto last = std::find_if(writers.rbegin(), writers.rend(),
                                   [](const Writer& writer) { return writer.tensor != kNoTensor; });
    if (last == writers.rend())
      return traces_.Leave(files, "it is of another subgraph", Account::Use::kNoise);
    Values values{*last, {}, files.source()};
    writers.erase(std::next(last).base());
    values.rivals = std::move(writers);
    try {
      values.data = Read(files, values.writer.layer->tensor.value_or(Tensor()));
    } catch (const Error&) {
      if (values.rivals.empty()) throw;
      return traces_.Leave(files, WhyDoubted(values));
    }
    traces_.Use(files);
    const bool is_new = std::ranges::none_of(values_, [&](const Values& other) {
      return other.writer.tensor == values.writer.tensor && other.data == values.data;
    });
    if (is_new) values_.push_back(std::move(values));
  }

  Bytes Read(const TraceFiles& files, const Tensor& tensor) {
    Trace trace = ReadAs(files, tensor);
    assumed_joins_ |= !trace.joined_by_rows;
    if (!files.floats || tensor.type == ElementType::kFloat32) return std::move(trace.data);
    return InFile(files.source(), [&] { return IntegersBehind(trace.data, tensor); });
  }

  // The trace of a net's output also shows the source's tensor, as does that of an input which no
  // other net wrote.
  std::map<TensorId, Bytes> Readings(const Program& program, const Values& values) const {
    const TensorId id = values.writer.tensor;
    std::map<TensorId, Bytes> readings = {{id, values.data}};
    for (auto [at, end] = on_cpu_.equal_range(id); at != end; ++at) {
      if (std::optional<Bytes> moved = AsOnCpu(program, at->second, id, values.data))
        readings[at->second] = std::move(*moved);
    }
    return readings;
  }

  // A file that several subgraphs write is the last one's, if that ran and traced it. So its wrong
  // values count only if another file shows that subgraph at work, and they are no rival's.
  std::set<const Values*> Doubted(const std::shared_ptr<const Program>& program,
                                  const Inputs& inputs) const {
    Expectation expectation(program, inputs);
    std::set<size_t> ran;
    std::vector<const Values*> differing;
    std::set<const Values*> doubted;
    for (const Values& values : values_) {
      const auto fits = [&](const Writer& writer) {
        return writer.tensor != kNoTensor &&
               std::ranges::equal(expectation.Of(writer.tensor, inputs.frames() - 1), values.data);
      };
      const bool fits_rival = std::ranges::any_of(values.rivals, fits);
      // Where a rival is not compared, it is not known which of them ran last.
      const bool ordered = std::ranges::count(values.rivals, kNoTensor, &Writer::tensor) == 0;
      if (values.rivals.empty() || fits(values.writer)) {
        if (!fits_rival) ran.insert(values.writer.net);
      } else if (fits_rival || !ordered) {
        doubted.insert(&values);
      } else {
        differing.push_back(&values);
      }
    }
    for (const Values* values : differing) {
      if (!ran.contains(values->writer.net)) doubted.insert(values);
    }
    return doubted;
  }

  std::string WhyDoubted(const Values& values) const {
    return fmt::format(
        "it does not match subgraph '{}', but '{}' writes a file of this name too: trace with a "
        "base name such as tidl_trace_<subgraph>_",
        nets_.all[values.writer.net].files.name, nets_.all[values.rivals.back().net].files.name);
  }

  const TracedNets& nets_;
  TraceSet& traces_;
  std::vector<Values> values_;
  std::multimap<TensorId, TensorId> on_cpu_;  // By the inputs and outputs of nets.
  bool assumed_joins_ = false;
};

ObservedRun MatchAll(const TracedNets& nets, const std::shared_ptr<const Program>& marked,
                     std::optional<Inputs> inputs, TraceSet& traces) {
  const std::vector<Path> other_dumps = Mapped(traces.TakeOtherDumps(), &DumpFile::path);
  const NetMatcher matcher(nets, *marked, traces);
  const auto read = [&](const std::shared_ptr<const Program>& program, const Inputs& frames) {
    Evidence evidence = matcher.Attach(program, frames);
    if (other_dumps.empty()) return evidence;
    Evidence all = ReadEvidence(program, frames, other_dumps);
    all.account.Append(evidence.account);
    for (const auto& [id, dumps] : evidence.dumps) Append(all.dumps[id], dumps);
    return all;
  };
  const bool has_inputs = inputs.has_value();
  ObservedRun run = ReadPastUnsupported(
      marked, inputs ? std::move(*inputs) : matcher.TracedInputs(*marked), read);
  std::vector<std::string>& notes = run.evidence.notes;
  if (!has_inputs) notes.emplace_back("The input was taken from its trace.");
  if (run.inputs.frames() > 1)
    notes.emplace_back(
        "Each inference overwrites the traces, so they are compared with the last frame.");
  Append(notes, matcher.Notes());
  return run;
}

}  // namespace

ObservedRun MatchToNet(const C7xModel& model, const CompileOptions& options,
                       std::optional<Inputs> inputs, TraceSet& traces) {
  const SubgraphFiles& own = model.subgraph().files;
  TracedNets nets{{model.subgraph()}, {0}};
  // Its siblings say whose the other traces are. Stand-alone nets do not run together.
  for (const SubgraphFiles& files : ListSubgraphs(own.folder / ".")) {
    if (files.name == own.name) continue;
    try {
      nets.all.push_back(own.standalone || files.standalone ? Subgraph{files}
                                                            : ReadSubgraph(files));
    } catch (const Error&) {
      nets.all.push_back({files});
    }
  }
  return MatchAll(nets, model.Compile(options), std::move(inputs), traces);
}

ObservedRun MatchToNets(const OffloadedModel& model, const CompileOptions& options,
                        std::optional<Inputs> inputs, TraceSet& traces) {
  const TracedNets nets{Mapped(model.offloads(), &Offload::subgraph),
                        Mapped(model.offloads(), &Offload::first_index)};
  ObservedRun run = MatchAll(nets, model.Compile(options), std::move(inputs), traces);
  std::vector<int> unseen;
  for (const bittrue::Layer& layer : run.program->layers) {
    const auto is_dumped = [&](TensorId id) { return run.evidence.dumps.contains(id); };
    if (layer.index < nets.first_indices[0] && std::ranges::none_of(layer.outputs, is_dumped))
      unseen.push_back(layer.index);
  }
  std::ranges::sort(unseen);
  if (!unseen.empty())
    run.evidence.notes.push_back(fmt::format(
        "Not seen: {}, on the CPU, which writes no traces. The model's outputs may lie among the "
        "traces, as output_0.bin and so on.",
        FormatRanges("layer", unseen)));
  return run;
}

}  // namespace bittrue::c7x
