"""Seeds for the readers of models: our vectors, and other containers made from them."""

import struct
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

from tools.fuzz.seed import (
    VECTORS,
    Files,
    Seed,
    array_file,
    flatbuffer,
    input_options,
    read_files,
)
from tools.tests import c7x_files as c7x
from tools.tests import firmware_files as firmware


def model_seed(case: Path, model: str, files: Files, *options: str) -> Seed:
    commands = [
        ["run", model, *options, *input_options(case)],
        ["run", model, *options, *input_options(case), "--layers", "--json", "-o", "out"],
        ["check", model],
        ["inspect", model, *options, "--commands"],
    ]
    if not input_options(case):
        del commands[:2]
    source = case / "source.tflite"
    if source.exists():
        commands.append(["verify", str(source), model])
    else:
        commands += [["check", model, "--target", name] for name in ("tflm", "ethos-u55-128")]
    return Seed(f"{case.name}-{model}", files, commands)


def tflite_seeds(_program: Path) -> Iterator[Seed]:
    for path in sorted([*VECTORS.glob("tflite/*/*.tflite"), *VECTORS.glob("runtimes/*/*.tflite")]):
        yield model_seed(path.parent, path.name, {path.name: path.read_bytes()})


def bare_containers(case: Path) -> dict[str, Files]:
    """The stream as Vela's archive and as ExecuTorch's program."""
    stream = firmware.BareStream.of(case)
    payload, constants, scratch = stream.payload, stream.constants, stream.scratch_bytes

    def integers(*values: int) -> bytes:
        return array_file("<i8", [len(values)], struct.pack(f"<{len(values)}q", *values))

    members = {
        "cmd_data": array_file("|u1", [len(payload)], payload),
        "weight_data": array_file("|u1", [len(constants)], constants),
        "scratch_shape": integers(scratch),
        "scratch_fast_shape": integers(scratch),
    }
    blocks = {"cmd_data": payload, "weight_data": constants}
    blocks["scratch_size"] = struct.pack("<I", scratch)
    values: list[dict[str, Any]] = []
    for role, (stored, offset) in stream.ends.items():
        shape = [1, 1, 1, 1, 1, 1, *stored][-6:]
        fields = {"shape": shape, "elem_size": [1], "offset": [offset], "region": [1]}
        members |= {f"{role}_{key}": integers(*words) for key, words in fields.items()}
        blocks[f"{role}s"] = struct.pack(
            "<10i", 1, *(w for words in fields.values() for w in words)
        )
        tensor = {"type": 1, "sizes": shape, "axis_order": list(range(6))}
        values.append({"content_type": "Tensor", "content": tensor})
    blob = b"".join(
        struct.pack("<16sI12x", name.encode(), len(data)) + data + bytes(-len(data) % 16)
        for name, data in (blocks | {"vela_end_stream": b""}).items()
    )
    call = {"action_type": "Delegate", "action": {"arguments": [0, 1]}}
    method = {
        "values": values,
        "inputs": [0],
        "outputs": [1],
        "chains": [{"instructions": [call]}],
        "backends": [{"id": "EthosUBackend", "blob": {}}],
    }

    def program(rest: dict[str, Any]) -> bytes:
        return flatbuffer("formats/executorch/program.fbs", {"methods": [method], **rest})

    inline = program({"blobs": [{"data": list(blob)}]})
    method["backends"] = [{"id": "EthosUBackend", "blob": {"in_segment": True}}]
    tables = program({"segments": [{"size": len(blob)}]})
    root = struct.unpack_from("<I", tables)[0]
    header = struct.pack("<I4s4s12xQ", root + 24, b"ET12", b"eh00", len(tables) + 24)
    return {
        "model.npz": {f"model.npz/{name}.npy": data for name, data in members.items()},
        "model.pte": {"model.pte": inline},
        "segments.pte": {"segments.pte": header + tables[8:] + blob},
    }


def ethosu_seeds(_program: Path) -> Iterator[Seed]:
    for path in sorted(VECTORS.glob("ethosu*/*/model.tflite")):
        files = read_files(path.parent, path.name, "debug.xml")
        naming = ["--debug-db", "debug.xml"] if "debug.xml" in files else []
        yield model_seed(path.parent, path.name, files, *naming)
    for name in ("conv_2d_int8_dilated_u55-64_legacy", "tanh_int8_u85-128"):
        for model, files in bare_containers(VECTORS / "ethosu" / name).items():
            yield model_seed(VECTORS / "ethosu" / name, model, files)


def firmware_seeds(_program: Path) -> Iterator[Seed]:
    case = VECTORS / "ethosu/tanh_int8_u85-128"
    model, stream = (case / "model.tflite").read_bytes(), firmware.BareStream.of(case)
    arrays = {"model": model, "other_model": bare_containers(case)["segments.pte"]["segments.pte"]}
    parts = {"commands": stream.payload, "weights": stream.constants}
    forms = {
        "bytes.cc": firmware.c_source(arrays).encode(),
        "words.cc": firmware.c_words("model", model).encode(),
        "string.cc": firmware.c_string("model", model).encode(),
        **firmware.images(arrays),
    }
    for name, content in forms.items():
        commands = [["inspect", name], ["check", name, "--embedded", "0"]]
        yield Seed(name, {name: content}, commands)
    ends = {f"stream-{role}": stream.end(role).encode() for role in stream.ends}
    options = [word for name, end in ends.items() for word in (f"--{name}", end.decode())]
    for name, content in {
        "bare.bin": stream.payload,
        "bare.cc": firmware.c_source(parts).encode(),
    }.items():
        files = {name: content, "weights": stream.constants, "region": b"0=weights,1=4K", **ends}
        yield Seed(name, files, [["inspect", name, "--weights", "weights", *options]])


def tidl_seeds(_program: Path) -> Iterator[Seed]:
    for case in sorted(VECTORS.glob("tidl/*")):
        files = read_files(case, "config.txt", "net.bin", "params.bin", "input_0.bin")
        commands = [[name, "config.txt"] for name in ("run", "check", "inspect")]
        commands.append(["run", "net.bin", "--params", "params.bin", "-i", "input_0.bin"])
        yield Seed(case.name, files, commands)
        more = "layerIndex2LayerGroupId = { {1, 1}, {2, 2} }\nenableTrace = true\n" + "".join(
            f"{side}{key} = 1\n"
            for side in ("in", "out")
            for key in ("ConvType", "IsSigned", "IsNCHW", "ScaleF2Q")
        )
        longer = {"config.txt": files["config.txt"] + more.encode()}
        yield Seed(f"{case.name}-groups", files | longer, commands)
    events = [
        f"{frame},{unit}:{call}:{phase},{1000 * frame + 40 * k + delay}{device}"
        for frame in range(3)
        for unit, device in (("EOP", ""), ("EO1", ",1,0"), ("EO2", ",0,1"))
        for k, call in enumerate(("PFSA", "RAN", "PFW"))
        for phase, delay in (("Start", 0), ("End", 9))
    ]
    log = {"timestamps.log": "\n".join(events).encode()}
    yield Seed("timestamps", log, [["timeline", "timestamps.log", "-o", "chart.svg"]])


def c7x_layers(stored_stage: bool) -> list[c7x.Layer]:
    # By their offsets: channels, groups, kernel, stride and dilation; scales; weights and biases.
    geometry = zip(range(44, 80, 4), (2, 2, 1, 3, 3, 1, 1, 1, 1), strict=True)
    record: dict[int, int | float | bytes] = {88: 1, 92: 1, 96: 1, 100: 1, **dict(geometry)}
    record |= {104: 8.0, 108: 64.0, 140: 1, 0: bytes(range(1, 37)), 4: b"\5\0\7\0"}
    record |= {24: bytes(range(8)), 28: b"\x71\x53", 32: b"\x0c\x0d", 232: -100, 236: 100}
    image = c7x.Layer(c7x.DATA, [], 0, "", (1, 2, 4, 4), scale=4, shift=3)
    rows: list[dict[str, Any]] = [
        {"type": c7x.F32, "scale": 1},
        {"kind": c7x.CONVERT, "inputs": [0], "parameters": {4: 1}},
        {"kind": c7x.CONVOLUTION, "parameters": record, "kernel_kind": int(not stored_stage)},
        {"kind": c7x.SUM, "inputs": [1, 2], "parameters": {8: 1}},
        {"kind": c7x.CONCAT, "inputs": [3, 1], "shape": (1, 4, 4, 4)},
        {"kind": c7x.POOLING, "shape": (1, 4, 2, 2), "parameters": {8: 2, 12: 2, 16: 2, 20: 2}},
        {"kind": c7x.POOLING, "shape": (1, 4, 1, 1), "parameters": {4: 1}},
        {"kind": c7x.RESHAPE, "shape": (1, 1, 1, 4)},
        {"kind": c7x.CONVERT, "shape": (1, 1, 1, 4), "type": c7x.F32, "scale": 1},
    ]
    return [
        replace(replace(image, id=k, name=f"t{k}", inputs=[k - 1] if k else []), **row)
        for k, row in enumerate(rows)
    ]


def c7x_texts(layers: list[c7x.Layer]) -> dict[str, str]:
    return {
        "allowedNode.txt": "1\n3\n0\n1\n2\n",
        "onnxrtMetaData.txt": "numGraphNodes=4\n0:subGraphName=7\n",
        "tempDir/graphvizInfo.txt": "".join(
            f"{k} t{k} Conv outputAdjNodes 1 {k + 1} inputAdjNodes 0 diagInfo no\n"
            for k in range(4)
        ),
        "tempDir/7_tidl_net.bin_netLog.txt": "".join(
            f"{layer.id}|TIDL_DataLayer|{layer.name}|0|1|1|{' '.join(map(str, layer.inputs))} x|"
            f"{layer.id}|0|{' '.join(map(str, layer.shape))}|9\n"
            for layer in layers
        ),
        "tempDir/7_tidl_io_.qunat_stats_config.txt": "numFrames = 1\n",
        "tempDir/7_tidl_io_.perf_sim_config.txt": "DEVICE_NAME = 4\n",
        "../board.log": "Network version - 0x20230802, Expected version - 0x20241120\n"
        "MEM: ERROR: Alloc failed with status = 12\n",
    }


def c7x_seeds(_program: Path) -> Iterator[Seed]:
    commands = [
        ["check", "artifacts", "--log", "board.log"],
        ["inspect", "artifacts"],
        ["run", "artifacts", "-i", "artifacts/tempDir/7_calib_raw_data.bin"],
        ["compare", "artifacts", "traces"],
    ]
    for version, style, cores in (
        (c7x.V9, 2, 0),
        (c7x.V9, 3, 2),
        (c7x.V10, 2, 0),
        (c7x.V11_1, 6, 0),
        (c7x.V11_2, 5, 4),
    ):
        layers = c7x_layers(stored_stage=style > 3)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name) / "artifacts"
            c7x.write_subgraph(folder, "7", layers, version)
            net = c7x.net_bytes(layers, version, style, cores or 1)
            (folder / "7_tidl_net.bin").write_bytes(net)
            (folder / "tempDir/7_calib_raw_data.bin").write_bytes(struct.pack("32f", *range(32)))
            for file, text in c7x_texts(layers).items():
                (folder / file).write_text(text)
            for layer in layers[:3]:
                values = range(prod(layer.shape))
                c7x.write_trace(folder.parent / "traces", layer, values, cores=cores)
            yield Seed(f"{version:x}-{style}", read_files(folder.parent, "**/*"), commands)
    # Between them, these have every kind of layer in every layout.
    for case in sorted(VECTORS.glob("c7x/release_*")):
        path, frames = "artifacts/7_tidl_net.bin", (case / "input_0.bin").read_bytes()
        files = {path: (case / "net.bin").read_bytes(), "input.bin": frames}
        yield Seed(case.name, files, [["check", path], ["run", path, "-i", "input.bin"]])


def real_seeds(data: Path) -> Iterator[Seed]:
    """Other people's models, as docs/architecture.md lays them out."""
    for path in sorted([*data.glob("tflite/corpus/*/model.*"), *data.glob("ethosu/net_*/model.*")]):
        if path.stat().st_size < 1 << 20:
            yield model_seed(path.parent, path.name, {path.name: path.read_bytes()})
    for case in sorted(data.glob("tidl-c7x/*/artifacts")):
        files = read_files(case.parent, "artifacts/*", "artifacts/tempDir/*.txt")
        yield Seed(case.parent.name, files, [["check", "artifacts"], ["inspect", "artifacts"]])
