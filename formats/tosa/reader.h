// formats/tosa/ reads TOSA 1.0, the form in which ExecuTorch hands a network to Vela. It takes a
// .tosa file, and gives a graph::Model of its main block. sim/tosa/ calls it.
//
// Constants become tensors with data, and are no operators. Every other operator has its index in
// the block as its origin. int48 is held as int64, and so is a list of sizes.
#pragma once

#include "formats/graph/model.h"

namespace bittrue::tosa {

bool HasIdentifier(ByteSpan file);

// Its operators are in an order in which they can run.
std::shared_ptr<graph::Model> ReadModel(Bytes file);

}  // namespace bittrue::tosa
