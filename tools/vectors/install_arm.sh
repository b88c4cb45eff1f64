#!/bin/sh
# Usage: install_arm.sh FOLDER PIP
# Unpacks Debian 12's Python for 64-bit Arm into FOLDER, with the Arm wheels of the LiteRT and the
# NumPy that PIP has installed. arm.py runs it in QEMU. The system's own packages stay as they are.
set -eu

mkdir -p "$1/apt/lists/partial" "$1/apt/debs"
root=$(realpath "$1")
wheels=$("$2" freeze | grep -iE '^(ai.edge.litert|numpy)==')
"$2" install --quiet --upgrade --no-deps --only-binary :all: --python-version 3.11 \
  --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 --target "$root/wheels" $wheels

arm_apt() {
  apt-get -qq -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 -oDir::Cache="$root/apt" \
    -oDir::State::Lists="$root/apt/lists" -oDir::State::Status=/dev/null "$@"
}
arm_apt update
cd "$root/apt/debs"
arm_apt download python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libstdc++6 \
  libgcc-s1 zlib1g libexpat1 libffi8 libssl3 libbz2-1.0 liblzma5
for package in *.deb; do dpkg-deb --extract "$package" "$root"; done
cd "$root"
rm -r apt
