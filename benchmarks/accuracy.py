"""`bittrue accuracy` beside the least that LiteRT must do for it: run each model once."""

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from benchmarks.peers import litert
from benchmarks.scaling import MOBILENET
from benchmarks.timing import Bench, ms, print_head, print_row, process, repeated
from tools.vectors.float_differential import make_twin

FEW, MANY = 8, 72  # Frames. Their difference leaves out loading, pairing and naming causes.
PEER_FRAMES = 20


def accuracy(bench: Bench) -> None:
    case, twin = bench.case(MOBILENET), bench.folder / "model.tflite"
    twin.write_bytes(make_twin((case / "model.tflite").read_bytes()))
    image = np.fromfile(case / "input_0.bin", "uint8").reshape(224, 224, 3) / np.float32(127.5) - 1
    image.tofile(bench.folder / "input_0.bin")
    commands = []
    for frames in (FEW, MANY):
        data = bench.folder / f"{frames}.npy"
        np.save(data, np.stack([np.roll(image, 3 * k, axis=1) for k in range(frames)]))
        words = ("accuracy", twin, case / "model.tflite", "-i", data, "--threads", 1)
        commands.append(bench.command(*words))
    peers = [
        repeated(litert(folder, OpResolverType.AUTO), PEER_FRAMES)
        for folder in (bench.folder, case)
    ]
    few, many, *both = bench.best(*map(process, commands), *peers)
    ours, theirs = (many - few) / (MANY - FEW), [seconds / PEER_FRAMES for seconds in both]
    print_head("XNNPACK, float", "int8", "`accuracy`", "Over both", "Once a command", "Peak MB")
    ratio, peak = ours / sum(theirs), bench.peak_megabytes(commands[1])
    print_row(*map(ms, (*theirs, ours)), f"{ratio:.2f}", ms(few - FEW * ours), f"{peak:.0f}")
