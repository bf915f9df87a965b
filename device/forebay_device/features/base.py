"""What every kind of network input has in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from forebay_device.core.arrays import Floats, Singles
from forebay_device.core.formats import refuse_newer
from forebay_device.series.windows import Windows

MAX_WINDOW = 8_192


@dataclass(frozen=True)
class NetworkInput:
    """Networks work on scaled differences, since float32 would lose a high lake's millimetres."""

    arrays: list[Singles]  # one for each network, the issue first
    offset: Floats  # (issue,)
    scale: Floats  # (issue,)

    def levels(self, outputs: Sequence[Singles]) -> Floats:
        """(issue, lead, quantile) in metres, from each network's output of that shape."""
        total = np.sort(reduce(np.add, outputs[1:], outputs[0].astype(np.float64)), axis=-1)
        return np.asarray(self.offset[:, None, None] + self.scale[:, None, None] * total)


class Inputs(BaseModel):
    """A recipe, with its fitted scaling, that turns trailing windows into network inputs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Whether its networks were trained with inputs hidden, and so widen their own bands.
    knows_gaps: ClassVar[bool] = False
    takes_plans: ClassVar[bool] = False
    # Raise it whenever `build` comes to give other numbers, and keep the old way for old bundles:
    # their networks were trained on it.
    newest_recipe: ClassVar[int] = 1

    recipe: int = Field(default=1, ge=1)

    @field_validator("recipe")
    @classmethod
    def _known(cls, recipe: int) -> int:
        refuse_newer("the bundle's feature recipe", recipe, cls.newest_recipe)
        return recipe

    @property
    @abstractmethod
    def window(self) -> int:
        """How many cells it reads."""

    @property
    def decomposes(self) -> bool:
        return False

    @abstractmethod
    def build(self, windows: Windows) -> NetworkInput:
        """Finite arrays for windows of exactly `window` cells, each holding at least one level."""
