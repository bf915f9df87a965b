"""A network as a TFLite file whose weights are int8 and whose arithmetic is float32.

Of the ways to quantize, only this one gives right answers on tflite-runtime 2.14 as well.
"""

import math
import warnings

import torch
from torch import nn

from forebay_device.arrays import Singles
from forebay_device.errors import ForebayError


def export(network: nn.Module, example: Singles) -> tuple[bytes, float]:
    """The file, which takes one row a call, and the share of its weights that are int8."""
    try:
        import litert_torch
        from ai_edge_quantizer import quantizer, recipe
    except ImportError:
        raise ForebayError(
            "--format tflite needs more packages: pip install 'forebay[tflite-export]'"
        ) from None
    litert_torch.config.show_progress = False
    with warnings.catch_warnings(action="ignore"):  # about the converter's own use of torch
        converted = litert_torch.convert(network.eval(), (torch.from_numpy(example[:1]),))
    job = quantizer.Quantizer(bytearray(converted.model_content()), recipe.weight_only_wi8_afp32())
    done = job.quantize(enable_progress_bar=False, enable_progress_report=False)
    content = bytes(done.quantized_model)
    return content, _int8_share(content)


def _int8_share(content: bytes) -> float:
    from ai_edge_litert.schema_py_generated import ModelT, TensorType

    model = ModelT.InitFromPackedBuf(content, 0)
    stored = {
        tensor.buffer: (tensor.type, math.prod(map(int, tensor.shape)))
        for graph in model.subgraphs
        for tensor in graph.tensors
        if model.buffers[tensor.buffer].data is not None
    }.values()
    small = sum(size for kind, size in stored if kind == TensorType.INT8)
    return small / (small + sum(size for kind, size in stored if kind == TensorType.FLOAT32))
