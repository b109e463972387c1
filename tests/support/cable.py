"""A loopback TCP relay in front of a test's own database, which the test can cut as a network would."""

import socket
import threading
from contextlib import suppress


class Cable:
    def __init__(self, url):
        self._port = int(url.rpartition(":")[2].partition("/")[0])
        self._door = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._door.getsockname()[1]}/")
        self.sprung = threading.Event()
        self._trap = None
        self._sockets = []
        self._cut = False
        self._threads = []

    def __enter__(self):
        self._spawn(self._accept)
        return self

    def __exit__(self, *_):
        _hang_up([self._door])
        self._threads[0].join()
        _hang_up(self._sockets)
        for thread in self._threads:
            thread.join()
        for each in (self._door, *self._sockets):
            each.close()

    def cut(self):
        """Let nothing through, and tell neither side."""
        self._cut = True

    def mend(self):
        """Connections that have lost bytes are beyond saving, and new ones work."""
        _hang_up(list(self._sockets))
        self._cut = False

    def lose_reply_to(self, request, *, then_cut=False):
        """The next request that holds these bytes arrives, and its connection breaks as the reply comes."""
        self._trap = request, then_cut

    def _spawn(self, function, *args):
        self._threads.append(thread := threading.Thread(target=function, args=args, daemon=True))
        thread.start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._door.accept()
                self._sockets.append(client)
                try:
                    self._sockets.append(server := socket.create_connection(("127.0.0.1", self._port)))
                except OSError:
                    _hang_up([client])
                    continue
                doomed = []
                self._spawn(self._carry, client, server, doomed, True)
                self._spawn(self._carry, server, client, doomed, False)

    def _carry(self, source, sink, doomed, outward):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if outward and self._trap and self._trap[0] in data:
                    doomed.append(self._trap[1])
                    self._trap = None
                elif doomed and not outward:
                    self._cut = doomed[0]
                    self.sprung.set()
                    break
                if not self._cut:
                    sink.sendall(data)
        _hang_up([source, sink])


def _hang_up(sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
