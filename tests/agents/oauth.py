"""A stand-in for the sign-in service, which claude reaches through HTTPS_PROXY."""

import json
import ssl
from pathlib import Path

from harness import World, write
from model import Reply, Request, Server

SCOPES = ["user:inference", "user:profile"]


def expired_login(directory: Path) -> Path:
    login = {
        "accessToken": "dummy-access-0",
        "refreshToken": "dummy-refresh-0",
        "expiresAt": 1,
        "scopes": SCOPES,
        "subscriptionType": "max",
    }
    path = write(directory / ".credentials.json", {"claudeAiOauth": login})
    path.chmod(0o600)
    return path


class SignIn(Server):
    """Rotates the refresh token as the real service does: each one works once."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self.refreshes = 0
        self.certificate = world.root / "tls/certificate.pem"
        self.certificate.parent.mkdir()
        key = self.certificate.with_name("key.pem")
        names = "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        )
        world.run(*request.split(), "-addext", names, "-keyout", key, "-out", self.certificate).ok()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.certificate, key)

    def stand_in(self, world: World) -> None:
        """Makes claude rely on its login, and refresh it here."""
        del world.env["ANTHROPIC_API_KEY"]
        world.env |= {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(self.certificate),
        }

    def answer(self, request: Request) -> Reply:
        if not request.path.endswith("/oauth/token"):
            return Reply("{}", status=404)
        if request.body["refresh_token"] != f"dummy-refresh-{self.refreshes}":
            return Reply('{"error":"invalid_grant"}', status=400)
        self.refreshes += 1
        tokens = {
            "access_token": f"dummy-access-{self.refreshes}",
            "refresh_token": f"dummy-refresh-{self.refreshes}",
            "expires_in": 3600,
            "scope": " ".join(SCOPES),
        }
        return Reply(json.dumps(tokens))
