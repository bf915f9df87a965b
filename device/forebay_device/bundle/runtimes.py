"""Runs one exported network. Each runtime is imported only when a file needs it."""

import os
import threading
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np

from forebay_device.core.arrays import Singles
from forebay_device.core.errors import ForebayError

Network = Callable[[Singles], Singles]


def load_network(name: str, content: bytes, provider: str | None = None) -> Network:
    try:
        return RUNTIMES[PurePosixPath(name).suffix](content, provider)
    except Exception as error:  # the runtimes' errors share no base class
        raise ForebayError(f"{name} cannot be loaded: {error}") from error


def _onnx(content: bytes, provider: str | None) -> Network:
    import onnxruntime

    available = onnxruntime.get_available_providers()
    if provider and provider not in available:
        raise ForebayError(f"this onnxruntime has no {provider}, only {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors reach us as exceptions
    options.enable_cpu_mem_arena = False  # else one large batch would hold its memory for good
    # Turns the int8 weights to floats once, on loading, and never quantizes the activations.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    # A bundle holds all its weights, so a tensor that names a file is sent where none can be.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    providers = [provider or "CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(content, options, providers=providers)
    if not provider:
        session._model_bytes = None  # kept only to start again on the CPU, if a provider fails
    name = session.get_inputs()[0].name
    return lambda given: np.asarray(session.run(None, {name: given})[0])


def _litert(content: bytes, provider: str | None) -> Network:
    """`provider` is onnxruntime's setting, and means nothing here."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        raise ForebayError("a TFLite model needs LiteRT: pip install '.[tflite]'") from None

    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    given = interpreter.get_input_details()[0]["index"]
    found = interpreter.get_output_details()[0]["index"]

    in_use = threading.Lock()  # an interpreter holds its input and output, unlike a session

    def run_one(row: Singles) -> Singles:
        with in_use:
            interpreter.set_tensor(given, row)
            interpreter.invoke()
            return np.asarray(interpreter.get_tensor(found))

    # The files take one issue time a call, which is all that older runtimes are sure to allow.
    return lambda rows: np.concatenate([run_one(row) for row in rows[:, None]])


RUNTIMES: dict[str, Callable[[bytes, str | None], Network]] = {
    ".onnx": _onnx,
    ".tflite": _litert,
}
