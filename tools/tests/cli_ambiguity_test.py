"""compare on evidence that can be read in more than one way, and on what lies beside it."""

import io
import unittest
import zipfile

import log_styles as styles
from cli_test import ROOT
from dump_fixture import NETWORK, DumpTest, npy, simulate

FOUR_OUTPUTS = ROOT / "vectors/tflite/split_int8"


def line(values, separator=" "):
    return separator.join(map(str, values))


class Ambiguity(DumpTest):
    def setUp(self):
        super().setUp()
        self.out = self.layers[-1]
        self.bad = self.out.damaged(2)
        self.right, self.wrong = line(self.out.values), line(self.bad.values)

    def check(self, status, *logs):
        for log in logs:
            with self.subTest(log[:200]):
                self.compare(status, log.split("\n"))

    def first_frame_of(self, case):
        self.use(case)
        size = len(self.job[2].read_bytes()) // len(simulate(*self.job))
        self.job[2] = self.write("input.bin", self.job[2].read_bytes()[:size])


class Logs(Ambiguity):
    def test_a_wrong_copy_beside_a_right_one(self):
        self.check(1, f"I (1) ml: Output: {self.right}\nI (3) npu: Output: {self.wrong}")
        for heading in ("NPU", "Retry", "Output (int4 weights)"):
            self.check(3, f"CPU output: {self.right}\nagain\n{heading}: {self.wrong}")
            self.check(0, f"CPU output: {self.right}\nagain\n{heading}: {self.right}")

    def test_a_copy_that_names_the_device(self):
        self.check(3, f"CPU output: {self.right}\nagain\nNPU: {line([0] * self.out.size)}")

    def test_a_heading_whose_values_cannot_be_read(self):
        for rest in ("[]", "<lost>", "gICAgIB/iYCAgICA", self.bad.data.hex(":")):
            self.check(3, f"Output: {self.right}\nagain\nOutput: {rest}")

    def test_expected_values_beside_the_devices(self):
        def pairs(form, t):
            both = enumerate(zip(self.out.values, t.values, strict=True))
            return "\n".join(form.format(i, a, b) for i, (a, b) in both)

        for form, status in (
            ("output[{}] = {} (expected), {} (actual)", 3),
            ("output[{}]: expected {}, got {}", 1),
        ):
            self.check(0, pairs(form, self.out))
            self.check(status, pairs(form, self.bad))
        for form in ("{:#010x} (expected) {:#010x} (actual)", "cpu={:#010x} npu={:#010x}"):
            self.check(0, "output crc32 " + form.format(self.out.crc, self.out.crc))
            self.check(3, "output crc32 " + form.format(self.out.crc, self.bad.crc))

    def test_expected_values_alone(self):
        self.check(
            3,
            f"const int8_t g_golden_output[] = {{{line(self.out.values, ', ')}}};",
            f"Expected:\noutput: {self.right}",
            f"Output should be: {self.right}",
        )

    def test_two_checksums_on_a_line(self):
        for status, t in ((0, self.out), (1, self.bad)):
            self.check(
                status, f"layer 0 crc32={self.layers[0].crc:#010x} output crc32={t.crc:#010x}"
            )

    def test_elements_and_slices(self):
        first = self.layers[0]
        for status, t in ((0, first), (1, first.damaged(first.size - 5))):
            elements = line(f"layer0[{i}]={v}" for i, v in enumerate(t.values))
            self.check(status, f"{elements}\noutput: {self.right}")
        for status, t in ((0, self.out), (1, self.bad)):
            parts = styles.chunks(t.values, 5)
            self.check(status, "\n".join(f"output[{i}:{i + 5}] = {line(v)}" for i, v in parts))

    def test_labelled_scores(self):
        for status, t in ((0, self.out), (1, self.bad)):
            rows = (f"  class_{chr(97 + i)}: {v:.5f}" for i, v in enumerate(t.reals))
            self.check(status, "\n".join(["Predictions (DSP: 12 ms.):", *rows]))

    def test_ordinary_lines_cost_nothing(self):
        for other in (
            "Prediction: 2",
            "Result: 0",
            "Output type: 9",
            "Number of outputs: 1",
            "output->dims->data[1] = 10",
            '"Event","Tag","Ticks"\n' + "\n".join(f"{i},CONV_2D,123" for i in range(10)),
            "Enabling BusFault, UsageFault and MemManage handlers",
            "Press Ctrl-C to abort",
            "CFSR=0x00000000",
            "Detected class: crash",
        ):
            self.check(0, f"{other}\nOutput: {self.right}", f"Output: {self.right}\n{other}")

    def test_unrelated_numbers_are_no_fault(self):
        numbers = line(range(30, 40))
        self.check(
            3,
            f"Output: {self.right}\ndone\nMotor output: {numbers}",
            f"Output: {self.right}\noutput crc32c = 0x9a3b11c7",
            f"Node 9: {numbers} us",
            f"Output (every 2nd): {line(self.out.values[::2])}",
        )

    def test_failed_calls_and_checks(self):
        for failure in (
            "E: AI error - type=0x12",
            "run_classifier returned: -3",
            "interpreter->Invoke() -> kTfLiteError",
            "E: NPU error(s) occurred",
            "Invoke FAILED (0 retries left)",
            "free(): invalid pointer",
            "~~~SOME TESTS FAILED~~~",
            "Inference did not complete",
            '{"event":"invoke","ok":false}',
            "MISMATCH: 1 of 12",
            "TfLiteStatus: 1",
            "NPU not responding",
            "std::bad_alloc",
            "Output does not match the reference",
            "Result: FAIL",
            "CFSR=0x00008200",
        ):
            self.check(3, f"Output: {self.right}\n{failure}")

    def test_a_loss_that_a_repeat_makes_up_for(self):
        rows = styles.rows(self.layers[7].values)
        spliced = [*rows[:3], rows[2], *rows[4:]]
        self.check(3, "\n".join(["layer 7:", *spliced, f"output: {self.right}"]))
        self.check(1, "\n".join(["layer 7:", *spliced, f"output: {self.wrong}"]))

    def test_signed_and_unsigned_do_not_mix(self):
        values = list(self.layers[0].values)
        k = max(i for i, v in enumerate(values) if v < 0)
        values[k] += 256
        self.check(3, f"layer 0: {line(values)}\noutput: {self.right}")

    def test_frames_that_contradict_their_numbers(self):
        data = self.job[2].read_bytes()
        self.job[2] = self.write("three.bin", data + data[::-1] + data[7:] + data[:7])
        outputs = [frame[-1].values for frame in simulate(*self.job)]
        for status, numbers in ((0, (0, 1, 2)), (0, (1, 2, 3)), (3, (0, 2, 1)), (3, (0, 2, 3))):
            both = list(zip(numbers, outputs, strict=True))
            self.check(status, "\n".join(f"frame {n} output: {line(v)}" for n, v in both))
            rows = [f"{n},{i},{v}" for n, values in both for i, v in enumerate(values)]
            self.check(status, "\n".join(["frame,index,value", *rows]))

    def test_numbers_of_outputs(self):
        self.first_frame_of(FOUR_OUTPUTS)
        rows = [line(t.values) for t in self.layers]
        self.check(0, "\n".join(f"Output tensor {k}: {row}" for k, row in enumerate(rows)))
        self.check(3, "\n".join(f"output {k + 1}: {row}" for k, row in enumerate(rows[:3])))

    def test_floats_to_their_digits(self):
        self.first_frame_of(ROOT / "vectors/tflite/softmax_float32")
        values = self.layers[-1].values
        self.check(1, "Output: 0 " + line(f"{v:f}" for v in values[1:]))
        self.check(3, "Output: " + line(f"0.{int(v * 10000):04}" for v in values))

    def test_tables_in_any_order(self):
        for status, t in ((0, self.out), (1, self.bad)):
            falling = list(enumerate(t.values))[::-1]
            by_score = sorted(falling, key=lambda pair: -pair[1])
            self.check(
                status,
                f"{line((f'out{i}' for i, _ in falling), ',')}\n{line(t.values[::-1], ',')}",
                "\n".join(["id,value", *(line(pair, ",") for pair in falling)]),
                "\n".join(["index,value", *(f"{i}.0,{v}.0" for i, v in falling[::-1])]),
                "\n".join(["class,score", *(line(pair, ",") for pair in by_score)]),
            )
        rows = (f"{0x2009 - i:#x},{v}" for i, v in enumerate(self.out.values))
        self.check(3, "\n".join(["Address,Value", *rows]), line(["index", *range(10)], "\n"))


class Folders(Ambiguity):
    def holding(self, status, *folders, beside_output=True):
        for files in folders:
            with self.subTest(list(files)):
                folder = self.folder / f"case{len(list(self.folder.iterdir()))}"
                own = {"output_0.bin": self.out.data} if beside_output else {}
                for name, data in (own | files).items():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(data)
                self.compare(status, folder)

    def test_expected_values_alone(self):
        names = ("expectedOutput0.bin", "exp_output_0.bin", "output_0.golden", "ref/output_0.bin")
        self.holding(3, *({name: self.out.data} for name in names), beside_output=False)

    def test_what_might_be_a_dump(self):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("layer_9.bin", self.bad.data)
        self.holding(
            3,
            {"conv2.hex": styles.intel_hex(self.layers[1].data).encode()},
            {"result.bin": self.bad.data + bytes(6)},
            {"layers.zip": packed.getvalue()},
            {"reference_board/output_0.bin": self.bad.data},
        )
        self.holding(1, {"scores.json": f'{{"scores": {list(self.bad.values)}}}'.encode()})

    def test_a_devices_json_may_have_a_schema_too(self):
        text = f'{{\n  "schema": "v1",\n  "scores": {list(self.bad.values)}\n}}\n'
        self.holding(1, {"scores.json": text.encode()})

    def test_what_is_none(self):
        self.holding(
            0,
            {"output_0.bin.md5": b"5496d67f5496d67f5496d67f5496d67f  output_0.bin\n"},
            {"output_0_shape.txt": b"1 10\n"},
            {"output_0.json": b'{"shape":[1,10],"dtype":"int8"}'},
            {"latency.txt": b"1200\n" * 100},
            {"x.npy": npy("|i1", (len(data := self.job[2].read_bytes()),), data)},
        )

    def test_inputs_and_folders_of_layers(self):
        first, second = self.layers[:2]
        self.holding(0, {"op1_ifm.bin": first.data}, {"layer_1/output_0.bin": second.data})
        self.holding(1, {"layer_1_input.bin": first.damaged(3).data})

    def test_its_own_reports(self):
        (folder := self.folder / "board").mkdir()
        self.write("board/output_0.bin", self.out.data)
        call = ("compare", self.job[0], folder, *self.job[1:], "--csv", folder / "r.csv")
        self.write("board/compare.log", self.call(0, *call).stdout.encode())
        self.call(0, *call)

    def test_linked_folders(self):
        for name in ("board", "elsewhere"):
            (self.folder / name).mkdir()
        self.write("board/output_0.bin", self.out.data)
        self.write("elsewhere/layer_1.bin", self.layers[1].damaged(0).data)
        (self.folder / "board/layers").symlink_to("../elsewhere")
        (self.folder / "elsewhere/back").symlink_to("../board")
        self.compare(1, self.folder / "board")

    def test_the_simulator_does_not_fill_in(self):
        self.call(0, "run", *self.job, "-o", self.folder / "board")
        self.compare(0, self.folder / "board")
        self.write("board/layer_1.bin", self.layers[1].data)
        self.compare(3, self.folder / "board")

    def test_the_simulator_does_not_fill_in_layers(self):
        self.call(0, "run", *self.job, "--layers", "-o", self.folder / "board")
        layers = self.folder / "board/layers"
        self.compare(0, layers)
        self.write("board/layers/layer_1.bin", self.layers[1].data)
        self.compare(3, layers)

    def test_layers_that_share_an_index(self):
        self.use(NETWORK)
        self.call(0, "run", *self.job, "--layers", "-o", self.folder / "board")
        self.compare(0, self.folder / "board", "--require-all")

    def test_outputs_counted_from_1(self):
        self.first_frame_of(FOUR_OUTPUTS)
        files = {f"output_{k + 1}.bin": t.data for k, t in enumerate(self.layers)}
        self.holding(3, files, beside_output=False)


if __name__ == "__main__":
    unittest.main()
