"""A load generator light enough to share two cores with the server that it measures."""

import selectors
import socket
import time
from typing import NamedTuple

import httptools


class Load(NamedTuple):
    per_second: float
    latencies: list[float]


def http_request(path: str, body: bytes, accept: str = "application/json") -> bytes:
    head = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        f"Accept: {accept}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


class _Connection:
    def __init__(self, port: int, request: bytes) -> None:
        self.socket, self._request = socket.create_connection(("127.0.0.1", port)), request
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = httptools.HttpResponseParser(self)

    def send(self) -> None:
        self.sent_at, self.answered = time.perf_counter(), False
        self.socket.sendall(self._request)

    def receive(self) -> None:
        data = self.socket.recv(1 << 20)
        self._parser.feed_data(data)
        if not data or self._parser.get_status_code() >= 300:
            raise RuntimeError(f"The server refused the request: {data[:500] or self.socket.recv(500)!r}")

    def on_message_complete(self) -> None:
        self.answered = True


def run_load(
    port: int, request: bytes, connections: int = 1, seconds: float = 1.0, pause: float = 0.0
) -> Load:
    """Each connection sends its next request once the last is answered and `pause` has passed."""
    latencies, began = [], time.perf_counter()
    with selectors.DefaultSelector() as selector:
        for connection in [_Connection(port, request) for _ in range(connections)]:
            selector.register(connection.socket, selectors.EVENT_READ, connection)
            connection.send()
        while selector.get_map():
            for key, _ in selector.select():
                key.data.receive()
                if key.data.answered:
                    latencies.append(time.perf_counter() - key.data.sent_at)
                    if time.perf_counter() - began > seconds:
                        selector.unregister(key.fileobj).fileobj.close()
                        continue
                    if pause:
                        time.sleep(pause)
                    key.data.send()
    return Load(len(latencies) / (time.perf_counter() - began), latencies)
