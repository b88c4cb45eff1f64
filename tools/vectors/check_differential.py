"""Compares `bittrue check` with what Vela, LiteRT and TFLite Micro do with the same models."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

from . import accepted, oracle
from .case import Case, solve
from .model_builder import QUANTISED
from .program import call
from .recipes import RECIPES
from .vela import ACCELERATORS, Build, CompileError, compile_model

Json = dict[str, Any]

_NETWORK_SHARE = 0.15
_QUANTISED_SHARE = 0.5
_LEAST_AGREEMENT = 0.99
_NPU_OPERATOR = "ethos-u"
_AFTER_COMPILING = ("on the CPU, ", "nothing runs on the NPU")


def _operators(content: bytes) -> list[list[str]]:
    """For each subgraph, each operator's kind and the name of its first output."""
    model = schema.Model.GetRootAs(content)

    def key(graph: schema.SubGraph, index: int) -> str:
        operator = graph.Operators(index)
        code = model.OperatorCodes(operator.OpcodeIndex())
        if code.CustomCode() == _NPU_OPERATOR.encode():
            return _NPU_OPERATOR
        name = graph.Tensors(operator.Outputs(0)).Name() if operator.OutputsLength() else b""
        kind = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        return f"{kind} {(name or b'').decode().replace('<unnamed>', '')}"

    graphs = [model.Subgraphs(i) for i in range(model.SubgraphsLength())]
    return [[key(graph, i) for i in range(graph.OperatorsLength())] for graph in graphs]


def _ask_vela(content: bytes, accelerator: str) -> list[str] | None:
    try:
        compiled, _ = compile_model(content, Build(accelerator, "Size"))
    except CompileError:
        return None
    return [key for graph in _operators(compiled) for key in graph]


def _ask_micro(case: Case) -> str:
    try:
        outputs = oracle.run(case.content, case.inputs, oracle.Kernels.MICRO, 0x5A).outputs
    except oracle.RefusedError:
        return "refuses"
    return "works" if oracle.are_close(outputs, case.expected) else "is wrong"


def _runs_on_litert(case: Case) -> bool:
    try:
        oracle.run(case.content, case.inputs, oracle.Kernels.LITERT_BUILTIN)
    except oracle.RefusedError:
        return False
    return True


def _corpus_case(folder: Path) -> Case:
    description = json.loads((folder / "case.json").read_text())
    inputs, outputs = (
        [np.fromfile(folder / t["file"], t["dtype"]).reshape(1, *t["shape"]) for t in tensors]
        for tensors in (description["inputs"], description["outputs"])
    )
    return Case((folder / "model.tflite").read_bytes(), inputs, outputs)


def _random_case(kind: str, dtype: str, rng: np.random.Generator) -> Case:
    model = RECIPES[kind].draw(rng, dtype, large=True)
    for number, graph in enumerate([model.main, *model.subgraphs]):
        for index, tensor in enumerate(graph.tensors()):
            tensor.name = f"t{number}_{index}"
    return solve(model)


def _cases(arguments: argparse.Namespace) -> Iterator[tuple[str, Callable[[], Case], list[str]]]:
    """Each with the accelerators to compile it for."""
    for model in sorted(arguments.corpus.glob("*/model.tflite")) if arguments.corpus else []:
        both = ["ethos-u55-128", "ethos-u85-256"]
        yield f"corpus_{model.parent.name}", partial(_corpus_case, model.parent), both
    pairs = [(kind, dtype) for kind, types in sorted(accepted.load().items()) for dtype in types]
    quantised = [pair for pair in pairs if pair[1] in QUANTISED]
    for number in range(arguments.count):
        rng = np.random.default_rng([arguments.seed, number])
        choices = quantised if rng.random() < _QUANTISED_SHARE else pairs
        kind, dtype = choices[rng.integers(len(choices))]
        if rng.random() < _NETWORK_SHARE:
            kind, dtype = "NETWORK", str(rng.choice(QUANTISED))
        name = f"random_{arguments.seed}_{number}_{kind.lower()}_{dtype}"
        accelerator = ACCELERATORS[number % len(ACCELERATORS)]
        yield name, partial(_random_case, kind, dtype, rng), [accelerator]


def _answers(model: Path, make: Callable[[], Case], accelerators: list[str]) -> Json:
    """What the oracles say, kept beside the model. Empty if TensorFlow refuses it."""
    kept = model.with_suffix(".json")
    if not kept.exists():
        try:
            case = make()
            model.write_bytes(case.content)
            vela = {name: _ask_vela(case.content, name) for name in accelerators}
            answers = {"litert": _runs_on_litert(case), "micro": _ask_micro(case), "vela": vela}
            kept.write_text(json.dumps(answers))
        except oracle.RefusedError:
            kept.write_text("{}")
    return dict(json.loads(kept.read_text()))


class Tally:
    def __init__(self, bittrue: Path) -> None:
        self._bittrue = bittrue
        self.agreed: Counter[str] = Counter()
        self.total: Counter[str] = Counter()

    def _check(self, model: Path, target: str) -> tuple[Json, list[str]]:
        report = call(self._bittrue, "check", model, "--target", target, statuses=(0, 1, 3)).report
        return report, [f["message"] for f in report["findings"] if f["severity"] == "error"]

    def _count(self, model: Path, what: str, wrong: int, total: int, detail: object) -> None:
        key = f"{what} ({model.stem.partition('_')[0]})"
        self.agreed[key] += max(total - wrong, 0)
        self.total[key] += total
        if wrong:
            print(f"{model.stem}: {what}: {detail}", flush=True)

    def _judge_placement(self, model: Path, report: Json, compiled: list[str]) -> None:
        source = _operators(model.read_bytes())
        on_cpu = [row for row in report["placement"] if row["unit"] == "CPU"]
        predicted = Counter(
            source[row["graph"]][row["layer"]].removesuffix("_int8") for row in on_cpu
        )
        # Vela renames a bool output that it converts on the NPU.
        actual = Counter(key.removesuffix("_int8") for key in compiled if key != _NPU_OPERATOR)
        wrong = (predicted - actual) + (actual - predicted)
        detail = report["target"], list(wrong), [row["reason"] for row in on_cpu]
        self._count(model, "operators placed", wrong.total(), sum(map(len, source)), detail)
        counts = report["subgraphs"], compiled.count(_NPU_OPERATOR)
        self._count(model, "subgraph counts", counts[0] != counts[1], 1, (report["target"], counts))

    def judge(self, model: Path, answers: Json) -> None:
        _, errors = self._check(model, "tflite")
        self._count(model, "tflite verdicts", bool(errors) == answers["litert"], 1, errors)
        _, errors = self._check(model, "tflm")
        differs = bool(errors) == (answers["micro"] == "works")
        self._count(model, "tflm verdicts", differs, 1, (answers["micro"], errors))
        for accelerator, compiled in answers["vela"].items():
            report, errors = self._check(model, accelerator)
            # Vela compiles a model whatever is left on the CPU.
            errors = [text for text in errors if not text.startswith(_AFTER_COMPILING)]
            differs = bool(errors) == (compiled is not None)
            self._count(model, "verdicts on compiling", differs, 1, (accelerator, errors))
            if compiled is not None:
                self._judge_placement(model, report, compiled)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bittrue", type=Path, default=Path("build/bittrue"))
    parser.add_argument("--corpus", type=Path, help="also every model in this folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=500, help="of random models")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the answers here")
    arguments = parser.parse_args()
    tally = Tally(arguments.bittrue)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, make, accelerators in _cases(arguments):
            model = folder / f"{name}.tflite"
            if answers := _answers(model, make, accelerators):
                tally.judge(model, answers)
    for key, total in sorted(tally.total.items()):
        print(f"{tally.agreed[key]:6} of {total:6} {key}")
    shares = {key: tally.agreed[key] / total for key, total in tally.total.items()}
    exact = [key for key in shares if key.startswith("tflite") or key == "tflm verdicts (corpus)"]
    placed = [key for key in shares if key.startswith("operators")]
    passed = all(shares[key] == 1 for key in exact) and all(
        shares[key] >= _LEAST_AGREEMENT for key in placed
    )
    return 0 if placed and passed else 1


if __name__ == "__main__":
    sys.exit(main())
