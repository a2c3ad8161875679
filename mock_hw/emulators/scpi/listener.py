"""An emulator's network port, on loopback only."""

import select
import socket
import threading
from contextlib import suppress

from .instrument import Chunks, Emulator

HOST = "127.0.0.1"


class Listener:
    """Serves an emulator as a raw socket. The instrument's state outlives each connection."""

    def __init__(self, emulator: Emulator, port: int = 0) -> None:
        self.emulator = emulator
        self._socket = socket.create_server((HOST, port))
        self.port = self._socket.getsockname()[1]
        self._links: set[socket.socket] = set()
        self._closed = False
        self._thread = threading.Thread(target=self._accept, name=f"{emulator.name} emulator", daemon=True)
        self._thread.start()

    @property
    def address(self) -> str:
        return f"TCPIP::{HOST}::{self.port}::SOCKET"

    def hang_up(self) -> None:
        for link in list(self._links):
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            socket.create_connection((HOST, self.port)).close()  # Wakes the thread on every platform.
            self._thread.join()
            self._socket.close()
            self.hang_up()

    def converse(self, link: socket.socket) -> None:
        """Answer one client until it leaves."""
        buffer = bytearray()
        while received := link.recv(1 << 20):
            buffer += received
            while message := self.emulator.take(buffer):
                if reply := self.emulator.execute(message):
                    self._send(link, reply)

    def _accept(self) -> None:
        while True:
            link, _ = self._socket.accept()
            if self._closed:
                link.close()
                return
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._links.add(link)
            threading.Thread(target=self._serve, args=(link,), daemon=True).start()

    def _serve(self, link: socket.socket) -> None:
        with link, suppress(OSError):
            try:
                self.converse(link)
            finally:
                self._links.discard(link)

    def _send(self, link: socket.socket, reply: Chunks) -> None:
        held = b""
        for chunk in reply:
            if len(held) + len(chunk) > 1000:  # A short reply goes out in one packet.
                link.sendall(held)
                link.sendall(chunk)
                held = b""
            elif chunk:
                held += chunk
            elif select.select([link], [], [], 0.01)[0]:
                return  # The client has left, or its next command cancels this query.
        link.sendall(held)
