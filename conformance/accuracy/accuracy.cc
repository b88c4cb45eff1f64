#include "conformance/accuracy/accuracy.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/hash.h"
#include "base/parallel.h"
#include "base/text.h"
#include "conformance/accuracy/ranking.h"
#include "conformance/accuracy/suspects.h"
#include "conformance/differences/difference_map.h"

namespace bittrue {
namespace accuracy {
namespace {

// Sums are formed over so many frames and then added in order, whichever thread formed them.
constexpr int64_t kChunkFrames = 4;
// Pairing looks at up to so many frames, within so many bytes.
constexpr int64_t kProbeFrames = 16, kProbeBytes = 32 << 20;

// An output of the float model.
struct End {
  TensorId counterpart = kNoTensor;
  std::optional<Classifier> classifier;
  Labels labels;
};

struct Plan {
  const AccuracyOptions& options;
  const Pairing& pairing;
  const Dataset& data;
  std::vector<End> ends;
};

// Each model runs twice a frame: whole, and a pair at a time on the float model's values.
class Worker {
 public:
  explicit Worker(const Plan& plan)
      : plan_(plan),
        pairing_(plan.pairing),
        reader_(plan.data),
        float_whole_(pairing_.original.shared()),
        float_alone_(pairing_.original.shared()),
        whole_(pairing_.quantized.shared()),
        alone_(pairing_.quantized.shared()),
        exact_(pairing_.original.program().tensors.size()),
        actual_(pairing_.quantized.program().tensors.size()),
        given_(actual_.size()) {}

  Sums Run(int64_t first, int64_t end) {
    Sums sums;
    for (int64_t frame = first; frame < std::min(end, plan_.data.frames()); ++frame) {
      const DataFile& file = plan_.data.FileOf(frame);
      if (plan_.options.reset_every_frame || frame == file.first_frame) {
        for (Session* session : {&float_whole_, &float_alone_, &whole_, &alone_})
          session->ResetState();
      }
      RunFloatFrame(reader_, frame, float_whole_, exact_);
      pairing_.Feed(exact_, actual_);
      AtPlace("on " + file.path, [&] { RunFrame(whole_, actual_); });
      for (const TensorId id : pairing_.original.program().inputs)
        sums.digest = Sha256(AsBytes(sums.digest + Sha256(exact_[id])));
      const bool draws = plan_.options.maps && frame == 0;
      MeasureWhole(sums, draws);
      MeasureAlone(sums, draws);
      MeasureOutputs(sums, frame);
    }
    return sums;
  }

  std::vector<Hazard> Hazards() const { return whole_.Hazards(); }

 private:
  CodedValues Exact(TensorId id) const {
    return {CodingOf(pairing_.original.info(id)), exact_[id]};
  }

  // Adds a pair's loss to `sums`, and draws it if there is a `map`.
  void Measure(const Pair& pair, const CodedValues& expected, ByteSpan stored, LossSums& sums,
               std::shared_ptr<const DifferenceMap>* map) const {
    Bytes turned;
    const CodedValues found = pair.View(stored, turned);
    sums.Add(expected, found, pair.coding, whole_.program().kernels);
    if (map == nullptr) return;
    const ProgramTensor& partner = pairing_.original.program().tensors[pair.partner];
    const TensorInfo info{.type = ElementType::kFloat32, .shape = partner.info.shape};
    auto drawn =
        std::make_shared<DifferenceMap>(info, partner.channel_axis, 2 * pairing_.pairs.size());
    drawn->Add(AsBytes(Decode(expected.coding, expected.stored)),
               AsBytes(Decode(found.coding, found.stored)));
    *map = std::move(drawn);
  }

  void MeasureWhole(Sums& sums, bool draws) const {
    for (const auto& [id, pair] : pairing_.pairs) {
      TensorSums& tensor = sums.tensors[id];
      Measure(pair, Exact(pair.partner), actual_[id], tensor.cumulative,
              draws ? &tensor.cumulative_map : nullptr);
    }
  }

  void MeasureAlone(Sums& sums, bool draws) {
    pairing_.Feed(exact_, given_);
    // Nothing comes before an input, so all of its error is its own.
    for (const TensorId id : pairing_.quantized.program().inputs)
      sums.tensors[id].isolated = sums.tensors[id].cumulative;
    const std::vector<Layer>& layers = pairing_.quantized.program().layers;
    std::vector<bool> ran(layers.size());
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      ran[layer] = RunAlone(alone_, layer, actual_, given_);
      for (const TensorId id : layers[layer].outputs) {
        if (!pairing_.pairs.contains(id)) continue;
        const Pair& pair = pairing_.pairs.at(id);
        TensorSums& tensor = sums.tensors[id];
        Bytes kept;
        const std::optional<CodedValues> expected =
            pairing_.Replay(pair, exact_, given_, float_alone_, kept);
        tensor.isolable &= expected && std::all_of(pair.layers.begin(), pair.layers.end(),
                                                   [&](size_t each) { return ran[each]; });
        if (tensor.isolable)
          Measure(pair, *expected, given_[id], tensor.isolated,
                  draws ? &tensor.isolated_map : nullptr);
        pairing_.Ideal(id, exact_, given_[id]);
      }
    }
  }

  void MeasureOutputs(Sums& sums, int64_t frame) const {
    for (size_t k = 0; k < plan_.ends.size(); ++k) {
      const auto& [id, classifier, labels] = plan_.ends[k];
      if (id == kNoTensor || !classifier) continue;
      std::span<const int32_t> truth = labels.classes;
      if (!truth.empty())
        truth = truth.subspan(frame * classifier->per_frame, classifier->per_frame);
      const CodedValues expected = Exact(pairing_.original.program().outputs[k]);
      sums.outputs[k].Add(*classifier, Decode(expected.coding, expected.stored),
                          pairing_.pairs.at(id).Read(actual_[id]), truth);
    }
  }

  const Plan& plan_;
  const Pairing& pairing_;
  Dataset::Reader reader_;
  Session float_whole_, float_alone_, whole_, alone_;
  Values exact_, actual_, given_;
};

void RequireComparable(const Program& original, const Program& program) {
  for (const Program* each : {&original, &program}) {
    if (!each->scales.tensors.empty())
      Refuse("{}: scales that change from frame to frame are not supported", each->file);
  }
  bool has_integer_sums = false, has_float_layer = false;
  for (const Layer& layer : original.layers) {
    for (const TensorId id : layer.outputs) {
      const bool is_float = original.info(id).type == ElementType::kFloat32;
      has_integer_sums |= !is_float && layer.macs > 0;
      has_float_layer |= is_float && layer.macs > 0;
    }
  }
  Require(has_float_layer || !has_integer_sums,
          "{}: expected a float model, found a quantised one; the float model comes first",
          original.file);
}

std::vector<Dataset::Port> PortsOf(const Pairing& pairing) {
  std::vector<Dataset::Port> ports;
  for (const TensorId id : pairing.original.program().inputs) {
    const auto pair = std::find_if(pairing.pairs.begin(), pairing.pairs.end(),
                                   [id](const auto& each) { return each.second.partner == id; });
    const Coding coding = pair->second.coding;
    Require(coding.affine || coding.type == pairing.original.info(id).type,
            "{}: it gives no scale for input {}; give the model that it was compiled from with "
            "--source",
            pairing.quantized.program().file, ports.size());
    ports.push_back({pairing.original.info(id), coding});
  }
  return ports;
}

// Spread over the data, whose first frames may all be silence.
std::vector<Values> Probe(const Flow& original, const Dataset& data) {
  int64_t bytes = 1;
  for (const ProgramTensor& tensor : original.program().tensors)
    bytes += tensor.storage == Storage::kArena ? static_cast<int64_t>(tensor.info.bytes()) : 0;
  const int64_t count =
      std::clamp<int64_t>(kProbeBytes / bytes, 1, std::min(kProbeFrames, data.frames()));
  std::vector<Values> probes(count, Values(original.program().tensors.size()));
  Dataset::Reader reader(data);
  Session session(original.shared());
  for (int64_t p = 0; p < count; ++p) {
    const int64_t frame = (2 * p + 1) * data.frames() / (2 * count);
    try {
      RunFloatFrame(reader, frame, session, probes[p]);
    } catch (const Error&) {
      // The error to tell is that of the first bad frame.
      for (int64_t earlier = 0; earlier < frame; ++earlier) {
        for (size_t k = 0; k < original.program().inputs.size(); ++k) reader.Read(k, earlier);
      }
      throw;
    }
  }
  return probes;
}

// A model output if one is paired with it, else the last tensor that is.
TensorId CounterpartOf(const Pairing& pairing, TensorId output) {
  const Program& program = pairing.quantized.program();
  std::vector<TensorId> order;
  for (const Layer& layer : program.layers)
    order.insert(order.end(), layer.outputs.begin(), layer.outputs.end());
  for (const TensorId id : program.outputs) {
    if (pairing.quantized.producer(id) != nullptr) order.push_back(id);
  }
  const auto found = std::find_if(order.rbegin(), order.rend(), [&](TensorId id) {
    return pairing.pairs.contains(id) &&
           pairing.original.root(pairing.pairs.at(id).partner) == pairing.original.root(output);
  });
  return found == order.rend() ? kNoTensor : *found;
}

// Labels are for the output with the fewest predictions a frame, unless the user says.
std::vector<End> EndsOf(const Pairing& pairing, const Dataset& data,
                        const AccuracyOptions& options) {
  std::vector<End> ends;
  for (const TensorId id : pairing.original.program().outputs)
    ends.push_back({CounterpartOf(pairing, id), Classifier::Of(pairing.original, id)});
  if (!options.labels.given()) return ends;
  const auto predictions = [](const End& end) {
    return end.classifier && end.counterpart != kNoTensor ? end.classifier->per_frame : INT64_MAX;
  };
  const auto fewer = [&](const End& a, const End& b) { return predictions(a) < predictions(b); };
  const ptrdiff_t k = options.labelled_output.value_or(
      std::min_element(ends.begin(), ends.end(), fewer) - ends.begin());
  Require(k >= 0 && k < std::ssize(ends) && predictions(ends[k]) != INT64_MAX,
          "labels need an output with classes in both models, and output {} has none; choose "
          "another with --label-output",
          k);
  ends[k].labels = ReadLabels(options.labels, data.files(), ends[k].classifier->per_frame,
                              ends[k].classifier->classes);
  return ends;
}

bool RunsInOrder(const Plan& plan) {
  const auto has_state = [](const Flow& flow) { return flow.program().state_bytes > 0; };
  return !plan.options.reset_every_frame &&
         (has_state(plan.pairing.original) || has_state(plan.pairing.quantized));
}

// Gives `take` the sums of each chunk, in order. `first` is the start of one.
std::set<Hazard> RunChunks(const Plan& plan, int64_t first, int64_t end,
                           const std::function<void(const Sums&)>& take) {
  if (first >= end) return {};
  const int64_t threads = std::min<int64_t>(RunsInOrder(plan) ? 1 : plan.options.threads,
                                            DivideUp(end - first, kChunkFrames));
  std::deque<Worker> workers;
  while (std::ssize(workers) < threads) workers.emplace_back(plan);
  if (RunsInOrder(plan)) workers[0].Run(plan.data.FileOf(first).first_frame, first);
  for (int64_t next = first; next < end;) {
    std::vector<Sums> chunks(std::min(threads, DivideUp(end - next, kChunkFrames)));
    InParallel(chunks.size(), static_cast<int>(threads), [&](size_t k) {
      const int64_t start = next + static_cast<int64_t>(k) * kChunkFrames;
      chunks[k] = workers[k].Run(start, start + kChunkFrames);
    });
    for (const Sums& chunk : chunks) take(chunk);
    next += std::ssize(chunks) * kChunkFrames;
    if (plan.options.progress) plan.options.progress(std::min(next, end) - first, end - first);
  }
  std::set<Hazard> hazards;
  for (const Worker& worker : workers) {
    for (const Hazard& hazard : worker.Hazards()) hazards.insert(hazard);
  }
  return hazards;
}

// With state, a part starts at the first chunk inside a file, so that it repeats under a chunk.
int64_t StartOfPart(const Plan& plan, int64_t index, int64_t count) {
  const int64_t frames = plan.data.frames();
  if (index == count) return frames;
  int64_t frame = frames * index / count;
  if (RunsInOrder(plan)) frame = plan.data.FileOf(frame).first_frame;
  return std::min(RoundUp(frame, kChunkFrames), frames);
}

// Differs, in all likelihood, between machines that see other models, labels or data.
std::string Fingerprint(const Plan& plan, const Sums& first_chunk) {
  Part sample{"", plan.data.frames(), {first_chunk}};
  std::string text = sample.Pack();
  for (const End& end : plan.ends) text += AsText(AsBytes(end.labels.classes));
  return Sha256(AsBytes(text));
}

Sums JoinParts(const Plan& plan, std::set<Hazard>& hazards) {
  // It alone has the maps.
  const Sums first_chunk = Worker(plan).Run(0, kChunkFrames);
  const std::string fingerprint = Fingerprint(plan, first_chunk);
  const Program& program = plan.pairing.quantized.program();
  hazards.insert(program.hazards.begin(), program.hazards.end());
  Sums sums;
  int64_t next = 0;
  for (const std::string& packed : plan.options.parts()) {
    const Part part = Part::Unpack(packed);
    Require(part.fingerprint == fingerprint,
            "a part was measured with other models, data, labels or options than these");
    Require(part.first_frame == next, "expected a part from frame {} on, found one from {}", next,
            part.first_frame);
    for (const Sums& chunk : part.chunks) {
      sums.Merge(next == 0 ? first_chunk : chunk);
      next = std::min(next + kChunkFrames, plan.data.frames());
    }
    for (const size_t k : part.watched_hazards)
      hazards.insert(program.watched_hazards.at(k).hazard);
  }
  Require(next == plan.data.frames(), "the parts hold {} of {} frames", next, plan.data.frames());
  return sums;
}

template <class Action>
auto WithPlan(const std::shared_ptr<const Program>& float_program,
              const std::shared_ptr<const Program>& program, const AccuracyOptions& options,
              Action action) {
  RequireComparable(*float_program, *program);
  Pairing pairing = InFile(program->file, [&] { return PairInputs(float_program, program); });
  DataOptions data_options = options.data;
  for (const std::optional<Path>& path : {options.labels.file, options.labels.classes}) {
    if (path) data_options.not_data.push_back(*path);
  }
  const Dataset data(data_options, PortsOf(pairing));
  if (options.namesakes) {
    PairRequantized(pairing, Probe(pairing.original, data), *options.namesakes);
  } else {
    PairLayers(pairing, Probe(pairing.original, data), options.source);
  }
  return action(Plan{options, pairing, data, EndsOf(pairing, data, options)});
}

void AddOutputs(const Plan& plan, const Sums& sums, AccuracyReport& report) {
  for (size_t k = 0; k < plan.ends.size(); ++k) {
    const End& end = plan.ends[k];
    OutputAccuracy& output = report.outputs.emplace_back(OutputAccuracy{k});
    for (size_t row = 0; row < report.rows.size(); ++row) {
      if (report.rows[row].tensor == end.counterpart) output.row = row;
    }
    if (!sums.outputs.contains(k)) continue;
    const PredictionSums& hits = sums.outputs.at(k);
    output.predictions = report.frames * end.classifier->per_frame;
    output.agreement = hits.agreement.Result(*end.classifier, output.predictions);
    if (end.labels.classes.empty()) continue;
    output.float_accuracy = hits.original.Result(*end.classifier, output.predictions);
    output.quantized_accuracy = hits.quantized.Result(*end.classifier, output.predictions);
    if (end.labels.by_order && plan.data.order_is_doubtful())
      report.notes.emplace_back(
          "The labels name no files, so they go with the files in order of name, with numbers by "
          "value: 2 before 10");
    if (2 * std::max(hits.one_above, hits.one_below) > output.predictions) {
      report.notes.push_back(
          fmt::format("Most of the float model's predictions are one class off the labels. Try "
                      "--label-offset={}",
                      plan.options.labels.offset + (hits.one_above > hits.one_below ? 1 : -1)));
    }
  }
}

// Pairing does not mind the order of the outputs, but a program that takes them by number does.
void NoteOutputOrder(const Plan& plan, AccuracyReport& report) {
  const std::vector<TensorId>& outputs = plan.pairing.quantized.program().outputs;
  std::vector<size_t> positions;
  std::vector<std::string> moves;
  for (size_t k = 0; k < plan.ends.size(); ++k) {
    const TensorId id = plan.ends[k].counterpart;
    const bool stays = k < outputs.size() && outputs[k] == id;
    const size_t position = stays ? k : std::ranges::find(outputs, id) - outputs.begin();
    if (position == outputs.size()) continue;
    positions.push_back(position);
    if (!stays) moves.push_back(fmt::format("output {} is its output {}", k, position));
  }
  if (std::ranges::is_sorted(positions)) return;
  report.notes.push_back(
      "The quantised model has its outputs in another order: the float model's " +
      Join(moves, ", "));
}

void AddNotes(const Dataset& data, const Sums& sums, AccuracyReport& report) {
  const auto count = [&](auto holds) { return std::ranges::count_if(report.rows, holds); };
  if (count([](const LayerAccuracy& row) { return row.fitted; }) > 0) {
    report.notes.emplace_back(
        "A compiled model does not store its inner scales, so they are estimated, which can hide a "
        "wrong one. For the true ones, give the model that it was compiled from with --source");
  }
  if (const auto unranked =
          count([](const LayerAccuracy& row) { return row.cumulative && !row.isolated; }))
    report.notes.push_back("Not ranked, since their own loss could not be measured: " +
                           Counted(unranked, "layer"));
  const auto skipped = count([&](const LayerAccuracy& row) {
    if (!sums.tensors.contains(row.tensor)) return false;
    const TensorSums& tensor = sums.tensors.at(row.tensor);
    return tensor.cumulative.skipped + tensor.isolated.skipped > 0;
  });
  if (skipped > 0) {
    report.notes.push_back(
        fmt::format("In {}, the float model gave infinities or NaNs, which were left out",
                    Counted(skipped, "layer")));
  }
  const auto clips_input = [](const LayerAccuracy& row) {
    return row.float_layer == nullptr && row.cumulative && row.cumulative->saturated > 0.1;
  };
  if (data.normalizes() && count(clips_input) > 0) {
    report.notes.emplace_back(
        "Over a tenth of an input lies outside its quantised range. Check --mean and --scale");
  }
}

AccuracyReport ReportOf(const Plan& plan) {
  const auto& [options, pairing, data, ends] = plan;
  const std::shared_ptr<const Program>& program = pairing.quantized.shared();
  AccuracyReport report{pairing.original.shared(), program, data.frames()};
  Sums sums;
  std::set<Hazard> hazards;
  if (options.parts) {
    sums = JoinParts(plan, hazards);
  } else {
    hazards = RunChunks(plan, 0, data.frames(), [&](const Sums& chunk) { sums.Merge(chunk); });
  }
  report.hazards.assign(hazards.begin(), hazards.end());
  report.data_sha256 = sums.digest;
  report.notes = data.notes();
  AddRankedRows(pairing, sums, options.source ? *options.source : *program, report);
  AddOutputs(plan, sums, report);
  NoteOutputOrder(plan, report);
  AddNotes(data, sums, report);
  if (options.baseline) options.baseline->Judge(report, options.tolerances);
  ExamineSuspects(pairing, data, RunsInOrder(plan), sums, report);
  return report;
}

Part PartOf(const Plan& plan, int index, int count) {
  Part part{Fingerprint(plan, Worker(plan).Run(0, kChunkFrames)), StartOfPart(plan, index, count)};
  const std::set<Hazard> hazards =
      RunChunks(plan, part.first_frame, StartOfPart(plan, index + 1, count),
                [&](const Sums& chunk) { part.chunks.push_back(chunk); });
  const std::vector<WatchedHazard>& watched = plan.pairing.quantized.program().watched_hazards;
  for (size_t k = 0; k < watched.size(); ++k) {
    if (hazards.contains(watched[k].hazard)) part.watched_hazards.push_back(k);
  }
  return part;
}

}  // namespace
}  // namespace accuracy

AccuracyReport MeasureAccuracy(const std::shared_ptr<const Program>& float_program,
                               const std::shared_ptr<const Program>& program,
                               const AccuracyOptions& options) {
  return accuracy::WithPlan(float_program, program, options, accuracy::ReportOf);
}

std::string MeasureAccuracyPart(const std::shared_ptr<const Program>& float_program,
                                const std::shared_ptr<const Program>& program,
                                const AccuracyOptions& options, int index, int count) {
  Require(index >= 0 && index < count, "expected a part below {}, found {}", count, index);
  return accuracy::WithPlan(float_program, program, options, [&](const accuracy::Plan& plan) {
    return accuracy::PartOf(plan, index, count).Pack();
  });
}

}  // namespace bittrue
