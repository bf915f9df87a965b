"""Runs a .tflite network on LiteRT."""

from collections.abc import Callable

import numpy as np

from forebay_device.arrays import Singles
from forebay_device.errors import ForebayError


def load(content: bytes, provider: str | None = None) -> Callable[[Singles], Singles]:
    """`provider` is onnxruntime's setting, and means nothing here."""
    try:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    except ImportError:
        raise ForebayError("a TFLite model needs LiteRT: pip install 'forebay[tflite]'") from None

    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    given = interpreter.get_input_details()[0]["index"]
    found = interpreter.get_output_details()[0]["index"]

    def run_one(row: Singles) -> Singles:
        interpreter.set_tensor(given, row)
        interpreter.invoke()
        return np.asarray(interpreter.get_tensor(found))

    # The files take one issue time a call, which is all that older runtimes are sure to allow.
    return lambda rows: np.concatenate([run_one(row) for row in rows[:, None]])
