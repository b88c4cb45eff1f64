"""Seeds for the readers of dumps, logs, suites and labels. The simulator plays the device."""

import json
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Iterator
from itertools import cycle
from math import prod
from pathlib import Path

from tools.fuzz.seed import (
    VECTORS,
    Files,
    Seed,
    array_file,
    flatbuffer,
    input_options,
    read_files,
    write_files,
)
from tools.tests import log_styles as styles

NETWORKS = [VECTORS / f"tflite/network_{name}" for name in ("int8", "int16", "uint8")]
COMPILED = VECTORS / "ethosu/conv_2d_int8_dilated_u55-64_legacy"
TIDL = VECTORS / "tidl/early_layout"


def job(case: Path) -> list[str]:
    if case == TIDL:
        return [str(case / "config.txt"), "--root", str(case)]
    return [str(case / "model.tflite"), *input_options(case)]


def dump_seed(case: Path, name: str, files: Files) -> Seed:
    model, *options = job(case)
    # A file that is given alone is read more freely than one in a folder.
    entries = {file.split("/")[0] for file in files}
    dump = f"dump/{entries.pop()}" if len(entries) == 1 else "dump"
    return Seed(
        f"{case.name}-{name}",
        {f"dump/{file}": data for file, data in files.items()},
        [
            ["compare", model, dump, *options],
            ["compare", model, dump, *options, "--html", "r.html"],
        ],
        case,
    )


def simulated(program: Path, case: Path, option: str) -> tuple[list[styles.Tensor], Files]:
    """The tensors of the first frame, and the files of `run`."""
    with tempfile.TemporaryDirectory() as name:
        command = [str(program), "run", *job(case), option, "--json", "-o", name]
        rows = json.loads(subprocess.check_output(command))["layers"]
        files = read_files(Path(name) / "layers", "*")
    tensors = []
    for row in rows:
        code = {"int8": "b", "uint8": "B", "int16": "h"}.get(row["dtype"])
        data = next((d for n, d in files.items() if n.endswith(f"_{row['tensor']}.npy")), None)
        if code and data:
            start = data.index(b"\n", 10) + 1
            tensor = styles.Tensor(
                row["index"],
                row["op"],
                row["tensor"],
                row["name"],
                tuple(row["shape"]),
                row.get("scale", 1),
                row.get("zero_point", 0),
                struct.calcsize(code),
                struct.unpack_from(f"<{prod(row['shape'])}{code}", data, start),
            )
            tensors.append(tensor)
    return tensors, files


def recording(case: Path, tensors: list[styles.Tensor]) -> bytes:
    def entry(data: bytes, **fields: int) -> dict[str, object]:
        dtype = {NETWORKS[1]: 7, NETWORKS[2]: 3}.get(case, 9)
        return {"dtype": dtype, "data": list(data), "num_bytes": len(data), **fields}

    outputs = [entry(t.data, tensor_index=t.tensor, layer_number=t.index) for t in tensors]
    inputs = [entry((case / "input_0.bin").read_bytes())]
    root = {"inputs": inputs, "subgraphs": [{"outputs": outputs}]}
    return flatbuffer("formats/dumps/layer_by_layer.fbs", root)


def binary_seeds(program: Path) -> Iterator[Seed]:
    for case in [*NETWORKS, COMPILED]:
        tensors, arrays = simulated(program, case, "--layers")
        first, kind = tensors[0], "u" if case == NETWORKS[2] else "i"
        reals = struct.pack(f"<{first.size}f", *first.reals)
        forms = {
            "arrays": arrays,
            "archive": {f"all.npz/{name}": data for name, data in list(arrays.items())[:3]},
            "unnamed": {"all.npz/arr_0.npy": next(iter(arrays.values()))},
            "raw": {f"tensor_{t.tensor}.bin": t.data for t in tensors[:4]},
            "faulty": {f"op{t.index}.raw": t.damaged(1).data for t in tensors[:2]},
            "outputs": {"output.bin": b"".join(read_files(case, "expected_*").values())},
            "floats": {"layer_0.npy": array_file("<f4", first.shape, reals)},
            "turned": {
                "op0.npy": array_file(f">{kind}{first.width}", first.shape, first.data, True)
            },
            "arena": {"arena.bin": b"".join(t.data for t in tensors) * 4},
            "recording": {"run.bin": recording(case, tensors)},
        }
        yield from (dump_seed(case, name, files) for name, files in forms.items())
    _, traces = simulated(program, TIDL, "--board-names")
    yield dump_seed(TIDL, "traces", traces)
    importer = {n.replace(".bin", ".y"): d for n, d in traces.items() if n.endswith(".bin")}
    yield dump_seed(TIDL, "importer", importer)


def log_seeds(program: Path) -> Iterator[Seed]:
    for case in NETWORKS[:2]:
        # The smallest layers keep the logs short.
        tensors = sorted(simulated(program, case, "--layers")[0], key=lambda t: t.size)[:3]
        tensors.sort(key=lambda t: t.index)
        logs = {name: form(tensors) for name, form in styles.LOGS.items()}
        logs |= {f"{name} sums": form(tensors) for name, form in styles.CHECKSUMS.items()}
        for body, heading, stamp in zip(
            styles.BODIES, cycle(styles.HEADINGS), cycle(styles.STAMPS), strict=False
        ):
            logs[f"{body} rows"] = styles.log(tensors, heading, body, stamp, noisy=True)
        for name, lines in logs.items():
            file = "layers.csv" if "table" in name else "uart.log"
            yield dump_seed(case, name.replace(" ", "_"), {file: "\r\n".join(lines).encode()})
    for case in (COMPILED, TIDL):
        output = (case / "expected_0.bin").read_bytes()[: 36 if case == TIDL else 64]
        text = "output 0:\n" + "\n".join(styles.rows(output))
        yield dump_seed(case, "output", {"uart.log": text.encode("utf-16")})


def board_log(case: str, output: bytes) -> bytes:
    records = [f"begin,{case}"]
    records += [f"data,0,{at:x},{bytes(part).hex()}" for at, part in styles.chunks(output, 32)]
    records += [f"output,{case},0,1,{len(output):x},{zlib.crc32(output):x}", "error,other,run,2"]
    lines = [f"@bt1,{record}".encode() for record in records]
    return b"".join(b"%s*%04x\n" % (line, zlib.crc32(line) & 0xFFFF) for line in lines)


def suite_seeds(program: Path) -> Iterator[Seed]:
    case = read_files(VECTORS / "tflite/add_int8", "*", under="suite/add/")
    wrong = bytes(byte ^ 1 for byte in case["suite/add/expected_0.bin"])
    yield Seed("case", case)
    yield Seed("board", case | {"board.log": board_log("add", wrong)})
    results = {"results/add/output_0.bin": wrong}
    yield Seed("results", case | results)
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), case | results)
        command = [str(program), "suite", "run", "suite"]
        subprocess.check_output([*command, "--resume", "journal"], cwd=folder)
        command += ["--results", "results", "--write-baseline", "baseline", "--json"]
        report = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout
        stored = read_files(Path(folder), "journal", "baseline")
        command = [str(program), "run", "suite/add/model.tflite", "--layers", "-o", "out", "-i"]
        inputs = sorted(name for name in case if "/input_" in name)
        subprocess.check_output([*command, *inputs], cwd=folder)
        written = read_files(Path(folder, "out"), ".bittrue-files", "*.bin")
    yield Seed("manifest", written)
    yield Seed("report", {"report.json": report, "baseline": stored["baseline"]})
    yield Seed("patterns", {"report.json": report, "baseline": b"# known\nad?\n[a-c]*\n"})
    yield Seed("journal", case | {"journal": stored["journal"]})
    yield Seed("accuracy", {"accuracy.json": (VECTORS / "accuracy/vision/int8.json").read_bytes()})
    labels = {
        "column.txt": b"3\n0\n7\n",
        "list.json": b"[3, 0, 7]",
        "object.json": b'{"a.png": 3, "b": "dog", "c.png": 1}',
        "table.csv": b'Labels\r\nfile;size;label\r\n"x/a.png";9;cat\r\nb.png;9;2\r\nc;9;1\r\n',
        "array.npy": array_file("<i4", [3], struct.pack("<3i", 3, 0, 7)),
        "one_hot.npy": array_file("<f4", [3, 8], struct.pack("<8f", 0, 1, 0, 0, 0, 0, 0, 0) * 3),
    }
    classes = b"\n".join([b"cat", b"dog", *(b"n%d" % k for k in range(6))])
    for name, data in labels.items():
        yield Seed(name, {f"labels/{name}": data, "classes.txt": classes})
