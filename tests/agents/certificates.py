"""Certificates with which a mock server stands in for the vendors' hosts."""

import ssl
import subprocess
from pathlib import Path

from model import Server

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


def new_certificate(*options: str | Path) -> None:
    subprocess.run([*NEW_CERTIFICATE.split(), *options], check=True, capture_output=True)


def certify(server: Server, directory: Path) -> Path:
    """Gives the server a certificate for all of NAMES, and returns the file of its CA."""
    directory.mkdir()
    ca, ca_key, leaf, key = (directory / name for name in ("ca", "ca.key", "leaf", "leaf.key"))
    new_certificate("-subj", "/CN=CA", "-keyout", ca_key, "-out", ca)
    names = "subjectAltName=" + ",".join(f"DNS:{name}" for name in NAMES)
    new_certificate(
        *("-subj", "/CN=vendor", "-CA", ca, "-CAkey", ca_key, "-keyout", key, "-out", leaf),
        *("-addext", names, "-addext", "basicConstraints=CA:FALSE"),
    )
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(leaf, key)
    return ca
