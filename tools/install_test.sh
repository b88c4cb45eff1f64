#!/bin/bash
# Installs bittrue in each of the ways that users do, and runs `compare` there. `make test-install`
# builds build/dist first. The Debian tree needs root, or sudo.
set -euo pipefail

checkout=$PWD
work=$(mktemp -d)
sudo=""
[ "$(id -u)" -eq 0 ] || sudo=sudo
trap '$sudo rm -rf --one-file-system "$work"' EXIT
unset PYTHONPATH
cd "$work"

mkdir case
if [ -n "${BITTRUE_DATA:-}" ]; then
  cp "$BITTRUE_DATA"/tflite/corpus/mlperf_vww_i8/{model.tflite,input_0.bin} case
  cp -r "$BITTRUE_DATA/tflite/divergent/mlperf_vww_i8_xnnpack/device" case
else
  echo "BITTRUE_DATA is not set, so an example stands in for a real model."
  cp -r "$checkout"/examples/xnnpack_divergence/* case
fi

cp -r "$checkout/vectors/onnx/products_qdq_uint8" case/onnx

cat >case/command.sh <<'END'
set -eu
cd "$(dirname "$0")"
"$1" --version
status=0
report=$("$1" compare model.tflite device -i input_0.bin) || status=$?
[ $status -eq 1 ]
echo "$report" | grep '^Cause: rounding-float'
"$1" compare model.tflite device -i input_0.bin --arithmetic xnnpack >/dev/null
"$1" suite run onnx >/dev/null
END
cat >case/module.py <<'END'
import os, sys, bittrue
os.chdir(os.path.dirname(os.path.abspath(__file__)))
assert bittrue.__file__.startswith(sys.prefix)
assert os.path.exists(os.path.join(bittrue.__path__[0], "py.typed"))
report = bittrue.compare("model.tflite", "device", "input_0.bin")
assert not report and report.causes[0].id == "rounding-float", report
bittrue.testing.assert_matches("model.tflite", "device", "input_0.bin", arithmetic="xnnpack")
assert bittrue.check("onnx/model.onnx").target == "onnx"
print("Python:", report.verdict, "from layer", report.first_mismatch.index)
END

try_pip() {
  python3 -m venv --clear venv
  CXX=c++ venv/bin/pip install --quiet --disable-pip-version-check "$1"
  sh case/command.sh "$work/venv/bin/bittrue"
  venv/bin/python case/module.py
}

echo "== The last commit, through pip and git"
try_pip "git+file://$checkout"

echo "== The wheel"
try_pip "$(echo "$checkout"/build/dist/*.whl)"

echo "== Each library in the wheel has its notice"
packages=$(echo venv/lib/python3*/site-packages)
notices=$(echo "$packages"/bittrue-*.dist-info/licenses/libraries)
for name in $(ls "$packages/bittrue.libs" | sed -E 's/^lib//; s/[-_].*//; s/crypto/ssl/') nanobind xsimd; do
  [ -s "$notices/$name" ] || { echo "The wheel has no notice for $name"; exit 1; }
done

echo "== The wheel in a minimal Debian tree, which has none of our libraries"
venv/bin/pip download --quiet --disable-pip-version-check --dest case "$checkout"/build/dist/*.whl
. /etc/os-release
$sudo debootstrap --variant=minbase --include=python3-venv "$VERSION_CODENAME" tree >debootstrap.log ||
  { tail debootstrap.log; exit 1; }
$sudo cp -r case tree/case
# The program finds the wheel's libraries through /proc/self/exe. The mount ends with each command.
inside() {
  $sudo unshare --mount --mount-proc="$work/tree/proc" \
    chroot tree /usr/bin/env PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C.UTF-8 "$@"
}
inside python3 -m venv /venv
inside /venv/bin/pip install --quiet --no-index --find-links /case bittrue
inside /venv/bin/python /case/module.py
inside sh /case/command.sh /venv/bin/bittrue

echo "== The Debian package, in that tree"
# As a job in CI gets it from its cache. The tree has no compiler.
git -C "$checkout" archive --prefix=bittrue/ HEAD | $sudo tar -xC tree
$sudo mkdir tree/cache
$sudo cp "$checkout"/build/dist/*.deb "tree/cache/$(inside /bittrue/tools/install_cached.sh --key).deb"
{
  inside /bittrue/tools/install_cached.sh /cache &&
    inside DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends man-db zsh
} >apt.log 2>&1 || { tail apt.log; exit 1; }
inside sh /case/command.sh /usr/bin/bittrue
if inside dpkg-query --show --showformat='${Package}\n' | grep -e '-dev$'; then exit 1; fi
inside man --warnings bittrue 2>warnings | grep 'bittrue suite run DIR'
[ ! -s warnings ] || { cat warnings; exit 1; }
inside zsh -c 'autoload compinit; compinit -Du; words=(bittrue suite m) CURRENT=3 PREFIX=m
  compadd() { print -- $@; }; $_comps[bittrue]' | grep 'make run merge score'
echo "Every way of installing works."
