"""Several trainings at once: they share a computation, and nothing else."""

import copy
from functools import partial

import numpy as np
import pytest
import torch

import forebay
from forebay.demo.sluice import simulate
from forebay_device.features.pretrained import PretrainedInputs
from forebay_trainer import cohort
from forebay_trainer.dataset.data import TrainingData
from forebay_trainer.dataset.settings import TrainSettings
from forebay_trainer.models import tuning
from forebay_trainer.models.base import base_network
from forebay_trainer.models.ensemble import learning
from forebay_trainer.models.ensemble.recipes import DEFAULT, QUICK
from forebay_trainer.models.ensemble.selection import Selection
from forebay_trainer.models.ensemble.stack import Stack
from forebay_trainer.records import grid_record

CHANNELS = [None, ["level", "gate"], ["level", "gate", "rain"]]


def site(seed, **settings):
    record = simulate(700, seed=seed)
    settings = TrainSettings(horizon=6, known_ahead=("gate",), epochs=2, **settings)
    return TrainingData(grid_record(record[CHANNELS[seed % 3] or record.columns]), settings)


def ensemble_lesson(data, spoil=1.0):
    torch.manual_seed(0)
    selection = Selection(data, QUICK)
    examples = data.examples(selection.inputs, data.train)
    examples.given.arrays[0][:] *= spoil
    use = np.ones(len(examples), bool)
    lesson = learning.EnsembleLesson(selection.design, DEFAULT.variants, examples, use, "")
    return lesson, lesson.ensemble, torch.from_numpy(examples.given.arrays[0])


def tuning_lesson(data, spoil=1.0):
    torch.manual_seed(0)
    examples = data.examples(PretrainedInputs(known_ahead=("gate",)), data.train)
    examples.given.arrays[0][:] *= spoil
    use = np.ones(len(examples), bool)
    lesson = tuning.TuningLesson(base_network(data.settings), examples, use, data)
    return lesson, lesson.network, None


def weights(network):
    return torch.cat([values.detach().flatten() for values in network.parameters()])


def test_a_stack_of_unlike_ensembles_forecasts_as_each_does_and_gives_them_back_whole():
    _, ensembles, rows = zip(*(ensemble_lesson(site(seed)) for seed in range(3)), strict=True)
    assert len({ensemble.layout for ensemble in ensembles}) == 3
    before, stack = copy.deepcopy(ensembles), Stack(ensembles, torch.device("cpu"))
    for number, (ensemble, own) in enumerate(zip(ensembles, rows, strict=True)):
        _, seen, _, *others = ensemble.layout.split(own)
        wide = torch.zeros(len(own), stack.seen).index_copy(1, stack.columns[number], seen)
        widths = stack.trust.bias.shape[-1], stack.controls
        padded = [
            torch.nn.functional.pad(part, (0, width - part.shape[1]))
            for part, width in zip(others, widths, strict=True)
        ]
        together, alone = stack.corrections(wide, *padded), ensemble.corrections(seen, *others)
        for found, expected in zip(together, alone, strict=True):
            torch.testing.assert_close(found.chunk(3)[number], expected)
    stack.put_back()
    assert all(map(torch.equal, map(weights, ensembles), map(weights, before)))


@pytest.mark.parametrize("lesson_for", [ensemble_lesson, tuning_lesson])
def test_what_a_station_learns_owes_nothing_to_its_companions_data(lesson_for):
    learnt = []
    for spoil in (1.0, -3.0):
        made = [lesson_for(site(0), spoil), lesson_for(site(1)), lesson_for(site(2), spoil)]
        lessons, start = [lesson for lesson, *_ in made], weights(made[1][1])
        assert len({lesson.kind for lesson in lessons}) == 1
        lessons[2].aims[:] *= np.nan if spoil < 0 else 1
        type(lessons[0]).learn_together(lessons)
        learnt.append([weights(network) for _, network, _ in made])
    assert torch.equal(learnt[0][1], learnt[1][1]) and not torch.equal(learnt[0][1], start)
    assert not torch.equal(learnt[0][0], learnt[1][0])


@pytest.mark.parametrize(
    ("module", "lesson_for"), [(learning, ensemble_lesson), (tuning, tuning_lesson)]
)
def test_every_step_stays_on_the_chosen_device(module, lesson_for):
    """The meta device holds no data, so any mixing with the CPU, or copy back to it, raises."""
    network = module.descend([lesson_for(site(seed, device="meta"))[0] for seed in range(2)])
    assert {tensor.device.type for tensor in network.state_dict().values()} == {"meta"}
    assert all(weight.grad.is_meta for weight in network.parameters())


def test_stations_trained_together_are_as_good_as_alone_and_one_may_fail(monkeypatch):
    records = [simulate(2_400, seed=seed) for seed in (1, 2)]
    records[1] = records[1][["level", "inflow", "rain"]]
    train = partial(forebay.train, horizon=6, model="linear")
    trainings = [partial(train, record[:2_000]) for record in (*records, records[0][:5])]
    alone, sizes, descend = [training() for training in trainings[:2]], [], learning.descend
    monkeypatch.setattr(learning, "descend", lambda all: sizes.append(len(all)) or descend(all))
    *together, failure = cohort.together(trainings)
    assert "too short" in str(failure) and min(sizes) >= 2
    for one, other in zip(alone, together, strict=True):
        assert other.manifest.scores.mae_m == pytest.approx(one.manifest.scores.mae_m, rel=0.03)


class Sum(cohort.Lesson):
    """Fails beside more than one other, as if memory ran out, or with a negative number."""

    kind, load = "sum", 0.2

    def __init__(self, number):
        self.number = number

    @classmethod
    def learn_together(cls, lessons):
        if len(lessons) > 2 or min(lesson.number for lesson in lessons) < 0:
            raise MemoryError
        for lesson in lessons:
            lesson.number += 1


def test_a_computation_that_fails_is_split_until_only_the_faulty_lesson_does():
    def training(number, rounds):
        lesson = Sum(number)
        for _ in range(rounds):
            cohort.learn([lesson])
        return lesson.number

    asked = [(0, 2), (-5, 1), (10, 0), (20, 3), (30, 1), (40, 1), (50, 1), (60, 1)]
    results = cohort.together([partial(training, *each) for each in asked])
    assert isinstance(results.pop(1), MemoryError) and results == [2, 10, 23, 31, 41, 51, 61]
