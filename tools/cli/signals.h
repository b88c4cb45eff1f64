#pragma once

namespace bittrue::cli {

// To be called before any thread starts. Afterwards a closed pipe and a limit on file size are
// failed writes, and Ctrl-C, SIGTERM and SIGHUP end the program only once it has cleaned up.
void HandleSignals();

}  // namespace bittrue::cli
