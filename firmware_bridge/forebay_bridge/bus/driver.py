"""What a bus asks of a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from forebay_bridge.bus.port import Port
from forebay_bridge.samples import Raw
from forebay_bridge.settings.sensors import Wired

S = TypeVar("S", bound=Wired)


class Driver(ABC, Generic[S]):
    """Lives as long as its port stays open."""

    def __init__(self, port: Port, sensors: Sequence[S]) -> None:
        self.port = port

    @abstractmethod
    def read(self, sensors: Sequence[S], deadline: float) -> Iterator[tuple[str, Raw]]:
        """Each channel's result as soon as it is known; a later one replaces an earlier one.

        Only the loss of the port is raised. `deadline` is on the monotonic clock.
        """

    def idle(self) -> None:
        """Called between polls, so that a lost port is noticed and closed."""
        self.port.backlog()
