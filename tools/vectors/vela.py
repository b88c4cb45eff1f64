"""Compiles .tflite bytes with Vela, in a child process that is free to abort."""

import os
import signal
import tempfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ethosu.vela import vela

VERSION = version("ethos-u-vela")
ACCELERATORS = (
    *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
    *(f"ethos-u65-{macs}" for macs in (256, 512)),
    *(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
)
_TIME_LIMIT_SECONDS = 300


class CompileError(Exception):
    """Vela rejected the model, or crashed on it."""


@dataclass(frozen=True)
class Build:
    accelerator: str
    optimise: str = "Performance"
    legacy: bool = False  # Vela's Python core, which U85 lacks.

    @property
    def name(self) -> str:
        size = "_size" if self.optimise == "Size" else ""
        return self.accelerator.removeprefix("ethos-") + size + ("_legacy" if self.legacy else "")

    @property
    def description(self) -> str:
        return " ".join(["Vela", VERSION, *self.options])

    @property
    def is_u85(self) -> bool:
        return "u85" in self.accelerator

    @property
    def options(self) -> list[str]:
        core = ["--debug-force-legacy-core"] if self.legacy else []
        return ["--accelerator-config", self.accelerator, "--optimise", self.optimise, *core]


BUILDS = tuple(
    Build(accelerator, optimise, legacy)
    for accelerator in ACCELERATORS
    for optimise in ("Performance", "Size")
    for legacy in (False, True)
    if not (legacy and "u85" in accelerator)
)


def uses_npu(compiled: bytes) -> bool:
    return b"ethos-u" in compiled


def compile_model(content: bytes, build: Build) -> tuple[bytes, bytes]:
    """Returns the compiled model and its debug database."""
    with tempfile.TemporaryDirectory() as name:
        child = os.fork()
        if child == 0:
            try:
                os.chdir(name)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                signal.alarm(_TIME_LIMIT_SECONDS)
                Path("source.tflite").write_bytes(content)
                vela.main(
                    ["source.tflite", "--output-dir", ".", "--enable-debug-db", *build.options]
                )
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        compiled, database = Path(name, "source_vela.tflite"), Path(name, "source_debug.xml")
        if not compiled.exists() or compiled.stat().st_size == 0:
            raise CompileError(build.name)
        return compiled.read_bytes(), database.read_bytes() if database.exists() else b""
