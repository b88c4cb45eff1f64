
#include "sim/ethosu/call_lowering.h"

namespace bittrue::ethosu {
namespace {

class ArenaMapper {
 public:
  ArenaMapper(const Plan& plan, const Sites& sites)
      : plan_(plan), sites_(sites), claimed_(plan.history.size(kArena)) {}

  std::vector<MemoryMap::Extent> Map() {
    for (const Sites::OfAssembly& site : sites_.assemblies) {
      for (const Piece& piece : site.assembly->pieces) MapPiece(site, piece);
    }
    for (const Sites::OfTensor& site : sites_.tensors) {
      const TensorInfo& info = plan_.model->subgraphs[0].tensors[site.tensor].info;
      const auto size = static_cast<int64_t>(SizeOf(info.type));
      for (int64_t element = 0; element < info.elements(); ++element) {
        Claim(plan_.layout.addresses.at({0, site.tensor}) + element * size,
              {0, SizeOf(info.type), site.layer, site.output, element},
              {1, plan_.produced.at(site.tensor)});
      }
    }
    for (int64_t offset = 0; offset < std::ssize(claimed_); ++offset) {
      const WriterId writer = plan_.history.WriterOf(AddressIn(kArena, offset));
      const auto& layers = sites_.layer_of_writer.contains(writer) ? sites_.layer_of_writer
                                                                   : sites_.layer_in_progress;
      if (layers.contains(writer))
        Claim(AddressIn(kArena, offset), {0, 1, layers.at(writer)}, {writer, writer});
    }
    return std::move(extents_);
  }

 private:
  void MapPiece(const Sites::OfAssembly& site, const Piece& piece) {
    const FeatureMap& map = piece.map;
    const WriterId writer = site.first_writer + piece.operation;
    // A copy's bytes need not be the elements of the tensor that it is named after.
    if (site.assembly->kind == Assembly::Kind::kCopied) return;
    map.ForEachStrip(map.whole(), [&](const Strip& strip) {
      for (int64_t x = 0; x < strip.pixels && map.Holds(strip); ++x) {
        const int64_t pixel =
            int64_t{piece.y + strip.y} * site.assembly->width + piece.x + strip.x + x;
        for (int64_t c = 0; c < strip.channels; ++c) {
          Claim(map.region.start + strip.offset + x * strip.pixel_stride + c * map.element_size(),
                {0, SizeOf(map.type), site.layer, site.output,
                 pixel * site.assembly->depth + piece.c + strip.c + c},
                {writer, writer});
        }
      }
    });
  }

  // Takes one element, if all its bytes were last written by one of `writers`.
  void Claim(Address address, MemoryMap::Extent extent, Range writers) {
    if (SpaceOf(address) != kArena) return;
    extent.offset = OffsetOf(address);
    for (size_t i = 0; i < extent.bytes; ++i) {
      if (!writers.Contains(plan_.history.WriterOf(address + static_cast<int64_t>(i))) ||
          claimed_[extent.offset + i])
        return;
    }
    for (size_t i = 0; i < extent.bytes; ++i) claimed_[extent.offset + i] = true;
    MemoryMap::Extent* last = extents_.empty() ? nullptr : &extents_.back();
    const bool follows =
        last != nullptr && last->offset + last->bytes == extent.offset &&
        last->layer == extent.layer && last->output == extent.output &&
        (extent.output == kNoTensor ||
         (extent.first_element - last->first_element) * extent.bytes == last->bytes);
    if (follows) {
      last->bytes += extent.bytes;
    } else {
      extents_.push_back(extent);
    }
  }

  const Plan& plan_;
  const Sites& sites_;
  std::vector<bool> claimed_;
  std::vector<MemoryMap::Extent> extents_;
};

}  // namespace

MemoryMap MapArena(const std::shared_ptr<const Plan>& plan, Sites sites, TensorId memory) {
  const auto bytes = static_cast<size_t>(plan->arena_bytes());
  return {memory, bytes,
          [plan, sites = std::move(sites)] { return ArenaMapper(*plan, sites).Map(); }};
}

}  // namespace bittrue::ethosu
