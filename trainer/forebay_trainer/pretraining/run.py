"""A whole run of pretraining in one folder: checkpoints as it goes, and int8 files at the end."""

import io
import json
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch

from forebay_device.bundle.archive import digest
from forebay_device.core.errors import ForebayError
from forebay_device.core.files import write_whole
from forebay_device.pretrained import NAME
from forebay_device.series.grid import Grid
from forebay_trainer.models.networks.pretrained import BaseNetwork, load_network
from forebay_trainer.pretraining.descent import Descent, Recipe, sources
from forebay_trainer.pretraining.fleet import Fleet
from forebay_trainer.pretraining.shipping import int8_file
from forebay_trainer.pretraining.simulating import in_workers

CHECKPOINT = "checkpoint.pt"
_CHECKPOINT_EVERY_S = 120


def pretrain(
    folder: Path,
    recipe: Recipe,
    device: torch.device,
    formats: Sequence[str] = ("onnx",),
    start: bytes | None = None,
    records: Mapping[str, Grid] | None = None,
    known_ahead: Sequence[str] = (),
    say: Callable[[str], None] = lambda note: None,
) -> list[Path]:
    """Gives the files written. `start` is the ONNX file of a base model to go on from.

    A run that was stopped resumes from its checkpoint in `folder`.
    """
    torch.manual_seed(recipe.seed)
    network = BaseNetwork() if start is None else load_network(start)
    fleet = Fleet(records, known_ahead) if records else None
    asked = recipe.model_dump() | {
        "start": digest(start) if start else None,
        "records": [digest(grid.values.tobytes()) for grid in (records or {}).values()],
        "known_ahead": list(known_ahead),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with in_workers(sources(fleet)) as orders:
        _descend(Descent(network, recipe, device, orders), folder / CHECKPOINT, asked, say)

    paths = [folder / f"{NAME}.{format}" for format in formats]
    for path, format in zip(paths, formats, strict=True):
        write_whole(path, int8_file(network, format))
    write_whole(folder / "recipe.json", json.dumps(asked, indent=1).encode())
    return paths


def _descend(
    descent: Descent, checkpoint: Path, asked: dict[str, object], say: Callable[[str], None]
) -> None:
    steps = descent.recipe.steps
    if checkpoint.exists():
        _resume(descent, checkpoint, asked)
        say(f"Resuming at step {descent.done:,} of {steps:,}.")

    saved, losses = time.monotonic(), []
    while descent.done < steps:
        losses.append(descent.step())
        if descent.done == steps or time.monotonic() - saved > _CHECKPOINT_EVERY_S:
            _save(descent, checkpoint, asked)
            say(f"Step {descent.done:,} of {steps:,}: loss {sum(losses) / len(losses):.4f}")
            saved, losses = time.monotonic(), []


def _save(descent: Descent, path: Path, asked: dict[str, object]) -> None:
    if not all(weight.isfinite().all() for weight in descent.network.parameters()):
        raise ForebayError("training has diverged: start again in a new folder, at a lower --rate")
    state = {
        "asked": asked,
        "done": descent.done,
        "network": descent.network.state_dict(),
        "optimizers": [optimizer.state_dict() for optimizer in descent.optimizers],
    }
    torch.save(state, buffer := io.BytesIO())
    write_whole(path, buffer.getvalue())


def _resume(descent: Descent, path: Path, asked: dict[str, object]) -> None:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        if changed := [name for name in asked if state["asked"].get(name) != asked[name]]:
            raise ForebayError(
                f"{path} is of a run with another {' and '.join(changed)}: repeat that run's "
                "options to resume it, or choose another folder"
            )
        descent.network.load_state_dict(state["network"])
        for optimizer, its_state in zip(descent.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(its_state)
        descent.done = state["done"]
    except (pickle.UnpicklingError, EOFError, RuntimeError, KeyError, TypeError, ValueError):
        raise ForebayError(f"{path} is not a checkpoint that this Forebay can resume") from None
