#!/bin/sh
# Usage: clean_system.sh FOLDER [COMMAND]
# Does what a new user does: clones the repository's HEAD into a minimal Debian tree, and runs the
# README's two commands there, with no outside data. Needs root. FOLDER/minimal is kept for the
# next run, and FOLDER/used for a look at this one.
set -eu

mkdir -p "$1"
folder=$(realpath "$1")
commands="${2:-make demo && make test}"
root="$folder/used"

if [ ! -d "$folder/minimal" ]; then
  debootstrap --variant=minbase bookworm "$folder/unfinished" >"$folder/debootstrap.log"
  mv "$folder/unfinished" "$folder/minimal"
fi
rm -rf --one-file-system "$root"
cp -a "$folder/minimal" "$root"
git -C "$(dirname "$0")" bundle create --quiet "$root/tmp/bittrue.bundle" HEAD

# The mounts belong to a namespace of their own, so they end with the run.
exec unshare --mount sh -ec '
  mount -t proc proc "$1/proc"
  mount -t devpts -o ptmxmode=666 devpts "$1/dev/pts"
  exec chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec "$2"
' sh "$root" "
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends git make
  git clone --quiet /tmp/bittrue.bundle /root/bittrue
  cd /root/bittrue
  $commands"
