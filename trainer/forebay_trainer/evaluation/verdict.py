"""Whether a model is fit to deploy, by a checklist that a hydrologist can read."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from forebay_trainer.evaluation import scores
from forebay_trainer.evaluation.events import Event, largest_events
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.wording import metres, percent, span

FEWEST_HORIZONS, FEWEST_FORECASTS = 20, 100
WORST_SKILL = -0.05  # at any one lead, and at high water
SAME_ERROR_M = 0.001  # a difference that no gauge resolves
GOOD_COVER, LEAST_COVER, LEAST_HIGH_WATER_COVER = (0.85, 0.97), 0.8, 0.75
LEAST_ISSUED = 0.9


class Result(Enum):
    """From best to worst. The worst check gives the verdict."""

    PASS = "Fit to deploy"
    CAUTION = "Fit to deploy, with cautions"
    UNKNOWN = "Not proven"
    FAIL = "Not fit to deploy"


@dataclass(frozen=True)
class Check:
    question: str
    result: Result
    finding: str


class Judgement:
    """The scores of the part of a hindcast that is a test, and the checks on them."""

    def __init__(self, run: Hindcast, low: float | None = None, high: float | None = None) -> None:
        """`low` and `high` are the marks of low and high water. By default, the outer deciles."""
        self.run = run = run.tested()
        marks = scores.water_marks(run)
        self.low = marks[0] if low is None else low
        self.high = marks[1] if high is None else high
        self.overall = scores.overall(run)
        self.by_lead = scores.by_lead(run)
        self.low_water = scores.overall(run, (-np.inf, self.low))
        self.high_water = scores.overall(run, (self.high, np.inf))
        self.interval = scores.skill_interval(run)

    @cached_property
    def events(self) -> list[Event]:
        return largest_events(self.run)

    @cached_property
    def checks(self) -> list[Check]:
        checks = [self._unseen(), self._enough()]
        if self.overall.count:
            checks += [self._skill(), self._every_lead(), self._bands(), self._high_water()]
            checks += [*self._peaks(), *self._conditions()]
        return checks

    @property
    def result(self) -> Result:
        return max((check.result for check in self.checks), key=list(Result).index)

    def _unseen(self) -> Check:
        question, run = "Was it tested on data that it had not seen?", self.run
        if run.stands_in:
            finding = (
                "Yes. A copy was trained on the first four fifths of the record, and this is its "
                "test on the rest. The bundle itself has learnt from all of it."
            )
            return Check(question, Result.PASS, finding)
        seen = np.count_nonzero(~run.unseen)
        if seen:
            finding = (
                f"No: {seen:,} of the {len(run):,} issue times lie in its training period, which "
                "flatters every score. Start the hindcast later."
            )
            return Check(question, Result.UNKNOWN, finding)
        return Check(question, Result.PASS, "Yes: the test lies outside its training period.")

    def _enough(self) -> Check:
        count = self.by_lead[-1].count
        needed = max(FEWEST_FORECASTS, FEWEST_HORIZONS * self.run.horizon)
        finding = f"{count:,} forecasts could be checked to their last lead; {needed:,} are needed."
        result = Result.PASS if count >= needed else Result.UNKNOWN
        return Check("Was the test long enough?", result, finding)

    def _skill(self) -> Check:
        own, (least, most) = self.overall, self.interval
        finding = (
            f"Its mean error is {metres(own.mae)} m, against {metres(own.persistence_mae)} m for "
            "repeating the last level"
        )
        if not np.isnan(least):
            finding += f": a skill of {percent(own.skill)} ({percent(least)} to {percent(most)})"
        result = Result.PASS if least > 0 else Result.UNKNOWN if own.skill > 0 else Result.FAIL
        doubt = " That may be chance." if result is Result.UNKNOWN else ""
        return Check("Does it beat persistence?", result, f"{finding}.{doubt}")

    def _every_lead(self) -> Check:
        question = "Is it at least as good at every lead?"
        leads = [(own, lead) for lead, own in enumerate(self.by_lead, 1) if own.count]
        worse = [pair for pair in leads if _is_worse(pair[0])]
        own, lead = min(worse or leads, key=lambda pair: np.nan_to_num(pair[0].skill))
        finding = (
            f"Its skill is lowest {span(lead * self.run.grid.step)} ahead: {metres(own.mae)} m "
            f"against {metres(own.persistence_mae)} m."
        )
        return Check(question, Result.CAUTION if worse else Result.PASS, finding)

    def _bands(self) -> Check:
        cover = self.overall.cover90
        finding = f"The 90% band held {percent(cover)} of the levels"
        if GOOD_COVER[0] <= cover <= GOOD_COVER[1]:
            result = Result.PASS
        else:
            result = Result.FAIL if cover < LEAST_COVER else Result.CAUTION
            finding += ": it is too narrow" if cover < 0.9 else ": it is wider than it need be"
        return Check("Are its bands honest?", result, f"{finding}.")

    def _high_water(self) -> Check:
        question, own = "Does it hold up at high water?", self.high_water
        if not own.count:
            return Check(question, Result.CAUTION, f"The level never reached {self.high:.2f} m.")
        finding = (
            f"At {self.high:.2f} m and above, its mean error is {metres(own.mae)} m against "
            f"{metres(own.persistence_mae)} m, and the 90% band held {percent(own.cover90)}."
        )
        result = Result.CAUTION if own.cover90 < LEAST_HIGH_WATER_COVER else Result.PASS
        return Check(question, Result.FAIL if _is_worse(own) else result, finding)

    def _peaks(self) -> list[Check]:
        if not self.events:
            return []
        held = sum(event.in_band for event in self.events)
        worst = max((event.height_error for event in self.events), key=abs)
        warning = span((self.events[0].peak - self.events[0].issue) * self.run.grid.step)
        finding = (
            f"{warning} beforehand, the 90% band held {held} of the {len(self.events)} largest. "
            f"The worst was forecast {metres(abs(worst))} m too {'low' if worst < 0 else 'high'}."
        )
        result = Result.PASS if 2 * held > len(self.events) else Result.CAUTION
        return [Check("Did it foresee the peaks?", result, finding)]

    def _conditions(self) -> list[Check]:
        """Ways in which the test was easier than service will be."""
        run, checks = self.run, []
        issued = float(np.mean(~np.isnan(run.median(1))))
        if issued < LEAST_ISSUED:
            finding = f"At {percent(issued)} of the steps. At the others the level was too old."
            checks.append(Check("Did it always forecast?", Result.CAUTION, finding))
        level, top = run.manifest.channels[0], float(np.nanmax(run.level))
        if 2 * top < np.array([level.lowest, level.highest], float).sum():
            finding = (
                f"No: the level reached {top:.2f} m in the test, and {level.highest:.2f} m in "
                "the training period."
            )
            checks.append(Check("Did the test include a flood?", Result.CAUTION, finding))
        if run.planned and (names := run.manifest.known_ahead):
            finding = (
                f"What {', '.join(names)} went on to do stood in for the plan. In service the "
                "forecast is only as good as the plan."
            )
            checks.append(Check("Did it know the future?", Result.CAUTION, finding))
        return checks


def _is_worse(own: scores.Scores) -> bool:
    return own.mae > (1 - WORST_SKILL) * own.persistence_mae + SAME_ERROR_M
