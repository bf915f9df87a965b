"""A real mosquitto on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30, what="the condition"):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


class Mosquitto:
    def __init__(self, folder, settings="allow_anonymous true\n"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = folder / "mosquitto.conf"
        stay_root = "user root\n" if os.geteuid() == 0 else ""
        self.config.write_text(
            f"{stay_root}set_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}"
        )
        self.process = None

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
        assert program, "mosquitto is not installed: `make test` installs it"
        self.process = subprocess.Popen([program, "-c", self.config], stderr=subprocess.DEVNULL)
        wait_for(self._listening, what="mosquitto to listen")
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def broker(tmp_path):
    server = Mosquitto(tmp_path).start()
    yield server
    server.stop()
