"""Errors of the median, and the quality of the bands, beside persistence's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forebay_device.core.arrays import Floats
from forebay_device.series.quantiles import MEDIAN
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.metrics import is_covered, pinball_losses

_DECILE = 0.1
_RESAMPLES = 2_000

Between = tuple[float, float]
ANY_LEVEL = (-np.inf, np.inf)


@dataclass(frozen=True)
class Scores:
    """In metres or as shares. NaN where a score is undefined."""

    count: int  # forecast values that have an observation
    mae: float
    rmse: float
    bias: float  # forecast minus observed
    mape: float  # NaN if the level comes to its datum
    r2: float  # 1 - sum(error^2) / sum(departure^2): the Nash-Sutcliffe efficiency
    r2_absolute: float  # 1 - sum|error| / sum|departure|, as the gate-front paper defines it
    persistence_mae: float
    pinball: float
    cover50: float
    cover90: float
    width90: float

    @property
    def skill(self) -> float:
        """The share of persistence's error that the model removes."""
        return 1 - _ratio(self.mae, self.persistence_mae)


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else np.nan


def _sums(run: Hindcast, lead: int, ranges: Sequence[Between]) -> list[tuple[Floats, Floats]]:
    """For each range of the level: the sums that scores are made of, and the levels observed."""
    observed, quantiles = run.observed(lead), np.ascontiguousarray(run.quantiles[:, lead - 1].T)
    error = quantiles[MEDIAN] - observed
    each = np.array(
        [
            np.abs(error),
            np.square(error),
            error,
            np.abs(error / np.where(observed == 0, np.nan, observed)),
            np.abs(run.persistence - observed),
            pinball_losses(quantiles.T, observed),
            is_covered(quantiles.T, observed, outer=False),
            is_covered(quantiles.T, observed),
            quantiles[-1] - quantiles[0],
        ]
    )
    among = [(observed >= low) & (observed <= high) & ~np.isnan(error) for low, high in ranges]
    return [(each.compress(kept, axis=1).sum(1), observed[kept]) for kept in among]


def _pooled(leads: Sequence[tuple[Floats, Floats]]) -> Scores:
    levels = np.concatenate([seen for _, seen in leads])
    if not len(levels):
        return Scores(0, *[np.nan] * 11)
    means = np.sum([sums for sums, _ in leads], axis=0) / len(levels)
    absolute, mse, bias, mape, naive_mae, loss, cover50, cover90, width = means.tolist()
    lowest, highest = levels.min(), levels.max()
    departure = np.abs(levels - levels.mean()) * (lowest < highest)
    return Scores(
        count=len(levels),
        mae=absolute,
        rmse=mse**0.5,
        bias=bias,
        mape=mape if lowest * highest > 0 else np.nan,
        r2=1 - _ratio(mse, float(np.square(departure).mean())),
        r2_absolute=1 - _ratio(absolute, float(departure.mean())),
        persistence_mae=naive_mae,
        pinball=loss,
        cover50=cover50,
        cover90=cover90,
        width90=width,
    )


def overall(run: Hindcast, between: Between = ANY_LEVEL) -> Scores:
    """Over all leads, where the observed level lay between these two."""
    return _pooled([_sums(run, lead, [between])[0] for lead in range(1, run.horizon + 1)])


def by_lead_and_level(run: Hindcast, *ranges: Between) -> tuple[list[Scores], list[Scores]]:
    """In one pass: each lead's scores; then those of all leads, at any level and in each range."""
    leads = [_sums(run, lead, [ANY_LEVEL, *ranges]) for lead in range(1, run.horizon + 1)]
    return [_pooled(lead[:1]) for lead in leads], list(map(_pooled, zip(*leads, strict=True)))


def water_marks(run: Hindcast) -> Between:
    """The levels that the lowest and the highest tenth of the scored period lay beyond."""
    known = run.level[~np.isnan(run.level)]
    low, high = np.quantile(known, [_DECILE, 1 - _DECILE]) if len(known) else ANY_LEVEL
    return float(low), float(high)


def skill_interval(run: Hindcast) -> Between:
    """Where the skill lies with 90% confidence.

    Neighbouring forecasts share their errors, so whole blocks of issue times are resampled.
    """
    errors = np.zeros((2, len(run)))
    for lead in range(1, run.horizon + 1):
        both = np.abs(np.stack([run.median(lead), run.persistence]) - run.observed(lead))
        errors += np.where(np.isnan(both[0]), 0, both)
    block = max(3 * run.horizon, round(len(run) ** (1 / 3)), len(run) // 200)
    blocks = np.add.reduceat(errors, np.arange(0, len(run), block), axis=1)
    blocks = blocks[:, blocks.any(axis=0)]
    count = blocks.shape[1]
    if count < 3 or not blocks[1].any():
        return np.nan, np.nan
    drawn = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    model, naive = blocks[:, drawn].sum(axis=-1)
    low, high = np.quantile(1 - model[naive > 0] / naive[naive > 0], [0.05, 0.95])
    return float(low), float(high)
