#include "sim/ethosu/stream_editing.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "formats/ethosu/stream_writer.h"
#include "sim/ethosu/accesses.h"

namespace bittrue::ethosu {
namespace {

constexpr Command kWaitForKernels{0, code::kKernelWait}, kWaitForTransfers{0, code::kDmaWait};

Address AddressAt(const FeatureMap& map, int y = 0, int x = 0) {
  return map.region.start + map.OffsetOf(y, x, 0);
}

Address AddressAt(const Transfer::End& end) { return end.region.start + end.offset; }

// The offset in a tap's region of the byte that a piece keeps at `address`, if it has that byte.
std::optional<int64_t> Locate(const Tap& tap, const Piece& piece, Address address) {
  const int64_t size = piece.map.element_size();
  std::optional<int64_t> found;
  piece.map.ForEachStrip(piece.map.whole(), [&](const Strip& strip) {
    const int64_t distance = address - piece.map.region.start - strip.offset;
    const int64_t pixel =
        strip.pixels > 1 && strip.pixel_stride > 0 ? distance / strip.pixel_stride : 0;
    const int64_t byte = distance - pixel * strip.pixel_stride;
    if (distance < 0 || pixel >= strip.pixels || byte >= strip.channels * size) return;
    const int64_t cell =
        int64_t{piece.y + strip.y} * tap.assembly->width + piece.x + strip.x + pixel;
    found = tap.place.offset + (cell * tap.assembly->depth + piece.c + strip.c) * size + byte;
  });
  return found;
}

// The registers that make `map` an NHWC map in which `offset_of` gives each pixel's place.
template <class OffsetOf>
void Redirect(RegisterFile& registers, const Npu& npu, const MapCodes& codes, const FeatureMap& map,
              int region, OffsetOf offset_of) {
  SetField(registers[codes.precision], field::kBricks, 0);
  if (npu.is_u85()) SetField(registers[codes.precision], field::kStorage, 0);
  registers[codes.region].parameter = region;
  const std::array<int, 3> tiles = {map.width0, map.height0, map.height1};
  for (int i = 0; i < 3; ++i) registers[codes.tiles + i].parameter = tiles[i] - 1;

  const auto at = [&](int y, int x) {
    return y < map.height && x < map.width ? offset_of(y, x) : 0;
  };
  // A stride is the step between two neighbours of one tile.
  const int x = map.width0 == 1 && map.width > 2 ? 1 : 0;
  const int y = map.height0 == 1 && map.height > 2 ? 1 : 0;
  const int64_t stride_x = map.width > 1 ? at(0, x + 1) - at(0, x) : map.depth * map.element_size();
  const int64_t stride_y = map.height > 1 ? at(y + 1, 0) - at(y, 0) : map.width * stride_x;
  const std::array<int64_t, 7> values = {
      at(0, 0), at(0, map.width0), at(map.height0, 0), at(map.height1, map.width0),
      stride_x, stride_y,          map.element_size()};
  for (int i = 0; i < 7; ++i) registers[codes.bases + i] = WideCommand(codes.bases + i, values[i]);
}

void RedirectTransfer(RegisterFile& registers, Code region, Code address, Place place) {
  SetField(registers[region], field::kRegion, place.region);
  registers[address] = WideCommand(address, place.offset);
}

// One operation's share of a tapped tensor.
struct Share {
  const Tap* tap;
  const Piece* piece;
};

// The operations that write a tap. A joined tensor has one piece, which describes its reader.
std::multimap<int, Share> WritersOf(const Stream& stream, const std::vector<Tap>& taps) {
  std::multimap<int, Share> writers;
  for (const Tap& tap : taps) {
    for (const Piece& piece : tap.assembly->pieces) {
      if (tap.assembly->kind != Assembly::Kind::kJoined) {
        writers.emplace(piece.operation, Share{&tap, &piece});
        continue;
      }
      for (const int index : stream.sources[piece.operation].operations) {
        const Operation& op = stream.operations[index];
        if (Locate(tap, piece,
                   op.is_kernel() ? AddressAt(op.output) : AddressAt(op.transfer.target)))
          writers.emplace(index, Share{&tap, &piece});
      }
    }
  }
  return writers;
}

void RedirectOutput(RegisterFile& registers, const Npu& npu, const Operation& op, Share share) {
  const auto locate = [&](Address address) {
    return Locate(*share.tap, *share.piece, address).value_or(share.tap->place.offset);
  };
  const int region = share.tap->place.region;
  if (op.is_kernel()) {
    return Redirect(registers, npu, kOfm, op.output, region,
                    [&](int y, int x) { return locate(AddressAt(op.output, y, x)); });
  }
  const Transfer& transfer = op.transfer;
  RedirectTransfer(registers, code::kDmaTargetRegion, code::kDmaTarget,
                   {region, locate(AddressAt(transfer.target))});
  if (transfer.rows * transfer.columns == 1) return;
  for (const auto& [code, stride] :
       {std::pair(code::kDmaTargetStride0, transfer.bytes),
        std::pair(code::kDmaTargetStride0 + 1, transfer.bytes * transfer.columns)})
    registers[code] = WideCommand(code, stride);
}

// The first operation of the chain that each operation belongs to.
std::vector<int> ChainHeads(const Stream& stream) {
  std::vector<int> heads;
  std::optional<int> open;
  for (const Operation& op : stream.operations) {
    const int index = static_cast<int>(heads.size());
    heads.push_back(op.is_kernel() ? open.value_or(index) : index);
    if (op.is_kernel()) open = op.continues() ? std::optional(heads.back()) : std::nullopt;
  }
  return heads;
}

// Keeps only the constants that some operations read, in their old order and alignment.
class ConstantPacker {
 public:
  ConstantPacker(const ByteSet& read, ByteSpan constants) {
    ByteSet aligned;
    for (const ByteSet::Interval& interval : read.intervals()) {
      if (SpaceOf(interval.first) == kConstants)
        aligned.Add({interval.first / 16 * 16, RoundUp<int64_t>(interval.end, 16)});
    }
    for (const ByteSet::Interval& interval : aligned.intervals()) {
      moves_[interval.first] = std::ssize(packed_) - interval.first;
      packed_.insert(packed_.end(), constants.begin() + interval.first,
                     constants.begin() + std::min(interval.end, std::ssize(constants)));
    }
  }

  const Bytes& packed() const { return packed_; }

  void Rebase(RegisterFile& registers, const Npu& npu) const {
    const auto rebase = [&](Code region, Code address) {
      if (!registers.contains(region) || !registers.contains(address) ||
          registers[region].Get(field::kRegion) != 0) {
        return;
      }
      const int64_t old = registers[address].wide();
      const auto next = moves_.upper_bound(old);
      registers[address] =
          WideCommand(address, next == moves_.begin() ? 0 : old + std::prev(next)->second);
    };
    for (const MapCodes& map : {kIfm, kIfm2}) {
      for (int tile = 0; tile < 4; ++tile) rebase(map.region, map.bases + tile);
    }
    rebase(code::kDmaSourceRegion, code::kDmaSource);
    rebase(code::kDmaIndexRegion, code::kDmaIndex);
    rebase(code::kScaleRegion, code::kScaleBase);
    rebase(code::kWeightRegion, code::kWeightBase);
    rebase(code::kWeightRegion, code::kWeight1Base);
    // U85 has two more weight streams from there on, and U65 the second core's scales.
    rebase(npu.is_u85() ? code::kWeightRegion : code::kScaleRegion, code::kScale1Base);
    rebase(code::kWeightRegion, code::kScale1Base + 2);
  }

 private:
  Bytes packed_;
  std::map<int64_t, int64_t> moves_;  // From the old start of each run, how far it moves.
};

class StreamEditor {
 public:
  StreamEditor(const Stream& stream, const StreamPart& part)
      : stream_(stream),
        npu_(stream.call->payload.npu),
        given_(WritersOf(stream, part.inputs)),
        wanted_(WritersOf(stream, part.outputs)),
        heads_(ChainHeads(stream)) {
    for (const int tensor : part.output_tensors) {
      const std::set<int>& writers = stream.output_sources.at(tensor).operations;
      read_later_.insert(writers.begin(), writers.end());
    }
    kept_ = read_later_;
    for (const auto& [index, share] : wanted_) kept_.insert(index);
    if (kept_.empty() ||
        std::ranges::any_of(kept_, [&](int index) { return given_.contains(index); })) {
      Refuse(
          "its output is written by the commands of earlier layers, or is their output unchanged: "
          "extract a range that includes them");
    }
    // Sources come first, so one backward pass reaches all that is needed.
    for (auto index = kept_.rbegin(); index != kept_.rend(); ++index) KeepSources(*index);
  }

  std::pair<Bytes, Bytes> Write(ByteSpan payload) const {
    const ConstantPacker constants(read_, stream_.call->constants);
    StreamWriter writer(npu_);
    RegisterFile registers;
    auto next = kept_.begin();
    std::map<int, std::vector<Issued>> chains;  // By their heads, while they are open.
    for (const Command& command : ReadCommands(stream_.call->payload.stream, npu_)) {
      if (command.writes_register()) registers[command.code] = command;
      if (next == kept_.end() || command.offset != stream_.operations[*next].offset) continue;
      const int index = *next++;
      Issued issued{index, command, registers};
      constants.Rebase(issued.registers, npu_);
      RedirectInputs(index, issued.registers);
      std::vector<Issued>& chain = chains[heads_[index]];
      const auto [first, end] = wanted_.equal_range(index);
      for (auto share = first; share != end; ++share) {
        std::vector<Issued> tapped = chain;
        RedirectOutput(tapped.emplace_back(issued).registers, npu_, stream_.operations[index],
                       share->second);
        Issue(tapped, writer);
      }
      chain.push_back(std::move(issued));
      if (stream_.operations[index].continues()) continue;
      if (first == end || read_later_.contains(index)) Issue(chain, writer);
      chains.erase(heads_[index]);
    }
    return {writer.Finish(payload), constants.packed()};
  }

 private:
  struct Issued {
    int index;
    Command command;
    RegisterFile registers;
  };

  void Issue(const std::vector<Issued>& chain, StreamWriter& writer) const {
    for (const Issued& issued : chain) {
      writer.Set(issued.registers);
      writer.Put(issued.command);
    }
    writer.Put(stream_.operations[chain[0].index].is_kernel() ? kWaitForKernels
                                                              : kWaitForTransfers);
  }

  void Keep(int index) {
    if (!given_.contains(index)) kept_.insert(index);
  }

  void KeepSources(int index) {
    for (const int source : stream_.sources[index].operations) {
      Keep(source);
      read_later_.insert(source);
    }
    std::vector<Hazard> known;
    const Accesses accesses = AccessesOf(stream_.operations[index], npu_, known);
    read_.Add(accesses.data);
    read_.Add(accesses.parameters);
    // Weights, scales and tables come from the latest transfers to their places.
    for (const ByteSet::Interval& interval : accesses.parameters.intervals()) {
      if (SpaceOf(interval.first) == kConstants) continue;
      for (Address at = interval.first; at < interval.end;) at = KeepTransferTo(at, index);
    }
  }

  // Returns the end of what that transfer writes.
  Address KeepTransferTo(Address address, int before) {
    for (int index = before - 1; index >= 0; --index) {
      const Transfer& transfer = stream_.operations[index].transfer;
      const Address start = AddressAt(transfer.target);
      if (!stream_.constant[index] || address < start || address >= start + transfer.bytes)
        continue;
      Keep(index);
      return start + transfer.bytes;
    }
    return INT64_MAX;
  }

  // Where the part's inputs have the byte that an operation reads at `address`.
  std::optional<Place> Given(int index, Address address) const {
    const std::set<int>& sources = stream_.sources[index].operations;
    for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
      const auto share = given_.find(*source);
      if (share == given_.end() || share->second.tap->stays) continue;
      if (const auto offset = Locate(*share->second.tap, *share->second.piece, address))
        return Place{share->second.tap->place.region, *offset};
    }
    return std::nullopt;
  }

  void RedirectInputs(int index, RegisterFile& registers) const {
    const Operation& op = stream_.operations[index];
    if (op.is_transfer()) {
      if (const std::optional<Place> place = Given(index, AddressAt(op.transfer.source)))
        RedirectTransfer(registers, code::kDmaSourceRegion, code::kDmaSource, *place);
      return;
    }
    const bool binary = op.mode < kLeakyRelu || op.mode > kClz;
    const bool swapped = !npu_.is_u85() && op.code == code::kElementwise && binary &&
                         registers[code::kIfm2Broadcast].Get(field::kSwap) != 0;
    for (const FeatureMap* map : InputMaps(op)) {
      const std::optional<Place> place = Given(index, AddressAt(*map));
      if (!place) continue;
      const bool first = op.operands[0].map && map == &*op.operands[0].map;
      Redirect(registers, npu_, first != swapped ? kIfm : kIfm2, *map, place->region,
               [&](int y, int x) {
                 return Given(index, AddressAt(*map, y, x)).value_or(*place).offset;
               });
    }
  }

  const Stream& stream_;
  const Npu& npu_;
  std::multimap<int, Share> given_, wanted_;
  std::vector<int> heads_;
  std::set<int> kept_, read_later_;
  ByteSet read_;
};

}  // namespace

std::optional<Address> DenseStartOf(const Assembly& assembly) {
  const auto size = static_cast<int64_t>(SizeOf(assembly.type()));
  const Address start = AddressAt(assembly.pieces[0].map);
  bool is_dense = SpaceOf(start) == kArena;
  for (const Piece& piece : assembly.pieces) {
    piece.map.ForEachStrip(piece.map.whole(), [&](const Strip& strip) {
      const int64_t pixel = int64_t{piece.y + strip.y} * assembly.width + piece.x + strip.x;
      is_dense &= piece.map.region.start + strip.offset ==
                      start + (pixel * assembly.depth + piece.c + strip.c) * size &&
                  (strip.pixels == 1 || strip.pixel_stride == assembly.depth * size);
    });
  }
  return is_dense ? std::optional(start) : std::nullopt;
}

Bytes TapStream(const Stream& stream, ByteSpan payload, const std::vector<Tap>& taps, bool stop) {
  const Npu& npu = stream.call->payload.npu;
  const std::vector<Command> commands = ReadCommands(stream.call->payload.stream, npu);
  const std::vector<int> heads = ChainHeads(stream);
  // A chain cannot be interrupted, so the second run starts from its head and comes before it.
  std::multimap<int64_t, std::pair<const Operation*, Share>> before;
  for (const auto& [index, share] : WritersOf(stream, taps))
    before.emplace(stream.operations[heads[index]].offset,
                   std::pair(&stream.operations[index], share));

  StreamWriter writer(npu);
  for (auto command = commands.begin(); command->code != code::kStop; ++command) {
    for (; !before.empty() && before.begin()->first == command->offset;
         before.erase(before.begin())) {
      const auto [op, share] = before.begin()->second;
      const RegisterFile saved = writer.registers();
      auto again = command;
      for (; again->offset != op->offset; ++again) writer.Put(*again);
      RegisterFile registers = writer.registers();
      RedirectOutput(registers, npu, *op, share);
      writer.Set(registers);
      writer.Put(*again);
      writer.Put(op->is_kernel() ? kWaitForKernels : kWaitForTransfers);
      if (!stop || before.size() > 1) writer.Set(saved);
    }
    if (stop && before.empty()) break;
    writer.Put(*command);
  }
  return writer.Finish(payload);
}

std::pair<Bytes, Bytes> CutStream(const Stream& stream, ByteSpan payload, const StreamPart& part) {
  return StreamEditor(stream, part).Write(payload);
}

}  // namespace bittrue::ethosu
