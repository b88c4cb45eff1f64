"""LiteRT's wheel for 64-bit Arm, in QEMU. This module is both the client and the emulated server.

install_arm.sh fills the folder that BITTRUE_ARM_ORACLE names, by default build/oracles-arm64.
"""

import atexit
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from ai_edge_litert import interpreter as litert

from . import child
from .graph import Array

_REPOSITORY = Path(__file__).resolve().parents[2]
_TIME_LIMIT_SECONDS = 300
_BASELINE = "fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid"
# By QEMU's name: the part number and the features.
_PROCESSORS = {
    "cortex-a53": (0xD03, _BASELINE),
    "neoverse-n1": (0xD0C, f"{_BASELINE} atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp"),
}
_SERVERS: dict[str, subprocess.Popen[bytes]] = {}


def _view(installed: Path, processor: str) -> Path:
    """The installed files, and a /proc/cpuinfo. LiteRT would crash on the host's."""
    view = Path(tempfile.mkdtemp(prefix="bittrue-arm-"))
    atexit.register(shutil.rmtree, view)
    for entry in installed.iterdir():
        (view / entry.name).symlink_to(entry)
    part, features = _PROCESSORS[processor]
    core = f"Features\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    core += f"CPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: 0\n\n"
    (view / "proc").mkdir()
    (view / "proc/cpuinfo").write_text(
        "".join(f"processor\t: {k}\n{core}" for k in range(os.cpu_count() or 1))
    )
    return view


def _start(processor: str) -> subprocess.Popen[bytes]:
    installed = Path(os.environ.get("BITTRUE_ARM_ORACLE", _REPOSITORY / "build/oracles-arm64"))
    if not (installed / "wheels").is_dir():
        raise SystemExit(f"{installed} has no Arm wheels: make build/oracles-arm64/installed")
    view = _view(installed.resolve(), processor)
    emulator: list[str | Path] = ["qemu-aarch64", "-cpu", processor, "-L", view]
    paths = {"PYTHONHOME": f"{view}/usr", "PYTHONPATH": f"{view}/wheels:{_REPOSITORY}"}
    return subprocess.Popen(
        [*emulator, view / "usr/bin/python3.11", "-B", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"PATH": os.environ["PATH"], **paths},
    )


def run(
    processor: str, resolver: str, content: bytes, inputs: list[Array], heap_fill: int
) -> child.Result:
    if processor not in _SERVERS:
        _SERVERS[processor] = _start(processor)
    server = _SERVERS[processor]
    assert server.stdin and server.stdout
    pickle.dump((resolver, content, inputs, heap_fill), server.stdin)
    server.stdin.flush()
    try:
        answer: child.Result | str = pickle.load(server.stdout)
    except EOFError:
        del _SERVERS[processor]
        raise child.RefusedError(f"the interpreter died with status {server.wait()}") from None
    if isinstance(answer, str):
        raise child.RefusedError(answer)
    return answer


def _serve() -> None:
    """All in one process: a forked child would have QEMU translate the runtime's code afresh."""
    answers = os.fdopen(os.dup(1), "wb")
    log = os.open(os.devnull, os.O_WRONLY)
    with contextlib.suppress(EOFError):
        while True:
            resolver, content, inputs, heap_fill = pickle.load(sys.stdin.buffer)
            child.prepare(heap_fill, log, _TIME_LIMIT_SECONDS)
            kernels = litert.OpResolverType[resolver]
            work = partial(child.interpret, litert.Interpreter, kernels, content, inputs)
            pickle.dump(child.attempt(work), answers)
            answers.flush()
            signal.alarm(0)


if __name__ == "__main__":
    _serve()
