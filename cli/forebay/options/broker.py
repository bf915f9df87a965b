"""The options of every command that talks to a broker."""

import functools
from collections.abc import Callable
from typing import Any

import click

from forebay.options.files import FILE

# By the field of Broker that each one sets.
_BROKER: dict[str, dict[str, Any]] = {
    "username": {"metavar": "NAME", "help": "The user at the broker."},
    "password_file": {"type": FILE, "help": "Holds that user's password."},
    "ca_file": {"type": FILE, "help": "Vouches for the broker. [default: the system's]"},
    "cert_file": {"type": FILE, "help": "A certificate to show the broker."},
    "key_file": {"type": FILE, "help": "That certificate's key."},
    "allow_plain": {"is_flag": True, "help": "Allow mqtt:// to another machine."},
}


def login_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, settings in reversed(_BROKER.items()):
        command = click.option(f"--{name.replace('_', '-')}", **settings)(command)
    return command


def broker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --broker and the ways to reach it. The command gets them as `broker: Broker`."""

    @functools.wraps(command)
    def gathered(broker: str, **values: Any) -> None:
        from forebay_device.mqtt.broker import Broker

        options = {name: values.pop(name) for name in _BROKER}
        command(broker=Broker.of(broker, **options), **values)

    wrapped = login_options(gathered)
    about = "Such as mqtts://host:8883, or mqtt://127.0.0.1:1883."
    return click.option("--broker", required=True, metavar="URL", help=about)(wrapped)
