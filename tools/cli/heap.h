#pragma once

namespace bittrue::cli {

// Page faults are a third of a short command's time, so freed memory is kept for reuse, and the
// heap asks for huge pages.
void TuneHeap();

}  // namespace bittrue::cli
