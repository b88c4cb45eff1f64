"""Vela's builds beside their sources, and models beside the processor's limit."""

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


def limit(bench: Bench) -> None:
    """Each model takes turns with the limit, since the processor's clock changes with its load."""
    am57 = bench.data / "tidl-am57/examples/test"
    c7x = bench.data / "tidl-c7x-networks"
    models = {f"`{name}`": bench.case(name) / "model.tflite" for name in MODELS} | {
        "AM57x: j11_v2": am57 / "testvecs/config/infer/tidl_config_j11_v2.txt",
        "AM57x: jseg21": am57 / "testvecs/config/infer/tidl_config_jseg21.txt",
        "C7x: segmentation, 768x384": c7x / "segnet-sdk111/j722s",
        "C7x: key points, 768x384": c7x / "kaze-sdk110/j742s2",
        "C7x: Zero-DCE, 600x400": c7x / "tflite-zerodce-sdk100/first/artifacts",
    }
    bare_loop = f"--benchmark_filter=^multiply_limit/{bench.kernels}$"
    print_head("Model", "ms", "GMAC/s", "Limit", "Share")
    for name, model in models.items():
        rounds = [(bench.frame(model, am57), bench.in_process(bare_loop)) for _ in range(2)]
        frame, loop = (max(each, key=lambda row: row["macs"]) for each in zip(*rounds, strict=True))
        rates = (f"{each['macs'] / 1e9:.0f}" for each in (frame, loop))
        print_row(name, ms(frame["seconds"]), *rates, f"{frame['macs'] / loop['macs']:.0%}")
