"""The verdict as a property, over every form of evidence and every style of log.

BITTRUE_TRIALS multiplies the number of trials, and BITTRUE_SEED picks other ones.
"""

import os
import random
import re
import struct
import subprocess
import unittest
import zipfile
from dataclasses import replace

import log_styles as styles
from cli_test import DEMO, PROGRAM, ROOT
from dump_fixture import NETWORK, DumpTest, npy, simulate

TRIALS = int(os.environ.get("BITTRUE_TRIALS", "1"))
SEED = os.environ.get("BITTRUE_SEED", "1")
SIXTEEN_BITS = ROOT / "vectors/ethosu/exp_int16_u85-1024_size"
JUNK = ["~", "\x7f\x01", "\xff\xfe", " ?? ", "@#", "W (12) low battery\n", "[1234] I wifi: up\n"]


def changed(rng, tensors, among=None):
    """One value is another, by one step or by many."""
    k = rng.randrange(len(tensors))
    t = tensors[k]
    i, sign = rng.randrange(min(t.size, among or t.size)), 1 << (8 * t.width - 1)
    value = ((t.values[i] + sign) ^ (1 << rng.randrange(7))) - sign
    wrong = replace(t, values=(*t.values[:i], value, *t.values[i + 1 :]))
    return [*tensors[:k], wrong, *tensors[k + 1 :]]


def with_noise(rng, lines, stamp):
    lines = list(lines)
    for _ in range(rng.randrange(1, 6)):
        at = rng.randrange(len(lines) + 1)
        lines.insert(at, stamp(rng.choice(styles.NOISE), lines[min(at, len(lines) - 1)]))
    return [*(stamp(line, lines[0]) for line in rng.sample(styles.BANNERS, 4)), *lines]


def garbled(rng, text):
    """Loses lines or values, repeats a line, or puts other bytes between two values."""
    times = rng.choice([1, 1, 2, 3])
    for _ in range(times):
        lines = text.split("\n")
        at = rng.randrange(len(lines))
        gaps = [m.end() for m in re.finditer(r"(?<=[0-9a-fA-F]),?[ \t]+(?=-?\w+[, \t]+-?\d)", text)]
        gap = rng.choice(gaps or [0])
        kind = rng.randrange(8)
        if kind == 0:
            text = "\n".join(lines[:at] + lines[at + 1 :])
        elif kind == 1:
            text = "\n".join(lines[:at] + lines[at + rng.randrange(1, len(lines) + 1) :])
        elif kind == 2 and times == 1:
            text = "\n".join(lines[: at + 1] + lines[at:])
        elif kind <= 3:
            text = "\n".join(lines[at:])
        elif kind == 4:
            text = text[:gap] + rng.choice(JUNK) + " " + text[gap:]
        elif kind == 5:
            text = text[:gap] + text[gap:][text[gap:].find("\n") :]
        elif kind == 6:
            text = text[:gap] + text[rng.choice([g for g in gaps if g >= gap][:40] or [gap]) :]
        else:
            text = text[: rng.randrange(len(text) + 1)]
    return text


class Property(DumpTest):
    def status(self, dump):
        if isinstance(dump, str):
            dump = self.write("uart.log", dump.encode("latin-1"))
        call = [PROGRAM, "compare", self.job[0], dump, *self.job[1:], "--no-diagnosis"]
        done = subprocess.run(call, capture_output=True, text=True, errors="replace", check=False)
        return done.returncode, done.stdout + done.stderr

    def expect(self, allowed, dump, what):
        status, output = self.status(dump)
        shown = f"{dump[:600]}\n...\n{dump[-600:]}" if isinstance(dump, str) else ""
        self.assertIn(status, allowed, f"{what}\n{shown}\n{output}")

    def scenes(self):
        """Each gives what a device shows of a model: its tensors, in order."""
        self.use(DEMO)
        small = [t for t in self.layers if t.size <= 512]
        yield "layers", small
        yield "output", small[-1:]
        first = self.job[2].read_bytes()
        self.job[2] = self.write("frames.bin", first + first[::-1] + first[5:] + first[:5])
        frames = simulate(*self.job)
        yield "frames of layers", [t for frame in frames for t in frame if t.size <= 512]
        yield "frames of the output", [frame[-1] for frame in frames]
        self.use(SIXTEEN_BITS)
        yield "sixteen bits", [frame[-1] for frame in simulate(*self.job)]

    def hold(self, rng, write, tensors, stamp=lambda line, _: line, among=None, noisy=True):
        """`write` gives the lines of a log that ends with its last value."""
        lines = write(tensors)
        text = "\n".join([*lines, ""])
        self.expect({0}, text, "right")
        if noisy:
            self.expect({0}, "\n".join([*with_noise(rng, lines, stamp), ""]), "noise")
        for _ in range(2):
            self.expect({1, 3}, "\n".join([*write(changed(rng, tensors, among)), ""]), "changed")
        self.expect({3}, text + stamp(rng.choice(styles.CRASHES), lines[-1]) + "\n", "crash")
        # The end that is cut off holds a value, or the checksum's last digit.
        last = text.rstrip().rsplit("\n", 1)[-1]
        whole_lines = len(text.rstrip()) - len(last)
        if whole_lines > 0 and write(changed(rng, tensors[-1:]))[-1:] != [] and among is None:
            ends = [m.start() for m in re.finditer("\n", text[:whole_lines])]
            cut = text[: rng.choice(ends[-8:]) + 1]
            other = [*tensors[:-1], tensors[-1].damaged(tensors[-1].size - 1)]
            if "\n".join([*write(other), ""]).startswith(cut):
                self.expect({3}, cut, "cut")
                self.expect({3}, cut[: rng.randrange(len(cut) + 1)], "cut")
        for k in range(3):
            self.expect({0, 3}, garbled(rng, text), f"garbled {k}")

    def test_headings_bodies_and_stamps(self):
        for scene, tensors in self.scenes():
            for k in range(8 * TRIALS):
                rng = random.Random(f"{SEED} {scene} {k}")
                # Every style comes up, whatever the seed.
                turn = k + 8 * len(scene)
                heading = list(styles.HEADINGS)[turn % len(styles.HEADINGS)]
                body, stamp = (rng.choice(list(kind)) for kind in (styles.BODIES, styles.STAMPS))
                if len({t.index for t in tensors}) == 1 and heading not in styles.PLAIN_HEADINGS:
                    heading = rng.choice(styles.PLAIN_HEADINGS)

                def write(tensors, style=(heading, body, stamp)):
                    return styles.log(tensors, *style)[:-1]

                def stamped(line, near, stamp=stamp):
                    ticks = int(near.split()[0]) if stamp == "ticks" else 400
                    ticks = round(1000 * float(near[1:13])) if stamp == "dmesg" else ticks
                    return styles.STAMPS[stamp](line, ticks)

                with self.subTest(scene=scene, k=k, style=(heading, body, stamp)):
                    self.hold(rng, write, tensors, stamped)

    def test_whole_logs(self):
        for scene, tensors in self.scenes():
            one_layer = len({t.index for t in tensors}) == 1
            kinds = {**styles.LOGS, **{f"{n} CRC": w for n, w in styles.CHECKSUMS.items()}}
            kinds.update(styles.OUTPUTS if one_layer else {})
            for k in range(TRIALS):
                for name, write in kinds.items():
                    rng = random.Random(f"{SEED} {scene} {name} {k}")
                    if rng.random() > 0.4 and scene != "output":
                        continue
                    among = 3 if re.search("prefix|ends|elided", name) else None
                    with self.subTest(scene=scene, k=k, style=name):
                        self.hold(rng, write, tensors, among=among, noisy="CSV" not in name)

    def test_files(self):
        def joined(tensors, form):
            by_layer = {}
            for t in tensors:
                by_layer.setdefault(t.index, []).append(t)
            return {
                f"layer_{index}{form[0]}": form[1](each[0], [v for t in each for v in t.values])
                for index, each in by_layer.items()
            }

        def raw(t, values):
            return replace(t, values=tuple(values)).data

        def array(code, real=False):
            def write(t, values):
                numbers = replace(t, values=tuple(values)).reals if real else values
                data = struct.pack(f"<{len(values)}{code}", *numbers)
                name = {"q": "<i8", "f": "<f4", "d": "<f8"}[code]
                return npy(name, (len(values) // t.size, *t.shape), data)

            return write

        def text(t, values):
            return "\n".join([*styles.rows(values), ""]).encode()

        forms = [
            (".bin", raw),
            (".npy", array("q")),
            (".npy", array("f")),
            (".npy", array("d", real=True)),
            (".hex", lambda t, values: styles.intel_hex(raw(t, values)).encode()),
            (".srec", lambda t, values: styles.s_records(raw(t, values)).encode()),
            (".txt", text),
        ]
        for scene, tensors in self.scenes():
            for k, form in enumerate(forms * TRIALS):
                rng = random.Random(f"{SEED} {scene} {k}")

                def folder(name, files, scene=scene, k=k):
                    (place := self.folder / f"{scene} {k}" / name).mkdir(parents=True)
                    for file, data in files.items():
                        (place / file).write_bytes(data)
                    return place

                with self.subTest(scene=scene, k=k, form=form[0]):
                    right = joined(tensors, form)
                    noise = {
                        "README.md": b"If it crashes, press reset.\n",
                        "board.jpg": b"\xff" * 99,
                    }
                    self.expect({0}, folder("right", right), "right")
                    self.expect({0}, folder("noise", right | noise), "noise")
                    self.expect(
                        {1, 3}, folder("wrong", joined(changed(rng, tensors), form)), "wrong"
                    )
                    crash = {"uart.log": rng.choice(styles.CRASHES[:-1]).encode()}
                    self.expect({3}, folder("crash", right | crash), "crash")
                    last, data = list(right.items())[-1]
                    cut = {last: data[: rng.randrange(len(data) - 2)]}
                    self.expect({2, 3}, folder("cut", right | cut), "cut")

    def test_a_file_or_an_archive_for_each_frame(self):
        self.use(NETWORK)
        frames = simulate(*self.job)
        rng = random.Random(SEED)
        flat = [t for frame in frames for t in frame]
        for status, tensors in ((0, flat), (1, changed(rng, flat)), (3, flat[: len(frames[0])])):
            for k, pattern in enumerate(("frame_{}/tensor_{}.bin", "tensor_{1}_run{0}.bin")):
                place = self.folder / f"{status} {k}"
                for n, t in enumerate(tensors):
                    path = place / pattern.format(n // len(frames[0]) + k, t.tensor)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(t.data)
                self.expect({status}, place, pattern)
            for frame, part in styles.chunks(tensors, len(frames[0])):
                (place := self.folder / f"{status} zipped").mkdir(exist_ok=True)
                with zipfile.ZipFile(place / f"frame{frame // len(part)}.npz", "w") as archive:
                    for t in part:
                        archive.writestr(f"tensor_{t.tensor}.npy", npy("|i1", t.shape, t.data))
            self.expect({status}, place, "archives")


if __name__ == "__main__":
    unittest.main()
