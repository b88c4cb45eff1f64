#!/bin/sh
# Usage: install_packages.sh GROUP...
# Installs the missing packages of each group on Debian or Ubuntu. Elsewhere it lists them.
set -eu

packages=""
for group in "$@"; do
  case "$group" in
    build) packages="$packages ccache cmake flatbuffers-compiler g++ libbenchmark-dev libcli11-dev
      libeigen3-dev libelf-dev libflatbuffers-dev libfmt-dev libgmock-dev libgtest-dev
      libonnx-dev libprotobuf-dev libpugixml-dev libre2-dev libssl-dev libstb-dev
      libutf8proc-dev libxsimd-dev libxxhash-dev libzip-dev make
      ninja-build nlohmann-json3-dev pkg-config protobuf-compiler python3 zlib1g-dev" ;;
    arm) packages="$packages g++-aarch64-linux-gnu qemu-user" ;;
    bootstrap) packages="$packages debootstrap git" ;;
    browser) packages="$packages chromium fonts-dejavu-core" ;;
    coverage) packages="$packages gcovr" ;;
    deb) packages="$packages dpkg-dev file" ;;
    firmware) packages="$packages gcc-arm-none-eabi libnewlib-arm-none-eabi
      libstdc++-arm-none-eabi-dev qemu-system-arm" ;;
    python | wheel) packages="$packages python3-dev python3-venv" ;;
    linters) packages="$packages clang-format clang-tidy git python3-venv" ;;
    sanitizers) packages="$packages clang libclang-rt-dev lld llvm" ;;
    oracles) packages="$packages python3-venv time" ;;
    executorch | onnx | tosa) packages="$packages python3-venv" ;;
    vela) packages="$packages python3-dev python3-venv" ;;
    *) echo "unknown group of packages: $group" >&2; exit 2 ;;
  esac
done

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian or Ubuntu. Install your system's counterparts of:" $packages
  exit 0
fi

missing=""
for package in $packages; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null || true)
  [ "$status" = installed ] || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
sudo=""
[ "$(id -u)" -eq 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
