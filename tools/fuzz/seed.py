"""A seed is a few sound files that belong together. Damage starts from it."""

import io
import json
import re
import struct
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VECTORS = ROOT / "vectors"

Files = dict[str, bytes]


@dataclass
class Seed:
    name: str
    # The files that may be damaged. Those in a folder named *.npz are the members of an archive.
    files: Files
    # Calls of the program that read them, from their folder.
    commands: list[list[str]] = field(default_factory=list)
    # For a dump: the case in vectors/ that it is of.
    case: Path | None = None

    def packed(self) -> bytes:
        """As bundle.h reads it."""
        files = dict(self.files)
        if self.case:
            files[".case"] = bytes(self.case.relative_to(ROOT))
        packed = b""
        for name, data in files.items():
            packed += name.encode() + b"\0"
            parts = [*re.split(b"(\0{32,})", data), b""]
            for literal, zeros in zip(parts[::2], parts[1::2], strict=True):
                packed += struct.pack("<I", len(literal)) + literal + struct.pack("<I", len(zeros))
        return packed


def archived(files: Files) -> Files:
    """With the members of each archive put into it."""
    plain = {name: data for name, data in files.items() if ".npz/" not in name}
    for folder in sorted({str(Path(name).parent) for name in files if name not in plain}):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in files.items():
                if str(Path(name).parent) == folder:
                    archive.writestr(zipfile.ZipInfo(Path(name).name), data, zipfile.ZIP_DEFLATED)
        plain[folder] = content.getvalue()
    return plain


def read_files(folder: Path, *patterns: str, under: str = "") -> Files:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {under + str(path.relative_to(folder)): path.read_bytes() for path in paths}


def write_files(folder: Path, files: Files) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def input_options(case: Path) -> list[str]:
    return [word for path in sorted(case.glob("input_*.bin")) for word in ("-i", str(path))]


def array_file(code: str, shape: Sequence[int], data: bytes, fortran: bool = False) -> bytes:
    header = repr({"descr": code, "fortran_order": fortran, "shape": tuple(shape)}) + "\n"
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def flatbuffer(schema: str, root: object) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "root.json").write_text(json.dumps(root))
        subprocess.run(["flatc", "-b", ROOT / schema, "root.json"], cwd=folder, check=True)
        return (folder / "root.bin").read_bytes()
