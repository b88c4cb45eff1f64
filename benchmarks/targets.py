"""Vela's builds beside their sources, and TIDL beside the processor's limit or a TFLite model."""

import sys

from benchmarks.peers import MODELS
from benchmarks.timing import Bench, ms, print_head, print_row, process

NPUS = ("u55-128", "u85-256")


def ethosu(bench: Bench) -> None:
    print_head("Model", "Source", *(title for npu in NPUS for title in (npu.upper(), "Times")))
    for name in MODELS:
        source = bench.case(name) / "model.tflite"
        for npu in NPUS:
            vela = [sys.executable, "-m", "ethosu.vela", str(source), "--output-dir"]
            process([*vela, str(bench.folder / npu), "--accelerator-config", f"ethos-{npu}"])()
        models = [source, *(bench.folder / npu / "model_vela.tflite" for npu in NPUS)]
        rounds = [[bench.frame(model)["seconds"] for model in models] for _ in range(2)]
        plain, *compiled = map(min, zip(*rounds, strict=True))
        cells = (cell for each in compiled for cell in (ms(each), f"{each / plain:.2f}"))
        print_row(f"`{name}`", ms(plain), *cells)


def tidl(bench: Bench) -> None:
    limit = bench.in_process("--benchmark_filter=multiply_limit")["macs"]
    root = bench.data / "tidl-am57/examples/test"
    print_head("Network", "ms", "GMAC/s", f"Share of the limit, {limit / 1e9:.0f} GMAC/s")
    for name in ("j11_v2", "jseg21"):
        frame = bench.frame(root / f"testvecs/config/infer/tidl_config_{name}.txt", root)
        rate = frame["macs"]
        print_row(name, ms(frame["seconds"]), f"{rate / 1e9:.0f}", f"{rate / limit:.2f}")


def c7x(bench: Bench) -> None:
    nets = bench.data / "tidl-c7x-networks"
    models = {
        "`mobilenet_v2_224_i8`, as a TFLite model": bench.case("mobilenet_v2_224_i8")
        / "model.tflite",
        "Segmentation, 768x384": nets / "segnet-sdk111/j722s",
        "Key points, 768x384": nets / "kaze-sdk110/j742s2",
        "Zero-DCE, 600x400": nets / "tflite-zerodce-sdk100/first/artifacts",
    }
    rounds = [[bench.frame(model) for model in models.values()] for _ in range(3)]
    best = [max(frames, key=lambda frame: frame["macs"]) for frames in zip(*rounds, strict=True)]
    print_head("Network", "ms", "GMAC/s", "Over MobileNet v2")
    for name, frame in zip(models, best, strict=True):
        rate = frame["macs"]
        print_row(name, ms(frame["seconds"]), f"{rate / 1e9:.0f}", f"{rate / best[0]['macs']:.2f}")
