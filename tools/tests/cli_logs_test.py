"""compare on serial logs: their styles, damage and frames."""

import os
import random
import struct
import subprocess
import unittest
from dataclasses import replace

import log_styles as styles
from cli_test import DEMO, PROGRAM, ROOT
from dump_fixture import DumpTest, npy, simulate, unread


class Styles(DumpTest):
    def setUp(self):
        super().setUp()
        self.layers = [t for t in self.layers if t.size <= 2048]

    def test_bodies(self):
        for body in styles.BODIES:
            with self.subTest(body):
                self.assert_reads(lambda tensors, body=body: styles.log(tensors, body=body))

    def test_headings(self):
        for heading in styles.HEADINGS:
            with self.subTest(heading):
                self.assert_reads(lambda tensors, heading=heading: styles.log(tensors, heading))

    def test_stamps_and_noise(self):
        for stamp in styles.STAMPS:
            with self.subTest(stamp):
                self.assert_reads(
                    lambda tensors, stamp=stamp: styles.log(tensors, stamp=stamp, noisy=True)
                )

    def test_combinations(self):
        rng = random.Random(os.environ.get("BITTRUE_LOG_STYLES", "1"))
        for _ in range(int(os.environ.get("BITTRUE_LOG_STYLES", "25"))):
            style = [
                rng.choice(list(kind)) for kind in (styles.HEADINGS, styles.BODIES, styles.STAMPS)
            ]
            with self.subTest(style):
                self.assert_reads(
                    lambda tensors, style=style: styles.log(tensors, *style, noisy=True)
                )

    def test_whole_logs(self):
        for name, write in styles.LOGS.items():
            with self.subTest(name):
                self.assert_reads(
                    write, whole=not any(word in name for word in ("prefix", "ends", "elided"))
                )

    def test_checksums(self):
        self.use(DEMO)
        for name, write in styles.CHECKSUMS.items():
            with self.subTest(name):
                self.assert_reads(write, errors=None)
                self.compare(0, write(self.layers), "--require-all")

    def test_rows_alone(self):
        self.use(DEMO)
        self.assert_reads(styles.each(lambda t: f"{t.index},{styles.joined(t.values, ',')}"))

    def test_numbers_at_the_ends_of_64_bits(self):
        self.use(DEMO)
        report = self.compare(3, ["0, 1, 2", f"{-(2**63)}, 1, 2", f"{2**63}, 1, 2"])
        self.assertIn("prints as 2 values here", report["inconclusive_reason"])
        first, *rest = self.layers[-1].values
        wraps_to_first = first % 256 - 2**64
        self.compare(3, ["output 0:", styles.joined([wraps_to_first, *rest], " ")])

    def test_a_checksum_that_could_be_of_several_layers_gives_no_verdict(self):
        report = self.compare(3, styles.CHECKSUMS["kinds"](self.faulty()))
        self.assertIn("does not settle which tensor", report["inconclusive_reason"])

    def test_wrapped_lines(self):
        for stamp in ("none", "Zephyr", "ESP-IDF"):
            for body in ("one line", "upper hex", "fixed floats", "hex"):
                for width in (64, 80):

                    def write(tensors, style=(body, stamp), width=width):
                        lines = styles.log(tensors, "layer", *style)
                        return [part for line in lines for _, part in styles.chunks(line, width)]

                    with self.subTest(stamp=stamp, body=body, width=width):
                        self.assert_reads(write)

    def test_encodings(self):
        text = "\n".join(styles.log(self.layers))
        for data in (
            text.encode("utf-16"),
            text.encode("utf-8-sig"),
            text.replace("\n", "\r").encode(),
            text.replace("\n", "\r\r\n").encode(),
            b"\xff\x00\xf8" + text.upper().encode(),
        ):
            report = self.compare(0, self.write("putty.cap", data))
            self.assertEqual(report["coverage"]["elements"], sum(t.size for t in self.layers))

    def test_own_pattern(self):
        chosen = [self.faulty()[i] for i in (1, 3)]
        lines = styles.each(lambda t: f"@@{t.index}@@\n{styles.joined(t.values)}")(chosen)
        self.compare(3, lines)
        self.assert_found(self.compare(1, lines, "--heading", r"@@(\d+)@@", "--match", "op"))
        error = self.call(
            2, "compare", *self.job[:1], self.folder / "uart.log", *self.job[1:], "--heading", "("
        ).stderr
        self.assertIn("expected a regular expression", error)
        for pattern in (r"@@(\d+)(?=@@)", r"(@)\1(\d+)"):
            words = (*self.job, "--heading", pattern, self.folder / "uart.log")
            result = self.call(2, "compare", *words)
            self.assertIn("no lookahead, no back references", result.stderr)

    def test_nothing_recognisable(self):
        noise = [
            styles.STAMPS["ESP-IDF"](line, 5)
            for line in [
                *styles.NOISE,
                "layer 3 took 12 us",
                "output ready",
                "app crc32: 1a2b3c4d",
                "adc: 1 2 3 4 5 6 7 8 9",
            ]
        ]
        for text in ("", "\n".join(noise), "\n".join(styles.NOISE)):
            error = self.call(
                3, "compare", self.job[0], self.write("boot.log", text.encode()), *self.job[1:]
            ).stderr
            for sought in ("layer_7", "CRC-32", "--heading", "--show-log"):
                self.assertIn(sought, error)


class Damage(DumpTest):
    def without(self, lines, *rows):
        start = next(i for i, line in enumerate(lines) if "Layer 1:" in line) + 1
        return [line for i, line in enumerate(lines) if i - start not in rows]

    def test_a_lost_line_is_a_gap(self):
        for body in ("decimal", "hex", "offsets", "row numbers", "J-Link", "xxd"):
            for row in (0, 5):
                with self.subTest(body=body, row=row):
                    # Without offsets, only a guess says that the tensor is not smaller.
                    lines = self.without(styles.log(self.layers, body=body, stamp="ESP-IDF"), row)
                    report = self.compare(3 if body in ("decimal", "hex") else 0, lines)
                    self.assertEqual(
                        [(g["tensor"], g["first_element"], g["elements"]) for g in report["gaps"]],
                        [(self.layers[1].tensor, 16 * row, 16)],
                    )
                    self.assertEqual(
                        report["coverage"]["of_elements"] - report["coverage"]["elements"], 16
                    )

    def test_gaps_hide_no_fault(self):
        layers = [t.damaged(300, 1000, 5000) if t.index == 1 else t for t in self.layers]
        for body in ("decimal", "filled", "fixed floats"):
            report = self.compare(1, self.without(styles.log(layers, body=body), 2, 11, 12))
            self.assert_found(report, 3, 1)
            self.assertEqual(len(report["gaps"]), 2)

    def test_a_gap_in_a_prefix(self):
        lines = styles.log([replace(t, values=t.values[:64]) for t in self.layers])
        self.assertEqual(self.compare(3, self.without(lines, 1))["gaps"][0]["first_element"], 16)

    def test_a_line_that_arrived_is_never_a_gap(self):
        for body in ("decimal", "offsets", "elements"):
            for damage in (
                lambda s: s[: s.rindex(" ")],
                lambda s: s[:-1] + "~\x7f",
                lambda s: "W (12) low battery",
            ):
                lines = styles.log(self.layers, body=body)
                lines[7] = damage(lines[7])
                with self.subTest(lines[7]):
                    self.assertTrue(unread(self.compare(3, lines, "--partial")))

    def test_a_lost_heading_leaves_values_unread(self):
        report = self.compare(3, [line for line in styles.log(self.layers) if line != "Layer 2:"])
        self.assertEqual([row["index"] for row in report["layers"] if not row["compared"]], [2])
        self.assertIn("16384 values", unread(report)[0]["reason"])

    def test_a_log_that_breaks_off(self):
        text = "\n".join(styles.log(self.layers))
        for end in range(len(text) // 2, len(text) // 2 + 5):
            self.compare(3, self.write("cut.log", text[:end].encode()))
        log = self.write("cut.log", text[: text.index("\n", end) + 1].encode())
        self.assertIn(
            "No output was seen",
            self.call(0, "compare", self.job[0], log, *self.job[1:], "--partial").stdout,
        )

    def test_what_cannot_be_read_forbids_a_match(self):
        lines = styles.log(self.layers)
        for damaged in (
            [*lines[:5], lines[4], *lines[5:]],
            [*lines[:4], "999 " + lines[4].split(" ", 1)[1], *lines[5:]],
            [*lines, "Layer 77:", "1 2 3 4"],
            [*lines, "Layer 0 size=7:", "1 2 3 4"],
            [*lines, "Layer 0 checksum=0x12345678"],
            [*lines, "something else:", *styles.rows(self.layers[7].damaged(9).values)],
            ["layer,index,value", f"9,0,{self.layers[9].values[0]}", "9,1,n/a"],
            [
                line.replace(f"{self.layers[0].crc:08x}", "12345678")
                for line in styles.runner_list(self.layers)
            ],
        ):
            self.assertTrue(unread(self.compare(3, damaged, "--partial")))

    def test_a_checksum_covers_what_a_prefix_does_not(self):
        layers = [t.damaged(t.size - 1) if t.index == 3 else t for t in self.layers]
        self.assert_found(self.compare(1, styles.runner_list(layers, limit=8)), None)

    def test_random_damage_never_crashes_nor_matches(self):
        rng = random.Random(2)
        wrong = [replace(t, values=tuple(v ^ 0x55 for v in t.values)) for t in self.layers[-3:]]
        for write in styles.LOGS.values():
            data = bytearray("\n".join(write(wrong)).encode())
            for _ in range(12):
                at = rng.randrange(len(data))
                data[at : at + rng.randrange(9)] = rng.choice(
                    [b"", b"\n", b"[", b"]", b"...", b'"', b"9" * 30, b"\n*\n", b":", b"\xff"]
                )
            command = [
                PROGRAM,
                "compare",
                self.job[0],
                self.write("bad.log", data),
                *self.job[1:],
                "--no-diagnosis",
            ]
            self.assertIn(
                subprocess.run(command, capture_output=True, check=False).returncode, (1, 3)
            )


class Floats(DumpTest):
    def test_too_few_digits_prove_nothing_but_may_disprove(self):
        t = self.layers[-1]
        lines = ["output:", *styles.rows(t.reals, "{:.1f}")]
        self.assertEqual(self.compare(3, lines)["coverage"]["elements"], 0)
        self.compare(1, ["output:", *styles.rows([real + 1 for real in t.reals], "{:.1f}")])

    def test_another_scale_is_no_match(self):
        t = self.layers[1]
        self.compare(
            3, ["layer 1:", *styles.rows([real + t.scale / 3 for real in t.reals], "{:.6f}")]
        )

    def test_dequantised_arrays(self):
        for t in self.faulty():
            code = "fd"[t.index % 2]
            data = struct.pack(f"{t.size}{code}", *t.reals)
            self.write(f"layer_{t.index}.npy", npy({"f": "<f4", "d": "<f8"}[code], t.shape, data))
        self.assert_found(self.compare(1, self.folder))

    def test_float_tensors(self):
        self.use(ROOT / "vectors/tflite/dequantize_int8")
        values = self.layers[-1].values
        self.compare(0, ["output:", *styles.rows(values, "{:.9g}")], "--require-all")
        lines = ["output:", *styles.rows(values, "{:.5f}")]
        self.assertGreater(self.compare(0, lines)["layers"][-1]["rounded"], 0)
        self.compare(3, lines, "--require-all")
        self.compare(1, ["output:", *styles.rows([values[0] + 2e-5, *values[1:]], "{:.5f}")])


class Frames(DumpTest):
    def setUp(self):
        super().setUp()
        first = self.job[2].read_bytes()
        self.job[2] = self.write("frames.bin", first + first[::-1] + bytes(len(first)))
        self.frames = simulate(*self.job)

    def test_frames_follow_each_other(self):
        tensors = [t for frame in self.frames for t in frame]
        for heading in ("layer", "kind", "from 1"):
            self.compare(0, styles.log(tensors, heading), "--require-all")
        self.compare(0, styles.CHECKSUMS["short"](tensors), "--require-all")
        tensors[-1] = tensors[-1].damaged(0)
        del tensors[len(self.layers) - 1 : len(self.layers) + 1]
        self.assertEqual(
            [
                d["frame"]
                for d in self.compare(1, styles.log(tensors))["first_mismatch"]["differences"]
            ],
            [2],
        )

    def test_outputs_alone(self):
        outputs = [frame[-1] for frame in self.frames]
        for form in (
            lambda t: f"scores: {styles.joined(t.values)}",
            lambda t: styles.joined(t.values, ","),
        ):
            self.assertEqual(
                self.compare(0, styles.each(form)(outputs))["layers"][-1]["compared"],
                3 * outputs[0].size,
            )
            self.compare(1, styles.each(form)(outputs[::-1]))

    def test_every_repetition_of_one_input_counts(self):
        self.use(DEMO)
        self.compare(0, styles.log(self.layers * 2))
        self.assert_found(self.compare(1, styles.log(self.layers + self.faulty())))


class Capture(DumpTest):
    def test_the_header_is_strict_c99_and_its_output_is_read(self):
        source, replay = ROOT / "tools/capture/replay.c", self.folder / "replay"
        strict = ["-pedantic-errors", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
        subprocess.run(["cc", "-std=c99", *strict, source, "-o", replay], check=True)
        subprocess.run(["c++", "-std=c++11", *strict, "-fsyntax-only", "-xc++", source], check=True)

        def capture(kind, index, data, most):
            command = [replay, kind, str(index), "0", most]
            return subprocess.check_output(command, input=data).decode().splitlines()

        for most, errors in (("0", None), ("40", 3), ("all", 3)):

            def layers(tensors, most=most):
                return [line for t in tensors for line in capture("layer", t.index, t.data, most)]

            self.assert_reads(layers, errors, whole=most != "40")
            self.compare(0, layers(self.layers), "--require-all")
        t = self.layers[0]
        lines = capture("tensor", t.tensor, t.data, "all")
        self.assertIn(f"crc32={t.crc:#010x}", lines[0])
        report = self.compare(0, [*lines[:3], *lines[4:]], "--partial")
        self.assertEqual(report["gaps"][0]["first_element"], 64)
        output = capture("output", 0, self.layers[-1].data, "all")
        self.compare(0, capture("input", 0, self.job[2].read_bytes(), "0") + output)
        self.compare(1, capture("input", 0, self.job[2].read_bytes()[::-1], "0") + output)


if __name__ == "__main__":
    unittest.main()
