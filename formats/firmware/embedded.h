// Finding models in firmware, by their content.
//
// formats/firmware/ takes a linked image, hex records or C source. It gives the bytes of each model
// or command stream in it, with its name and address. sim/load/ calls it before it parses a model.
#pragma once

#include <optional>

#include "formats/firmware/image.h"

namespace bittrue::firmware {

struct EmbeddedModel {
  enum class Kind { kTflite, kExecuTorch, kCommandStream, kUnreadArray };

  Kind kind = Kind::kTflite;
  std::vector<std::string> names;   // Of its array or its symbols.
  std::optional<uint64_t> address;  // In a raw file, the offset.
  int line = 0;                     // In C source.
  Bytes content;
  std::string fault;  // Set, with no content, if it is cut or damaged.

  // "'g_model' at 0x10000400", "'kws' on line 12"
  std::string Place() const;
};

// Whether there is an identifier of any kind of model in them.
bool MayHoldModel(ByteSpan bytes);

// "TFLite model"
std::string_view Name(EmbeddedModel::Kind kind);

// In the image's order. What lies inside a model is not listed.
std::vector<EmbeddedModel> FindModels(const Image& image);

// By its position from 0, its address as 0x..., or its name or a part of only its name. Without a
// choice there must be just one. Fails on a damaged one.
const EmbeddedModel& ChooseModel(const std::vector<EmbeddedModel>& models, std::string_view choice);

// An array that is no model, by name or address. Without a choice the image must hold nothing else.
// Messages call the choice `option`.
Bytes ChooseData(const Image& image, std::string_view choice, std::string_view option);

}  // namespace bittrue::firmware
