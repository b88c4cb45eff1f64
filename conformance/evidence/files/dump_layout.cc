#include "conformance/evidence/files/dump_layout.h"

#include <algorithm>

#include "base/hash.h"

namespace bittrue {
namespace {

// In each picture, the dump is the target's matrix of rows x columns, transposed.
class Transposition {
 public:
  explicit Transposition(const ProgramTensor& tensor) : size_(SizeOf(tensor.info.type)) {
    const Shape& shape = tensor.info.shape;
    const size_t rank = shape.size();
    const size_t split = tensor.channel_axis == -1 ? rank - 1 : rank - 2;
    rows_ = ElementCount(shape, rank - 3, split);
    columns_ = ElementCount(shape, split, rank);
  }

  bool changes() const { return rows_ > 1 && columns_ > 1; }

  int64_t ToTarget(int64_t dumped) const {
    const int64_t within = dumped % (rows_ * columns_);
    return dumped - within + within % rows_ * columns_ + within / rows_;
  }

  Bytes Apply(ByteSpan values, bool to_target) const {
    Bytes moved(values.size());
    const size_t rows = to_target ? columns_ : rows_, columns = to_target ? rows_ : columns_;
    for (size_t first = 0; first < values.size(); first += rows * columns * size_) {
      for (size_t row = 0; row < rows; ++row) {
        for (size_t byte = 0; byte < size_; ++byte) {
          const uint8_t* from = &values[first + row * columns * size_ + byte];
          uint8_t* to = &moved[first + row * size_ + byte];
          for (size_t i = 0, step = size_; i < columns; ++i) to[i * rows * step] = from[i * step];
        }
      }
    }
    return moved;
  }

  Observation Apply(Observation seen, ByteSpan expected) const {
    seen.values = Apply(seen.values, true);
    const std::vector<bool> known = seen.known;
    for (size_t i = 0; i < known.size(); ++i)
      seen.known[ToTarget(static_cast<int64_t>(i))] = known[i];
    for (Observation::Bounds& bounds : seen.bounds) bounds.element = ToTarget(bounds.element);
    std::ranges::sort(seen.bounds, {}, &Observation::Bounds::element);
    // A checksum cannot be transposed, only recognised. Any other must not come out right.
    if (seen.crc32 && seen.whole()) {
      seen.crc32.reset();
    } else if (seen.crc32) {
      *seen.crc32 ^= Crc32(Apply(expected, false)) ^ Crc32(expected);
    }
    return seen;
  }

 private:
  size_t size_;
  int64_t rows_ = 0, columns_ = 0;
};

int64_t Distance(const Observation& seen, const TensorInfo& tensor, ByteSpan expected) {
  // The last bits of a float say nothing of the order.
  const double slack =
      tensor.type == ElementType::kFloat32 ? 1e-4 * LargestMagnitude(expected, tensor) : 0;
  const Differences found = seen.Against(tensor, expected, slack);
  return found.wrong_checksum ? tensor.elements() : found.errors;
}

struct Candidate {
  TensorId tensor;
  Dump* dump;
  Transposition transposition;
  bool closer = false, further = false;
};

// The order in which the device's own layers read the tensors whose dumps look transposed.
enum class ReadOrder { kUnknown, kTargets, kAsDumped };

// Later dumps tell, where the two orders give them different values.
ReadOrder FindReadOrder(const Program& program, const std::vector<Candidate>& candidates,
                        const Evidence& evidence, Expectation& expectation, int64_t frame) {
  TensorValues as_dumped;
  for (const Candidate& each : candidates) {
    if (!each.closer || !each.dump->Holds(frame) ||
        program.tensors[each.tensor].storage != Storage::kArena)
      continue;
    Observation seen = each.dump->Observe(frame);
    as_dumped[each.tensor] =
        seen.whole() ? std::move(seen.values)
                     : each.transposition.Apply(expectation.Of(each.tensor, frame), false);
  }
  ReadOrder order = ReadOrder::kUnknown;
  for (const auto& [id, misread] : expectation.GoingOnFrom(as_dumped, frame)) {
    const auto dumps = evidence.dumps.find(id);
    if (dumps == evidence.dumps.end()) continue;
    const TensorInfo& tensor = program.info(id);
    const ByteSpan expected = expectation.Of(id, frame);
    for (const Dump& dump : dumps->second) {
      if (!dump.Holds(frame) || dump.in_real_units || expected.size() != tensor.bytes()) continue;
      const Observation seen = dump.Observe(frame);
      int64_t if_right = Distance(seen, tensor, expected);
      if (TransposedShape(program.tensors[id])) {
        const Observation turned = Transposition(program.tensors[id]).Apply(seen, expected);
        if_right = std::min(if_right, Distance(turned, tensor, expected));
      }
      const int64_t if_misread =
          misread.empty() ? tensor.elements() : Distance(seen, tensor, misread);
      if (if_right * 4 < if_misread || (if_right == 0 && if_misread > 0))
        return ReadOrder::kTargets;
      if (if_misread * 4 < if_right && !misread.empty()) order = ReadOrder::kAsDumped;
    }
  }
  return order;
}

// A stated shape may be the device's own mistake: beside dumps in the model's order, or where the
// layer's whole job was to turn its input. Returns whether it could be.
bool DoubtDeclaredOrder(const Program& program, const std::vector<Candidate>& candidates,
                        ReadOrder order) {
  const auto shows_mistake = [&](const Candidate& each) {
    const auto writes_it = [&](const Layer& layer) {
      return std::ranges::count(layer.outputs, each.tensor) > 0;
    };
    const auto layer = std::ranges::find_if(program.layers, writes_it);
    if (layer == program.layers.end()) return false;
    if (!each.dump->transposed) return each.further;
    return layer->traits.moves_values && !layer->inputs.empty() && order != ReadOrder::kTargets &&
           program.info(layer->inputs[0]).shape == TransposedShape(program.tensors[each.tensor]);
  };
  if (std::ranges::none_of(candidates, shows_mistake)) return false;
  for (const Candidate& each : candidates) {
    if (each.dump->transposed)
      each.dump->guess =
          "the dump has its channels on another axis than the model does, which may be the "
          "device's mistake. If it is not, save the values in the model's order";
  }
  return true;
}

void Transpose(const Candidate& each, const TensorInfo& tensor, Expectation& expectation) {
  Dump& dump = *each.dump;
  if (!dump.observations) {
    dump.frames = Frames::Generated(dump.frames.count(), dump.frames.frame_bytes(),
                                    [frames = dump.frames, transposition = each.transposition,
                                     kept = std::make_shared<Bytes>()](int64_t frame) {
                                      *kept = transposition.Apply(frames.Read(frame), true);
                                      return ByteSpan(*kept);
                                    });
    return;
  }
  const auto series = std::make_shared<ObservationSeries>(tensor);
  for (int64_t frame = dump.first_frame; frame < dump.end_frame(); ++frame)
    series->Append(
        each.transposition.Apply(dump.Observe(frame), expectation.Of(each.tensor, frame)));
  dump.observations = series;
}

}  // namespace

std::optional<Shape> TransposedShape(const ProgramTensor& tensor) {
  Shape other = tensor.info.shape;
  const bool channels_last = tensor.channel_axis == -1;
  if (other.size() != 4 && (other.size() != 3 || channels_last)) return std::nullopt;
  std::rotate(other.end() - 3, other.end() - (channels_last ? 1 : 2), other.end());
  return other;
}

Bytes Untransposed(const ProgramTensor& tensor, ByteSpan values) {
  return Transposition(tensor).Apply(values, true);
}

void SettleLayout(const Program& program, Expectation& expectation, Evidence& evidence) {
  std::vector<Candidate> candidates;
  bool declared = false;
  for (auto& [id, dumps] : evidence.dumps) {
    if (!TransposedShape(program.tensors[id])) continue;
    const Transposition transposition(program.tensors[id]);
    for (Dump& dump : dumps) {
      if (transposition.changes()) candidates.push_back({id, &dump, transposition});
      declared |= dump.transposed && transposition.changes();
    }
  }
  std::ranges::stable_sort(candidates, {},
                           [](const Candidate& each) { return each.dump->first_frame; });
  const auto is_operand = [&](TensorId id) {
    return program.tensors[id].storage == Storage::kConstant ||
           std::ranges::count(program.inputs, id) > 0;
  };
  int64_t closer = 0, inner = 0, further = 0;
  bool exact = true;
  std::optional<int64_t> first_frame;  // Of a layer that looks transposed.
  for (Candidate& each : candidates) {
    if (!expectation.is_simulated() || (further > 0 && !declared)) break;
    const TensorInfo& tensor = program.info(each.tensor);
    const ByteSpan expected = expectation.Of(each.tensor, each.dump->first_frame);
    if (expected.size() != tensor.bytes()) continue;
    const Observation seen = each.dump->Observe(each.dump->first_frame);
    const int64_t as_is = Distance(seen, tensor, expected);
    const Observation other = each.transposition.Apply(seen, expected);
    // Beside integers that are right as they are, it matters only whether any differ.
    const bool is_settled = as_is == 0 && other.whole() && tensor.type != ElementType::kFloat32;
    const int64_t turned =
        is_settled ? (other.Agrees(tensor, expected) ? 0 : 1) : Distance(other, tensor, expected);
    each.closer = turned * 4 < as_is;
    each.further = as_is * 4 < turned;
    // An input in the wrong order is a fault of the device, unless the layers are so too.
    if (is_operand(each.tensor)) continue;
    if (each.closer && !first_frame) first_frame = each.dump->first_frame;
    closer += each.closer ? 1 : 0;
    inner += each.closer && std::ranges::count(program.outputs, each.tensor) == 0 ? 1 : 0;
    further += each.further ? 1 : 0;
    exact &= turned == 0;
  }
  const bool fits = further == 0 && closer >= (exact ? 1 : 2);
  const ReadOrder order =
      inner > 0 && (fits || declared)
          ? FindReadOrder(program, candidates, evidence, expectation, *first_frame)
          : ReadOrder::kUnknown;
  if (order == ReadOrder::kAsDumped) return;
  if (declared && DoubtDeclaredOrder(program, candidates, order)) return;
  // Where nothing shows the order, transposing must not be what earns a match.
  evidence.transposed = declared || (fits && inner > 0 && (order == ReadOrder::kTargets || !exact));
  for (const Candidate& each : candidates) {
    const bool exempt = each.further || (is_operand(each.tensor) && !each.closer);
    if (each.dump->transposed || (evidence.transposed && !exempt && expectation.is_simulated())) {
      Transpose(each, program.info(each.tensor), expectation);
    } else if (fits && exact && each.closer && !is_operand(each.tensor)) {
      each.dump->guess =
          "the values match only with the channels on another axis, and no later layer shows that "
          "the device reads them so. If that order is meant, save them as .npy in that shape, or "
          "dump all layers";
    }
  }
}

}  // namespace bittrue
