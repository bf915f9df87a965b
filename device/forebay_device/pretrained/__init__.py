"""The shipped base model, which forecasts at a site that it has never seen."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Literal

from forebay_device.bundle.archive import Bundle, digest
from forebay_device.bundle.manifest import Channel, Manifest, Member
from forebay_device.features.pretrained import PretrainedInputs
from forebay_device.series.channels import LEVEL, meaning

NAME = "base"
FEWEST_STEPS = 12  # it was not trained on histories much shorter


def shipped(format: str = "onnx") -> bytes:
    """The int8 network, as "onnx" or "tflite"."""
    return files(__name__).joinpath(f"{NAME}.{format}").read_bytes()


def base_member(
    known_ahead: Sequence[str] = (), format: str = "onnx"
) -> tuple[Member, dict[str, bytes]]:
    """As a member of a bundle with these known-ahead channels, and its one file by name."""
    name, inputs = f"{NAME}.{format}", PretrainedInputs(known_ahead=tuple(known_ahead))
    return Member(name=NAME, weight=1, inputs=inputs, files=(name,)), {name: shipped(format)}


def base_bundle(
    step: int,
    horizon: int,
    channels: Sequence[str] = (LEVEL,),
    known_ahead: Sequence[str] = (),
    format: str = "onnx",
    clock: Literal["utc", "local"] = "utc",
    phase: int = 0,
) -> Bundle:
    """For a site with these channels, in any order. The same arguments give the same bundle."""
    names = [LEVEL, *sorted({*channels, *known_ahead} - {LEVEL})]
    member, contents = base_member(sorted(set(known_ahead)), format)
    manifest = Manifest(
        model=NAME,
        step=step,
        horizon=horizon,
        clock=clock,
        phase=phase,
        channels=tuple(Channel(name=name, unit=meaning(name).unit) for name in names),
        known_ahead=tuple(sorted(set(known_ahead))),
        members=(member,),
        sha256={name: digest(content) for name, content in contents.items()},
    )
    return Bundle(manifest, contents)
