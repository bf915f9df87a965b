"""A plan's points, as values at each lead."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from forebay_device.bundle.manifest import Channel, Manifest
from forebay_device.core.arrays import Floats
from forebay_device.core.errors import ForebayError
from forebay_device.forecast.composing import by_channel
from forebay_device.messages.base import utc
from forebay_device.messages.forecast import AssumedPlan, Plan, Scenario
from forebay_device.series.channels import meaning
from forebay_device.series.checks import refuse_impossible
from forebay_device.series.grid import Grid
from forebay_device.series.resampling import to_steps

Points = dict[str, tuple[Floats, Floats]]  # by channel: rising times, and the values at them


@dataclass(frozen=True)
class Resolved:
    """What to forecast under. The main forecast's comes first, and may assume no plan."""

    values: Floats  # (plan, known-ahead channel, lead); NaN where nothing is planned
    assumed: list[AssumedPlan | None]
    refused: list[str]  # why each of the others was left out
    points: Points  # the main plan's


def resolve(
    plan: Plan | None, manifest: Manifest, issued: int, grid: Grid | None = None
) -> Resolved:
    """An alternative inherits from the main plan whatever it leaves out."""
    values = [np.full((len(manifest.known_ahead), manifest.horizon), np.nan)]
    assumed: list[AssumedPlan | None] = [None]
    if plan is None:
        return Resolved(np.stack(values), assumed, [], {})
    seen = [_as_seen(channel, grid) for channel in manifest.channels]
    refused, main = [], {}
    for scenario in (plan, *plan.alternatives) if plan.points else plan.alternatives:
        try:
            points = _points(scenario, manifest)
            planned = _by_lead(points, plan, manifest, issued)
        except ForebayError as error:
            refused.append(f"{scenario.name}: {error}")
            continue
        planned = np.where(np.isnan(planned), values[0], planned)
        if scenario is plan:
            values, assumed, main = [], [], points
        values.append(planned)
        assumed.append(_assumed(scenario.name, planned, plan, manifest, seen))
    return Resolved(np.stack(values), assumed, refused, main)


def why_unusable(plan: Plan, manifest: Manifest, issued: int) -> str | None:
    """Why this model cannot take the plan; with no main plan, why it takes no alternative."""
    resolved = resolve(plan, manifest, issued)
    taken = resolved.assumed[0] if plan.points else any(resolved.assumed)
    return None if taken else resolved.refused[0]


def with_tables(grid: Grid, tables: Points) -> Grid:
    """The grid, with what it lacks of each table's past taken from the table's earlier points."""
    if not tables:
        return grid
    values, edges = grid.values.copy(), np.append(grid.start - grid.step, grid.times)
    for name, (times, tabled) in tables.items():
        row = values[grid.channels.index(name)]
        np.copyto(row, to_steps(name, times, tabled, edges, times[0]), where=np.isnan(row))
    return replace(grid, values=values)


def _as_seen(channel: Channel, grid: Grid | None) -> Channel:
    """A model that was not trained here knows of a control only what the readings show."""
    if grid is None or channel.lowest is not None or not meaning(channel.name).lowers_level:
        return channel
    values = grid.select([channel.name]).values
    if np.isnan(values).all():
        return channel
    return Channel(name=channel.name, lowest=np.nanmin(values), highest=np.nanmax(values))


def _assumed(
    name: str, planned: Floats, plan: Plan, manifest: Manifest, seen: Iterable[Channel]
) -> AssumedPlan:
    rows = dict(zip(manifest.known_ahead, planned, strict=True))
    outside = [c.name for c in seen if c.name in rows and c.unseen(rows[c.name])]
    values = by_channel(manifest.known_ahead, planned)
    return AssumedPlan(
        name=name, channels=list(values), out_of_range=outside, values=values, expires=plan.ends
    )


def _points(scenario: Scenario, manifest: Manifest) -> Points:
    """Refuses a channel that the model does not take, and a value that cannot be."""
    series: dict[str, dict[float, float]] = {}
    for point in scenario.points:
        for channel, value in point.values.items():
            if series.setdefault(channel, {}).setdefault(point.time.timestamp(), value) != value:
                raise ForebayError(f"it gives two values of {channel} at {point.time.isoformat()}")
    points = {}
    for channel, given in series.items():
        if channel not in manifest.known_ahead:
            takes = ", ".join(manifest.known_ahead) or "none (train with --known-ahead)"
            raise ForebayError(f"the model takes no plan for {channel[:80]!r}; it takes {takes}")
        times, values = np.array(sorted(given.items())).T
        refuse_impossible(channel, values)
        points[channel] = times, values
    return points


def _by_lead(
    points: Mapping[str, tuple[Floats, Floats]], plan: Plan, manifest: Manifest, issued: int
) -> Floats:
    """(known-ahead channel, lead), NaN where it says nothing."""
    if plan.ends.timestamp() <= issued:
        raise ForebayError(f"it expired at {plan.ends.isoformat()}")
    edges = issued + manifest.step * np.arange(manifest.horizon + 1)
    made = min(plan.sent.timestamp(), issued) if plan.sent else issued
    planned = np.full((len(manifest.known_ahead), manifest.horizon), np.nan)
    for channel, (times, values) in points.items():
        # A first total covers as long as the second does, but no time before the plan was made.
        since = times[0] - (times[1] - times[0] if len(times) > 1 else manifest.step)
        if made < times[0]:
            since = max(since, edges[0] - manifest.step * np.ceil((issued - made) / manifest.step))
        planned[manifest.known_ahead.index(channel)] = to_steps(
            channel, times, values, edges, since
        )
    if np.isnan(planned).all():
        raise ForebayError(f"it has no value from {utc(issued).isoformat()} to the last lead")
    return planned
