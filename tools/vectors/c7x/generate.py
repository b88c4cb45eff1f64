"""Rewrites vectors/c7x/. Usage: python -m tools.vectors.c7x.generate"""

import shutil
from pathlib import Path

import numpy as np

from tools.tests import c7x_files as c7x
from tools.tests.c7x_files import Header

from ..graph import Array
from . import draws, importer, model, products
from .cases import write_case
from .numbers import per_channel
from .sketch import Sketch
from .source import Source
from .step import ASYMMETRIC, PER_CHANNEL_DEPTHWISE, POWER_OF_TWO, PREQUANTIZED, Step

FOLDER = Path(__file__).resolve().parents[3] / "vectors/c7x"
# A net grows to about the given number of layers. The last takes the choices that are left.
_NETS = {
    "release_9.0": (Header(c7x.V9), 30),
    "release_9.2": (Header(c7x.V9_2, POWER_OF_TWO, device=257), 0),
    "release_10.0": (Header(c7x.V10_0, device=260, calibration=PER_CHANNEL_DEPTHWISE), 70),
    "release_10.1_short_records": (Header(c7x.V10, ASYMMETRIC, 2, device=260), 0),
    "release_10.1_long_records": (Header(c7x.V10, ASYMMETRIC, 4, records_of=c7x.V11_0), 0),
    "release_11.0": (Header(c7x.V11_0, ASYMMETRIC, 4, device=257), 50),
    "release_11.0_prequantized": (Header(c7x.V11_0, PREQUANTIZED, device=257), 50),
    "release_11.1": (Header(c7x.V11_1, ASYMMETRIC, 2, calibration=PER_CHANNEL_DEPTHWISE), 50),
    "release_11.2": (Header(c7x.V11_2, ASYMMETRIC, 4, device=257), 400),
}
_TRIES = 6000
_FIRST_TRACED_LAYER, _FAULTY_LAYER = 41, 44  # Of the iResNet.
Choice = tuple[bool, str, tuple[str, object]]  # Whether pre-quantised, the family, what it picked.


def write_random_net(name: str, header: Header, size: int, covered: set[Choice]) -> None:
    """Keeps the first layer of each family, and those with a choice that is not yet `covered`."""
    net, families = Sketch(header, [1, len(covered)], (1, 4, 7, 9)), set[str]()

    def is_wanted(family: str) -> bool:
        last = net.layers[-1]
        choices = {(net.is_prequantized, family, choice) for choice in net.choices}
        counts = np.unique(net.values[last.id], return_counts=True)[1]
        if counts.sum() < 4 or counts.max() > 0.8 * counts.sum():
            return False
        # Blocks stay small, but for one table for each 16-bit type.
        blocks = [v for layer in net.layers[kept:] for v in layer.parameters.values()]
        is_new_table = any(choice[2][0] == "table" for choice in choices - covered)
        if sum(len(v) for v in blocks if isinstance(v, bytes)) > (65536 if is_new_table else 3000):
            return False
        if family in families and (len(net.layers) > size or choices <= covered):
            return False
        families.add(family)
        covered.update(choices)
        return True

    for _ in range(_TRIES if size else _TRIES // 20):
        kept = len(net.layers)
        draws.grow(net, 600, is_wanted)
    note = "Random layers. Most lead to no output, so layers.tsv has the hash of each."
    frame = model.trace_bytes(net.layers[0], net.values[0])
    write_case(FOLDER / name, net.layers, header, frame, note)


def _on_faulty_board(step: Step) -> Array:
    """One convolution drops the fraction that it should round."""
    if step.layer.id != _FAULTY_LAYER:
        return model.compute(step)
    offsets, m, s = (
        per_channel(step.block(name, code, step["out_channels"]))
        for name, code in (("offsets", "i"), ("multipliers", "B"), ("shifts", "B"))
    )
    return step.saturate((products.convolution_sums(step) + offsets) * m >> s)


def write_iresnet() -> None:
    """From the source model and the input that are in its folder."""
    folder = FOLDER / "iresnet"
    for part in ("artifacts", "traces"):
        shutil.rmtree(folder / part, ignore_errors=True)
    source = Source((folder / "model.tflite").read_bytes())
    ((name, layers),) = importer.write_artifacts(folder / "artifacts", source).items()
    note = (
        "A small iResNet with seeded random weights, model.tflite, as TI's release 11.0 is "
        "expected to compile it for AM69A. Its memory plan is blank, so no board can load it. "
        "The input is cut from NASA's portrait of an astronaut, which is in the public domain. "
        f"The traces are simulated, with a fault in layer {_FAULTY_LAYER}."
    )
    frame = (folder / "input_0.bin").read_bytes()
    write_case(folder, layers, importer.AM69A, frame, note, f"artifacts/{name}_tidl_net.bin")
    values = model.run(layers, importer.AM69A, [frame], _on_faulty_board)
    for layer in layers[_FIRST_TRACED_LAYER:]:
        if layer.inputs:
            trace = values[layer.id].ravel().tolist()
            c7x.write_trace(folder / "traces", layer, trace, f"tidl_trace_{name}_")


if __name__ == "__main__":
    choices_made: set[Choice] = set()
    for case, form in _NETS.items():
        write_random_net(case, *form, choices_made)
    write_iresnet()
