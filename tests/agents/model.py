"""Servers on loopback, and what the scripted models of all APIs share."""

import json
import socket
import ssl
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

# What a model says when its script is over.
DONE = "SCRIPT-FINISHED"


@dataclass
class Call:
    tool: str
    arguments: dict[str, Any]


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: Any
    # The body as it arrived.
    data: bytes = b""


@dataclass
class Reply:
    text: str | bytes
    content_type: str = "application/json"
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def events(items: Iterable[Any]) -> Reply:
    """Server-sent events, named by their `type` if they have one. A string is sent as it is."""
    text = ""
    for item in items:
        if isinstance(item, dict) and "type" in item:
            text += f"event: {item['type']}\n"
        text += f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n"
    return Reply(text, "text/event-stream")


class Server(ABC):
    """An HTTP server that records its requests. It listens inside a `with` block."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.tls: ssl.SSLContext | None = None

    @abstractmethod
    def answer(self, request: Request) -> Reply: ...

    def tunnel(self, connection: socket.socket) -> socket.socket:
        """A CONNECT ends at this server. It has TLS if `tls` is set."""
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection

    def __enter__(self) -> Self:
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                body: Any = sent.decode(errors="replace")
                with suppress(ValueError):
                    body = json.loads(body)
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = Request(self.path, headers, body, sent)
                server.requests.append(request)
                reply = server.answer(request)
                data = reply.text.encode() if isinstance(reply.text, str) else reply.text
                with suppress(ConnectionError):
                    self.send_response(reply.status)
                    self.send_header("Content-Type", reply.content_type)
                    self.send_header("Content-Length", str(len(data)))
                    for name, value in reply.headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            do_GET = do_POST

            def do_CONNECT(self) -> None:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                with suppress(OSError), server.tunnel(self.connection) as inner:
                    Handler(inner, self.client_address, self.server)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._http.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()


class Model(Server):
    """Makes each call of a script in turn, then says DONE. A subclass speaks one API."""

    def __init__(self) -> None:
        super().__init__()
        self.script()

    def script(self, *calls: Call) -> None:
        """Starts afresh."""
        self.calls = calls
        self.requests = []
        # What each call returned, as text.
        self.results: list[str] = []

    def next_call(self, results: list[str]) -> Call | None:
        """Chooses by the number of results in a request, so that a retry is harmless."""
        if len(results) > len(self.results):
            self.results = results
            print(f"result {len(results)}: {results[-1][:1000]}")
        return self.calls[len(results)] if len(results) < len(self.calls) else None

    def saw(self, text: str) -> bool:
        """Whether any request held this text."""
        quoted = json.dumps(text)[1:-1]
        return any(quoted in json.dumps(request.body) for request in self.requests)
