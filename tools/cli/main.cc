#include <new>

#include "base/error.h"
#include "tools/cli/arguments.h"
#include "tools/cli/terminal.h"

int main(int argc, char** argv) {
  using namespace bittrue::cli;
  try {
    const auto parsed = ParseArguments(argc, argv);
    const auto* arguments = std::get_if<Arguments>(&parsed);
    return arguments == nullptr ? std::get<ExitStatus>(parsed) : arguments->command(*arguments);
  } catch (const bittrue::Error& error) {
    PrintError(error.what());
    return error.kind() == bittrue::Error::Kind::kUnsupported ? kNoVerdict : kBadCall;
  } catch (const std::bad_alloc&) {
    PrintError("out of memory");
  } catch (const std::exception& error) {
    PrintError(error.what());
  }
  return kBadCall;
}
