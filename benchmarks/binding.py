"""What a call through Python costs, on a model that does next to nothing.

PYTHONPATH=build/tools/python build/python/bin/python -m benchmarks.binding
"""

import time
import timeit
from pathlib import Path

import bittrue
import numpy as np

MODEL = Path(__file__).resolve().parents[1] / "vectors/tflite/reshape_int8/model.tflite"
CALLS = 20_000


def main() -> None:
    model = bittrue.load(MODEL)
    session = model.session()
    frame = np.zeros(model.inputs[0].shape, model.inputs[0].dtype)
    interpreter = bittrue.Interpreter(MODEL)
    interpreter.allocate_tensors()

    def set_invoke_get() -> None:
        interpreter.set_tensor(model.inputs[0].index, frame)
        interpreter.invoke()
        interpreter.get_tensor(model.outputs[0].index)

    for name, call in {
        "Model.run": lambda: model.run(frame),
        "Session.run": lambda: session.run(frame),
        "set_tensor, invoke and get_tensor": set_invoke_get,
    }.items():
        seconds = min(timeit.repeat(call, timer=time.process_time, number=CALLS, repeat=5))
        print(f"{name}: {seconds / CALLS * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()
