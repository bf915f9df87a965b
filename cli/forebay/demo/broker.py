"""An MQTT broker inside the process, on loopback."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import amqtt.broker

from forebay_device.mqtt.broker import Broker


@contextmanager
def embedded_broker() -> Iterator[Broker]:
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    config = {
        "listeners": {"default": {"type": "tcp", "bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        server = amqtt.broker.Broker(config, loop)
        runner.run(server.start())
        thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
        thread.start()
        try:
            yield Broker(url=f"mqtt://{address}", mqtt5=False)
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(server.shutdown())
