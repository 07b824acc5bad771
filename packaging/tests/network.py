"""Usage, in new network and mount namespaces: network.py SCRATCH COMMAND...

Runs COMMAND beside a web server and a name server on loopback. The web server is in-hosts.test by
/etc/hosts and in-dns.test by DNS, and nsswitch.conf names modules that a static binary cannot use.
"""

import http.server
import socketserver
import struct
import subprocess
import sys
import threading
from pathlib import Path

FILES = {
    "hosts": "127.0.0.1 localhost in-hosts.test\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
    "nsswitch.conf": "passwd: files systemd\nhosts: files resolve myhostname dns\n",
}
TYPE_A, NO_SUCH_NAME = b"\0\1", 3


class NameServer(socketserver.DatagramRequestHandler):
    def handle(self) -> None:
        query = self.rfile.read()
        question = query[12 : query.index(0, 12) + 5]
        known = question.startswith(b"\6in-dns\4test\0")
        found = known and question[-4:-2] == TYPE_A
        flags = 0x8180 | (0 if known else NO_SUCH_NAME)
        self.wfile.write(query[:2] + struct.pack(">5H", flags, 1, found, 0, 0) + question)
        if found:
            self.wfile.write(struct.pack(">3HIH4B", 0xC00C, 1, 1, 60, 4, 127, 0, 0, 1))


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
for name, text in FILES.items():
    path = Path(sys.argv[1], name)
    path.write_text(text)
    subprocess.run(["mount", "--bind", path, f"/etc/{name}"], check=True)
for server in (
    socketserver.UDPServer(("127.0.0.1", 53), NameServer),
    socketserver.TCPServer(("127.0.0.1", 80), http.server.SimpleHTTPRequestHandler),
):
    threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.run(sys.argv[2:]).returncode)
