"""Puts a simulated device on a port that can be unplugged."""

import os
import selectors
import socket
import threading
import tty
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from forebay_bridge.simulate.devices import Device


class Simulator:
    """With a `path`, a pseudo-terminal behind that symlink; otherwise a loopback socket.

    Set `corrupt` to damage every frame, `mute` for silence, `echo` for an adapter that echoes.
    """

    def __init__(self, device: Device, path: Path | None = None) -> None:
        self.corrupt = self.mute = self.echo = False
        self._device, self._path = device, path
        self._number = 0
        self._plugged: ExitStack | None = None
        self.plug()
        self.port = str(path) if path else f"socket://127.0.0.1:{self._number}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug(self) -> None:
        if self._plugged:
            return
        stack = ExitStack()
        selector = stack.enter_context(selectors.DefaultSelector())
        if self._path:
            ours, theirs = os.openpty()
            stack.callback(os.close, theirs)  # held, or our end fails while no reader has it open
            tty.setraw(theirs)
            self._path.unlink(missing_ok=True)
            self._path.symlink_to(os.ttyname(theirs))
            stack.callback(self._path.unlink, missing_ok=True)
            _attach(selector, ours)
        else:
            server = stack.enter_context(socket.create_server(("127.0.0.1", self._number)))
            self._number = server.getsockname()[1]
            selector.register(server, selectors.EVENT_READ, server)
        stop, stopped = map(stack.enter_context, socket.socketpair())
        selector.register(stopped, selectors.EVENT_READ, "stop")
        thread = threading.Thread(target=self._serve, args=[selector], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.send, b"\0")
        self._plugged = stack

    def unplug(self) -> None:
        if self._plugged:
            self._plugged.close()
        self._plugged = None

    def _serve(self, selector: selectors.BaseSelector) -> None:
        try:
            while True:
                events = selector.select(self._device.period_s)
                for key, _ in events:
                    if key.data == "stop":
                        return
                    if key.data:
                        _attach(selector, key.data.accept()[0].detach())
                    else:
                        self._hear(selector, key.fd)
                if not events:
                    frame = self._device.talk()
                    for fd in _links(selector):
                        self._send(fd, frame)
        finally:
            for fd in _links(selector):
                os.close(fd)

    def _hear(self, selector: selectors.BaseSelector, fd: int) -> None:
        received = b""
        with suppress(OSError):
            received = os.read(fd, 4096)
        if received:
            self._send(fd, self._device.answer(received), received if self.echo else b"")
        else:
            selector.unregister(fd)
            os.close(fd)

    def _send(self, fd: int, frame: bytes, echo: bytes = b"") -> None:
        if self.corrupt and frame:
            middle = len(frame) // 2
            frame = frame[:middle] + bytes([frame[middle] ^ 0x10]) + frame[middle + 1 :]
        with suppress(OSError):  # as on a wire, what nobody reads is lost
            os.write(fd, echo + (b"" if self.mute else frame))


def _attach(selector: selectors.BaseSelector, fd: int) -> None:
    os.set_blocking(fd, False)
    selector.register(fd, selectors.EVENT_READ)


def _links(selector: selectors.BaseSelector) -> list[int]:
    return [key.fd for key in selector.get_map().values() if key.data is None]
