"""Usage: server.py ROOT KEY CERTIFICATE

Serves a directory over HTTP and HTTPS, with git's smart protocol under /git/.
"""

import os
import ssl
import subprocess
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

ROOT, KEY, CERTIFICATE = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    # Connections stay open between requests, as they do on a real registry.
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        body = self.read_body()
        if url.path.startswith("/git/"):
            self.answer_git(url, body)
        else:
            self.answer_file(url.path)

    do_POST = do_GET

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", "0")))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        # An empty line follows the last chunk.
        self.rfile.readline()
        return bytes(body)

    def answer_git(self, url: SplitResult, body: bytes) -> None:
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": ROOT,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], env=env, input=body)
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.answer(HTTPStatus.OK, headers, content)

    def answer_file(self, path: str) -> None:
        file = Path(ROOT, path.lstrip("/"))
        kind = "text/plain"
        if path.endswith("/"):
            file /= "index.html"
            kind = "text/html"
        if not file.is_file():
            self.answer(HTTPStatus.NOT_FOUND, {}, b"")
            return
        content = file.read_bytes()
        if file.name == "greeting":
            # Links in package metadata lead back by the way that the client came.
            scheme = "https" if isinstance(self.connection, ssl.SSLSocket) else "http"
            content = content.replace(b"ORIGIN", f"{scheme}://{self.headers['Host']}".encode())
        self.answer(HTTPStatus.OK, {"Content-Type": kind}, content)

    def answer(self, status: HTTPStatus, headers: dict[str, str], content: bytes) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Only errors are logged."""


def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(CERTIFICATE, KEY)
    https = ThreadingHTTPServer(("", 443), Handler)
    https.socket = tls.wrap_socket(https.socket, server_side=True)
    threading.Thread(target=https.serve_forever, daemon=True).start()
    # This port opens last, so a client that it answers may use either.
    ThreadingHTTPServer(("", 80), Handler).serve_forever()


if __name__ == "__main__":
    main()
