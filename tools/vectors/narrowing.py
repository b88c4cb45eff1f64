"""Checks `probe`, `extract` and `bisect` against LiteRT and TFLite Micro."""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from tools.devices import litert, tflm
from tools.vectors.program import call

Runtime = Callable[[Path, Path], None]
RUNTIMES: dict[str, Runtime] = {
    "litert-2.4": partial(litert.run, kernels="reference"),
    "tflm": tflm.run,
}
XNNPACK: Runtime = partial(litert.run, kernels="xnnpack")
_SHARES_VARIABLES = r"3: .*shares resource variables with others"
# All that bittrue may refuse, by command and case.
REFUSALS = {
    ("extract", "resource_variables_float32"): _SHARES_VARIABLES,
    ("extract", "resource_variables_int8"): _SHARES_VARIABLES,
    ("extract", "wakeword_stream_i8"): _SHARES_VARIABLES,
}


def outputs_on(runtime: Runtime, case: Path) -> list[bytes] | None:
    """None if the runtime refuses the case. It runs in a child, which is free to abort."""
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        if child == 0:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            try:
                runtime(case, Path(folder))
                os._exit(0)
            finally:
                os._exit(1)
        return numbered(Path(folder), "output") if os.waitpid(child, 0)[1] == 0 else None


def numbered(folder: Path, stem: str) -> list[bytes]:
    count = len(list(folder.glob(f"{stem}_*.bin")))
    return [(folder / f"{stem}_{k}.bin").read_bytes() for k in range(count)]


class Checker:
    def __init__(self, program: Path, source: Path, scratch: Path, tally: Counter[str]) -> None:
        self.program, self.source, self.scratch, self.tally = program, source, scratch, tally
        self.model = source / "model.tflite"
        self.inputs = [f"-i{path}" for path in sorted(source.glob("input_*.bin"))]

    def call(self, command: str, *arguments: str | Path) -> dict[str, Any]:
        """The JSON report, which is empty after one of the listed refusals."""
        statuses = (0, 1) if command == "bisect" else (0,)
        refusal = REFUSALS.get((command, self.source.name))
        answer = call(
            self.program, command, self.model, *arguments, statuses=statuses, refusal=refusal
        )
        return answer.report or {}

    def record(self, what: str, good: bool, detail: str = "") -> None:
        self.tally[what if good else "FAILED"] += 1
        if not good:
            print(f"FAILED {self.source.name}: {what} {detail}", flush=True)

    def new_case(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for path in self.source.glob("input_*.bin"):
            shutil.copy(path, folder)
        (folder / "case.json").write_text("{}")
        return folder

    def exposed_by_schema(self) -> tuple[Path, list[int], list[int]]:
        """A case that outputs every layer, made without bittrue; its tensors and their layers."""
        model = schema.ModelT.InitFromPackedBuf(self.model.read_bytes())
        graph = model.subgraphs[0]
        pairs = [
            (int(tensor), index)
            for index, op in enumerate(graph.operators)
            for tensor in op.outputs
            if graph.tensors[tensor].type != schema.TensorType.RESOURCE
        ]
        graph.outputs = [tensor for tensor, _ in pairs]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        case = self.new_case()
        (case / "model.tflite").write_bytes(builder.Output())
        return case, graph.outputs, [index for _, index in pairs]

    def check_probes(self, name: str, truth: dict[int, bytes], middle: int) -> None:
        for choice in (["--all"], ["--layer", str(middle), "--stop"]):
            case = self.new_case()
            report = self.call("probe", "-o", case / "model.tflite", *choice)
            found = outputs_on(RUNTIMES[name], case)
            good = found is not None and found == [truth[o["tensor"]] for o in report["outputs"]]
            self.record(f"probes on {name}", good, " ".join(choice))

    def check_extractions(self, name: str, ranges: list[str], assumed: bool) -> None:
        for layers in ranges:
            case = self.scratch / "extracted"
            options = ["--layer", layers, "--arithmetic", name, "-o", str(case), *self.inputs]
            if not self.call("extract", *options):
                self.tally[f"extractions refused for {name}"] += 1
                continue
            found = outputs_on(RUNTIMES[name], case)
            good = found == numbered(case, "expected")
            if assumed and found is not None and not good:
                self.tally[f"extractions not modelled for {name}"] += 1
                continue
            self.record(f"extractions on {name}", good, f"{layers}, ran: {found is not None}")

    def check_bisection(self, first: int | None, layers: int) -> None:
        device = shlex.join([sys.executable, litert.__file__, "--kernels", "xnnpack"])
        options = ["--arithmetic", "litert-2.4", "--no-diagnosis", *self.inputs]
        report = self.call("bisect", "--device", device + " {case} {out}", *options)
        found = (report["first_mismatch"] or {}).get("index")
        runs = " ".join(run["purpose"] for run in report["runs"])
        print(f"{self.source.name}: {layers} layers, first wrong {found}; {runs}", flush=True)
        self.record("bisections", found == first, f"expected {first}")

    def check(self, bisect: bool) -> None:
        layers = self.call("inspect")["layers"]
        first_of_kind = {layer["op"]: str(layer["index"]) for layer in reversed(layers)}
        last = len(layers) - 1
        ranges = {*first_of_kind.values(), f"{last // 3}-{last // 2}", f"0-{last}"} if last else "0"
        case, tensors, writers = self.exposed_by_schema()
        sizes: list[int] = []
        for name, runtime in RUNTIMES.items():
            values = outputs_on(runtime, case)
            sizes = sizes or [len(value) for value in values or []]
            # TFLite Micro trusts stored shapes, and overruns its tensors where those are wrong.
            if values is None or sizes != [len(value) for value in values]:
                self.tally[f"models that {name} cannot run"] += 1
                continue
            # Such as a bias that the runtime misreads, so that its values vary with the file.
            modelled = self.call("inspect", "--arithmetic", name)
            if any(layer["basis"] == "unsupported" for layer in modelled["layers"]):
                self.tally[f"models refused for {name}"] += 1
                continue
            self.check_probes(
                name, dict(zip(tensors, values, strict=True)), writers[len(writers) // 2]
            )
            assumed = any(layer["basis"] == "assumed" for layer in modelled["layers"])
            self.check_extractions(name, sorted(ranges), assumed)
            device = outputs_on(XNNPACK, case) if bisect and name == "litert-2.4" else None
            if device is not None:
                wrong = (w for w, a, b in zip(writers, values, device, strict=True) if a != b)
                self.check_bisection(next(wrong, None), len(layers))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders with model.tflite and inputs")
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--bisect", action="store_true", help="also bisect, with XNNPACK")
    arguments = parser.parse_args()
    tally: Counter[str] = Counter()
    for source in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            Checker(arguments.bittrue, source, Path(scratch), tally).check(arguments.bisect)
    for what, count in sorted(tally.items()):
        print(f"{count:5} {what}")
    compared = any(what.startswith("extractions on") for what in tally)
    return 0 if compared and not tally["FAILED"] else 1


if __name__ == "__main__":
    sys.exit(main())
