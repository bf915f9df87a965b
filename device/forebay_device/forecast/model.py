"""A loaded bundle: windows in, uncalibrated quantiles out."""

from dataclasses import dataclass

import numpy as np

from forebay_device.bundle.archive import Bundle
from forebay_device.bundle.manifest import Channel, Manifest, Member
from forebay_device.bundle.runtimes import load_network
from forebay_device.core.arrays import Bools, Floats, Ints
from forebay_device.core.errors import ForebayError
from forebay_device.forecast.persistence import persistence, window_for
from forebay_device.series.channels import LEVEL
from forebay_device.series.quantiles import LEVELS, MEDIAN
from forebay_device.series.windows import Windows

# An unconfirmed jump is believed if it lies within this many widths of the 90% band that the other
# inputs give: rain, an upstream rise or an opened gate make a jump plausible.
_PLAUSIBLE_WIDTHS = 3.0
_SELF_TEST_TOLERANCE_M = 0.002


class ModelFailure(ForebayError):
    """The model did not run, or gave something that is not a forecast."""


@dataclass(frozen=True)
class Prediction:
    """A model's own forecasts, before calibration."""

    quantiles: Floats  # (issue, lead, quantile); NaN where the level is too old to start from
    level: Floats  # (issue,) the level that it starts from
    set_aside: Bools  # (issue,) the newest level was taken for a spike

    def take(self, rows: Ints) -> "Prediction":
        return Prediction(self.quantiles[rows], self.level[rows], self.set_aside[rows])


class Model:
    """A bundle with its networks loaded."""

    def __init__(self, bundle: Bundle, provider: str | None = None) -> None:
        self.manifest = manifest = bundle.manifest
        self.window = max(
            [window_for(manifest.horizon), *(m.inputs.window for m in manifest.members)]
        )
        self.decomposes = any(member.inputs.decomposes for member in manifest.members)
        self._networks = {
            name: load_network(name, content, provider) for name, content in bundle.files.items()
        }

    @classmethod
    def persistence(cls, step: int, horizon: int) -> "Model":
        """The level stays where it is: what stands in when no model can run."""
        channels = (Channel(name=LEVEL, unit="m"),)
        manifest = Manifest(model="persistence", step=step, horizon=horizon, channels=channels)
        return cls(Bundle(manifest, {}))

    def predict(self, windows: Windows) -> Prediction:
        quantiles, level = self._run(windows), windows.newest[:, 0].copy()
        set_aside = np.zeros(len(windows), bool)
        if windows.suspect.any():
            rows = np.flatnonzero(windows.suspect)
            blind = windows.take(rows).without_newest_level()
            # Judged with no plan, so that plans set side by side all start from the same level.
            without, expected = self._run(blind), self._run(blind.without_plan())[:, 0]
            surprise = level[rows] - expected[:, MEDIAN]
            spike = np.abs(surprise) > _PLAUSIBLE_WIDTHS * np.ptp(expected, axis=-1)
            # It may yet prove real, so the band doubles on its side.
            side = np.sign(surprise)[:, None, None] == np.sign(LEVELS - 0.5)
            without += side * (without - without[..., MEDIAN, None])
            quantiles[rows[spike]], level[rows[spike]] = without[spike], blind.newest[spike, 0]
            set_aside[rows[spike]] = True
        return Prediction(quantiles, level, set_aside)

    def baseline(self, windows: Windows) -> Floats:
        """Persistence, for when the model cannot be trusted."""
        return self._aged(persistence(windows, self.manifest.horizon), windows)

    def self_test(self) -> None:
        """Runs the bundle's own vectors, to show that this machine gives the trainer's answers."""
        for vector in self.manifest.self_test:
            found = self.predict(vector.windows(self.manifest)).quantiles[0]
            error = float(np.abs(found - np.array(vector.expected)).max())
            if not error <= _SELF_TEST_TOLERANCE_M + 0.01 * float(np.ptp(vector.expected)):
                raise ModelFailure(f"the model fails its self-test: it is off by {error:.4f} m")

    def _run(self, windows: Windows) -> Floats:
        manifest = self.manifest
        quantiles = np.full((len(windows), manifest.horizon, len(LEVELS)), np.nan)
        fresh = windows.age[:, 0] <= manifest.oldest_level
        if fresh.any():
            windows = windows if fresh.all() else windows.take(fresh)
            parts = [m.weight * self._member(m, windows) for m in manifest.members]
            quantiles[fresh] = sum(parts) if parts else self.baseline(windows)
        return quantiles

    def _member(self, member: Member, windows: Windows) -> Floats:
        try:
            given = member.inputs.build(windows.last(member.inputs.window))
            pairs = zip(member.files, given.arrays, strict=True)
            levels = given.levels([self._networks[name](array) for name, array in pairs])
        except Exception as error:  # the runtimes' errors share no base class
            raise ModelFailure(f"the model failed to run: {error}") from error
        if levels.shape != (len(windows), self.manifest.horizon, len(LEVELS)):
            raise ModelFailure(f"the model's output has the wrong shape, {levels.shape[1:]}")
        if not np.isfinite(levels).all():
            raise ModelFailure("the model's output is NaN or infinite")
        return levels if member.inputs.knows_gaps else self._aged(levels, windows)

    def _aged(self, quantiles: Floats, windows: Windows) -> Floats:
        """Widens the band as a random walk would, for the steps since the level was last read."""
        leads, median = np.arange(1, self.manifest.horizon + 1), quantiles[..., MEDIAN, None]
        widening = np.sqrt(1 + windows.age[:, :1] / leads)[..., None]
        return np.asarray(median + widening * (quantiles - median))
