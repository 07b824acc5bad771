"""Makes a mock server stand in for every host on the internet, as a company's proxy with TLS."""

import ssl
from pathlib import Path

from harness import World
from model import Request, Server

NAMES = [
    "api.anthropic.com",
    "platform.claude.com",
    "api.openai.com",
    "auth.openai.com",
    "chatgpt.com",
    "generativelanguage.googleapis.com",
    "github.com",
    "api.github.com",
    "gateway.test",
    "other.test",
]
NEW_CERTIFICATE = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def make_certificates(world: World) -> tuple[Path, Path]:
    """Returns the file of a CA, and that of a certificate with its key for all of NAMES."""
    directory = world.root / "vendor"
    directory.mkdir()
    ca, ca_key, leaf, key = (directory / name for name in ("ca", "ca.key", "leaf", "leaf.key"))
    world.run(*NEW_CERTIFICATE.split(), "-subj", "/CN=CA", "-keyout", ca_key, "-out", ca).ok()
    names = "subjectAltName=" + ",".join(f"DNS:{name}" for name in NAMES)
    world.run(
        *NEW_CERTIFICATE.split(),
        *("-subj", "/CN=vendor", "-CA", ca, "-CAkey", ca_key, "-keyout", key, "-out", leaf),
        *("-addext", names, "-addext", "basicConstraints=CA:FALSE"),
    ).ok()
    leaf.write_text(leaf.read_text() + key.read_text())
    return ca, leaf


def serve_every_host(server: Server, world: World) -> None:
    ca, leaf = make_certificates(world)
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(leaf)
    world.env |= {"HTTPS_PROXY": server.url, "SSL_CERT_FILE": str(ca)}
    world.env |= {"NODE_EXTRA_CA_CERTS": str(ca)}


def sent_to(server: Server, host: str) -> list[Request]:
    return [request for request in server.requests if request.headers["host"] == host]
