// Traces against the simulation of their own net.
#include <algorithm>
#include <cmath>

#include "conformance/compare/resumption.h"
#include "conformance/targets/c7x/trace_set.h"
#include "quant/multiplier.h"

namespace bittrue::c7x {
namespace {

// Null unless each float is one of the tensor's integers over its scale, as the trace writer has
// it.
std::optional<Bytes> IntegersBehind(const Bytes& floats, const Tensor& tensor) {
  const size_t count = floats.size() / sizeof(float);
  Bytes integers(count * SizeOf(tensor.type));
  for (size_t i = 0; i < count; ++i) {
    const double value = double{LoadAt<float>(floats.data(), i)} * tensor.scale + tensor.zero_point;
    const int64_t nearest = TruncateSaturating(std::round(value), RangeOf(tensor.type));
    if (!(std::abs(value - static_cast<double>(nearest)) < 0.05)) return std::nullopt;
    StoreInteger(tensor.type, integers.data(), i, nearest);
  }
  return integers;
}

struct Values {
  std::string source;
  Bytes data;
  std::vector<const TraceFiles*> files;
};

class NetMatcher {
 public:
  NetMatcher(const Subgraph& subgraph, TraceSet& traces) : traces_(traces) {
    // Its siblings say whose the other traces are.
    std::vector<Subgraph> all = {subgraph};
    for (const SubgraphFiles& files : ListSubgraphs(subgraph.files.folder / ".")) {
      if (files.name != subgraph.files.name) all.push_back({files});
    }
    for (const ListedLayer& layer : all[0].layers) {
      for (const TraceFiles* files : traces.Find(all, all[0], layer)) {
        if (layer.tensor) Add(*files, *layer.tensor);
      }
    }
    for (size_t k = 1; k < all.size(); ++k) traces.LeaveThoseOf(all[k]);
  }

  std::optional<Bytes> First(int id) {
    const std::vector<Values>& found = values_[id];
    return found.empty() ? std::nullopt : std::optional(found[0].data);
  }

  const std::vector<Values>& Use(int id) {
    for (const Values& values : values_[id]) {
      for (const TraceFiles* files : values.files) traces_.Use(*files);
    }
    return values_[id];
  }

  bool assumed_joins() const { return assumed_joins_; }

 private:
  void Add(const TraceFiles& files, const Tensor& tensor) {
    Trace trace = ReadAs(files, tensor);
    assumed_joins_ |= !trace.joined_by_rows;
    if (files.floats && tensor.type != ElementType::kFloat32) {
      std::optional<Bytes> integers = IntegersBehind(trace.data, tensor);
      if (!integers) {
        InFile(files.source(), [&] {
          Fail(
              "its floats are no {} values at the scale of data id {}, {}: it is damaged or of "
              "another net",
              Name(tensor.type), tensor.id, tensor.scale);
        });
      }
      trace.data = std::move(integers).value_or(Bytes());
    }
    std::vector<Values>& known = values_[tensor.id];
    const auto same = std::find_if(known.begin(), known.end(),
                                   [&](const Values& other) { return other.data == trace.data; });
    if (same != known.end()) return same->files.push_back(&files);
    known.insert(files.floats ? known.end() : known.begin(),
                 {files.source(), std::move(trace.data), {&files}});
  }

  TraceSet& traces_;
  std::map<int, std::vector<Values>> values_;
  bool assumed_joins_ = false;
};

Inputs TracedInputs(const Program& program, NetMatcher& matcher) {
  std::vector<Frames> frames;
  for (const TensorId id : program.inputs) {
    std::optional<Bytes> values = matcher.First(program.tensors[id].index);
    if (!values)
      Fail("expected -i with the net's input, or a trace of data id {}", program.tensors[id].index);
    frames.push_back(Frames::InMemory(std::move(*values), program.info(id).bytes()));
  }
  return Inputs(std::move(frames));
}

}  // namespace

ObservedRun MatchToNet(const C7xModel& model, const CompileOptions& options,
                       std::optional<Inputs> inputs, TraceSet& traces) {
  NetMatcher matcher(model.subgraph(), traces);
  const std::shared_ptr<const Program> marked = model.Compile(options);
  const auto read = [&](const std::shared_ptr<const Program>& program, const Inputs& frames) {
    Evidence evidence;
    for (TensorId id = 0; id < std::ssize(program->tensors); ++id) {
      const ProgramTensor& tensor = program->tensors[id];
      for (const Values& values : matcher.Use(tensor.index)) {
        evidence.dumps[id].push_back({values.source,
                                      Frames::InMemory(values.data, tensor.info.bytes()),
                                      frames.frames() - 1});
      }
    }
    evidence.account = traces.Rest();
    return evidence;
  };
  ObservedRun run = ReadPastUnsupported(
      marked, inputs ? std::move(*inputs) : TracedInputs(*marked, matcher), read);
  if (!inputs) run.evidence.notes.emplace_back("The input was taken from its trace.");
  if (run.inputs.frames() > 1)
    run.evidence.notes.emplace_back(
        "Each inference overwrites the traces, so they are held against the last frame.");
  if (matcher.assumed_joins())
    run.evidence.notes.emplace_back(
        "Some cores' files were joined along channels or batches, which is assumed.");
  return run;
}

}  // namespace bittrue::c7x
