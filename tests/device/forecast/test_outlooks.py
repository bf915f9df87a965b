import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from forebay_device.features.outlooks import autoregression


def test_an_unstable_fit_stays_finite_and_in_range_at_the_longest_horizon():
    """A flash flood out of flat water: each move is ten times the one before."""
    series = np.zeros((1, 256))
    series[0, :3] = 3.0, 0.3, 0.02
    with np.errstate(over="raise", invalid="raise"):
        assert np.abs(autoregression(series, 500, move=0.001)).max() <= 3


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.floats(0, 4))
def test_the_autoregression_is_that_of_weighted_least_squares(seed, horizon, flood):
    random = np.random.default_rng(seed)
    moves = random.normal(0, 0.01, 255) + 0.05 * np.sin(np.arange(255) / 2)
    moves[:3] *= 10**flood  # the sums must not lose the calm behind a flood
    series, order = np.append(0, -moves.cumsum()), min(max(horizon + 4, 8), 28)
    rows = np.array([moves[at : at + order + 1] * 0.995**at for at in range(255 - order)])
    damping = np.sqrt(0.05 * np.square(rows).sum() / order + 0.01**2) * np.eye(order)
    design, wanted = np.vstack([rows[:, 1:], damping]), np.append(rows[:, 0], np.zeros(order))
    weights, path = np.linalg.lstsq(design, wanted)[0], list(moves[:order])
    for _ in range(horizon):
        path.insert(0, weights @ path[:order])
    limit = np.ptp(series[:64])
    expected = np.cumsum(path[:horizon][::-1]).clip(-limit, limit)
    assert np.allclose(autoregression(series[None], horizon, 0.01)[0], expected, atol=1e-9)
