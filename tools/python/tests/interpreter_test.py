"""Each script runs twice, on LiteRT's own interpreter and on ours, and must see the same."""

import copy
import json

import bittrue
import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from bittrue import interpreter as ours
from support_test import MODEL, VECTORS, frames_of, outside_data, pack, unpack


@pytest.fixture(autouse=True)
def no_chosen_arithmetic(monkeypatch):
    monkeypatch.delenv("BITTRUE_ARITHMETIC", raising=False)


def plain(value):
    """Comparable with ==, types included."""
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return type(value), value


def open_with(module, content, resolver="BUILTIN_REF", **options):
    if resolver is not None:
        options["experimental_op_resolver_type"] = module.OpResolverType[resolver]
    return module.Interpreter(model_content=content, **options)


def require_same(script, content, **options):
    theirs, mine = ([*script(open_with(module, content, **options))] for module in (litert, ours))
    assert len(mine) == len(theirs) > 0
    for step, (found, expected) in enumerate(zip(mine, theirs, strict=True)):
        assert plain(found) == plain(expected), f"step {step}"


def outcome(call, *arguments, **keywords):
    try:
        return call(*arguments, **keywords)
    except ValueError:
        return "ValueError"
    except RuntimeError:
        return "RuntimeError"


def random_for(details, shape=None):
    shape = details["shape"] if shape is None else shape
    return np.random.default_rng(1).integers(-100, 100, shape).astype(details["dtype"])


def evaluation(folder, most_frames):
    def script(interpreter):
        yield interpreter.get_input_details(), interpreter.get_signature_list()
        interpreter.allocate_tensors()
        inputs = interpreter.get_input_details()
        stacks = [
            np.fromfile(folder / f"input_{k}.bin", each["dtype"]).reshape(-1, *each["shape"])
            for k, each in enumerate(inputs)
        ]
        for _ in range(2):
            for frame in range(min(len(stacks[0]), most_frames)):
                for each, stack in zip(inputs, stacks, strict=True):
                    interpreter.set_tensor(each["index"], stack[frame, ...])
                interpreter.invoke()
                yield [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
            interpreter.reset_all_variables()
        yield interpreter.get_output_details()
        if interpreter.get_signature_list():
            runner = interpreter.get_signature_runner()
            named = runner.get_input_details()
            yield named, runner.get_output_details()
            by_index = {x["index"]: stack[0, ...] for x, stack in zip(inputs, stacks, strict=True)}
            yield runner(**{name: by_index[each["index"]] for name, each in named.items()})

    return script


def litert_opens(content):
    result = outcome(lambda: open_with(litert, content).allocate_tensors())
    return result not in ("ValueError", "RuntimeError")


def require_same_evaluations(folders):
    failures, refused = [], []
    for folder in folders:
        content = (folder / "model.tflite").read_bytes()
        if not litert_opens(content):
            refused.append(folder.name)
            continue
        try:
            require_same(evaluation(folder, 3), content)
        except Exception as error:
            failures.append(f"{folder.name}: {error!r:.300}")
    assert not failures, "\n".join(failures)
    assert len(refused) <= 3, f"LiteRT refuses {refused}"


def test_an_evaluation_script_on_the_shipped_cases():
    folders = [
        folder
        for folder in sorted((VECTORS / "tflite").iterdir())
        if not json.loads((folder / "case.json").read_text()).get("tolerance")
        # LiteRT 2.4 keeps -0 there. Its profile warns that it does not model the operator.
        and folder.name != "relu6_float32"
    ]
    assert len(folders) > 400
    require_same_evaluations(folders)


@pytest.mark.parametrize("resolver", [None, *ours.OpResolverType.__members__])
@pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")
def test_each_resolver_gives_litert_s_values(resolver):
    """On cases that tell the runtimes apart."""
    names = ["litert-2.4", "litert-2.4-optimized", "litert-2.4-xnnpack"]
    folders = [case for name in names for case in (VECTORS / "runtimes" / name).iterdir()]
    folders += [MODEL.parent, *(VECTORS / "runtimes/xnnpack").glob("*8")]
    for folder in folders:
        content = (folder / "model.tflite").read_bytes()
        for keeps_all in (False, True):
            options = {"resolver": resolver, "experimental_preserve_all_tensors": keeps_all}
            require_same(evaluation(folder, 3), content, **options)


def test_a_chosen_arithmetic_overrides_the_resolver(monkeypatch):
    def scores(**options):
        interpreter = bittrue.Interpreter(MODEL, **options)
        return [*evaluation(MODEL.parent, 1)(interpreter)][1][0].tolist()

    default, reference = scores(), scores(arithmetic="tflite")
    monkeypatch.setenv("BITTRUE_ARITHMETIC", "tflite")
    assert scores() == reference != default == scores(arithmetic="litert-2.4-xnnpack")


def test_an_evaluation_script_on_real_models():
    folders = [x.parent for x in sorted(outside_data("tflite/corpus").glob("*/model.tflite"))]
    require_same_evaluations(folders)


@pytest.mark.parametrize("path", [MODEL, VECTORS / "accuracy/vision/float16.tflite"])
def test_details_of_every_tensor(path):
    count = len(unpack(path).subgraphs[0].tensors)  # LiteRT appends its kernels' scratch.

    def script(interpreter):
        yield from interpreter.get_tensor_details()[:count]
        interpreter.allocate_tensors()
        yield from interpreter.get_tensor_details()[:count]

    require_same(script, path.read_bytes())


def test_inner_tensors_constants_and_views():
    count = len(unpack(MODEL).subgraphs[0].tensors)

    def script(interpreter):
        interpreter.allocate_tensors()
        [given], [result] = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.tensor(given["index"])()[0] = random_for(given)[0]
        interpreter.invoke()
        yield interpreter.tensor(result["index"])().copy()
        yield from map(interpreter.get_tensor, range(count))

    require_same(script, MODEL.read_bytes(), experimental_preserve_all_tensors=True)
    interpreter = bittrue.Interpreter(MODEL)
    interpreter.allocate_tensors()
    interpreter.invoke()
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        interpreter.get_tensor(3)


def convolution(open_axes=()):
    model = unpack(MODEL)
    graph = model.subgraphs[0]
    graph.operators, graph.outputs = graph.operators[:2], graph.operators[1].outputs
    for tensor in (graph.tensors[graph.inputs[0]], graph.tensors[graph.outputs[0]]):
        if open_axes:
            tensor.shapeSignature = [
                -1 if k in open_axes else n for k, n in enumerate(tensor.shape)
            ]
    return model


@pytest.mark.parametrize("open_axes", [(), (0,), (0, 1, 2)])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("sizes", [[3, 32, 32, 3], [1, 20, 9, 3], [1, 32, 32, 4], [32, 32, 3]])
def test_resizing(open_axes, strict, sizes):
    def script(interpreter):
        interpreter.allocate_tensors()
        [given] = interpreter.get_input_details()
        yield (refusal := outcome(interpreter.resize_tensor_input, given["index"], sizes, strict))
        yield interpreter.get_input_details()
        if refusal is None and sizes != given["shape"].tolist():
            yield outcome(interpreter.invoke)
        yield (refusal := outcome(interpreter.allocate_tensors))
        if refusal is None:
            [given], [result] = interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(given["index"], random_for(given))
            interpreter.invoke()
            yield result, interpreter.get_tensor(result["index"])

    require_same(script, pack(convolution(open_axes)))


def test_a_shape_that_an_input_s_value_decides():
    model = unpack(VECTORS / "tflite/reshape_int8/model.tflite")
    graph = model.subgraphs[0]
    data, shape = graph.operators[0].inputs
    graph.tensors[shape].buffer, graph.inputs = 0, [data, shape]

    def script(interpreter):
        interpreter.allocate_tensors()
        given, sizes = interpreter.get_input_details()
        for axis in range(2):
            interpreter.set_tensor(data, random_for(given))
            interpreter.set_tensor(
                shape, np.int32([-1 if k == axis else 1 for k in range(*sizes["shape"])])
            )
            interpreter.invoke()
            yield interpreter.get_tensor(graph.outputs[0])

    require_same(script, pack(model))


def signature(key, number, graph):
    def port(name, index):
        return schema.TensorMapT(name=name, tensorIndex=int(index))

    inputs = [port(f"x{9 - k}", index) for k, index in enumerate(graph.inputs)]
    outputs = [port(f"y{9 - k}", index) for k, index in enumerate(graph.outputs)]
    return schema.SignatureDefT(inputs, outputs, signatureKey=key, subgraphIndex=number)


def two_signatures():
    model = unpack(MODEL)
    model.subgraphs.append(copy.deepcopy(convolution((0,)).subgraphs[0]))
    model.signatureDefs = [
        signature(k, n, model.subgraphs[n]) for n, k in enumerate(("whole", "head"))
    ]
    return pack(model)


def test_signatures():
    def script(interpreter):
        yield interpreter.get_signature_list(), interpreter.num_subgraphs()
        yield (
            outcome(interpreter.get_signature_runner),
            outcome(interpreter.get_signature_runner, "x"),
        )
        for key, batch in [("head", 1), ("whole", 1), ("head", 4), ("head", 2)]:
            runner = interpreter.get_signature_runner(key)
            given = runner.get_input_details()["x9"]
            frames = random_for(given, [batch, *given["shape"][1:]])
            yield runner(x9=frames), runner.get_input_details(), runner.get_output_details()
            yield outcome(runner), outcome(runner, x=frames), outcome(runner, x9=frames / 2)

    require_same(script, two_signatures())
    with pytest.raises(ValueError, match="expected a shape like"):
        open_with(ours, two_signatures()).get_signature_runner("head")(x9=np.int8([[[[1, 2, 3]]]]))


def test_errors_have_the_same_types():
    def script(interpreter):
        [given] = interpreter.get_input_details()
        index, frame = given["index"], random_for(given)
        yield outcome(interpreter.invoke), outcome(interpreter.set_tensor, index, frame)
        yield outcome(interpreter.get_tensor, index)
        interpreter.allocate_tensors()
        for value in (frame, [frame[0]], frame[0], frame[:, 1:], frame / 2, frame.view("u1")):
            yield outcome(interpreter.set_tensor, index, value)
        yield outcome(interpreter.set_tensor, 999, frame), outcome(interpreter.get_tensor, 999)
        yield outcome(interpreter.get_tensor_details, 1), outcome(interpreter.get_signature_runner)
        open_again = type(interpreter)
        yield outcome(open_again), outcome(open_again, "absent"), outcome(open_again, "a", b"b")
        yield (
            outcome(open_again, model_content=b"no model"),
            outcome(open_again, MODEL, num_threads=0),
        )

    require_same(script, MODEL.read_bytes())


@pytest.mark.parametrize("npu", ["u55-128", "u65-512", "u85-256"])
def test_a_compiled_model_runs_through_the_same_script(npu):
    folder = VECTORS / f"ethosu/network_{npu}_size"
    delegate = ours.load_delegate("/usr/lib/libethosu_delegate.so")
    interpreter = bittrue.Interpreter(folder / "model.tflite", experimental_delegates=[delegate])
    source = open_with(litert, (folder / "source.tflite").read_bytes())
    for ends in ("get_input_details", "get_output_details"):
        for mine, theirs in zip(getattr(interpreter, ends)(), getattr(source, ends)(), strict=True):
            for field in ("shape", "dtype", "quantization"):
                assert plain(mine[field]) == plain(theirs[field])
    _, first_frame, *_ = evaluation(folder, 1)(interpreter)
    outputs = bittrue.load(folder / "model.tflite").outputs
    assert plain(first_frame) == plain([x[0] for x in frames_of(folder, "expected", outputs)])
    with pytest.raises(ValueError, match="only an Ethos-U delegate"):
        ours.load_delegate("libedgetpu.so.1")


def test_a_compiled_model_takes_its_source_s_signature(tmp_path):
    folder = VECTORS / "ethosu/network_u55-128_size"
    source = unpack(folder / "source.tflite")
    source.signatureDefs = [signature("serving_default", 0, source.subgraphs[0])]
    (tmp_path / "source.tflite").write_bytes(pack(source))
    with pytest.raises(ValueError, match="source="):
        bittrue.Interpreter(folder / "model.tflite").get_signature_runner()
    compiled = bittrue.Interpreter(folder / "model.tflite", source=tmp_path / "source.tflite")
    model = bittrue.load(folder / "model.tflite")
    found = compiled.get_signature_runner()(x9=frames_of(folder, "input", model.inputs)[0][0])
    for k, expected in enumerate(frames_of(folder, "expected", model.outputs)):
        np.testing.assert_array_equal(found[f"y{9 - k}"], expected[0], strict=True)
