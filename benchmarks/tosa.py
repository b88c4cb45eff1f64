"""MobileNet v2 as TOSA, beside the TOSA reference model. It needs ExecuTorch, to export that."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import Bench, ms, print_head, print_row, process
from tools.vectors.tosa import reference

_FRAMES = 50
_LEAST_RATIO = 50


def _export(folder: Path) -> None:
    # These take seconds to import, and a later run finds the case made.
    import torch
    import torchvision

    from tools.vectors.executorch.cases import make_case
    from tools.vectors.executorch.recipe import Input, Recipe

    image = Input((1, 3, 224, 224))

    def network() -> torch.nn.Module:
        """Batch norms learn one batch's statistics, or random weights would fade to nothing."""
        net = torchvision.models.mobilenet_v2()
        for layer in net.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            net(torch.cat([image.draw(), image.draw()]))
        return net

    note = "MobileNet v2 with random weights"
    recipe = Recipe(note, "ethos-u85-256", network, [image], frames=1, integer_ends=True)
    make_case("mobilenet_v2", recipe, 0, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--case", type=Path, help="is exported if absent; by default in the build")
    parser.add_argument("--kernels", default="auto", help="an instruction set")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    options = parser.parse_args()
    case = options.case or options.build / "mobilenet_v2_tosa"
    if not case.exists():
        _export(case)
    model, frame = case / "source.tosa", np.fromfile(case / "input_0.bin", np.int8)
    content = model.read_bytes()

    with tempfile.TemporaryDirectory() as name:
        bench = Bench(options.build, case, Path(name), 0.0, options.rounds, options.kernels)
        frames, results = bench.folder / "frames.bin", bench.folder / "out"
        frames.write_bytes(frame.tobytes() * _FRAMES)
        command = bench.command("run", model, "-i", frames, "-o", results, "--threads", 1)
        theirs, ours = bench.best(lambda: reference.run(content, [frame]), process(command))
        expected = reference.run(content, [frame])[0].tobytes()
        if (results / "output_0.bin").read_bytes() != expected * _FRAMES:
            print("bittrue's outputs are not the reference model's", file=sys.stderr)
            return 1
    ours /= _FRAMES
    print_head("Model", "Reference model", "bittrue", "Speed over it")
    print_row("MobileNet v2, 224x224", ms(theirs), ms(ours), f"{theirs / ours:.0f}x")
    if theirs < _LEAST_RATIO * ours:
        print(f"That is less than {_LEAST_RATIO}x", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
