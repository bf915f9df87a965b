"""How model updates plug into the daemon."""

from forebay_device.messages.forecast import Forecast
from forebay_device.messages.update import UpdateStatus


class Extension:
    """Each hook runs holding the station's lock, so it may call `Station.use_model`.

    A hook that raises is logged, and stops no reading or forecast.
    """

    def connected(self) -> None:
        """The broker is there again, and has been sent the station's current state."""

    def tick(self, now: float) -> None:
        """At the end of every tick."""

    def forecast_made(self, forecast: Forecast) -> None:
        """After each forecast. One step's forecast is made again when the plan or model changes."""

    def model_failed(self, error: Exception) -> None:
        """If this puts another model in use, that one makes the step's forecast."""

    def status(self) -> UpdateStatus | None:
        """A change in what this returns publishes a `status`."""
        return None

    def close(self) -> None:
        """The station is stopping in good order."""
