import html
import os
import signal
import typing
from xml.etree import ElementTree

import bittrue
import numpy as np
import pytest
from bittrue import options, reports
from support_test import DEVICE, INPUT, MODEL, VECTORS, VISION, command_json, pack, unpack

NETWORK = VECTORS / "ethosu/network_u55-128_size"
FLOAT, INT8, DATA = VISION / "float.tflite", VISION / "int8.tflite", VISION / "input_0.npy"
SUITE = VECTORS / "runtimes/xnnpack"
IN_SOME_REPORTS = {"proofs", "proof", "noise", "raised_from"}


def untimed(fields):
    return fields | {"cases": [case | {"seconds": 0} for case in fields.get("cases", [])]}


def require_declared_fields(value, kind):
    """Each field that a class declares is in the JSON, all the way down."""
    for inner in typing.get_args(kind):
        for item in value if isinstance(value, list) else [value]:
            require_declared_fields(item, inner)
    if isinstance(kind, type) and issubclass(kind, reports.Record | reports.Report):
        for name, field in typing.get_type_hints(kind).items() if value is not None else ():
            if name not in IN_SOME_REPORTS or hasattr(value, name):
                require_declared_fields(getattr(value, name), field)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bittrue.compare(MODEL, DEVICE, INPUT), ["compare", MODEL, DEVICE, "-i", INPUT]),
        (
            lambda: bittrue.compare(MODEL, DEVICE.glob("*_6.npy"), [INPUT], tolerance={1: 1}),
            ["compare", MODEL, DEVICE / "tensor_6.npy", "-i", INPUT, "--tolerance", "1=1"],
        ),
        (
            lambda: bittrue.verify(NETWORK / "source.tflite", NETWORK / "model.tflite", seed=3),
            ["verify", NETWORK / "source.tflite", NETWORK / "model.tflite", "--seed", "3"],
        ),
        (
            lambda: bittrue.check(NETWORK / "model.tflite", arena="1K"),
            ["check", NETWORK / "model.tflite", "--arena", "1024"],
        ),
        (
            lambda: bittrue.check(MODEL, "ethos-u55-128"),
            ["check", MODEL, "--target", "ethos-u55-128"],
        ),
        (lambda: bittrue.accuracy(FLOAT, INT8, DATA), ["accuracy", FLOAT, INT8, "-i", DATA]),
        (
            lambda: bittrue.run_suite(SUITE, arithmetic="tflite"),
            ["suite", "run", SUITE, "--arithmetic", "tflite"],
        ),
    ],
)
def test_reports_are_those_of_the_command(call, words):
    report = call()
    fields, status = command_json(*words)
    assert untimed(report.to_dict()) == untimed(fields)
    assert (report.status, report.passed, bool(report)) == (status, status == 0, status == 0)
    require_declared_fields(report, type(report))
    assert ElementTree.fromstring(report.render("junit")).tag == "testsuites"


def test_the_fields_of_only_some_reports(tmp_path):
    wrong, net = VECTORS / "ethosu_differences/uint8_transpose", VECTORS / "c7x/iresnet"
    proofs = bittrue.verify(wrong / "source.tflite", wrong / "model.tflite", witness=tmp_path)
    assert proofs.proofs.wrong > 0
    assert proofs.first_mismatch.proof.witness.layer == 5
    noise = bittrue.verify(net / "model.tflite", net / "artifacts", net / "input_0.bin")
    assert {row.noise.standing for row in noise.layers} == {"within", "fused"}
    raised = bittrue.check(INT8, "ethos-u55-128", fail_on="cpu-fallback")
    assert (raised.verdict, raised.findings[0].raised_from) == ("fail", "warning")
    for report in (proofs, noise, raised):
        require_declared_fields(report, type(report))


def test_a_flag_s_name_leads_to_its_keyword():
    with pytest.raises(TypeError, match="--custom-op is 'custom_ops'"):
        bittrue.check(MODEL, custom_op="Flex")
    with pytest.raises(TypeError, match=r"reports=\{'junit'"):
        bittrue.check(MODEL, junit="report.xml")


def test_the_arithmetics_are_those_of_the_command():
    rows = command_json("arithmetics")[0]["arithmetics"]
    assert [vars(each) for each in bittrue.arithmetics()] == rows
    assert len(rows) > 20


def test_arrays_are_judged_as_files_are():
    model = bittrue.load(MODEL)
    [image] = model.read_inputs(INPUT)
    from_files = bittrue.compare(MODEL, DEVICE, INPUT)
    arrays = {x.index: np.load(DEVICE / f"tensor_{x.outputs[0].index}.npy") for x in model.layers}
    for dumps in (arrays, {model.tensor(index).name: value for index, value in arrays.items()}):
        report = bittrue.compare(MODEL.read_bytes(), dumps, image)
        assert (report.first_mismatch.index, report.first_mismatch.errors) == (1, 13)
        assert (report.causes, report.coverage) == (from_files.causes, from_files.coverage)
    assert bittrue.compare(model, model.trace(image), image, require_all=True)


def test_a_later_frame_s_mismatch_is_found():
    model = bittrue.load(MODEL)
    frames = np.random.default_rng(2).integers(-128, 128, (4, *model.inputs[0].shape[1:]), np.int8)
    [outputs] = model.run_frames(frames)
    assert bittrue.compare(model, {"output_0": outputs}, frames).frames == 4
    outputs[3, 0, 5] ^= 16
    report = bittrue.compare(model, {"output_0": outputs}, frames)
    assert (report.verdict, report.first_mismatch.differences[0].frame) == ("mismatch", 3)
    assert not bittrue.compare(model, {9: outputs[:3]}, frames, require_all=True)
    with pytest.raises(bittrue.InputError, match="at most 2 frames"):
        bittrue.compare(model, {9: outputs}, frames[:2])


def test_nothing_passes_that_was_not_compared(tmp_path):
    model = bittrue.load(MODEL)
    [image] = model.read_inputs(INPUT)
    layers = dict(model.trace(image))
    for dumps in ({}, [], {**layers, "absent": image}, {**layers, 10: image}):
        with pytest.raises(bittrue.InputError):
            bittrue.compare(model, dumps, image)
    for dumps in (tmp_path, {"input_0": image}):
        with pytest.raises(AssertionError, match="inconclusive"):
            bittrue.testing.assert_matches(model, dumps, image)
    with pytest.raises(AssertionError, match="inconclusive"):
        bittrue.testing.assert_matches(model, {0: layers[0]}, image, require_all=True)


def test_assert_matches_fails_with_the_diagnosis():
    with pytest.raises(
        AssertionError, match=r"(?s)First mismatch: layer 1 .*Cause: rounding-float"
    ):
        bittrue.testing.assert_matches(MODEL, DEVICE, INPUT)
    assert bittrue.testing.assert_matches(MODEL, DEVICE, INPUT, arithmetic="xnnpack").frames == 1


def test_a_notebook_gets_the_page_and_names_stay_text():
    changed = unpack(MODEL)
    changed.subgraphs[0].tensors[6].name = b'"></iframe><b>\xff'
    report = bittrue.compare(pack(changed), DEVICE, INPUT)
    frame = report._repr_html_()
    assert (frame.count("<"), frame.count("</iframe>")) == (2, 1)
    assert html.unescape(frame.split('"')[3]) == report.to_html()
    assert len(report.to_html()) > len(bittrue.compare(MODEL, DEVICE, INPUT, maps=False).to_html())
    assert "First mismatch" in repr(report)


def test_report_files_never_replace_an_input(tmp_path):
    copy = tmp_path / "input.bin"
    copy.write_bytes(INPUT.read_bytes())
    with pytest.raises(bittrue.InputError):
        bittrue.compare(MODEL, DEVICE, copy, reports={"junit": copy})
    with pytest.raises(bittrue.InputError, match="found 'pdf'"):
        bittrue.compare(MODEL, DEVICE, copy, reports={"pdf": tmp_path / "report"})
    (tmp_path / "report").write_text("notes")
    with pytest.raises(bittrue.InputError, match="force"):
        bittrue.check(MODEL, reports={"csv": tmp_path / "report"})
    assert bittrue.check(MODEL, reports={"csv": tmp_path / "report"}, force=True)
    for empty in ({"target": ""}, {"deny": [""]}, {"reports": {"csv": ""}}):
        with pytest.raises(bittrue.InputError, match="found an empty one"):
            bittrue.check(MODEL, **empty)
    report = bittrue.compare(MODEL, DEVICE, copy, reports={"csv": tmp_path / "report"})
    assert (tmp_path / "report").read_bytes() == report.render("csv").encode()


def test_accuracy_takes_arrays_and_labels(tmp_path):
    frames = np.load(DATA)
    labels = bittrue.load(FLOAT).run_frames(frames)[0].argmax(axis=-1)
    np.save(tmp_path / "labels.npy", labels)
    report = bittrue.accuracy(FLOAT, INT8, frames, labels)
    assert report.outputs[0].float_accuracy.top1 == 1
    assert (
        report.to_dict() == bittrue.accuracy(FLOAT, INT8, DATA, tmp_path / "labels.npy").to_dict()
    )
    with pytest.raises(bittrue.InputError, match="found float64"):
        bittrue.accuracy(FLOAT, INT8, frames.astype(float))
    with pytest.raises(bittrue.InputError, match="integer labels"):
        bittrue.accuracy(FLOAT, INT8, frames, labels + 0.5)


@pytest.mark.parametrize(
    "job",
    [
        lambda progress: bittrue.accuracy(FLOAT, INT8, [DATA] * 50, progress=progress),
        lambda progress: bittrue.run_suite(VECTORS / "tflite", progress=progress),
    ],
)
def test_ctrl_c_ends_a_job(job, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # It may be ignored.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    calls = []

    def interrupt(done, total):
        calls.append(done < total)
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        job(interrupt)
    assert calls == [True]


@pytest.mark.parametrize(
    ("declared", "call"),
    [
        (options.CompareOptions, lambda **given: bittrue.compare(MODEL, DEVICE, INPUT, **given)),
        (options.VerifyOptions, lambda **given: bittrue.verify(MODEL, MODEL, **given)),
        (options.CheckOptions, lambda **given: bittrue.check(MODEL, **given)),
        (options.AccuracyOptions, lambda **given: bittrue.accuracy(FLOAT, INT8, DATA, **given)),
        (options.SuiteOptions, lambda **given: bittrue.run_suite(SUITE, **given)),
    ],
)
def test_every_declared_option_exists(declared, call):
    assert call(**dict.fromkeys(declared.__annotations__)).status in (0, 1)


def test_an_option_that_would_be_ignored_is_refused():
    [image] = bittrue.load(MODEL).read_inputs(INPUT)
    with pytest.raises(bittrue.InputError, match="--arithmetic has no effect"):
        bittrue.check(MODEL, arithmetic="tflm")
    with pytest.raises(bittrue.InputError, match="--mean is for an image"):
        bittrue.compare(MODEL, DEVICE, image, mean=128)
    with pytest.raises(bittrue.InputError, match="--tolerance needs --baseline"):
        bittrue.accuracy(FLOAT, INT8, DATA, tolerance=1)
    assert bittrue.check(bittrue.load(MODEL, arithmetic="tflm", threads=2))
