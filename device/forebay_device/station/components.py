"""The rolling decomposition, on its own thread: loading Numba holds up no reading or forecast."""

import threading
from collections.abc import Callable

import structlog

from forebay_device.decomposition import DecompositionSettings
from forebay_device.messages.base import utc
from forebay_device.messages.components import Component, Components
from forebay_device.series.grid import Grid

SETTINGS = DecompositionSettings()
NEWEST_VALUES = 48

log = structlog.get_logger()


class Decomposer:
    def __init__(self, station: str, publish: Callable[[Components], None]) -> None:
        self._station, self._publish = station, publish
        self._grid: Grid | None = None
        self._work, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="components", daemon=True)
        self._thread.start()

    def submit(self, grid: Grid) -> None:
        """Replaces any grid that is still waiting."""
        self._grid = grid
        self._work.set()

    def close(self) -> None:
        self._stopping.set()
        self._work.set()
        self._thread.join(1)

    def _run(self) -> None:
        decompose = None
        while self._work.wait():
            self._work.clear()
            grid = self._grid
            if self._stopping.is_set() or grid is None:
                return
            try:
                from forebay_device.decomposition import RollingDecomposition

                decompose = decompose or RollingDecomposition(SETTINGS)
                if parts := decompose(grid.level):
                    newest = parts.values[:, -min(NEWEST_VALUES, parts.span) :].round(4).tolist()
                    components = [
                        Component(name=name, entropy=round(entropy, 3), values=values)
                        for name, entropy, values in zip(
                            parts.names, parts.entropies, newest, strict=True
                        )
                    ]
                    self._publish(
                        Components(
                            station=self._station,
                            time=utc(grid.end),
                            step_s=grid.step,
                            components=components,
                        )
                    )
            except Exception:
                log.exception("the decomposition failed")
