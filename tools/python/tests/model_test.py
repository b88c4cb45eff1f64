import hashlib
import json
import pickle
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import bittrue
import numpy as np
import pytest
from support_test import DEVICE, INPUT, MODEL, VECTORS, command_json, frames_of, pack, unpack


@pytest.fixture(scope="module")
def model():
    return bittrue.load(MODEL)


@pytest.fixture
def image(model):
    return model.read_inputs(INPUT)[0]


@pytest.mark.filterwarnings("ignore::bittrue.AssumptionWarning")
@pytest.mark.parametrize("target", ["tflite", "ethosu", "tidl"])
def test_shipped_cases_give_their_oracle_s_outputs(target, monkeypatch):
    folders = sorted((VECTORS / target).iterdir())[:: 1 if target == "tidl" else 3]
    compared = 0
    for folder in folders:
        case = json.loads((folder / "case.json").read_text())
        if case.get("tolerance"):
            continue
        monkeypatch.chdir(folder)
        model = bittrue.load(case["model"], arithmetic=case["profile"])
        outputs = model.run_frames(*frames_of(folder, "input", model.inputs))
        expected = [(folder / f"expected_{k}.bin").read_bytes() for k in range(len(outputs))]
        assert [output.tobytes() for output in outputs] == expected, folder
        compared += 1
    assert compared > len(folders) / 2


def test_layers_are_read_by_index_and_by_name():
    model = bittrue.load(MODEL, arithmetic="xnnpack")
    layers = model.trace(*model.read_inputs(INPUT))
    assert list(layers) == list(range(10))
    for layer in model.layers:
        [tensor] = layer.outputs
        expected = np.load(DEVICE / f"tensor_{tensor.index}.npy")
        for key in (layer.index, np.int64(layer.index), (layer.index, 0), tensor.name, tensor):
            np.testing.assert_array_equal(layers[key], expected, strict=True)
    assert 10 not in layers
    with pytest.raises(KeyError, match="no tensor has this name"):
        layers["absent"]
    with pytest.raises(TypeError):
        layers[1.0]


def test_a_layer_with_several_outputs_needs_a_position():
    folder = VECTORS / "tflite/split_int8"
    model = bittrue.load(folder / "model.tflite")
    layers = model.trace(*(each[0] for each in frames_of(folder, "input", model.inputs)))
    assert list(layers) == [(0, k) for k in range(len(model.outputs))]
    np.testing.assert_array_equal(layers[0, 1], frames_of(folder, "expected", model.outputs)[1][0])
    with pytest.raises(KeyError, match="say which"):
        layers[0]


def test_a_compiled_model_s_layers_are_those_of_the_command():
    folder = VECTORS / "ethosu/network_u55-128_size"
    compiled, source = folder / "model.tflite", folder / "source.tflite"
    model = bittrue.load(compiled, source=source)
    layers = model.trace(frames_of(folder, "input", model.inputs)[0][0])
    rows = command_json(
        "run", compiled, "--source", source, "-i", folder / "input_0.bin", "--layers"
    )
    hashes = sorted(hashlib.sha256(array.tobytes()).hexdigest() for array in layers.values())
    assert hashes == sorted(row["sha256"] for row in rows[0]["layers"])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(np.int16),
        lambda x: x.astype(np.float64),
        lambda x: x.astype(object),
        lambda x: x.astype("datetime64[s]"),
        lambda x: x.tolist(),
        lambda x: x.tobytes(),
        lambda x: x[0],
        lambda x: x.ravel(),
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: x[:0],
        lambda x: None,
    ],
)
def test_a_wrong_array_is_an_exception(model, image, spoil):
    interpreter = bittrue.Interpreter(MODEL)
    interpreter.allocate_tensors()
    for call in (
        model.run,
        model.trace,
        model.run_frames,
        model.session().run,
        lambda x: interpreter.set_tensor(model.inputs[0].index, x),
        lambda x: bittrue.compare(model, DEVICE, [x]),
        lambda x: bittrue.compare(model, {model.inputs[0].name: x}, image),
    ):
        with pytest.raises(bittrue.InputError, match=r"expected int8 .*, found"):
            call(spoil(image))


def test_the_other_byte_order_is_a_wrong_type():
    model = bittrue.load(VECTORS / "tflite/reshape_int32/model.tflite")
    with pytest.raises(bittrue.InputError, match="found >i4"):
        model.run(np.zeros(model.inputs[0].shape, ">i4"))


def test_strides_do_not_matter(model, image):
    expected = model.run(image)
    padded = np.repeat(image, 2, axis=2)
    for same in (np.asfortranarray(image), padded[:, :, ::2], [image[0]]):
        np.testing.assert_array_equal(model.run(same), expected)
    assert model.run_frames(np.concatenate([image] * 3))[0].shape == (3, *expected[0].shape)


def test_errors_name_their_cause(model, image, tmp_path):
    with pytest.raises(bittrue.InputError, match=r"absent é\.tflite"):
        bittrue.load(tmp_path / "absent é.tflite")
    with pytest.raises(bittrue.InputError, match="truncated"):
        bittrue.load(MODEL.read_bytes()[:500])
    with pytest.raises(bittrue.InputError, match="found 2"):
        model.run(image, image)
    with pytest.raises(TypeError, match="unexpected keyword argument 'arithmetics'"):
        bittrue.load(MODEL, arithmetics="tflm")
    with pytest.raises(TypeError, match="input_shapes cannot be"):
        bittrue.load(MODEL, input_shapes=(1, 2))
    changed = unpack(MODEL)
    changed.operatorCodes[0].builtinCode = 131
    with pytest.raises(bittrue.UnsupportedError, match="RFFT2D"):
        bittrue.load(pack(changed))


def test_limits_are_adjustable():
    bittrue.set_limits(rank=3)
    try:
        with pytest.raises(bittrue.InputError, match="limit"):
            bittrue.load(MODEL)
    finally:
        bittrue.set_limits(rank="default")


def test_state_lasts_in_a_session_only():
    folder = VECTORS / "tflite/svdf_int8"
    model = bittrue.load(folder / "model.tflite")
    [frames], [expected] = (
        frames_of(folder, "input", model.inputs),
        frames_of(folder, "expected", model.outputs),
    )
    assert model.stateful
    session = model.session()
    for _ in range(2):
        np.testing.assert_array_equal([session.run(frame)[0] for frame in frames], expected)
        session.reset()
        model.run(frames[1])
        np.testing.assert_array_equal(model.run(frames[0])[0], expected[0])


def test_hazards_and_assumed_rules_are_warned_of(monkeypatch):
    model = bittrue.load(VECTORS / "ethosu_differences/transpose_blockdep/model.tflite")
    zeros = [np.zeros(tensor.shape, tensor.dtype) for tensor in model.inputs]
    for run in (model.run, model.trace, model.run_frames):
        with pytest.warns(bittrue.HazardWarning, match="BLOCKDEP") as caught:
            run(*zeros)
        assert caught[0].filename == __file__

    monkeypatch.chdir(VECTORS / "tidl/every_layer")
    model = bittrue.load("config.txt")
    [frames], session = model.read_inputs(), model.session()
    with warnings.catch_warnings(action="ignore"):
        session.run(frames[0])
    with pytest.warns(bittrue.AssumptionWarning, match="how ranges carry over"):
        session.run(frames[1])
    assert session.scale(model.layers[1].outputs[0]) > 0


def test_threads_share_a_model(model):
    frames = np.random.default_rng(1).integers(-128, 128, (200, *model.inputs[0].shape), np.int8)
    with ThreadPoolExecutor(4) as pool:
        outputs = [each[0] for each in pool.map(model.run, frames)]
    np.testing.assert_array_equal(outputs, model.run_frames(frames)[0])


def test_the_gil_is_released(model, image):
    """With switching all but off, the other thread runs only where the GIL is given up."""
    interpreter = bittrue.Interpreter(MODEL)
    interpreter.allocate_tensors()
    session = model.session()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        for call in (
            interpreter.invoke,
            lambda: session._core.run(False),
            lambda: bittrue._core.check({"model": MODEL}),
        ):
            go, ran = threading.Event(), []
            other = threading.Thread(target=lambda go=go, ran=ran: ran.append(go.wait()))
            other.start()
            go.set()
            assert any(call() is NotImplemented or ran for _ in range(20_000))
            other.join()
    finally:
        sys.setswitchinterval(interval)


def test_a_model_is_pickled_with_its_options(image, monkeypatch, tmp_path):
    monkeypatch.chdir(MODEL.parent)
    models = [bittrue.load(each, arithmetic="xnnpack") for each in (MODEL.name, MODEL.read_bytes())]
    monkeypatch.chdir(tmp_path)
    for model in pickle.loads(pickle.dumps(models)):
        np.testing.assert_array_equal(model.run(image)[0], np.load(DEVICE / "tensor_23.npy"))
