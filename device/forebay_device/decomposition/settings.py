"""What a decomposition can be told. Importing this does not import Numba."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_WINDOW = 131_072
# The prepared noise takes four bytes for each point of each mode of each trial.
MAX_NOISE_VALUES = 128_000_000


class DecompositionSettings(BaseModel):
    """The same settings give the same components of the same window."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    window: int = Field(default=512, ge=16, le=MAX_WINDOW, description="trailing steps")
    trials: int = Field(default=100, ge=1, le=2000, description="noise realisations averaged")
    modes: int = Field(default=7, ge=1, le=16, description="modes, not counting the residue")
    seed: int = Field(default=0, ge=0, lt=2**32, description="of the noise")
    ssa_window: int = Field(default=5, ge=2, le=64, description="SSA's embedding length")
    ssa_dropped: int = Field(default=1, ge=0, description="weakest SSA components left out")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.ssa_dropped >= self.ssa_window:
            raise ValueError("ssa_dropped must be less than ssa_window")
        if 2 * self.ssa_window > self.window:
            raise ValueError("window must be at least twice ssa_window")
        if self.window * max(self.trials, 16) * self.modes > MAX_NOISE_VALUES:
            raise ValueError(f"window x trials x modes must be at most {MAX_NOISE_VALUES:,}")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The components' names, roughest first."""
        return (*(f"imf{mode + 1}" for mode in range(self.modes)), "residue")
