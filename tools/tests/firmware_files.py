"""Models in the forms that firmware holds. The compiler and binutils make the images."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLASH = 0x10000000


@dataclass
class BareStream:
    """The one command stream of a compiled model with one input and one output."""

    payload: bytes
    constants: bytes
    scratch_bytes: int
    ends: dict[str, tuple[list[int], int]]  # For "input" and "output", the shape and the offset.

    @classmethod
    def of(cls, case: Path) -> "BareStream":
        with tempfile.TemporaryDirectory() as folder:
            schema = ROOT / "formats/tflite/schema.fbs"
            command = ["flatc", "--json", "--strict-json", "-o", folder, str(schema), "--"]
            subprocess.run([*command, case / "model.tflite"], check=True)
            model = json.loads((Path(folder) / "model.json").read_text())
        graph = model["subgraphs"][0]
        tensors, operands = graph["tensors"], graph["operators"][0]["inputs"]
        payload, constants = (
            bytes(model["buffers"][tensors[k]["buffer"]].get("data", [])) for k in operands[:2]
        )
        places = next(m for m in model["metadata"] if m["name"] == "OfflineMemoryAllocation")
        offsets = memoryview(bytes(model["buffers"][places["buffer"]]["data"])).cast("i")[3:]
        indices = {role: graph[f"{role}s"][0] for role in ("input", "output")}
        ends = {role: (tensors[k]["shape"], offsets[k]) for role, k in indices.items()}
        return cls(payload, constants, tensors[operands[2]]["shape"][0], ends)

    def end(self, role: str, region: int = 1) -> str:
        """As --stream-input and --stream-output take it, for int8."""
        shape, offset = self.ends[role]
        return f"{'x'.join(map(str, shape))},int8,region={region},offset={offset}"


def _rows(items: list[str], per_row: int, separator: str = ", ") -> list[str]:
    return [separator.join(items[i : i + per_row]) for i in range(0, len(items), per_row)]


def c_source(arrays: dict[str, bytes]) -> str:
    text = "#include <stdint.h>\n"
    for name, data in arrays.items():
        values = ",\n  ".join(_rows([f"{byte:#04x}" for byte in data], 12))
        text += f"alignas(16) extern const uint8_t {name}[] = {{\n  {values}\n}};\n"
        text += f"extern const int {name}_len = {len(data)};\n"
    return text


def c_words(name: str, data: bytes) -> str:
    words = [f"{word:#010x}u" for word in memoryview(data + bytes(-len(data) % 4)).cast("I")]
    values = ",\n".join(_rows(words, 6))
    return f"const uint32_t {name}[{len(words)}] = {{\n{values}\n}};\n"


def c_string(name: str, data: bytes) -> str:
    rows = "\n".join(f'  "{row}"' for row in _rows([f"\\x{byte:02x}" for byte in data], 16, ""))
    return (
        f'__attribute__((section(".rodata.npu"), aligned(16))) static int8_t {name}[] =\n{rows};\n'
    )


def images(arrays: dict[str, bytes]) -> dict[str, bytes]:
    """An object file, and the image that it is linked into in each form."""
    # A runtime holds the identifiers too, and has a section far from the others.
    runtime = 'extern const char marks[] = "TFL3 ET12 COP1 COP2";\nint far = 5;\n'
    commands = [
        "c++ -c -o models.o models.cc",
        f"ld -n -e 0 --section-start .rodata={FLASH:x} -Tdata {2 * FLASH:x} -o app.elf models.o",
        "objcopy -O elf32-little app.elf app32.elf",
        "objcopy --strip-all app.elf stripped.elf",
        "objcopy -O ihex app.elf app.hex",
        "objcopy -O srec app.elf app.srec",
        "objcopy -O binary -j .rodata app.elf app.bin",
    ]
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "models.cc")
        source.write_text(c_source(arrays) + runtime)
        for command in commands:
            subprocess.run(command.split(), cwd=name, check=True)
        return {p.name: p.read_bytes() for p in sorted(Path(name).iterdir()) if p != source}
