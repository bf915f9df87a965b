"""One row of features an issue time."""

from typing import Literal

import numpy as np

from forebay_device.forecast.inputs.base import Inputs, NetworkInput
from forebay_device.forecast.windows import Windows


class TableInputs(Inputs):
    kind: Literal["table"] = "table"
    move: float

    @property
    def window(self) -> int:
        return 64

    def build(self, windows: Windows) -> NetworkInput:
        level = windows.filled[:, 0]
        moves = (np.diff(level) / self.move).astype(np.float32)
        return NetworkInput([moves], level[:, -1], np.full(len(windows), self.move))
