"""Compiles .tflite bytes with any release of Vela."""

import functools
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

# The last patch of each minor release. The newest is the one among the oracles.
RELEASES = (
    *(f"3.{minor}.0" for minor in range(13)),
    *("4.0.1", "4.1.0", "4.2.0", "4.3.0", "4.4.1", "4.5.0", "5.0.0", "5.1.0", "5.2.0"),
)
VERSION = RELEASES[-1]
ACCELERATORS = (
    *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
    *(f"ethos-u65-{macs}" for macs in (256, 512)),
    *(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
)
# `make build/vela/installed` makes this environment. Each older release gets a folder in it.
_ENVIRONMENT = Path(__file__).resolve().parents[2] / "build/vela"


class CompileError(Exception):
    """Vela rejected the model, or crashed on it."""


def minor(release: str) -> tuple[int, ...]:
    return tuple(int(part) for part in release.split(".")[:2])


@dataclass(frozen=True)
class Build:
    accelerator: str
    optimise: str = "Performance"
    legacy: bool = False  # Vela's Python core, which U85 lacks. The other is Regor, in C++.
    release: str = VERSION

    @property
    def name(self) -> str:
        size = "_size" if self.optimise == "Size" else ""
        return self.accelerator.removeprefix("ethos-") + size + ("_legacy" if self.legacy else "")

    @property
    def description(self) -> str:
        return " ".join(["Vela", self.release, *self.options])

    @property
    def is_u85(self) -> bool:
        return "u85" in self.accelerator

    @property
    def exists(self) -> bool:
        return not self.is_u85 if self.legacy else minor(self.release) >= (4, 0)

    @property
    def options(self) -> list[str]:
        # Regor became the default for U55 and U65 in 5.0.
        if minor(self.release) >= (5, 0):
            core = ["--debug-force-legacy-core"] * self.legacy
        else:
            core = ["--debug-force-regor"] * (not self.legacy and not self.is_u85)
        return ["--accelerator-config", self.accelerator, "--optimise", self.optimise, *core]


def builds_of(release: str) -> tuple[Build, ...]:
    every = (
        Build(accelerator, optimise, legacy, release)
        for accelerator in ACCELERATORS
        for optimise in ("Performance", "Size")
        for legacy in (False, True)
    )
    return tuple(build for build in every if build.exists)


BUILDS = builds_of(VERSION)


def turn(release: str, number: int) -> list[Build]:
    """A build by each core of the release. A number has the same NPUs in every release."""
    cores = ([b for b in builds_of(release) if b.legacy == legacy] for legacy in (True, False))
    return [builds[number % len(builds)] for builds in cores if builds]


def _install(release: str) -> Path:
    folder = _ENVIRONMENT / "releases" / release
    if (folder / "installed").exists():
        return folder
    # Left to itself, pip would build the NumPy that an old release names, which fails.
    pip = [str(_ENVIRONMENT / "bin/pip"), "install", "--quiet", "--upgrade", "--no-deps"]
    pip += ["--no-build-isolation", "--use-pep517", "--target", str(folder)]
    subprocess.run([*pip, f"ethos-u-vela=={release}"], check=True)
    vela = next(iter(metadata.distributions(name="ethos-u-vela", path=[str(folder)])))
    pinned = [need for need in vela.requires or [] if need.startswith("flatbuffers")]
    subprocess.run([*pip, *pinned], check=True)
    (folder / "installed").touch()
    return folder


@functools.lru_cache(maxsize=1)
def _server(release: str) -> subprocess.Popen[str]:
    python, environment = sys.executable, dict(os.environ)
    if release != VERSION:
        python, environment["PYTHONPATH"] = str(_ENVIRONMENT / "bin/python"), str(_install(release))
    elif metadata.version("ethos-u-vela") != VERSION:
        raise SystemExit(f"the oracles must have ethos-u-vela=={VERSION}")
    script = Path(__file__).with_name("vela_server.py").read_text()
    return subprocess.Popen(
        [python, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    )


def uses_npu(compiled: bytes) -> bool:
    return b"ethos-u" in compiled


def _compile_in(folder: Path, content: bytes, build: Build) -> None:
    server = _server(build.release)
    assert server.stdin is not None
    assert server.stdout is not None
    (folder / "source.tflite").write_bytes(content)
    print(json.dumps([str(folder), *build.options]), file=server.stdin, flush=True)
    if server.stdout.readline() != "\n":
        raise SystemExit(f"Vela {build.release} does not start")


def compile_model(content: bytes, build: Build, cache: Path | None = None) -> tuple[bytes, bytes]:
    """Returns the compiled model and its debug database. `cache` keeps them for the next run."""
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        key = hashlib.sha256(content + build.description.encode()).hexdigest()
        folder = (cache or Path(scratch)) / key
        if not folder.exists():
            unfinished = Path(scratch, "unfinished").resolve()
            unfinished.mkdir()
            _compile_in(unfinished, content, build)
            unfinished.rename(folder)
        compiled, database = folder / "source_vela.tflite", folder / "source_debug.xml"
        if not compiled.exists() or compiled.stat().st_size == 0:
            raise CompileError(build.name)
        return compiled.read_bytes(), database.read_bytes() if database.exists() else b""
