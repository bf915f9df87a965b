"""Whether a model is fit to deploy, by a checklist that a hydrologist can read."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from forebay_device.series.channels import meaning
from forebay_trainer.evaluation import scores
from forebay_trainer.evaluation.events import Event, largest_events
from forebay_trainer.evaluation.hindcast import Hindcast
from forebay_trainer.wording import Lengths, lead_time, percent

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
    """One question of the checklist. Yes is the good answer, and each finding starts with one."""

    question: str
    result: Result
    finding: str


class Judgement:
    """The scores of the part of a hindcast that is a test, and the checks on them."""

    def __init__(
        self, run: Hindcast, low: float | None = None, high: float | None = None, unit: str = "m"
    ) -> None:
        """`low` and `high` are the marks of low and high water. By default, the outer deciles.

        `unit` is for the words and the charts. Every number here is in metres.
        """
        self.run = run = run.tested()
        self.lengths = Lengths(unit)
        marks = scores.water_marks(run)
        self.low = marks[0] if low is None else low
        self.high = marks[1] if high is None else high
        self.by_lead, (self.overall, self.low_water, self.high_water) = scores.by_lead_and_level(
            run, (-np.inf, self.low), (self.high, np.inf)
        )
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
                "Yes: a copy was trained on the first four fifths of the record, and this is its "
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
        result = Result.PASS if count >= needed else Result.UNKNOWN
        finding = f"{count:,} forecasts could be checked to their last lead; {needed:,} are needed"
        return _answered("Was the test long enough?", result, finding)

    def _errors(self, own: scores.Scores) -> str:
        return (
            f"its mean error is {self.lengths.error(own.mae)}, and that of repeating the last "
            f"level is {self.lengths.error(own.persistence_mae)}"
        )

    def _skill(self) -> Check:
        question, own, (least, most) = "Does it beat persistence?", self.overall, self.interval
        finding = self._errors(own)
        if not np.isnan(least):
            finding += (
                f". That is a skill of {percent(own.skill)}, which lies between {percent(least)} "
                f"and {percent(most)} with 90% confidence"
            )
        if own.skill > 0 and not least > 0:
            return Check(question, Result.UNKNOWN, f"Not surely, as it may be chance: {finding}.")
        return _answered(question, Result.PASS if least > 0 else Result.FAIL, finding)

    def _every_lead(self) -> Check:
        leads = [(own, steps) for steps, own in enumerate(self.by_lead, 1) if own.count]
        worse = [pair for pair in leads if _is_worse(pair[0])]
        own, steps = min(worse or leads, key=lambda pair: np.nan_to_num(pair[0].skill))
        finding = (
            f"at its weakest, {lead_time(steps, self.run.grid.step)} ahead, {self._errors(own)}"
        )
        if not worse and own.mae > own.persistence_mae:
            finding += ", which is all but the same"
        result = Result.CAUTION if worse else Result.PASS
        return _answered("Is it at least as good at every lead?", result, finding)

    def _bands(self) -> Check:
        cover = self.overall.cover90
        finding = f"the 90% band held {percent(cover, 1)} of the levels"
        if GOOD_COVER[0] <= cover <= GOOD_COVER[1]:
            result = Result.PASS
        else:
            result = Result.FAIL if cover < LEAST_COVER else Result.CAUTION
            fault = "too narrow" if cover < GOOD_COVER[0] else "wider than it need be"
            least, most = map(percent, GOOD_COVER)
            finding += f", so it is {fault}. It should hold {least} to {most}"
        return _answered("Are its bands honest?", result, finding)

    def _high_water(self) -> Check:
        question, own = "Does it hold up at high water?", self.high_water
        mark = self.lengths.level(self.high)
        if not own.count:
            return Check(question, Result.CAUTION, f"Not known: the level never reached {mark}.")
        is_narrow = own.cover90 < LEAST_HIGH_WATER_COVER
        finding = (
            f"at {mark} and above, {self._errors(own)}. There the 90% band held "
            f"{'only ' * is_narrow}{percent(own.cover90)} of the levels"
        )
        result = Result.FAIL if _is_worse(own) else Result.CAUTION if is_narrow else Result.PASS
        return _answered(question, result, finding)

    def _peaks(self) -> list[Check]:
        """A peak was foreseen if the forecast had one too, and its band held the true one."""
        events = self.events
        if not events or self.run.horizon < 2:  # a single step cannot rise and fall
            return []
        crests = [event for event in events if event.timing_error is not None]
        foreseen = sum(event.in_band for event in crests)
        worst = max((event.height_error for event in events), key=abs)
        warning = lead_time(events[0].peak - events[0].issue, self.run.grid.step)
        finding = (
            f"{warning} beforehand, it forecast "
            f"a peak for {len(crests)} of the {len(events)} largest, and for {foreseen} its 90% "
            f"band also held the true level. At worst it was {self.lengths.error(abs(worst))} too "
            f"{'low' if worst < 0 else 'high'}"
        )
        result = Result.PASS if 2 * foreseen > len(events) else Result.CAUTION
        return [_answered("Did it foresee the peaks?", result, finding)]

    def _conditions(self) -> list[Check]:
        """Ways in which the test was easier than service will be."""
        run, cautions = self.run, {}
        issued = float(np.mean(~np.isnan(run.median(1))))
        if issued < LEAST_ISSUED:
            cautions["Did it always forecast?"] = (
                f"only at {percent(issued)} of the steps. At the others the level was too old"
            )
        level, top = run.manifest.channels[0], float(np.nanmax(run.level))
        if 2 * top < np.array([level.lowest, level.highest], float).sum():
            cautions["Did the test include a flood?"] = (
                f"the level reached {self.lengths.level(top)} in the test, and "
                f"{self.lengths.level(level.highest or 0)} in the training period"
            )
        if run.foreseen:
            has_rain = any(meaning(name).summed for name in run.foreseen)
            cautions["Was it tested without knowing the future?"] = (
                f"what {', '.join(run.foreseen)} went on to do stood in for the plan. "
                + "That is perfect rain, which no forecast gives. " * has_rain
                + "In service the forecast is only as good as the plan"
            )
        if run.simulated:
            cautions["Was the rain forecast real?"] = (
                "it was the true rain with simulated errors. Give --weather to test with "
                "forecasts as they were issued"
            )
        return [_answered(question, Result.CAUTION, why) for question, why in cautions.items()]


def _answered(question: str, result: Result, finding: str) -> Check:
    return Check(question, result, f"{'Yes' if result is Result.PASS else 'No'}: {finding}.")


def _is_worse(own: scores.Scores) -> bool:
    return own.mae > (1 - WORST_SKILL) * own.persistence_mae + SAME_ERROR_M
