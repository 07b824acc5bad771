"""Makes a mock server stand in for every host on the internet, as a company's proxy with TLS."""

from certificates import certify
from harness import World
from model import Request, Server


def serve_every_host(server: Server, world: World) -> None:
    ca = certify(server, world.root / "vendor")
    world.env |= {"HTTPS_PROXY": server.url, "SSL_CERT_FILE": str(ca)}
    world.env |= {"NODE_EXTRA_CA_CERTS": str(ca)}


def sent_to(server: Server, host: str) -> list[Request]:
    return [request for request in server.requests if request.headers["host"] == host]
