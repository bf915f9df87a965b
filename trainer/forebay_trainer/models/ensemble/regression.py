"""The linear path: ridge regression, reweighted so that it nears the least absolute error."""

import numpy as np

from forebay_device.core.arrays import Floats

_PENALTIES = (1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_MOST_ROWS = 20_000


def regress(features: Floats, target: Floats) -> Floats:
    """(feature, lead). The penalty is chosen on the newest fifth of the rows."""
    whole = np.flatnonzero(~np.isnan(target).all(1))
    rows = whole[np.linspace(0, len(whole) - 1, min(len(whole), _MOST_ROWS)).astype(int)]
    features, target = features[rows].astype(float), target[rows]
    size = np.maximum(features.std(0), 0.5)  # a feature that hardly varied must not be blown up
    features, cut = features / size, len(rows) * 4 // 5
    tried = _solve(features[:cut], target[:cut], _PENALTIES)
    errors = [np.nanmean(np.abs(target[cut:] - features[cut:] @ weights)) for weights in tried]
    penalty = _PENALTIES[int(np.argmin(errors))]
    return np.asarray(_solve(features, target, (penalty,))[0] / size[:, None])


def _solve(features: Floats, target: Floats, penalties: tuple[float, ...]) -> list[Floats]:
    missing, target = np.isnan(target), np.nan_to_num(target)
    miss, ridge = np.abs(target), len(target) * np.eye(features.shape[1])
    for _ in range(3):
        error = (miss * ~missing).sum(1) / (~missing).sum(1)
        weight = 1 / (error + 0.3 * error.mean() + 1e-9)
        root = np.sqrt(weight / weight.mean())[:, None]
        weighted = features * root  # NumPy multiplies a matrix by itself in half the time
        gram, moment = weighted.T @ weighted, weighted.T @ (target * root)
        fitted = features @ np.linalg.solve(gram + max(min(penalties), 1e-4) * ridge, moment)
        # A missing target takes the fit's own value, so that it pulls neither way.
        miss, target = np.abs(target - fitted), np.where(missing, fitted, target)
    return [np.linalg.solve(gram + penalty * ridge, moment) for penalty in penalties]
