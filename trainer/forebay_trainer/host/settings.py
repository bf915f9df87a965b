"""host.toml."""

from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from forebay_device.bundle.manifest import MAX_HORIZON
from forebay_device.core.paths import SettingsPath
from forebay_device.core.settings import Duration, Table, read_settings
from forebay_device.messages.topics import StationId
from forebay_device.mqtt.broker import Broker, is_loopback
from forebay_trainer.models import NAMES


class Machine(Table):
    """The `[host]` table."""

    state_dir: SettingsPath
    key_file: SettingsPath
    train_every: Duration = Field(default=6 * 3600.0, ge=0)  # the least between a station's jobs
    jobs_at_once: int = Field(default=1, ge=1, le=256)
    stations_in_a_batch: int = Field(default=8, ge=1, le=128)
    job_limit: Duration = Field(default=6 * 3600.0, gt=0)
    reports: bool = True
    sandbox: bool = True  # without it, a bundle that a station sent is never run


class Recipe(Table):
    """How to train for a station. What is left out follows the model that the station runs."""

    approval: bool = False
    model: str | None = None
    horizon: int | None = Field(default=None, ge=1, le=MAX_HORIZON)
    known_ahead: tuple[str, ...] | None = None
    format: Literal["onnx", "tflite"] | None = None
    effort: Literal["quick", "default", "thorough"] | None = None
    device: str | None = None

    @field_validator("model")
    @classmethod
    def _known(cls, name: str | None) -> str | None:
        if name not in NAMES:
            raise ValueError(f"choose from {', '.join(NAMES)}")
        return name


class Cluster(Table):
    """The `[cluster]` table: a Dask scheduler to send jobs to."""

    address: str
    gpus: int | None = Field(default=None, ge=0)  # for each job; None: 1 if any worker has one
    ca_file: SettingsPath | None = None
    cert_file: SettingsPath | None = None
    key_file: SettingsPath | None = None

    @property
    def tls(self) -> bool:
        return self.address.startswith("tls://")

    @model_validator(mode="after")
    def _safe(self) -> Self:
        parts = urlsplit(self.address)
        if not (self.address.startswith(("tcp://", "tls://")) and parts.hostname and parts.port):
            raise ValueError("write the address as tls://host:8786, or tcp://127.0.0.1:8786")
        if "@" in self.address or not (self.tls or is_loopback(parts.hostname)):
            raise ValueError("whoever can reach a plain Dask port can run code there: use tls://")
        if self.tls != bool(self.ca_file) or self.tls != bool(self.cert_file):
            raise ValueError("a tls:// address, ca_file and cert_file go together")
        return self


class HostSettings(Table):
    """All of host.toml."""

    host: Machine
    mqtt: Broker
    training: Recipe = Recipe()
    stations: dict[StationId, Recipe] = Field(default={})
    cluster: Cluster | None = None

    @property
    def secrets(self) -> tuple[Path, ...]:
        """What no job may read."""
        cluster_key = self.cluster.key_file if self.cluster else None
        files = self.mqtt.password_file, self.mqtt.key_file, cluster_key
        paths = self.host.key_file, self.host.state_dir, *filter(None, files)
        return tuple(path.absolute() for path in paths)

    def recipe(self, station: str) -> Recipe:
        own = self.stations.get(station, Recipe())
        return self.training.model_copy(update=own.model_dump(exclude_unset=True))


def load_host_settings(path: Path | str) -> HostSettings:
    return read_settings(Path(path), HostSettings)
