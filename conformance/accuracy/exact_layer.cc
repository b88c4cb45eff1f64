#include "conformance/accuracy/exact_layer.h"

#include <algorithm>

namespace bittrue::accuracy {
namespace {

Extremes ClipLimits(const Coding& coding) {
  return coding.affine ? RealLimits(coding) : Extremes{-INFINITY, INFINITY};
}

float Clipped(float value, const Extremes& limits) {
  return std::min(std::max(value, limits.lowest), limits.highest);
}

}  // namespace

void LayerErrors::StartFrame(const Values& exact, const Values& actual) {
  exact_ = &exact;
  actual_ = &actual;
  errors_.clear();
}

const std::optional<Reals>& LayerErrors::Of(TensorId id) {
  const auto [entry, is_new] = errors_.try_emplace(id);
  std::optional<Reals>& errors = entry->second;
  if (!is_new) return errors;
  const Pair& pair = pairing_.pairs.at(id);
  errors = pairing_.Replay(pair, *exact_, *actual_, session_);
  if (!errors) return errors;
  const Reals found = pair.Read((*actual_)[id]);
  const Extremes limits = ClipLimits(pair.coding);
  for (size_t i = 0; i < found.size(); ++i) {
    const float error = found[i] - Clipped((*errors)[i], limits);
    (*errors)[i] = std::isfinite(error) ? error : 0;
  }
  return errors;
}

ExactLayer::ExactLayer(const Pairing& pairing, Session& session, std::set<TensorId> tensors,
                       std::set<TensorId> unclipped, Removed removed)
    : pairing_(pairing),
      tensors_(std::move(tensors)),
      unclipped_(std::move(unclipped)),
      removed_(removed),
      session_(session) {}

std::optional<RealValues> ExactLayer::Run(LayerErrors& errors) {
  const Values& exact = *errors.exact_;
  const auto float_coding = [&](TensorId id) {
    return CodingOf(pairing_.original.info(pairing_.pairs.at(id).partner));
  };
  RealValues changed;
  const auto is_changed = [&](TensorId id) { return changed.contains(id); };
  const auto source = [&](TensorId id) {
    return is_changed(id) ? Recode({}, float_coding(id), AsBytes(changed.at(id)))
                          : pairing_.AsPartner(id, (*errors.actual_)[id]);
  };
  for (const TensorId id : pairing_.quantized.program().inputs) {
    if (tensors_.contains(id))
      changed[id] = Decode(float_coding(id), exact[pairing_.pairs.at(id).partner]);
  }
  for (const Layer& layer : pairing_.quantized.program().layers) {
    for (const TensorId id : layer.outputs) {
      if (!pairing_.pairs.contains(id)) continue;
      const Pair& pair = pairing_.pairs.at(id);
      if (!tensors_.contains(id) && std::ranges::none_of(pair.sources, is_changed)) continue;
      std::optional<Reals> values = pairing_.Replay(pair, exact, source, session_);
      if (!values) return std::nullopt;
      const bool is_exact = tensors_.contains(id) && removed_ == Removed::kAllError;
      // An error cannot be added to an index or a truth value.
      if (!is_exact && float_coding(id).type == ElementType::kFloat32) {
        const std::optional<Reals>& added = errors.Of(id);
        if (!added) return std::nullopt;
        const bool passes_on = layer.macs == 0 && unclipped_.contains(id);
        const Extremes limits =
            ClipLimits(passes_on || tensors_.contains(id) ? Coding() : pair.coding);
        for (size_t i = 0; i < values->size(); ++i)
          (*values)[i] = Clipped((*values)[i], limits) + (*added)[i];
      }
      changed[id] = std::move(*values);
    }
  }
  return changed;
}

}  // namespace bittrue::accuracy
