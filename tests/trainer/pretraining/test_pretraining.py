import multiprocessing
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from forebay.cli import main
from forebay_device.bundle.runtimes import load_network as load_runtime
from forebay_device.core.errors import ForebayError
from forebay_device.pretrained import shipped
from forebay_trainer.models.networks.pretrained import FEATURES, load_network
from forebay_trainer.pretraining import run
from forebay_trainer.pretraining.descent import Descent, Recipe, sources
from forebay_trainer.pretraining.simulating import in_workers

CPU, TINY = torch.device("cpu"), Recipe(steps=4, batch=100)
ROWS = np.random.default_rng(0).normal(0, 0.3, (2, FEATURES)).astype(np.float32)


def weights(folder):
    return torch.load(folder / run.CHECKPOINT)["network"]


def test_the_loaded_network_is_the_shipped_one():
    expected = load_runtime("base.onnx", shipped())(ROWS)
    assert load_network()(torch.from_numpy(ROWS)).detach().numpy() == pytest.approx(
        expected, rel=1e-3, abs=1e-3
    )


def test_a_run_that_is_stopped_resumes_to_the_same_weights(tmp_path, monkeypatch):
    run.pretrain(tmp_path / "whole", TINY, CPU, formats=())
    step = Descent.step

    def stopping(descent):
        if descent.done == 2:
            raise KeyboardInterrupt
        return step(descent)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(run, "_CHECKPOINT_EVERY_S", -1)
        patched.setattr(Descent, "step", stopping)
        run.pretrain(tmp_path / "parts", TINY, CPU, formats=())
    notes = []
    run.pretrain(tmp_path / "parts", TINY, CPU, formats=(), say=notes.append)
    assert notes[0] == "Resuming at step 2 of 4."
    whole, parts = weights(tmp_path / "whole"), weights(tmp_path / "parts")
    assert all(torch.equal(whole[name], parts[name]) for name in whole)
    assert whole["head.weight"].abs().max() > 0

    with pytest.raises(ForebayError, match="another seed"):
        run.pretrain(tmp_path / "parts", TINY.model_copy(update={"seed": 1}), CPU)


def test_a_damaged_checkpoint_is_refused_and_kept(tmp_path):
    (tmp_path / run.CHECKPOINT).write_bytes(b"not a checkpoint")
    with pytest.raises(ForebayError, match="not a checkpoint"):
        run.pretrain(tmp_path, TINY, CPU)
    assert (tmp_path / run.CHECKPOINT).read_bytes() == b"not a checkpoint"


def test_the_command_goes_on_from_the_shipped_weights_with_a_fleets_records(
    tmp_path, sluice_record
):
    sluice_record[:900].to_csv(tmp_path / "long.csv")
    sluice_record[:90].to_csv(tmp_path / "short.csv")
    words = ["pretrain", "--from-shipped", "--out", str(tmp_path), "--steps", "2", "--batch", "50"]
    refused = CliRunner().invoke(main, [*words, str(tmp_path / "short.csv")])
    assert refused.exit_code == 1
    assert "short.csv has 89 steps with a level" in refused.output

    done = CliRunner().invoke(main, [*words, str(tmp_path / "long.csv")])
    assert done.exit_code == 0, done.output
    made = load_network((tmp_path / "base.onnx").read_bytes()).embed.weight
    assert 0 < (made - load_network().embed.weight).abs().max() < 0.02


def test_a_step_stays_on_the_chosen_device(monkeypatch):
    """The meta device holds no data, so any mixing with the CPU, or copy back to it, raises."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
    recipe = TINY.model_copy(update={"noise": 0.3})
    with in_workers(sources()) as orders:
        descent = Descent(load_network(), recipe, torch.device("meta"), orders)
        assert descent.step().is_meta
    assert all(weight.grad.is_meta for weight in descent.network.parameters())


def test_a_simulator_that_dies_is_named_and_none_outlives_the_run():
    with (
        pytest.raises(ForebayError, match="simulates sites has died"),
        in_workers(sources()) as orders,
    ):
        site = orders[0]([0], np.arange(1, 25))
        for worker in multiprocessing.active_children():
            worker.kill()
        site.result()
    assert not multiprocessing.active_children()
