"""Models as firmware holds them: C arrays, linked images and bare command streams."""

import hashlib
import struct
import unittest

import firmware_files as firmware
from cli_test import INPUT, MODEL, ROOT, CommandTest

CASE = ROOT / "vectors/ethosu/network_u55-128_size"
COMPILED, SOURCE = CASE / "model.tflite", CASE / "source.tflite"
INPUTS = ("-i", CASE / "input_0.bin")
ARRAYS = {"g_demo": MODEL.read_bytes(), "g_network": COMPILED.read_bytes()}


class Arrays(CommandTest):
    def test_each_way_of_writing_one(self):
        data = COMPILED.read_bytes()
        plain = firmware.c_source({"model": data})
        signed = ", ".join(str(value) for value in memoryview(data).cast("b"))
        octal = "".join(f"\\{byte:o}" for byte in data)
        texts = [
            plain.encode(),
            plain.replace("\n", "\r\n").encode("utf-8-sig"),
            plain.encode("utf-16"),
            b"/* \xa9 2024 */\nnamespace app {\n" + plain.encode() + b"}\n",
            f"const int8_t model[{len(data)}] = {{{signed}}};".encode(),
            f'const char *name = "a\\"b";\nconst char model[] = "{octal}";'.encode(),
            firmware.c_words("model", data).encode(),
            firmware.c_string("model", data).encode(),
            plain[plain.index("{") + 1 : plain.index("}")].encode(),
        ]
        for number, text in enumerate(texts):
            with self.subTest(number):
                listed = self.report(0, "inspect", self.write("model.h", text))["embedded"]
                self.assertEqual([m["sha256"] for m in listed], [hashlib.sha256(data).hexdigest()])

    def test_every_command_takes_one(self):
        model, source = (
            self.write(f"{path.stem}.cc", firmware.c_source({"model": path.read_bytes()}).encode())
            for path in (COMPILED, SOURCE)
        )
        self.call(0, "verify", source, model)
        self.call(0, "check", model)
        self.call(0, "run", model, "--source", source, *INPUTS, "-o", self.folder / "out")
        self.assertEqual(
            (self.folder / "out/output_0.bin").read_bytes(), (CASE / "expected_0.bin").read_bytes()
        )
        for array, file in ((model, COMPILED), (source, SOURCE)):
            probes = [self.folder / f"{file.stem}_{k}.tflite" for k in range(2)]
            for given, probe in zip((array, file), probes, strict=True):
                self.call(0, "probe", given, "--layer", "0", "-o", probe)
            self.assertEqual(*(probe.read_bytes() for probe in probes))
            self.call(0, "extract", array, "--layer", "0", *INPUTS, "-o", self.folder / file.stem)

    def test_an_array_that_is_not_compiled_is_not_taken(self):
        right, other = (
            firmware.c_source({"model": path.read_bytes()}) for path in (COMPILED, MODEL)
        )
        for text in (
            f"#if 0\n{other}#else\n{right}#endif\n",
            f"# if (1)\n{right}#else\n{other}#endif",
        ):
            self.call(0, "verify", SOURCE, self.write("model.cc", text.encode()))

    def test_no_array_hides_behind_another(self):
        right = firmware.c_source({"model": COMPILED.read_bytes()})
        second = firmware.c_source({"second": MODEL.read_bytes()})
        for text in (
            right + 'const uint8_t second[] = {\n#include "second.inc"\n};\n',
            right + second.replace("{", "{ FIRST_BYTE,"),
            right + second.replace("{", "{ 5, {").replace("}", "}}"),
            f"#ifdef A\n{right}#else\n{second}#endif\n",
            firmware.c_source({"both": COMPILED.read_bytes() + MODEL.read_bytes()}),
        ):
            path = self.write("model.cc", text.encode())
            self.assertIn("holds 2 models", self.call(2, "verify", SOURCE, path).stderr)
            report = self.call(0, "verify", SOURCE, path, "--embedded", "0")
            self.assertIn("on line", report.stdout)

    def test_damage_is_placed(self):
        text = firmware.c_source({"model": COMPILED.read_bytes()})
        lines = text.splitlines()
        for damaged, message in (
            (text[: len(text) // 2], "cut short"),
            ("\n".join(lines[:40] + lines[-2:]), "'model' on line 2: it is truncated"),
            (text.replace(lines[9], lines[9] + " 0x100,"), "is 256, which is not of 8 bits"),
            (text.replace(lines[9], lines[9] + " oops,"), "line 10: expected a number"),
            (firmware.c_source({"picture": bytes(range(200))}), "found none"),
        ):
            path = self.write("model.cc", damaged.encode())
            self.assertIn(message, self.call(2, "verify", SOURCE, path).stderr)


class Images(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.images = firmware.images(ARRAYS)

    def image(self, name):
        return self.write(name, self.images[name])

    def test_each_form_lists_its_models(self):
        flash = self.images["app.bin"]
        for name in self.images:
            with self.subTest(name):
                listed = self.report(0, "inspect", self.image(name))["embedded"]
                base = 0 if name in ("app.bin", "models.o") else firmware.FLASH
                addresses = [base + flash.index(data) for data in ARRAYS.values()]
                self.assertEqual([model["address"] for model in listed], addresses)
                if name in ("app.elf", "app32.elf", "models.o"):
                    self.assertEqual([model["names"][0] for model in listed], list(ARRAYS))
                    self.assertEqual([m["bytes"] for m in listed], [*map(len, ARRAYS.values())])
                self.call(0, "verify", SOURCE, self.folder / name, "--embedded", "1")

    def test_a_model_is_picked_by_number_name_or_address(self):
        image = self.image("app.elf")
        address = hex(firmware.FLASH + self.images["app.bin"].index(ARRAYS["g_network"]))
        for choice in ("1", "g_network", "netw", address):
            report = self.report(0, "check", image, "--embedded", choice)
            self.assertEqual(report["target"], "ethos-u55-128")
        self.call(0, "run", image, "--embedded", "g_demo", "-i", INPUT)
        self.call(0, "verify", image, self.image("app.hex"), "--embedded", "1")

    def test_no_model_is_picked_by_guessing(self):
        image = self.image("app.elf")
        self.assertIn("1: TFLite model 'g_network' at 0x", self.call(2, "check", image).stderr)
        # It starts with a model, as a model's own file does.
        self.assertIn("holds 2 models", self.call(2, "check", self.image("app.bin")).stderr)
        mixed = ARRAYS["g_network"] + firmware.BareStream.of(CASE).payload
        self.assertIn(
            "holds 2 models", self.call(2, "check", self.write("mixed.bin", mixed)).stderr
        )
        for choice in ("2", "g_", "nothing", "0x4"):
            self.call(2, "check", image, "--embedded", choice)
        self.call(2, "check", COMPILED, "--embedded", "0")
        self.call(2, "verify", SOURCE, COMPILED, "--embedded", "0")
        self.call(2, "inspect", image, "--commands")

    def test_what_is_flashed_is_what_is_verified(self):
        flash = bytearray(self.images["app.bin"])
        constants = firmware.BareStream.of(CASE).constants
        flash[flash.index(constants) + 2] ^= 0x10
        self.call(1, "verify", SOURCE, self.write("app.bin", flash), "--embedded", "1")

    def test_a_cut_image(self):
        for name, message in (("app.elf", "truncated"), ("app.hex", "line")):
            cut = self.write(name, self.images[name][: len(self.images[name]) * 3 // 4])
            self.assertIn(message, self.call(2, "inspect", cut).stderr)
        cut = self.write("app.bin", b"\xff" * 16 + ARRAYS["g_network"][:-200])
        self.assertIn("truncated", self.call(2, "check", cut, "--embedded", "0").stderr)

    def test_a_probe_holds_nothing_else_of_the_image(self):
        image = self.write("app.bin", b"\0" * 64 + ARRAYS["g_demo"] + b"a private key")
        self.call(0, "probe", image, "--layer", "0", "-o", self.folder / "probe.tflite")
        self.assertNotIn(b"private", (self.folder / "probe.tflite").read_bytes())


class BareStreams(CommandTest):
    case = ROOT / "vectors/ethosu/conv_2d_int8_dilated_u55-64_legacy"

    def setUp(self):
        super().setUp()
        self.stream = firmware.BareStream.of(self.case)
        self.payload = self.write("stream.bin", self.stream.payload)
        self.weights = ("--weights", self.write("weights.bin", self.stream.constants))
        self.ends = self.ends_in(1, 1)

    def ends_in(self, *regions):
        ends = zip(self.stream.ends, regions, strict=True)
        return [w for role, n in ends for w in (f"--stream-{role}", self.stream.end(role, n))]

    def matches(self, status, model, *options):
        device = self.write("output_0.bin", (self.case / "expected_0.bin").read_bytes())
        inputs = ("-i", self.case / "input_0.bin")
        return self.call(status, "compare", model, device, *inputs, *options)

    def with_regions(self, regions):
        """The payload with other numbers in the commands that name a region."""
        words = list(memoryview(self.stream.payload).cast("I"))
        at = 8
        while at < len(words):
            code, number = words[at] & 0xFFFF, words[at] >> 16
            if code in (0x10F, 0x11F, 0x128, 0x129, 0x130, 0x131):
                words[at] = code | regions.get(code, regions.get(number, number)) << 16
            at += 2 if code & 0x4000 else 1
        return self.write("moved.bin", struct.pack(f"<{len(words)}I", *words))

    def test_a_payload_or_only_its_commands(self):
        self.matches(0, self.payload, *self.weights, *self.ends)
        self.call(0, "verify", self.case / "source.tflite", self.payload, *self.weights, *self.ends)
        self.call(0, "check", self.payload, *self.weights, *self.ends)
        commands = self.write("commands.bin", self.stream.payload[32:])
        self.assertIn("--npu", self.matches(2, commands, *self.weights, *self.ends).stderr)
        self.matches(0, commands, *self.weights, *self.ends, "--npu", "U55-64")
        self.matches(2, self.payload, *self.weights, *self.ends, "--npu", "ethos-u55-128")

    def test_any_region_holds_anything(self):
        for weights, data in ((0, 5), (1, 0), (7, 2), (2, 1)):
            moved = self.with_regions({0: weights, 1: data})
            ends = self.ends_in(data, data)
            self.matches(0, moved, *self.weights, *ends, "--region", f"{weights}=weights")
        apart = self.with_regions({0x10F: 3, 0x11F: 4})
        self.matches(0, apart, *self.weights, *self.ends_in(3, 4))

    def test_a_wrong_description_never_matches(self):
        self.assertIn("--weights", self.matches(2, self.payload, *self.ends).stderr)
        for ends in (self.ends_in(3, 1), self.ends_in(1, 4)):
            self.assertIn("Hazard", self.matches(1, self.payload, *self.weights, *ends).stdout)

    def test_ends_that_mean_other_numbers_than_the_sources(self):
        source = self.case / "source.tflite"
        output = self.report(0, "inspect", source)["outputs"][0]
        scale, zero_point = output["scale"], output["zero_point"]
        call = ("verify", source, self.payload, *self.weights, *self.ends[:3])
        self.call(0, *call, f"{self.ends[3]},scale={scale},zero-point={zero_point}")
        for end in (
            f"{self.ends[3]},scale={2 * scale},zero-point={zero_point}",
            f"{self.ends[3]},scale={scale},zero-point={zero_point ^ 1}",
            self.ends[3].replace("int8", "uint8"),
        ):
            self.assertEqual(self.report(1, *call, end)["hazards"][0]["kind"], "different_ends")

    def test_a_stream_and_its_weights_in_one_file(self):
        arrays = {"cms_data": self.stream.payload, "weights": self.stream.constants}
        source = "".join(firmware.c_string(*array) for array in arrays.items())
        images = firmware.images(arrays)
        address = hex(firmware.FLASH + images["app.bin"].index(self.stream.constants))
        for name, content, weights in (
            ("lib.c", source.encode(), "weights"),
            ("app.elf", images["app.elf"], "weights"),
            ("app.hex", images["app.hex"], address),
        ):
            path = self.write(name, content)
            listed = self.report(0, "inspect", path)["embedded"]
            self.assertEqual([model["kind"] for model in listed], ["command stream"])
            self.matches(0, path, "--embedded-weights", weights, *self.ends)
        self.matches(0, self.payload, "--weights", self.folder / "lib.c", *self.ends)

    def test_options_are_obeyed_or_refused(self):
        self.assertIn("--stream-input", self.call(2, "inspect", self.payload).stderr)
        for options in (self.weights, self.ends, ("--npu", "u55-64"), ("--region", "1=4K")):
            self.call(2, "inspect", self.case / "model.tflite", *options)
        for end, message in (
            ("1x8,int8", "no region"),
            ("1,8,int8,region=1", "more than one shape"),
            ("1x8,float32,region=1", "found 'float32'"),
            ("1x8,int8,region=8", "from 0 to 7"),
            ("1x8,int8,region=0", "holds the weights"),
            ("1x8,int8,region=1,scale=0.5", "both"),
        ):
            arguments = (*self.weights, *self.ends, "--stream-input", end)
            self.assertIn(message, self.call(2, "inspect", self.payload, *arguments).stderr)
        self.call(2, "inspect", self.payload, *self.weights, *self.ends, "--region", "1=16")
        self.call(
            2,
            "run",
            self.payload,
            *self.weights,
            *self.ends,
            "-i",
            self.case / "input_0.bin",
            "-o",
            self.weights[1],
        )


if __name__ == "__main__":
    unittest.main()
