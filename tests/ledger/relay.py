"""Stands between shimpipe and the tests' server, as a network that misbehaves on demand."""

import select
import socket
import threading
import time
from contextlib import suppress

from tests.ledger.ledgers import Ledger


class Relay:
    """A context manager. `ledger` is the given one, reached through the relay."""

    def __init__(self, server, ledger):
        self.down = False  # every connection is closed at once
        self.frozen = False  # nothing is passed on, and nothing is closed
        self.delay = 0  # seconds for each answer
        self.lose_answer_to = None  # a statement that arrives, after which the link breaks
        self._target = ("127.0.0.1", server.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ended = False
        self._threads = [threading.Thread(target=self._accept)]
        port = self._listener.getsockname()[1]
        self.ledger = Ledger(ledger.state.replace(f":{server.port}/", f":{port}/"))

    def __enter__(self):
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        self._ended = True
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def _accept(self):
        while not self._ended:
            if select.select([self._listener], [], [], 0.01)[0]:
                client, _ = self._listener.accept()
                self._threads.append(threading.Thread(target=self._pass_on, args=(client,)))
                self._threads[-1].start()

    def _pass_on(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = False
            while not (self._ended or self.down):
                for end in select.select([client, server], [], [], 0.01)[0]:
                    data = end.recv(1 << 16)
                    if not data or self.down or (doomed and end is server):
                        return
                    if end is server:
                        time.sleep(self.delay)
                    elif self.lose_answer_to and self.lose_answer_to in data:
                        doomed, self.lose_answer_to = True, None
                    if not self.frozen:
                        (client if end is server else server).sendall(data)
