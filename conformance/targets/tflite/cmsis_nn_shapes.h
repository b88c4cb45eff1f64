// Which kernel CMSIS-NN picks for a layer's shapes, and the shapes at which that kernel goes wrong.
// Like TFLite Micro, these go by the stored shapes.
#pragma once

#include "conformance/check/node.h"

namespace bittrue::checks {

// Of Helium's kernel for an int8 CONV_2D or DEPTHWISE_CONV_2D over a single row.
enum class RowOutcome { kRight, kWrongEnd, kFails };
RowOutcome RowKernelOutcome(const Node& node);

// Of an int8 TRANSPOSE_CONV.
bool DisplacesRows(const Node& node);
bool OverrunsRowBuffer(const Node& node);
bool OutgrowsRowBuffer(const Node& node);

// Of a 16x8 CONV_2D with a 64-bit bias, on some input.
bool LastPixelMayWrap(const Node& node);

// Of a DEPTHWISE_CONV_2D.
bool TakesFastDepthwiseKernel(const Node& node);
bool MisreadsNibbles(const Node& node);

// Of an int8 FULLY_CONNECTED, in at least one of the builds: portable C, DSP and Helium.
bool FailsScratchAssertion(const Node& node);

}  // namespace bittrue::checks
