"""What passes between a station and the training host: releases down, and history up."""

from typing import Annotated

from pydantic import ConfigDict, Field

from forebay_device.messages.base import Message
from forebay_device.messages.reading import Reading
from forebay_device.messages.topics import StationId

PIECE_BYTES = 64 << 10
MAX_HEADER_BYTES = 64 << 10
MAX_READINGS = 1_000

Seq = Annotated[int, Field(ge=1, lt=2**63 - 1)]


class Offer(Message):
    """The signed part of a release. The bundle follows in pieces, each named by its hash."""

    header: str = Field(max_length=MAX_HEADER_BYTES, description="JSON, exactly as it was signed")
    signature: str = Field(max_length=128, description="Ed25519, in hexadecimal")


class Piece(Message):
    """Part of a bundle."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    index: int = Field(ge=0)
    count: int = Field(ge=1)
    data: bytes = Field(max_length=PIECE_BYTES)


class Resend(Message):
    """Asks a station for readings by `seq`, or for one piece of the bundle that it runs."""

    seqs: tuple[Seq, Seq] | None = Field(default=None, description="The first and the last")
    piece: int | None = Field(default=None, ge=0, le=2**20)


class History(Message):
    """Every reading that the station holds from `first` to `last`."""

    station: StationId
    first: Seq
    last: Seq
    readings: list[Reading] = Field(max_length=MAX_READINGS)
