"""A Dask cluster gives the local report, whatever happens to its workers."""

import os
import shutil
import signal

import bittrue
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from judging_test import FLOAT, INT8, untimed
from support_test import VECTORS, VISION, pack, unpack


class Killer(WorkerPlugin):
    """Kills one worker as it starts its second part, so a result and a running task are lost."""

    name = "killer"

    def __init__(self, marker):
        self.marker, self.started = marker, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing" and key.startswith("call")
        if self.started == 2:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture(params=["whole", "killed"])
def cluster(request, client, tmp_path):
    client.wait_for_workers(2)
    if request.param == "killed":
        client.register_plugin(Killer(tmp_path / "killed"))
    yield client
    if request.param == "killed":
        client.unregister_worker_plugin("killer")
        assert (tmp_path / "killed").exists()


def noise(count, model, seed=1):
    shape = bittrue.load(model).inputs[0].shape
    return np.random.default_rng(seed).uniform(-1, 1, (count, *shape)).astype(np.float32)


def test_accuracy(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", noise(101, FLOAT))
    labels = np.arange(101) % 3
    local = bittrue.accuracy(FLOAT, INT8, "data.npy", labels)
    report = bittrue.accuracy(FLOAT, INT8, "data.npy", labels, client=cluster)
    assert (report.frames, report.to_json()) == (101, local.to_json())
    assert report.to_html() == local.to_html()


def test_a_suite_with_failures_and_a_damaged_case(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(VECTORS / "runtimes/xnnpack", "suite")
    next(tmp_path.glob("suite/*/model.tflite")).write_bytes(b"damaged")
    local = bittrue.run_suite("suite", arithmetic="tflite")
    report = bittrue.run_suite("suite", arithmetic="tflite", client=cluster)
    assert (local.summary.unreadable, local.status) == (1, 1)
    assert (untimed(report.to_dict()), report.status) == (untimed(local.to_dict()), 1)


def test_frames(cluster):
    model, frames = bittrue.load(FLOAT), noise(37, FLOAT)
    np.testing.assert_array_equal(
        model.run_frames(frames, client=cluster)[0], model.run_frames(frames)[0], strict=True
    )


@pytest.mark.parametrize("lengths", [[50], [7, 1, 13, 2, 2, 9, 16, 5]])
@pytest.mark.parametrize("reset_state", [False, True])
def test_state_lasts_for_a_file(client, tmp_path, lengths, reset_state):
    original = VECTORS / "tflite/unidirectional_sequence_lstm_float32/model.tflite"
    coarse = unpack(original)
    for buffer in coarse.buffers:
        if buffer.data is not None:
            buffer.data = buffer.data.view("f4").astype("f2").astype("f4").view("u1")
    for k, length in enumerate(lengths):
        np.save(tmp_path / f"{k}.npy", noise(length, original, k))
    arguments = (original, pack(coarse), tmp_path)
    local = bittrue.accuracy(*arguments, reset_state=reset_state)
    report = bittrue.accuracy(*arguments, reset_state=reset_state, client=client)
    assert report.to_json() == local.to_json()
    assert local.layers != bittrue.accuracy(*arguments, reset_state=not reset_state).layers

    model, frames = bittrue.load(original), noise(20, original)
    np.testing.assert_array_equal(model.run_frames(frames, client=client), model.run_frames(frames))


def test_arrays_and_a_compiled_model(client):
    arguments = (FLOAT, VISION / "int8_vela.tflite", noise(5, FLOAT))
    done = []
    report = bittrue.accuracy(
        *arguments, source=INT8, client=client, progress=lambda *x: done.append(x)
    )
    assert report.to_json() == bittrue.accuracy(*arguments, source=INT8).to_json()
    assert done[-1] == (8, 8)


def test_a_worker_s_error_arrives_with_its_cause(client):
    frames = noise(200, FLOAT)
    frames[199] = np.inf
    with pytest.raises(bittrue.InputError, match="frame 199"):
        bittrue.accuracy(FLOAT, INT8, frames, client=client)
    with pytest.raises(bittrue.InputError, match="neither --shard nor --resume"):
        bittrue.run_suite(VECTORS / "tidl", shard="1/2", client=client)


def test_parts_that_do_not_belong_are_refused():
    request = {"float_model": FLOAT, "model": INT8, "input_arrays": [noise(24, FLOAT)]}
    parts = [bittrue._core.accuracy_part(request, k, 3) for k in range(3)]
    foreign = bittrue._core.accuracy_part(request | {"model": VISION / "float16.tflite"}, 1, 3)
    for given, cause in [
        (parts[:2], "16 of 24 frames"),
        (parts[::-1], "from frame 0 on"),
        ([parts[0], foreign, parts[2]], "other models"),
        ([parts[0][:-1], *parts[1:]], "damaged"),
    ]:
        with pytest.raises(bittrue.InputError, match=cause):
            bittrue._core.accuracy(request, None, given.copy)
