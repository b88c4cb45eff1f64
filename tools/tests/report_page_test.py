"""The HTML report in headless Chromium, driven over the DevTools pipe.

With BITTRUE_SCREENSHOTS set to a folder, each test leaves a picture of its page there.
"""

import base64
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from cli_reports_test import NAMES, ReportTest
from cli_test import DEVICE, INPUT, MODEL, ROOT


class Browser:
    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads descriptor 3 and writes 4. Its sandbox cannot start as root.
        flags = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu"]
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags += ["--no-proxy-server", f"--user-data-dir={self.profile.name}", "about:blank"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.session, self.pending, self.events = {}, b"", []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280)

    def close(self):
        self.process.communicate()  # It ends when the pipe does.
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.pending:
            chunk = self.process.stdout.read1()
            if not chunk:
                raise RuntimeError("chromium is not installed, or has ended")
            self.pending += chunk
        message, self.pending = self.pending.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, url):
        self.events = []
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def resize(self, width):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=900,
            deviceScaleFactor=1,
            mobile=False,
        )

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({selector!r})]"
        return self.value(f"{nodes}.filter(n => !n.closest('[hidden]')).map(n => n.textContent)")

    def click(self, selector, index=0):
        place = self.value(
            f"{{ const node = document.querySelectorAll({selector!r})[{index}];"
            "node.scrollIntoView({block: 'center'}); const box = node.getBoundingClientRect();"
            "({x: box.x + box.width / 2, y: box.y + box.height / 2}) }"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)

    def screenshot(self, path):
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        clip = {**size, "height": min(size["height"], 1900), "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(picture["data"]))


class InChromium(ReportTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def show(self, status, *arguments, fragment=""):
        self.path = self.folder / "page.html"
        report = self.report(status, *arguments, "--html", self.path)
        self.browser.open(self.path.as_uri() + fragment)
        return report

    def tearDown(self):
        browser = self.browser
        self.assertEqual(browser.seen("Runtime.exceptionThrown", "Log.entryAdded"), [])
        self.assertLessEqual(len(browser.seen("Network.requestWillBeSent")), 1)
        self.assertFalse(browser.value("/NaN|undefined/.test(window.chart?.innerHTML ?? '')"))
        self.assertTrue(browser.value("document.documentElement.scrollWidth <= innerWidth"))
        if folder := os.environ.get("BITTRUE_SCREENSHOTS"):
            browser.screenshot(Path(folder) / f"{self._testMethodName}.png")

    def test_it_opens_on_the_first_mismatch(self):
        first = self.show(1, "compare", MODEL, DEVICE, "-i", INPUT)["first_mismatch"]
        self.assertEqual(self.browser.texts("h1"), ["mismatch"])
        self.assertEqual(self.browser.texts("#detail h2"), [f"layer {first['index']} (CONV_2D)"])
        values = [str(d[side]) for d in first["differences"] for side in ("expected", "actual")]
        self.assertEqual(self.browser.texts("#first td"), values)
        counts = [int(text.split(": ")[1]) for text in self.browser.texts("#histogram title")]
        self.assertEqual(sum(counts), first["errors"])

    def test_one_wrong_value_lights_its_own_cell(self):
        self.call(0, "run", MODEL, "-i", INPUT, "-o", self.folder, "--layers")
        file = next((self.folder / "layers").glob("layer_*0_CONV*"))
        data = bytearray(file.read_bytes())
        data[-3] ^= 4
        file.write_bytes(data)
        first = self.show(1, "compare", MODEL, file.parent, "-i", INPUT)["first_mismatch"]
        lit = self.browser.value(
            "{ const c = document.querySelector('canvas');"
            "const {data} = c.getContext('2d').getImageData(0, 0, c.width, c.height);"
            "[...Array(c.width * c.height).keys()].filter(i => data[4 * i + 2] < 200)"
            ".map(i => [Math.floor(i / c.width), c.width - i % c.width]) }"
        )
        self.assertEqual(lit, [[first["shape"][3] - 3, 1]])

    def test_choosing_and_filtering(self):
        layers = self.show(1, "compare", MODEL, DEVICE, "-i", INPUT, fragment="#row-2")["layers"]
        browser = self.browser
        self.assertIn("layer 2 ", browser.texts("#detail h2")[0])
        for selector, index in [("#chart .target", 4), ("#rows tbody tr", 1)]:
            browser.click(selector, index)
            self.assertIn(f"layer {index} ", browser.texts("#detail h2")[0])
        browser.call("Input.dispatchKeyEvent", type="keyDown", key="ArrowRight")
        self.assertEqual(browser.value("location.hash"), "#row-2")
        browser.click("#chart button", 2)
        self.assertEqual(browser.texts("#chart [aria-pressed=true]"), ["Largest difference"])
        browser.click("[data-result='another runtime']")
        faulty = [layer for layer in layers if layer["isolated_errors"]]
        self.assertEqual(len(browser.texts("#rows tbody tr")), len(faulty))

    def test_names_stay_text(self):
        for stored, shown in NAMES:
            self.show(1, "compare", self.model_with_name(stored), DEVICE, "-i", INPUT)
            self.assertEqual(self.browser.texts("b"), [])
            for place in ("article", "#detail"):
                self.assertIn(shown, "".join(self.browser.texts(place)))

    def test_accuracy_draws_the_input_and_the_baseline(self):
        faults, baseline = ROOT / "vectors/accuracy/faults", self.folder / "baseline.json"
        call, data = ("accuracy", faults / "plain.tflite"), ("-i", faults / "input_0.npy")
        self.show(0, *call, faults / "plain_sound.tflite", *data, "-o", baseline)
        self.assertEqual(self.browser.texts("#chart .baseline, #chart .baseline-isolated"), [])
        self.browser.events.clear()
        self.show(1, *call, faults / "plain_dim.tflite", *data, "--baseline", baseline)
        self.assertRegex(self.browser.texts("#chart .target")[0], "^input.*\n.*\nbaseline: ")
        self.assertEqual(len(self.browser.texts("#chart path.baseline")), 1)
        # The input and eight layers, two of which are exact.
        self.assertEqual(len(self.browser.texts("#chart .baseline-isolated")), 7)

    def test_nothing_compared_on_a_phone(self):
        self.browser.resize(390)
        self.addCleanup(self.browser.resize, 1280)
        self.write("notes.bin", b"")
        layers = self.show(3, "compare", MODEL, self.folder, "-i", INPUT)["layers"]
        self.assertEqual(self.browser.texts("h1"), ["inconclusive"])
        self.assertEqual(len(self.browser.texts("#chart .gap")), len(layers))

    def test_the_verdict_and_table_need_no_script(self):
        self.browser.call("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(self.browser.call, "Emulation.setScriptExecutionDisabled", value=False)
        layers = self.show(1, "compare", MODEL, DEVICE, "-i", INPUT)["layers"]
        self.assertIn("First mismatch", "".join(self.browser.texts("article h2")))
        self.assertEqual(len(self.browser.texts("#rows tbody tr")), len(layers))
        self.assertEqual(self.browser.texts("canvas"), [])

    def test_deeplab_with_every_layer_wrong(self):
        if "BITTRUE_DATA" not in os.environ and "BITTRUE_REQUIRE_DATA" not in os.environ:
            self.skipTest("BITTRUE_DATA is not set")
        case = Path(os.environ["BITTRUE_DATA"]) / "tflite/corpus/deeplabv3_mnv2_513_u8"
        model = [case / "model.tflite", "-i", case / "input_0.bin"]
        self.call(0, "run", *model, "-o", self.folder, "--layers")
        for file in (self.folder / "layers").iterdir():
            data = bytearray(file.read_bytes())
            data[128::7] = data[128::7].translate(bytes(value ^ 5 for value in range(256)))
            file.write_bytes(data)
        report = self.show(1, "compare", model[0], self.folder / "layers", *model[1:])
        self.assertTrue(all(row["errors"] or row["isolated_errors"] for row in report["layers"]))
        self.assertLess(self.path.stat().st_size, 5_000_000)
        print(f"DeepLab's page has {self.path.stat().st_size} bytes")
        self.browser.click("#chart .target", 30)
        self.assertEqual(len(self.browser.texts("canvas")), 2)


if __name__ == "__main__":
    unittest.main()
