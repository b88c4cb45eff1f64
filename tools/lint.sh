#!/bin/sh
# Every linter over every file, with warnings as errors. `make lint` sets up what it needs.
set -eu

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
tidy() {
  # The compile commands may hold warning options that only GCC knows.
  xargs -0 -n 1 -P "$(nproc)" clang-tidy -p build/tidy --quiet --extra-arg=-fno-caret-diagnostics \
    --extra-arg=-Wno-unknown-warning-option
}

files '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
build/linters/bin/ruff check
build/linters/bin/ruff format --check
build/linters/bin/mypy

# Without the precompiled headers, which Clang cannot read and which would hide a missing include.
mkdir -p build/tidy
sed 's/ -include [^ ]*cmake_pch.hxx//' build/compile_commands.json >build/tidy/compile_commands.json

# Sources include the generated schema header.
cmake --build --preset release --target bittrue_formats
files '*.cc' ':!layers/simd/neon.cc' ':!layers/simd/avx2.cc' ':!layers/simd/sse41.cc' | tidy

# Each instruction set is checked for its own processor, whatever this one is.
tools/install_packages.sh arm
for spec in "neon aarch64" "avx2 x86_64 -mavx2" "sse41 x86_64 -msse4.1"; do
  set -- $spec
  clang-tidy --quiet "layers/simd/$1.cc" -- --target="$2-linux-gnu" ${3:-} -std=c++20 -I. \
    -idirafter /usr/include -fno-caret-diagnostics
done
