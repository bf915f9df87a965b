"""Names for the array types, and a view of an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.uint8]
Bools = NDArray[np.bool_]


def sliding(values: NDArray[Any], length: int) -> NDArray[Any]:
    """(..., start, cell): NumPy's `sliding_window_view` of the last axis, but quicker."""
    values = np.ascontiguousarray(values)
    shape = (*values.shape[:-1], values.shape[-1] - length + 1, length)
    view = np.ndarray(
        shape, values.dtype, values, strides=(*values.strides[:-1], *[values.itemsize] * 2)
    )
    view.flags.writeable = False
    return view
