#!/bin/sh
# Every linter over every file, with warnings as errors. `make lint` sets up what it needs.
set -eu

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

files '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
build/linters/bin/ruff check
build/linters/bin/ruff format --check
build/linters/bin/mypy

# A line of arguments for each run. These units hold all other C++, and show Clang's warnings too.
tidy_jobs() {
  sed -n 's|^ *"file": "\(.*\)",*$|-p build-lint "\1"|p' build-lint/compile_commands.json | grep -v -e /sets/ -e /nanobind/
  for file in examples/cpp/*.cc tools/api/consumer/*.cc; do
    echo "$file -- -std=c++17 -Ibase/include"
  done
  echo "tools/firmware/capturing.cc -- -std=c++11 -Itools/capture -Itools/firmware/double"
  # Each instruction set is checked for its own processor, whatever this one is.
  for file in layers/simd/sets/*.cc; do
    case $file in
      */neon*) target="aarch64-linux-gnu -march=armv8.2-a+dotprod" ;;
      *) target="x86_64-linux-gnu -march=sapphirerapids" ;;
    esac
    echo "$file -- --target=$target -std=c++20 -I. -idirafter /usr/include"
  done
}
tidy_jobs | xargs -L 1 -P "$(nproc)" clang-tidy --quiet --extra-arg=-fno-caret-diagnostics
