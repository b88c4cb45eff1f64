#!/bin/bash
# Usage: install_cached.sh FOLDER | --key
# Installs this checkout's Debian package from FOLDER, and builds it first if FOLDER lacks it. A CI
# job caches FOLDER. --key prints the package's name, which changes with the sources and the system.
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
. /etc/os-release
hash=$(cd "$root" &&
  find CMakeLists.txt CMakePresets.json base cmake conformance formats layers quant sim tools \
    -type f -not -name '*.pyc' -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
system="bittrue-$ID-${VERSION_ID:-testing}-$(uname -m)"
key="$system-${hash:0:16}"
if [ "$1" = --key ]; then
  echo "$key"
  exit
fi

mkdir -p "$1"
folder=$(realpath "$1")
if [ ! -f "$folder/$key.deb" ]; then
  "$root/tools/install_packages.sh" build  # A bare image lacks make itself.
  make -C "$root" deb
  rm -f "$folder/$system"-*.deb
  # In two steps, so that a job that is cancelled leaves no part of a package.
  cp "$root"/build/dist/bittrue_*.deb "$folder/unfinished"
  mv "$folder/unfinished" "$folder/$key.deb"
fi

sudo=""
[ "$(id -u)" -eq 0 ] || sudo=sudo
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
  --reinstall --allow-downgrades "$folder/$key.deb"
