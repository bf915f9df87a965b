"""Only a winner is released."""

import numpy as np
import pytest

from forebay_trainer.host.comparison import compare, onset
from tests.support.updates import SPREAD

random = np.random.default_rng(0)
LEVEL = 2 + np.sin(np.arange(500) / 20)
TRUTH = LEVEL[:, None] + random.normal(0, 0.2, (500, 4))
NOISE = random.normal(size=TRUTH.shape)
ROWS = np.arange(500)[:, None]


def forecasts(error, width=1.0):
    return (TRUTH + error * NOISE)[..., None] + width * SPREAD


@pytest.mark.parametrize(
    ("new", "current", "why"),
    [
        (forecasts(0.04), forecasts(0.05), None),
        (forecasts(0.0495), forecasts(0.05), "not 2% better"),
        (forecasts(0.3), forecasts(0.5), "does not beat persistence"),
        (forecasts(0.04, width=10), forecasts(0.05), "bands are worse"),
        (forecasts(0.051), forecasts(np.where(ROWS < 50, 0.5, 0.05)), "only 1 of 5"),
        (forecasts(np.where(TRUTH > 2.9, 0.1, 0.02)), forecasts(0.05), "worse at high water"),
    ],
)
def test_a_winner_is_better_all_round(new, current, why):
    found = compare(new, current, TRUTH, LEVEL)
    assert found.wins == (why is None) and (why or "") in found.why


def test_both_are_scored_on_the_same_levels():
    new, current = forecasts(0.05), forecasts(np.where(ROWS % 2, 0.05, 0.5))
    new[::2] = np.nan
    found = compare(new, current, TRUTH, LEVEL)
    assert (found.forecasts, found.new.mae_m) == (250, found.current.mae_m)


@pytest.mark.parametrize("change", [0, 150, 400])
def test_the_onset_of_a_drift_is_found(change):
    drifting = forecasts(np.where(change > ROWS, 0.05, 0.2))
    assert onset(drifting, TRUTH, LEVEL, usual=0.25, recent=50) == pytest.approx(change, abs=5)
