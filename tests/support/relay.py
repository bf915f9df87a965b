"""A network between a client and a loopback server, which can be cut and which counts bytes."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, port):
        self.cut = False  # connections are dropped
        self.deaf = False  # what the client sends goes nowhere, and the connection stays up
        self.bytes = 0
        self._port = port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut = True
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._server.accept()[0]
                threading.Thread(target=self._carry, args=[near], daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._port)) as far:
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.cut:
                for end in select.select([near, far], [], [], 0.1)[0]:
                    if not (data := end.recv(65536)) or self.cut:
                        return
                    self.bytes += len(data)
                    if end is far or not self.deaf:
                        (near if end is far else far).sendall(data)
