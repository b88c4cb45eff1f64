#include "tools/cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace bittrue::cli {

void TuneHeap() {
#if defined(__GLIBC__)
  constexpr int kHugePage = 2 << 20, kReserve = 64 << 20;
  mallopt(M_MMAP_THRESHOLD, kReserve / 2);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserve);
  mallopt(M_TOP_PAD, kReserve);
  char* const old_end = static_cast<char*>(sbrk(0));
  void* volatile growth = std::malloc(kHugePage);
  std::free(growth);
  char* const start = old_end + -reinterpret_cast<uintptr_t>(old_end) % kHugePage;
  char* const end = static_cast<char*>(sbrk(0));
  if (start < end) madvise(start, end - start, MADV_HUGEPAGE);
#endif
}

}  // namespace bittrue::cli
